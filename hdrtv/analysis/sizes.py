"""The sizes of a frame's sketch, of its cells and of its regions."""

import math
from typing import NamedTuple

from hdrtv.frames import FrameFormat
from hdrtv.models.highlights import CELL, REGION_CELL, SKETCH_PIXELS

Shape = tuple[int, int]


class SketchSize(NamedTuple):
    factor: int  # A pixel of the sketch is the mean of a square of the frame with this side.
    cells: Shape

    @property
    def pixels(self) -> Shape:
        return CELL * self.cells[0], CELL * self.cells[1]

    @property
    def regions(self) -> Shape:
        rows, columns = (-(-side // REGION_CELL) for side in self.pixels)
        return rows, columns


def sketch_size(format: FrameFormat) -> SketchSize:
    factor = max(1, round(math.sqrt(format.width * format.height / SKETCH_PIXELS)))
    rows, columns = (-(-side // (CELL * factor)) for side in (format.height, format.width))
    return SketchSize(factor, (rows, columns))


def padded(shape: Shape, step: int) -> Shape:
    rows, columns = (-(-side // step) * step for side in shape)
    return rows, columns
