"""Decoding a picture file, with the facts about it that FFmpeg does not pass on."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av

from hdrtv.errors import InputError
from hdrtv.media.container import DECODER_OPTIONS, is_still, open_input
from hdrtv.media.read.alpha import Matte, matte_of
from hdrtv.media.read.describe import SIZE_LIMIT, check_picture_size
from hdrtv.media.read.heif import decode_photograph, orientation_of
from hdrtv.media.read.orientation import Orientation
from hdrtv.media.syntax import jpeg
from hdrtv.media.syntax.heif import is_heif, read_photograph
from hdrtv.options import Reading

_SUBFILE_TYPE = 254  # TIFF's NewSubfileType tag.
_THUMBNAIL_OR_MASK = 5  # The bits of NewSubfileType that mark an image as no page.
_EXTRA_SAMPLES = 338  # TIFF's ExtraSamples tag.
_ASSOCIATED_ALPHA = 1  # The value of ExtraSamples for premultiplied alpha.
_MAX_SUBFILES = 64
_GAIN_MAP = re.compile(
    rb"ns\.adobe\.com/hdr-gain-map|ns\.apple\.com/HDRGainMap|aux:hdrgainmap|urn:iso:std:iso:ts:21496"
)


class Picture(NamedTuple):
    frame: av.VideoFrame
    orientation: Orientation
    matte: Matte | None


class DamagedPicture(InputError):
    """A picture file is damaged, and --salvage may skip it."""


def read_picture(path: Path, reading: Reading, is_strict: bool = True) -> Picture:
    """Decode a still picture. Unless `is_strict`, what is missing of a JPEG is filled in."""
    if not is_still(path):
        raise InputError(f"{path} is animated, so it cannot be one frame of a sequence")
    try:
        return _from_heif(path, reading) if is_heif(path) else _by_ffmpeg(path, reading, is_strict)
    except (av.FFmpegError, ValueError, IndexError, AttributeError, StopIteration, struct.error) as error:
        raise DamagedPicture(f"{path} is damaged or cut short, or too large ({SIZE_LIMIT})") from error


def _from_heif(path: Path, reading: Reading) -> Picture:
    photograph = read_photograph(path)
    _refuse_gain_map(path, photograph.has_gain_map, reading)
    is_premultiplied = b"prem" in photograph.items[photograph.primary].references
    return Picture(decode_photograph(photograph), orientation_of(photograph), "black" if is_premultiplied else None)


def _by_ffmpeg(path: Path, reading: Reading, is_strict: bool) -> Picture:
    pages = list(_pages(path))
    if len(pages) > 1:  # FFmpeg would decode the first alone.
        raise InputError(f"{path} is animated or has several pages; save them as numbered pictures, and convert those")
    try:
        container = open_input(path)
    except InputError as error:
        raise DamagedPicture(str(error)) from error
    with container:
        context = container.streams.video[0].codec_context
        check_picture_size(path, context.width, context.height)
        is_jpeg = context.name == "mjpeg"
        _refuse_gain_map(path, is_jpeg and _has_gain_map(path.read_bytes()), reading)
        context.options = DECODER_OPTIONS | ({"err_detect": "explode"} if is_jpeg and is_strict else {})
        frame = next(container.decode(video=0))
    return Picture(frame, Orientation.of(frame), next(iter(pages), None) or matte_of(frame))


def _has_gain_map(data: bytes) -> bool:
    """Tell whether a JPEG file has a gain map, which is a second JPEG after the first.

    An editor may have dropped the map and kept the mention of it in the first JPEG, so that is not searched.
    """
    if data.count(b"\xff\xd8\xff") < 2:
        return False
    return bool(_GAIN_MAP.search(data, sum(len(bytes(segment)) for segment in jpeg.segments(data))))


def _refuse_gain_map(path: Path, has_one: bool, reading: Reading) -> None:
    if has_one and reading.transfer is None and not reading.for_measuring:
        raise InputError(
            f"{path} is already HDR (it has a gain map); convert takes SDR. "
            "To convert its SDR picture alone, pass --source-transfer srgb"
        )


def _pages(path: Path) -> Iterator[Matte | None]:
    """For each picture in a TIFF or WebP file, what its colours are premultiplied with."""
    if (suffix := path.suffix.lower()) not in (".tif", ".tiff", ".webp"):
        return
    from PIL import TiffImagePlugin

    with suppress(OSError, SyntaxError, ValueError), path.open("rb") as file:
        head = file.read(21)
        if suffix == ".webp":
            yield from [None] * (2 if head[12:16] == b"VP8X" and int.from_bytes(head[20:]) & 2 else 1)
            return
        directory = TiffImagePlugin.ImageFileDirectory_v2(head[:8])
        for offset in islice(iter(lambda: directory.next, 0), _MAX_SUBFILES):
            file.seek(offset)
            directory.next = 0
            directory.load(file)
            if not directory.get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                yield "black" if directory.get(_EXTRA_SAMPLES, ())[:1] == (_ASSOCIATED_ALPHA,) else None
