"""SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004) in scikit-image's default form, with a data range of 1."""

import numpy as np

from hdrtv.compiled.jit import kernel

WINDOW = 7
_C1 = 0.01**2
_C2 = 0.03**2


@kernel
def _row_totals(first: np.ndarray, second: np.ndarray, totals: np.ndarray) -> None:
    """Sum the SSIM of the windows that end on each row of a plane, into `totals`.

    The sums are float64, because in flat, bright areas a variance is the small difference of two large sums.
    """
    width = first.shape[1]
    count = WINDOW * WINDOW
    sum_a = np.zeros(width)
    sum_b = np.zeros(width)
    squares = np.zeros(width)
    products = np.zeros(width)
    for y in range(len(first)):
        for row, sign in ((y, 1.0), (y - WINDOW, -1.0)):  # One row enters the window, and one leaves.
            for x in range(width if row >= 0 else 0):
                one = np.float64(first[row, x])
                other = np.float64(second[row, x])
                sum_a[x] += sign * one
                sum_b[x] += sign * other
                squares[x] += sign * (one * one + other * other)
                products[x] += sign * one * other
        total = 0.0
        for x in range(width - WINDOW + 1 if y >= WINDOW - 1 else 0):
            a = b = square = product = 0.0
            for offset in range(WINDOW):
                a = a + sum_a[x + offset]
                b = b + sum_b[x + offset]
                square = square + squares[x + offset]
                product = product + products[x + offset]
            a = a / count
            b = b / count
            variances = (square - count * (a * a + b * b)) / (count - 1)
            covariance = (product - count * a * b) / (count - 1)
            total += (2 * a * b + _C1) * (2 * covariance + _C2) / ((a * a + b * b + _C1) * (variances + _C2))
        totals[y] = total


def ssim(first: np.ndarray, second: np.ndarray) -> float | None:
    """Measure the mean SSIM over the channels of (3, H, W) and all 7x7 windows, or give None if no window fits."""
    channels, height, width = first.shape
    if min(height, width) < WINDOW:
        return None
    totals = np.empty((channels, height))
    for channel in range(channels):
        _row_totals(first[channel], second[channel], totals[channel])
    return float(totals.sum() / (channels * (height - WINDOW + 1) * (width - WINDOW + 1)))
