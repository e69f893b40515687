"""How one frame is graded, where that differs from the programme."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

Changes = Mapping[str, Any]  # Picture options, such as {"strength": 0.5}.
_MOST_MIXED = 16


class Rectangle(NamedTuple):
    """In shares of the picture's width and height."""

    left: float
    top: float
    width: float
    height: float


class Grading(NamedTuple):
    """Changes that lie over one another, and rectangles to treat as graphics. Each has a weight from 0 to 1."""

    layers: tuple[tuple[Changes, float], ...] = ()
    protect: tuple[tuple[Rectangle, float], ...] = ()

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

    def protected(self, regions: np.ndarray, places: tuple[float, float]) -> np.ndarray:
        """Regions with the rectangles added. `places` is the picture's height and width, in the regions' places."""
        regions = regions.copy()
        for (left, top, width, height), weight in self.protect:
            # Regions are interpolated, so it takes half a place more to cover the rectangle's own edge.
            rows, columns = (
                slice(max(0, math.floor(start * side - 0.5)), math.ceil((start + length) * side + 0.5))
                for start, length, side in ((top, height, places[0]), (left, width, places[1]))
            )
            regions[rows, columns] += np.float32(weight) * (1 - regions[rows, columns])
        return regions
