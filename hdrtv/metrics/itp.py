"""Delta E ITP (ITU-R BT.2124). One unit is a just noticeable difference."""

import numpy as np

from hdrtv.color.ictcp import PQ_LMS_TO_ITP, RGB_TO_LMS
from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.compiled.jit import kernel, step
from hdrtv.compiled.rows import dot, f32
from hdrtv.metrics.signal import CURVE_SIGNALS, look_up

# Both PQ curves are tables, which are faster than pow and, in float32, more exact. The one from nits is indexed by a
# float's own bits, which spaces its nodes 128 to a stop.
_FRACTION_BITS = 16
_FIRST_NODE, _LAST_NODE = (int(f32(nits).view(np.int32)) >> _FRACTION_BITS for nits in (2.0**-40, 2.0**14))
_TO_NITS = pq_to_nits(CURVE_SIGNALS).astype(f32)
_NODE_NITS = (np.arange(_FIRST_NODE, _LAST_NODE + 1, dtype=np.int32) << _FRACTION_BITS).view(f32)
_TO_PQ = nits_to_pq(_NODE_NITS.astype(float)).astype(f32)
_TO_LMS, _TO_ITP = (tuple(map(tuple, matrix.astype(f32))) for matrix in (RGB_TO_LMS, PQ_LMS_TO_ITP))


@step
def _pq(to_pq: np.ndarray, nits: np.float32) -> np.float32:
    bits = max(int(f32(nits).view(np.int32)) - (_FIRST_NODE << _FRACTION_BITS), 0)
    index = np.uint32(bits >> _FRACTION_BITS)
    fraction = f32(bits & 0xFFFF) * f32(2.0**-_FRACTION_BITS)
    return to_pq[index] + fraction * (to_pq[index + 1] - to_pq[index])


@step
def _lms_row(picture: np.ndarray, y: int, to_nits: np.ndarray, to_pq: np.ndarray, lms: np.ndarray) -> None:
    red = picture[0, y]
    green = picture[1, y]
    blue = picture[2, y]
    for x in range(len(red)):
        nits = look_up(to_nits, red[x]), look_up(to_nits, green[x]), look_up(to_nits, blue[x])
        lms[0, x] = _pq(to_pq, dot(_TO_LMS[0], nits))
        lms[1, x] = _pq(to_pq, dot(_TO_LMS[1], nits))
        lms[2, x] = _pq(to_pq, dot(_TO_LMS[2], nits))


@kernel
def _distances(first: np.ndarray, second: np.ndarray, to_nits: np.ndarray, to_pq: np.ndarray, out: np.ndarray) -> None:
    one = np.empty((3, out.shape[1]), f32)
    other = np.empty((3, out.shape[1]), f32)
    for y in range(len(out)):
        _lms_row(first, y, to_nits, to_pq, one)
        _lms_row(second, y, to_nits, to_pq, other)
        for x in range(out.shape[1]):
            change = one[0, x] - other[0, x], one[1, x] - other[1, x], one[2, x] - other[2, x]
            i = dot(_TO_ITP[0], change)
            t = dot(_TO_ITP[1], change)
            p = dot(_TO_ITP[2], change)
            out[y, x] = np.sqrt(i * i + t * t + p * p)


def delta_e_itp(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give Delta E ITP at each pixel, as (H, W), between two PQ pictures (3, H, W) in 0..1."""
    out = np.empty(first.shape[1:], f32)
    _distances(first, second, _TO_NITS, _TO_PQ, out)
    return out
