"""The tensors that graphs are given beside a frame, and the packing of several small tensors into one."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Generic, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hdrtv.analysis.grading import Graded, with_rectangles
from hdrtv.analysis.measures import Needs, highest_black
from hdrtv.analysis.regions import beat_of
from hdrtv.analysis.sizes import sketch_size
from hdrtv.color.gamut import gamut_matrix
from hdrtv.color.spec import Matrix, Primaries
from hdrtv.color.transfer import Array, hlg_system_gamma
from hdrtv.color.ycbcr import codes_to_rgb
from hdrtv.frames import FrameFormat

Shapes = dict[str, tuple[int, ...]]
Tensors = Mapping[str, Tensor]


class Levels(NamedTuple, Generic[Array]):
    """The numbers in the input `levels`. Those from `lacks_onset` on are 0 or 1."""

    peak_nits: Array
    strength: Array
    hlg_exponent: Array
    highest: Array  # The highest signal that counts.
    super_white_lead: Array
    white_node: Array
    highest_black: Array  # As a code of the source.
    lacks_onset: Array
    restrained: Array
    has_even_nodes: Array
    finds_graphics: Array
    seeks_graphics: Array  # Whether graphics are looked for, if only for the sake of later frames.
    is_rgb: Array


def grade_inputs(names: set[str], format: FrameFormat, graded: Graded, needs: Needs) -> dict[str, np.ndarray]:
    """Make those of the named inputs that stay the same for as long as the grade and the source's tags do."""
    baked = graded.baked
    color = format.color
    grade = baked.grade
    display = baked.grade.display
    levels = {
        "peak_nits": display.peak_nits,
        "strength": grade.strength,
        "hlg_exponent": 1 / hlg_system_gamma(display.peak_nits) - 1,
        "highest": baked.ceiling,
        "super_white_lead": baked.super_white_lead,
        "white_node": baked.nodes.white,
        "highest_black": highest_black(color, format.bits),
        "lacks_onset": baked.lacks_onset,
        "has_even_nodes": baked.nodes.is_even,
        "restrained": baked.restrained,
        "finds_graphics": grade.finds_graphics,
        "seeks_graphics": needs.seeks_graphics(grade.finds_graphics),
        "is_rgb": color.matrix is Matrix.RGB,
    }
    arrays = {
        "to_rgb": codes_to_rgb(color, format.bits),
        "table": baked.flat,
        "to_bt709": gamut_matrix(color.primaries, Primaries.BT709),
        "to_display": gamut_matrix(Primaries.BT2020, display.primaries),
        "from_display": gamut_matrix(display.primaries, Primaries.BT2020),
        "levels": np.array([levels[name] for name in Levels._fields]),
        "grey_nits": baked.grey_nits,
        "grey_slopes": baked.grey_slopes,
    }
    if "line_up_table" in names:
        arrays["line_up_table"] = graded.for_line_up().flat
    if "protected" in names:
        arrays["protected"] = with_rectangles(np.zeros(sketch_size(format).regions), graded.protect, format)
    return {name: np.array(array, np.float32, order="C") for name, array in arrays.items() if name in names}


def moment_of(seconds: Fraction, before: Fraction) -> tuple[float, float]:
    """Make the input `moment`: the seconds since the previous frame, and 1 if a new beat has begun since."""
    return float(seconds - before), float(beat_of(seconds) != beat_of(before))


class Packing:
    """Named float32 tensors that travel as one flat tensor, since each one costs the host time on every frame."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self._parts: dict[str, tuple[slice, tuple[int, ...]]] = {}
        self.size = 0
        for name, shape in shapes.items():
            self._parts[name] = slice(self.size, self.size + math.prod(shape)), shape
            self.size += math.prod(shape)

    def packed(self, tensors: Tensors) -> Tensor:
        return torch.cat([tensors[name].reshape(-1) for name in self._parts])

    def unpacked(self, flat: Array) -> dict[str, Array]:
        return {name: flat[part].reshape(shape) for name, (part, shape) in self._parts.items()}
