"""Judging a deliverable's measured levels, frame by frame, against what it declares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from hdrtv.metrics.levels import Levels
from hdrtv.reports.report import Finding, Status

OVERSHOOT = 1.25  # What subsampling and coding may add to a peak.
R103_SHARE = 0.01
_OVERSTATED = "nothing comes near it, as in an excerpt of a brighter film"
RETAGGED_NITS = 4000
RETAGGED_AVERAGE_NITS = 1000


def may_need_edges(levels: Levels, least_limit_nits: float) -> bool:
    """Tell whether a `LevelJudge` may ask for this frame's level away from saturated edges.

    `least_limit_nits` is the lowest that the judge's MaxCLL and display peak can be.
    """
    return levels.p9999_nits > OVERSHOOT * least_limit_nits or levels.p999_nits > RETAGGED_NITS


@dataclass
class Peak:
    """The highest of a value so far, and when it came."""

    value: float = 0.0
    at: str | None = None

    def add(self, value: float, at: str) -> None:
        if value > self.value or self.at is None:
            self.value = value
            self.at = at


@dataclass
class Ceiling:
    """A level that the 99.99th percentile may pass only by coding overshoot, or at saturated edges."""

    nits: float
    status: Literal["pass", "warn", "fail"] = "pass"
    at: str | None = None

    def add(self, levels: Levels, at: str, away_from_edges: Callable[[], float]) -> None:
        limit = OVERSHOOT * self.nits + 1
        if self.status != "fail" and levels.p9999_nits > limit:
            if away_from_edges() > limit:
                self.status = "fail"
                self.at = at
            elif self.status == "pass":
                self.status = "warn"
                self.at = at

    def finding(self, name: str, facts: str, otherwise_at: str | None) -> Finding:
        reasons = {
            "pass": "",
            "warn": "; over by more than 25%, at saturated edges only",
            "fail": "; over by more than 25%",
        }
        return Finding(name, self.status, facts + reasons[self.status], self.at or otherwise_at)


class LevelJudge:
    """This judge compares the frames' measured levels with the declared ones, and with EBU R 103.

    `light` is the declared MaxCLL and MaxFALL, and `display_nits` the mastering display's peak.
    """

    def __init__(self, light: tuple[int, int] | None, display_nits: float | None) -> None:
        self.strict = Peak()
        self.p9999 = Peak()
        self.average = Peak()
        self.illegal = Peak()
        self._light = light
        self._cll = Ceiling(light[0]) if light and light[0] else None
        self._display = Ceiling(display_nits) if display_nits else None
        self._frames = 0
        self._glaring = 0
        self._first_glaring: str | None = None

    def add(self, levels: Levels, pixels: int, at: str, away_from_edges: Callable[[], float]) -> None:
        """Take in one frame. `away_from_edges` is costly, and is called only for a frame that is over a limit."""
        average = levels.sum_nits / pixels
        away_from_edges = cache(away_from_edges)
        self.strict.add(levels.peak_nits, at)
        self.p9999.add(levels.p9999_nits, at)
        self.average.add(average, at)
        self.illegal.add(levels.illegal_share, at)
        for ceiling in filter(None, (self._cll, self._display)):
            ceiling.add(levels, at, away_from_edges)
        self._frames += 1
        glare = max(RETAGGED_NITS, OVERSHOOT * self._display.nits if self._display else 0)
        undecided = self._glaring < 50 or self._glaring < self._frames / 2
        if average > RETAGGED_AVERAGE_NITS or (
            levels.p999_nits > glare and (not undecided or away_from_edges() > glare)
        ):
            self._glaring += 1
            self._first_glaring = self._first_glaring or at

    def signal_range(self, sdr: bool) -> Finding:
        """Judge the signal's range. Broadcasters' down-mappings pass it on purpose, so for SDR that is a warning."""
        text = f"at worst {self.illegal.value:.2%} of a frame is outside codes 20 to 984; 1% is allowed"
        status: Status = "pass" if self.illegal.value <= R103_SHARE else "warn" if sdr else "fail"
        return Finding("EBU R 103 range", status, text, self.illegal.at)

    def light_findings(self, active_share: float) -> list[Finding]:
        """Judge the light levels of PQ video. `active_share` is the part of the frame inside any black bars."""
        measured = f"measured {self.strict.value:.0f} nits, {self.p9999.value:.0f} at the 99.99th percentile"
        findings = [self._max_cll(measured), self._max_fall(active_share)] if self._light else []
        if self._display:
            facts = f"the display's peak is {self._display.nits:g} nits; {measured}"
            findings.append(self._display.finding("Levels within the display", facts, self.p9999.at))
        return [*findings, self._retagged()]

    def _max_cll(self, measured: str) -> Finding:
        if self._cll is None:
            return Finding("MaxCLL", "warn", f"declared as 0, which means unknown; {measured}", self.strict.at)
        declared = self._cll.nits
        facts = f"declared {declared} nits; {measured}"
        if declared > OVERSHOOT * self.strict.value + 1:
            return Finding("MaxCLL", "warn", f"{facts}; {_OVERSTATED}", self.strict.at)
        return self._cll.finding("MaxCLL", facts, self.strict.at)

    def _max_fall(self, active_share: float) -> Finding:
        declared = self._light[1] if self._light else 0
        whole = self.average.value
        facts = f"declared {declared} nits; measured {whole / active_share:.0f}"
        if not declared:
            return Finding("MaxFALL", "warn", f"{facts}; 0 means unknown", self.average.at)
        # Tools differ on whether black bars count, so either way passes.
        if declared > whole / active_share * OVERSHOOT + 1:
            return Finding("MaxFALL", "warn", f"{facts}; {_OVERSTATED}", self.average.at)
        fits = declared >= whole / OVERSHOOT - 1
        detail = facts if fits else f"{facts}; over by more than 25%"
        return Finding("MaxFALL", "pass" if fits else "fail", detail, self.average.at)

    def _retagged(self) -> Finding:
        name = "Really HDR"
        share = self._glaring / max(1, self._frames)
        if not self._glaring:
            return Finding(name, "pass", "no frame has the glare of SDR that was only re-tagged as PQ")
        text = f"{share:.0%} of frames average over 1,000 nits or have areas over 4,000, like SDR re-tagged as PQ"
        return Finding(name, "fail" if share >= 0.1 else "warn", text, self._first_glaring)
