"""Reducing a frame to its sketch, and to the cells that the rest of the analysis reads."""

import numpy as np

from hdrtv.analysis.sizes import sketch_size
from hdrtv.compiled.jit import kernel, lean_step, step
from hdrtv.compiled.rows import (
    ONE,
    QUARTER,
    ZERO,
    Picture,
    Plane,
    f32,
    height_at,
    highest_signal,
    matrix_rows,
    plane_row,
    read_row,
    through_matrix,
    to_read,
)
from hdrtv.frames import FrameFormat, Planes

# The planes of a frame's cells. Of max(R', G', B') they hold the mean, the mean square, the highest and the lowest.
# BOTTOM is the mean of min(R', G', B'), and PEAK estimates the cell's highest pixel at full size.
TOP, TOP_SQUARED, HIGHEST, LOWEST, BOTTOM, PEAK = range(6)


class Sketch:
    """A frame at the size of its sketch. `highest` is the highest signal that counts."""

    def __init__(self, planes: Planes, format: FrameFormat, highest: float) -> None:
        self.size = sketch_size(format)
        self._source = to_read(planes, format)
        self._highest = f32(highest)

    def cells(self, for_graphics: bool) -> np.ndarray:
        """Compute the cells as float32 (6, h, w), or only their first two planes if no graphics are looked for."""
        cells = np.empty((PEAK + 1 if for_graphics else TOP_SQUARED + 1, *self.size.cells), f32)
        _fill_cells(self._source, self.size.factor, self._highest, cells)
        return cells

    def rows(self, first: int, stop: int) -> np.ndarray:
        """Compute rows of the sketch as float32 (stop - first, 4, W).

        The four planes hold each pixel's max(R', G', B'), its minimum, its peak, and its `height_of`.
        """
        rows = np.empty((stop - first, 4, self.size.pixels[1]), f32)
        _fill_rows(self._source, self.size.factor, self._highest, first, rows)
        return rows


@lean_step
def _reduce_row(plane: Plane, top: int, down: int, factor: int, across: int, wide: np.ndarray, out: np.ndarray) -> None:
    """Average a plane's samples under each square of one row of the sketch. `across` and `down` are its steps."""
    rows = max(1, factor // down)
    columns = max(1, factor // across)
    count = len(plane.first_row)
    sums = wide[0]
    highest = wide[1]
    means = out[0]
    peaks = out[1]
    if rows == 1 and factor == across and count >= len(means) and top // down < plane.rows:
        codes = plane_row(plane, top // down)
        for x in range(len(means)):
            means[x] = codes[x]
        return
    codes = plane_row(plane, min(top // down, plane.rows - 1))
    last = plane_row(plane, min(top // down + 1, plane.rows - 1))
    if rows == 2 and factor == 2 * across and count >= 2 * len(means):
        for x in range(len(means)):
            a = f32(codes[2 * x])
            b = f32(codes[2 * x + 1])
            c = f32(last[2 * x])
            d = f32(last[2 * x + 1])
            means[x] = QUARTER * (a + b + c + d)
            peaks[x] = max(a, b, c, d)
        return
    for x in range(len(sums)):
        sums[x] = highest[x] = 0
    for y in range(rows):
        codes = plane_row(plane, min(top // down + y, plane.rows - 1))
        for x in range(count):
            sums[x] += f32(codes[x])
            highest[x] = max(highest[x], f32(codes[x]))
    for x in range(count, len(sums)):
        sums[x] = sums[count - 1]
        highest[x] = highest[count - 1]
    scale = f32(1 / (rows * columns))
    stride = factor / across
    for x in range(len(means)):
        first = np.uintp(x * stride)
        total = ZERO
        peak = ZERO
        for column in range(first, first + np.uintp(columns)):
            total = total + sums[column]
            peak = max(peak, highest[column])
        means[x] = scale * total
        peaks[x] = peak


@lean_step
def _sketch_row(
    source: Picture, y: int, factor: int, ceiling: float, wide: np.ndarray, codes: np.ndarray, out: np.ndarray
) -> None:
    """Fill out (3, w) with the top, the bottom and the peak of one row of the sketch, and any fourth with heights."""
    top = out[0]
    bottom = out[1]
    peak = out[2]
    if factor == 1:
        width = len(source.planes[0].first_row)
        read_row(source, min(y, source.planes[0].rows - 1), wide, ceiling)
        red = wide[0]
        green = wide[1]
        blue = wide[2]
        red[width], green[width], blue[width] = red[width - 1], green[width - 1], blue[width - 1]
        for x in range(len(top)):
            top[x] = peak[x] = max(red[x], green[x], blue[x])
            bottom[x] = min(red[x], green[x], blue[x])
        for x in range(len(top) * (len(out) > 3)):
            out[3, x] = height_at(red[x], green[x], blue[x])
        return
    for index in range(3):
        across, down = source.chroma_step if index else (1, 1)
        _reduce_row(source.planes[index], y * factor, down, factor, across, wide, codes[index])
    to_rgb = matrix_rows(source.matrix)
    luma_scale = to_rgb[0][0]
    first = codes[0, 0]
    second = codes[1, 0]
    third = codes[2, 0]
    highest = codes[0, 1]
    for x in range(len(top)):
        r, g, b = through_matrix(to_rgb, first[x], second[x], third[x])
        most = highest_signal(first[x] * luma_scale, ceiling)
        top[x] = min(max(r, g, b, ZERO), most)
        bottom[x] = min(max(min(r, g, b), ZERO), most)
    for x in range(len(top)):
        peak[x] = top[x] + luma_scale * (highest[x] - first[x])
    for x in range(len(top) * (len(out) > 3)):
        r, g, b = through_matrix(to_rgb, first[x], second[x], third[x])
        out[3, x] = height_at(min(max(r, ZERO), top[x]), min(max(g, ZERO), top[x]), min(max(b, ZERO), top[x]))


@step
def _scratch(width: int, factor: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((3, width * factor + 8), f32), np.empty((3, 2, width), f32)


@kernel
def _fill_rows(source: Picture, factor: int, ceiling: float, first: int, rows: np.ndarray) -> None:
    wide, codes = _scratch(rows.shape[2], factor)
    for y in range(len(rows)):
        _sketch_row(source, first + y, factor, ceiling, wide, codes, rows[y])


@kernel
def _fill_cells(source: Picture, factor: int, ceiling: float, cells: np.ndarray) -> None:
    width = 2 * cells.shape[2]
    wide, codes = _scratch(width, factor)
    rows = np.empty((2, 3, width), f32)
    for i in range(cells.shape[1]):
        for half in range(2):
            _sketch_row(source, 2 * i + half, factor, ceiling, wide, codes, rows[half])
        _cell_row(rows, cells, i)


@lean_step
def _cell_row(rows: np.ndarray, cells: np.ndarray, i: int) -> None:
    """Fill row i of the cells from two rows of the sketch."""
    upper = rows[0, 0]
    lower = rows[1, 0]
    means = cells[TOP, i]
    squares = cells[TOP_SQUARED, i]
    for j in range(len(means)):
        a = upper[2 * j]
        b = upper[2 * j + 1]
        c = lower[2 * j]
        d = lower[2 * j + 1]
        means[j] = QUARTER * (a + b + c + d)
        squares[j] = QUARTER * (a * a + b * b + c * c + d * d)
    if len(cells) <= HIGHEST:
        return
    highest = cells[HIGHEST, i]
    lowest = cells[LOWEST, i]
    for j in range(len(highest)):
        a = upper[2 * j]
        b = upper[2 * j + 1]
        c = lower[2 * j]
        d = lower[2 * j + 1]
        highest[j] = min(max(a, b, c, d), ONE)
        lowest[j] = min(a, b, c, d, ONE)
    upper = rows[0, 1]
    lower = rows[1, 1]
    bottoms = cells[BOTTOM, i]
    for j in range(len(bottoms)):
        bottoms[j] = min(QUARTER * (upper[2 * j] + upper[2 * j + 1] + lower[2 * j] + lower[2 * j + 1]), ONE)
    upper = rows[0, 2]
    lower = rows[1, 2]
    peaks = cells[PEAK, i]
    for j in range(len(peaks)):
        peaks[j] = min(max(upper[2 * j], upper[2 * j + 1], lower[2 * j], lower[2 * j + 1]), ONE)
