"""Measures that span frames: flicker, and a constant offset between two videos."""

from collections.abc import Sequence

import numpy as np

from hdrtv.color.spec import Matrix
from hdrtv.color.ycbcr import rgb_to_ycbcr
from hdrtv.metrics.signal import luma_strips

MAX_OFFSET = 12
_GRID = (18, 32)
_MIN_PAIRS = 4


def coarse(pq: np.ndarray) -> np.ndarray:
    """A picture's mean PQ luma over a grid of 32x18 cells, on the scale of Delta E ITP."""
    rows, columns = (
        np.unique(np.arange(cells) * side // cells) for cells, side in zip(_GRID, pq.shape[1:], strict=True)
    )
    heights = np.diff(rows, append=pq.shape[1])
    widths = np.diff(columns, append=pq.shape[2])
    strips = luma_strips(pq, rgb_to_ycbcr(Matrix.BT2020)[0], np.arange(len(rows)).repeat(heights))
    return 720 * np.add.reduceat(strips, columns, 1) / np.outer(heights, widths)


def flicker(change: np.ndarray, reference_change: np.ndarray) -> float:
    """Measure how far the cells' change since the last frame is from the reference's. A steady error scores 0."""
    return float(np.abs(change - reference_change).mean())


def find_offset(cells: Sequence[np.ndarray], reference_cells: Sequence[np.ndarray]) -> int:
    """Find how many frames a video lags its reference. The answer is 0 unless another offset clearly fits better."""
    if min(len(cells), len(reference_cells)) <= _MIN_PAIRS:
        return 0
    changes, reference = (np.diff(np.reshape(each, (len(each), -1)), axis=0) for each in (cells, reference_cells))
    # Each cell's usual change is taken out, or a steady pan or fade would fit every offset.
    changes = changes - changes.mean(0)
    reference = reference - reference.mean(0)

    def misfit(offset: int) -> float:
        first = changes[max(offset, 0) :]
        second = reference[max(-offset, 0) :]
        overlap = min(len(first), len(second))
        first = first[:overlap].ravel()
        second = second[:overlap].ravel()
        if len(first) < _MIN_PAIRS * changes.shape[1]:
            return 2.0
        # One less the correlation, which another grade's contrast leaves alone.
        return 1 - float(first @ second) / (float(np.linalg.norm(first) * np.linalg.norm(second)) + 1e-9)

    best = min(sorted(range(-MAX_OFFSET, MAX_OFFSET + 1), key=abs), key=misfit)
    return best if misfit(best) < 0.5 * min(1.0, misfit(0)) - 0.01 else 0
