"""Interpreting a stream's colour tags, which are the code points of ITU-T H.273. All guessing about colour is here."""

from pathlib import Path
from typing import NamedTuple, TypeVar

import av

from hdrtv.color.spec import ColorSpec, Matrix, Primaries, Transfer
from hdrtv.errors import InputError
from hdrtv.media.container import is_picture
from hdrtv.media.dynamic import DOLBY_VISION, dynamic_kinds, is_in_dolbys_colours, no_base_layer
from hdrtv.media.pixels import is_rgb, side_data
from hdrtv.media.syntax.heif import is_heif, read_photograph
from hdrtv.media.syntax.icc import read_profile
from hdrtv.options import Reading

_Value = TypeVar("_Value")

UNSPECIFIED = 2
# These are FFmpeg's values. It uses 0 for an unspecified range.
LIMITED_RANGE = 1
FULL_RANGE = 2

_PRIMARIES = {
    1: Primaries.BT709,
    5: Primaries.BT601_625,
    6: Primaries.BT601_525,
    7: Primaries.BT601_525,
    9: Primaries.BT2020,
    12: Primaries.P3_D65,
    22: Primaries.BT601_625,
}
_MATRICES = {1: Matrix.BT709, 4: Matrix.BT601, 5: Matrix.BT601, 6: Matrix.BT601, 7: Matrix.SMPTE240, 9: Matrix.BT2020}
# Broadcast SDR is graded on a BT.1886 display, whichever camera curve or nominal gamma its tag names.
_TRANSFERS = dict.fromkeys((1, 4, 5, 6, 7, 11, 12, 14, 15), Transfer.BT1886) | {13: Transfer.SRGB}
HDR_TRANSFERS = {16: Transfer.PQ, 18: Transfer.HLG}
_LINEAR = 8
_DPX_TRANSFER_AT = 801
_DPX_NOT_VIDEO = {1: "printing-density", 3: "logarithmic", 11: "depth", 12: "depth", 13: "ADX"}
_WAY_OUT = "--allow-hdr takes it without expanding it, and --transfer sdr makes its SDR version"


class ColorTags(NamedTuple):
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED
    matrix: int = UNSPECIFIED
    range: int = 0

    @classmethod
    def of(cls, holder: av.VideoFrame | av.VideoCodecContext) -> "ColorTags":
        """The tags of a PyAV frame or codec context."""
        return cls(int(holder.color_primaries), int(holder.color_trc), int(holder.colorspace), int(holder.color_range))


def refuse_hdr(path: Path, transfer_tag: int | None, reading: Reading) -> None:
    if transfer_tag in HDR_TRANSFERS and reading.transfer is None and not (reading.for_measuring or reading.allows_hdr):
        raise InputError(f"{path} is already HDR ({HDR_TRANSFERS[transfer_tag].label}); {_WAY_OUT}")


def resolve_color(
    path: Path, frame: av.VideoFrame, container: ColorTags, reading: Reading, among_hd: bool = False
) -> tuple[ColorSpec, list[str]]:
    """Give a frame's colour, and the assumptions made. Options win, then the bitstream, then the container.

    A small frame `among_hd` ones is a step down of an adaptive stream, unless it has a size of SD television.
    """
    stream = ColorTags.of(frame)
    layout = frame.format
    assumed = []
    if path.suffix.lower() == ".dpx":
        _refuse_log_dpx(path, reading)
        if stream.transfer == _LINEAR:  # What FFmpeg writes, whatever the picture.
            stream = stream._replace(transfer=UNSPECIFIED)
            container = ColorTags()
    has_profile = (is_picture(path) or is_heif(path)) and not reading.for_measuring
    profile_primaries, profile_transfer = _picture_profile(path, frame, reading) if has_profile else (None, None)
    for tags in (stream, container):
        refuse_hdr(path, tags.transfer, reading)

    def tagged(name: str, known: dict[int, _Value]) -> _Value | None:
        for code in (getattr(stream, name), getattr(container, name)):
            if code in known:
                return known[code]
            # Writers that know nothing also use the reserved 0 and 3.
            if code not in (0, UNSPECIFIED, 3) and not reading.for_measuring:
                raise InputError(
                    f"{path} has the {name} tag {code} of ITU-T H.273, which hdrtv cannot convert; "
                    f"if the tag is wrong, pass --source-{name}"
                )
        return None

    def guess(name: str, value: _Value) -> _Value:
        assumed.append(f"{value} {name}")
        return value

    transfer = reading.transfer or profile_transfer or tagged("transfer", _TRANSFERS | HDR_TRANSFERS)
    if reading.transfer is None and reading.allows_hdr:  # As when HDR is refused, a tag for it in either place counts.
        transfer = HDR_TRANSFERS.get(stream.transfer) or HDR_TRANSFERS.get(container.transfer) or transfer
    usual_transfer = Transfer.PQ if reading.for_measuring and layout.components[0].bits > 8 else Transfer.BT1886
    is_hdr = (transfer or usual_transfer).is_hdr
    rgb = is_rgb(layout)
    grey = not rgb and len(layout.components) < 3
    if rgb or grey:
        matrix = Matrix.RGB if rgb else Matrix.BT709
    else:
        is_television = frame.width <= 720 and frame.height in (480, 486, 576)
        by_size = Matrix.BT709 if is_hd(frame.width, frame.height) or (among_hd and not is_television) else Matrix.BT601
        by_size = Matrix.BT2020 if is_hdr or 9 in (stream.primaries, container.primaries) else by_size
        matrix = reading.matrix or tagged("matrix", _MATRICES) or guess("matrix", by_size)
    usual_primaries = Primaries.BT2020 if is_hdr or matrix is Matrix.BT2020 else Primaries.BT709
    primaries = (
        reading.primaries or profile_primaries or tagged("primaries", _PRIMARIES) or guess("primaries", usual_primaries)
    )
    if is_hdr and reading.allows_hdr:
        if is_in_dolbys_colours(frame):
            raise no_base_layer(path)
    elif reading.transfer is None and not reading.for_measuring:
        _refuse_unlabelled_hdr(path, frame, transfer is None, primaries)
    transfer = transfer or guess("transfer", usual_transfer)
    full_range = reading.full_range
    if full_range is None:
        full_range = {LIMITED_RANGE: False, FULL_RANGE: True}.get(stream.range or container.range)
    if full_range is None:
        full_range = guess("range", "full" if rgb or grey else "limited") == "full"
    peak_nits = reading.source_peak if transfer is Transfer.PQ else None
    return ColorSpec(primaries, transfer, matrix, full_range, peak_nits), assumed


def is_hd(width: int, height: int) -> bool:
    return width > 1024 or height > 576


def _refuse_log_dpx(path: Path, reading: Reading) -> None:
    """Refuse a DPX that is not video by its SMPTE ST 268 transfer characteristic, which FFmpeg reports as none."""
    with path.open("rb") as file:
        code = int.from_bytes(file.read(_DPX_TRANSFER_AT + 1)[_DPX_TRANSFER_AT:])
    if code in _DPX_NOT_VIDEO and reading.transfer is None and not reading.for_measuring:
        raise InputError(
            f"{path} is {_DPX_NOT_VIDEO[code]} DPX, and not SDR video; if its header is wrong, pass --source-transfer"
        )


def _picture_profile(path: Path, frame: av.VideoFrame, reading: Reading) -> tuple[Primaries | None, Transfer | None]:
    """Read the primaries and the transfer function from a picture's ICC profile or EXIF block."""
    profile = read_photograph(path).colour(b"prof", b"rICC") if is_heif(path) else side_data(frame).get("ICC_PROFILE")
    if profile is None:
        return (Primaries.BT709, Transfer.SRGB) if _exif_says_srgb(frame) else (None, None)
    primaries, transfer, transfer_tag = read_profile(bytes(profile))
    refuse_hdr(path, transfer_tag, reading)
    transfer = HDR_TRANSFERS.get(transfer_tag or UNSPECIFIED, transfer)
    if not ((primaries or reading.primaries) and (transfer or reading.transfer)):
        raise InputError(
            f"{path} has an ICC profile that hdrtv does not know; save it as sRGB, "
            "or pass --source-primaries and --source-transfer"
        )
    return primaries, transfer


def _exif_says_srgb(frame: av.VideoFrame) -> bool:
    try:
        return frame.metadata.get("ExifIFD/ColorSpace", "").strip() == "1"
    except UnicodeDecodeError:  # One Latin-1 text makes PyAV withhold all the others. Such a block is a camera's.
        return frame.format.name.startswith("yuvj")


def _refuse_unlabelled_hdr(path: Path, frame: av.VideoFrame, untagged: bool, primaries: Primaries) -> None:
    found = side_data(frame)
    kinds = dynamic_kinds(frame)
    if DOLBY_VISION in kinds:
        raise no_base_layer(path)
    # SDR made from HDR often keeps the old static metadata, so that counts only where no tag says otherwise.
    if untagged and ("MASTERING_DISPLAY_METADATA" in found or "CONTENT_LIGHT_LEVEL" in found):
        kinds.append("it has HDR10 metadata")
    as_hdr = "pass --allow-hdr with --source-transfer pq or hlg"
    if kinds:
        raise InputError(f"{path} is already HDR ({kinds[0]}), but is not tagged so; {as_hdr}")
    if untagged and primaries is Primaries.BT2020 and frame.format.components[0].bits > 8:
        raise InputError(
            f"{path} is BT.2020 with no transfer tag, so it may be HDR; if it is SDR, pass --source-transfer bt1886; "
            f"if not, {as_hdr}"
        )


def tag(holder: av.VideoFrame | av.VideoCodecContext, color: ColorSpec) -> None:
    """Mark a PyAV frame or codec context as holding an output of this colour, which is HDR or else BT.709."""
    standard = 9 if color.is_hdr else 1
    holder.color_primaries = standard
    holder.color_trc = {transfer: code for code, transfer in HDR_TRANSFERS.items()}.get(color.transfer, 1)
    holder.colorspace = 0 if color.matrix is Matrix.RGB else standard
    holder.color_range = FULL_RANGE if color.full_range else LIMITED_RANGE
