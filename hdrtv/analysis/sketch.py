"""Reducing a frame to its sketch, which the graphics network reads, and to its cells, which all else reads."""

from typing import NamedTuple

import numpy as np

from hdrtv.analysis.maps import sketch_size
from hdrtv.compiled.jit import kernel, lean_step
from hdrtv.compiled.rows import (
    ONE,
    QUARTER,
    ZERO,
    Picture,
    Plane,
    affine,
    f32,
    highest_signal,
    matrix_rows,
    plane_row,
    read_row,
    to_read,
    unit,
)
from hdrtv.frames import FrameFormat, Planes
from hdrtv.models.highlights import CELL, CHANGE_SCALE, SKETCH_CHANNELS

# The planes of `Sketch.cells`. TOP is max(R', G', B') and BOTTOM is the minimum, each as a mean over the cell.
TOP, BOTTOM, TOP_SQUARED, PEAK = range(4)  # PEAK estimates the cell's highest pixel at full size.


class Sketch(NamedTuple):
    planes: np.ndarray  # (3, H, W), padded with black, and with the change unset. Empty if it was not wanted.
    cells: np.ndarray  # (4, h, w)


def make_sketch(planes: Planes, format: FrameFormat, ceiling: float, with_planes: bool) -> Sketch:
    """`ceiling` is the highest signal that counts. The network's planes always stop at 1."""
    size = sketch_size(format)
    sketch = Sketch(
        np.empty((SKETCH_CHANNELS, *(size.padded if with_planes else (0, 0))), f32), np.empty((4, *size.cells), f32)
    )
    rows, columns = (CELL * count for count in size.cells)
    sketch.planes[:2, rows:] = sketch.planes[:2, :, columns:] = 0
    _sketch(to_read(planes, format), size.factor, f32(ceiling), *sketch)
    return sketch


@kernel
def add_change(planes: np.ndarray, earlier: np.ndarray) -> None:
    """Fill a sketch's last plane, given the planes of an earlier frame."""
    now, before, change = planes[0].reshape(-1), earlier[0].reshape(-1), planes[2].reshape(-1)
    for index in range(len(change)):
        change[index] = min(max(f32(CHANGE_SCALE) * (now[index] - before[index]), -ONE), ONE)


@lean_step
def _reduce_row(plane: Plane, top: int, down: int, factor: int, across: int, wide: np.ndarray, out: np.ndarray) -> None:
    """The means of a plane's samples under each square of one row of the sketch. `across` and `down` are its steps."""
    rows, columns, count = max(1, factor // down), max(1, factor // across), len(plane.first_row)
    sums, highest, means, peaks = wide[0], wide[1], out[0], out[1]
    if rows == 1 and factor == across and count >= len(means) and top // down < plane.rows:
        codes = plane_row(plane, top // down)
        for x in range(len(means)):
            means[x] = codes[x]
        return
    codes, last = (
        plane_row(plane, min(top // down, plane.rows - 1)),
        plane_row(plane, min(top // down + 1, plane.rows - 1)),
    )
    if rows == 2 and factor == 2 * across and count >= 2 * len(means):
        for x in range(len(means)):
            a, b, c, d = f32(codes[2 * x]), f32(codes[2 * x + 1]), f32(last[2 * x]), f32(last[2 * x + 1])
            means[x], peaks[x] = QUARTER * (a + b + c + d), max(a, b, c, d)
        return
    for x in range(len(sums)):
        sums[x] = highest[x] = 0
    for y in range(rows):
        codes = plane_row(plane, min(top // down + y, plane.rows - 1))
        for x in range(count):
            sums[x] += f32(codes[x])
            highest[x] = max(highest[x], f32(codes[x]))
    for x in range(count, len(sums)):
        sums[x], highest[x] = sums[count - 1], highest[count - 1]
    scale, stride = f32(1 / (rows * columns)), factor / across
    for x in range(len(means)):
        first, total, peak = np.uintp(x * stride), ZERO, ZERO
        for column in range(first, first + np.uintp(columns)):
            total, peak = total + sums[column], max(peak, highest[column])
        means[x], peaks[x] = scale * total, peak


@lean_step
def _sketch_row(
    source: Picture, y: int, factor: int, ceiling: float, wide: np.ndarray, codes: np.ndarray, out: np.ndarray
) -> None:
    """Fill out (3, w) with the top, the bottom and the peak of one row of the sketch."""
    top, bottom, peak = out[0], out[1], out[2]
    if factor == 1:
        width = len(source.planes[0].first_row)
        read_row(source, min(y, source.planes[0].rows - 1), wide, ceiling)
        red, green, blue = wide[0], wide[1], wide[2]
        red[width], green[width], blue[width] = red[width - 1], green[width - 1], blue[width - 1]
        for x in range(len(top)):
            top[x] = peak[x] = max(red[x], green[x], blue[x])
            bottom[x] = min(red[x], green[x], blue[x])
        return
    for index in range(3):
        across, down = source.chroma_step if index else (1, 1)
        _reduce_row(source.planes[index], y * factor, down, factor, across, wide, codes[index])
    to_red, to_green, to_blue = matrix_rows(source.matrix)
    first, second, third, highest = codes[0, 0], codes[1, 0], codes[2, 0], codes[0, 1]
    for x in range(len(top)):
        a, b, c = first[x], second[x], third[x]
        r, g, bl = affine(to_red, a, b, c), affine(to_green, a, b, c), affine(to_blue, a, b, c)
        most = highest_signal(a * to_red[0], ceiling)
        top[x], bottom[x] = min(max(r, g, bl, ZERO), most), min(max(min(r, g, bl), ZERO), most)
    for x in range(len(top)):
        peak[x] = top[x] + to_red[0] * (highest[x] - first[x])


@kernel
def _sketch(source: Picture, factor: int, ceiling: float, planes: np.ndarray, cells: np.ndarray) -> None:
    width = 2 * cells.shape[2]
    wide, codes, rows = (
        np.empty((3, width * factor + 8), f32),
        np.empty((3, 2, width), f32),
        np.empty((2, 3, width), f32),
    )
    for i in range(cells.shape[1]):
        for half in range(2):
            _sketch_row(source, 2 * i + half, factor, ceiling, wide, codes, rows[half])
            for channel in range(2 if planes.size else 0):
                values, out = rows[half, channel], planes[channel, 2 * i + half]
                for x in range(width):
                    out[x] = unit(values[x])
        for channel in range(2):
            upper, lower, out = rows[0, channel], rows[1, channel], cells[channel, i]
            for j in range(len(out)):
                out[j] = QUARTER * (upper[2 * j] + upper[2 * j + 1] + lower[2 * j] + lower[2 * j + 1])
        upper, lower, out = rows[0, 0], rows[1, 0], cells[TOP_SQUARED, i]
        for j in range(len(out)):
            a, b, c, d = upper[2 * j], upper[2 * j + 1], lower[2 * j], lower[2 * j + 1]
            out[j] = QUARTER * (a * a + b * b + c * c + d * d)
        upper, lower, out = rows[0, 2], rows[1, 2], cells[PEAK, i]
        for j in range(len(out)):
            out[j] = max(upper[2 * j], upper[2 * j + 1], lower[2 * j], lower[2 * j + 1])
