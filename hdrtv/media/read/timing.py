"""Giving every decoded frame a usable time."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av

from hdrtv.media.pixels import side_data
from hdrtv.media.read.scan import Scan
from hdrtv.media.read.source import VideoInfo

_MILLISECOND = Fraction(1, 1000)


class Timed(NamedTuple):
    """A decoded frame, with times in `VideoInfo.time_base`."""

    picture: av.VideoFrame
    pts: int
    duration: int
    captions: bytes
    is_lead_in: bool = False


def timed(frames: Iterable[av.VideoFrame], info: VideoInfo) -> Iterator[Timed]:
    """Give frames rising times, and put back on the nominal rate those that a coarse clock or pulldown moved off it."""
    period = 1 / (info.frame_rate if info.scan is Scan.PULLDOWN else info.stored_rate)
    tick, time_base = info.stored_time_base, info.time_base
    shortest = time_base * (2 if info.scan is Scan.INTERLACED else 1)
    tolerance = period / 4 if info.scan is Scan.PULLDOWN else min(tick, _MILLISECOND)

    def snapped(seconds: Fraction) -> Fraction:
        nearest = round(seconds / period) * period
        return nearest if abs(nearest - seconds) <= tolerance else seconds

    origin = info.first_frame_seconds  # Not the first frame given, so that an excerpt has the times of the whole.
    last, expected = None, origin
    for frame in frames:
        seconds = expected if frame.pts is None else frame.pts * tick
        seconds = origin + snapped(seconds - origin)
        if last is not None and seconds < last + shortest:
            seconds = expected
        stated = frame.duration > 0 and not info.reading.fps
        duration = max(shortest, snapped(frame.duration * tick) if stated else period)
        last, expected = seconds, seconds + duration
        captions = side_data(frame).get("A53_CC")
        yield Timed(frame, round(seconds / time_base), round(duration / time_base), bytes(captions or b""))


def within_excerpt(frames: Iterable[Timed], info: VideoInfo, lead_in: int = 0) -> Iterator[Timed]:
    """Yield the excerpt's frames, after up to `lead_in` frames from just before it."""
    start, stop = (None if edge is None else (edge - _MILLISECOND) / info.time_base for edge in info.window)
    before: deque[Timed] = deque(maxlen=lead_in)
    for frame in frames:
        if stop is not None and frame.pts >= stop:
            return
        if start is not None and frame.pts < start:
            before.append(frame._replace(is_lead_in=True))
            continue
        while before:
            yield before.popleft()
        yield frame
