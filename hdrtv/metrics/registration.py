"""Finding where one picture lies in another that was scaled, cropped or padded, whatever their grades.

Pictures here are luma planes (H, W), on the scale of Delta E ITP.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import affine_transform, gaussian_filter

_BLACK = 6  # A line of a black bar is darker than this on average, even after coding.
_SEARCH_WIDTH = 64
_SEARCH_SCALES = 1.06 ** np.arange(-12, 13)  # Either picture may show as little as half of the other, each way.
_STARTS = 4
_STEPS = 12
_DETAIL_PIXELS = 3.0
_MARGIN = 2
_LEAST_PIXELS = 64

Span = tuple[int, int]


class Axis(NamedTuple):
    """Along one axis, a place in the reference is at `scale * place + shift` in the other. Both count from 0 to 1."""

    scale: float
    shift: float

    @classmethod
    def joining(cls, own: Sequence[float], reference: Sequence[float]) -> "Axis":
        scale = (own[1] - own[0]) / (reference[1] - reference[0])
        return cls(scale, own[0] - scale * reference[0])


Placing = tuple[Axis, Axis]  # Down, and across.
IN_PLACE: Placing = (Axis(1, 0), Axis(1, 0))


def inside_bars(pictures: Sequence[np.ndarray]) -> list[Span]:
    """Find the rows, and then the columns, that are left without the black bars that all the pictures have."""
    spans = []
    for axis in (1, 0):
        levels = np.max([each.mean(axis) for each in pictures], 0)
        lit = np.flatnonzero(levels > _BLACK)
        spans.append((int(lit[0]), int(lit[-1]) + 1) if len(lit) else (0, len(levels)))
    return spans


def _resized(plane: np.ndarray, shape: Sequence[float]) -> np.ndarray:
    size = max(1, round(shape[1])), max(1, round(shape[0]))
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))


class ActivePicture:
    """A picture inside its black bars."""

    def __init__(self, plane: np.ndarray, inside: Sequence[Span]) -> None:
        self.plane = plane[slice(*inside[0]), slice(*inside[1])]
        self.spans = np.array(inside) / np.array(plane.shape)[:, None]

    def detail(self, shape: Sequence[float]) -> np.ndarray:
        """Give its detail at some size, relative to how much there is nearby, which a tone curve hardly changes."""
        plane = gaussian_filter(_resized(self.plane, shape), 0.7)
        detail = plane - gaussian_filter(plane, _DETAIL_PIXELS)
        energy = gaussian_filter(detail**2, _DETAIL_PIXELS)
        return detail / np.sqrt(energy + 0.1 * energy.mean() + 0.01)


def placed(own: np.ndarray, placing: Placing, shape: Sequence[int]) -> np.ndarray:
    """Resample a picture to a reference of some shape. Where it has nothing, the result is NaN."""
    scales = np.array([axis.scale for axis in placing]) * own.shape / shape
    offsets = np.array([axis.shift for axis in placing]) * own.shape + scales / 2 - 0.5
    return affine_transform(own, scales, offsets, tuple(shape), order=1, cval=np.nan)


class Fit:
    """Placings of one picture on its reference. Inside, they are between the parts without bars."""

    def __init__(self, own: ActivePicture, reference: ActivePicture) -> None:
        self._own = own
        self._reference = reference

    @property
    def plain(self) -> Placing:
        """The placing that lays the one picture on the other, without their bars."""
        return self._outer(IN_PLACE)

    def searched(self) -> Placing:
        """Try all scales and shifts on small pictures, and refine the best."""
        shape = self._shape(_SEARCH_WIDTH)
        reference = self._reference.detail(shape)
        padded = [3 * side for side in shape]
        spectrum = np.fft.rfft2(reference, padded).conj()
        found = []
        for scales in product(_SEARCH_SCALES, repeat=2):
            own = self._own.detail([side * scale for side, scale in zip(shape, scales, strict=True)])
            matches = np.fft.irfft2(np.fft.rfft2(own, padded) * spectrum, padded)
            shifts = np.unravel_index(matches.argmax(), matches.shape)
            down, across = (
                Axis(side / own_side, ((shift + side) % (3 * side) - side) / own_side)
                for side, own_side, shift in zip(shape, own.shape, shifts, strict=True)
            )
            found.append((matches.max() / np.sqrt(np.square(own).sum() + 1e-9), (down, across)))
        starts = (self._outer(placing) for _, placing in sorted(found, reverse=True)[:_STARTS])
        refined = (self.refined(each, 2 * _SEARCH_WIDTH) for each in (self.plain, *starts))
        return max(refined, key=lambda each: self.likeness(each, 2 * _SEARCH_WIDTH))

    def refined(self, placing: Placing, width: int, first_width: int = _SEARCH_WIDTH) -> Placing:
        """Improve a placing by the method of Lucas and Kanade, on ever larger pictures up to this width."""
        inner = self._inner(placing)
        for size in [first_width << step for step in range(6) if first_width << step < 0.7 * width] + [width]:
            own, reference = self._details(inner, size)
            for _ in range(_STEPS):
                inner, moved_pixels = _stepped(own, reference, inner)
                if moved_pixels < 0.005:
                    break
        return self._outer(inner)

    def likeness(self, placing: Placing, width: int) -> float:
        """Give the correlation of the pictures' detail under a placing, or 0 if they have too little in common."""
        inner = self._inner(placing)
        own, reference = self._details(inner, width)
        moved = placed(own, inner, reference.shape)
        common = np.isfinite(moved)
        first = moved[common]
        second = reference[common]
        energy = np.sqrt(np.square(first).sum() * np.square(second).sum())
        return float((first * second).sum() / (energy + 1)) if common.mean() > 0.15 else 0.0

    def _shape(self, width: int) -> tuple[int, int]:
        height, own_width = self._reference.plane.shape
        share = min(1, width / max(height, own_width))
        return max(1, round(height * share)), max(1, round(own_width * share))

    def _details(self, inner: Placing, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Give both pictures' detail with pixels of one size, which is no finer than either has."""
        scales = np.array([axis.scale for axis in inner]).clip(0.25, 4)
        shape = self._shape(min(width, round(max(scales * self._own.plane.shape))))
        return self._own.detail(shape / scales), self._reference.detail(shape)

    def _outer(self, inner: Placing) -> Placing:
        down, across = (
            Axis.joining(own[0] + np.ptp(own) * (axis.shift + axis.scale * np.arange(2)), reference)
            for axis, own, reference in zip(inner, self._own.spans, self._reference.spans, strict=True)
        )
        return down, across

    def _inner(self, outer: Placing) -> Placing:
        down, across = (
            Axis.joining((axis.shift + axis.scale * reference - own[0]) / np.ptp(own), (0, 1))
            for axis, own, reference in zip(outer, self._own.spans, self._reference.spans, strict=True)
        )
        return down, across


def _stepped(own: np.ndarray, reference: np.ndarray, placing: Placing) -> tuple[Placing, float]:
    """Take one step of least squares. Give the better placing, and how far it moved any pixel."""
    if min(reference.shape) <= 4 * _MARGIN:
        return placing, 0
    moved = placed(own, placing, reference.shape)
    down, across = np.gradient((moved + reference) / 2)
    rows, columns = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in reference.shape)
    terms = np.stack([down * rows[:, None], down, across * columns, across, reference - moved])
    terms = terms[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN].reshape(5, -1)
    terms = terms[:, np.isfinite(terms[0] + terms[2])].astype(float)
    if terms.shape[1] < _LEAST_PIXELS:
        return placing, 0
    products = terms @ terms.T
    steps = np.linalg.solve(products[:4, :4] + 0.01 * np.eye(4), products[:4, 4]).reshape(2, 2)
    first, second = (
        Axis(axis.scale * (1 + stretch / side), axis.shift + axis.scale * shift / side)
        for axis, side, (stretch, shift) in zip(placing, reference.shape, steps.clip(-3, 3), strict=True)
    )
    return (first, second), float(np.abs([steps[:, 1], steps.sum(1)]).max())
