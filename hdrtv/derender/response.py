"""Cameras for when there is no calibration: the sRGB curve, or a curve for each channel recovered from a stack."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from hdrtv.color.lut import grid
from hdrtv.color.transfer import srgb_to_linear
from hdrtv.derender.baseline import fit_baseline
from hdrtv.derender.camera import AXIS, Camera, from_nodes
from hdrtv.derender.estimate import ColorEstimate

_ASSUMED_ERROR = 2 / 255  # In codes.
_KNOTS = np.linspace(0, 1, 33)
# Widely spaced exposures cannot tell a smooth curve from one in steps. Near black, though, real curves do bend sharply.
_STIFFNESS = 2 * _KNOTS[1:-1].clip(0, 0.3) ** 1.3 / 0.3**1.3


def srgb_camera() -> Camera:
    return _from_curves(srgb_to_linear(AXIS)[:, None].repeat(3, 1), "srgb")


def self_calibrated(samples: np.ndarray, seconds: Sequence[float]) -> Camera:
    """Recover a camera from a still scene's codes (exposures, pixels, 3) in 0..1, by Debevec and Malik's constraint.

    The unknown is the logarithm of the curve's ratio to sRGB's, so where the stack says nothing, it goes on as sRGB.
    """
    order = np.argsort(seconds)
    steps = np.diff(np.log(seconds)[order]).repeat(samples.shape[1])
    bending = np.diff(np.eye(len(_KNOTS)), 2, axis=0) * _STIFFNESS[:, None]
    curves = []
    for codes in np.moveaxis(samples[order], -1, 0):
        shorter = codes[:-1].ravel()
        longer = codes[1:].ravel()
        weights = np.minimum(_exposure_weights(shorter), _exposure_weights(longer))
        design = _hat_basis(longer) - _hat_basis(shorter)
        target = steps - np.log(srgb_to_linear(longer).clip(1e-5) / srgb_to_linear(shorter).clip(1e-5))
        robust = weights
        for _ in range(4):  # Reweighted, for whatever moved between exposures.
            scaled = design * robust[:, None] / max(robust.sum(), 1e-9)
            normal = scaled.T @ design + bending.T @ bending + 1e-7 * np.eye(len(_KNOTS))
            solution = np.linalg.solve(normal, scaled.T @ target)
            robust = weights / (1 + ((design @ solution - target) / 0.2) ** 2)
        ratio = np.exp(np.interp(AXIS, _KNOTS, solution - solution[len(_KNOTS) // 2]))
        curves.append(isotonic_regression(srgb_to_linear(AXIS) * ratio).x)
    return _from_curves(np.transpose(curves), "auto")


def _exposure_weights(codes: np.ndarray) -> np.ndarray:
    return (np.minimum(codes - 0.02, 0.98 - codes) * 5).clip(0, 1) ** 2


def _hat_basis(codes: np.ndarray) -> np.ndarray:
    return (1 - np.abs(codes[:, None] - _KNOTS) / _KNOTS[1]).clip(0)


def _from_curves(curves: np.ndarray, name: str) -> Camera:
    """Build a camera from the light (side, 3) at each code of `AXIS`. Errors are assumed, and grow toward clipping."""
    clipping = ((AXIS - 0.9) / 0.1).clip(0)[:, None] ** 2
    errors = _ASSUMED_ERROR * np.gradient(curves, AXIS, axis=0) + (0.02 + clipping) * curves
    places = grid(np.arange(len(AXIS)))
    mean, deviation = (np.take_along_axis(each, places, 0) for each in (curves, errors))
    return from_nodes(ColorEstimate(mean, deviation**2), fit_baseline(grid(AXIS)[::7], mean[::7]), {"source": name})
