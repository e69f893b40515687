"""What de-rendering gives for a colour."""

from typing import NamedTuple

import numpy as np


class ColorEstimate(NamedTuple):
    """An independent Gaussian for each channel. Both arrays are (..., 3)."""

    mean: np.ndarray
    variance: np.ndarray
