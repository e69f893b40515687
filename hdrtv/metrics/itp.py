"""Delta E ITP (ITU-R BT.2124). One unit is a just noticeable difference."""

import numpy as np

from hdrtv.color.ictcp import PQ_LMS_TO_ITP
from hdrtv.compiled.curves import pq_lms
from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import dot, f32

_TO_ITP = tuple(map(tuple, PQ_LMS_TO_ITP.astype(f32)))


@kernel
def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give Delta E ITP at each pixel of `first`, as (H, W), between the `pq_lms` of two pictures."""
    _, height, width = first.shape
    out = np.empty((height, width), f32)
    for y in range(height):
        for x in range(width):
            change = (
                first[0, y, x] - second[0, y, x],
                first[1, y, x] - second[1, y, x],
                first[2, y, x] - second[2, y, x],
            )
            i = dot(_TO_ITP[0], change)
            t = dot(_TO_ITP[1], change)
            p = dot(_TO_ITP[2], change)
            out[y, x] = np.sqrt(i * i + t * t + p * p)
    return out


def delta_e_itp(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give Delta E ITP at each pixel, as (H, W), between two PQ pictures (3, H, W) in 0..1."""
    return distances(*(pq_lms(np.require(each, f32, ["C", "W"]), each.shape[1]) for each in (first, second)))
