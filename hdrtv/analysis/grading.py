"""How one frame is graded, where that differs from the programme."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hdrtv.analysis.sizes import sketch_size
from hdrtv.frames import FrameFormat
from hdrtv.models.highlights import REGION_CELL
from hdrtv.models.table import Baked

Changes = Mapping[str, object]  # Picture options, such as {"strength": 0.5}.


class Rectangle(NamedTuple):
    """A rectangle in a picture, measured in shares of the picture's width and height."""

    left: float
    top: float
    width: float
    height: float


Protect = tuple[tuple[Rectangle, float], ...]


class Layer(NamedTuple):
    changes: Changes
    weight: float = 1.0
    is_leaving: bool = False  # Whether the weight is falling, as in a dissolve out of this layer.

    def has(self, point: float) -> bool:
        """Tell whether this layer covers a point of the range from 0 to 1, of which its weight is the share.

        A layer that comes in takes the part that a leaving one gave up.
        """
        return point > 1 - self.weight if self.is_leaving else point < self.weight


class Grading(NamedTuple):
    """Changes that lie over one another, and rectangles to treat as graphics. Each has a weight from 0 to 1."""

    layers: tuple[Layer, ...] = ()
    protect: Protect = ()

    def mixture(self) -> list[tuple[dict[str, object], float]]:
        """List the whole sets of changes whose pictures are to be mixed, with their shares, largest first."""
        edges = {round(1 - each.weight if each.is_leaving else each.weight, 9) for each in self.layers}
        parts = []
        for low, high in pairwise(sorted({0.0, 1.0, *edges})):
            own = [each.changes for each in self.layers if each.has((low + high) / 2)]
            parts.append(({name: value for changes in own for name, value in changes.items()}, high - low))
        return sorted(parts, key=lambda each: -each[1])


class Graded(NamedTuple):
    """All that an engine is told of one frame's grade."""

    baked: Baked
    for_line_up: Callable[[], Baked]  # The table for colour bars, which is seldom worth baking.
    protect: Protect = ()


def with_rectangles(regions: np.ndarray, protect: Protect, format: FrameFormat) -> np.ndarray:
    """Add the protected rectangles to a frame's regions."""
    place = REGION_CELL * sketch_size(format).factor
    held = np.zeros_like(regions)
    for (left, top, width, height), weight in protect:
        # Regions are interpolated, so it takes half a place more to cover the rectangle's own edge.
        rows, columns = (
            slice(max(0, math.floor(start * side - 0.5)), math.ceil((start + length) * side + 0.5))
            for start, length, side in ((top, height, format.height / place), (left, width, format.width / place))
        )
        held[rows, columns] += np.float32(weight)  # Weights add, so a place stays held through a dissolve.
    return regions + held.clip(0, 1) * (1 - regions)
