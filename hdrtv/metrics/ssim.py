"""SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004) in scikit-image's default form, with a data range of 1.

It is computed from the two pictures' sum and difference, with each variance taken about the window's middle sample.
Then no step subtracts two large numbers, and float32 is enough.
"""

import numpy as np

from hdrtv.compiled.jit import LANES, kernel, lean_step
from hdrtv.compiled.rows import TWO, ZERO, aligned_rows, f32

WINDOW = 7
_BLOCK = 384  # Windows side by side. The rows of so many stay in the first cache.
_SHARE = f32(1 / WINDOW)
_C1 = f32(2 * 0.01**2)
_C2 = f32(2 * 0.03**2 * (WINDOW**2 - 1))


_Seven = tuple[f32, f32, f32, f32, f32, f32, f32]  # Loops over these are written out, so that those around vectorise.


@lean_step
def _moments(values: _Seven) -> tuple[f32, f32]:
    """Give the values' mean, and their sum of squares about it."""
    a, b, c, middle, d, e, f = values
    a, b, c, d, e, f = a - middle, b - middle, c - middle, d - middle, e - middle, f - middle
    total = a + b + c + d + e + f
    return middle + total * _SHARE, a * a + b * b + c * c + d * d + e * e + f * f - total * total * _SHARE


@lean_step
def _beside(row: np.ndarray, x: int) -> _Seven:
    return row[x], row[x + 1], row[x + 2], row[x + 3], row[x + 4], row[x + 5], row[x + 6]


@lean_step
def _down(rows: np.ndarray, means: np.ndarray, scatters: np.ndarray) -> None:
    """Find the `_moments` of each column of seven rows, which may be in any order."""
    for x in range(len(means)):
        means[x], scatters[x] = _moments(
            (rows[0, x], rows[1, x], rows[2, x], rows[3, x], rows[4, x], rows[5, x], rows[6, x])
        )


@lean_step
def _across(means: np.ndarray, scatters: np.ndarray) -> None:
    """Replace what `_down` found by the same for the window that starts at each column."""
    for x in range(min(len(means) - WINDOW + 1, _BLOCK)):
        a, b, c, d, e, f, g = _beside(scatters, x)
        means[x], between = _moments(_beside(means, x))
        scatters[x] = a + b + c + d + e + f + g + f32(WINDOW) * between


@lean_step
def _row_loss(means: np.ndarray, scatters: np.ndarray, gap_means: np.ndarray, gap_scatters: np.ndarray) -> f32:
    _across(means, scatters)
    _across(gap_means, gap_scatters)
    total = ZERO
    for x in range(min(len(means) - WINDOW + 1, _BLOCK)):
        gap = gap_means[x] * gap_means[x]
        level = TWO * gap / (means[x] * means[x] + gap + _C1)
        structure = TWO * gap_scatters[x] / (scatters[x] + gap_scatters[x] + _C2)
        total += level + structure - level * structure
    return total


@lean_step
def _block_loss(first: np.ndarray, second: np.ndarray, left: int, width: int, scratch: np.ndarray) -> float:
    """Sum the loss over some columns of one channel. The scratch has their last rows, and then the moments."""
    sums, gaps = scratch[:WINDOW], scratch[WINDOW : 2 * WINDOW]
    means, scatters = scratch[-4, :width], scratch[-3, :width]
    gap_means, gap_scatters = scratch[-2, :width], scratch[-1, :width]
    total = 0.0
    for y in range(len(first)):
        one, other = first[y, left:], second[y, left:]
        row, gap_row = sums[y % WINDOW], gaps[y % WINDOW]
        for x in range(width):
            row[x], gap_row[x] = one[x] + other[x], one[x] - other[x]
        if y >= WINDOW - 1:
            _down(sums, means, scatters)
            _down(gaps, gap_means, gap_scatters)
            total += float(_row_loss(means, scatters, gap_means, gap_scatters))
    return total


@kernel
def ssim_loss(first: np.ndarray, second: np.ndarray) -> float:
    """Sum one less the SSIM of all the 7x7 windows, in each channel of two pictures (3, H, W)."""
    width = first.shape[2]
    scratch = aligned_rows(2 * WINDOW + 4, _BLOCK + LANES)
    total = 0.0
    for channel in range(3):
        for left in range(0, width - WINDOW + 1, _BLOCK):
            total += _block_loss(first[channel], second[channel], left, min(_BLOCK + LANES, width - left), scratch)
    return total
