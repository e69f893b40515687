"""SR-SIM (Zhang and Li, 2012): likeness of gradients and of spectral-residual saliency, weighted by that saliency.

Where the paper leaves borders and rounding open, this agrees with piq, which follows the authors' MATLAB code.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hdrtv.compiled.jit import kernel
from hdrtv.metrics.signal import add_luma

_LUMA = 255 * np.array([0.299, 0.587, 0.114], np.float32)
_SALIENCY_SCALE = 0.25
_BLUR_TAPS = 10
_BLUR_SIGMA = 3.8
_SALIENCY_CONSTANT = 0.40
_GRADIENT_CONSTANT = 225.0
_TINY = 1e-12


class Features(NamedTuple):
    saliency: np.ndarray
    gradient: np.ndarray


class ShrunkLuma:
    """A picture's luma in 0..255, box-filtered strip by strip so that its shorter side is about 256."""

    def __init__(self, width: int, height: int) -> None:
        self._size = width, height
        self._factor = max(1, round(min(width, height) / 256))
        self._before = (self._factor - 1) // 2  # The picture is padded with black, by so much at the top and the left.
        self._sums = np.zeros((height // self._factor + 2, width), np.float32)

    def add(self, strip: np.ndarray, rows: np.ndarray) -> None:
        add_luma(strip, _LUMA, (rows + self._before) // self._factor, self._sums)

    def features(self) -> Features | None:
        """Give what SR-SIM compares, or None if the picture is too small for the saliency's blur."""
        if min(self._size) * _SALIENCY_SCALE < _BLUR_TAPS:
            return None
        width, height = (-(-side // self._factor) for side in self._size)
        luma = _boxed(self._sums[:height], self._factor, self._before, width)
        return Features(_saliency(luma[1:-1, 1:-1]), _gradient(luma))


@kernel
def _boxed(sums: np.ndarray, factor: int, before: int, width: int) -> np.ndarray:
    """Finish the box filter along the rows, and give the result a black border."""
    luma = np.zeros((len(sums) + 2, width + 2), np.float32)
    for y in range(len(sums)):
        out = luma[y + 1, 1:-1]
        for column in range(factor):
            first = int(column < before)
            part = sums[y, first * factor + column - before :: factor][: width - first]
            for x in range(len(part)):
                out[first + x] += part[x] * np.float32(1 / factor**2)
    return luma


def sr_sim(first: Features, second: Features) -> float:
    likeness = _likeness(first.saliency, second.saliency, _SALIENCY_CONSTANT)
    likeness *= np.sqrt(_likeness(first.gradient, second.gradient, _GRADIENT_CONSTANT))
    weights = np.maximum(first.saliency, second.saliency) + _TINY  # Blank pictures have no saliency at all.
    return float((likeness * weights).sum() / weights.sum())


def _likeness(first: np.ndarray, second: np.ndarray, constant: float) -> np.ndarray:
    return (2 * first * second + constant) / (first * first + second * second + constant)


@kernel
def _gradient(luma: np.ndarray) -> np.ndarray:
    """Give the magnitude of the gradient inside a picture's border, by Scharr's operator."""
    side = np.float32(3 / 16)
    middle = np.float32(10 / 16)
    out = np.empty((len(luma) - 2, luma.shape[1] - 2), np.float32)
    for y in range(len(out)):
        up = luma[y]
        here = luma[y + 1]
        down = luma[y + 2]
        for x in range(out.shape[1]):
            across = side * (up[x + 2] - up[x] + down[x + 2] - down[x]) + middle * (here[x + 2] - here[x])
            along = side * (down[x] - up[x] + down[x + 2] - up[x + 2]) + middle * (down[x + 1] - up[x + 1])
            out[y, x] = np.sqrt(across * across + along * along)
    return out


def _saliency(luma: np.ndarray) -> np.ndarray:
    (shrink_y, blur_y, enlarge_y), (shrink_x, blur_x, enlarge_x) = map(_filters, luma.shape)
    spectrum = np.fft.fft2(_filtered(luma, shrink_y, shrink_x).astype(float))
    log_amplitude = np.log(np.abs(spectrum) + _TINY)
    padded = np.pad(log_amplitude, 1, "edge")
    down = padded[:-2] + padded[1:-1] + padded[2:]
    trend = (down[:, :-2] + down[:, 1:-1] + down[:, 2:]) / 9
    residual = np.fft.ifft2((spectrum + _TINY * (spectrum == 0)) * np.exp(-trend))
    saliency = _filtered(np.abs(residual) ** 2, blur_y, blur_x)
    return _filtered((saliency - saliency.min()) / (np.ptp(saliency) + _TINY), enlarge_y, enlarge_x)


def _filtered(plane: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Compute `down @ plane @ across.T` without BLAS.

    BLAS would wait for threads of its own, which find every core busy with a frame.
    """
    if len(down) > len(plane):  # Transposing is slow, so it is done where the picture is smaller.
        return _banded_product(down, _banded_product(across, plane.T.astype(np.float32, "C")).T.copy())
    return _banded_product(across, _banded_product(down, plane.astype(np.float32, "C")).T.copy()).T


@kernel
def _banded_product(weights: np.ndarray, plane: np.ndarray) -> np.ndarray:
    product = np.zeros((len(weights), plane.shape[1]), np.float32)
    for y in range(len(weights)):
        for source in range(len(plane)):
            weight = np.float32(weights[y, source])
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
