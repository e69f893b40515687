"""The part of the picture that a conversion and its reference both show, and how they differ around it."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from hdrtv.metrics.signal import Signal

if TYPE_CHECKING:
    from hdrtv.metrics.registration import Axis, Span

_SAME_EDGE = 0.5  # In the coarser picture's pixels.
_SAME_EDGE_OF_A_BAR = 1.6  # Scaling blurs the edge of a bar.
_WHOLE_PIXEL = 0.15


class Area(NamedTuple):
    """A box in a picture, as left, top, right and bottom, and the width and height that it is scaled to."""

    box: tuple[float, float, float, float]
    size: tuple[int, int]

    def of(self, signal: Signal) -> Signal:
        """Cut this area out of a picture, and scale it. Only the rows that are asked for are worked on."""
        left, top, right, bottom = self.box
        width, height = self.size
        step = (bottom - top) / height
        reach = 2 * max(step, 1) + 1

        def cropped(rows: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(signal.at(rows + int(top))[:, :, int(left) : int(right)])

        def scaled(rows: np.ndarray) -> np.ndarray:
            start = top + step * rows[0]
            stop = min(top + step * (rows[-1] + 1), bottom)
            near = np.arange(max(0, math.floor(start - reach)), min(math.ceil(stop + reach), signal.height))
            size = width, int(rows[-1] - rows[0] + 1)
            box = left, start - near[0], right, stop - near[0]
            planes = [Image.fromarray(each).resize(size, Image.Resampling.BICUBIC, box) for each in signal.at(near)]
            return np.stack([np.asarray(each)[rows - rows[0]] for each in planes]).clip(0, 1)

        is_a_crop = self.box == (int(left), int(top), int(left) + width, int(top) + height)
        return Signal(width, height, cropped if is_a_crop else scaled)


class Side(NamedTuple):
    """One picture along one axis. Each pair is for the start and the end."""

    common: tuple[float, float]
    bars: tuple[int, int]  # Black bars that the other picture does not have just so, in this one's pixels.
    crop: tuple[int, int]  # What it lacks of the other's picture, in the other's pixels.


def sides_along(axis: "Axis", own_inside: "Span", own_length: int, inside: "Span", length: int) -> tuple[Side, Side]:
    """Describe the conversion and then the reference along an axis, from their spans inside any bars."""
    scale = axis.scale * own_length / length
    shift = axis.shift * own_length
    if abs(scale - 1) * length < 2 * _SAME_EDGE:
        shift = _snapped(shift + (scale - 1) * length / 2, 2 * _WHOLE_PIXEL)
        scale = 1.0
    start = _edges(scale, shift, 1, 0, own_inside[0], 0, inside[0])
    end = _edges(scale, shift, -1, own_length, own_inside[1], length, inside[1])
    own, reference = (
        Side((first.common, last.common), (first.bar, last.bar), (first.crop, last.crop))
        for first, last in zip(start, end, strict=True)
    )
    return own, reference


class _Edge(NamedTuple):
    """One end of a `Side`."""

    common: float
    bar: int = 0
    crop: int = 0


def _edges(
    scale: float, shift: float, inward: int, own_frame: int, own_picture: int, frame: int, picture: int
) -> tuple[_Edge, _Edge]:
    """Describe the conversion and then the reference at one end of an axis, from which `inward` points.

    Each is given by where its frame ends and where its picture does, inside any bar. A place in the reference is at
    `scale * place + shift` in the conversion.
    """
    pixel = max(1, 1 / scale)  # The coarser picture's, in the reference's pixels, as are the next two.
    frame_gap = (own_frame - shift) / scale - frame
    own_place = (own_picture - shift) / scale
    own_bar = abs(own_frame - own_picture)
    bar = abs(frame - picture)
    lacking = inward * (own_place - picture)
    if abs(lacking) <= pixel * (_SAME_EDGE_OF_A_BAR if own_bar or bar else _SAME_EDGE):
        lacking = 0
    if not lacking and abs(frame_gap) <= pixel * _SAME_EDGE:
        return _Edge(own_frame), _Edge(frame)
    common = inward * math.ceil(max(inward * own_place - _SAME_EDGE * pixel, inward * picture))
    own_common = scale * common + shift
    is_own_edge = abs(own_common - own_picture) <= _SAME_EDGE * pixel * scale
    own_common = own_picture if is_own_edge else _snapped(own_common, _WHOLE_PIXEL)
    return _Edge(own_common, own_bar, max(0, round(lacking))), _Edge(common, bar, max(0, round(-lacking * scale)))


def _snapped(place: float, reach: float) -> float:
    """Round a place to a whole pixel if it is within reach of one."""
    return round(place) if abs(place - round(place)) < reach else place
