"""The small picture of each frame that shots are found in."""

import math

import numpy as np

from hdrtv.analysis.measures import OUTLINE_CELLS, OUTLINE_SAMPLES
from hdrtv.color.spec import Matrix
from hdrtv.frames import FrameFormat

LUMA_CELLS = math.prod(OUTLINE_CELLS)
OUTLINE_BYTES = LUMA_CELLS * 3 // 2
_PLAIN_CUT = 14  # In eight-bit codes.


def comparable(outline: np.ndarray, format: FrameFormat) -> np.ndarray:
    """Convert an engine's outline to sums of eight-bit codes, with brightness in the first plane."""
    first, second, third = codes = outline >> format.bits - 8
    if format.color.matrix is Matrix.RGB:
        neutral = 128 * OUTLINE_SAMPLES**2
        return np.array([second, (third - second) // 2 + neutral, (first - second) // 2 + neutral])
    return codes


def compact(outline: np.ndarray, format: FrameFormat) -> bytes:
    """Pack an engine's outline into OUTLINE_BYTES eight-bit codes: each cell's luma, then chroma at half the size."""
    means = comparable(outline, format) / OUTLINE_SAMPLES**2
    chroma = means[1:].reshape(2, OUTLINE_CELLS[0] // 2, 2, -1, 2).mean((2, 4))
    return np.rint(np.append(means[0], chroma)).astype(np.uint8).tobytes()


class CutGuesser:
    """A cut guesser finds cuts to split an encode at, with no look ahead. It uses integers, so all machines agree."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._changes = (0, 0)

    def starts_a_shot(self, grid: np.ndarray) -> bool:
        change = 0 if self._last is None else int(np.abs(grid[0] - self._last[0]).sum())
        is_cut = change > max(_PLAIN_CUT * OUTLINE_SAMPLES**2 * len(grid[0]), 3 * max(self._changes))
        self._last = grid
        self._changes = (self._changes[1], change)
        return is_cut
