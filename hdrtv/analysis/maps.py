"""The maps that say how far to lift each highlight of a frame, and the interface of what finds them on a CPU."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np

from hdrtv.analysis.grading import Graded
from hdrtv.analysis.sizes import Shape
from hdrtv.color.transfer import Array
from hdrtv.frames import FrameBatch

Mapper = Callable[..., Iterable[Any]]  # A function like `map`, which may spread its calls over threads.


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
    shapes: dict[str, Shape]  # The shape of each map, by its name in `Maps`.


class Analysis(NamedTuple):
    maps: Maps[np.ndarray] | None = None
    graphics: np.ndarray | None = None  # The regions, if graphics were looked for or rectangles protected.
    is_line_up: bool = False
    held_back: float = 0.0  # The share of the lift that the light budget took away.


class Analyser(Protocol):
    """An analyser finds the maps of a video's frames in order.

    It never changes its memory in place, so it can be copied.
    """

    def __call__(self, batch: FrameBatch, grades: Sequence[Graded], on_threads: Mapper) -> list[Analysis]:
        """Analyse a batch. Lead-in frames are only remembered, and need get no maps."""


def rise(values: Array, ends: tuple[float, float]) -> Array:
    """Map values onto a ramp that is 0 at the first end and 1 at the second, which may be the lower."""
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)
