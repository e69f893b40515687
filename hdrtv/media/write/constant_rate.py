"""Keeping frames at their times in outputs that have none: Y4M, numbered pictures and MXF."""

import math
from array import array
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import pairwise

from hdrtv.frames import Frame, FrameBatch
from hdrtv.notices import Notice, NoticeKind, Notify

_LEEWAY_TICKS = 0.7  # At a half, times that jitter around it would drop and repeat frames in turn.
_CUT_SECONDS = Fraction(1, 20)  # An audio coding pads its start and its end by up to this much.


def evened_notice(rate: Fraction) -> Notice:
    text = f"repeated or dropped frames to keep their times, since the output runs at a constant {float(rate):.5g} fps"
    return Notice(NoticeKind.CHANGED, text)


def _slot_at(ticks: Fraction, next_free: int) -> int:
    return next_free if abs(ticks - next_free) < _LEEWAY_TICKS else round(ticks)


def evenly(batches: Iterable[FrameBatch], rate: Fraction, notify: Notify) -> Iterator[Frame]:
    """Yield one frame for each tick of `rate`."""
    start = None
    shown = None
    count = 0
    end = 0
    for batch in batches:
        for frame in batch.frames:
            start = frame.pts if start is None else start
            slot = _slot_at((frame.pts - start) * batch.time_base * rate, count)
            end = slot + round(frame.duration * batch.time_base * rate)
            if slot != count:
                notify(evened_notice(rate))
            if shown:
                yield from [shown] * (slot - count)
            if slot >= count:
                yield frame
                count = slot + 1
            shown = frame
    if shown and end > count:
        notify(evened_notice(rate))
        yield from [shown] * (end - count)


class Slots:
    """How often each encoded frame is shown at a constant rate.

    `times` has each frame's time and then the last one's end, in ticks of `time_base`.
    """

    def __init__(self, times: "array[int]", rate: Fraction, time_base: Fraction) -> None:
        self._first = times[0] * time_base
        self._rate = rate
        self._time_base = time_base
        slots = [0]
        for time in times[1:]:
            slots.append(max(slots[-1], _slot_at((time - times[0]) * time_base * rate, slots[-1] + 1)))
        slots[-1] = max(slots[-1], slots[-2] + 1)
        self.repeats = [later - earlier for earlier, later in pairwise(slots)]
        self.is_uneven = set(self.repeats) != {1}

    def cover(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction]:
        """Hold the first and the last frame until they cover these times, and give the seconds that each gained."""
        overhangs = self._first - start, end - self._first - sum(self.repeats) / self._rate
        before, after = (math.ceil(seconds * self._rate) if seconds > _CUT_SECONDS else 0 for seconds in overhangs)
        self.repeats[0] += before
        self.repeats[-1] += after
        self._first -= before / self._rate
        return before / self._rate, after / self._rate

    def times(self) -> "array[int]":
        """List each slot's time, and then the last one's end."""
        first = self._first / self._time_base
        step = 1 / (self._rate * self._time_base)
        return array("q", (round(first + slot * step) for slot in range(sum(self.repeats) + 1)))
