"""From the network's opinion of each cell to the graphics mask: steady in time, and even over every surface.

A surface is a connected stretch of smooth highlight. It gets one value, so that no edge is invented inside it.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hdrtv.analysis import motion
from hdrtv.analysis.sketch import BOTTOM, PEAK, TOP
from hdrtv.analysis.windows import highest_nearby, lowest_nearby, mean_nearby
from hdrtv.color.transfer import Array
from hdrtv.compiled.jit import kernel, step
from hdrtv.compiled.rows import ONE, TWO, ZERO, f32, neighbours, unit

LIT = 0.72  # Cells with no peak above this, nor beside them, hold no highlight and have a mask of 0.
SMOOTH_RANGE = 0.06  # Over 3x3 cells of a surface, the top and the bottom each vary by less.
LOGIT_RANGE = (-2.0, 2.0)  # A cell's vote runs from 0 to 1 over these.
# The network sees nothing inside a flat surface, so its edge decides. The inside only votes faintly for picture, which
# settles a wholly flat frame: the light budget then holds it, the same way in every frame of a fade.
INSIDE_WEIGHT = 0.004
VOTE_RANGE = (0.05, 0.5)  # A surface is graphics if this share of it says so. A strap may touch a white wall.
SAME_CELL = 0.06  # A cell that has changed by this much holds something else, and its past counts for nothing.
SAME_MOVED_CELL = 0.2  # Motion is followed only to a part of a cell, so this is looser.
SAME_SURROUNDINGS = 0.06  # Of a mean over 7x7 cells.
VERDICT_RANGE = (0.3, 0.75)  # The mask runs from 0 to 1 over these, so that the odd frame's mistake leaves no trace.


class Opinion(NamedTuple):
    """What one frame, by itself, says of its cells."""

    peak: np.ndarray
    surroundings: np.ndarray
    profiles: tuple[np.ndarray, np.ndarray]
    mask: np.ndarray
    marked_rows: np.ndarray  # Which rows of the mask are not all 0.
    surfaces: np.ndarray  # Each cell's surface, numbered from 1, or 0.
    numbers: int  # More than the highest of those.

    @property
    def planes(self) -> tuple[np.ndarray, ...]:
        return self.peak, self.surroundings, self.mask


def rise(values: Array, ends: tuple[float, float]) -> Array:
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)


def opinion_of(cells: np.ndarray, logits: np.ndarray | None) -> Opinion:
    """`logits` is None for a frame with no highlights."""
    if logits is None:
        mask, surfaces, count = np.zeros(cells.shape[1:], f32), np.zeros(cells.shape[1:], np.int32), 1
    else:
        mask, surfaces, count = _opinion(cells, logits)
    return Opinion(
        cells[PEAK].clip(None, 1),
        _surroundings(cells),
        motion.profiles(cells[TOP]),
        mask,
        mask.max(1) > 0,
        surfaces,
        count,
    )


def steadied(opinions: Sequence[Opinion]) -> np.ndarray:
    """The mask of the last of some consecutive frames: in each cell, the verdict of those that showed the same there.

    Graphics hold still while the picture behind them moves or cuts, so each frame saw them against another ground.
    What moves with the whole picture is followed, so that a doubtful sign does not flicker in a pan.
    """
    now = opinions[-1]
    if not any(each.marked_rows.any() for each in opinions):
        return now.mask
    sums, shift = np.stack([now.mask, np.ones_like(now.mask)]), np.zeros(2)
    rows, shifts = now.marked_rows.copy(), []
    for later, earlier in pairwise(opinions[::-1]):
        shift = shift + list(map(motion.shift_between, later.profiles, earlier.profiles))
        shifts.append((earlier, *(shift.tolist() if abs(shift).max() > 0.25 else (0.0, 0.0))))
    for earlier, down, _ in shifts:
        _mark_rows(earlier.marked_rows, down, rows)
    for earlier, down, across in shifts:
        _add_frame(now.planes, earlier.planes, rows, down, across, sums)
    return _verdict(sums, now.surfaces, now.numbers)


@kernel
def _mark_rows(marked: np.ndarray, down: float, rows: np.ndarray) -> None:
    """Mark the rows that an earlier frame marked, both where they were and where they have moved to."""
    for y in range(len(rows)):
        rows[y] |= marked[y] | marked[(y + math.floor(down)) % len(rows)] | marked[(y + math.ceil(down)) % len(rows)]


@step
def _root(parents: np.ndarray, label: int) -> int:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


@step
def _connected(core: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the 4-connected parts of a plane of ones and zeros, run by run. Some numbers go unused."""
    labels, parents, count = np.zeros(core.shape, np.int32), np.zeros(core.size // 2 + len(core) + 2, np.int32), 1
    for y in range(len(core)):
        row, own, above, joined = core[y], labels[y], labels[max(y - 1, 0)], 0
        for x in range(len(row)):
            if row[x] > 0:
                if x == 0 or row[x - 1] == 0:
                    parents[count], count, joined = count, count + 1, 0
                if y and above[x] and above[x] != joined:
                    joined = above[x]
                    parents[_root(parents, count - 1)] = _root(parents, joined)
                own[x] = count - 1
    for label in range(count):
        parents[label] = _root(parents, label)
    flat = labels.reshape(-1)
    for index in range(len(flat)):
        flat[index] = parents[np.uint32(flat[index])]
    return labels, count


@step
def _smooth(cells: np.ndarray) -> np.ndarray:
    """1 where a cell and all those around it are one even highlight."""
    smooth = lowest_nearby(cells[TOP])
    flat, high = smooth.reshape(-1), highest_nearby(cells[TOP]).reshape(-1)
    least, most = lowest_nearby(cells[BOTTOM]).reshape(-1), highest_nearby(cells[BOTTOM]).reshape(-1)
    for i in range(len(flat)):
        even = max(high[i] - flat[i], most[i] - least[i]) < f32(SMOOTH_RANGE)
        flat[i] = ONE if even and flat[i] > f32(LIT) else ZERO
    return smooth


@step
def _votes(values: np.ndarray, weights: np.ndarray, surfaces: np.ndarray, count: int) -> np.ndarray:
    """The weighted mean of the values on each surface."""
    sums, last, total, mass = np.zeros((2, count)), 0, 0.0, 0.0
    for i in range(len(surfaces)):
        if surfaces[i] != last:
            sums[0, last], sums[1, last] = sums[0, last] + total, sums[1, last] + mass
            last, total, mass = surfaces[i], 0.0, 0.0
        if last:
            total, mass = total + weights[i] * values[i], mass + weights[i]
    sums[0, last], sums[1, last] = sums[0, last] + total, sums[1, last] + mass
    means = np.empty(count, f32)
    for label in range(count):
        means[label] = sums[0, label] / (sums[1, label] + 1e-9)
    return means


@step
def _paint(mask: np.ndarray, surfaces: np.ndarray, values: np.ndarray) -> None:
    """Give each surface its value, and the cells around it too. Further out, only graphics spread."""
    painted, flat, labels = np.empty(mask.shape, f32), mask.reshape(-1), surfaces.reshape(-1)
    own = painted.reshape(-1)
    values[0] = -1
    for i in range(len(own)):
        own[i] = values[np.uint32(labels[i])]
    ring = highest_nearby(painted)
    near, far = ring.reshape(-1), highest_nearby(highest_nearby(ring)).reshape(-1)
    for i in range(len(flat)):
        flat[i] = own[i] if own[i] >= 0 else near[i] if near[i] >= 0 else max(flat[i], far[i])


@kernel
def _opinion(cells: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    mask, (low, high) = highest_nearby(cells[PEAK]), LOGIT_RANGE
    for y in range(len(mask)):
        row, said = mask[y], logits[y]
        for x in range(len(row)):
            row[x] = unit((said[x] - f32(low)) * f32(1 / (high - low))) if row[x] > f32(LIT) else ZERO
    # Shrunk by a cell, so that a thick letter which touches a white wall is no part of it.
    core = lowest_nearby(_smooth(cells))
    surfaces, count = _connected(core)
    weights, votes = lowest_nearby(core).reshape(-1), mask.reshape(-1)
    for i in range(len(weights)):
        votes[i], weights[i] = (ZERO, f32(INSIDE_WEIGHT)) if weights[i] > 0 else (votes[i], ONE)
    values, (low, high) = _votes(votes, weights, surfaces.reshape(-1), count), VOTE_RANGE
    for label in range(count):
        values[label] = unit((values[label] - low) / (high - low))
    _paint(mask, surfaces, values)
    return mask, surfaces, count


@step
def _sameness(peak: Any, past: Any, limit: float) -> Any:
    return unit(TWO - abs(peak - past) * f32(2 / limit))


@step
def _moved_row(plane: np.ndarray, y: float, across: float, wide: np.ndarray, out: np.ndarray) -> None:
    """A plane's values along row y from column `across` on, bilinearly. Edges repeat."""
    (upper, lower, down), width = neighbours(y, len(plane)), len(out)
    start = min(max(math.floor(across), -width), width)
    first, second, middle, along = plane[upper], plane[lower], wide[width + 1 :], f32(across - math.floor(across))
    for x in range(width):
        middle[x] = first[x] + down * (second[x] - first[x])
    wide[width + 1 + min(start, 0) : width + 1], middle[width : width + 1 + max(start, 0)] = (
        middle[0],
        middle[width - 1],
    )
    moved = wide[width + 1 + start :]
    for x in range(width):
        out[x] = moved[x] + along * (moved[x + 1] - moved[x])


@kernel
def _add_frame(now: Any, then: Any, rows: np.ndarray, down: float, across: float, sums: np.ndarray) -> None:
    """Add an earlier frame's vote, and its weight, to each cell: from the same place, or from where it moved from.

    Each frame is its peak, its surroundings and its mask. A vote for picture counts only among the same surroundings,
    since a white logo that was lost on a white wall shows again after a cut.
    """
    width = now[0].shape[1]
    wide, moved = np.empty(3 * width + 3, f32), np.empty((3, width), f32)
    for y in np.flatnonzero(rows):
        moved_peak, moved_around, moved_said = peak, around, said = then[0][y], then[1][y], then[2][y]
        if down or across:
            for index in range(3):
                _moved_row(then[index], y + down, across, wide, moved[index])
            moved_peak, moved_around, moved_said = moved[0], moved[1], moved[2]
        own_peak, own_around, total, mass = now[0][y], now[1][y], sums[0, y], sums[1, y]
        for x in range(width):
            still = _sameness(own_peak[x], peak[x], SAME_CELL)
            still *= max(said[x], _sameness(own_around[x], around[x], SAME_SURROUNDINGS))
            follows = _sameness(own_peak[x], moved_peak[x], SAME_MOVED_CELL)
            follows *= max(moved_said[x], _sameness(own_around[x], moved_around[x], SAME_SURROUNDINGS))
            # A still graphic is alike in both places only by chance, and then the place where it is counts.
            follows *= ONE - still * said[x]
            still *= ONE - follows
            total[x] += still * said[x] + follows * moved_said[x]
            mass[x] += still + follows


@kernel
def _surroundings(cells: np.ndarray) -> np.ndarray:
    """The lowest channel shows a change of ground better than the highest, which may be clipped in both."""
    return mean_nearby(mean_nearby(mean_nearby(cells[BOTTOM])))


@kernel
def _verdict(sums: np.ndarray, surfaces: np.ndarray, count: int) -> np.ndarray:
    mask, (low, high) = np.empty(surfaces.shape, f32), VERDICT_RANGE
    flat, total, mass = mask.reshape(-1), sums[0].reshape(-1), sums[1].reshape(-1)
    for i in range(len(flat)):
        flat[i] = total[i] / mass[i]
    _paint(mask, surfaces, _votes(flat, mass, surfaces.reshape(-1), count))
    for i in range(len(flat)):
        flat[i] = unit((flat[i] - f32(low)) * f32(1 / (high - low)))
    return mask
