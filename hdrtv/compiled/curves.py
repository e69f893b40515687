"""The PQ and HLG curves for whole pictures, in float32. Light is given as a share of PQ's 10,000 nits.

They are polynomials, which vectorise where `pow` and tables do not. A PQ signal comes back from light within 1e-6.
"""

from collections.abc import Callable

import numpy as np

from hdrtv.color.gamut import luminance
from hdrtv.color.ictcp import RGB_TO_LMS
from hdrtv.color.spec import HLG_DISPLAY_NITS, PQ_PEAK_NITS
from hdrtv.color.transfer import C1, C3, HLG_A, HLG_B, HLG_C, M1, M2, hlg_system_gamma
from hdrtv.compiled.jit import kernel, lean_step
from hdrtv.compiled.rows import HALF, ONE, aligned_rows, dot, f32, polynomial, unset_picture


def fitted(function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int) -> tuple[f32, ...]:
    """Give the polynomial that meets a function at Chebyshev's points between two values, highest power first."""
    points = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    return tuple(np.polyfit(points, function(points), degree).astype(f32))


_SPAN = f32(1 - C1)  # ST 2084's C2 - C3 is the same.
_ROOT_HALF_BITS = f32(0.5**0.5).view(np.int32)
_LOG = fitted(lambda x: np.log2(1 + x) / x, 0.5**0.5 - 1, 2**0.5 - 1, 7)
_EXP = fitted(np.exp2, 0, 1, 5)
_ROOT_GAP = fitted(lambda stops: -np.expm1(stops * np.log(2) / M2) / stops, -21, 0, 3)
_STOPS_OF_GAP = fitted(lambda gap: M2 * np.log2(1 - gap) / gap, 0, 1 - C1, 4)
_LEAST_SIGNAL = f32(2**-21)  # ST 2084 gives no light below this.
_LEAST_RATIO = f32(2e-5)
_LEAST_LIGHT = f32(1e-30)
_TO_LMS = tuple(map(tuple, RGB_TO_LMS.astype(f32)))
_LUMINANCE = tuple(luminance(np.eye(3)).astype(f32))
_HLG_EXPONENT = f32(hlg_system_gamma(HLG_DISPLAY_NITS) - 1)


@lean_step
def _log2(value: f32) -> f32:
    bits = f32(value).view(np.int32)
    stops = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    rest = np.int32(bits - np.int32(stops << 23)).view(f32) - ONE
    return f32(stops) + rest * polynomial(_LOG, rest)


@lean_step
def _exp2(stops: f32) -> f32:
    whole = np.floor(stops)
    return polynomial(_EXP, stops - whole) * np.int32(np.int32(np.int32(whole) + 127) << 23).view(f32)


@lean_step
def _pq_to_light(signal: np.ndarray, light: np.ndarray) -> None:
    # Both curves work with how far the signal's root is below 1, since the root itself has too few digits left.
    for x in range(len(signal)):
        stops = _log2(min(max(signal[x], _LEAST_SIGNAL), ONE))
        gap = stops * polynomial(_ROOT_GAP, stops)
        light[x] = max((_SPAN - gap) / (_SPAN + f32(C3) * gap), _LEAST_RATIO)
    for x in range(len(light)):
        light[x] = _log2(light[x]) * f32(1 / M1)
    for x in range(len(light)):
        light[x] = _exp2(light[x])


@lean_step
def _light_to_pq(values: np.ndarray) -> None:
    for x in range(len(values)):
        values[x] = _log2(min(max(values[x], _LEAST_LIGHT), ONE)) * f32(M1)
    for x in range(len(values)):
        power = _exp2(values[x])
        values[x] = _SPAN * (ONE - power) / (ONE + f32(C3) * power)
    for x in range(len(values)):
        values[x] = _exp2(values[x] * polynomial(_STOPS_OF_GAP, values[x]))


@kernel
def light_of_pq(pq: np.ndarray) -> np.ndarray:
    """Convert a PQ picture (3, H, W) to light."""
    light = np.empty_like(pq)
    for channel in range(3):
        for y in range(pq.shape[1]):
            _pq_to_light(pq[channel, y], light[channel, y])
    return light


@kernel
def pq_of_light(light: np.ndarray) -> np.ndarray:
    """Convert a picture's light (3, H, W) to PQ."""
    pq = light.copy()
    for channel in range(3):
        for y in range(pq.shape[1]):
            _light_to_pq(pq[channel, y])
    return pq


@kernel
def pq_lms(pq: np.ndarray, rows: int) -> np.ndarray:
    """Convert the first rows of a PQ BT.2020 picture (3, H, W) to the PQ-coded L, M and S of ICtCp."""
    width = pq.shape[2]
    lms = unset_picture(rows, width)
    light = aligned_rows(3, width)
    for y in range(rows):
        for channel in range(3):
            _pq_to_light(pq[channel, y], light[channel, :width])
        for channel in range(3):
            out = lms[channel, y]
            weights = _TO_LMS[channel]
            for x in range(len(out)):
                out[x] = dot(weights, (light[0, x], light[1, x], light[2, x]))
            _light_to_pq(out)
    return lms


@kernel
def hlg_to_pq(picture: np.ndarray) -> None:
    """Recode an HLG BT.2020 picture (3, H, W) as PQ, in place, as a 1,000-nit display shows it."""
    gains = np.empty(picture.shape[2], f32)
    for y in range(picture.shape[1]):
        for channel in range(3):
            row = picture[channel, y]
            for x in range(len(row)):
                upper = (_exp2((row[x] - f32(HLG_C)) * f32(1 / (HLG_A * np.log(2)))) + f32(HLG_B)) * f32(1 / 12)
                row[x] = row[x] * row[x] * f32(1 / 3) if row[x] <= HALF else upper
        for x in range(len(gains)):
            grey = dot(_LUMINANCE, (picture[0, y, x], picture[1, y, x], picture[2, y, x]))
            gains[x] = _exp2(_log2(max(grey, _LEAST_LIGHT)) * _HLG_EXPONENT) * f32(HLG_DISPLAY_NITS / PQ_PEAK_NITS)
        for channel in range(3):
            row = picture[channel, y]
            for x in range(len(row)):
                row[x] *= gains[x]
            _light_to_pq(row)


def to_nits(pq: np.ndarray) -> np.ndarray:
    """Convert PQ of shape (3, H, W) to nits, of shape (H, W, 3)."""
    return np.moveaxis(light_of_pq(np.require(pq, f32, ["C", "W"])), 0, -1) * f32(PQ_PEAK_NITS)


def from_nits(nits: np.ndarray) -> np.ndarray:
    """Convert nits of shape (H, W, 3) to PQ, of shape (3, H, W)."""
    return pq_of_light(np.ascontiguousarray(np.moveaxis(nits, -1, 0) / PQ_PEAK_NITS, f32))
