"""Decoding a HEIC or AVIF photograph whole: its tiles, its crop, its alpha and its orientation."""

import struct
from itertools import product

import av
import numpy as np

from hdrtv.errors import InputError
from hdrtv.media.container import DECODER_OPTIONS, video_codec
from hdrtv.media.pixels import chroma_step, planes_of
from hdrtv.media.read.describe import check_picture_size
from hdrtv.media.read.orientation import Orientation
from hdrtv.media.syntax.heif import Item, Photograph
from hdrtv.media.tags import FULL_RANGE, LIMITED_RANGE, UNSPECIFIED, ColorTags

_DECODERS = {b"hvc1": ("hevc", b"hvcC"), b"av01": ("libdav1d", b"av1C"), b"avc1": ("h264", b"avcC")}
_ALPHA_NAMES = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
_SRGB = ColorTags(1, 13, 6, FULL_RANGE)  # What ISO/IEC 23000-22 takes an untagged picture for.


def decode_photograph(photograph: Photograph) -> av.VideoFrame:
    """The main picture, cropped but not turned. Damage raises ValueError, or an error of FFmpeg's."""
    main = photograph.items[photograph.primary]
    first, planes = _assembled(photograph, main)
    name = first.format.name.replace("yuvj", "yuv")
    alpha = next((number for number, urn in photograph.auxiliaries() if urn in _ALPHA_NAMES), None)
    if alpha is not None:
        own, (coverage, *_) = _assembled(photograph, photograph.items[alpha])
        scale = ((1 << first.format.components[0].bits) - 1) / ((1 << own.format.components[0].bits) - 1)
        planes.append(np.rint(coverage * np.float32(scale)))
        name = name.replace("gray", "yuv444p").replace("yuv", "yuva").replace("gbrp", "gbrap")
    left, top, width, height = _aperture(main, *planes[0].shape[::-1])
    frame = av.VideoFrame(width, height, name)
    for index, (target, plane) in enumerate(zip(planes_of(frame, True), planes, strict=True)):
        across, down = chroma_step(frame.format) if index in (1, 2) else (1, 1)
        if target.flags.writeable:  # A grey frame's chroma is not real.
            target[:] = plane[top // down :, left // across :][: len(target), : target.shape[1]]
    frame.color_primaries, frame.color_trc, frame.colorspace, frame.color_range = _tags(photograph, first)
    return frame


def orientation_of(photograph: Photograph) -> Orientation:
    stored = shown = np.arange(6).reshape(2, 3)
    for box in photograph.items[photograph.primary].properties:
        if box.kind == b"irot":
            shown = np.rot90(shown, int.from_bytes(box.data[:1]) & 3)
        elif box.kind == b"imir":
            shown = np.flip(shown, int.from_bytes(box.data[:1]) & 1)
    choices = (Orientation(*flags) for flags in product((False, True), repeat=3))
    return next(each for each in choices if np.array_equal(each.apply((stored,))[0], shown))


def _tags(photograph: Photograph, coded: av.VideoFrame) -> ColorTags:
    """Give a photograph's colour tags: the container's, or else the bitstream's, with sRGB's for any unspecified."""
    told = ColorTags.of(coded)
    if stated := photograph.colour(b"nclx"):
        primaries, transfer, matrix, flags = struct.unpack_from(">3HB", stated)
        told = ColorTags(primaries, transfer, matrix, FULL_RANGE if flags & 0x80 else LIMITED_RANGE)
    known = (usual if own == UNSPECIFIED else own for own, usual in zip(told[:3], _SRGB, strict=False))
    return ColorTags(*known)._replace(range=told.range or _SRGB.range)


def _aperture(item: Item, width: int, height: int) -> tuple[int, int, int, int]:
    """Give the left, top, width and height of an item's clean aperture, in pixels."""
    if not (data := item.property(b"clap")):
        return 0, 0, width, height
    numbers = struct.unpack(">8i", data)
    wide, high, across, down = (above / (below or 1) for above, below in zip(numbers[::2], numbers[1::2], strict=True))
    left = round((width - wide) / 2 + across)
    top = round((height - high) / 2 + down)
    if not (0 <= left < left + round(wide) <= width and 0 <= top < top + round(high) <= height):
        raise ValueError("the crop is outside the picture")
    return left, top, round(wide), round(high)


def _assembled(photograph: Photograph, item: Item) -> tuple[av.VideoFrame, list[np.ndarray]]:
    """Give an item's first coded frame, and its whole planes."""
    if item.kind != b"grid":
        frame = _decoded(photograph, item)
        return frame, list(planes_of(frame))
    data = photograph.data_of(item)
    rows, columns, width, height = struct.unpack_from(">2B2I" if data[1] & 1 else ">2B2H", data, 2)
    check_picture_size(photograph.path, width, height)
    tiles = [photograph.items[number] for number in item.references.get(b"dimg", [])]
    first = _decoded(photograph, tiles[0])
    is_covered = (-(-width // first.width), -(-height // first.height)) == (columns + 1, rows + 1)
    if not is_covered or len(tiles) != (rows + 1) * (columns + 1):
        raise ValueError("the tiles do not fit their grid")
    parts = planes_of(first)
    sizes = [(-(-height * len(part) // first.height), -(-width * part.shape[1] // first.width)) for part in parts]
    planes = [np.empty(size, parts[0].dtype) for size in sizes]
    for number, tile in enumerate(tiles):
        row, column = divmod(number, columns + 1)
        frame = _decoded(photograph, tile) if number else first
        if (frame.width, frame.height, frame.format.name) != (first.width, first.height, first.format.name):
            raise ValueError("the tiles differ")
        for plane, part in zip(planes, planes_of(frame), strict=True):
            target = plane[row * len(part) :, column * part.shape[1] :][: len(part), : part.shape[1]]
            target[:] = part[: len(target), : target.shape[1]]
    return first, planes


def _decoded(photograph: Photograph, item: Item) -> av.VideoFrame:
    if item.kind not in _DECODERS:
        kind = item.kind.decode(errors="replace")
        raise InputError(f"{photograph.path} holds a kind of picture that hdrtv cannot decode ({kind or 'none'})")
    name, configuration = _DECODERS[item.kind]
    decoder = video_codec(name, "r")
    decoder.extradata = item.property(configuration)
    decoder.thread_type = "SLICE"
    decoder.options = DECODER_OPTIONS | {"err_detect": "crccheck+explode"}
    return [*decoder.decode(av.Packet(photograph.data_of(item))), *decoder.decode(None)][0]
