"""The highest, the lowest and the mean of each 3x3 window of a float32 plane, in compiled code. Edges repeat."""

from collections.abc import Callable

import numpy as np

from hdrtv.compiled.jit import step
from hdrtv.compiled.rows import f32


def _filter_3x3(combine: Callable[[f32, f32, f32], f32]) -> Callable[[np.ndarray], np.ndarray]:
    def over(plane: np.ndarray) -> np.ndarray:
        height, width = plane.shape
        result = np.empty((height, width), f32)
        columns = np.empty(width + 2, f32)
        for y in range(height):
            above = plane[max(y - 1, 0)]
            middle = plane[y]
            below = plane[min(y + 1, height - 1)]
            out = result[y]
            for x in range(width):
                columns[x + 1] = combine(above[x], middle[x], below[x])
            columns[0], columns[width + 1] = columns[1], columns[width]
            for x in range(width):
                out[x] = combine(columns[x], columns[x + 1], columns[x + 2])
        return result

    return step(over)


highest_nearby = _filter_3x3(step(lambda a, b, c: max(a, b, c)))
lowest_nearby = _filter_3x3(step(lambda a, b, c: min(a, b, c)))
mean_nearby = _filter_3x3(step(lambda a, b, c: (a + b + c) * f32(1 / 3)))
