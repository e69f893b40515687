"""Decoding a source into frames that are upright, progressive, of one size and in order."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby, islice

import av

from hdrtv.color.spec import ColorSpec
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.errors import InputError
from hdrtv.frames import Frame, FrameBatch
from hdrtv.media.pixels import planar_format, planes_of
from hdrtv.media.read.deinterlace import to_fields
from hdrtv.media.read.reader import Reader
from hdrtv.media.read.scan import Scan
from hdrtv.media.read.source import VideoInfo
from hdrtv.media.read.timing import Timed, timed, within_excerpt
from hdrtv.media.tags import ColorTags, resolve_color
from hdrtv.notices import Notice, NoticeKind, Notify, ignore

_SCAN_NOTICES = {
    Scan.INTERLACED: "deinterlaced to one frame for each field",
    Scan.PULLDOWN: "undid soft pulldown: the film's frames come out evenly, at 24000/1001 fps",
}


def decode(info: VideoInfo, batch_size: int, notify: Notify, lead_in: int = 0) -> Generator[FrameBatch, None, None]:
    """Yield all the frames, or raise InputError at the first sign that some are missing or damaged.

    An excerpt starts with up to `lead_in` earlier frames, in batches that say so.
    """
    if info.scan in _SCAN_NOTICES:
        notify(Notice(NoticeKind.CHANGED, _SCAN_NOTICES[info.scan]))
    colors, empty = _Colors(info), True
    with closing(Reader(info, notify).frames()) as source:
        frames = _conformed(timed(source, info), info, colors, notify)
        if info.scan is Scan.INTERLACED:
            frames = to_fields(frames, info.bottom_first)
        frames = within_excerpt(frames, info, lead_in)
        for (color, early), run in groupby(frames, lambda frame: (colors.of(frame.picture), frame.is_lead_in)):
            upright = (
                Frame(info.orientation.apply(planes_of(each.picture)), each.pts, each.duration, each.captions)
                for each in run
            )
            while batch := tuple(islice(upright, batch_size)):
                empty = False
                yield FrameBatch(replace(info.format, color=color), batch, info.time_base, early)
    if empty:
        raise InputError(f"{info.path} has no frames in the part that --start and --duration select")


def scout(info: VideoInfo) -> Generator[bytes, None, None]:
    """Decode only to find out whether `decode` will fail. Gives each frame's captions."""
    colors = _Colors(info)
    with closing(Reader(info, ignore).frames()) as source:
        for frame in within_excerpt(timed(source, info), info):
            colors.of(frame.picture)
            yield frame.captions


class _Colors:
    """Resolves each set of colour tags on its first frame. They can change where streams were joined, even to HDR."""

    def __init__(self, info: VideoInfo) -> None:
        self._info = info
        self._known: dict[ColorTags, ColorSpec] = {}

    def of(self, frame: av.VideoFrame) -> ColorSpec:
        info, tags = self._info, ColorTags.of(frame)
        if tags not in self._known:
            path = info.sequence[0][1] if info.sequence else info.path
            self._known[tags] = resolve_color(path, frame, info.container_tags, info.reading)[0]
        return self._known[tags]


def _conformed(frames: Iterable[Timed], info: VideoInfo, colors: _Colors, notify: Notify) -> Iterator[Timed]:
    width, height, is_rgb = info.stored.width, info.stored.height, info.pixel_format.startswith("gbr")
    for frame in frames:
        picture = frame.picture
        color = colors.of(picture)
        if picture.interlaced_frame and info.scan is not Scan.INTERLACED and info.reading.deinterlace is None:
            text = "some frames are flagged as interlaced, and were left so; --deinterlace on converts at field rate"
            notify(Notice(NoticeKind.INFO, text))
        if (picture.width, picture.height, picture.format.name) == (width, height, info.pixel_format):
            yield frame
            continue
        if planar_format(picture.format).startswith("gbr") != is_rgb:
            raise InputError(f"{info.path} changes between RGB and Y'CbCr or grey part of the way through")
        if (picture.width, picture.height) == (width, height):
            made = picture.reformat(format=info.pixel_format, interpolation="BICUBIC")
        else:
            text = f"scaled frames of {picture.width}x{picture.height} to fit the first frame's {width}x{height}"
            notify(Notice(NoticeKind.RESIZED, text))
            made = _fitted(picture, info, color)
        # With the same tags, it counts as the same colour.
        made.color_primaries, made.color_trc, made.colorspace, made.color_range = ColorTags.of(picture)
        yield frame._replace(picture=made)


def _fitted(picture: av.VideoFrame, info: VideoInfo, color: ColorSpec) -> av.VideoFrame:
    """Scale to the first frame's size. A picture of another shape gets black bars.

    PyAV does not give a frame's pixel aspect. Anamorphic sizes, as broadcasters switch between, fill the frame.
    """
    width, height = info.stored.width, info.stored.height
    stretch = picture.width * height / (picture.height * width)
    anamorphic = info.stored_aspect != 1 or (picture.height in (480, 576) and picture.width <= 720)
    if anamorphic or picture.height == height == 1080 or abs(stretch - 1) < 0.03:
        return picture.reformat(width, height, info.pixel_format, interpolation="BICUBIC")
    inner = [max(4, int(side) // 4 * 4) for side in (width * min(1, stretch), height / max(1, stretch))]
    scaled = picture.reformat(min(width, inner[0]), min(height, inner[1]), info.pixel_format, interpolation="BICUBIC")
    canvas = av.VideoFrame(width, height, info.pixel_format)
    left, top = (width - scaled.width) // 8 * 4, (height - scaled.height) // 8 * 4
    blacks = rgb_to_codes(color, info.stored.bits)[:, 3]
    for index, (target, plane) in enumerate(zip(planes_of(canvas), planes_of(scaled), strict=True)):
        if target.flags.writeable:  # A grey frame's chroma is not real.
            across, down = info.stored.chroma_step if index else (1, 1)
            target[:] = blacks[index]
            target[top // down :, left // across :][: len(plane), : plane.shape[1]] = plane
    return canvas
