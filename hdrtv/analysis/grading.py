"""How one frame is graded, where that differs from the programme."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hdrtv.analysis.sizes import sketch_size
from hdrtv.frames import FrameFormat
from hdrtv.models.highlights import REGION_CELL
from hdrtv.models.table import Baked

Changes = Mapping[str, Any]  # Picture options, such as {"strength": 0.5}.
_MOST_MIXED = 16


class Rectangle(NamedTuple):
    """In shares of the picture's width and height."""

    left: float
    top: float
    width: float
    height: float


Protect = tuple[tuple[Rectangle, float], ...]


class Grading(NamedTuple):
    """Changes that lie over one another, and rectangles to treat as graphics. Each has a weight from 0 to 1."""

    layers: tuple[tuple[Changes, float], ...] = ()
    protect: Protect = ()

    def mixture(self) -> list[tuple[dict[str, Any], float]]:
        """The whole sets of changes whose pictures are to be mixed, with their shares. The largest comes first."""
        parts: list[tuple[dict[str, Any], float]] = [({}, 1.0)]
        for changes, weight in self.layers:
            parts = [
                each
                for own, share in parts
                for each in ((own | dict(changes), share * weight), (own, share * (1 - weight)))
            ]
            parts = sorted((each for each in parts if each[1]), key=lambda each: -each[1])[:_MOST_MIXED]
        return [(changes, share / sum(each for _, each in parts)) for changes, share in parts]


class Graded(NamedTuple):
    """All that an engine is told of one frame's grade."""

    baked: Baked
    for_line_up: Callable[[], Baked]  # The table for colour bars, which is seldom worth baking.
    protect: Protect = ()


def with_rectangles(regions: np.ndarray, protect: Protect, format: FrameFormat) -> np.ndarray:
    """A frame's regions with the rectangles added."""
    place = REGION_CELL * sketch_size(format).factor
    regions = regions.copy()
    for (left, top, width, height), weight in protect:
        # Regions are interpolated, so it takes half a place more to cover the rectangle's own edge.
        rows, columns = (
            slice(max(0, math.floor(start * side - 0.5)), math.ceil((start + length) * side + 0.5))
            for start, length, side in ((top, height, format.height / place), (left, width, format.width / place))
        )
        regions[rows, columns] += np.float32(weight) * (1 - regions[rows, columns])
    return regions
