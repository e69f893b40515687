"""Each frame's light for the page's chart, before the trims and after them."""

from array import array
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import pq_to_nits
from hdrtv.converter import Converter
from hdrtv.frames import FrameBatch
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import seconds_into
from hdrtv.metrics.signal import to_pq
from hdrtv.notices import ignore
from hdrtv.options import Options
from hdrtv.shots.api import measuring
from hdrtv.shots.trims.timeline import Timeline
from hdrtv.tally import Tally

_HLG_ROWS = 90  # The engines measure only PQ, so HLG is measured on about this many rows of each frame.


class Levels:
    """Each frame's peak and average of max(R, G, B), in nits. HLG is measured as on a 1,000-nit display."""

    def __init__(self) -> None:
        self.peaks = array("f")
        self.averages = array("f")

    def add(self, tally: Tally, batch: FrameBatch) -> None:
        """Append the levels of the next batch of frames, which `tally` must already have counted."""
        format = batch.format
        done = len(self.peaks)
        for number, frame in enumerate(batch.frames, done):
            if format.color.transfer is Transfer.PQ:
                peak = tally.columns["peak_nits"][number]
                average = tally.columns["average_nits"][number]
            else:
                rows = np.arange(0, format.height, -(-format.height // _HLG_ROWS))
                nits = pq_to_nits(to_pq(frame.planes, format, rows).max(0))
                peak = nits.max()
                average = nits.mean()
            self.averages.append(average)
            self.peaks.append(peak)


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
        levels = Levels()
        start = max(Fraction(0), seconds_into(info, times[shot.start]))
        excerpt = replace(info, reading=replace(info.reading, start=start))
        with closing(measuring(converter, self._options, excerpt, timeline, ignore)) as batches:
            for tally, batch in batches:
                levels.add(tally, batch)
                if must_stop() or trims != self._trims_key(shot, times):
                    return
                if len(levels.peaks) >= len(shot):
                    break
        self._measured[shot] = _Measured(trims, levels)

    def _trims_key(self, shot: range, times: Sequence[int]) -> str:
        """Give a key that differs for any trims that could give the shot other light. It is empty for no trims."""
        timeline, known = self._current
        if shot not in known:
            touching = timeline.touching(times[shot.start], times[shot[-1]])
            known[shot] = "".join(
                repr(replace(trim, number=0, note="")) for trim in touching if trim.changes or trim.protect
            )
        return known[shot]
