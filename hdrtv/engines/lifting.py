"""The steps of the CPU's colour pass that apply a frame's `Maps`, to one block of a row at a time."""

from typing import NamedTuple

import numpy as np

from hdrtv.compiled.jit import lean_step
from hdrtv.compiled.rows import ONE, ZERO, f32, height_at, lift_of, unit
from hdrtv.models.highlights import HIGHLIGHT_START

# Pixels go through the table in blocks that fit the first-level cache, and divide the usual widths. The size is a
# constant so that the compiler can see that the parts of one scratch array do not overlap.
BLOCK = 640


class Lift(NamedTuple):
    """A frame's `Maps`, and the height and width of their cells. A height of 0 means no maps."""

    maps: tuple[np.ndarray, ...]  # The fields of `Maps` in order, without the ceiling.
    ceiling: np.ndarray
    cell: tuple[float, float]
    lacks_onset: bool  # Whether the table lacks the onset. Only then do `gain` and `offset` vary over the frame.


NO_LIFT = Lift((np.zeros((1, 1), f32),) * 5, np.ones((1, 1), f32), (0.0, 0.0), False)


@lean_step
def _level(red: f32, green: f32, blue: f32) -> f32:
    return max((max(red, green, blue) - f32(HIGHLIGHT_START)) * f32(1 / (1 - HIGHLIGHT_START)), ZERO)


@lean_step
def has_highlights(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> bool | np.bool_:
    count = np.int32(0)
    for x in range(len(red)):
        count = np.int32(count + (max(red[x], green[x], blue[x]) > f32(HIGHLIGHT_START)))
    return count > 0


@lean_step
def widen(
    lifting: Lift, row: int, first: int, lefts: np.ndarray, along: np.ndarray, near: np.ndarray, wide: np.ndarray
) -> None:
    """Interpolate one row of each map at the pixels of the block from column `first`, into `wide` (5 * BLOCK)."""
    for index in range(len(lifting.maps)):
        plane = lifting.maps[index]
        out = wide[index * BLOCK : (index + 1) * BLOCK]
        cells = plane[min(row, len(plane) - 1)]
        last = plane.shape[1] - 1
        if plane.size == 1:
            value = cells[0]
            for x in range(BLOCK if out[0] != value else 0):
                out[x] = value
        elif lifting.cell[1] == 4:  # Full HD's cell width. Fixed weights need no gathers, and vectorise.
            inside = cells[first // 4 : first // 4 + BLOCK // 4 + 1]
            near[0] = cells[max(first // 4 - 1, 0)]
            for j in range(len(inside)):
                near[j + 1] = inside[j]
            for j in range(len(inside), BLOCK // 4 + 1):
                near[j + 1] = cells[last]
            for j in range(BLOCK // 4):
                before = near[j]
                here = near[j + 1]
                after = near[j + 2]
                out[4 * j] = here + f32(3 / 8) * (before - here)
                out[4 * j + 1] = here + f32(1 / 8) * (before - here)
                out[4 * j + 2] = here + f32(1 / 8) * (after - here)
                out[4 * j + 3] = here + f32(3 / 8) * (after - here)
        else:
            for x in range(len(lefts)):
                left = cells[lefts[x]]
                out[x] = left + along[x] * (cells[min(np.uint32(lefts[x] + np.uint32(1)), np.uint32(last))] - left)


@lean_step
def _between(upper: np.ndarray, lower: np.ndarray, down: f32, index: int, x: int) -> f32:
    """Interpolate map number `index` at column x, between two widened rows."""
    at = np.uintp(x + index * BLOCK)
    return upper[at] + down * (lower[at] - upper[at])


@lean_step
def guard_block(
    red: np.ndarray,
    green: np.ndarray,
    blue: np.ndarray,
    upper: np.ndarray,
    lower: np.ndarray,
    down: f32,
    highest: f32,
    shift: np.ndarray,
) -> None:
    """Apply the grain guard: move a block's pixels in level, as `Maps` describes. `shift` is scratch space."""
    for x in range(len(red)):
        level = _level(red[x], green[x], blue[x])
        wanted = _between(upper, lower, down, 3, x) - _between(upper, lower, down, 2, x) * level
        allowed = min(level, _between(upper, lower, down, 4, x))
        shift[x] = min(max(wanted, -allowed), allowed) * f32(1 - HIGHLIGHT_START)
    for channel in (red, green, blue):
        for x in range(len(channel)):
            channel[x] = min(max(channel[x] + shift[x], ZERO), highest)


@lean_step
def gained_lift(
    red: np.ndarray,
    green: np.ndarray,
    blue: np.ndarray,
    upper: np.ndarray,
    lower: np.ndarray,
    down: f32,
    lift: np.ndarray,
) -> None:
    """Write to `lift` the share of its headroom that each pixel gets, for a table that lacks the onset."""
    for x in range(len(red)):
        level = min(_level(red[x], green[x], blue[x]), ONE)
        share = unit(_between(upper, lower, down, 0, x) * level + _between(upper, lower, down, 1, x))
        lift[x] = lift_of(max(red[x], green[x], blue[x])) * share


@lean_step
def is_lowered(upper: np.ndarray, lower: np.ndarray) -> bool:
    count = np.int32(0)
    for x in range(len(upper)):
        count = np.int32(count + (min(upper[x], lower[x]) < ONE))
    return bool(count)


@lean_step
def ceiling_row(
    upper: np.ndarray, lower: np.ndarray, down: f32, lefts: np.ndarray, along: np.ndarray, out: np.ndarray
) -> bool:
    """Interpolate the ceiling at a block's pixels into `out`. Return False, with `out` unset, if it is all 1."""
    last = np.uint32(len(upper) - 1)
    if not is_lowered(upper[lefts[0] : lefts[-1] + 2], lower[lefts[0] : lefts[-1] + 2]):
        return False
    for x in range(len(lefts)):
        left = lefts[x]
        right = min(np.uint32(left + np.uint32(1)), last)
        before = upper[left] + down * (lower[left] - upper[left])
        out[x] = before + along[x] * (upper[right] + down * (lower[right] - upper[right]) - before)
    return True


@lean_step
def cut_lift(red: np.ndarray, green: np.ndarray, blue: np.ndarray, share: f32, ceiling: np.ndarray) -> None:
    """Replace each pixel's ceiling by the change, 0 or less, that it makes to the pixel's share of the headroom."""
    for x in range(len(red)):
        height = max(height_at(red[x], green[x], blue[x]), f32(1e-6))
        ceiling[x] = share * (min(ceiling[x] / height, ONE) - ONE)
