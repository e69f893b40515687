"""How light is spread in each shot, for HDR10+ and Dolby Vision, from its spread in each frame."""

from collections.abc import Mapping, Sequence

import numpy as np

from hdrtv.analysis.measures import SPREAD_BINS, SPREAD_SHARES
from hdrtv.color.spec import PQ_PEAK_NITS, ColorSpec, Primaries, Transfer
from hdrtv.color.transfer import display_light, pq_to_nits

_HIGHEST = ("highest_red", "highest_green", "highest_blue")
_QUANTILES = tuple(f"quantile_{index}" for index in range(len(SPREAD_SHARES)))
SPREAD_COLUMNS = (*_HIGHEST, *_QUANTILES, "high_luminance", "sdr_share", "mean_pq")  # Those of `Measures.spread`.


def highest_nits(columns: Mapping[str, Sequence[float]], first: int, stop: int) -> tuple[float, ...]:
    return tuple(pq_to_nits(np.array([max(columns[name][first:stop]) for name in _HIGHEST])).tolist())


def luminance_of(columns: Mapping[str, Sequence[float]], first: int, stop: int) -> tuple[float, float]:
    """The highest of the frames' 99.99th percentiles in nits, and their mean share of pixels within SDR's range."""
    return PQ_PEAK_NITS * max(columns["high_luminance"][first:stop]), float(np.mean(columns["sdr_share"][first:stop]))


def lowest_nits(columns: Mapping[str, Sequence[float]], first: int, stop: int, transfer: Transfer) -> float | None:
    if not columns.get(_QUANTILES[0]):
        return None
    grey = np.full(3, lowest_signal(columns, first, stop, 0))
    return float(display_light(grey, ColorSpec(Primaries.BT2020, transfer))[0])


def lowest_signal(columns: Mapping[str, Sequence[float]], first: int, stop: int, bar_share: float) -> float:
    """Give the lowest max(R', G', B') of any pixel outside black bars that take this share of each frame."""
    return min(columns[_QUANTILES[np.searchsorted(SPREAD_SHARES, bar_share + 1e-9 * bool(bar_share))]][first:stop])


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
