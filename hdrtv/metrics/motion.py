"""Measures that span frames: flicker, and a constant offset between two videos."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from hdrtv.color.spec import Matrix
from hdrtv.color.ycbcr import rgb_to_ycbcr
from hdrtv.metrics.signal import add_luma

MAX_OFFSET = 12
MOST_STILL_FRAMES = 1500  # An offset is looked for no further into a video.
_WATCHED_FRAMES = 60
_GRID = (18, 32)
_MIN_PAIRS = 4
_LUMA = 720 * rgb_to_ycbcr(Matrix.BT2020)[0].astype(np.float32)


class Cells:
    """A picture's mean PQ luma over a grid of 32x18 cells, on the scale of Delta E ITP, gathered strip by strip."""

    def __init__(self, width: int, height: int, grid: tuple[int, int] = _GRID) -> None:
        tops, self._lefts = (np.unique(np.arange(n) * side // n) for n, side in zip(grid, (height, width), strict=True))
        heights = np.diff(tops, append=height)
        self._bands = np.arange(len(tops)).repeat(heights)
        self._pixels = np.outer(heights, np.diff(self._lefts, append=width))
        self._sums = np.zeros((len(tops), width), np.float32)

    def add(self, strip: np.ndarray, rows: np.ndarray) -> None:
        add_luma(strip, _LUMA, self._bands[rows], self._sums)

    def means(self) -> np.ndarray:
        return np.add.reduceat(self._sums, self._lefts, 1, float) / self._pixels


def coarse(pq: np.ndarray, grid: tuple[int, int] = _GRID) -> np.ndarray:
    """Give the `Cells` of a whole picture (3, H, W). `grid` is the most rows and columns of them."""
    _, height, width = pq.shape
    cells = Cells(width, height, grid)
    cells.add(pq, np.arange(height))
    return cells.means()


def flicker(change: np.ndarray, reference_change: np.ndarray) -> float:
    """Measure how far the cells' change since the last frame is from the reference's. A steady error scores 0."""
    return float(np.abs(change - reference_change).mean())


def find_offset(cells: Sequence[np.ndarray], reference_cells: Sequence[np.ndarray]) -> int:
    """Find how many frames a video lags its reference. The answer is 0 unless another offset clearly fits better."""
    if min(len(cells), len(reference_cells)) <= _MIN_PAIRS:
        return 0
    changes, reference = (np.diff(np.reshape(each, (len(each), -1)), axis=0) for each in (cells, reference_cells))

    def misfit(offset: int) -> float:
        first = changes[max(offset, 0) :]
        second = reference[max(-offset, 0) :]
        overlap = min(len(first), len(second))
        if overlap < _MIN_PAIRS:
            return 2.0
        # Each cell's usual change is taken out, or a steady pan or fade would fit every offset.
        first, second = (each[:overlap] - each[:overlap].mean(0) for each in (first, second))
        # One less the correlation, which another grade's contrast leaves alone.
        return 1 - float((first * second).sum() / (np.sqrt((first * first).sum() * (second * second).sum()) + 1e-9))

    best = min(sorted(range(-MAX_OFFSET, MAX_OFFSET + 1), key=abs), key=misfit)
    return best if misfit(best) < 0.5 * min(1.0, misfit(0)) - 0.01 else 0


def has_moved(before: np.ndarray, cells: np.ndarray) -> bool:
    return bool(np.abs(cells - before).max() > 2)


class OffsetWatch:
    """This finds an offset in two videos' first frames that move, since programmes often open on a slate."""

    def __init__(self) -> None:
        self._cells: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_WATCHED_FRAMES + _WATCHED_FRAMES // 3)
        self._frames = 0
        self._moving = 0

    def has_enough(self, cells: np.ndarray, reference_cells: np.ndarray) -> bool:
        """Take in the next frames, and tell whether it needs no more."""
        self._moving += bool(self._moving or (self._cells and has_moved(self._cells[-1][1], reference_cells)))
        self._cells.append((cells, reference_cells))
        self._frames += 1
        return self._moving >= _WATCHED_FRAMES or self._frames >= MOST_STILL_FRAMES

    def offset(self) -> int:
        return find_offset([own for own, _ in self._cells], [other for _, other in self._cells]) if self._moving else 0
