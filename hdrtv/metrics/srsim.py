"""SR-SIM (Zhang and Li, 2012): likeness of gradients and of spectral-residual saliency, weighted by that saliency.

Where the paper leaves borders and rounding open, this agrees with piq, which follows the authors' MATLAB code.
"""

import math
from functools import lru_cache

import numpy as np

from hdrtv.compiled.jit import kernel
from hdrtv.metrics.signal import luma_strips

_LUMA = 255 * np.array([0.299, 0.587, 0.114])
_SALIENCY_SCALE = 0.25
_BLUR_TAPS = 10
_BLUR_SIGMA = 3.8
_SALIENCY_CONSTANT = 0.40
_GRADIENT_CONSTANT = 225.0
_TINY = 1e-12


def sr_sim(first: np.ndarray, second: np.ndarray) -> float | None:
    """Measure SR-SIM of two pictures (3, H, W) in 0..1, or give None if they are too small for the saliency's blur."""
    if min(first.shape[1:]) * _SALIENCY_SCALE < _BLUR_TAPS:
        return None
    lumas = [_shrunk_luma(picture) for picture in (first, second)]
    saliencies = [_saliency(luma) for luma in lumas]
    gradients = [_gradient(luma) for luma in lumas]
    likeness = _likeness(saliencies, _SALIENCY_CONSTANT) * np.sqrt(_likeness(gradients, _GRADIENT_CONSTANT))
    weights = np.maximum(saliencies[0], saliencies[1]) + _TINY  # Blank pictures have no saliency at all.
    return float((likeness * weights).sum() / weights.sum())


def _likeness(pair: list[np.ndarray], constant: float) -> np.ndarray:
    return (2 * pair[0] * pair[1] + constant) / (pair[0] ** 2 + pair[1] ** 2 + constant)


def _shrunk_luma(picture: np.ndarray) -> np.ndarray:
    """Give a picture's luma in 0..255, box-filtered so that its shorter side is about 256."""
    factor = max(1, round(min(picture.shape[1:]) / 256))
    before = (factor - 1) // 2  # The picture is padded with black, by so much at the top and the left.
    height, width = ((side + factor - 1) // factor for side in picture.shape[1:])
    strips = luma_strips(picture, _LUMA, (np.arange(picture.shape[1]) + before) // factor)[:height]
    padded = np.pad(strips, ((0, 0), (before, factor)))
    return np.sum([padded[:, column::factor][:, :width] for column in range(factor)], 0) / factor**2


def _gradient(luma: np.ndarray) -> np.ndarray:
    """Give the magnitude of the gradient, by Scharr's operator."""

    def across(plane: np.ndarray) -> np.ndarray:
        step = plane[:, 2:] - plane[:, :-2]
        return (3 * (step[:-2] + step[2:]) + 10 * step[1:-1]) / 16

    padded = np.pad(luma, 1)
    return np.hypot(across(padded), across(padded.T).T)


def _saliency(luma: np.ndarray) -> np.ndarray:
    (shrink_y, blur_y, enlarge_y), (shrink_x, blur_x, enlarge_x) = map(_filters, luma.shape)
    spectrum = np.fft.fft2(_filtered(luma, shrink_y, shrink_x))
    log_amplitude = np.log(np.abs(spectrum) + _TINY)
    trend = np.lib.stride_tricks.sliding_window_view(np.pad(log_amplitude, 1, "edge"), (3, 3)).mean((2, 3))
    residual = np.fft.ifft2(np.exp(log_amplitude - trend + 1j * np.angle(spectrum)))
    saliency = _filtered(np.abs(residual) ** 2, blur_y, blur_x)
    return _filtered((saliency - saliency.min()) / (np.ptp(saliency) + _TINY), enlarge_y, enlarge_x)


def _filtered(plane: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Compute `down @ plane @ across.T` without BLAS.

    BLAS would wait for threads of its own, which find every core busy with a frame.
    """
    return _banded_product(across, np.ascontiguousarray(_banded_product(down, np.ascontiguousarray(plane)).T)).T


@kernel
def _banded_product(weights: np.ndarray, plane: np.ndarray) -> np.ndarray:
    product = np.zeros((len(weights), plane.shape[1]))
    for y in range(len(weights)):
        for source in range(len(plane)):
            weight = weights[y, source]
            for x in range(plane.shape[1] if weight else 0):
                product[y, x] += weight * plane[source, x]
    return product


@lru_cache(8)
def _filters(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along one axis, the matrices that shrink a picture, blur its saliency, and enlarge that again."""
    small = math.ceil(length * _SALIENCY_SCALE)
    distance = np.arange(small) - np.arange(small)[:, None] - 0.5  # An even filter is half a sample off centre.
    blur = np.exp(-0.5 * (distance / _BLUR_SIGMA) ** 2) * (np.abs(distance) < _BLUR_TAPS / 2)
    return _bicubic(length, small, _SALIENCY_SCALE), blur, _bicubic(small, length, length / small)


def _bicubic(count: int, new_count: int, scale: float) -> np.ndarray:
    """Build the matrix of MATLAB's imresize: Keys's cubic, widened when shrinking, over mirrored borders."""
    sources = np.arange(-count, 2 * count)
    x = np.abs((np.arange(new_count)[:, None] + 0.5) / scale - 0.5 - sources) * min(scale, 1)
    weights = np.where(x <= 1, (1.5 * x - 2.5) * x * x + 1, np.where(x < 2, ((2.5 - 0.5 * x) * x - 4) * x + 2, 0))
    before, inside, after = np.split(weights / weights.sum(1, keepdims=True), 3, 1)
    return before[:, ::-1] + inside + after[:, ::-1]
