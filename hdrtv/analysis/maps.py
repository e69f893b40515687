"""The maps of one frame: all that an engine is told beside the colour table."""

import math
from typing import Any, NamedTuple

from hdrtv.frames import FrameFormat
from hdrtv.models.catalog import Model
from hdrtv.models.highlights import CELL, SKETCH_PIXELS, SKETCH_STEP

HISTORY_FRAMES = 9  # A frame's maps depend on this many before it, so a job that starts that early matches a whole one.


class Maps(NamedTuple):
    """Float32 planes with one value for each cell, which engines interpolate bilinearly, or (1, 1) for a constant.

    A pixel of highlight level L first moves, in level, by `target - pull * L`, but by no more than `allowed` or L.
    At its new level it gets the share `clamp(gain * L + offset, 0, 1)` of its colour's headroom.
    """

    gain: Any
    offset: Any
    pull: Any
    target: Any
    allowed: Any


class Layout(NamedTuple):
    """How a model's maps lie over a frame."""

    cell: tuple[float, float]  # A cell's height and width, in pixels.
    shapes: Maps  # Of each map.


class SketchSize(NamedTuple):
    factor: int  # A pixel of the sketch is the mean of a square of the frame with this side.
    cells: tuple[int, int]
    padded: tuple[int, int]  # The height and width that the graphics network is given.


def sketch_size(format: FrameFormat) -> SketchSize:
    factor = max(1, round(math.sqrt(format.width * format.height / SKETCH_PIXELS)))
    rows, columns = (-(-side // (CELL * factor)) for side in (format.height, format.width))
    height, width = (-(-CELL * count // SKETCH_STEP) * SKETCH_STEP for count in (rows, columns))
    return SketchSize(factor, (rows, columns), (height, width))


def layout_of(model: Model, format: FrameFormat) -> Layout | None:
    """None if the model is a table alone."""
    if not model.lifts:
        return None
    if size := model.thumbnail_size:
        return Layout((format.height / size[0], format.width / size[1]), Maps(size, size, (1, 1), size, size))
    factor, cells, _ = sketch_size(format)
    return Layout((float(CELL * factor),) * 2, Maps((1, 1), cells, cells, cells, (1, 1)))
