"""Decoding a source into frames that are upright, progressive, of one size and in order."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from fractions import Fraction
from itertools import chain, groupby, islice

from hdrtv.errors import EngineError, InputError, SettingError
from hdrtv.frames import NO_LEAD_IN, Frame, FrameBatch, FrameFormat, LeadIn, Surface
from hdrtv.media.pixels import is_on_gpu, planes_of
from hdrtv.media.read.alpha import split_alpha
from hdrtv.media.read.deinterlace import deinterlaced, woven
from hdrtv.media.read.geometry import Shape, fitted, with_chroma_by_fields
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.nvdec import Nvdec
from hdrtv.media.read.reader import Reader
from hdrtv.media.read.scan import Scan
from hdrtv.media.read.telecine import decimated
from hdrtv.media.read.timing import Timed, timed, within_excerpt
from hdrtv.media.read.unflagged import with_seen_orders
from hdrtv.notices import Notice, NoticeKind, Notify, ignore
from hdrtv.threads import in_thread

_CHECK_AHEAD_FRAMES = 64  # How far the software decoder that checks NVDEC may run ahead of it.
_MOST_HELD_BACK = 32  # The frames that a decoder may hold before it reports an error.
_SCAN_NOTICES = {
    Scan.INTERLACED: "deinterlaced to one frame for each field",
    Scan.FRAMES: "deinterlaced to one frame for each frame",
    Scan.TELECINE: "undid hard pulldown: four film frames come out for every five",
    Scan.PULLDOWN: "undid soft pulldown: the film's frames come out evenly, at 24000/1001 fps",
}


def decode(
    info: VideoInfo,
    batch_size: int,
    notify: Notify,
    lead_in: LeadIn = NO_LEAD_IN,
    has_one_core: bool = False,
    nvdec: Nvdec | None = None,
) -> Generator[FrameBatch, None, None]:
    """Yield all the frames, or raise InputError at the first sign that some are missing or damaged.

    Each batch has its own depth, chroma format and colour. An excerpt starts with its lead-in, in batches that
    say so. `has_one_core` and `nvdec` are as for `Reader`.
    """
    info = replace(info, extra_lead_in_seconds=Fraction(lead_in.seconds).limit_denominator(1000))
    if info.scan in _SCAN_NOTICES:
        notify(Notice(NoticeKind.CHANGED, _SCAN_NOTICES[info.scan]))
    empty = True
    interlacing = info.interlacing
    with ExitStack() as stack:
        source = stack.enter_context(closing(Reader(info, notify, has_one_core, nvdec).frames()))
        frames = timed(source, info)
        if nvdec and not info.reading.trusts_source:
            shadow = stack.enter_context(in_thread(_decoded_in_software(info), "vouch", _CHECK_AHEAD_FRAMES))
            frames = _checked_by_software(frames, shadow, info)
        if interlacing.top_field_leads is not None:
            frames = woven(frames, interlacing.top_field_leads)
        if info.scan is Scan.TELECINE:
            frames = decimated(deinterlaced(frames, interlacing), info)
        elif info.scan in (Scan.INTERLACED, Scan.FRAMES):
            frames = deinterlaced(frames, interlacing)
        elif info.reading.deinterlace != "off":
            is_on_host = not nvdec or info.reading.trusts_source
            may_look_ahead = is_on_host and not info.is_live
            frames = _with_interlace_notice(with_seen_orders(frames, info) if may_look_ahead else frames, notify)
            frames = deinterlaced(frames, interlacing)
        shown = (_as_shown(frame, info, notify, nvdec) for frame in within_excerpt(frames, info, lead_in))
        for (format, early), run in groupby(shown, lambda each: each[:2]):
            while batch := tuple(frame for _, _, frame in islice(run, batch_size)):
                empty = empty and early
                yield FrameBatch(format, batch, info.time_base, early)
    if empty:
        raise InputError(f"{info.path} has no frames in the part that --start and --duration select")


def scout(info: VideoInfo, is_skimming: bool = False) -> Generator[Timed, None, None]:
    """Decode only to find out whether `decode` will fail, or what the frames hold. See `Reader` for `is_skimming`."""
    with closing(Reader(info, ignore, is_skimming=is_skimming).frames()) as source:
        yield from within_excerpt(timed(source, info), info)


def _decoded_in_software(info: VideoInfo) -> Generator[tuple[int, Timed | None], None, None]:
    """Each frame's time, and the frame itself if it is in a stretch of interlace that has no flags."""
    with closing(Reader(info, ignore).frames()) as source:
        frames = timed(source, info)
        is_sought = info.reading.deinterlace != "off" and info.scan in (Scan.PROGRESSIVE, Scan.PULLDOWN)
        for frame in with_seen_orders(frames, info) if is_sought else frames:
            yield frame.pts, frame if frame.seen_order else None


def _checked_by_software(
    frames: Iterator[Timed], times: Iterator[tuple[int, Timed | None]], info: VideoInfo
) -> Iterator[Timed]:
    """Yield each of NVDEC's frames once software has decoded it too, since NVDEC hides damage inside a frame."""

    def failure() -> EngineError:
        # If the source is to blame, software raises within the frames that a decoder may hold back.
        deque(islice(times, _MOST_HELD_BACK), 0)
        return EngineError(f"NVDEC lost frames of {info.path} that software decodes; pass --decoder cpu")

    for pts, combed in chain(times, [(None, None)]):
        try:
            frame = next(frames, None)
        except InputError as error:
            raise failure() from error
        if (frame and frame.pts) != pts:
            raise failure()
        if frame:
            yield combed or frame


def _with_interlace_notice(frames: Iterable[Timed], notify: Notify) -> Iterator[Timed]:
    """Say so if a source that was taken for progressive has interlaced frames after all."""
    for frame in frames:
        if frame.picture.interlaced_frame or frame.seen_order:
            how = "look" if frame.seen_order else "are flagged as"
            text = f"some frames {how} interlaced, and keep one field if combed; --deinterlace on keeps both"
            notify(Notice(NoticeKind.CHANGED, text))
        yield frame


def _as_shown(frame: Timed, info: VideoInfo, notify: Notify, nvdec: Nvdec | None) -> tuple[FrameFormat, bool, Frame]:
    """Crop a frame, turn it upright and fit it to the output. Also gives whether it is lead-in."""
    if nvdec and is_on_gpu(frame.picture):  # Then it needs none of that.
        luma, chroma = frame.picture.planes
        surface = Surface(luma, chroma, nvdec.gpu)
        return frame.format, frame.is_lead_in, Frame((), frame.pts, frame.duration, frame.captions, surface=surface)
    planes = frame.orientation.apply(info.crop.apply(planes_of(frame.picture, not info.ignores_alpha), frame.format))
    format = frame.orientation.format(info.crop.format(frame.format))
    aspect = frame.orientation.aspect(info.crop.aspect(frame.format, frame.pixel_aspect))
    if (by_fields := info.with_kept_fields(format)) != format:
        planes = with_chroma_by_fields(planes, format)
        format = by_fields
    if not (shape := Shape(format.width, format.height, aspect)).matches(info.shape):
        if info.interlacing.kept and info.interlacing.combs and shape.height != info.shape.height:
            raise SettingError(f"{info.path} cannot stay interlaced at another height; use --deinterlace on or frame")
        kind = NoticeKind.CHANGED if info.reading.size else NoticeKind.RESIZED
        notify(Notice(kind, f"scaled frames of {shape} to fit {info.shape}"))
        planes, format = fitted(planes, format, shape, info.shape)
    keeps_alpha = info.reading.keeps_alpha or info.reading.for_measuring
    planes, alpha = split_alpha(planes, format, frame.matte, keeps_alpha, notify)
    return format, frame.is_lead_in, Frame(planes, frame.pts, frame.duration, frame.captions, alpha)
