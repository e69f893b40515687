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


class Part(NamedTuple):
    """A box in a picture, as left, top, right and bottom, and the width and height that it is scaled to."""

    box: tuple[float, float, float, float]
    size: tuple[int, int]

    def of(self, signal: Signal) -> Signal:
        left, top, right, bottom = self.box
        width, height = self.size
        step = (bottom - top) / height
        reach = 2 * max(step, 1) + 1

        def cropped(rows: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(signal.at(rows + int(top))[:, :, int(left) : int(right)])

        def scaled(rows: np.ndarray) -> np.ndarray:
            start, stop = top + step * rows[0], min(top + step * (rows[-1] + 1), bottom)
            near = np.arange(max(0, math.floor(start - reach)), min(math.ceil(stop + reach), signal.height))
            size, box = (width, int(rows[-1] - rows[0] + 1)), (left, start - near[0], right, stop - near[0])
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
        shift += (scale - 1) * length / 2
        scale, shift = 1.0, round(shift) if abs(shift - round(shift)) < 2 * _WHOLE_PIXEL else shift
    pixel = max(1, 1 / scale)
    ends: list[tuple[float, int, int, int, int, int]] = []
    for end, inward in enumerate((1, -1)):
        # All places are in the reference's pixels.
        own_edge, own_picture = ((each - shift) / scale for each in (end * own_length, own_inside[end]))
        edge, picture = end * length, inside[end]
        bars = abs(end * own_length - own_inside[end]), abs(edge - picture)
        lacking = inward * (own_picture - picture)
        if abs(lacking) <= pixel * (_SAME_EDGE_OF_A_BAR if any(bars) else _SAME_EDGE):
            lacking = 0
        if not lacking and abs(own_edge - edge) <= pixel * _SAME_EDGE:
            ends.append((end * own_length, edge, 0, 0, 0, 0))
            continue
        common = inward * math.ceil(max(inward * own_picture - _SAME_EDGE * pixel, inward * picture))
        own_common = scale * common + shift
        nearest = round(own_common) if abs(own_common - round(own_common)) < _WHOLE_PIXEL else own_common
        is_own_edge = abs(own_common - own_inside[end]) <= _SAME_EDGE * pixel * scale
        crops = max(0, round(lacking)), max(0, round(-lacking * scale))
        ends.append((own_inside[end] if is_own_edge else nearest, common, *bars, *crops))
    own_common_ends, common_ends, own_bars, other_bars, own_crop, crop = zip(*ends, strict=True)
    return Side(own_common_ends, own_bars, own_crop), Side(common_ends, other_bars, crop)
