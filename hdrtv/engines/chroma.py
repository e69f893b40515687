"""Subsampling chroma on the CPU. `planes.WritePlanes` is the reference that this code must match.

A plain filter gives a thin white stroke on a strong colour much of that colour. It would then decode far too bright,
and the luma limit would dim it. So where pale detail lies on a saturated ground, chroma leans toward that of the
brighter pixels. Elsewhere it does not, since red letters on white would lose their colour.
"""

import numpy as np

from hdrtv.analysis.maps import rise
from hdrtv.analysis.windows import highest_nearby, mean_nearby
from hdrtv.color.transfer import Array
from hdrtv.compiled.jit import kernel, lean_step, step
from hdrtv.compiled.rows import HALF, ONE, QUARTER, MatrixRows, Picture, affine, aligned_rows, f32, neighbours, read_row

PATCH = 16  # Pale detail is looked for in squares of this many pixels, each with those around it.
PATCH_ROW_STEP = 8  # Of a patch, only every so many rows are read.
PALE = (0.55, 0.7)  # The highest min(R', G', B') in a place that has pale detail.
THIN = (0.55, 0.4)  # The mean of that, as a share of the highest.
SATURATED = (0.22, 0.32)  # The mean of max(R', G', B') - min(R', G', B').
MOST_LEAN = 0.75  # With more, strokes get a grey outline.
LEAST_WEIGHT = 0.25**8  # A pixel weighs this, and the eighth power of its luma.


def lean_of(palest: Array, paleness: Array, saturation: Array) -> Array:
    """Return how far chroma leans toward the brighter pixels, from what `PALE`, `THIN` and `SATURATED` describe."""
    return MOST_LEAN * rise(palest, PALE) * rise(paleness / (palest + 1e-3), THIN) * rise(saturation, SATURATED)


def lean_map(source: Picture) -> np.ndarray:
    """Compute `lean_of` for each patch of an SDR frame."""
    return lean_of(*_patches(source))


@kernel
def _patches(source: Picture) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height = source.planes[0].rows
    width = len(source.planes[0].first_row)
    found = np.empty((3, -(-height // PATCH), -(-width // PATCH)), f32)
    rgb = aligned_rows(3, width)
    columns = aligned_rows(3, found.shape[2] * PATCH)
    for i in range(found.shape[1]):
        columns.fill(0)
        for y in range(i * PATCH + PATCH_ROW_STEP // 2, (i + 1) * PATCH, PATCH_ROW_STEP):
            read_row(source, min(y, height - 1), rgb, ONE)
            _add_row(rgb, width, columns)
        _sum_patches(columns, width, found[0, i], found[1, i], found[2, i])
    return highest_nearby(found[0]), mean_nearby(found[1]), mean_nearby(found[2])


@lean_step
def _add_row(rgb: np.ndarray, width: int, columns: np.ndarray) -> None:
    red = rgb[0]
    green = rgb[1]
    blue = rgb[2]
    palest = columns[0]
    paleness = columns[1]
    saturation = columns[2]
    for x in range(width):
        bottom = min(red[x], green[x], blue[x])
        palest[x] = max(palest[x], bottom)
        paleness[x] += bottom
        saturation[x] += max(red[x], green[x], blue[x]) - bottom


@lean_step
def _sum_patches(
    columns: np.ndarray, width: int, palest: np.ndarray, paleness: np.ndarray, saturation: np.ndarray
) -> None:
    for index in range(3):
        for x in range(width, columns.shape[1]):
            columns[index, x] = columns[index, width - 1]
    for j in range(len(palest)):
        most = pale = saturated = f32(0)
        for x in range(np.uintp(j * PATCH), np.uintp((j + 1) * PATCH)):
            most = max(most, columns[0, x])
            pale += columns[1, x]
            saturated += columns[2, x]
        palest[j] = most
        paleness[j] = pale * f32(PATCH_ROW_STEP / PATCH**2)
        saturation[j] = saturated * f32(PATCH_ROW_STEP / PATCH**2)


@step
def chroma_scratch(width: int) -> np.ndarray:
    return aligned_rows(10, width)


@lean_step
def _halve(wide: np.ndarray, narrow: np.ndarray, evens: np.ndarray) -> None:
    """Halve a row with a 1-2-1 filter centred on even samples.

    `wide` starts one sample early. The samples are read in whole pairs, which vectorise best.
    """
    for x in range(len(narrow)):
        even = QUARTER * wide[2 * x]
        odd = HALF * wide[2 * x + 1]
        evens[x] = even
        narrow[x] = even + odd
    evens[len(narrow)] = QUARTER * wide[2 * len(narrow)]
    for x in range(len(narrow)):
        narrow[x] += evens[x + 1]


@lean_step
def _weight(luma: f32) -> f32:
    squared = luma * luma
    return (squared * squared) * (squared * squared) + f32(LEAST_WEIGHT)


@lean_step
def _lean(rows: tuple[np.ndarray, ...], matrix: MatrixRows, first: int, stop: int, scratch: np.ndarray) -> None:
    """Move chroma samples [first, stop) toward their weighted means, each by its lean."""
    to_luma, to_blue, to_red = matrix
    scale = ONE / (to_luma[0] + to_luma[1] + to_luma[2])
    start = max(2 * first - 1, 0)
    count = 2 * stop - start
    early = 2 * first - start  # 0 at the left edge, which repeats.
    weights = scratch[0, 1 - early :]
    blues = scratch[1, 1 - early :]
    reds = scratch[2, 1 - early :]
    for x in range(count):
        weights[x] = blues[x] = reds[x] = 0
    for index in range(3):
        r = rows[index][0, start:]
        g = rows[index][1, start:]
        b = rows[index][2, start:]
        tap = f32(1 + index % 2)
        for x in range(count):
            weight = tap * _weight(scale * (affine(to_luma, r[x], g[x], b[x]) - to_luma[3]))
            weights[x] += weight
            blues[x] += weight * affine(to_blue, r[x], g[x], b[x])
            reds[x] += weight * affine(to_red, r[x], g[x], b[x])
    for index in range(3):
        scratch[index, 0] = scratch[index, 1 - early]
        _halve(scratch[index], scratch[3 + index, : stop - first], scratch[9])
    mass = scratch[3]
    lean = scratch[6, first:]
    for index in range(2):
        weighted = scratch[4 + index]
        plain = scratch[7 + index, first:]
        for x in range(stop - first):
            plain[x] += lean[x] * (weighted[x] / mass[x] - plain[x])


@lean_step
def write_halved_chroma(
    rows: tuple[np.ndarray, ...],
    y: int,
    leans: np.ndarray,
    matrix: MatrixRows,
    scratch: np.ndarray,
    blue: np.ndarray,
    red: np.ndarray,
) -> None:
    """Write chroma for the even samples of row y.

    `rows` holds the row above, row y and the row below, each as R'G'B' (3, W).
    """
    above, middle, below = rows
    count = len(blue)
    blues = scratch[0, 1:]
    reds = scratch[1, 1:]
    for x in range(2 * count):
        r = QUARTER * (above[0, x] + below[0, x]) + HALF * middle[0, x]
        g = QUARTER * (above[1, x] + below[1, x]) + HALF * middle[1, x]
        b = QUARTER * (above[2, x] + below[2, x]) + HALF * middle[2, x]
        blues[x] = affine(matrix[1], r, g, b)
        reds[x] = affine(matrix[2], r, g, b)
    for index in range(2):
        scratch[index, 0] = scratch[index, 1]
        _halve(scratch[index], scratch[7 + index, :count], scratch[9])
    _lean_where_needed(rows, y, leans, matrix, count, scratch)
    for x in range(count):
        blue[x] = np.int32(scratch[7, x] + HALF)
    for x in range(count):
        red[x] = np.int32(scratch[8, x] + HALF)


@lean_step
def _lean_where_needed(
    rows: tuple[np.ndarray, ...], y: int, leans: np.ndarray, matrix: MatrixRows, count: int, scratch: np.ndarray
) -> None:
    """Interpolate the lean between the patches' centres, and apply it to each unbroken stretch where it is not 0."""
    upper, lower, down = neighbours((y + 0.5) / PATCH - 0.5, len(leans))
    patches = leans.shape[1]
    span = PATCH // 2
    left = leans[upper, 0] + down * (leans[lower, 0] - leans[upper, 0])
    first = -1
    for j in range(patches + 1):
        column = min(j, patches - 1)
        right = leans[upper, column] + down * (leans[lower, column] - leans[upper, column])
        start = j * span - span // 2
        if left + right > 0:
            first = max(start, 0) if first < 0 else first
            for x in range(max(start, 0), min(start + span, count)):
                scratch[6, np.uintp(x)] = left + (right - left) * f32(x - start + 0.25) * f32(1 / span)
        if first >= 0 and (left + right == 0 or j == patches):
            stop = min(start + span * (left + right > 0), count)
            if stop > first:
                _lean(rows, matrix, first, stop, scratch)
            first = -1
        left = right
