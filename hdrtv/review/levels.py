"""The light of trimmed shots, for the page's chart."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from hdrtv.converter import Converter
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import seconds_into
from hdrtv.notices import ignore
from hdrtv.options import Options
from hdrtv.shots.api import measuring
from hdrtv.shots.trims.timeline import Timeline


class Levels(NamedTuple):
    """Each frame's peak and average of max(R, G, B), in nits."""

    peaks: Sequence[float]
    averages: Sequence[float]


class _Measured(NamedTuple):
    trims: str
    levels: Levels


class TrimmedLevels:
    """The levels of trimmed shots, measured again when their trims change. A shot is named by its range of frames."""

    def __init__(self, options: Options, info: VideoInfo) -> None:
        self._options = options
        self._info = info
        self._measured: dict[range, _Measured] = {}
        self._current: tuple[Timeline, dict[range, str]] = Timeline(), {}

    def follow(self, timeline: Timeline) -> None:
        self._current = timeline, {}

    def of(self, shot: range, times: Sequence[int]) -> Levels | None:
        """Give a shot's levels, or None if it has no trims or has not been measured with its current ones."""
        measured = self._measured.get(shot)
        return measured.levels if measured and measured.trims == self._trims_key(shot, times) else None

    def is_stale(self, shot: range, times: Sequence[int]) -> bool:
        return bool(self._trims_key(shot, times)) and self.of(shot, times) is None

    def measure(self, converter: Converter, shot: range, times: Sequence[int], must_stop: Callable[[], bool]) -> None:
        """Measure a shot with its trims. Give up if they change meanwhile, or if `must_stop` gives True."""
        info = self._info
        trims = self._trims_key(shot, times)
        timeline = self._current[0]
        start = max(Fraction(0), seconds_into(info, times[shot.start]))
        excerpt = replace(info, reading=replace(info.reading, start=start))
        with closing(measuring(converter, self._options, excerpt, timeline, ignore)) as batches:
            for tally, _ in batches:
                if must_stop() or trims != self._trims_key(shot, times):
                    return
                if len(tally.times) >= len(shot):
                    break
        self._measured[shot] = _Measured(trims, Levels(tally.columns["peak_nits"], tally.columns["average_nits"]))

    def _trims_key(self, shot: range, times: Sequence[int]) -> str:
        """Give a key that differs for any trims that could give the shot other light. It is empty for no trims."""
        timeline, known = self._current
        if shot not in known:
            touching = timeline.touching(times[shot.start], times[shot[-1]])
            known[shot] = "".join(
                repr(replace(trim, number=0, note="")) for trim in touching if trim.changes or trim.protect
            )
        return known[shot]
