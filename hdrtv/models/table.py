"""The 3D colour table that engines interpolate, and the grade that it is baked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.lut import grid, tetrahedral
from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS
from hdrtv.models.controls import Controls

WHITE_NODE = 32  # The index of white along each axis of the table. Two more nodes hold the super-whites.
TABLE_SIDE = WHITE_NODE + 3
SUPER_WHITE = 1.09  # The highest code that limited range allows.
GREY_STEP = 1 / 128
GREYS = np.arange(0, SUPER_WHITE + GREY_STEP, GREY_STEP)
WHITE_GREY = round(1 / GREY_STEP)  # The index of white in GREYS.
SHARES = np.linspace(0, 1, 17)


@dataclass(frozen=True)
class Grade:
    """Where the picture is to sit. `strength` runs from the direct mapping at 0 to the model at 1."""

    display: MasteringDisplay
    white_nits: float = REFERENCE_WHITE_NITS
    strength: float = 1.0
    transfer: Transfer = Transfer.PQ
    finds_graphics: bool = True
    controls: Controls = field(default_factory=Controls)
    protects: bool = False  # Whether some rectangles are to be treated as graphics.


@dataclass(frozen=True, eq=False)
class Baked:
    """A model baked into a colour table for one grade.

    `table` is float32 (2, side, side, side, 4), indexed by WHITE_NODE times the square roots of R', G' and B'.
    The roots put more nodes near black, where PQ bends most. The first half holds PQ BT.2020 R'G'B' on the graphics
    curve, and the second the headroom that a full lift adds to that. The fourth number only pads a node for SIMD.
    With any lift, a colour is inside the mastering display.
    For an HLG grade the values are HLG's, unless the model sets its own levels: that is blended with the table in PQ.
    """

    table: np.ndarray
    grade: Grade
    ceiling: float  # The highest signal that counts.
    lacks_onset: bool  # If so, the engine multiplies the headroom by `onset` at each pixel.
    restrained: bool  # Whether the light budget and the grain guard apply. They leave a look's own highlights alone.
    grey_nits: np.ndarray  # (SHARES, GREYS): the light of each grey at each share of the lift.
    # (3, GREYS) slopes in PQ: that of fine detail with no expansion, that of the base, and that of the lift.
    grey_slopes: np.ndarray

    @property
    def flat(self) -> np.ndarray:
        """The table as (side ** 3, 6): each node's base, and then its headroom."""
        return np.hstack(list(self.table.reshape(2, -1, 4)[..., :3]))

    def pq_at(self, rgb: np.ndarray, lifted: bool) -> np.ndarray:
        """The part of a conversion that depends on the colour alone: no graphics, no budget and no grain guard."""
        base, lift = looked_up(self.table, rgb.clip(0, self.ceiling))
        return base + lift if lifted and not self.lacks_onset else base


def node_colours(side: int = WHITE_NODE + 1) -> np.ndarray:
    """R'G'B' at each node of a table, (side ** 3, 3). By default it stops at white, as a look's does."""
    return grid((np.arange(side) / WHITE_NODE) ** 2)


def mixed(parts: Sequence[tuple[Baked, float]]) -> Baked:
    """Mix the tables of a dissolve by their shares. Whatever cannot be mixed is taken from the first."""
    if len(parts) == 1:
        return parts[0][0]
    arrays: dict[str, Any] = {
        name: sum(np.float32(share) * getattr(baked, name) for baked, share in parts)
        for name in ("table", "grey_nits", "grey_slopes")
    }
    grade = replace(parts[0][0].grade, finds_graphics=any(baked.grade.finds_graphics for baked, _ in parts))
    return replace(parts[0][0], **arrays, grade=grade, ceiling=max(baked.ceiling for baked, _ in parts))


def looked_up(table: np.ndarray, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Look colours (..., 3) up in a table, and give their base and their full lift."""
    base, headroom = (tetrahedral(half, np.sqrt(rgb) * WHITE_NODE / (TABLE_SIDE - 1))[..., :3] for half in table)
    return base, headroom
