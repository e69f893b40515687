"""Lambertian photometric stereo, weighted by variance (the paper's section 3.2), and height from normals.

Directions have x to the right, y up and z toward the camera. Row 0 of a picture is its top.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from hdrtv.derender.estimate import ColorEstimate

MIN_SPREAD = 0.02  # The lights' least singular value, as a share of their greatest.
MODEL_ERROR = 0.05  # No surface is quite Lambertian. This share of a pixel's mean level is added as noise.
MAX_SLOPE = 8.0
_PIXELS_AT_ONCE = 1 << 16


class Surface(NamedTuple):
    """The shape and colour that photometric stereo finds. All three arrays are zero outside the mask."""

    normals: np.ndarray  # (H, W, 3), of unit length.
    albedo: np.ndarray  # (H, W, 3)
    height: np.ndarray  # (H, W), in pixels, with its lowest point at zero.


def are_coplanar(lights: np.ndarray) -> bool:
    spreads = np.linalg.svd(lights, compute_uv=False)
    return len(spreads) < 3 or bool(spreads[2] <= MIN_SPREAD * spreads[0])


def surface(
    pictures: Sequence[np.ndarray],
    derender: Callable[[np.ndarray], ColorEstimate],
    lights: np.ndarray,
    mask: np.ndarray,
) -> Surface:
    """Recover a surface from one picture of codes (H, W, 3) for each light (N, 3).

    With equal variances this is plain least squares.
    """
    normals, albedo = np.zeros((2, *mask.shape, 3), np.float32)
    inside = np.argwhere(mask)
    for start in range(0, len(inside), _PIXELS_AT_ONCE):
        at = tuple(inside[start : start + _PIXELS_AT_ONCE].T)
        estimates = [derender(picture[at]) for picture in pictures]
        mean, variance = (np.stack(parts, 1).astype(float) for parts in zip(*estimates, strict=True))
        normals[at], albedo[at] = _solve(mean, variance, lights)
    return Surface(normals, albedo, integrate(normals, mask))


def _solve(mean: np.ndarray, variance: np.ndarray, lights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve equation 5 for normals and albedo, from estimates (pixels, lights, 3).

    Normals come from the sum of the channels. Lights behind the surface are then dropped.
    """
    weights = 1 / (variance + (MODEL_ERROR * np.median(mean, 1, keepdims=True)) ** 2 + 1e-30)
    weights /= weights.max((1, 2), keepdims=True)
    outer = np.einsum("li,lj->lij", lights, lights)
    lit = np.ones(mean.shape[:2])
    grey_weights = 1 / (1 / weights).sum(-1)
    for _ in range(3):
        own = grey_weights * lit
        system = np.tensordot(own, outer, 1)
        system += 1e-9 * np.trace(system, axis1=1, axis2=2)[:, None, None] * np.eye(3)
        scaled = np.linalg.solve(system, ((own * mean.sum(-1)) @ lights)[..., None])[..., 0]
        facing = scaled @ lights.T > 0
        lit = np.where(facing | (facing.sum(1, keepdims=True) < 4), 1, 1e-6)
    lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
    normals = np.where(lengths > 0, scaled / lengths.clip(1e-30), (0, 0, 1))
    shading = (normals @ lights.T).clip(0)[..., None]
    return normals, (weights * shading * mean).sum(1) / (weights * shading**2).sum(1).clip(1e-30)


def integrate(normals: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Find height from normals, by Frankot and Chellappa's projection on integrable slopes.

    Cosines are the basis, so that edges do not wrap.
    """
    facing = normals[..., 2].clip(1 / MAX_SLOPE)
    down = normals[..., 1] / facing * mask
    across = -normals[..., 0] / facing * mask
    divergence = np.diff((down[1:] + down[:-1]) / 2, axis=0, prepend=0, append=0)
    divergence += np.diff((across[:, 1:] + across[:, :-1]) / 2, axis=1, prepend=0, append=0)
    rows, columns = (2 * np.cos(np.pi * np.arange(side) / side) - 2 for side in mask.shape)
    eigenvalues = np.add.outer(rows, columns)
    eigenvalues[0, 0] = np.inf  # The mean height is unknown.
    height = fft.idctn(fft.dctn(divergence) / eigenvalues)
    return ((height - height[mask].min()) * mask).astype(np.float32)
