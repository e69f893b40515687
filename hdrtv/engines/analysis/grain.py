"""The maps of the grain guard. `hdrtv.analysis.grain` says what it is for."""

import torch
from torch import Tensor, nn

from hdrtv.analysis import grain
from hdrtv.analysis.maps import rise
from hdrtv.engines.windows import enlarging, mean_nearby, means
from hdrtv.models.highlights import HIGHLIGHT_START, level_of
from hdrtv.models.table import GREY_STEP, GREYS


class GuardGrain(nn.Module):
    """Makes the maps `pull` and `target`.

    It takes the cells' means and mean squares, their shares of the lift, and `Baked.grey_slopes`.
    """

    def __init__(self, cells: tuple[int, int], block: int) -> None:
        super().__init__()
        self.block = block
        if block:
            self.from_blocks = enlarging((-(-cells[0] // block), -(-cells[1] // block)), (block, block), cells)

    def forward(self, top: Tensor, squares: Tensor, share: Tensor, slopes: Tensor) -> tuple[Tensor, Tensor]:
        mean = mean_nearby(top)
        roughness = (mean_nearby(squares) - mean * mean) / grain.EDGE_DEVIATION**2
        before = (mean / GREY_STEP).floor().clamp(max=len(GREYS) - 2)
        first, second = (nn.functional.embedding(before.int() + each, slopes.T) for each in (0, 1))
        wanted, base, lift = (first + (mean / GREY_STEP - before)[..., None] * (second - first)).unbind(-1)
        excess = (1 - wanted / (base + share * lift).clamp(min=1e-6)).clamp(0, 1)
        pull = excess / (1 + roughness * roughness) * (mean > HIGHLIGHT_START)
        return pull, pull * level_of(self._debanded(top, mean) if self.block else mean)

    def _debanded(self, top: Tensor, mean: Tensor) -> Tensor:
        blocks = means(top, self.block)
        smooth = _blurred(blocks)
        straying = _blurred((blocks - smooth) ** 2)
        most = self.from_blocks(grain.MAX_BAND_SHIFT * rise(straying, (grain.ROUGH, grain.BANDED)))
        return mean + torch.minimum(torch.maximum(self.from_blocks(smooth) - mean, -most), most)


def _blurred(plane: Tensor) -> Tensor:
    for _ in range(grain.BAND_BLURS):
        plane = mean_nearby(plane)
    return plane
