"""The highest and the lowest channel of colours (..., 3). NumPy's own reductions over so short an axis are slow."""

import numpy as np


def top_of(colours: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def bottom_of(colours: np.ndarray) -> np.ndarray:
    return np.minimum(np.minimum(colours[..., 0], colours[..., 1]), colours[..., 2])
