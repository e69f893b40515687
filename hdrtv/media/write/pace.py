"""How fast a variable-rate source's frames really come. Encoders take them to come at the nominal rate."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hdrtv.media.read.info import VideoInfo

_BURST_FRAMES = 4


class Pace(NamedTuple):
    """The frame rates of a chunk, as multiples of the nominal one."""

    average: float
    highest: float
    origin: Fraction  # When the first chunk starts, on the source's clock.


def pace_of(info: VideoInfo, origin: Fraction, start: Fraction, stop: Fraction | None) -> Pace | None:
    """Measure the frame rates from `start` to `stop` seconds after `origin`.

    The result is None if the frames come evenly, or were not surveyed.
    """
    if not (info.survey and info.survey.uneven_times):
        return None
    times = np.array(info.survey.uneven_times) * float(info.stored_time_base) - float(origin)
    first, last = np.searchsorted(times, [float(start), np.inf if stop is None else float(stop)])
    own = times[max(0, min(first, len(times) - 2)) : max(last, first + 1) + 1] * float(info.frame_rate)
    count = min(_BURST_FRAMES, len(own) - 1)
    return Pace((len(own) - 1) / float(own[-1] - own[0]), count / float((own[count:] - own[:-count]).min()), origin)
