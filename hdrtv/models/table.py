"""The 3D colour table that engines interpolate, and the grade that it is baked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.lut import grid, tetrahedral
from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.models.controls import Controls

GREY_STEP = 1 / 128
GREYS = np.arange(0, SUPER_WHITE + GREY_STEP, GREY_STEP)
WHITE_GREY = round(1 / GREY_STEP)  # The index of white in GREYS.
SHARES = np.linspace(0, 1, 17)


class Nodes(NamedTuple):
    """Where a table's nodes lie. Along each axis, a signal is at `white` times its square root.

    The roots put more nodes near black, where PQ bends most. Any nodes beyond `white` hold the super-whites.
    """

    side: int
    white: float
    is_even: bool = False  # If so, there is no root, and the nodes of a bright picture are closer together.

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.side, self.side, self.side

    @property
    def signals(self) -> np.ndarray:
        """R', G' or B' at the nodes along one axis."""
        return (np.arange(self.side) / self.white) ** (1 if self.is_even else 2)

    def colours(self) -> np.ndarray:
        """R'G'B' at each node, (side ** 3, 3)."""
        return grid(self.signals)

    def to_white(self) -> "Nodes":
        """The same nodes, without those beyond white."""
        return self._replace(side=round(self.white) + 1)

    def positions(self, rgb: np.ndarray) -> np.ndarray:
        """Place colours in the table, from 0 at its first node to 1 at its last."""
        return (rgb if self.is_even else np.sqrt(rgb)) * (self.white / (self.side - 1))

    def look_up(self, table: np.ndarray, rgb: np.ndarray) -> np.ndarray:
        return tetrahedral(table, self.positions(rgb))


# A table holds an SDR signal S as S * (S + 2 * SDR_TOE), which is nearly light. S itself is vertical at the edge of
# BT.709, so interpolating it would put 12% of red into a cyan bar.
SDR_TOE = 0.06
USUAL_NODES = Nodes(35, 32)
FINE_NODES = Nodes(68, 64)  # For a mapping that must hold to a code. It takes seven times as long to bake.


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
    nodes: Nodes = USUAL_NODES  # The programme's own, since an engine takes tables of one size.


@dataclass(frozen=True, eq=False)
class Baked:
    """A model baked into a colour table for one grade.

    `table` is float32 (2, side, side, side, 4), at the `nodes`. The first half holds PQ BT.2020 R'G'B' on the graphics
    curve, and the second the headroom that a full lift adds to that. The fourth number only pads a node for SIMD.
    With any lift, a colour is inside the mastering display.
    For an HLG grade the values are HLG's, unless the model sets its own levels: that is blended with the table in PQ.
    For SDR, see SDR_TOE.
    """

    table: np.ndarray
    nodes: Nodes
    grade: Grade
    ceiling: float  # The highest signal that counts.
    super_white_lead: float  # How far below white luma may be, for a channel above white to count.
    lacks_onset: bool  # If so, the engine multiplies the headroom by `onset` at each pixel.
    restrained: bool  # Whether the light budget and the grain guard apply. They leave a look's own highlights alone.
    grey_nits: np.ndarray  # (SHARES, GREYS): the light of each grey at each share of the lift.
    # (3, GREYS) slopes in PQ: that of fine detail with no expansion, that of the base, and that of the lift.
    grey_slopes: np.ndarray

    @cached_property
    def has_headroom(self) -> bool:
        return bool(self.table[1].any())

    @property
    def flat(self) -> np.ndarray:
        """The table as (side ** 3, 6): each node's base, and then its headroom."""
        return np.hstack(list(self.table.reshape(2, -1, 4)[..., :3]))

    def pq_at(self, rgb: np.ndarray, lifted: bool) -> np.ndarray:
        """The part of a conversion that depends on the colour alone: no graphics, no budget and no grain guard."""
        base, lift = looked_up(self.table, self.nodes, rgb.clip(0, self.ceiling))
        return base + lift if lifted and not self.lacks_onset else base


def table_of(base: np.ndarray, headroom: np.ndarray, nodes: Nodes) -> np.ndarray:
    """Stack a base and a headroom, each (N, 3), as a `Baked.table`. Nodes that stop at white are repeated beyond it."""
    side = round(len(base) ** (1 / 3))
    halves = np.stack(np.broadcast_arrays(base, headroom), dtype=np.float32).reshape(2, side, side, side, 3)
    return np.pad(halves, [(0, 0), *[(0, nodes.side - side)] * 3, (0, 1)], "edge")


def mixed(parts: Sequence[tuple[Baked, float]]) -> Baked:
    """Mix the tables of a dissolve by their shares. Whatever cannot be mixed is taken from the first."""
    # A PQ source's nodes follow its peak, so tables for different peaks cannot be mixed.
    if len(parts) == 1 or len({baked.nodes for baked, _ in parts}) > 1:
        return parts[0][0]
    arrays: dict[str, Any] = {
        name: sum(np.float32(share) * getattr(baked, name) for baked, share in parts)
        for name in ("table", "grey_nits", "grey_slopes")
    }
    grade = replace(parts[0][0].grade, finds_graphics=any(baked.grade.finds_graphics for baked, _ in parts))
    return replace(parts[0][0], **arrays, grade=grade, ceiling=max(baked.ceiling for baked, _ in parts))


def looked_up(table: np.ndarray, nodes: Nodes, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Look colours (..., 3) up in a table, and give their base and their full lift."""
    base, headroom = (nodes.look_up(half, rgb)[..., :3] for half in table)
    return base, headroom
