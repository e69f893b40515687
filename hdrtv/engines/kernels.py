"""The CPU's per-pixel work: integer planes to integer planes, one row at a time."""

from typing import Any, NamedTuple

import numpy as np

from hdrtv.compiled.jit import LANES, blend_nodes, kernel, lean_step
from hdrtv.compiled.rows import (
    HALF,
    ONE,
    QUARTER,
    TWO,
    ZERO,
    Picture,
    affine,
    f32,
    matrix_rows,
    measure_row,
    neighbours,
    plane_row,
    read_row,
    unit,
)
from hdrtv.models.highlights import HIGHLIGHT_START
from hdrtv.models.table import TABLE_SIDE, WHITE_NODE


class Lift(NamedTuple):
    """A frame's `Maps`, in their order, and the height and width of their cells. A height of 0 means no maps."""

    maps: tuple[np.ndarray, ...]
    cell: tuple[float, float]
    onset_share: np.float32  # 1 if the table lacks the onset, and otherwise 0.


class Repair(NamedTuple):
    """What the restorer of `kunet` adds to a frame's R'G'B', as (3, H, W) or larger, and the share of it to take."""

    corrections: np.ndarray
    strength: np.float32


NO_REPAIR = Repair(np.zeros((3, 1, 1), f32), ZERO)
NO_LIFT = Lift((np.zeros((1, 1), f32),) * 5, (0.0, 0.0), ZERO)

# Pixels go through the table in blocks that fit the first-level cache. The size is a constant so that the compiler
# can see that the parts of one scratch array do not overlap.
BLOCK = 256


@lean_step
def _correct(values: np.ndarray, corrections: np.ndarray, strength: Any, ceiling: Any) -> None:
    for x in range(len(values)):
        values[x] = min(max(values[x] + strength * corrections[x], ZERO), ceiling)


@lean_step
def _locate(red: np.ndarray, green: np.ndarray, blue: np.ndarray, corners: np.ndarray, weights: Any) -> None:
    """For each pixel, the four corners of its tetrahedron as offsets into the flat table, and their weights."""
    scale, last_cell = f32(WHITE_NODE), f32(TABLE_SIDE - 2)
    r_step, g_step, b_step = f32(4 * TABLE_SIDE**2), f32(4 * TABLE_SIDE), f32(4)
    for x in range(len(red)):
        r, g, b = np.sqrt(red[x]) * scale, np.sqrt(green[x]) * scale, np.sqrt(blue[x]) * scale
        i, j, k = min(np.floor(r), last_cell), min(np.floor(g), last_cell), min(np.floor(b), last_cell)
        r, g, b = r - i, g - j, b - k
        high, low, middle = max(r, g, b), min(r, g, b), max(min(r, g), min(max(r, g), b))
        origin = i * r_step + j * g_step + k * b_step
        corners[x] = np.int32(origin)
        corners[x + BLOCK] = np.int32(origin + (r_step if r == high else g_step if g == high else b_step))
        back = b_step if b == low else g_step if g == low else r_step
        corners[x + 2 * BLOCK] = np.int32(origin + (r_step + g_step + b_step) - back)
        corners[x + 3 * BLOCK] = np.int32(origin + (r_step + g_step + b_step))
        weights[x] = ONE - high
        weights[x + BLOCK] = high - middle
        weights[x + 2 * BLOCK] = middle - low
        weights[x + 3 * BLOCK] = low


@lean_step
def _level(red: Any, green: Any, blue: Any) -> Any:
    return max((max(red, green, blue) - f32(HIGHLIGHT_START)) * f32(1 / (1 - HIGHLIGHT_START)), ZERO)


@lean_step
def _has_highlights(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> Any:
    count = np.int32(0)
    for x in range(len(red)):
        count += np.int32(max(red[x], green[x], blue[x]) > f32(HIGHLIGHT_START))
    return count > 0


@lean_step
def _widen(lifting: Lift, row: int, first: int, lefts: Any, along: Any, near: np.ndarray, wide: np.ndarray) -> None:
    """One row of each map, bilinearly at the pixels of the block from column `first`, into wide (5 * BLOCK)."""
    for index in range(len(lifting.maps)):
        plane, out = lifting.maps[index], wide[index * BLOCK : (index + 1) * BLOCK]
        cells, last = plane[min(row, len(plane) - 1)], plane.shape[1] - 1
        if plane.size == 1:
            for x in range(BLOCK):
                out[x] = cells[0]
        elif lifting.cell[1] == 4:  # That of full HD. With fixed weights it needs no gathers, and vectorises.
            for j in range(BLOCK // 4 + 2):
                near[j] = cells[np.uintp(min(max(first // 4 - 1 + j, 0), last))]
            for j in range(BLOCK // 4):
                back, here, ahead = near[j] - near[j + 1], near[j + 1], near[j + 2] - near[j + 1]
                out[4 * j], out[4 * j + 1] = here + f32(3 / 8) * back, here + f32(1 / 8) * back
                out[4 * j + 2], out[4 * j + 3] = here + f32(1 / 8) * ahead, here + f32(3 / 8) * ahead
        else:
            for x in range(len(lefts)):
                left = cells[lefts[x]]
                out[x] = left + along[x] * (cells[min(np.uint32(lefts[x] + np.uint32(1)), np.uint32(last))] - left)


@lean_step
def _lift_block(
    red: Any, green: Any, blue: Any, upper: Any, lower: Any, down: Any, ceiling: Any, onset_share: Any, lift: Any
) -> None:
    """Move a block's pixels and find their lift, as `Maps` says, between two widened rows."""
    for x in range(len(red)):
        pull = upper[x + 2 * BLOCK] + down * (lower[x + 2 * BLOCK] - upper[x + 2 * BLOCK])
        target = upper[x + 3 * BLOCK] + down * (lower[x + 3 * BLOCK] - upper[x + 3 * BLOCK])
        level = _level(red[x], green[x], blue[x])
        allowed = min(level, upper[x + 4 * BLOCK] + down * (lower[x + 4 * BLOCK] - upper[x + 4 * BLOCK]))
        lift[x] = min(max(target - pull * level, -allowed), allowed) * f32(1 - HIGHLIGHT_START)
    for channel in (red, green, blue):
        for x in range(len(channel)):
            channel[x] = min(max(channel[x] + lift[x], ZERO), ceiling)
    for x in range(len(red)):
        level = min(_level(red[x], green[x], blue[x]), ONE)
        gain = upper[x] + down * (lower[x] - upper[x])
        offset = upper[x + BLOCK] + down * (lower[x + BLOCK] - upper[x + BLOCK])
        onset = ONE + onset_share * (level * level * (TWO - level) - ONE)
        lift[x] = onset * unit(gain * level + offset) if level > 0 else ZERO


@lean_step
def _map_block(
    red: Any, green: Any, blue: Any, lift: Any, table: np.ndarray, corners: Any, weights: Any, found: Any
) -> None:
    """Replace a block of SDR R'G'B' by its PQ R'G'B'. `lift` is empty if the block has no highlights.

    The last lanes of a short block blend whatever corners an earlier block left, and nothing reads their results.
    """
    _locate(red, green, blue, corners, weights)
    for x in range(0, len(red), LANES):
        blend_nodes(table[0], corners, weights, BLOCK, x, found)
    for index, channel in enumerate((red, green, blue)):
        for x in range(len(channel)):
            channel[x] = found[x + index * BLOCK]
    for x in range(0, len(lift), LANES):
        if _any(lift, x):
            blend_nodes(table[1], corners, weights, BLOCK, x, found)
    for index, channel in enumerate((red, green, blue)):
        for x in range(len(lift)):
            channel[x] += lift[x] * found[x + index * BLOCK]


@lean_step
def _any(lift: np.ndarray, first: int) -> Any:
    total = ZERO
    for x in range(LANES):
        total += lift[np.uintp(first + x)]
    return total > 0


@lean_step
def _write_row(pq: np.ndarray, to_code: Any, codes: np.ndarray) -> None:
    for x in range(len(codes)):
        codes[x] = np.int32(affine(to_code, pq[0, x], pq[1, x], pq[2, x]) + HALF)


@lean_step
def _write_halved_row(above: Any, middle: Any, below: Any, to_code: Any, wide: np.ndarray, codes: np.ndarray) -> None:
    """A 1-2-1 filter each way, centred on even samples of the middle row: chroma siting type 2."""
    for x in range(2 * len(codes)):
        red = QUARTER * (above[0, x] + below[0, x]) + HALF * middle[0, x]
        green = QUARTER * (above[1, x] + below[1, x]) + HALF * middle[1, x]
        blue = QUARTER * (above[2, x] + below[2, x]) + HALF * middle[2, x]
        wide[x + 1] = affine(to_code, red, green, blue)
    wide[0] = wide[1]
    for x in range(len(codes)):
        codes[x] = np.int32(QUARTER * (wide[2 * x] + wide[2 * x + 2]) + HALF * wide[2 * x + 1] + HALF)


class _Scratch(NamedTuple):
    recent: np.ndarray  # The last three rows.
    spare: np.ndarray
    corners: np.ndarray
    weights: np.ndarray
    found: np.ndarray
    lift: np.ndarray
    lefts: np.ndarray  # For each column: the cell of the maps to its left, and how far along from that it is.
    along: np.ndarray
    wide: (
        np.ndarray
    )  # For each block, an even and an odd row of the maps. They are widened once a highlight needs them.
    held: np.ndarray  # Which rows those are.


@kernel
def convert_rows(
    source: Picture,
    table: np.ndarray,
    ceiling: float,
    repair: Repair,
    lifting: Lift,
    output: Picture,
    start: int,
    stop: int,
    light: np.ndarray,
) -> None:
    """Convert rows [start, stop), and put each one's peak in PQ and its sum in nits into light (2, height).

    The output is 4:4:4, 4:2:2 or 4:2:0, and for the last, start and stop are even. Any split gives the same result.
    """
    width = len(source.planes[0].first_row)
    blocks, lefts, along = -(-width // BLOCK), np.empty(width, np.uint32), np.empty(width, f32)
    for x in range(width if lifting.cell[0] else 0):
        lefts[x], _, along[x] = neighbours((x + 0.5) / lifting.cell[1] - 0.5, lifting.maps[1].shape[1])
    scratch = _Scratch(
        recent=np.empty((3, 3, width + 4), f32),
        spare=np.empty(width + 1, f32),
        corners=np.zeros(4 * BLOCK, np.uint32),
        weights=np.zeros(4 * BLOCK, f32),
        found=np.zeros(3 * BLOCK, f32),
        lift=np.zeros(BLOCK, f32),
        lefts=lefts,
        along=along,
        wide=np.empty((blocks, 2, 5 * BLOCK), f32),
        held=np.full((blocks, 2), -1),
    )
    _convert_rows(source, table.reshape(2, -1), ceiling, repair, lifting, output, start, stop, light, scratch)


@lean_step
def _convert_rows(
    source: Picture,
    table: np.ndarray,
    ceiling: float,
    repair: Repair,
    lifting: Lift,
    output: Picture,
    start: int,
    stop: int,
    light: np.ndarray,
    scratch: _Scratch,
) -> None:
    recent, spare, corners, weights, found, lift, lefts, along, wide, held = scratch
    width, halved, lifts, map_rows = len(lefts), output.chroma_step[1] == 2, lifting.cell[0] > 0, len(lifting.maps[1])
    lead_in = max(start - 1, 0) if halved else start  # The chroma filter reads one row back.
    to_codes = matrix_rows(output.matrix)
    for y in range(lead_in, stop):
        row = recent[y % 3]
        read_row(source, y, row, ceiling)
        for channel in range(3 if repair.strength else 0):
            _correct(row[channel, :width], repair.corrections[channel, y], repair.strength, ceiling)
        upper, lower, down = neighbours((y + 0.5) / max(lifting.cell[0], 1e-3) - 0.5, map_rows)
        for block in range(len(held)):
            first, end = block * BLOCK, min((block + 1) * BLOCK, width)
            red, green, blue = row[0, first:end], row[1, first:end], row[2, first:end]
            if not (lifts and _has_highlights(red, green, blue)):
                _map_block(red, green, blue, lift[:0], table, corners, weights, found)
                continue
            for wanted in (upper, lower):
                if held[block, wanted % 2] != wanted:
                    held[block, wanted % 2] = wanted
                    _widen(lifting, wanted, first, lefts[first:end], along[first:end], lift, wide[block, wanted % 2])
            _lift_block(
                red,
                green,
                blue,
                wide[block, upper % 2],
                wide[block, lower % 2],
                down,
                ceiling,
                lifting.onset_share,
                lift,
            )
            _map_block(red, green, blue, lift[: end - first], table, corners, weights, found)
        if y < start:
            continue
        light[0, y], light[1, y] = measure_row(row, width)
        for index in range(3):
            plane = output.planes[index]
            if index == 0 or output.chroma_step[0] == 1:
                _write_row(row, to_codes[index], plane_row(plane, y))
            elif not halved:
                _write_halved_row(row, row, row, to_codes[index], spare, plane_row(plane, y))
            elif y % 2:
                above, middle = recent[max(y - 2, 0) % 3], recent[(y - 1) % 3]
                _write_halved_row(above, middle, row, to_codes[index], spare, plane_row(plane, y // 2))
