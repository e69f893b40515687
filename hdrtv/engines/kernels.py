"""The CPU's per-pixel work: integer planes to integer planes, one row at a time."""

from typing import NamedTuple

import numpy as np

from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.compiled.jit import LANES, blend_nodes, kernel, lean_step
from hdrtv.compiled.rows import (
    HALF,
    ZERO,
    MatrixRow,
    Picture,
    affine,
    aligned,
    aligned_rows,
    f32,
    matrix_rows,
    measure_row,
    neighbours,
    plane_row,
    read_row_with_lead,
    tetrahedron,
)
from hdrtv.engines.chroma import chroma_scratch, write_halved_chroma
from hdrtv.engines.lifting import (
    BLOCK,
    Lift,
    ceiling_row,
    cut_lift,
    gained_lift,
    guard_block,
    has_highlights,
    is_lowered,
    widen,
)
from hdrtv.models.highlights import CELL
from hdrtv.models.table import SDR_TOE


class Made(NamedTuple):
    """A full-size network's result for a frame, as (3, H, W) or larger.

    It is the output's R'G'B' if it `is_whole`. Otherwise `strength` times it is added to the source's.
    """

    values: np.ndarray
    strength: np.float32
    is_whole: bool


class Table(NamedTuple):
    """What the kernel needs of a `Baked`."""

    halves: np.ndarray
    white_node: np.float32
    is_even: bool
    ceiling: np.float32
    super_white_lead: np.float32
    is_sdr: bool


NOTHING_MADE = Made(np.zeros((3, 1, 1), f32), ZERO, False)


@lean_step
def _correct(values: np.ndarray, corrections: np.ndarray, strength: f32, ceiling: f32) -> None:
    for x in range(len(values)):
        values[x] = min(max(values[x] + strength * corrections[x], ZERO), ceiling)


@lean_step
def _locate(
    red: np.ndarray,
    green: np.ndarray,
    blue: np.ndarray,
    table: Table,
    corners: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Find each pixel's tetrahedron: its four corners as offsets into the flat table, and their weights."""
    side = table.halves.shape[1]
    scale = table.white_node
    is_even = table.is_even
    for x in range(len(red)):
        r = scale * (red[x] if is_even else np.sqrt(red[x]))
        g = scale * (green[x] if is_even else np.sqrt(green[x]))
        b = scale * (blue[x] if is_even else np.sqrt(blue[x]))
        nodes, shares = tetrahedron(r, g, b, side)
        # A loop over the four would not be vectorised.
        corners[x] = 4 * np.int32(nodes[0])
        corners[x + BLOCK] = 4 * np.int32(nodes[1])
        corners[x + 2 * BLOCK] = 4 * np.int32(nodes[2])
        corners[x + 3 * BLOCK] = 4 * np.int32(nodes[3])
        weights[x] = shares[0]
        weights[x + BLOCK] = shares[1]
        weights[x + 2 * BLOCK] = shares[2]
        weights[x + 3 * BLOCK] = shares[3]


@lean_step
def _look_up(
    nodes: np.ndarray, corners: np.ndarray, weights: np.ndarray, count: int, out: np.ndarray, stride: int
) -> None:
    """Blend the located nodes of `count` pixels into the three planes of `out`, which are `stride` apart.

    The last lanes of a short block blend whatever corners an earlier block left, and nothing reads their results.
    """
    for x in range(0, count, LANES):
        blend_nodes(nodes, corners, weights, BLOCK, x, out, stride)


@lean_step
def _add_headroom(red: np.ndarray, green: np.ndarray, blue: np.ndarray, lift: np.ndarray, headroom: np.ndarray) -> None:
    for index, channel in enumerate((red, green, blue)):
        for x in range(len(channel)):
            channel[x] += lift[x] * headroom[x + index * BLOCK]


@lean_step
def _to_sdr_signal(values: np.ndarray) -> None:
    """Turn what a table holds into the SDR signal. See SDR_TOE."""
    for x in range(len(values)):
        values[x] = min(np.sqrt(max(values[x], ZERO) + f32(SDR_TOE**2)) - f32(SDR_TOE), f32(SUPER_WHITE))


@lean_step
def _write_row(pq: np.ndarray, to_code: MatrixRow, codes: np.ndarray) -> None:
    for x in range(len(codes)):
        code = affine(to_code, pq[0, x], pq[1, x], pq[2, x]) + HALF
        codes[x] = np.int32(min(max(code, ZERO), f32(65535)))  # Full range has no room beyond black and white.


class _Tables(NamedTuple):
    nodes: np.ndarray  # With `share` of the headroom added.
    headroom: np.ndarray
    share: np.float32
    table: Table


class _Scratch(NamedTuple):
    recent: np.ndarray  # The last three rows.
    chroma: np.ndarray
    corners: np.ndarray
    weights: np.ndarray
    headroom: np.ndarray
    lift: np.ndarray
    lefts: np.ndarray  # For each column: the sample of the maps to its left, and then that of the ceiling.
    along: np.ndarray  # For each column: how far it is from those samples toward the next, in 0..1.
    wide: np.ndarray  # For each block, an even and an odd row of the maps, widened once a highlight needs them.
    held: np.ndarray  # For each block, the numbers of the two rows in `wide`.


@kernel
def convert_rows(
    source: Picture,
    table: Table,
    made: Made,
    lifting: Lift,
    leans: np.ndarray,
    output: Picture,
    start: int,
    stop: int,
    light: np.ndarray,
) -> None:
    """Convert rows [start, stop), and put what `measure_row` gives for each into light (2, height).

    `leans` is the `lean_map`. The output is 4:4:4, 4:2:2 or 4:2:0, and for the last, start and stop are even.
    Any split gives the same result.
    """
    width = len(source.planes[0].first_row)
    blocks = -(-width // BLOCK)
    scratch = _Scratch(
        recent=aligned_rows(9, width).reshape(3, 3, -1),
        chroma=chroma_scratch(width),
        corners=aligned(4 * BLOCK).view(np.uint32),
        weights=aligned(4 * BLOCK),
        headroom=aligned(3 * BLOCK),
        lift=aligned(BLOCK),
        lefts=np.empty((2, width), np.uint32),
        along=np.empty((2, width), f32),
        wide=aligned(blocks * 2 * 5 * BLOCK).reshape(blocks, 2, -1),
        held=np.full((blocks, 2), -1),
    )
    for x in range(width if lifting.cell[0] else 0):
        place = (x + 0.5) / lifting.cell[1]
        scratch.lefts[0, x], _, scratch.along[0, x] = neighbours(place - 0.5, lifting.maps[3].shape[1])
        scratch.lefts[1, x], _, scratch.along[1, x] = neighbours(CELL * place - 0.5, lifting.ceiling.shape[1])
    # Nearly all pixels get one share of their headroom. With that in the table, they are looked up only once.
    share = ZERO if lifting.lacks_onset else lifting.maps[1][0, 0]
    base = table.halves[0].reshape(-1)
    headroom = table.halves[1].reshape(-1)
    nodes = base + share * headroom if share else base
    tables = _Tables(nodes, headroom, share, table)
    _convert_rows(source, tables, made, lifting, leans, output, start, stop, light, scratch)


@lean_step
def _convert_rows(
    source: Picture,
    tables: _Tables,
    made: Made,
    lifting: Lift,
    leans: np.ndarray,
    output: Picture,
    start: int,
    stop: int,
    light: np.ndarray,
    scratch: _Scratch,
) -> None:
    width = len(source.planes[0].first_row)
    table = tables.table
    first = max(start - 1, 0) if output.chroma_step[1] == 2 else start  # The chroma filter reads one row back.
    for y in range(first, stop):
        row = scratch.recent[y % 3]
        read_row_with_lead(source, y, row, table.ceiling, table.super_white_lead)
        for channel in range(3 if made.strength else 0):
            _correct(row[channel, :width], made.values[channel, y], made.strength, table.ceiling)
        if made.is_whole:
            for channel in range(3):
                for x in range(width):
                    row[channel, x] = made.values[channel, y, x]
        else:
            _convert_row(row, y, tables, lifting, scratch)
        for channel in range(3 if table.is_sdr else 0):
            _to_sdr_signal(row[channel, :width])
        if y >= start:
            light[0, y], light[1, y] = measure_row(row, width, output.is_hlg)
            _write_planes(y, leans, output, scratch)


@lean_step
def _convert_row(row: np.ndarray, y: int, tables: _Tables, lifting: Lift, scratch: _Scratch) -> None:
    """Replace a row of the source's R'G'B' by the output's."""
    nodes, headroom, share, table = tables
    _, _, corners, weights, found, lift, lefts, along, wide, held = scratch
    width = lefts.shape[1]
    place = (y + 0.5) / max(lifting.cell[0], 1e-3)
    above, below, between = neighbours(CELL * place - 0.5, len(lifting.ceiling))
    ceilings = lifting.ceiling[above], lifting.ceiling[below]
    is_capped = is_lowered(*ceilings)
    above, below, down = neighbours(place - 0.5, len(lifting.maps[3]))
    for block in range(len(held)):
        first = block * BLOCK
        end = min((block + 1) * BLOCK, width)
        red = row[0, first:end]
        green = row[1, first:end]
        blue = row[2, first:end]
        has_own_lift = False
        if lifting.cell[0] > 0 and has_highlights(red, green, blue):
            for wanted in (above, below):
                if held[block, wanted % 2] != wanted:
                    held[block, wanted % 2] = wanted
                    out = wide[block, wanted % 2]
                    widen(lifting, wanted, first, lefts[0, first:end], along[0, first:end], found, out)
            upper = wide[block, above % 2]
            lower = wide[block, below % 2]
            guard_block(red, green, blue, upper, lower, down, table.ceiling, lift)
            if lifting.lacks_onset:
                gained_lift(red, green, blue, upper, lower, down, lift)
                has_own_lift = True
            elif is_capped and ceiling_row(
                ceilings[0], ceilings[1], between, lefts[1, first:end], along[1, first:end], lift
            ):
                cut_lift(red, green, blue, share, lift)
                has_own_lift = True
        _locate(red, green, blue, table, corners, weights)
        _look_up(nodes, corners, weights, end - first, row[0, first:], row.shape[1])
        if has_own_lift:
            _look_up(headroom, corners, weights, end - first, found, BLOCK)
            _add_headroom(red, green, blue, lift, found)


@lean_step
def _write_planes(y: int, leans: np.ndarray, output: Picture, scratch: _Scratch) -> None:
    """Write row y, and any chroma that it completes."""
    row = scratch.recent[y % 3]
    to_codes = matrix_rows(output.matrix)
    across, down = output.chroma_step
    for index in range(3 if across == 1 else 1):
        _write_row(row, to_codes[index], plane_row(output.planes[index], y))
    if across == 1 or y % down != down - 1:
        return
    centre = y - (down - 1)
    # Chroma that sits between two rows is their mean, which the 1-2-1 filter gives if it has the lower one twice.
    above = y if output.chroma_origin[1] else max(centre - (down - 1), 0)
    rows = scratch.recent[above % 3], scratch.recent[centre % 3], row
    blue = plane_row(output.planes[1], y // down)
    red = plane_row(output.planes[2], y // down)
    write_halved_chroma(rows, centre, leans, to_codes, scratch.chroma, blue, red)
