"""Undoing 8-bit steps in smooth highlights, which the lift would turn into bands.

Where the thumbnail shows a smooth gradient, a pixel moves toward it by less than a code, before the colour map.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from hdrtv.color.transfer import Array
from hdrtv.models.highlights import HIGHLIGHT_START

CODE = 1 / 219 / (1 - HIGHLIGHT_START)  # One 8-bit luma code, as a highlight level.
BLUR_PIXELS = 24.0  # Evens out steps that are up to about 100 pixels apart.
MAX_SHIFT = 0.75 * CODE
# Steps of one code stray from their gradient by 0.29 codes RMS. An edge or a texture nearby strays by far more.
_SMOOTH, _ROUGH = (0.4 * CODE) ** 2, (0.7 * CODE) ** 2


@cache
def blur_matrix(cells: int, pixels: int) -> np.ndarray:
    """A Gaussian along one side of the thumbnail, whose rows each add up to 1."""
    distances = np.subtract.outer(np.arange(cells), np.arange(cells)) / max(0.8, BLUR_PIXELS * cells / pixels)
    weights = np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def debanding_maps(level: Array, bits: int, blur: Callable[[Array], Array]) -> tuple[Array, Array]:
    """From the thumbnail's highlight level: the smooth level, and how far a pixel may move toward it."""
    smooth = blur(level)
    trust = ((blur((level - smooth) ** 2) - _ROUGH) / (_SMOOTH - _ROUGH)).clip(0, 1)
    return smooth, trust * (MAX_SHIFT if bits == 8 else 0.0)
