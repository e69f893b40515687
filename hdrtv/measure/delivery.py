"""Judging what a platform's or a broadcaster's QC looks at beside the colour: level, samples, tracks and HDR10+."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from hdrtv.media.hevc_levels import LEVELS, UNLIMITED, first_underflow, levels_for, lowest_true
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.packets import PacketFacts
from hdrtv.quality.findings import OVERSHOOT
from hdrtv.quality.flashing import RULE, stretches
from hdrtv.quality.report import Finding, Series, Status

_FAILS_FROM_SECONDS, _WARNS_FROM_SECONDS = 0.5, 0.1
_LOST_IN_CODING = 2  # A small highlight can decode this many times dimmer.


def stream_findings(info: VideoInfo, packets: PacketFacts, series: Series) -> Iterator[Finding]:
    if packets.level:
        yield _level(info, packets, packets.level, series)
    if packets.repeats_parameter_sets:
        yield Finding("Samples", "fail", "parameter sets are repeated inside hvc1 samples, against ISO/IEC 14496-15")
    picture = packets.ends.get(info.stream_index, 0)
    if gaps := {index: end - picture for index, end in packets.ends.items() if index != info.stream_index}:
        index, frame = max(gaps, key=lambda index: abs(gaps[index])), 1 / float(info.stored_rate)
        gap = abs(gaps[index]) - frame
        status: Status = "fail" if gap > _FAILS_FROM_SECONDS else "warn" if gap > _WARNS_FROM_SECONDS else "pass"
        text = f"track {index} ends {abs(gaps[index]):.2f} s {'after' if gaps[index] > 0 else 'before'} the picture"
        yield Finding("Sound and picture lengths", status, "they end together" if status == "pass" else text)


def scan_finding(info: VideoInfo) -> Finding:
    if info.interlacing.combs and not info.interlacing.is_flagged:
        return Finding("Scan", "fail", "the pictures are interlaced, and the file says that they are progressive")
    return Finding("Scan", "pass", "interlaced" if info.interlacing.is_flagged else "progressive")


def _level(info: VideoInfo, packets: PacketFacts, declared: tuple[int, bool], series: Series) -> Finding:
    if declared[0] == UNLIMITED:
        return Finding("HEVC level", "pass", "8.5, which sets no limits, so few hardware decoders play it")
    level = next((each for each in LEVELS if each[:2] == declared), None)
    if level is None:
        return Finding("HEVC level", "fail", f"there is no level {declared[0] / 30:g} in that tier")
    pictures = info.stored.width, info.stored.height, info.stored_rate
    late = first_underflow(packets.sizes, packets.seconds, level.bits_a_second, level.buffer_bits)
    text = f"{level}, which allows {level.bits_a_second / 1e6:g} Mbit/s"
    if late is None and level.fits(*pictures):
        return Finding("HEVC level", "pass", text)
    why = "the pictures are too large or too many for it" if late is None else "its buffer runs empty"
    needed = lowest_true(levels_for(*pictures), packets.sizes, packets.seconds) or "8.5"
    return Finding("HEVC level", "fail", f"{text}; {why}, and it needs {needed}", _label(series, late or 0))


def _label(series: Series, frame: int) -> str:
    return series.labels[min(frame, len(series.labels) - 1)]


def hdr10plus_finding(packets: PacketFacts, series: Series) -> Finding:
    """A shot is a run of frames with one metadata. Tools differ on its average, so that of any frame passes."""
    scenes, first, shots = [packets.scenes.get(time) for time in packets.seconds[: len(series.labels)]], 0, 0
    peaks, highs, averages = (np.asarray(series.columns[name]) for name in ("peak_nits", "p9999_nits", "average_nits"))
    for scene, frames in groupby(scenes):
        own = slice(first, first := first + len(list(frames)))
        if scene is None:
            continue
        shots, peak, problem = shots + 1, max(scene.highest), None
        if peak and not highs[own].max() / OVERSHOOT - 1 <= peak <= _LOST_IN_CODING * peaks[own].max() + 1:
            problem = f"a peak of {peak:.0f} nits, and it measures {peaks[own].max():.0f}"
        elif not averages[own].min() / OVERSHOOT - 1 <= scene.average <= OVERSHOOT * averages[own].max() + 1:
            problem = f"an average of {scene.average:.0f} nits, and it measures {averages[own].mean():.0f}"
        if problem:
            return Finding("HDR10+", "fail", f"a shot declares {problem}", _label(series, own.start))
    if None in scenes:
        return Finding("HDR10+", "warn", f"{scenes.count(None)} frames have none", _label(series, scenes.index(None)))
    return Finding("HDR10+", "pass", f"it agrees with the pictures in {shots} shot{'s' * (shots != 1)}")


def flashing_finding(is_flashing: list[bool], info: VideoInfo, series: Series) -> Finding:
    if not (found := stretches(np.array(is_flashing), round(info.frame_rate))):
        return Finding("Flashing", "pass", f"nowhere {RULE}")
    places = f"in {len(found)} places, " * (len(found) > 1)
    return Finding("Flashing", "fail", f"{places}{RULE}", series.labels[found[0][0]])
