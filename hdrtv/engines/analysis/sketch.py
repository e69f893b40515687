"""A frame's sketch and its cells."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hdrtv.analysis.sizes import sketch_size
from hdrtv.engines.planes import Channels, ReadPlanes, brightest, dimmest, heights, rgb_of
from hdrtv.engines.windows import maxima, means, minima, sampling
from hdrtv.frames import FrameFormat
from hdrtv.models.highlights import CELL


class Sketch(NamedTuple):
    top: Tensor  # max(R', G', B').
    bottom: Tensor  # min(R', G', B').
    peak: Tensor  # An estimate of the highest `top` among each pixel's square of the frame.
    height: Tensor  # `height_of` each pixel.


class Cells(NamedTuple):
    """The statistics of each cell of a sketch, as `hdrtv.analysis.sketch` describes them."""

    top: Tensor
    top_squared: Tensor
    highest: Tensor
    lowest: Tensor
    bottom: Tensor
    peak: Tensor


class MakeSketch(nn.Module):
    """Makes a frame's sketch.

    A small frame is its own sketch. In a larger one, the codes under each square are averaged and then converted.
    """

    def __init__(self, format: FrameFormat) -> None:
        super().__init__()
        self.format = format
        self.size = sketch_size(format)
        factor = self.size.factor
        height, width = self.size.pixels
        if factor == 1:
            self.read = ReadPlanes(
                format, np.arange(height).clip(0, format.height - 1), np.arange(width).clip(0, format.width - 1)
            )
            return
        self.boxes = []
        self.under = nn.ModuleList()
        for shape, (across, down) in zip(format.plane_shapes, ((1, 1), *[format.chroma_step] * 2), strict=True):
            box = max(1, factor // down), max(1, factor // across)
            rows = np.add.outer(np.arange(height) * factor // down, np.arange(box[0])).ravel()
            columns = np.add.outer(np.arange(width) * factor // across, np.arange(box[1])).ravel()
            self.boxes.append(box)
            self.under.append(sampling(shape, rows, columns))

    def forward(self, frame: Channels, to_rgb: Tensor, highest: Tensor) -> Sketch:
        if self.size.factor == 1:
            rgb = self.read(frame, to_rgb, highest)
            top = brightest(rgb)
            return Sketch(top, dimmest(rgb), top, heights(rgb))
        planes = [under(plane) for under, plane in zip(self.under, frame, strict=True)]
        codes = [means(plane, *box) for plane, box in zip(planes, self.boxes, strict=True)]
        rgb = rgb_of(codes, to_rgb, highest)
        top = brightest(rgb)
        peak = top + to_rgb[0, 0] * (maxima(planes[0], self.size.factor) - codes[0])
        return Sketch(top, dimmest(rgb), peak, heights(rgb))


def cells_of(sketch: Sketch) -> Cells:
    top, bottom, peak, _ = sketch
    for_graphics = maxima(top, CELL), minima(top, CELL), means(bottom, CELL), maxima(peak, CELL)
    return Cells(means(top, CELL), means(top * top, CELL), *(torch.clamp(each, max=1) for each in for_graphics))
