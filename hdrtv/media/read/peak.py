"""Finding how bright a PQ source gets, which decides whether its highlights must be rolled off.

That may read the whole source, and gives up once it `is_unwanted`.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import takewhile

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.spec import HLG_DISPLAY_NITS, PQ_PEAK_NITS, Transfer
from hdrtv.color.transfer import pq_to_nits
from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.pixels import planes_of
from hdrtv.media.read.decode import scout
from hdrtv.media.read.info import VideoInfo
from hdrtv.notices import Notice, NoticeKind, log

_SAMPLES_ACROSS = 256
_STRAY_SHARE = 1e-4  # So many of the brightest samples are taken for overshoot from coding and from subsampled chroma.
_LEEWAY = 1.05  # Rounding and coding noise take a flat highlight this far above its level.
_LONG_SECONDS = 60


def peak_beyond(planes: Planes, format: FrameFormat, least_nits: float) -> float:
    """Measure a PQ frame's highest max(R, G, B) in nits, or give `least_nits` if it is not clearly above that."""
    tops = top_of(format.sampled_rgb(planes, _SAMPLES_ACROSS)).ravel()
    rank = len(tops) - 1 - int(_STRAY_SHARE * len(tops))
    peak = float(pq_to_nits(np.partition(tops, rank)[rank]))
    return round(peak) if peak > _LEEWAY * least_nits else least_nits


def with_peak(info: VideoInfo, is_unwanted: Callable[[], bool] = lambda: False) -> VideoInfo:
    """Settle a PQ source's peak, and add a notice if an HDR source's highlights are to be rolled off."""
    reading = info.reading
    limit = reading.output_peak
    if not info.stored.color.is_hdr:
        return info
    peak = HLG_DISPLAY_NITS
    notices = list(info.notices)
    if info.stored.color.transfer is Transfer.PQ:
        if info.pipe and limit < PQ_PEAK_NITS and not (reading.source_peak or info.stated_peak):
            text = f"assumed a peak of at most {limit:g} nits, and clipped any more; --source-peak gives the true one"
            notices.append(Notice(NoticeKind.ASSUMED, text))
        peak = reading.source_peak or _found_peak(info, is_unwanted)
        stored = replace(info.stored, color=replace(info.stored.color, peak_nits=peak))
        info = replace(info, stored=stored, reading=replace(reading, source_peak=peak))
    if peak > limit:
        notices.append(Notice(NoticeKind.CHANGED, f"rolled highlights off from {peak:g} to {limit:g} nits, by BT.2390"))
    return replace(info, notices=tuple(notices))


def _found_peak(info: VideoInfo, is_unwanted: Callable[[], bool]) -> float:
    """Believe metadata that promises a peak inside the output's. Otherwise look, since it is often far too high."""
    limit = info.reading.output_peak
    stated = info.stated_peak
    if info.pipe or limit >= PQ_PEAK_NITS or (stated and stated <= limit):
        return stated or limit
    if (info.frames_expected or 0) > _LONG_SECONDS * info.frame_rate:
        log.warning(f"reading {info.path} once to find its peak; --source-peak skips this")
    peak = limit
    with closing(scout(info, is_skimming=True)) as frames:
        for frame in takewhile(lambda _: not is_unwanted(), frames):
            peak = max(peak, peak_beyond(planes_of(frame.picture), frame.format, limit))
            if stated and peak > limit:
                return max(stated, peak)
    return peak
