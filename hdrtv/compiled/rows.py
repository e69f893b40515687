"""Reading planes row by row in compiled code, with no full-size float picture.

Each loop is written so that LLVM vectorises it: float32 throughout, adjacent samples, and selects for branches.
Planes come as `Plane` tuples, because Numba would treat a NumPy view with padded rows as having no layout at all.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hdrtv.color.gamut import luminance
from hdrtv.color.spec import HLG_DISPLAY_NITS, Transfer
from hdrtv.color.transfer import hlg_system_gamma, hlg_to_scene, pq_to_nits
from hdrtv.color.ycbcr import LIMITED_WHITE, SUPER_WHITE, SUPER_WHITE_SLOPE, codes_to_rgb, rgb_to_codes
from hdrtv.compiled.jit import LANES, lean_step, step
from hdrtv.compiled.jit import plane_row as plane_row
from hdrtv.frames import FrameFormat, Planes
from hdrtv.models.highlights import HIGHLIGHT_START, LEAST_HEIGHT, LUMA_WEIGHTS

f32 = np.float32
ZERO = f32(0)
QUARTER = f32(0.25)
HALF = f32(0.5)
ONE = f32(1)
TWO = f32(2)

MatrixRow = tuple[f32, f32, f32, f32]  # Three weights and an offset.
MatrixRows = tuple[MatrixRow, MatrixRow, MatrixRow]


def _fit_light_polynomial() -> tuple[np.float32, ...]:
    """Fit the fourth root of nits as a polynomial of PQ, highest power first. Above 1 nit it is within 0.1%."""
    signal = np.linspace(0.02, 1, 256)
    root = pq_to_nits(signal) ** 0.25
    return tuple(np.polyfit(signal, root, 7, w=np.minimum(root**3, 1 / root)).astype(f32))


def _fit_hlg_polynomials() -> tuple[tuple[np.float32, ...], ...]:
    """Fit HLG's scene light above a signal of 0.5, and the display's gain by the eighth root of scene luminance.

    Together they are within 0.1% above 0.1 nit. That is enough for light levels, and quicker than the fits of `curves`.
    """
    signal = np.linspace(0.5, SUPER_WHITE, 256)
    scene = hlg_to_scene(signal)
    root = np.linspace(0.2, scene[-1] ** (1 / 8), 256)
    gain = HLG_DISPLAY_NITS * root ** (8 * (hlg_system_gamma(HLG_DISPLAY_NITS) - 1))
    fits = np.polyfit(signal - 0.5, scene, 5, w=1 / scene), np.polyfit(root, gain, 4, w=1 / gain)
    return tuple(tuple(fit.astype(f32)) for fit in fits)


LIGHT_POLYNOMIAL = _fit_light_polynomial()
_HLG_SCENE_POLYNOMIAL, _HLG_GAIN_POLYNOMIAL = _fit_hlg_polynomials()
LUMINANCE = tuple(luminance(np.eye(3)).astype(f32))


class Plane(NamedTuple):
    """A plane of codes as kernels take it. `plane_row` gives any of its rows."""

    first_row: np.ndarray
    row_bytes: int
    rows: int


class Picture(NamedTuple):
    """A frame as kernels take it: its planes, its colour matrix and its chroma siting."""

    planes: tuple[Plane, ...]
    matrix: np.ndarray  # 3x4: codes to R'G'B' for a source, and R'G'B' to codes for an output.
    chroma_step: tuple[int, int]
    chroma_origin: tuple[float, float]
    is_hlg: bool


@cache
def _matrices(format: FrameFormat) -> tuple[np.ndarray, ...]:
    return tuple(matrix(format.color, format.bits).astype(f32) for matrix in (codes_to_rgb, rgb_to_codes))


def _picture(planes: Planes, format: FrameFormat, matrix: np.ndarray) -> Picture:
    rows = tuple(Plane(plane[0], plane.strides[0], len(plane)) for plane in planes)
    return Picture(rows, matrix, format.chroma_step, format.chroma_origin, format.color.transfer is Transfer.HLG)


def to_read(planes: Planes, format: FrameFormat) -> Picture:
    # Numba types read-only arrays apart. With every source read-only, one compiled kernel serves all.
    views = tuple(plane.view() for plane in planes)
    for view in views:
        view.flags.writeable = False
    return _picture(views, format, _matrices(format)[0])


def to_write(planes: Planes, format: FrameFormat) -> Picture:
    return _picture(planes, format, _matrices(format)[1])


@step
def _unset(count: int) -> np.ndarray:
    """Return room that starts on a cache line. A vector that lies across two lines takes twice as long to store."""
    spare = np.empty(count + LANES, f32)
    first = -np.intp(spare.ctypes.data) // 4 % LANES
    return spare[first : first + count]


@step
def unset_picture(height: int, width: int) -> np.ndarray:
    return _unset(3 * height * width).reshape(3, height, width)


@step
def aligned(count: int) -> np.ndarray:
    """Return zeros that start on a cache line."""
    zeros = _unset(count)
    zeros[:] = 0
    return zeros


@step
def aligned_rows(count: int, width: int) -> np.ndarray:
    """Return `count` rows of at least `width + 4` zeros, each of which starts on a cache line."""
    pitch = ((width + 3) // LANES + 1) * LANES
    return aligned(count * pitch).reshape(count, pitch)


@lean_step
def unit(value: f32) -> f32:
    return min(max(value, ZERO), ONE)


@lean_step
def lift_of(top: f32) -> f32:
    """Compute `onset(level_of(top))`: the share of a full lift that max(R', G', B') asks for."""
    level = unit((top - f32(HIGHLIGHT_START)) * f32(1 / (1 - HIGHLIGHT_START)))
    return level * level * (TWO - level)


@lean_step
def height_at(red: f32, green: f32, blue: f32) -> f32:
    """Compute `hdrtv.models.highlights.height_of` for one R'G'B' colour."""
    luma = f32(LUMA_WEIGHTS[0]) * red + f32(LUMA_WEIGHTS[1]) * green + f32(LUMA_WEIGHTS[2]) * blue
    return min(max(lift_of(luma) * luma * luma * luma, f32(LEAST_HEIGHT) * lift_of(max(red, green, blue))), ONE)


@lean_step
def neighbours(position: float, count: int) -> tuple[int, int, f32]:
    """Return the indices on either side of a position, and the weight of the second. Edges repeat."""
    position = min(max(position, 0.0), count - 1.0)
    before = int(position)
    return before, min(before + 1, count - 1), f32(position - before)


@lean_step
def tetrahedron(r: f32, g: f32, b: f32, side: int) -> tuple[tuple[f32, f32, f32, f32], tuple[f32, f32, f32, f32]]:
    """Find the four nodes around a position in a table, as `hdrtv.color.lut.tetrahedra` does, and their weights.

    The position counts nodes along each axis. The nodes are given as indices into the flat table.
    """
    last_cell = f32(side - 2)
    r_step = f32(side * side)
    g_step = f32(side)
    i = min(np.floor(r), last_cell)
    j = min(np.floor(g), last_cell)
    k = min(np.floor(b), last_cell)
    r = r - i
    g = g - j
    b = b - k
    high = max(r, g, b)
    low = min(r, g, b)
    middle = max(min(r, g), min(max(r, g), b))
    near = i * r_step + j * g_step + k
    far = near + (r_step + g_step + ONE)
    second = near + (r_step if r == high else g_step if g == high else ONE)
    third = far - (ONE if b == low else g_step if g == low else r_step)
    return (near, second, third, far), (ONE - high, high - middle, middle - low, low)


@lean_step
def upsample_chroma(source: Picture, plane: Plane, y: int, narrow: np.ndarray, wide: np.ndarray) -> None:
    """Interpolate a chroma plane bilinearly at the luma samples of row y, into `wide`. `narrow` is scratch space."""
    above, below, down = neighbours((y - source.chroma_origin[1]) / source.chroma_step[1], plane.rows)
    upper = plane_row(plane, above)
    lower = plane_row(plane, below)
    count = len(upper)
    across = source.chroma_step[0]
    origin = source.chroma_origin[0]
    blended = wide if across == 1 else narrow[1:]
    for x in range(count):
        blended[x] = f32(upper[x]) + down * (f32(lower[x]) - f32(upper[x]))
    narrow[0] = blended[0]
    narrow[count + 1] = blended[count - 1]
    if across == 2:
        back = f32(origin / 2)
        ahead = f32((1 - origin) / 2)
        for x in range(count):
            before = narrow[x]
            here = narrow[x + 1]
            after = narrow[x + 2]
            wide[2 * x] = here + back * (before - here)
            wide[2 * x + 1] = here + ahead * (after - here)
    elif across > 2:
        for x in range(count * across):
            left, right, weight = neighbours((x - origin) / across, count)
            wide[x] = blended[left] + weight * (blended[right] - blended[left])


@lean_step
def dot(row: Sequence[f32] | np.ndarray, values: Sequence[f32] | Sequence[float]) -> f32:
    return row[0] * values[0] + row[1] * values[1] + row[2] * values[2]


@lean_step
def affine(row: MatrixRow, first: f32, second: f32, third: f32) -> f32:
    return row[0] * first + row[1] * second + row[2] * third + row[3]


@lean_step
def through_matrix(rows: MatrixRows, first: f32, second: f32, third: f32) -> tuple[f32, f32, f32]:
    return (
        affine(rows[0], first, second, third),
        affine(rows[1], first, second, third),
        affine(rows[2], first, second, third),
    )


@lean_step
def matrix_rows(m: np.ndarray) -> MatrixRows:
    """Return a 3x4 matrix as tuples, which stay in registers through a loop."""
    return (
        (m[0, 0], m[0, 1], m[0, 2], m[0, 3]),
        (m[1, 0], m[1, 1], m[1, 2], m[1, 3]),
        (m[2, 0], m[2, 1], m[2, 2], m[2, 3]),
    )


@lean_step
def highest_signal(luma: f32, ceiling: f32) -> f32:
    """Return how high a channel may go, given the luma code over the span from black to white.

    See SUPER_WHITE_SLOPE.
    """
    return min(max(ONE + f32(SUPER_WHITE_SLOPE) * (luma - f32(LIMITED_WHITE)), ONE), ceiling)


@lean_step
def read_row(source: Picture, y: int, rgb: np.ndarray, ceiling: f32) -> None:
    """Read row y as R'G'B' from 0 to the ceiling, into `rgb` (3, at least the width + 4)."""
    read_row_with_lead(source, y, rgb, ceiling, ZERO)


@lean_step
def read_row_with_lead(source: Picture, y: int, rgb: np.ndarray, ceiling: f32, super_white_lead: f32) -> None:
    """Read a row as `read_row` does, but let channels pass white where luma is up to `super_white_lead` below it."""
    red = rgb[0]
    green = rgb[1]
    blue = rgb[2]
    upsample_chroma(source, source.planes[1], y, red, green)
    upsample_chroma(source, source.planes[2], y, red, blue)
    luma = plane_row(source.planes[0], y)
    to_rgb = matrix_rows(source.matrix)
    luma_scale = to_rgb[0][0]
    for x in range(len(luma)):
        code = f32(luma[x])
        top = highest_signal(code * luma_scale + super_white_lead, ceiling)
        r, g, b = through_matrix(to_rgb, code, green[x], blue[x])
        red[x] = min(max(r, ZERO), top)
        green[x] = min(max(g, ZERO), top)
        blue[x] = min(max(b, ZERO), top)


@lean_step
def polynomial(coefficients: tuple[f32, ...], x: f32) -> f32:
    value = ZERO
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


@lean_step
def _hlg_scene(signal: f32) -> f32:
    logarithmic = polynomial(_HLG_SCENE_POLYNOMIAL, signal - HALF)
    return signal * signal * f32(1 / 3) if signal <= HALF else logarithmic


@lean_step
def hlg_top_nits(red: f32, green: f32, blue: f32) -> f32:
    """Compute max(R, G, B) in nits for an HLG colour, as `hlg_to_nits` does for a 1,000-nit display."""
    scene = _hlg_scene(red), _hlg_scene(green), _hlg_scene(blue)
    root = np.sqrt(np.sqrt(np.sqrt(dot(LUMINANCE, scene))))
    return max(max(scene[0], scene[1], scene[2]) * polynomial(_HLG_GAIN_POLYNOMIAL, root), ZERO)


@lean_step
def measure_row(rgb: np.ndarray, width: int, is_hlg: bool) -> tuple[f32, f32]:
    """Return a row's peak, which `peak_in_nits` takes, and its sum of max(R, G, B) in nits. It is PQ or HLG."""
    peak = np.int32(0)  # Positive floats order as integers do, and those vectorise.
    total = ZERO
    for x in range(width if is_hlg else 0):
        nits = hlg_top_nits(rgb[0, x], rgb[1, x], rgb[2, x])
        peak = max(peak, f32(nits).view(np.int32))
        total += nits
    for x in range(0 if is_hlg else width):
        top = max(rgb[0, x], rgb[1, x], rgb[2, x])
        peak = max(peak, f32(top).view(np.int32))
        root = polynomial(LIGHT_POLYNOMIAL, top)
        total += (root * root) * (root * root)
    return np.int32(peak).view(f32), total


def peak_in_nits(peaks: np.ndarray, format: FrameFormat) -> np.ndarray:
    """Convert peaks from `measure_row` to nits. It gives those of PQ as signals, which is exact."""
    return peaks.astype(float) if format.color.transfer is Transfer.HLG else pq_to_nits(peaks.astype(float))
