"""The PyTorch half of `hdrtv.kinds.strokes`: finding strokes of graphics, and growing them to regions."""

import torch
from torch import Tensor, nn

from hdrtv.engines.analysis.regions import network_input
from hdrtv.engines.analysis.sketch import Cells, Sketch
from hdrtv.engines.stored_graph import StoredGraph
from hdrtv.engines.windows import highest_nearby, maxima
from hdrtv.models.highlights import CELL, HIGHLIGHT_START, REGION_CELL


class StrokeVerdict(nn.Module):
    def __init__(self, graph: bytes, step: int) -> None:
        super().__init__()
        self.network = StoredGraph(graph)
        self.step = step

    def forward(self, sketch: Sketch, cells: Cells, earlier: Tensor) -> Tensor:
        planes = torch.stack([sketch.top, sketch.bottom, 0 * sketch.top]).clamp(0, 1)
        logits = self.network(network_input(planes, self.step, "constant"))[0, 0]
        strokes = logits[: len(cells.peak), : cells.peak.shape[1]].sigmoid() * (cells.peak > HIGHLIGHT_START)
        return highest_nearby(maxima(strokes, REGION_CELL // CELL))
