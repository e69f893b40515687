"""Judging what a platform's or a broadcaster's QC looks at beside the colour: level, samples, tracks and HDR10+."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from hdrtv.media.hevc_levels import (
    LEVELS,
    UNLIMITED,
    busiest_rate,
    by_preference,
    first_level_without_underflow,
    first_underflow,
    levels_for,
)
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.packets import PacketFacts
from hdrtv.media.syntax.hdr10plus import Scene
from hdrtv.metrics.flashing import RULE, stretches
from hdrtv.qc.frames import Measured
from hdrtv.qc.level_findings import OVERSHOOT
from hdrtv.reports.report import Finding, Series, Status

_FAILS_FROM_SECONDS = 0.5
_WARNS_FROM_SECONDS = 0.1
LOST_IN_CODING = 2  # A small highlight can decode this many times dimmer.


def stream_findings(info: VideoInfo, packets: PacketFacts, series: Series) -> Iterator[Finding]:
    if packets.level:
        yield _level(info, packets, packets.level, series)
    if packets.repeats_parameter_sets:
        yield Finding("Samples", "fail", "parameter sets are repeated inside hvc1 samples, against ISO/IEC 14496-15")
    picture = packets.ends.get(info.stream_index, 0)
    if gaps := {index: end - picture for index, end in packets.ends.items() if index != info.stream_index}:
        index = max(gaps, key=lambda index: abs(gaps[index]))
        frame = 1 / float(info.stored_rate)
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
    pictures = info.stored.width, info.stored.height, busiest_rate(packets.seconds, info.stored_rate)
    late = first_underflow(packets.sizes, packets.seconds, level.bits_a_second, level.buffer_bits)
    text = f"{level}, which allows {level.bits_a_second / 1e6:g} Mbit/s"
    if late is None and level.fits(*pictures):
        return Finding("HEVC level", "pass", text)
    why = "the pictures are too large or too many for it" if late is None else "its buffer runs empty"
    needed = (
        first_level_without_underflow(by_preference(list(levels_for(*pictures))), packets.sizes, packets.seconds)
        or "8.5"
    )
    return Finding("HEVC level", "fail", f"{text}; {why}, and it needs {needed}", label_of(series, late or 0))


def label_of(series: Series, frame: int) -> str:
    return series.labels[min(frame, len(series.labels) - 1)]


class Hdr10PlusJudge:
    """This judge compares each shot's HDR10+ metadata with its measured frames.

    A shot is a run of frames with the same metadata. Tools differ on how to take its average, so the average of any of
    its frames passes.
    """

    def __init__(self, packets: PacketFacts) -> None:
        self._scenes = [packets.scenes.get(time) for time in packets.seconds]
        self._shots = 0
        self._fault: Finding | None = None
        self._without: list[str] = []
        self._shot: _Shot | None = None

    def add(self, number: int, frame: Measured, average_nits: float, at: str) -> None:
        scene = self._scenes[number] if number < len(self._scenes) else None
        if self._shot and self._shot.scene != scene:
            self._end_shot()
        if scene is None:
            self._without.append(at)
            return
        shot = self._shot = self._shot or _Shot(scene, at, frame)
        shot.brightest = max(shot.brightest, frame, key=lambda each: each.levels.p9999_nits)
        shot.peak_nits = max(shot.peak_nits, frame.levels.peak_nits)
        shot.averages.append(average_nits)

    def finding(self) -> Finding:
        self._end_shot()
        if self._fault:
            return self._fault
        if self._without:
            return Finding("HDR10+", "warn", f"{len(self._without)} frames have none", self._without[0])
        return Finding("HDR10+", "pass", f"it agrees with the pictures in {self._shots} shot{'s' * (self._shots != 1)}")

    def _end_shot(self) -> None:
        if self._shot and not self._fault and (problem := self._shot.problem()):
            self._fault = Finding("HDR10+", "fail", f"a shot declares {problem}", self._shot.at)
        self._shots += self._shot is not None
        self._shot = None


@dataclass
class _Shot:
    scene: Scene
    at: str
    brightest: Measured
    peak_nits: float = 0
    averages: list[float] = field(default_factory=list)

    def problem(self) -> str | None:
        """Describe how the shot's metadata disagrees with its frames, or give None if it agrees.

        As for MaxCLL, the false bright pixels that coding makes at saturated edges are no fault of the metadata.
        """
        peak = max(self.scene.highest)
        limit = OVERSHOOT * (max(self.scene.highest) + 1)
        is_understated = self.brightest.levels.p9999_nits > limit and self.brightest.away_from_edges() > limit
        if peak and (is_understated or peak > LOST_IN_CODING * self.peak_nits + 1):
            return f"a peak of {peak:.0f} nits, and it measures {self.peak_nits:.0f}"
        if not min(self.averages) / OVERSHOOT - 1 <= self.scene.average <= OVERSHOOT * max(self.averages) + 1:
            return f"an average of {self.scene.average:.0f} nits, and it measures {np.mean(self.averages):.0f}"
        return None


def flashing_finding(is_flashing: list[bool], seconds: list[float], series: Series) -> Finding:
    if not (found := stretches(np.array(is_flashing), seconds)):
        return Finding("Flashing", "pass", f"nowhere {RULE}")
    places = f"in {len(found)} places, " if len(found) > 1 else ""
    return Finding("Flashing", "fail", f"{places}{RULE}", series.labels[found[0][0]])
