"""Judging a file's Dolby Vision: its RPUs, the container's record, and whether L1 fits the pictures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import pq_to_nits
from hdrtv.media.hevc_levels import first_underflow
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.packets import PacketFacts
from hdrtv.media.syntax import dolby
from hdrtv.qc.delivery import LOST_IN_CODING, label_of
from hdrtv.qc.frames import Measured
from hdrtv.qc.level_findings import OVERSHOOT
from hdrtv.reports.report import Finding, Series


def stream_findings(info: VideoInfo, packets: PacketFacts, series: Series) -> Iterator[Finding]:
    faults = {
        "have no RPU": [number for number, time in enumerate(packets.seconds) if time not in packets.rpus],
        "have an RPU with a wrong CRC": [n for n, time in enumerate(packets.seconds) if time in packets.damaged_rpus],
    }
    for fault, frames in faults.items():
        if frames:
            yield Finding("Dolby Vision RPUs", "fail", f"{len(frames)} frames {fault}", label_of(series, frames[0]))
    if not any(faults.values()):
        yield Finding("Dolby Vision RPUs", "pass", "every frame has one, with a right CRC")
    problem = _record_problem(info, packets)
    record = packets.dolby_record
    facts = record and f"profile {record.profile}.{record.compatibility} at level {record.level}"
    yield Finding("Dolby Vision record", "fail" if problem else "pass", "; ".join(filter(None, (facts, problem))))


def _record_problem(info: VideoInfo, packets: PacketFacts) -> str | None:
    record = packets.dolby_record
    if record is None or not record.has_rpu:
        return "the container does not announce the RPUs, so players ignore them"
    transfer = info.format.color.transfer
    if record.profile == dolby.PROFILE and record.compatibility != dolby.COMPATIBILITY.get(transfer):
        return f"that is not the profile for {transfer.label}"
    levels = dolby.levels_for(info.stored.width, info.stored.height, info.stored_rate)
    if (level := next((each for each in levels if each.number == record.level), None)) is None:
        return "the pictures are too large or too many for that level"
    limit = level.bits_a_second(is_high_tier=not packets.level or packets.level[1])
    if first_underflow(packets.sizes, packets.seconds, limit, limit) is not None:
        return f"the stream passes that level's {limit / 1e6:g} Mbit/s"
    return None


@dataclass
class _Shot:
    light: dolby.Light
    at: str
    brightest: Measured
    peak_nits: float = 0
    average_nits: float = 0


class LightJudge:
    """This judge compares L1 with the measured frames. A shot is a run of frames with the same L1."""

    def __init__(self, packets: PacketFacts, transfer: Transfer) -> None:
        self._lights = [packets.rpus.get(time) for time in packets.seconds]
        self._transfer = transfer
        self._shot: _Shot | None = None
        self._shots = 0
        self._fault: Finding | None = None

    def add(self, number: int, frame: Measured, average_nits: float, at: str) -> None:
        """Take in a frame, with its mean max(R, G, B) inside any bars."""
        light = self._lights[number] if number < len(self._lights) else None
        if self._shot and self._shot.light != light:
            self._end_shot()
        if light:
            shot = self._shot = self._shot or _Shot(light, at, frame)
            shot.brightest = max(shot.brightest, frame, key=lambda each: each.levels.p999_nits)
            shot.peak_nits = max(shot.peak_nits, frame.levels.peak_nits)
            shot.average_nits = max(shot.average_nits, average_nits)

    def finding(self) -> Finding:
        self._end_shot()
        if not self._shots:
            return Finding("Dolby Vision L1", "warn", "no frame has any that hdrtv can read")
        agreement = f"it agrees with the pictures in {self._shots} shot{'s' * (self._shots != 1)}"
        return self._fault or Finding("Dolby Vision L1", "pass", agreement)

    def _end_shot(self) -> None:
        if self._shot and not self._fault and (problem := self._problem(self._shot)):
            self._fault = Finding("Dolby Vision L1", "fail", f"a shot declares {problem}", self._shot.at)
        self._shots += self._shot is not None
        self._shot = None

    def _problem(self, shot: _Shot) -> str | None:
        """Dolby's own analysis is of a smaller picture, so only the 99.9th percentile must be under the maximum."""
        _, peak, average = pq_to_nits(np.array(shot.light) / dolby.FULL_SCALE)
        limit = OVERSHOOT * (peak + 1)
        is_understated = shot.brightest.levels.p999_nits > limit
        if is_understated and self._transfer is Transfer.PQ:
            is_understated = shot.brightest.away_from_edges() > limit
        is_overstated = shot.light.maximum > dolby.LEAST_MAXIMUM and peak > LOST_IN_CODING * shot.peak_nits
        if is_understated or is_overstated:
            return f"a maximum of {peak:.0f} nits, and it measures {shot.peak_nits:.0f}"
        # A mean of PQ is never above the PQ of the mean light, but may be far below it.
        if shot.light.average > dolby.LEAST_AVERAGE and average > OVERSHOOT * shot.average_nits + 1:
            return f"an average of {average:.0f} nits, and it measures at most {shot.average_nits:.0f}"
        return None
