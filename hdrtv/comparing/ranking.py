"""Putting candidates in order, with an interval for each one's difference from the best."""

import math
from collections.abc import Sequence

import numpy as np

from hdrtv.metrics.bootstrap import intervals
from hdrtv.metrics.scores import Scores
from hdrtv.notices import Notice, NoticeKind, Notices
from hdrtv.options import RANKED_SCORES
from hdrtv.qc.scoring import TitleResult
from hdrtv.reports.comparison import Candidate, Difference
from hdrtv.reports.report import Series
from hdrtv.shots.finding.edits import edits_in
from hdrtv.shots.finding.outlines import OUTLINE_BYTES

_LEAST_UNITS = 5  # With fewer, a bootstrap has too few different resamples.
_STRETCHES = 10


class Ranking:
    """A ranking takes in each title's scores, on the frames of its reference."""

    def __init__(self, names: Sequence[str], rank_by: str) -> None:
        self._names = names
        self._rank_by = rank_by
        self._values: list[np.ndarray] = []  # For each title, (candidates, scores, frames), with NaN for none.
        self._units: list[np.ndarray] = []  # The number of each of those frames' shot or picture, over all titles.
        self._titles: list[dict[str, Scores]] = [{} for _ in names]
        self._has_video = False
        self.series = Series()  # Each candidate's ranking score, by its name.
        self.notices = Notices()

    def add(self, result: TitleResult) -> None:
        numbers = [
            np.array(scored.series.frames) - pairing.converted.offset
            for scored, pairing in zip(result.scored, result.pairings, strict=True)
        ]
        frames = np.unique(np.concatenate(numbers))
        values = np.full((len(self._names), len(RANKED_SCORES), len(frames)), np.nan)
        labels: dict[int, str] = {}
        for own, scored, at, titles in zip(values, result.scored, numbers, self._titles, strict=True):
            for row, key in zip(own, RANKED_SCORES, strict=True):
                row[np.searchsorted(frames, at)] = scored.series.columns.get(key, np.nan)
            labels = dict(zip(at.tolist(), scored.series.labels, strict=True)) | labels
            titles[result.title.name] = scored.summary()
        first = min(each.first for each in result.pairings)
        cuts = edits_in(np.frombuffer(result.outlines, np.uint8).reshape(-1, OUTLINE_BYTES)) if result.is_video else []
        units_before = self._units[-1][-1] + 1 if self._units else 0
        self._units.append(units_before + np.searchsorted(cuts, frames - first, "right"))
        self._values.append(values)
        self._has_video |= result.is_video
        prefix = result.title.label_prefix
        for frame, scores in zip(frames.tolist(), values[:, RANKED_SCORES.index(self._rank_by)].T, strict=True):
            self.series.add(
                len(self.series.frames), prefix + labels[frame], dict(zip(self._names, scores, strict=True))
            )
        if len({(each.first, each.frames, each.reference.area) for each in result.pairings}) > 1:
            text = "each candidate is scored on what it has in common with the reference, which is not the same for all"
            self.notices.add(Notice(NoticeKind.INFO, text))

    def candidates(self, summaries: Sequence[Scores]) -> tuple[list[Candidate], str]:
        """Give the candidates, best first, and a sentence on what the intervals rest on."""
        sign = 1 if self._rank_by.startswith(("delta_e", "flicker")) else -1
        scores = [math.inf if (value := each.get(self._rank_by)) is None else sign * value for each in summaries]
        order = sorted(range(len(summaries)), key=scores.__getitem__)
        starts, method = self._unit_starts()
        values = np.concatenate(self._values, -1)[order]
        sums, counts = (
            np.add.reduceat(each, starts, -1, float) for each in (np.nan_to_num(values), np.isfinite(values))
        )
        best = summaries[order[0]]
        found = []
        for place, (index, bounds) in enumerate(zip(order, intervals(sums, counts).tolist(), strict=True), 1):
            summary = summaries[index]
            differences = {
                key: Difference(own - other, None if math.isnan(low) else (low, high))
                for key, (low, high) in zip(RANKED_SCORES, bounds, strict=True)
                if (own := summary.get(key)) is not None and (other := best.get(key)) is not None
            }
            is_tie = self._rank_by in differences and differences[self._rank_by].is_tie
            found.append(
                Candidate(self._names[index], 1 if is_tie else place, summary, differences, self._titles[index])
            )
        return found, method

    def _unit_starts(self) -> tuple[np.ndarray, str]:
        units = np.concatenate(self._units)
        starts = np.unique(units, return_index=True)[1]
        if len(units) == 1:
            return starts, "there are none, since one picture cannot tell how another would come out"
        if len(starts) >= _LEAST_UNITS or not self._has_video:
            return starts, f"by a paired bootstrap over {len(starts)} {'shots' if self._has_video else 'pictures'}"
        stretches = np.union1d(starts, np.arange(_STRETCHES) * len(units) // _STRETCHES)
        return stretches, (
            f"by a paired bootstrap over {len(stretches)} stretches of frames; "
            f"with only {len(starts)} shot{'s' * (len(starts) > 1)}, they say little about other material"
        )
