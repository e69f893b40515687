"""Deinterlacing: pairing fields that were coded apart, and making a progressive frame of each field."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain

import av
import av.filter

from hdrtv.media.pixels import filter_graph, frame_facts, is_on_gpu, planes_of
from hdrtv.media.read.combing import is_combed, matches_better, seen_order
from hdrtv.media.read.scan import Interlacing, Scan
from hdrtv.media.read.timing import Timed


def woven(fields: Iterable[Timed], top_first: bool) -> Iterator[Timed]:
    """Make a frame of each two pictures that are single fields, as HEVC codes them. A lone field fills both."""
    held = None
    for field in fields:
        is_field = field.picture.interlaced_frame
        is_first = is_field and frame_facts(field.picture).top_first == top_first
        if held and is_field and not is_first and field.format == held.format:
            whole = _weave(*((held, field) if top_first else (field, held)))
            duration = held.duration + field.duration
            yield whole._replace(pts=held.pts, duration=duration, captions=held.captions + field.captions)
        else:
            yield from [_weave(held, held)] if held else []
            yield from [] if is_first else [_weave(field, field) if is_field else field]
        held = field if is_first else None
    yield from [_weave(held, held)] if held else []


def _weave(top: Timed, bottom: Timed) -> Timed:
    picture = weave(top.picture, bottom.picture)
    return top._replace(picture=picture, format=replace(top.format, height=picture.height))


def weave(top: av.VideoFrame, bottom: av.VideoFrame, from_frames: bool = False) -> av.VideoFrame:
    """A frame of two fields, or of the top field of one frame and the bottom field of another."""
    picture = av.VideoFrame(top.width, top.height * (1 if from_frames else 2), top.format.name)
    for line, field in enumerate((top, bottom)):
        for target, plane in zip(planes_of(picture, True), planes_of(field, True), strict=True):
            if target.flags.writeable:  # A grey frame's chroma is not real.
                target[line::2] = plane[line::2] if from_frames else plane[: len(target[line::2])]
    return picture


def deinterlaced(frames: Iterable[Timed], interlacing: Interlacing) -> Iterator[Timed]:
    """Match each field with its other half if there is one, and otherwise interpolate it if its frame is combed.

    An interlaced source gives two frames for each, unless one was asked for.
    In any other, only the frames that are flagged or have a `seen_order` are looked at.
    """
    bwdif = _Bwdif()
    at_field_rate = interlacing.scan is Scan.INTERLACED
    is_all_interlaced = interlacing.scan in (Scan.INTERLACED, Scan.FRAMES, Scan.TELECINE)
    previous = None
    current = None
    for following in chain(frames, [None]):
        if current:
            picture = current.picture
            fields = [picture] * 2
            if is_all_interlaced or picture.interlaced_frame or current.seen_order:
                before, after = (_neighbour(each, current) for each in (previous, following))
                combs = is_combed(picture, [each for each in (before, after) if each])
                is_doubtful = combs and interlacing.is_doubtful
                order = current.seen_order or _order(before, picture, after, interlacing.order, is_doubtful)
                first_line = int(order == "bff")
                matches = [_matched(picture, before, first_line)]
                matches += [_matched(picture, after, 1 - first_line)] if at_field_rate else []
                guesses = bwdif(before, picture, after, order) if combs and not all(matches) else fields
                fields = [match or guess for match, guess in zip(matches, guesses, strict=False)]
            if at_field_rate:
                duration = min(current.duration, following.pts - current.pts) if following else current.duration
                half = duration // 2
                yield current._replace(picture=fields[0], duration=half)
                yield current._replace(
                    picture=fields[1], pts=current.pts + half, duration=duration - half, captions=b""
                )
            else:
                yield current._replace(picture=fields[0])
        previous = current
        current = following


def _matched(frame: av.VideoFrame, other: av.VideoFrame | None, line: int) -> av.VideoFrame | None:
    """The whole frame of film that one field belongs to, if its other half is in a neighbour, as in hard pulldown."""
    if not (other and matches_better(frame, other, line)):
        return None
    whole = weave(*((other, frame) if line else (frame, other)), from_frames=True)
    return None if is_combed(whole, [frame, other]) else whole


def _neighbour(frame: Timed | None, of: Timed) -> av.VideoFrame | None:
    """A frame's picture on the host, if it is laid out as another's is."""
    if frame is None:
        return None
    picture = frame.picture
    other = of.picture
    if is_on_gpu(picture) and frame.format == of.format:
        return picture.reformat(format=other.format.name)
    is_alike = (picture.width, picture.height, picture.format.name) == (other.width, other.height, other.format.name)
    return picture if is_alike else None


def _order(
    before: av.VideoFrame | None, frame: av.VideoFrame, after: av.VideoFrame | None, told: str | None, is_doubtful: bool
) -> str:
    if is_doubtful:
        seen = {seen_order(first, second) for first, second in ((before, frame), (frame, after)) if first and second}
        if len(seen := seen - {None}) == 1:
            return str(seen.pop())
    return told or ("bff" if frame.interlaced_frame and not frame_facts(frame).top_first else "tff")


class _Bwdif:
    """FFmpeg's bwdif deinterlacer, which makes a progressive frame of each of a frame's two fields.

    The result depends only on the frame and its two neighbours. The filter is kept for as long as it fits, since one
    that is dropped holds its threads and frames until garbage is collected.
    """

    def __init__(self) -> None:
        self._graph = av.filter.Graph()
        self._made_for: tuple[object, ...] = ()
        self._newest: av.VideoFrame | None = None  # The last frame that the filter was given. None has ended it.

    def __call__(
        self, before: av.VideoFrame | None, frame: av.VideoFrame, after: av.VideoFrame | None, order: str
    ) -> list[av.VideoFrame]:
        kind = order, frame.width, frame.height, frame.format.name
        if self._newest is not frame or self._made_for != kind:
            if not (before and self._newest and self._made_for == kind):
                filters = {"bwdif": f"mode=send_field:deint=all:parity={order}", "format": frame.format.name}
                self._graph = filter_graph(frame, filters, Fraction(1), threads=0)
                self._made_for = kind
            for each in filter(None, (before, frame)):
                self._graph.vpush(each)
            with suppress(BlockingIOError):
                while True:  # These are the fields of earlier frames.
                    self._graph.vpull()
        self._graph.vpush(after)
        self._newest = after
        return [self._graph.vpull(), self._graph.vpull()]
