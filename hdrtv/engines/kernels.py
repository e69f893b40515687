"""The CPU's per-pixel work: integer planes to integer planes, one row at a time."""

from typing import Any

import numpy as np

from hdrtv.compiled.jit import blend_nodes, kernel, step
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
from hdrtv.models.highlights import CLIPPED_START, HIGHLIGHT_START, THUMBNAIL_CHANNELS


@step
def _rise(top: Any, start: float) -> Any:
    return max((top - f32(start)) * f32(1 / (1 - start)), ZERO)


@step
def _span(cell: int, cells: int, count: int) -> tuple[int, int]:
    """The samples that a thumbnail cell covers, as in PyTorch's adaptive pooling."""
    return cell * count // cells, ((cell + 1) * count + cells - 1) // cells


@step
def _add_features(rgb: np.ndarray, sums: np.ndarray) -> None:
    for channel in range(3):
        values, total = rgb[channel], sums[channel]
        for x in range(len(total)):
            total[x] += values[x]
    red, green, blue, level, clipped = rgb[0], rgb[1], rgb[2], sums[3], sums[4]
    for x in range(len(level)):
        top = max(red[x], green[x], blue[x])
        level[x] += _rise(top, HIGHLIGHT_START)
        clipped[x] += _rise(top, CLIPPED_START)
    squares = sums[5]
    for x in range(len(squares)):
        squares[x] += green[x] * green[x]


@kernel
def make_thumbnail(source: Picture, row_step: int, thumbnail: np.ndarray) -> None:
    """Fill thumbnail (6, h, w) as `hdrtv.models.kunet_fast.thumbnail` does."""
    width, rows = len(source.planes[0].first_row), -(-source.planes[0].rows // row_step)
    rgb, sums = np.empty((3, width + 4), f32), np.empty((THUMBNAIL_CHANNELS, width), f32)
    for i in range(thumbnail.shape[1]):
        top, bottom = _span(i, thumbnail.shape[1], rows)
        sums.fill(0)
        for y in range(top, bottom):
            read_row(source, y * row_step, rgb)
            _add_features(rgb, sums)
        for j in range(thumbnail.shape[2]):
            left, right = _span(j, thumbnail.shape[2], width)
            for channel in range(THUMBNAIL_CHANNELS):
                total = ZERO
                for x in range(np.uintp(left), np.uintp(right)):
                    total += sums[channel, x]
                thumbnail[channel, i, j] = total / f32((bottom - top) * (right - left))


@step
def _blur_rows(weights: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Transposed, so that a second call blurs the other way."""
    blurred = np.zeros(plane.shape, f32)
    for y in range(len(plane)):
        for other in range(len(plane)):
            weight = weights[y, other]
            if weight > 0:
                for x in range(plane.shape[1]):
                    blurred[y, x] += weight * plane[other, x]
    return blurred.T.copy()


@kernel
def blur(down: np.ndarray, across: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """down @ plane @ across.T. NumPy's would wake the threads of BLAS, which then spin."""
    return _blur_rows(across, _blur_rows(down, plane))


@step
def _widen_maps(maps: np.ndarray, first: int, last: int, width: int) -> np.ndarray:
    """Rows first to last of the gain maps (4, h, w), bilinearly at full width, as (rows, 4, width)."""
    wide = np.empty((last + 1 - first, len(maps), width), f32)
    lefts, rights, weights = np.empty(width, np.uint32), np.empty(width, np.uint32), np.empty(width, f32)
    for x in range(width):
        lefts[x], rights[x], weights[x] = neighbours((x + 0.5) * maps.shape[2] / width - 0.5, maps.shape[2])
    for row in range(len(wide)):
        for channel in range(len(maps)):
            cells, out = maps[channel, first + row], wide[row, channel]
            for x in range(width):
                out[x] = cells[lefts[x]] + weights[x] * (cells[rights[x]] - cells[lefts[x]])
    return wide


@step
def _deband_row(rgb: np.ndarray, upper: np.ndarray, lower: np.ndarray, down: Any) -> None:
    """As `hdrtv.models.kunet_fast.debanded`."""
    red, green, blue = rgb[0], rgb[1], rgb[2]
    for x in range(upper.shape[1]):
        level = _rise(max(red[x], green[x], blue[x]), HIGHLIGHT_START)
        smooth = upper[2, x] + down * (lower[2, x] - upper[2, x])
        allowed = min(level, upper[3, x] + down * (lower[3, x] - upper[3, x]))
        shift = min(max(smooth - level, -allowed), allowed) * f32(1 - HIGHLIGHT_START)
        red[x], green[x], blue[x] = unit(red[x] + shift), unit(green[x] + shift), unit(blue[x] + shift)


@step
def _lift_row(rgb: np.ndarray, upper: np.ndarray, lower: np.ndarray, down: Any, lift: np.ndarray) -> None:
    """As `hdrtv.models.kunet_fast.lift`, between two rows (4, width) of the gain maps."""
    for x in range(len(lift)):
        level = _rise(max(rgb[0, x], rgb[1, x], rgb[2, x]), HIGHLIGHT_START)
        gain = upper[0, x] + down * (lower[0, x] - upper[0, x])
        offset = upper[1, x] + down * (lower[1, x] - upper[1, x])
        lift[x] = level * level * (TWO - level) * unit(gain * level + offset)


# Pixels go through the table in blocks that fit the first-level cache. The size is a constant so that the compiler
# can see that the parts of one scratch array do not overlap.
BLOCK = 256


@step
def _locate(red: np.ndarray, green: np.ndarray, blue: np.ndarray, side: int, corners: np.ndarray, weights: Any) -> None:
    """For each pixel, three corners of its tetrahedron as offsets into the flat table, and the weights of all four."""
    scale, last_cell = f32(side - 1), f32(side - 2)
    r_step, g_step, b_step = f32(4 * side * side), f32(4 * side), f32(4)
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
        weights[x] = ONE - high
        weights[x + BLOCK] = high - middle
        weights[x + 2 * BLOCK] = middle - low
        weights[x + 3 * BLOCK] = low


@step
def _map_row(rgb: np.ndarray, lift: np.ndarray, table: np.ndarray, corners: Any, weights: Any, found: Any) -> None:
    """Replace a row of SDR R'G'B' by its lifted PQ R'G'B'."""
    side, nodes = len(table), table.reshape(-1)
    diagonal = np.uint32(4 * (side * side + side + 1))
    for start in range(0, len(lift), BLOCK):
        stop = min(start + BLOCK, len(lift))
        red, green, blue, part = rgb[0, start:stop], rgb[1, start:stop], rgb[2, start:stop], lift[start:stop]
        _locate(red, green, blue, side, corners, weights)
        for x in range(stop - start):
            blend_nodes(
                nodes,
                (corners[x], corners[x + BLOCK], corners[x + 2 * BLOCK], np.uint32(corners[x] + diagonal)),
                (weights[x], weights[x + BLOCK], weights[x + 2 * BLOCK], weights[x + 3 * BLOCK]),
                found,
                4 * x,
            )
        for x in range(stop - start):
            rise = part[x] * found[4 * x + 3]
            red[x], green[x], blue[x] = found[4 * x] + rise, found[4 * x + 1] + rise, found[4 * x + 2] + rise


@step
def _write_row(pq: np.ndarray, to_code: Any, codes: np.ndarray) -> None:
    for x in range(len(codes)):
        codes[x] = np.int32(affine(to_code, pq[0, x], pq[1, x], pq[2, x]) + HALF)


@step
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


@kernel
def convert_rows(
    source: Picture, table: np.ndarray, maps: np.ndarray, output: Picture, start: int, stop: int, light: np.ndarray
) -> None:
    """Convert rows [start, stop), and put each one's peak in PQ and its sum in nits into light (2, height).

    The output is 4:4:4, 4:2:2 or 4:2:0, and for the last, start and stop are even. Any split gives the same result.
    """
    width, height = len(source.planes[0].first_row), source.planes[0].rows
    halved = output.chroma_step[1] == 2
    lead_in = max(start - 1, 0) if halved else start  # The chroma filter reads one row back.
    map_rows = maps.shape[1]
    first_map_row = neighbours((lead_in + 0.5) * map_rows / height - 0.5, map_rows)[0]
    last_map_row = neighbours((stop - 0.5) * map_rows / height - 0.5, map_rows)[1]
    wide_maps = _widen_maps(maps, first_map_row, last_map_row, width)
    recent, lift, spare = np.empty((3, 3, width + 4), f32), np.empty(width, f32), np.empty(width + 1, f32)
    corners, weights, found = np.empty(3 * BLOCK, np.uint32), np.empty(4 * BLOCK, f32), np.empty(4 * BLOCK, f32)
    has_gradient = [maps[3, row].max() > 0 for row in range(map_rows)]
    to_codes = matrix_rows(output.matrix)
    for y in range(lead_in, stop):
        row = recent[y % 3]
        read_row(source, y, row)
        upper, lower, down = neighbours((y + 0.5) * map_rows / height - 0.5, map_rows)
        if has_gradient[upper] or has_gradient[lower]:
            _deband_row(row, wide_maps[upper - first_map_row], wide_maps[lower - first_map_row], down)
        _lift_row(row, wide_maps[upper - first_map_row], wide_maps[lower - first_map_row], down, lift)
        _map_row(row, lift, table, corners, weights, found)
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
