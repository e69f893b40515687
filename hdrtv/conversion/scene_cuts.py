"""Finding scene cuts. It is all in integers, so that every machine finds the same ones."""

import numpy as np

from hdrtv.color.spec import Matrix
from hdrtv.frames import FrameFormat, Planes

_CELLS, _SAMPLES = (12, 16), 6  # A cell's level is the sum of 6x6 samples.
_MIN_CHANGE = 14 * _SAMPLES**2 * _CELLS[0] * _CELLS[1]  # 14 eight-bit codes on average.
_SUDDENNESS = 3


def outline(planes: Planes, format: FrameFormat) -> np.ndarray:
    """Measure a frame's brightness on a coarse grid."""
    plane = planes[1 if format.color.matrix is Matrix.RGB else 0]
    rows, columns = (
        np.arange(cells * _SAMPLES) * side // (cells * _SAMPLES)
        for cells, side in zip(_CELLS, plane.shape, strict=True)
    )
    samples = plane[rows[:, None], columns] >> (format.bits - 8)
    return samples.reshape(_CELLS[0], _SAMPLES, _CELLS[1], _SAMPLES).sum((1, 3), dtype=np.int32)


class CutFinder:
    """Finds scene cuts: large changes that are far larger than the last two. Fast motion and fades are not cuts."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._changes = (0, 0)

    def starts_a_shot(self, grid: np.ndarray) -> bool:
        change = 0 if self._last is None else int(np.abs(grid - self._last).sum())
        is_cut = change > max(_MIN_CHANGE, _SUDDENNESS * max(self._changes))
        self._last, self._changes = grid, (self._changes[1], change)
        return is_cut
