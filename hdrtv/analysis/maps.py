"""The maps of one frame: all that an engine is told beside the colour table."""

import math
from typing import Generic, NamedTuple

from hdrtv.color.transfer import Array
from hdrtv.frames import FrameFormat
from hdrtv.models.catalog import Model
from hdrtv.models.highlights import (
    CELL,
    NETWORK_PLANES,
    NETWORK_STEP,
    REGION_CELL,
    SKETCH_PIXELS,
    STROKE_PLANES,
    STROKE_STEP,
)

Shape = tuple[int, int]


class Maps(NamedTuple, Generic[Array]):
    """Float32 planes, which engines interpolate bilinearly. One of shape (1, 1) is a constant.

    A pixel of highlight level L first moves, in level, by `target - pull * L`, but by no more than `allowed` or L.
    At its new level it gets the share `clamp(gain * L + offset, 0, 1)` of its colour's headroom. Where its
    `height_of` is above the `ceiling`, that share is cut in proportion.

    The ceiling has a value for each pixel of the sketch, and the others have one for each cell.
    """

    gain: Array
    offset: Array
    pull: Array
    target: Array
    allowed: Array
    ceiling: Array


class Layout(NamedTuple):
    """How a model's maps lie over a frame."""

    cell: tuple[float, float]  # A cell's height and width, in pixels.
    shapes: dict[str, Shape]  # Of each map.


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


def network_shape(size: SketchSize, is_region_network: bool) -> tuple[int, int, int]:
    """Of the planes that the region network is given, or that a network of format 3 or 4 is."""
    if is_region_network:
        return NETWORK_PLANES, *padded(size.cells, NETWORK_STEP)
    return STROKE_PLANES, *padded(size.pixels, STROKE_STEP)


def layout_of(model: Model, format: FrameFormat) -> Layout | None:
    """None if the model is a table alone."""
    if not model.lifts:
        return None
    constant = dict.fromkeys(Maps._fields, (1, 1))
    if shape := model.thumbnail_size:
        varying = dict.fromkeys(("gain", "offset", "target", "allowed"), shape)
        return Layout((format.height / shape[0], format.width / shape[1]), constant | varying)
    size = sketch_size(format)
    varying = {"pull": size.cells, "target": size.cells, "ceiling": size.pixels}
    return Layout((float(CELL * size.factor),) * 2, constant | varying)


def rise(values: Array, ends: tuple[float, float]) -> Array:
    """0 at the first end and 1 at the second, which may be the lower."""
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)
