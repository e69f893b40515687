"""Writing single pictures from 16-bit RGB planes, and reading linear ones."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from hdrtv.color.gamut import CHROMATICITIES, D65, convert_gamut
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, pq_to_nits
from hdrtv.errors import InputError
from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.container import MAX_PIXELS, video_codec
from hdrtv.media.tags import tag

PICTURE_FORMATS = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".exr": "exr"}
_ENCODINGS = {
    "png": ("rgb48be", {"pred": "up", "compression_level": "1"}),
    "tiff": ("rgb48le", {"compression_algo": "deflate"}),
}


def is_exr(path: Path) -> bool:
    return path.suffix.lower() == ".exr"


def write_picture(
    path: Path, kind: str, planes: Planes, format: FrameFormat, pixel_aspect: Fraction, alpha: np.ndarray | None = None
) -> None:
    """Write 16-bit planes as PNG, TIFF or EXR. A PNG gets its colour tags in a cICP chunk; TIFF has no such tag."""
    codes = np.stack(planes if alpha is None else (*planes, alpha), -1)
    if kind == "exr":
        _write_light(path, codes, format, pixel_aspect)
    else:
        path.write_bytes(encoded_picture(kind, codes, format, pixel_aspect))


def encoded_picture(
    kind: str, codes: np.ndarray, format: FrameFormat, pixel_aspect: Fraction, quick: bool = False
) -> bytes:
    """A PNG or a TIFF of 16-bit codes (H, W, 3), or with alpha (H, W, 4). A `quick` PNG is not compressed."""
    layout, options = _ENCODINGS[kind]
    options = {"pred": "none", "compression_level": "0"} if quick else options
    if codes.shape[2] == 4:
        layout = layout.replace("rgb48", "rgba64")
    frame = av.VideoFrame.from_ndarray(codes, layout)
    context = video_codec(kind, "w")
    context.width = format.width
    context.height = format.height
    context.pix_fmt = layout
    context.sample_aspect_ratio = pixel_aspect
    context.options = dict(options)
    for holder in (frame, context):
        tag(holder, format.color)
    return b"".join(map(bytes, [*context.encode(frame), *context.encode(None)]))


def _write_light(path: Path, pq_codes: np.ndarray, format: FrameFormat, pixel_aspect: Fraction) -> None:
    """Write linear half floats in which 1 is 203 nits. FFmpeg's encoder could not state that, or the primaries."""
    linear = (pq_to_nits(np.linspace(0, 1, 1 << 16)) / REFERENCE_WHITE_NITS).astype(np.float16)[pq_codes]
    header = {
        "chromaticities": tuple(value for point in (*CHROMATICITIES[format.color.primaries], D65) for value in point),
        "whiteLuminance": REFERENCE_WHITE_NITS,
        "pixelAspectRatio": float(pixel_aspect),
    }
    if pq_codes.shape[-1] == 4:  # EXR's colours are premultiplied.
        linear[..., 3] = pq_codes[..., 3] / np.float32(65535)
        linear[..., :3] *= linear[..., 3:]
    write_exr(path, {"RGBA"[: linear.shape[-1]]: linear}, header)


def write_exr(
    path: Path, layers: dict[str, np.ndarray], header: dict[str, object] | None = None, compressed: bool = True
) -> None:
    """Write an EXR. A layer NAME becomes the channels NAME.R, NAME.G and NAME.B, and the layer RGB just R, G, B."""
    import OpenEXR

    compression = {"compression": OpenEXR.ZIP_COMPRESSION if compressed else OpenEXR.NO_COMPRESSION}
    try:
        OpenEXR.File(
            compression | (header or {}), {name: np.ascontiguousarray(each) for name, each in layers.items()}
        ).write(str(path))
    except RuntimeError as error:
        raise OSError(str(error).rpartition(". ")[2] or error) from error


def read_exr(path: Path, default_white_nits: float) -> np.ndarray:
    """Read an EXR file as linear BT.2020 in nits, (H, W, 3). A file that states no primaries is taken as BT.2020."""
    import OpenEXR

    try:
        with path.open("rb") as file:
            if file.read(4) != b"v/1\x01":
                raise InputError(f"{path} is not an EXR picture")
        header = OpenEXR.File(str(path), header_only=True).header()
        if np.prod(header["dataWindow"][1].astype(float) - header["dataWindow"][0] + 1) > MAX_PIXELS:
            raise InputError(f"{path} is larger than 8192x8192, the limit for a picture")
        channels = OpenEXR.File(str(path)).channels()
        pixels = (channels.get("RGB") or channels["RGBA"]).pixels[..., :3]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (RuntimeError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"{path} is not a readable RGB EXR picture") from error
    stated = np.ravel(header.get("chromaticities", CHROMATICITIES[Primaries.BT2020]))[:6]
    primaries = next(
        (name for name, points in CHROMATICITIES.items() if np.allclose(np.ravel(points), stated, atol=2e-3)), None
    )
    if primaries is None:
        raise InputError(f"{path} has primaries that hdrtv does not know; convert it to BT.2020")
    linear = np.nan_to_num(pixels).astype(np.float32).clip(-1e6, 1e6) * np.float32(
        header.get("whiteLuminance", default_white_nits)
    )
    return convert_gamut(linear, primaries, Primaries.BT2020)
