"""Giving every decoded frame a usable time."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av

from hdrtv.frames import NO_LEAD_IN, FrameFormat, LeadIn
from hdrtv.media.pixels import is_on_gpu, planar, side_data
from hdrtv.media.read.alpha import Matte
from hdrtv.media.read.combing import Order
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.orientation import Orientation
from hdrtv.media.read.positions import TOLERANCE
from hdrtv.media.read.reader import Decoded
from hdrtv.media.read.scan import Scan

_MAX_CATCH_UP_SECONDS = 1


class Timed(NamedTuple):
    """A `Decoded` frame in separate planes, unless it is on a GPU, with times in `VideoInfo.time_base`."""

    picture: av.VideoFrame
    format: FrameFormat
    pixel_aspect: Fraction
    orientation: Orientation
    matte: Matte | None
    pts: int
    duration: int
    captions: bytes
    is_lead_in: bool = False
    seen_order: Order | None = None  # Set in a stretch of interlace that has no flags.


def timed(frames: Iterable[Decoded], info: VideoInfo) -> Iterator[Timed]:
    """Give frames rising times, and put back on the nominal rate those that a coarse clock or pulldown moved off it."""
    period = 1 / (info.frame_rate if info.scan is Scan.PULLDOWN else info.stored_rate)
    in_fields = info.interlacing.top_field_leads is not None
    period /= 2 if in_fields else 1
    tick = info.stored_time_base
    time_base = info.time_base
    shortest = time_base * (2 if info.scan is Scan.INTERLACED else 1)
    tolerance = period / 4 if info.scan is Scan.PULLDOWN else min(tick, TOLERANCE)

    def snapped(seconds: Fraction) -> Fraction:
        nearest = round(seconds / period) * period
        return nearest if abs(nearest - seconds) <= tolerance else seconds

    origin = info.first_frame_seconds  # Not the first frame given, so that an excerpt has the times of the whole.
    last = None
    last_stamp = origin
    expected = origin
    for frame, format, aspect, orientation, matte in frames:
        stamp = expected if frame.pts is None else frame.pts * tick
        stamp = origin + snapped(stamp - origin)
        seconds = stamp
        if last is not None and stamp < last + shortest:
            # A repeated time pushes a frame later. Those after it then catch up, so that the picture does not drift.
            catches_up = stamp > last_stamp and last - stamp < _MAX_CATCH_UP_SECONDS
            seconds = last + max(shortest, (stamp - last_stamp) / 2) if catches_up else expected
        stated = frame.duration > 0 and not info.reading.fps
        duration = frame.duration * tick if stated else period
        if frame.interlaced_frame and not in_fields and abs(2 * duration - period) < period / 8:
            duration = period  # H.264 that is coded in fields states the duration of the first.
        duration = max(shortest, snapped(duration))
        last = seconds
        last_stamp = stamp
        expected = seconds + duration
        captions = bytes(side_data(frame).get("A53_CC") or b"")
        pts = round(seconds / time_base)
        ticks = round(duration / time_base)
        picture = frame if is_on_gpu(frame) else planar(frame)
        yield Timed(picture, format, aspect, orientation, matte, pts, ticks, captions)


def within_excerpt(frames: Iterable[Timed], info: VideoInfo, lead_in: LeadIn = NO_LEAD_IN) -> Iterator[Timed]:
    """Yield the excerpt's frames, after those of its lead-in."""
    start, stop = (None if edge is None else (edge - TOLERANCE) / info.time_base for edge in info.window)
    before: deque[Timed] = deque(maxlen=lead_in.frames)
    for frame in frames:
        if stop is not None and frame.pts >= stop:
            return
        if start is not None and frame.pts < start:
            frame = frame._replace(is_lead_in=True)
            if (start - frame.pts) * info.time_base > lead_in.seconds:
                before.append(frame)
                continue
        while before:
            yield before.popleft()
        yield frame
