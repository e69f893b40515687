"""One frame's light and signal levels, for a check that has no reference."""

from typing import NamedTuple

import numpy as np

from hdrtv.color.spec import Matrix
from hdrtv.color.transfer import pq_to_nits
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.compiled.jit import kernel, step
from hdrtv.compiled.rgb import to_rgb
from hdrtv.compiled.rows import (
    HALF,
    ONE,
    ZERO,
    Picture,
    f32,
    hlg_top_nits,
    measure_row,
    peak_in_nits,
    read_row,
    to_read,
)
from hdrtv.frames import FrameFormat, Planes

# EBU R 103's ten-bit codes 20 and 984, as a signal in which black is 0 and nominal peak 1.
R103_LOW = (20 - 64) / 876
R103_HIGH = (984 - 64) / 876
EDGE_CODES = 6  # Ten-bit chroma that varies by more than this among neighbours is at a saturated edge.

_MARGIN = 0.25  # Rows are read with this much room on either side of 0..1, so that excursions survive.
_BINS = 4096
_HLG_TOP_NITS = 2000  # HLG's bins are even in the square root of nits, up to this.


class Levels(NamedTuple):
    """One frame's peak, percentiles and sum of max(R, G, B) in nits. SDR is taken as PQ, to rank its frames."""

    peak_nits: float
    p9999_nits: float
    p999_nits: float
    sum_nits: float
    illegal_share: float  # Of pixels with R', G' or B' outside R 103's range. Y' can only be outside if one of them is.


@step
def _narrow(rgb: np.ndarray, width: int, ceiling: f32) -> int:
    """Take the margin out of a row, and count its illegal pixels."""
    illegal = np.int32(0)
    scale = f32(1 + 2 * _MARGIN)
    margin = f32(_MARGIN)
    for x in range(width):
        red = rgb[0, x] * scale - margin
        green = rgb[1, x] * scale - margin
        blue = rgb[2, x] * scale - margin
        illegal += np.int32((max(red, green, blue) > f32(R103_HIGH)) | (min(red, green, blue) < f32(R103_LOW)))
        rgb[0, x] = min(max(red, ZERO), ceiling)
        rgb[1, x] = min(max(green, ZERO), ceiling)
        rgb[2, x] = min(max(blue, ZERO), ceiling)
    return int(illegal)


@step
def _find_bins(rgb: np.ndarray, is_hlg: bool, bins: np.ndarray) -> None:
    for x in range(len(bins) if is_hlg else 0):
        root = np.sqrt(hlg_top_nits(rgb[0, x], rgb[1, x], rgb[2, x]) * f32(1 / _HLG_TOP_NITS))
        bins[x] = np.int32(root * f32(_BINS - 1) + HALF)
    for x in range(0 if is_hlg else len(bins)):
        bins[x] = np.int32(max(rgb[0, x], rgb[1, x], rgb[2, x]) * f32(_BINS - 1) + HALF)


@kernel
def _measure(source: Picture, histograms: np.ndarray, rows: np.ndarray) -> None:
    width = len(source.planes[0].first_row)
    rgb = np.empty((3, width + 4), f32)
    bins = np.empty(width, np.uint32)
    for y in range(rows.shape[1]):
        read_row(source, y, rgb, ONE)
        rows[2, y] = _narrow(rgb, width, f32(SUPER_WHITE) if source.is_hlg else ONE)
        rows[0, y], rows[1, y] = measure_row(rgb, width, source.is_hlg)
        _find_bins(rgb, source.is_hlg, bins)
        for x in range(width):  # Neighbours mostly share a bin, and would wait on each other in a single histogram.
            histograms[x & 3, bins[x]] += 1


def measure_levels(planes: Planes, format: FrameFormat) -> Levels:
    source = to_read(planes, format)
    widened = (source.matrix + np.array([0, 0, 0, _MARGIN])) / (1 + 2 * _MARGIN)
    histograms = np.zeros((4, _BINS), np.int32)
    rows = np.empty((3, format.height))
    _measure(source._replace(matrix=widened.astype(f32)), histograms, rows)
    pixels = format.width * format.height
    peak = float(peak_in_nits(rows[0].max(), format))
    places = np.searchsorted(histograms.sum(0).cumsum(), (0.999 * pixels, 0.9999 * pixels)) / (_BINS - 1)
    high, higher = (_HLG_TOP_NITS * places**2 if source.is_hlg else pq_to_nits(places)).clip(None, peak).tolist()
    return Levels(peak, higher, high, rows[1].sum(), rows[2].sum() / pixels)


def p9999_away_from_edges(planes: Planes, format: FrameFormat) -> float:
    """Measure the 99.99th percentile of max(R, G, B) in nits, leaving out saturated edges.

    Subsampled PQ chroma makes false bright pixels there.
    """
    top = to_rgb(planes, format).max(0)
    if format.color.matrix is not Matrix.RGB:
        edges = np.logical_or(*(_local_range(plane) > EDGE_CODES * 2.0 ** (format.bits - 10) for plane in planes[1:]))
        across, down = format.chroma_step
        top[edges.repeat(down, 0).repeat(across, 1)[: format.height, : format.width]] = 0
    return float(pq_to_nits(np.float64(np.quantile(top, 0.9999))))


def _local_range(plane: np.ndarray, reach: int = 2) -> np.ndarray:
    high = low = np.pad(plane, reach, "edge")
    for _ in range(2):  # Down, and then across.
        shifts = [slice(shift, len(high) - 2 * reach + shift) for shift in range(2 * reach + 1)]
        high = np.max([high[each] for each in shifts], 0).T
        low = np.min([low[each] for each in shifts], 0).T
    return high - low
