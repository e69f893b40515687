"""The light budget: how much of its expansion a bright frame gets.

It is set for the average picture of the last seconds of the shot, so that it does not pump as the camera moves. But it
follows a fade at once, and no frame may glare while the memory catches up.

The memory holds histograms and not shares, so a frame's budget does not depend on how earlier frames were graded.
The arithmetic on those is written once, for NumPy and for PyTorch.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple

import numpy as np

from hdrtv.analysis.maps import rise
from hdrtv.color.transfer import Array
from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import f32
from hdrtv.models.table import GREY_STEP, GREYS, WHITE_GREY

ROOM_SHARE = 0.97  # Of the light between a frame's average and its limit, the lift may take this much.
SOFTNESS = 6  # The budget sets in gradually, as the norm of this power does, so that highlights do not lurch.

EXTRA_ROOM = 0.45  # The average of a frame with dark parts may be this much above white.
DARK = (0.45, 0.15)  # A level starts to count as dark at the first, and is wholly dark below the second.
# The extra room comes in over these shares of the frame. With smaller ones, a bright picture's fade would overshoot.
DARK_SHARES = (0.28, 0.6)
PASSING_ROOM = 0.55  # While the memory catches up, any frame's average may be this much above white.
PASSING_SOFTNESS = 24
WHITE_FRAMES = (0.95, 0.78)  # PASSING_ROOM is gone as the average with no lift reaches the first share of white.

FORGETTING_SECONDS = (2.5, 1.5)  # A frame counts for nothing at the first age, and in full up to the second.
MEMORY_FRAMES = 160
CUT_CHANGE = (0.16, 0.1)  # The mean change of a frame's outline at which a shot has surely ended, and surely not.
EXTREME_SHARE = 0.02  # The darkest and brightest parts of a frame, this large, tell a fade from a camera move.
# Those parts are compared over this time. Regions reach further back, so this needs no more lead-in.
FADE_SECONDS = (1.0, 0.7)
FADE_SIZE = (0.008, 0.025)  # The share of the way to white or from black that the mean has gone, as an RMS.
FADE_LIKENESS = (0.65, 0.85)  # The share of its way that the extreme has gone, divided by the mean's share.
_NEAR_END = 0.02  # Keeps those shares finite at white and at black.

OUTLINE = (9, 16)  # The rows and columns of the small picture in which cuts are found.
SAMPLE_STEP = 2  # Every so many cells are counted, each way.
BLACK = 0.03  # The highest level of a cell in a black bar.
MAX_BAR = 0.23  # The widest black bar, as a share of the frame's side. A 2.39:1 picture in 4:3 has bars of 0.22.


class Light(NamedTuple, Generic[Array]):
    """What the budget knows of some frames, with the newest first along each array's first axis."""

    age: Array  # (N,) in seconds.
    in_shot: Array  # (N,) 1 if no cut has come since.
    unfaded: Array  # (N,) 1 if no fade has come since.
    levels: Array  # (N, 3) the darkest part, the mean and the brightest part.
    everything: Array  # (N, GREYS) the histogram of the cells.
    lifted: Array  # (N, GREYS) the same, with each cell counted by the share of its lift that the ceiling leaves.
    outline: Array  # The newest frame's mean levels, on the grid OUTLINE.


def no_light() -> Light[np.ndarray]:
    def zeros(*row: int) -> np.ndarray:
        return np.zeros((MEMORY_FRAMES, *row), f32)

    return Light(zeros(), zeros(), zeros(), zeros(3), zeros(len(GREYS)), zeros(len(GREYS)), np.zeros(OUTLINE, f32))


def remembered(
    past: Light[Array],
    elapsed: Array,
    counts: Array,
    outline: Array,
    greys: Array,
    join: Callable[[list[Array]], Array],
) -> Light[Array]:
    """Add a frame to the memory, `elapsed` seconds after the last. `counts` holds the frame's two histograms."""
    up_to = counts[0].cumsum(0)
    below = up_to - counts[0]
    darkest, brightest = (
        (up_to.clip(*ends) - below.clip(*ends)) / EXTREME_SHARE for ends in ((0, EXTREME_SHARE), (1 - EXTREME_SHARE, 1))
    )
    levels = (join([darkest[None], counts[:1], brightest[None]]) * greys.clip(None, 1)).sum(1)
    age = past.age[:-1] + elapsed
    in_shot = past.in_shot[:-1] * rise(abs(outline - past.outline).mean(), CUT_CHANGE)
    fading = _fading(levels, past.levels[:-1], in_shot * rise(age, FADE_SECONDS))
    zero = 0 * past.age[:1]
    return Light(
        join([zero, age]),
        join([zero + 1, in_shot]),
        join([zero + 1, past.unfaded[:-1].clip(None, 1 - fading)]),
        join([levels[None], past.levels[:-1]]),
        join([counts[:1], past.everything[:-1]]),
        join([counts[1:], past.lifted[:-1]]),
        outline,
    )


def budget_share(light: Light[Array], lifted: Array, grey_nits: Array, greys: Array) -> Array:
    """Give the share of its lift that the newest frame may have. `lifted` is one of the memory's two histograms."""
    weights = light.in_shot * light.unfaded * rise(light.age, FORGETTING_SECONDS)
    weights = (weights / weights.sum())[:, None]
    usual = (weights * light.everything).sum(0)
    extra = EXTRA_ROOM * rise((usual * rise(greys, DARK)).sum(), DARK_SHARES)
    steady = _share_within(usual, (weights * lifted).sum(0), grey_nits, extra, SOFTNESS)
    plain = (grey_nits[0] * light.everything[0]).sum() / grey_nits[0, WHITE_GREY]
    passing = PASSING_ROOM * rise(plain, WHITE_FRAMES)
    most = _share_within(light.everything[0], lifted[0], grey_nits, passing, PASSING_SOFTNESS)
    return steady.clip(None, most)


def _fading(now: Array, earlier: Array, weights: Array) -> Array:
    """How surely a frame is in a fade to or from white, or from black, given its levels and those of earlier frames.

    A fade takes every level the same share of the way. When the camera moves, the mean goes further than the extremes.
    """
    weights = weights / (weights.sum() + 1e-3)

    def likelihood(extreme_ways: Array, mean_ways: Array) -> Array:
        size = (weights * mean_ways * mean_ways).sum()
        likeness = (weights * extreme_ways * mean_ways).sum() / (size + 1e-9)
        return rise(size**0.5, FADE_SIZE) * rise(likeness, FADE_LIKENESS)

    whiter = (now - earlier) / (1 + _NEAR_END - earlier.clip(None, now))
    brighter = (now - earlier).clip(0, None) / (_NEAR_END + now)
    return likelihood(whiter[:, 0], whiter[:, 1]).clip(likelihood(brighter[:, 2], brighter[:, 1]), None)


def _share_within(everything: Array, lifted: Array, grey_nits: Array, extra: Array, softness: int) -> Array:
    """Give the share of the lift that fits, if the frame's average may be a share `extra` above white.

    With A0 and A1 the frame's average with no lift and with all, the average becomes
    A0 + softmin(A1 - A0, ROOM_SHARE x (limit - A0)). That rises whenever A0 does, so a fade cannot overshoot.
    """
    added = ((grey_nits - grey_nits[0]) * lifted).sum(1)
    limit = grey_nits[0, WHITE_GREY] * (1 + extra)
    room = ROOM_SHARE * (limit - (grey_nits[0] * everything).sum()).clip(1e-3, None)
    smaller = added[-1].clip(None, room)
    allowed = smaller / (1 + (smaller.clip(0, None) / added[-1].clip(room, None)) ** softness) ** (1 / softness)
    # With nothing to lift among the cells, the tiny term gives any glint between them all of its lift.
    return ((allowed - added[:-1] + 1e-6) / (added[1:] - added[:-1] + 1e-6)).clip(0, 1).mean()


@kernel
def _bar(top: np.ndarray) -> int:
    """Count the rows that are black at both ends. Bars are no part of the picture, so must not earn it more light."""
    for y in range(int(MAX_BAR * len(top))):
        for x in range(top.shape[1]):
            if max(top[y, x], top[len(top) - 1 - y, x]) > BLACK:
                return y
    return int(MAX_BAR * len(top))


@kernel
def histograms(top: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Make a frame's histograms `Light.everything` and `Light.lifted`, as (2, GREYS).

    `top` has the cells' mean levels, and `kept` is `Ceiling.kept`, which is (1, 1) if there is no ceiling.
    Each cell is shared between the two nearest of GREYS, so that the result is continuous.
    """
    counts = np.zeros((2, len(GREYS) + 1), f32)
    rows = _bar(top)
    columns = _bar(top.T)
    has_ceiling = kept.shape == top.shape
    cells = 0
    for y in range(rows + rows % SAMPLE_STEP, len(top) - rows, SAMPLE_STEP):
        for x in range(columns + columns % SAMPLE_STEP, top.shape[1] - columns, SAMPLE_STEP):
            position = top[y, x] * f32(1 / GREY_STEP)
            index = np.uint32(position)
            upper = position - f32(index)
            counts[0, index] += f32(1) - upper
            counts[0, index + 1] += upper
            if has_ceiling and kept[y, x] < 1:
                counts[1, index] += (kept[y, x] - f32(1)) * (f32(1) - upper)
                counts[1, index + 1] += (kept[y, x] - f32(1)) * upper
            cells += 1
    counts[1] += counts[0]
    return counts[:, :-1] / f32(cells)


@kernel
def outline_of(top: np.ndarray) -> np.ndarray:
    """The mean of the cells' levels in each part of the grid OUTLINE. A part with no cell is 0."""
    height, width = top.shape
    outline = np.empty(OUTLINE, f32)
    for i, j in np.ndindex(OUTLINE):
        part = top[i * height // OUTLINE[0] : (i + 1) * height // OUTLINE[0]]
        left = j * width // OUTLINE[1]
        right = (j + 1) * width // OUTLINE[1]
        total = f32(0)
        for y in range(len(part)):
            for value in part[y, left:right]:
                total += value
        outline[i, j] = total / max(1, len(part) * (right - left))
    return outline
