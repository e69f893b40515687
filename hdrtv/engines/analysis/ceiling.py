"""The ceiling on the lift inside regions of graphics. `hdrtv.analysis.ceiling` says what the flood and the fill do."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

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
    for _ in range(ceiling.FLOOD_ROUNDS):
        for axis in (0, 1):
            seeds = _swept(seeds, own, axis)
    return seeds


def _swept(flood: Tensor, own: Tensor, axis: int) -> Tensor:
    """Spread the flood both ways along an axis. Each step doubles the distance that it has come."""
    count = int(own.shape[axis])
    span = own  # The lowest lift from each pixel on, over the distance.
    distance = 1
    while distance < count:
        rest = count - distance
        before, after = ((0, 0, distance, 0), (0, 0, 0, distance)) if axis == 0 else ((distance, 0), (0, distance))
        behind = span.narrow(axis, 0, rest)
        ahead = span.narrow(axis, distance, rest)
        between = torch.minimum(behind, own.narrow(axis, distance, rest))
        forward = pad(torch.minimum(flood.narrow(axis, 0, rest), between), before)
        backward = pad(torch.minimum(flood.narrow(axis, distance, rest), between), after)
        flood = torch.maximum(flood, torch.maximum(forward, backward))
        span = pad(torch.minimum(behind, ahead), after)
        distance *= 2
    return flood
