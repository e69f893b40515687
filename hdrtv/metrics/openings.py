"""Aligning the openings of two videos in time and in space at once, on thumbnails."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hdrtv.metrics.registration import ActivePicture, Fit, Placing, inside_bars, placed

_TELLING_FRAMES = 4
_LAGS_TRIED = 3
_LEAST_OVERLAP = 5
_SURE_LIKENESS = 0.97
_BEYOND_CHANCE = 3  # An agreement counts only above this many times the usual one.
_COST_OF_A_LAG = 0.03  # A lag must fit better than none by this much, or still pictures would get any.


class Guess(NamedTuple):
    merit: float
    likeness: float
    lag: int
    placing: Placing


class Openings:
    """The first frames of a video and of its reference, as luma. One may lag the other by `most_lag` frames."""

    def __init__(self, own: Sequence[np.ndarray], others: Sequence[np.ndarray], most_lag: int) -> None:
        self._own = own
        self._others = others
        self._insides = inside_bars(own), inside_bars(others)
        self._width = others[0].shape[1]
        lags = sorted(range(-most_lag, most_lag + 1), key=abs)
        self._lags = [lag for lag in lags if not lag or len(self._common(lag)) >= max(_LEAST_OVERLAP, abs(lag) / 3)]
        self._fits = cache(self._fits_at)

    def aligned(self) -> tuple[int, Placing]:
        """Find the lag and the placing. Each needs the other, so a few guesses are followed up."""
        hint = self._lag_by_activity()
        best = self._followed_up(self._fits(0)[0].plain, hint)
        for lag in dict.fromkeys([best.lag, hint]):
            for fit in self._fits(lag)[::-2]:
                if best.likeness < _SURE_LIKENESS:
                    best = max(best, self._followed_up(fit.searched(), hint))
        return best.lag, best.placing

    def telling_frames(self, lag: int) -> list[int]:
        """Choose a few of the reference's frames that both have: from each stretch, the one with the most detail."""
        stretches = (each for each in np.array_split(self._common(lag), _TELLING_FRAMES) if len(each))
        return [int(max(each, key=lambda number: np.abs(np.diff(self._others[number])).sum())) for each in stretches]

    def _common(self, lag: int) -> np.ndarray:
        return np.arange(max(0, -lag), min(len(self._others), len(self._own) - lag))

    def _fits_at(self, lag: int) -> list[Fit]:
        own_inside, inside = self._insides
        pairs = ((self._own[number + lag], self._others[number]) for number in self.telling_frames(lag))
        return [Fit(ActivePicture(own, own_inside), ActivePicture(other, inside)) for own, other in pairs]

    def _followed_up(self, placing: Placing, hint: int) -> Guess:
        for _ in range(2):
            agreements = self._agreements(placing)
            lags = sorted(agreements, key=lambda lag: -agreements[lag])[:_LAGS_TRIED]
            chance = _BEYOND_CHANCE * np.median(np.abs(list(agreements.values())))
            best = max(self._guess(lag, placing, max(0, agreements[lag] - chance)) for lag in {0, hint, *lags})
            placing = best.placing
        return best

    def _guess(self, lag: int, placing: Placing, agreement: float) -> Guess:
        fits = self._fits(lag)
        tries = [placing, *(each.refined(placing, self._width, self._width) for each in fits[::-2])]
        likeness, placing = max((np.mean([fit.likeness(each, self._width) for fit in fits]), each) for each in tries)
        return Guess(float(likeness + 2 * agreement - _COST_OF_A_LAG * bool(lag)), float(likeness), lag, placing)

    def _agreements(self, placing: Placing) -> dict[int, float]:
        """Give, for each lag, the correlation of how the frames' changes change. A steady pan has no part in that."""
        if len(self._lags) == 1:
            return {0: 0.0}
        moved = np.array([placed(each, placing, self._others[0].shape) for each in self._own])
        common = np.isfinite(moved[0])
        own, others = (np.diff(each[:, common], 2, 0) for each in (moved, np.array(self._others)))
        own, others = (each / np.sqrt(np.square(each).sum(1, keepdims=True) + 1) for each in (own, others))
        products = others @ own.T
        return {lag: float(np.sum(found := products.diagonal(lag)) / (len(found) + 2)) for lag in self._lags}

    def _lag_by_activity(self) -> int:
        """Guess the lag from how much each whole frame changes, which needs no placing."""
        if len(self._lags) == 1:
            return 0
        own, others = (np.log(np.abs(np.diff(each, axis=0)).mean((1, 2)) + 0.05) for each in (self._own, self._others))
        products = np.outer(np.tanh(np.diff(others)), np.tanh(np.diff(own)))
        return max(self._lags, key=products.trace)
