"""The PQ and HLG curves for whole pictures, in float32. Light is given as a share of PQ's 10,000 nits.

They are polynomials, which vectorise where `pow` and tables do not. A PQ signal comes back from light within 3e-6.
"""

from collections.abc import Callable

import numpy as np

from hdrtv.color.ictcp import RGB_TO_LMS
from hdrtv.color.spec import HLG_DISPLAY_NITS, PQ_PEAK_NITS
from hdrtv.color.transfer import hlg_system_gamma, hlg_to_scene
from hdrtv.compiled.jit import kernel, lean_step
from hdrtv.compiled.rows import HALF, LUMINANCE, ZERO, aligned_rows, dot, f32, polynomial, unit, unset_picture


def fitted(function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int) -> tuple[f32, ...]:
    """Give the polynomial that meets a function at Chebyshev's points between two values, highest power first."""
    points = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    return tuple(np.polyfit(points, function(points), degree).astype(f32))


def _ratio(above: tuple[float, ...], below: tuple[float, ...]) -> tuple[tuple[f32, ...], tuple[f32, ...]]:
    return tuple(map(f32, above)), tuple(map(f32, below))


# The fourth root of light and the square root of PQ are nearly in proportion. Each is a ratio of polynomials of the
# other, fitted to ST 2084 by least squares in PQ. The highest power is first.
_LIGHT_OF_PQ = _ratio(
    (-1.5908316, -3.7653165, 20.403095, 8.06888, 0.35207224, -1.817686e-04),
    (78.69687, -217.69032, 119.39257, 42.068558, 1.0),
)
_PQ_OF_LIGHT = _ratio(
    (15.6785145, 2694.9753, 2916.8142, 453.78445, 2.4445994, 0.0011420322),
    (2059.3523, 3032.6091, 919.2244, 71.51158, 1.0),
)
_HLG_SCENE = fitted(lambda above: hlg_to_scene(above + 0.75), -0.25, 0.25, 8)
# The display's gain is smooth in the sixteenth root of scene luminance. Both variables are centred.
_HLG_EXPONENT = hlg_system_gamma(HLG_DISPLAY_NITS) - 1
_HLG_GAIN = fitted(lambda root: HLG_DISPLAY_NITS / PQ_PEAK_NITS * (root + 0.6) ** (16 * _HLG_EXPONENT), -0.5, 0.4, 7)
_TO_LMS = tuple(map(tuple, RGB_TO_LMS.astype(f32)))


@lean_step
def _pq_to_light(signal: np.ndarray, light: np.ndarray) -> None:
    for x in range(len(signal)):
        root = np.sqrt(unit(signal[x]))
        fourth_root = max(polynomial(_LIGHT_OF_PQ[0], root) / polynomial(_LIGHT_OF_PQ[1], root), ZERO)
        light[x] = (fourth_root * fourth_root) * (fourth_root * fourth_root)


@lean_step
def _light_to_pq(values: np.ndarray) -> None:
    for x in range(len(values)):
        fourth_root = np.sqrt(np.sqrt(unit(values[x])))
        root = polynomial(_PQ_OF_LIGHT[0], fourth_root) / polynomial(_PQ_OF_LIGHT[1], fourth_root)
        values[x] = root * root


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
                upper = polynomial(_HLG_SCENE, row[x] - f32(0.75))
                row[x] = row[x] * row[x] * f32(1 / 3) if row[x] <= HALF else upper
        for x in range(len(gains)):
            grey = dot(LUMINANCE, (picture[0, y, x], picture[1, y, x], picture[2, y, x]))
            gains[x] = polynomial(_HLG_GAIN, np.sqrt(np.sqrt(np.sqrt(np.sqrt(grey)))) - f32(0.6))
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
