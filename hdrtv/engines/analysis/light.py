"""What the light budget measures of a frame. Its arithmetic on that is in `hdrtv.analysis.budget`."""

import numpy as np
import torch
from torch import Tensor, nn

from hdrtv.analysis import budget
from hdrtv.models.table import GREY_STEP


class MeasureLight(nn.Module):
    """Makes the light budget's two histograms and outline, from the cells' mean levels and shares of the lift."""

    down: Tensor
    across: Tensor

    def __init__(self, cells: tuple[int, int]) -> None:
        super().__init__()
        for name, parts, count in zip(("down", "across"), budget.OUTLINE, cells, strict=True):
            edges = np.arange(parts + 1)[:, None] * count // parts
            inside = (np.arange(count) >= edges[:-1]) & (np.arange(count) < edges[1:])
            self.register_buffer(name, torch.tensor(inside / inside.sum(1, keepdims=True).clip(1), dtype=torch.float32))

    def forward(self, top: Tensor, kept: Tensor, greys: Tensor) -> tuple[Tensor, Tensor]:
        inside = _between_bars(top.amax(1))[:, None] * _between_bars(top.amax(0))
        counted, levels, shares = (each[:: budget.SAMPLE_STEP, :: budget.SAMPLE_STEP] for each in (inside, top, kept))
        nearness = (1 - (levels[..., None] - greys).abs() / GREY_STEP).clamp(min=0)
        counts = [(nearness * weights[..., None]).sum((0, 1)) for weights in (counted, counted * shares)]
        return torch.stack(counts) / counted.sum(), self.down @ top @ self.across.T


def _between_bars(highest: Tensor) -> Tensor:
    """Return 1 for each line between the black bars and 0 for the rest, given the highest level in each line."""
    count = int(highest.shape[0])
    is_too_far_in = torch.arange(count, device=highest.device) >= int(budget.MAX_BAR * count)
    begun = ((torch.maximum(highest, highest.flip(0)) > budget.BLACK) | is_too_far_in).float().cumsum(0).clamp(max=1)
    return begun * begun.flip(0)
