"""How far a whole picture moved from one frame to the next, as in a pan or a roll of credits."""

import numpy as np

from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import ZERO, f32

MAX_SHIFT_CELLS = 12


def profiles(top: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps between the means of a plane's rows, and those of its columns. They move as the picture does."""
    return np.diff(top.mean(1)), np.diff(top.mean(0))


@kernel
def shift_between(now: np.ndarray, before: np.ndarray) -> float:
    """The shift, in fractions of a cell, for which now[i] is most like before[i + shift]."""
    most = min(MAX_SHIFT_CELLS, len(now) // 4)
    errors = np.empty(2 * most + 1, f32)
    for index in range(len(errors)):
        total, own, other = ZERO, now[most : len(now) - most], before[index:]
        for i in range(len(own)):
            total += abs(own[i] - other[i])
        errors[index] = total + f32(1e-6) * abs(index - most)  # A blank picture holds still.
    best = errors.argmin()
    if best in (0, len(errors) - 1):
        return 0.0
    left, right = errors[best - 1], errors[best + 1]
    return best - most + 0.5 * (left - right) / (max(left, right) - errors[best] + 1e-9)
