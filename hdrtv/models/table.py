"""A model's pointwise part, baked with the user's levels into the 3D table that engines interpolate."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hdrtv.color.gamut import luminance
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.lut import grid
from hdrtv.color.spec import ColorSpec, Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_hlg, nits_to_pq, pq_to_nits
from hdrtv.models import itu
from hdrtv.models.catalog import Model
from hdrtv.models.highlights import HIGHLIGHT_START, NOMINAL_PEAK_NITS

TABLE_SIDE = 33


@dataclass(frozen=True)
class Grade:
    """Where the picture is to sit. `strength` runs from the direct mapping at 0 to the model at 1."""

    display: MasteringDisplay
    white_nits: float = REFERENCE_WHITE_NITS
    strength: float = 1.0
    transfer: Transfer = Transfer.PQ


@dataclass(frozen=True, eq=False)
class Baked:
    """`table` is float32 (side, side, side, 4), indexed by the square roots of R', G' and B'.

    The roots put more nodes near black, where PQ bends most. Each node holds PQ BT.2020 R'G'B' with no lift, and the
    headroom that a full lift adds to all three. With any lift, it is inside the mastering display.
    For an HLG grade the values are HLG's, unless the model sets its own levels: that is blended with the table in PQ.
    """

    table: np.ndarray
    grade: Grade


def table_colours() -> np.ndarray:
    """R'G'B' at each node, (side ** 3, 3)."""
    return grid(np.linspace(0, 1, TABLE_SIDE) ** 2)


@lru_cache(16)
def bake(model: Model, source: ColorSpec, grade: Grade) -> Baked:
    rgb = table_colours()
    plain = nits_to_pq(_fit(itu.direct(rgb, source), grade))
    fitted = (grade.display.limit(nits) if model.look else _fit(nits, grade) for nits in model.color_map(rgb, source))
    base, lifted = (plain + grade.strength * (nits_to_pq(nits) - plain) for nits in fitted)
    # Blending in PQ, and lifting all channels alike, can each step just outside the display.
    base = nits_to_pq(grade.display.limit(pq_to_nits(base)))
    headroom = lifted.max(-1, keepdims=True) - base.max(-1, keepdims=True)
    reached = nits_to_pq(grade.display.drive(pq_to_nits(base + headroom)))
    headroom -= (reached - nits_to_pq(np.array(grade.display.peak_nits))).clip(0, None)
    if model.gain_network:
        headroom = _never_falling(rgb, base, headroom)
    if grade.transfer is Transfer.HLG and not model.sets_own_levels:
        base, lifted = (
            nits_to_hlg(pq_to_nits(pq), grade.display.peak_nits) for pq in (base, base + headroom.clip(0, None))
        )
        headroom = lifted.max(-1, keepdims=True) - base.max(-1, keepdims=True)
    return Baked(np.hstack([base, headroom.clip(0, None)]).astype(np.float32).reshape(*[TABLE_SIDE] * 3, 4), grade)


def _never_falling(rgb: np.ndarray, base: np.ndarray, headroom: np.ndarray) -> np.ndarray:
    """Trim the headroom of any colour that, fully lifted, would outshine a brighter one. Training only comes close."""
    # The real lift sets in more steeply than this everywhere, so what rises under this also rises between nodes.
    share = ((rgb.max(-1, keepdims=True) - HIGHLIGHT_START) / (1 - HIGHLIGHT_START)).clip(0, 1) ** 0.8
    lifted = allowed = nits_to_pq(luminance(pq_to_nits(base + share * headroom))).reshape([TABLE_SIDE] * 3)
    for axis in range(3):
        allowed = np.flip(np.minimum.accumulate(np.flip(allowed, axis), axis), axis)
    return headroom - (lifted - allowed).reshape(-1, 1) / share.clip(0.05, None)


def _fit(nits: np.ndarray, grade: Grade) -> np.ndarray:
    """Scale a model's nominal levels to the user's white, and its expansion above white to the user's peak."""
    relative = MasteringDisplay(grade.display.primaries, NOMINAL_PEAK_NITS).limit(nits) / REFERENCE_WHITE_NITS
    stops = np.log2(grade.display.drive(relative).clip(1, None))
    nominal_stops = np.log2(NOMINAL_PEAK_NITS / REFERENCE_WHITE_NITS)
    room = np.log2(grade.display.peak_nits / grade.white_nits)
    # This curve leaves white with a slope of 1, so no kink shows, and takes the nominal peak to the real one.
    fitted = room * stops / (room + stops * (1 - room / nominal_stops) + 1e-12)
    return grade.white_nits * relative * 2 ** (fitted - stops)
