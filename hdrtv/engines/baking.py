"""Baking a model's pointwise part, with the user's levels, into the 3D table that engines interpolate."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import HLG_DISPLAY_NITS, ColorSpec, Matrix, Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_hlg, nits_to_pq, pq_to_nits
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.engines.model import Model
from hdrtv.engines.unexpanded import bake_unexpanded
from hdrtv.looks.look import SUPER_WHITE_LEAD
from hdrtv.models import itu
from hdrtv.models.controls import Controls
from hdrtv.models.highlights import HIGHLIGHT_START, NOMINAL_PEAK_NITS, level_of
from hdrtv.models.shaping import Shaping, onset_at
from hdrtv.models.table import GREY_STEP, GREYS, SHARES, Baked, Grade, Nodes, looked_up, table_of

# For grey, skin, flame and sky: how far each of R', G' and B' is below the highest of them.
_TINTS = ((0, 0, 0), (0, 0.15, 0.3), (0, 0.3, 0.7), (0.3, 0.15, 0))


@lru_cache(4)
def _curves(model: Model, source: ColorSpec, nodes: Nodes) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], float]:
    """Compute what no option changes: the nodes, their direct mapping and model curves in nits, and the ceiling."""
    has_room = not source.full_range and source.matrix is not Matrix.RGB
    ceiling = SUPER_WHITE if model.keeps_super_whites and has_room else 1.0
    rgb = (nodes if ceiling > 1 else nodes.to_white()).colours()
    return rgb, itu.direct(rgb, source), model.curves_at(rgb, source), ceiling


@lru_cache(8)
def _blended(model: Model, source: ColorSpec, grade: Grade) -> tuple[np.ndarray, ...]:
    """Return the direct mapping, and each of the model's curves at the grade's levels and strength, all in PQ."""
    _, direct, curves, _ = _curves(model, source, grade.nodes)
    plain = nits_to_pq(_fit_to_levels(direct, grade))
    fitted = (grade.display.limit(nits) if model.look else _fit_to_levels(nits, grade) for nits in curves)
    return plain, *(plain + grade.strength * (nits_to_pq(nits) - plain) for nits in fitted)


@lru_cache(16)
def bake(model: Model, source: ColorSpec, grade: Grade) -> Baked:
    if not model.expands:
        return bake_unexpanded(model, source, grade)
    shaping = model.lift.shaping if model.lift else Shaping()
    nodes = grade.nodes
    rgb, _, _, ceiling = _curves(model, source, nodes)
    plain, base, lifted = _blended(model, source, replace(grade, controls=Controls(), protects=False))

    def limited(pq: np.ndarray) -> np.ndarray:
        return nits_to_pq(grade.display.limit(pq_to_nits(pq)))

    base = limited(base)  # Blending in PQ can step just outside the display.
    if not shaping.lacks_onset:
        lifted = limited(base + onset_at(rgb) * (lifted - base))
    if grade.controls != Controls():
        levels = grade.white_nits, grade.display.peak_nits
        base, lifted = (limited(nits_to_pq(grade.controls.apply(pq_to_nits(pq), *levels))) for pq in (base, lifted))
    must_rise = bool(model.lift and not model.look and grade.strength)
    base, headroom = shaping.split(rgb, base, lifted, grade.display, must_rise)
    overrules_look = bool(model.look and (grade.finds_graphics or grade.protects) and model.has_graphics_curve)
    if overrules_look:
        base, headroom = _with_graphics_curve(rgb, base, headroom, plain, grade)
    greys = _grey_response(table_of(base, headroom, nodes), table_of(plain, 0 * headroom, nodes), nodes, ceiling)
    if grade.transfer is Transfer.HLG and not model.sets_own_levels:
        is_exact = bool(model.look and model.look.is_exact)  # Its way back takes HLG as a 1,000-nit display shows it.
        levels = (HLG_DISPLAY_NITS, SUPER_WHITE) if is_exact else (grade.display.peak_nits, 1.0)
        base, lifted = (nits_to_hlg(pq_to_nits(pq), *levels) for pq in (base, base + headroom))
        headroom = shaping.hlg_headroom(base, lifted)
    lead = SUPER_WHITE_LEAD if model.look and model.look.holds_super_whites else 0.0
    table = table_of(base, headroom, nodes)
    return Baked(table, nodes, grade, ceiling, lead, shaping.lacks_onset, not overrules_look, *greys)


def _grey_response(table: np.ndarray, plain: np.ndarray, nodes: Nodes, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
    """Compute `Baked.grey_nits` and `Baked.grey_slopes`. `plain` is the table of the direct mapping."""
    ramps = (GREYS.clip(0, ceiling)[:, None] - np.array(_TINTS)[:, None]).clip(0, None)
    base, lift, direct = (each.max(-1) for each in (*looked_up(table, nodes, ramps), looked_up(plain, nodes, ramps)[0]))
    direct_slope, base_slope = np.gradient([direct[0], base[0]], GREY_STEP, axis=1)
    # The steepest of any tint. The lift stops rising at white, but grain on a clipped surface reaches below that.
    lift_slope = np.gradient(lift, GREY_STEP, axis=1).max(0)
    lift_slope = np.max([np.roll(lift_slope, shift) for shift in range(5)], 0)
    slopes = np.array([np.maximum(direct_slope, base_slope), base_slope, lift_slope], np.float32)
    return pq_to_nits(base[0] + SHARES[:, None] * lift[0]), slopes


def _with_graphics_curve(
    rgb: np.ndarray, base: np.ndarray, headroom: np.ndarray, plain: np.ndarray, grade: Grade
) -> tuple[np.ndarray, np.ndarray]:
    """Give a look, which has only one curve, a second one for graphics. Return that and the headroom above it.

    The new curve leaves the look's where highlights start, and meets `plain` at white.
    """
    top = top_of(rgb)[..., None]
    gap = table_of(base - plain, 0 * base, grade.nodes)[0, ..., :3]
    gap_at_start = grade.nodes.look_up(gap, rgb * HIGHLIGHT_START / top.clip(HIGHLIGHT_START, None))
    wanted = nits_to_pq(grade.display.limit(pq_to_nits(plain + (1 - level_of(top)).clip(0, None) * gap_at_start)))
    graphics = np.where(onset_at(rgb) > 0, wanted, base)
    return graphics, base + headroom - graphics


def _fit_to_levels(nits: np.ndarray, grade: Grade) -> np.ndarray:
    """Scale a model's nominal levels to the user's white, and its expansion above white to the user's peak."""
    relative = MasteringDisplay(grade.display.primaries, NOMINAL_PEAK_NITS).limit(nits) / REFERENCE_WHITE_NITS
    stops = np.log2(grade.display.drive(relative).clip(1, None))
    nominal_stops = np.log2(NOMINAL_PEAK_NITS / REFERENCE_WHITE_NITS)
    room = np.log2(grade.display.peak_nits / grade.white_nits)
    # This curve leaves white with a slope of 1, so no kink shows, and takes the nominal peak to the real one.
    fitted = room * stops / (room + stops * (1 - room / nominal_stops) + 1e-12)
    return grade.white_nits * relative * 2 ** (fitted - stops)
