"""Undoing hard 3:2 pulldown, once each film frame's fields are matched, by dropping the frame that repeats."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from hdrtv.media.read.combing import difference_of
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.timing import Timed

_CYCLE = 5


def decimated(frames: Iterable[Timed], info: VideoInfo) -> Iterator[Timed]:
    """Of each five frames, counted from the file's first, drop the one most like the one before it."""
    origin = info.first_frame_seconds / info.time_base
    step = 1 / (info.frame_rate * info.time_base)
    previous = None
    captions = b""

    def place(frame: Timed) -> int:
        return round((frame.pts - origin) * info.time_base * info.stored_rate)

    for cycle, group in groupby(frames, lambda frame: place(frame) // _CYCLE):
        own = list(group)
        changes = []
        for frame in own:
            is_alike = previous is not None and previous.format == frame.format
            changes.append(difference_of(previous.picture, frame.picture) if previous and is_alike else np.inf)
            previous = frame
        kept = sorted(np.argsort(changes, kind="stable")[-(_CYCLE - 1) :].tolist())
        slot = (_CYCLE - 1) * cycle + min(max(0, place(own[0]) % _CYCLE - 1), _CYCLE - 1 - len(kept))
        for index, frame in enumerate(own):
            captions += frame.captions
            if index in kept:
                yield frame._replace(pts=round(origin + slot * step), duration=round(step), captions=captions)
                slot = slot + 1
                captions = b""
