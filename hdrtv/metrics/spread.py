"""How light is spread in each shot, for HDR10+, from its spread in each frame."""

from collections.abc import Mapping, Sequence

import numpy as np

from hdrtv.analysis.measures import SPREAD_BINS, SPREAD_SHARES
from hdrtv.color.spec import PQ_PEAK_NITS
from hdrtv.color.transfer import pq_to_nits

_HIGHEST = ("highest_red", "highest_green", "highest_blue")
_QUANTILES = tuple(f"quantile_{index}" for index in range(len(SPREAD_SHARES)))
SPREAD_COLUMNS = (*_HIGHEST, *_QUANTILES, "high_luminance", "sdr_share")  # Those of `Measures.spread`.


def highest_nits(columns: Mapping[str, Sequence[float]], first: int, stop: int) -> tuple[float, ...]:
    return tuple(pq_to_nits(np.array([max(columns[name][first:stop]) for name in _HIGHEST])).tolist())


def luminance_of(columns: Mapping[str, Sequence[float]], first: int, stop: int) -> tuple[float, float]:
    """The highest of the frames' 99.99th percentiles in nits, and their mean share of pixels within SDR's range."""
    return PQ_PEAK_NITS * max(columns["high_luminance"][first:stop]), float(np.mean(columns["sdr_share"][first:stop]))


def lowest_nits(columns: Mapping[str, Sequence[float]], first: int, stop: int) -> float | None:
    lows = columns.get(_QUANTILES[0])
    return float(pq_to_nits(np.array(min(lows[first:stop])))) if lows else None


def percentile_nits(
    columns: Mapping[str, Sequence[float]], first: int, stop: int, percentages: Sequence[float]
) -> tuple[float, ...]:
    """Give percentiles in nits over all the pixels of frames [first, stop) together."""
    signals = np.linspace(0, 1, SPREAD_BINS)
    below = np.zeros(SPREAD_BINS)
    for quantiles in zip(*(columns[name][first:stop] for name in _QUANTILES), strict=True):
        below += np.interp(signals + 1e-9, quantiles, SPREAD_SHARES)
    places = np.searchsorted(below / (stop - first) + 1e-9, np.divide(percentages, 100)).clip(0, SPREAD_BINS - 1)
    return tuple(pq_to_nits(signals[places]).tolist())
