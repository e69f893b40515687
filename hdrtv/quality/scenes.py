"""How light is spread in each frame, and from that in each shot, for HDR10+."""

from collections.abc import Mapping, Sequence

import numpy as np

from hdrtv.color.transfer import pq_to_nits
from hdrtv.compiled.jit import kernel, step
from hdrtv.compiled.rows import ONE, Picture, f32, read_row, to_read
from hdrtv.frames import FrameFormat, Planes

_BINS = 4096
_SHARES = (
    np.array([0, 0.3, 1, 2, 3.5, *range(5, 96, 5), 96.5, 98, 99, 99.5, 99.8, 99.9, 99.95, 99.98, 99.995, 100]) / 100
)
_HIGHEST = ("highest_red", "highest_green", "highest_blue")
_QUANTILES = tuple(f"quantile_{index}" for index in range(len(_SHARES)))
SPREAD_COLUMNS = (*_HIGHEST, *_QUANTILES)  # All are PQ signals. The quantiles are of max(R', G', B').


@step
def _tally_row(rgb: np.ndarray, bins: np.ndarray, highest: np.ndarray) -> None:
    red, green, blue = highest[0], highest[1], highest[2]
    for x in range(len(bins)):
        r, g, b = (
            np.int32(rgb[0, x] * f32(_BINS - 1) + f32(0.5)),
            np.int32(rgb[1, x] * f32(_BINS - 1) + f32(0.5)),
            np.int32(rgb[2, x] * f32(_BINS - 1) + f32(0.5)),
        )
        red, green, blue, bins[x] = max(red, r), max(green, g), max(blue, b), max(r, g, b)
    highest[0], highest[1], highest[2] = red, green, blue


@kernel
def _tally(source: Picture, histograms: np.ndarray, highest: np.ndarray) -> None:
    width = len(source.planes[0].first_row)
    rgb, bins = np.empty((3, width + 4), f32), np.empty(width, np.uint32)
    for y in range(source.planes[0].rows):
        read_row(source, y, rgb, ONE)
        _tally_row(rgb, bins, highest)
        for x in range(width):
            histograms[x & 3, bins[x]] += 1


def measure_spread(planes: Planes, format: FrameFormat) -> np.ndarray:
    """A frame's values for SPREAD_COLUMNS."""
    histograms, highest = np.zeros((4, _BINS), np.int32), np.zeros(3, np.int32)
    _tally(to_read(planes, format), histograms, highest)
    below = histograms.sum(0).cumsum()
    return np.concatenate([highest, np.searchsorted(below, (_SHARES * below[-1]).clip(1, None))]) / (_BINS - 1)


def highest_nits(columns: Mapping[str, Sequence[float]], first: int, stop: int) -> tuple[float, ...]:
    return tuple(pq_to_nits(np.array([max(columns[name][first:stop]) for name in _HIGHEST])).tolist())


def lowest_nits(columns: Mapping[str, Sequence[float]], first: int, stop: int) -> float | None:
    lows = columns.get(_QUANTILES[0])
    return float(pq_to_nits(np.array(min(lows[first:stop])))) if lows else None


def percentile_nits(
    columns: Mapping[str, Sequence[float]], first: int, stop: int, percentages: Sequence[float]
) -> tuple[float, ...]:
    """Of all the pixels of these frames together."""
    signals, below = np.linspace(0, 1, _BINS), np.zeros(_BINS)
    for quantiles in zip(*(columns[name][first:stop] for name in _QUANTILES), strict=True):
        below += np.interp(signals + 1e-9, quantiles, _SHARES)
    places = np.searchsorted(below / (stop - first) + 1e-9, np.divide(percentages, 100)).clip(0, _BINS - 1)
    return tuple(pq_to_nits(signals[places]).tolist())
