"""The ceiling on the lift inside regions of graphics: what the picture around a region floods and fills into it.

The flood carries the lift outside into a region through bright pixels, and never rises on its way. So an outline or a
panel stops it. The fill is the lift outside, interpolated across the region, and says how far the flood may reach.
Both equal the lift outside at a region's border, so a wrong region on a smooth surface draws no edge.
"""

from typing import NamedTuple

import numpy as np

from hdrtv.analysis.sketch import TOP, Sketch
from hdrtv.analysis.windows import highest_nearby
from hdrtv.compiled.jit import kernel, lean_step, step
from hdrtv.compiled.rows import ONE, QUARTER, ZERO, f32, lift_of, neighbours
from hdrtv.models.highlights import CELL, REGION_CELL

FLOOD_ROUNDS = 3  # Each round sweeps down and up, and then right and left.
FILL_GAIN = 5.0  # With much less, a surface is dark wherever a wrong region covers its corner.
FILL_LEVELS = 7
FILL_FALLOFF = 1 / 8  # Each level of the fill's pyramid counts this much beside the next finer one.
# The fill is also made with no levels finer than this one, and the higher counts. Otherwise a region that runs along a
# surface's edge would be filled there from the dark side alone.
BROAD_LEVEL = 4
LEAST_WEIGHT = 1e-10  # Where all is region, this makes the fill 0.
LEAST_LIFT = 1e-4


class Ceiling(NamedTuple):
    lift: np.ndarray  # For each pixel of the sketch, the most that its `height_of` may be.
    kept: np.ndarray  # For each cell, the share of its lift that this leaves it.


def ceiling_of(sketch: Sketch, cells: np.ndarray, regions: np.ndarray) -> Ceiling | None:
    """Find a frame's ceiling, or None if it has no regions.

    Outside the regions the flood is the picture's own lift, so only the regions are swept.
    """
    rows = _grown(regions.max(1) > 0)
    if not rows.any():
        return None
    ceiling = Ceiling(np.ones(sketch.size.pixels, f32), np.ones(sketch.size.cells, f32))
    fill = FILL_GAIN * _fill(cells[TOP], regions)
    height, width = sketch.size.pixels
    for first, stop in np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2).tolist():
        columns = np.flatnonzero(_grown(regions[first:stop].max(0) > 0)).tolist()
        top = REGION_CELL * first
        bottom = min(REGION_CELL * stop, height)
        left = REGION_CELL * columns[0]
        right = min(REGION_CELL * (columns[-1] + 1), width)
        _lower_ceiling(sketch.rows(top, bottom), top, left, right, regions, fill, *ceiling)
    return ceiling


def _grown(marked: np.ndarray) -> np.ndarray:
    wide = np.pad(marked, 1)
    return wide[:-2] | marked | wide[2:]


@step
def _enlarged(plane: np.ndarray, factor: int, top: int, left: int, height: int, width: int) -> np.ndarray:
    """Enlarge a plane bilinearly by a factor, and give one window of the result."""
    first, _, _ = neighbours((top + 0.5) / factor - 0.5, len(plane))
    _, last, _ = neighbours((top + height - 0.5) / factor - 0.5, len(plane))
    wide = np.empty((last + 1 - first, width), f32)
    for x in range(width):
        before, after, along = neighbours((left + x + 0.5) / factor - 0.5, plane.shape[1])
        for y in range(first, last + 1):
            wide[y - first, x] = plane[y, before] + along * (plane[y, after] - plane[y, before])
    result = np.empty((height, width), f32)
    for y in range(height):
        before, after, down = neighbours((top + y + 0.5) / factor - 0.5, len(plane))
        upper = wide[before - first]
        lower = wide[after - first]
        out = result[y]
        for x in range(width):
            out[x] = upper[x] + down * (lower[x] - upper[x])
    return result


@step
def _halved(plane: np.ndarray) -> np.ndarray:
    """Halve a plane by taking the mean of each 2x2 square. An odd edge repeats."""
    height, width = plane.shape
    result = np.empty((-(-height // 2), -(-width // 2)), f32)
    for y in range(len(result)):
        upper = plane[2 * y]
        lower = plane[min(2 * y + 1, height - 1)]
        out = result[y]
        out[-1] = f32(0.5) * (upper[-1] + lower[-1])
        for x in range(width // 2):
            out[x] = QUARTER * (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1])
    return result


@kernel
def _pyramid(plane: np.ndarray, broad_level: int) -> tuple[np.ndarray, np.ndarray]:
    """Sum a plane with ever fainter and wider blurs of itself. Also give the same sum from `broad_level` on."""
    levels = [plane]
    for _ in range(FILL_LEVELS):
        levels.append(_halved(levels[-1]))
    for index in range(FILL_LEVELS - 1, -1, -1):
        height, width = levels[index].shape
        levels[index] = levels[index] + f32(FILL_FALLOFF) * _enlarged(levels[index + 1], 2, 0, 0, height, width)
    return levels[0], _enlarged(levels[broad_level], 2**broad_level, 0, 0, len(plane), plane.shape[1])


@kernel
def _mean_lift(top: np.ndarray) -> np.ndarray:
    lift = np.empty_like(top)
    for y in range(len(top)):
        for x in range(top.shape[1]):
            lift[y, x] = lift_of(top[y, x])
    return _halved(lift)


def _fill(top: np.ndarray, regions: np.ndarray) -> np.ndarray:
    outside = 1 - regions
    sums = _pyramid(outside * _mean_lift(top), BROAD_LEVEL)
    weights = _pyramid(outside, BROAD_LEVEL)
    return np.maximum(*(each / (weight + LEAST_WEIGHT) for each, weight in zip(sums, weights, strict=True)))


@lean_step
def _flow(source: np.ndarray, own: np.ndarray, flood: np.ndarray) -> None:
    for x in range(len(flood)):
        flood[x] = max(flood[x], min(source[x], own[x]))


@lean_step
def _sweep(own: np.ndarray, flood: np.ndarray) -> None:
    """Spread the flood down the rows and then up, in place. It never rises above a pixel's `own` lift."""
    for y in range(1, len(own)):
        _flow(flood[y - 1], own[y], flood[y])
    for y in range(len(own) - 2, -1, -1):
        _flow(flood[y + 1], own[y], flood[y])


@kernel
def _lower_ceiling(
    rows: np.ndarray,
    top: int,
    left: int,
    right: int,
    regions: np.ndarray,
    fill: np.ndarray,
    ceiling: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Lower the ceiling in a window of the sketch, whose edges are outside every region. `rows` are the window's."""
    height = len(rows)
    width = right - left
    outside = ONE - _enlarged(regions, REGION_CELL, top, left, height, width)
    reach = _enlarged(fill, REGION_CELL, top, left, height, width)
    own = np.ascontiguousarray(rows[:, 3, left:right])
    flood = np.minimum(own, outside)
    turned = np.ascontiguousarray(own.T)  # Sweeps vectorise only down the columns.
    for _ in range(FLOOD_ROUNDS):
        _sweep(own, flood)
        flood = np.ascontiguousarray(flood.T)
        _sweep(turned, flood)
        flood = np.ascontiguousarray(flood.T)
    flood = highest_nearby(flood)  # The ceiling is interpolated, so it must also be high just past a surface's edge.
    for y in range(height):
        out = ceiling[top + y, left:right]
        for x in range(width):
            out[x] = max(outside[y, x], min(flood[y, x], reach[y, x], ONE))
            flood[y, x] = min(own[y, x], out[x])
    allowed = _halved(flood)
    wanted = _halved(own)
    for y in range(len(allowed)):
        out = kept[top // CELL + y, left // CELL : right // CELL]
        for x in range(len(out)):
            out[x] = (max(allowed[y, x], ZERO) + f32(LEAST_LIFT)) / (wanted[y, x] + f32(LEAST_LIFT))
