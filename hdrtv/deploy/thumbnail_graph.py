"""The analysis of weights of format 2, for one frame alone, as the parts of an exported graph."""

import torch
from torch import Tensor, nn

from hdrtv.analysis import thumbnails
from hdrtv.engines.planes import ReadPlanes, brightest
from hdrtv.frames import FrameFormat
from hdrtv.models.table import Baked


class Thumbnail(nn.Module):
    """A frame to its network's input, and to the maps that do not come from that network."""

    outputs = ("thumbnails", "pull", "target", "allowed", "ceiling")

    def __init__(self, source: FrameFormat, size: tuple[int, int], baked: Baked) -> None:
        super().__init__()
        self.read, self.bits = ReadPlanes(source, thumbnails.thumbnail_rows(source)), source.bits
        self.weights, self.strength = list(map(torch.tensor, thumbnails.matrices(source, size))), baked.grade.strength

    def forward(self, frame: Tensor, to_rgb: Tensor) -> tuple[Tensor, ...]:
        rgb = self.read(frame, to_rgb)
        planes = thumbnails.thumbnail_of(rgb, brightest(rgb), self.weights, self.bits, torch.stack)
        return planes[None, :6], torch.ones(1, 1), planes[6], self.strength * planes[7], torch.ones(1, 1)


class Fields(nn.Module):
    """The network's output as two maps."""

    outputs = ("gain", "offset")

    def forward(self, fields: Tensor) -> tuple[Tensor, ...]:
        return fields[0, 0], fields[0, 1]
