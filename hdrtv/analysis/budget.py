"""The light budget: how much of its expansion a bright frame gets, so that no frame is brighter than a white one."""

from typing import Any

import numpy as np

from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import f32
from hdrtv.models.table import GREY_STEP, GREYS, WHITE_GREY, Baked

ROOM_SHARE = 0.97  # Of the light between a frame's average and white, the lift may take this much.
SOFTNESS = 6  # The budget sets in gradually, as the norm of this power does, so that highlights do not lurch.
SAMPLE_STEP = 2  # Every so many cells are counted, each way.
BLACK = 0.03
MAX_BAR = 0.23  # Of a side. That of 2.39:1 in 4:3 is 0.22.


def budget_share(top: np.ndarray, mask: np.ndarray, baked: Baked) -> float:
    """From the cells' max(R', G', B') and their graphics mask."""
    everything, picture = _histograms(top, mask)
    return float(share_within(everything, picture, baked.grey_nits, baked.grey_nits[0, WHITE_GREY]))


def share_within(everything: Any, picture: Any, grey_nits: Any, white_nits: Any) -> Any:
    """The share of the lift that fits, from the histograms of all cells and of those that are not graphics.

    With A0 and A1 the frame's average with no lift and with all, the average becomes
    A0 + softmin(A1 - A0, ROOM_SHARE x (white - A0)). That rises whenever A0 does, so a fade cannot overshoot.
    """
    added = ((grey_nits - grey_nits[0]) * picture).sum(1)
    room = ROOM_SHARE * (white_nits - (grey_nits[0] * everything).sum()).clip(1e-3, None)
    allowed = added[-1] / (1 + (added[-1] / room) ** SOFTNESS) ** (1 / SOFTNESS)
    # With nothing to lift among the cells, the tiny term gives any glint between them all of its lift.
    return ((allowed - added[:-1] + 1e-6) / (added[1:] - added[:-1] + 1e-6)).clip(0, 1).mean()


@kernel
def _bar(top: np.ndarray) -> int:
    """How many rows at both ends are black. Bars are no part of the picture, so they must not earn it more light."""
    for y in range(int(MAX_BAR * len(top))):
        for x in range(0, top.shape[1], SAMPLE_STEP):
            if max(top[y, x], top[len(top) - 1 - y, x]) > BLACK:
                return y
    return int(MAX_BAR * len(top))


@kernel
def _histograms(top: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Each cell is shared between the two nearest of GREYS, so that the result is continuous."""
    counts, cells, rows, columns = np.zeros((2, len(GREYS) + 1), f32), 0, _bar(top), _bar(top.T)
    for y in range(rows, len(top) - rows, SAMPLE_STEP):
        for x in range(columns, top.shape[1] - columns, SAMPLE_STEP):
            position, lit = top[y, x] * f32(1 / GREY_STEP), 1 - mask[y, x]
            index = np.uint32(position)
            upper = position - f32(index)
            counts[0, index] += 1 - upper
            counts[0, index + 1] += upper
            counts[1, index] += lit * (1 - upper)
            counts[1, index + 1] += lit * upper
            cells += 1
    return counts[:, :-1] / cells
