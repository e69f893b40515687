"""The ceiling on the lift inside regions of graphics. `hdrtv.analysis.ceiling` says what the flood and the fill do."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hdrtv.analysis import ceiling
from hdrtv.analysis.sizes import SketchSize
from hdrtv.engines.windows import enlarging, highest_nearby, means
from hdrtv.models.highlights import CELL, REGION_CELL, level_of, onset


class MakeCeiling(nn.Module):
    """Makes the ceiling from the sketch's heights, the cells' mean levels and the regions.

    It returns the ceiling at each pixel of the sketch, and the share of its lift that each cell keeps under it.
    """

    def __init__(self, size: SketchSize) -> None:
        super().__init__()
        self.to_pixels = enlarging(size.regions, (REGION_CELL, REGION_CELL), size.pixels)
        self.doublings = nn.ModuleList()
        fine = size.regions
        for _ in range(ceiling.FILL_LEVELS):
            coarse = -(-fine[0] // 2), -(-fine[1] // 2)
            self.doublings.append(enlarging(coarse, (2, 2), fine))
            fine = coarse
        side = 2**ceiling.BROAD_LEVEL
        self.from_broad = enlarging(
            (-(-size.regions[0] // side), -(-size.regions[1] // side)), (side, side), size.regions
        )

    def forward(self, own: Tensor, cell_top: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
        outside = 1 - regions
        lift = means(onset(level_of(cell_top)), REGION_CELL // CELL)
        pairs = zip(self._pyramid(outside * lift), self._pyramid(outside), strict=True)
        fill = torch.maximum(*(each / (weight + ceiling.LEAST_WEIGHT) for each, weight in pairs))
        unmarked = self.to_pixels(outside)
        flood = highest_nearby(flooded(torch.minimum(own, unmarked), own))
        reach = self.to_pixels(ceiling.FILL_GAIN * fill)
        most = torch.maximum(unmarked, torch.minimum(flood, reach).clamp(max=1))
        allowed = means(torch.minimum(own, most), CELL)
        return most, (allowed + ceiling.LEAST_LIFT) / (means(own, CELL) + ceiling.LEAST_LIFT)

    def _pyramid(self, plane: Tensor) -> tuple[Tensor, Tensor]:
        """Sum a plane with ever fainter and wider blurs of itself. Also return that sum from BROAD_LEVEL on."""
        levels = [plane]
        for _ in self.doublings:
            levels.append(means(levels[-1], 2))
        for index in reversed(range(ceiling.FILL_LEVELS)):
            levels[index] = levels[index] + ceiling.FILL_FALLOFF * self.doublings[index](levels[index + 1])
        return levels[0], self.from_broad(levels[ceiling.BROAD_LEVEL])


def flooded(seeds: Tensor, own: Tensor) -> Tensor:
    """Return the greyscale reconstruction of the seeds under `own`, along paths of a few straight stretches."""
    leaps = [*_leaps(own, 0), *_leaps(own, 1)]
    flood = seeds
    for axis, distance, lowest in leaps * ceiling.FLOOD_ROUNDS:
        forward = torch.minimum(flood, lowest).roll(distance, axis)
        backward = torch.minimum(flood.roll(-distance, axis), lowest)
        flood = torch.maximum(flood, torch.maximum(forward, backward))
    return flood


class _Leap(NamedTuple):
    """One step of a sweep, in which the flood moves both ways along an axis."""

    axis: int
    distance: int
    lowest: Tensor  # The lowest lift from each pixel to the one that is so far on, and 0 if that is past the edge.


def _leaps(own: Tensor, axis: int) -> Iterator[_Leap]:
    """Yield the leaps of 1, 2, 4 and more pixels, which together can cross the plane."""
    count = int(own.shape[axis])
    is_inside = torch.arange(count, device=own.device).unsqueeze(1 - axis) < count - 1
    lowest = torch.minimum(own, own.roll(-1, axis)) * is_inside
    distance = 1
    while distance < count:
        yield _Leap(axis, distance, lowest)
        lowest = torch.minimum(lowest, lowest.roll(-distance, axis))
        distance *= 2
