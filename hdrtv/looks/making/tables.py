"""What every way of making a look does to its table."""

import numpy as np
from scipy import ndimage
from scipy.optimize import isotonic_regression

from hdrtv.color.gamut import luminance
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.looks.look import SUPER_WHITE_LEAD
from hdrtv.models.table import USUAL_NODES, Nodes

SMOOTHING = 0.02
_CLEARLY_ABOVE_WHITE = 1.02
_LEAST_SUPER_WHITES = 5


def nodes_for(sdr: np.ndarray) -> tuple[Nodes, float]:
    """Choose the nodes for a look from its SDR colours (N, 3), and give the highest signal that it is to learn.

    It has nodes beyond white only if some pale colours are there. A vivid one gets there at any subsampled edge.
    """
    tops = sdr.max(1)[luminance(sdr, Primaries.BT709) > 1 - SUPER_WHITE_LEAD]
    if np.count_nonzero(tops > _CLEARLY_ABOVE_WHITE) < _LEAST_SUPER_WHITES:
        return USUAL_NODES.to_white(), 1.0
    return USUAL_NODES, min(float(tops.max()), SUPER_WHITE)


def away_from_black(nodes: Nodes) -> np.ndarray:
    """Weigh each node (side ** 3,) from 0 at black to 1 where its brightest channel reaches 0.15."""
    return (nodes.colours().max(1) / 0.15).clip(0, 1) ** 2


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
