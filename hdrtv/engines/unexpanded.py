"""Baking the table for a picture that is not expanded: HDR to another transfer, or anything to SDR.

The picture passes through display light, as ITU-R BT.2408 describes. HLG is as a 1,000-nit display shows it.
"""

import math
from dataclasses import replace

import numpy as np

from hdrtv.color.down_mappings import as_709_signal, rolled_off
from hdrtv.color.lut import unbiased
from hdrtv.color.spec import HLG_DISPLAY_NITS, PQ_PEAK_NITS, ColorSpec, Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_hlg, nits_to_pq
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.engines.model import Model
from hdrtv.models.controls import Controls
from hdrtv.models.table import GREYS, SDR_TOE, SHARES, Baked, Grade, Nodes, table_of

_LEAST_REACH_NITS = 2000  # A source may be brighter than it says.
_ANY_LUMA = 2.0  # As a `Baked.super_white_lead`. HLG needs over 100% for vivid colours whose luma is low.


def bake_unexpanded(model: Model, source: ColorSpec, grade: Grade) -> Baked:
    limit = grade.display.peak_nits
    nodes = grade.nodes
    ceiling = SUPER_WHITE
    peak = HLG_DISPLAY_NITS
    if source.transfer is Transfer.PQ:
        peak = max(source.peak_nits or limit, limit)
        reach = peak
        if source.peak_nits and limit == PQ_PEAK_NITS and not grade.transfer.is_hdr:
            reach = max(source.peak_nits, _LEAST_REACH_NITS)  # The nodes are then closer together.
        ceiling = float(nits_to_pq(np.array(reach)))
        # The table ends at the ceiling, so that no cell has the bend of a clip inside it.
        nodes = Nodes(nodes.side, (nodes.side - 1) / ceiling, is_even=True)
    elif grade.transfer is not Transfer.PQ:  # Only PQ bends so sharply near black as to need the roots.
        nodes = Nodes(nodes.side, (nodes.side - 1) // SUPER_WHITE, is_even=True)
    nits, _ = model.color_map(nodes.colours(), source)
    if source.is_hdr and peak > limit:
        nits = rolled_off(nits, peak, limit)
    signal = _as_output(nits, model, source, grade)
    no_greys = np.zeros((len(SHARES), len(GREYS))), np.zeros((3, len(GREYS)), np.float32)
    return Baked(table_of(signal, 0 * signal, nodes), nodes, grade, ceiling, _ANY_LUMA, False, False, *no_greys)


def _as_output(nits: np.ndarray, model: Model, source: ColorSpec, grade: Grade) -> np.ndarray:
    display = grade.display
    if grade.transfer is Transfer.PQ:
        return nits_to_pq(display.limit(nits))
    if grade.transfer is Transfer.HLG:
        in_gamut = replace(display, peak_nits=PQ_PEAK_NITS).limit(nits)
        return nits_to_hlg(in_gamut, HLG_DISPLAY_NITS, highest=SUPER_WHITE)
    signal = _as_sdr(nits, model, source, grade)
    held = signal * (signal.clip(0, None) + 2 * SDR_TOE)
    return unbiased(held.reshape(*grade.nodes.shape, 3)).reshape(-1, 3)


def _as_sdr(nits: np.ndarray, model: Model, source: ColorSpec, grade: Grade) -> np.ndarray:
    if not source.is_hdr:
        return as_709_signal(nits / REFERENCE_WHITE_NITS, highest=math.inf)
    if grade.controls != Controls():
        nits = grade.controls.apply(nits, REFERENCE_WHITE_NITS, grade.display.peak_nits)
    assert model.down_mapping
    return model.down_mapping.for_a_table(nits)
