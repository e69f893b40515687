"""A model's pointwise part, baked with the user's levels into the 3D table that engines interpolate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.gamut import luminance
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.lut import grid, tetrahedral
from hdrtv.color.spec import ColorSpec, Matrix, Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_hlg, nits_to_pq, pq_to_nits
from hdrtv.models import itu
from hdrtv.models.catalog import Model
from hdrtv.models.controls import Controls
from hdrtv.models.highlights import HIGHLIGHT_START, NOMINAL_PEAK_NITS, level_of, onset

WHITE_NODE = 32  # Along each axis of the table. Two more nodes hold the super-whites.
TABLE_SIDE = WHITE_NODE + 3
SUPER_WHITE = 1.09  # The highest code that limited range allows.
GREY_STEP = 1 / 128
GREYS = np.arange(0, SUPER_WHITE + GREY_STEP, GREY_STEP)
WHITE_GREY = round(1 / GREY_STEP)  # The index of white in GREYS.
SHARES = np.linspace(0, 1, 17)
_TINTS = (
    (0, 0, 0),
    (0, 0.15, 0.3),
    (0, 0.3, 0.7),
    (0.3, 0.15, 0),
)  # How far grey, skin, flame and sky are below their top.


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
    """`table` is float32 (2, side, side, side, 4), indexed by WHITE_NODE times the square roots of R', G' and B'.

    The roots put more nodes near black, where PQ bends most. The first half holds PQ BT.2020 R'G'B' on the graphics
    curve, and the second the headroom that a full lift adds to that. The fourth number only pads a node for SIMD.
    With any lift, a colour is inside the mastering display.
    For an HLG grade the values are HLG's, unless the model sets its own levels: that is blended with the table in PQ.
    """

    table: np.ndarray
    grade: Grade
    ceiling: float  # The highest signal that counts.
    lacks_onset: bool  # If so, the engine multiplies the headroom by `onset` at each pixel, as format 2 has it.
    restrained: bool  # Whether the light budget and the grain guard apply. They leave a look's own highlights alone.
    grey_nits: np.ndarray  # At each of SHARES of the lift, for each of GREYS.
    grey_slopes: np.ndarray  # In PQ, at each of GREYS: that of fine detail with no expansion, the base's, the lift's.

    @property
    def flat(self) -> np.ndarray:
        """The table as (side ** 3, 6): each node's base, and then its headroom."""
        return np.hstack(list(self.table.reshape(2, -1, 4)[..., :3]))

    def pq_at(self, rgb: np.ndarray, lifted: bool) -> np.ndarray:
        """The part of a conversion that depends on the colour alone: no graphics, no budget and no grain guard."""
        base, lift = _looked_up(self.table, rgb.clip(0, self.ceiling))
        return base + lift if lifted and not self.lacks_onset else base


def node_colours(side: int = WHITE_NODE + 1) -> np.ndarray:
    """R'G'B' at each node of a table, (side ** 3, 3). By default it stops at white, as a look's does."""
    return grid((np.arange(side) / WHITE_NODE) ** 2)


@lru_cache(8)
def _curves(model: Model, source: ColorSpec) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], float]:
    """What no option changes: the nodes, their direct mapping and the model's curves in nits, and the ceiling."""
    has_room = not source.full_range and source.matrix is not Matrix.RGB
    ceiling = SUPER_WHITE if model.keeps_super_whites and has_room else 1.0
    rgb = node_colours(TABLE_SIDE if ceiling > 1 else WHITE_NODE + 1)
    direct, inside = itu.direct(rgb, source), rgb.clip(0, 1)
    beyond = (direct + 1e-12) / (itu.direct(inside, source) + 1e-12)
    return rgb, direct, [beyond * nits for nits in model.color_map(inside, source)], ceiling


@lru_cache(8)
def _blended(model: Model, source: ColorSpec, grade: Grade) -> tuple[np.ndarray, ...]:
    """In PQ: the direct mapping, and each curve at the grade's levels and strength."""
    _, direct, curves, _ = _curves(model, source)
    plain = nits_to_pq(_fit(direct, grade))
    fitted = (grade.display.limit(nits) if model.look else _fit(nits, grade) for nits in curves)
    return plain, *(plain + grade.strength * (nits_to_pq(nits) - plain) for nits in fitted)


def mixed(parts: Sequence[tuple[Baked, float]]) -> Baked:
    """The tables of a dissolve, each with its share. The first lends all that cannot be mixed."""
    if len(parts) == 1:
        return parts[0][0]
    arrays: dict[str, Any] = {
        name: sum(np.float32(share) * getattr(baked, name) for baked, share in parts)
        for name in ("table", "grey_nits", "grey_slopes")
    }
    grade = replace(parts[0][0].grade, finds_graphics=any(baked.grade.finds_graphics for baked, _ in parts))
    return replace(parts[0][0], **arrays, grade=grade, ceiling=max(baked.ceiling for baked, _ in parts))


@lru_cache(16)
def bake(model: Model, source: ColorSpec, grade: Grade) -> Baked:
    rgb, _, _, ceiling = _curves(model, source)
    plain, base, lifted = _blended(model, source, replace(grade, controls=Controls(), protects=False))

    def limited(pq: np.ndarray) -> np.ndarray:
        return nits_to_pq(grade.display.limit(pq_to_nits(pq)))

    base = limited(base)  # Blending in PQ can step just outside the display.
    if not model.thumbnail_size:
        lifted = limited(base + _onset_at(rgb) * (lifted - base))
    if grade.controls != Controls():
        levels = grade.white_nits, grade.display.peak_nits
        base, lifted = (limited(nits_to_pq(grade.controls.apply(pq_to_nits(pq), *levels))) for pq in (base, lifted))
    if model.thumbnail_size:
        headroom = _even_headroom(rgb, base, lifted, grade.display)
    else:
        if model.lifts and not model.look and grade.strength:
            base, lifted = _dimmed_to_rise(base), _dimmed_to_rise(lifted)
        headroom = (lifted - base) * (_onset_at(rgb) > 0)
    overrules_look = bool(model.look and (grade.finds_graphics or grade.protects) and model.has_graphics_curve)
    if overrules_look:
        base, headroom = _with_graphics_curve(rgb, base, headroom, plain, grade.display)
    greys = _greys(_table(base, headroom), _table(plain, 0 * headroom), ceiling)
    if grade.transfer is Transfer.HLG and not model.sets_own_levels:
        base, lifted = (nits_to_hlg(pq_to_nits(pq), grade.display.peak_nits) for pq in (base, base + headroom))
        headroom = _top_difference(lifted, base).clip(0, None) if model.thumbnail_size else lifted - base
    return Baked(_table(base, headroom), grade, ceiling, bool(model.thumbnail_size), not overrules_look, *greys)


def _table(base: np.ndarray, headroom: np.ndarray) -> np.ndarray:
    """Nodes that stop at white are repeated beyond it."""
    side = round(len(base) ** (1 / 3))
    nodes = np.stack(np.broadcast_arrays(base, headroom)).astype(np.float32).reshape(2, side, side, side, 3)
    return np.pad(nodes, [(0, 0), *[(0, TABLE_SIDE - side)] * 3, (0, 1)], "edge")


def _looked_up(table: np.ndarray, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The base of some colours (..., 3), and their full lift."""
    base, headroom = (tetrahedral(half, np.sqrt(rgb) * WHITE_NODE / (TABLE_SIDE - 1))[..., :3] for half in table)
    return base, headroom


def _greys(table: np.ndarray, plain: np.ndarray, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
    ramps = (GREYS.clip(0, ceiling)[:, None] - np.array(_TINTS)[:, None]).clip(0, None)
    base, lift, direct = (each.max(-1) for each in (*_looked_up(table, ramps), _looked_up(plain, ramps)[0]))
    direct_slope, base_slope = np.gradient([direct[0], base[0]], GREY_STEP, axis=1)
    # The steepest of any tint. The lift stops rising at white, but grain on a clipped surface reaches below that.
    lift_slope = np.gradient(lift, GREY_STEP, axis=1).max(0)
    lift_slope = np.max([np.roll(lift_slope, shift) for shift in range(5)], 0)
    slopes = np.array([np.maximum(direct_slope, base_slope), base_slope, lift_slope], np.float32)
    return pq_to_nits(base[0] + SHARES[:, None] * lift[0]), slopes


def _with_graphics_curve(
    rgb: np.ndarray, base: np.ndarray, headroom: np.ndarray, plain: np.ndarray, display: MasteringDisplay
) -> tuple[np.ndarray, np.ndarray]:
    """A look has one curve. Give it a second, which leaves it where highlights start and meets `plain` at white."""
    top = top_of(rgb)[..., None]
    gap = (base - plain).reshape(*[WHITE_NODE + 1] * 3, 3)
    gap_at_start = tetrahedral(gap, np.sqrt(rgb * HIGHLIGHT_START / top.clip(HIGHLIGHT_START, None)))
    wanted = nits_to_pq(display.limit(pq_to_nits(plain + (1 - level_of(top)) * gap_at_start)))
    graphics = np.where(_onset_at(rgb) > 0, wanted, base)
    return graphics, base + headroom - graphics


def _onset_at(rgb: np.ndarray) -> np.ndarray:
    """At nodes. It is 0 at the first among the highlights too, or interpolation would lift colours below them."""
    top = top_of(rgb)[..., None]
    return onset(level_of(top)) * (np.sqrt(top) - 1 / WHITE_NODE > HIGHLIGHT_START**0.5)


def _falling(pq: np.ndarray) -> np.ndarray:
    """By how much, in PQ, each node outshines the dimmest of the brighter colours. Training only comes close to 0."""
    own = allowed = nits_to_pq(luminance(pq_to_nits(pq))).reshape([round(len(pq) ** (1 / 3))] * 3)
    for axis in range(3):
        allowed = np.flip(np.minimum.accumulate(np.flip(allowed, axis), axis), axis)
    return (own - allowed).reshape(-1, 1)


def _dimmed_to_rise(pq: np.ndarray) -> np.ndarray:
    nits = pq_to_nits(pq)
    grey = luminance(nits)[:, None].clip(1e-9, None)
    return nits_to_pq(nits * (pq_to_nits(nits_to_pq(grey) - _falling(pq)) / grey).clip(0, 1))


def _top_difference(lifted: np.ndarray, base: np.ndarray) -> np.ndarray:
    return top_of(lifted)[..., None] - top_of(base)[..., None]


def _even_headroom(rgb: np.ndarray, base: np.ndarray, lifted: np.ndarray, display: MasteringDisplay) -> np.ndarray:
    """Weights of format 2 lift all three channels by one amount, and more steeply where their network says so."""
    headroom = _top_difference(lifted, base)
    headroom -= (nits_to_pq(display.drive(pq_to_nits(base + headroom))) - nits_to_pq(np.array(display.peak_nits))).clip(
        0, None
    )
    share = level_of(top_of(rgb)[..., None]).clip(0, 1) ** 0.8
    return (headroom - _falling(base + share * headroom) / share.clip(0.05, None)).clip(0, None)


def _fit(nits: np.ndarray, grade: Grade) -> np.ndarray:
    """Scale a model's nominal levels to the user's white, and its expansion above white to the user's peak."""
    relative = MasteringDisplay(grade.display.primaries, NOMINAL_PEAK_NITS).limit(nits) / REFERENCE_WHITE_NITS
    stops = np.log2(grade.display.drive(relative).clip(1, None))
    nominal_stops = np.log2(NOMINAL_PEAK_NITS / REFERENCE_WHITE_NITS)
    room = np.log2(grade.display.peak_nits / grade.white_nits)
    # This curve leaves white with a slope of 1, so no kink shows, and takes the nominal peak to the real one.
    fitted = room * stops / (room + stops * (1 - room / nominal_stops) + 1e-12)
    return grade.white_nits * relative * 2 ** (fitted - stops)
