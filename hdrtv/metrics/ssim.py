"""SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004) in scikit-image's default form, with a data range of 1.

It is computed from the two pictures' sum and their difference, or gap. The gap's variance is taken about the window's
middle sample, so that it is exactly zero where the gap is flat. Then float32 is enough.
"""

import numpy as np

from hdrtv.compiled.jit import kernel, lean_step
from hdrtv.compiled.rows import TWO, ZERO, aligned, f32

WINDOW = 7
_BLOCK = 320  # Windows side by side. The moments of so many stay in the first cache.
_SHARE = f32(1 / WINDOW)
_AREA = f32(WINDOW**2)
_C1 = f32(2 * 0.01**2)
_C2 = f32(2 * 0.03**2 * (WINDOW**2 - 1))
# Where each of a row's moments starts: the sum's total and its squares, and the gap's mean and its scatter.
_TOTAL, _SQUARES, _MEAN, _SCATTER, _ROW = (_BLOCK * part for part in range(5))

_Seven = tuple[f32, f32, f32, f32, f32, f32, f32]  # Loops over these are written out, so that those around vectorise.


@lean_step
def _seven(values: np.ndarray, at: int, step: int) -> _Seven:
    a, b, c, d = values[at], values[at + step], values[at + 2 * step], values[at + 3 * step]
    return a, b, c, d, values[at + 4 * step], values[at + 5 * step], values[at + 6 * step]


@lean_step
def _mixed(first: _Seven, weight: f32, second: _Seven) -> _Seven:
    a, b, c, d, e, f, g = first
    h, i, j, k, m, n, o = second
    return (
        a + weight * h,
        b + weight * i,
        c + weight * j,
        d + weight * k,
        e + weight * m,
        f + weight * n,
        g + weight * o,
    )


@lean_step
def _sums(values: _Seven) -> tuple[f32, f32]:
    """Give the values' total, and that of their squares."""
    a, b, c, d, e, f, g = values
    return a + b + c + d + e + f + g, a * a + b * b + c * c + d * d + e * e + f * f + g * g


@lean_step
def _moments(values: _Seven) -> tuple[f32, f32]:
    """Give the values' mean, and their scatter, which is the sum of squares about it."""
    a, b, c, middle, d, e, f = values
    total, squares = _sums((a - middle, b - middle, c - middle, d - middle, e - middle, f - middle, ZERO))
    return middle + total * _SHARE, squares - total * total * _SHARE


@lean_step
def _along_a_row(first: np.ndarray, second: np.ndarray, count: int, moments: np.ndarray) -> None:
    for x in range(min(count, _BLOCK)):
        one = _seven(first, x, 1)
        other = _seven(second, x, 1)
        moments[_TOTAL + x], moments[_SQUARES + x] = _sums(_mixed(one, f32(1), other))
        moments[_MEAN + x], moments[_SCATTER + x] = _moments(_mixed(one, f32(-1), other))


@lean_step
def _loss_of_rows(recent: np.ndarray, count: int) -> f32:
    """Join the moments of seven rows, which may be in any order, and sum one less the SSIM of their windows."""
    loss = ZERO
    for x in range(min(count, _BLOCK)):
        total = _sums(_seven(recent, _TOTAL + x, _ROW))[0]
        squares = _sums(_seven(recent, _SQUARES + x, _ROW))[0]
        gap, between_rows = _moments(_seven(recent, _MEAN + x, _ROW))
        gap_scatter = _sums(_seven(recent, _SCATTER + x, _ROW))[0] + f32(WINDOW) * between_rows
        level = TWO * gap * gap / (total * total * f32(1 / WINDOW**4) + gap * gap + _C1)
        # This is scaled by a whole number, since a rounded fraction would bias the difference of two large sums.
        structure = TWO * _AREA * gap_scatter / (_AREA * (squares + gap_scatter + _C2) - total * total)
        loss += level + structure - level * structure
    return loss


@kernel
def ssim_loss(first: np.ndarray, second: np.ndarray) -> float:
    """Sum one less the SSIM of all the 7x7 windows, in each channel of two pictures (3, H, W)."""
    return _loss(first, second, aligned(WINDOW * _ROW))


@lean_step
def _loss(first: np.ndarray, second: np.ndarray, recent: np.ndarray) -> float:
    _, height, width = first.shape
    total = 0.0
    for channel in range(3):
        for left in range(0, width - WINDOW + 1, _BLOCK):
            count = width - WINDOW + 1 - left
            for y in range(height):
                _along_a_row(first[channel, y, left:], second[channel, y, left:], count, recent[y % WINDOW * _ROW :])
                total += float(_loss_of_rows(recent, count)) if y >= WINDOW - 1 else 0.0
    return total
