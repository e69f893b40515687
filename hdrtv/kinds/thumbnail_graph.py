"""The analysis of `hdrtv.kinds.thumbnail`, in PyTorch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from hdrtv.analysis.maps import Maps
from hdrtv.analysis.sizes import Shape
from hdrtv.engines.analysis.definition import AnalysisModule, AnalysisResult
from hdrtv.engines.inputs import Levels, Tensors
from hdrtv.engines.planes import Channels, ReadPlanes, brightest
from hdrtv.engines.stored_graph import StoredGraph
from hdrtv.frames import FrameFormat
from hdrtv.kinds.thumbnail import HISTORY_FRAMES, frame_weights, matrices, thumbnail_of, thumbnail_rows


class ThumbnailAnalysis(AnalysisModule):
    """The analysis of one frame for weights of format 2.

    For each earlier frame, the memory holds whether there was one, two planes of its thumbnail, and the network's gain
    and offset.
    """

    ages: Tensor

    def __init__(self, graph: bytes, size: Shape, format: FrameFormat) -> None:
        super().__init__()
        planes = HISTORY_FRAMES, 2, *size
        self.inputs = {}
        self.memory = {"exists": (HISTORY_FRAMES, 1, 1), "levels": planes, "fields": planes}
        self.bits = format.bits
        self.read = ReadPlanes(format, thumbnail_rows(format))
        self.matrices = nn.ParameterList(map(torch.tensor, matrices(format, size)))
        self.network = StoredGraph(graph)
        self.register_buffer("ages", torch.arange(HISTORY_FRAMES + 1, dtype=torch.float32))

    def forward(self, frame: Channels, levels: Levels[Tensor], given: Tensors, memory: Tensors) -> AnalysisResult:
        rgb = self.read(frame, given["to_rgb"])
        thumbnail = thumbnail_of(rgb, brightest(rgb), list(self.matrices), self.bits, torch.stack)
        one = thumbnail.new_ones(1, 1)
        own = {"exists": one[None], "levels": thumbnail[None, 1:4:2], "fields": self.network(thumbnail[None, :6])}
        recent = {name: torch.cat([newest, memory[name]]) for name, newest in own.items()}
        change = (recent["levels"] - own["levels"]).abs().amax(1)
        weights = recent["exists"] * frame_weights(self.ages, change, max_pool2d(change[None], 3, 1, 1)[0])
        gain, offset = ((weights[:, None] * recent["fields"]).sum(0) / weights.sum(0)).unbind()
        maps = Maps(gain, offset, one, thumbnail[6], levels.strength * thumbnail[7], one)
        return AnalysisResult(maps, {name: each[:-1] for name, each in recent.items()}, 0 * one, 0 * one)
