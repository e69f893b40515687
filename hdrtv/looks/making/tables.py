"""What every way of making a look does to its table."""

import numpy as np
from scipy import ndimage
from scipy.optimize import isotonic_regression

from hdrtv.color.gamut import luminance
from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.models.table import WHITE_NODE, node_colours

SIDE = WHITE_NODE + 1
SHAPE = (SIDE,) * 3
NODE_SIGNALS = np.linspace(0, 1, SIDE) ** 2  # R', G' or B' at the nodes along one axis.
SMOOTHING = 0.02


def away_from_black() -> np.ndarray:
    """Weigh each node (SIDE ** 3,) from 0 at black to 1 where its brightest channel reaches 0.15."""
    return (node_colours().max(1) / 0.15).clip(0, 1) ** 2


def spread(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Keep the values whose weight is near 1, and fill in the others from their neighbours."""
    filled = np.zeros_like(values)
    for sigma in (16, 8, 4, 2, 1):
        blurred, mass = (
            ndimage.gaussian_filter(each, (sigma,) * 3 + (0,), mode="nearest") for each in (values * weights, weights)
        )
        filled = blurred / (mass + 1e-30) if sigma == 16 else (blurred + 0.01 * filled) / (mass + 0.01)
    return (values * weights + SMOOTHING * filled) / (weights + SMOOTHING)


def monotonic(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Keep luminance from falling as any channel rises, by moving the colours that are trusted least."""
    before = nits_to_pq(luminance(pq_to_nits(table)))
    level = before.copy()
    for axis in (0, 1, 2) * 3:
        lines = np.moveaxis(level, axis, -1)
        own_weights = np.moveaxis(weights, axis, -1)
        for at in map(tuple, np.argwhere(np.diff(lines).min(-1) < -1e-5)):
            lines[at] = isotonic_regression(lines[at], weights=own_weights[at]).x
    for axis in range(3):
        level = np.maximum.accumulate(level, axis)
    return nits_to_pq(pq_to_nits(table) * (pq_to_nits(level) / pq_to_nits(before).clip(1e-12))[..., None])
