"""Learning what only all of a source's packets can tell, before it is cut into chunks."""

from collections import deque
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hdrtv.media.container import BARE_STREAMS, family, open_input
from hdrtv.media.read.demux import stamp
from hdrtv.media.read.info import LEAD_IN_FRAMES, Survey, VideoInfo
from hdrtv.media.read.reader import Reader
from hdrtv.media.read.scan import Scan
from hdrtv.notices import ignore

_EVEN_WITHIN = 0.15  # In frames. A millisecond clock is out by up to 0.12 at 120 frames a second.


def surveyed(info: VideoInfo) -> VideoInfo:
    """Read all the packets once, to find the length, the keyframe spacing, and any damage that seeking would miss."""
    if info.survey:
        return info
    if info.sequence:
        return replace(info, survey=Survey(info.sequence[-1][0] * info.stored_time_base, Fraction(0)))
    last = 0
    keyframe = None
    longest = 0
    timed = True
    reader = Reader(info, ignore)
    stop = info.window[1]
    recent = deque[int](maxlen=LEAD_IN_FRAMES + 1)
    slowest = 0
    times = set[int]()
    with open_input(info.path) as container:
        seekable = family(container) not in BARE_STREAMS
        for packet in reader.video_packets(container):
            if (when := stamp(packet)) is None:
                timed = timed and not packet.is_keyframe
                continue
            keyframe = when if keyframe is None else keyframe
            last = max(last, when)
            longest = max(longest, when - keyframe)
            keyframe = when if packet.is_keyframe else keyframe
            recent.append(last)
            times.add(when)
            slowest = max(slowest, last - recent[0])
            if stop is not None and last * info.stored_time_base >= stop:
                break
    seekable = seekable and timed and not reader.joins
    tick = info.stored_time_base
    last_seconds = min(last * tick, stop or last * tick)
    gap = longest * tick if seekable else None
    return replace(info, survey=Survey(last_seconds, gap, slowest * tick, _times_if_uneven(sorted(times), info)))


def _times_if_uneven(times: list[int], info: VideoInfo) -> tuple[int, ...]:
    """Give the frames' times if the frame rate is variable, and otherwise an empty tuple.

    Fields and pulldown come out evenly, whatever their packets' times. An excerpt's last few may lack their B-frames.
    """
    steps = np.diff(times[:-LEAD_IN_FRAMES] if info.window[1] else times) * float(
        info.stored_time_base * info.stored_rate
    )
    is_uneven = info.scan is Scan.PROGRESSIVE and not info.reading.fps and (abs(steps - 1) > _EVEN_WITHIN).any()
    return tuple(times) if is_uneven else ()
