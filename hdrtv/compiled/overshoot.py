"""Luma adjustment: at a coloured edge, subsampled PQ chroma can decode far brighter than the picture ever was.

`hdrtv.engines.planes.LimitLuma` is the reference that this code must match.
"""

import numpy as np

from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import nits_to_pq
from hdrtv.compiled.jit import kernel, lean_step
from hdrtv.compiled.rows import Picture, f32, matrix_rows, neighbours, plane_row, to_read, to_write, upsample_chroma
from hdrtv.frames import FrameFormat, Planes

ALLOWED = 1.05  # The limit, as a multiple of the frame's peak. Rounding stays under it, so flat areas are untouched.
SPARE_CODES = 18  # Compression rings at just these edges, so luma is lowered by up to this many codes more.
# Compression rings further beside a strong colour. A row that has one may pass the frame's peak by only this, in PQ.
ALLOWED_BESIDE_COLOUR = 1.8 / 876
STRONG_COLOUR = 100 / 876  # How far such a colour's highest channel is above its luma.
BLACK = 64  # As a ten-bit luma code.


@lean_step
def _reach(matrix: np.ndarray, blue: np.ndarray, red: np.ndarray, out: np.ndarray) -> None:
    """Write to `out` the max(R', G', B') that each pair of chroma codes gives at a luma code of zero."""
    r, g, b = matrix_rows(matrix)
    for x in range(len(out)):
        cb = f32(blue[x])
        cr = f32(red[x])
        out[x] = max(r[2] * cr + r[3], g[1] * cb + g[2] * cr + g[3], b[1] * cb + b[3])


@lean_step
def _highest(values: np.ndarray, scale: np.float32) -> np.int32:
    """Return the highest of `(values + 1) * scale`, rounded down and at least 0."""
    top = np.int32(0)
    for x in range(len(values)):
        top = max(top, np.int32((values[x] + f32(1)) * scale))  # Integers vectorise.
    return top


@lean_step
def _highest_code(codes: np.ndarray) -> np.uint16:
    top = np.uint16(0)
    for x in range(len(codes)):
        top = max(top, codes[x])
    return top


@kernel
def _limit(source: Picture, target: Picture, usual_limit: float, strict_limit: float) -> None:
    luma, blue, red = source.planes
    width = len(luma.first_row)
    codes = f32(1 / source.matrix[0, 0])
    spare = np.empty((4, width + 4), f32)
    reaches = np.empty(blue.rows, np.int32)
    for y in range(blue.rows):
        _reach(source.matrix, plane_row(blue, y), plane_row(red, y), spare[0, : len(blue.first_row)])
        reaches[y] = _highest(spare[0, : len(blue.first_row)], codes) + 2
    for y in range(luma.rows):
        above, below, _ = neighbours(y / source.chroma_step[1], blue.rows)
        furthest = max(reaches[above], reaches[below])
        limit = strict_limit if furthest + BLACK > (1 + STRONG_COLOUR) * codes else usual_limit
        if _highest_code(plane_row(luma, y)) + furthest < (limit + 1) * codes:
            continue
        upsample_chroma(source, blue, y, spare[0], spare[1])
        upsample_chroma(source, red, y, spare[0], spare[2])
        _reach(source.matrix, spare[1], spare[2], spare[3, :width])
        row = plane_row(target.planes[0], y)
        reach = spare[3]
        for x in range(width):
            code = np.int32(row[x])
            over = max(code - np.int32((f32(limit) - reach[x]) * codes + f32(1)), np.int32(0))
            row[x] = max(code - over - min(over, np.int32(SPARE_CODES)), min(code, np.int32(BLACK)))


def needs_limit(format: FrameFormat) -> bool:
    """Tell whether a format can overshoot, which takes PQ with subsampled chroma."""
    return format.color.transfer is Transfer.PQ and format.chroma_step != (1, 1)


def limit_luma(planes: Planes, format: FrameFormat, peak_nits: float) -> None:
    """Lower luma, in place, just where a decoder with bilinear chroma would pass the frame's own peak."""
    peak, usual = nits_to_pq(np.array([peak_nits, ALLOWED * peak_nits])).tolist()
    _limit(to_read(planes, format), to_write(planes, format), usual, min(usual, peak + ALLOWED_BESIDE_COLOUR))
