"""What an engine measures of each frame, and how that is done on a CPU. `hdrtv.engines.measuring` is the definition."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from hdrtv.color.gamut import luminance
from hdrtv.color.spec import PQ_PEAK_NITS, ColorSpec, Matrix
from hdrtv.color.transfer import display_light, nits_to_pq, pq_to_nits
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.compiled.jit import kernel, step
from hdrtv.compiled.rows import ONE, Picture, f32, read_row, to_read
from hdrtv.frames import FrameFormat, FrameLight, Planes, cell_middles

OUTLINE_CELLS = (12, 16)
OUTLINE_SAMPLES = 5  # The number of samples along each side of an outline's cell.
GRID_SAMPLES = 48  # The most samples that the grid has along a frame's longer side.
BLACK_TOLERANCE = 4 / 255  # Coding noise in bars stays under this.
SPREAD_BINS = 4096
SPREAD_SHARES = (
    np.array([0, 0.3, 1, 2, 3.5, *range(5, 96, 5), 96.5, 98, 99, 99.5, 99.8, 99.9, 99.95, 99.98, 99.995, 100]) / 100
)
LUMINANCE_BINS = 40_000  # The bins of the luminance histogram are even in nits.
LUMINANCE_SHARE = 0.9999  # The quantile of luminance that is measured for HDR10+.
SDR_NITS = 100  # The share of pixels at or below this luminance is measured too.
SPREAD_LENGTH = 3 + len(SPREAD_SHARES) + 3

Bars = tuple[int, ...]  # The number of black lines at the top, the bottom, the left and the right.


class Needs(NamedTuple):
    """What a job asks of an engine beside frames and their light. What it does not ask for costs it nothing."""

    # "always" also watches the frames that ignore graphics, for the sake of later frames.
    graphics: Literal["never", "when asked", "always"] = "when asked"
    protect: bool = False  # Whether any frame has rectangles to treat as graphics.
    round_trip: bool = False  # Whether the host compares the two grids, after taking the output's down to SDR.
    # Each of the rest asks for the field of `Measures` with its name.
    regions: bool = False
    outline: bool = False  # This asks for `checksum` too.
    source_grid: bool = False
    output_grid: bool = False
    spread: bool = False

    def seeks_graphics(self, is_asked: bool) -> bool:
        return self.graphics == "always" or (self.graphics == "when asked" and is_asked)


@dataclass(slots=True)
class Measures:
    """One frame's statistics. A frame of lead-in has only its outline and its checksum."""

    light: FrameLight = FrameLight(0.0, 0.0)  # noqa: RUF009
    bars: Bars = ()  # The source's bars. An engine may leave out lines that were lit in an earlier frame.
    graphics_share: float = 0.0
    held_back: float = 0.0  # The share of the lift that the light budget took away.
    regions: np.ndarray | None = None  # None if the frame ignores graphics and protects nothing.
    outline: np.ndarray | None = None  # `outline_of` the source.
    checksum: Callable[[], int] | None = None  # It covers all the source's codes, and differs by kind of engine.
    source_grid: np.ndarray | None = None  # `grid_of` the source.
    output_grid: np.ndarray | None = None
    spread: np.ndarray | None = None  # `spread_of` the output.


@lru_cache(8)
def outline_points(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of a plane that its outline is made from."""
    rows, columns = (
        cell_middles(side, cells * OUTLINE_SAMPLES) for side, cells in zip(shape, OUTLINE_CELLS, strict=True)
    )
    return rows, columns


def outline_of(planes: Planes) -> np.ndarray:
    """The small picture that cuts are found in: (3, cells), with the sum of each cell's samples."""
    sums = []
    for plane in planes:
        rows, columns = outline_points(plane.shape)
        samples = plane[rows].take(columns, 1).reshape(OUTLINE_CELLS[0], OUTLINE_SAMPLES, -1, OUTLINE_SAMPLES)
        sums.append(samples.sum((1, 3), dtype=np.int32).ravel())
    return np.array(sums)


def checksum_of(planes: Planes) -> int:
    checksum = 0
    for plane in planes:
        checksum = zlib.crc32(np.ascontiguousarray(plane).data, checksum)
    return checksum


def grid_slices(format: FrameFormat) -> list[tuple[slice, slice]]:
    """Give, for each plane, the slices that sample it on an even grid. The step is a multiple of every chroma step."""
    apart = 4 * -(-max(format.width, format.height) // (4 * GRID_SAMPLES))
    return [
        (slice(None, None, apart // down), slice(None, None, apart // across)) for across, down in format.plane_steps
    ]


def grid_shape(format: FrameFormat) -> tuple[int, int]:
    rows, columns = grid_slices(format)[0]
    return len(range(format.height)[rows]), len(range(format.width)[columns])


def grid_of(planes: Planes, format: FrameFormat) -> np.ndarray:
    """Sample a frame's codes on the grid of `grid_slices`, as (3, points)."""
    return np.array([plane[points] for plane, points in zip(planes, grid_slices(format), strict=True)]).reshape(3, -1)


@lru_cache(8)
def highest_black(color: ColorSpec, bits: int) -> float:
    """The highest code that a black bar may have."""
    return float(rgb_to_codes(color, bits)[0] @ (*[BLACK_TOLERANCE] * 3, 1))


def bars_of(planes: Planes, format: FrameFormat, at_most: Bars = ()) -> Bars:
    """Measure a frame's black bars. `at_most` gives the bars of earlier frames, and no lines beyond those are read."""
    bars = at_most or (format.height, format.height, format.width, format.width)
    if not any(bars):
        return bars
    black = highest_black(format.color, format.bits)
    for plane in planes[: 3 if format.color.matrix is Matrix.RGB else 1]:
        from_each_edge = plane, plane[::-1], plane.T, plane.T[::-1]
        bars = tuple(_dark_lines(lines[:most], black) for lines, most in zip(from_each_edge, bars, strict=True))
    return bars


def _dark_lines(lines: np.ndarray, black: float) -> int:
    """Count the leading lines that are black. The first line settles that for most frames."""
    if lines[:1].max(initial=0) > black:
        return 0
    lit = np.flatnonzero(lines.max(1, initial=0) > black)
    return int(lit[0]) if lit.size else len(lines)


@step
def _tally_row(rgb: np.ndarray, bins: np.ndarray, highest: np.ndarray) -> None:
    red = highest[0]
    green = highest[1]
    blue = highest[2]
    for x in range(bins.shape[1]):
        r = np.int32(rgb[0, x] * f32(SPREAD_BINS - 1) + f32(0.5))
        g = np.int32(rgb[1, x] * f32(SPREAD_BINS - 1) + f32(0.5))
        b = np.int32(rgb[2, x] * f32(SPREAD_BINS - 1) + f32(0.5))
        red = max(red, r)
        green = max(green, g)
        blue = max(blue, b)
        bins[0, x] = r
        bins[1, x] = g
        bins[2, x] = b
        bins[3, x] = max(r, g, b)
    highest[0] = red
    highest[1] = green
    highest[2] = blue


@kernel
def _tally(
    source: Picture, luminances: np.ndarray, histograms: np.ndarray, by_luminance: np.ndarray, highest: np.ndarray
) -> None:
    width = len(source.planes[0].first_row)
    rgb = np.empty((3, width + 4), f32)
    bins = np.empty((4, width), np.uint32)
    for y in range(source.planes[0].rows):
        read_row(source, y, rgb, ONE)
        _tally_row(rgb, bins, highest)
        for x in range(width):
            histograms[x & 3, bins[3, x]] += 1
            total = luminances[0, bins[0, x]] + luminances[1, bins[1, x]] + luminances[2, bins[2, x]]
            by_luminance[x & 1, np.uint32(total)] += 1


@cache
def luminances_of_bins() -> np.ndarray:
    """What each bin of R', G' and B' adds to a PQ pixel's luminance, in nits."""
    return (luminance(np.eye(3))[:, None] * pq_to_nits(np.linspace(0, 1, SPREAD_BINS))).astype(f32)


@cache
def pq_of_bins(color: ColorSpec) -> np.ndarray:
    """The PQ signal of the grey in each bin of an output's signal."""
    return nits_to_pq(display_light(np.repeat(np.linspace(0, 1, SPREAD_BINS)[:, None], 3, 1), color)[:, 0])


def spread_of(planes: Planes, format: FrameFormat) -> np.ndarray:
    """Measure a frame's light for HDR10+ and Dolby Vision, as SPREAD_LENGTH numbers.

    They are its highest R', G' and B'; the quantiles of max(R', G', B') at SPREAD_SHARES; its luminance at
    LUMINANCE_SHARE, as a share of PQ's peak; the share of its pixels whose luminance is at most SDR_NITS; and the
    mean of `pq_of_bins` for max(R', G', B'). Only the last has a meaning for HLG.
    """
    histograms = np.zeros((4, SPREAD_BINS), np.int32)
    by_luminance = np.zeros((2, LUMINANCE_BINS + 1), np.int32)
    highest = np.zeros(3, np.int32)
    bins_a_nit = f32(LUMINANCE_BINS / PQ_PEAK_NITS)
    _tally(to_read(planes, format), luminances_of_bins() * bins_a_nit, histograms, by_luminance, highest)
    below = histograms.sum(0).cumsum()
    darker = by_luminance.sum(0).cumsum()
    quantiles = np.searchsorted(below, (SPREAD_SHARES * below[-1]).clip(1, None))
    high = np.searchsorted(darker, LUMINANCE_SHARE * darker[-1]) / LUMINANCE_BINS
    sdr_share = darker[round(SDR_NITS * bins_a_nit) - 1] / darker[-1]
    mean = histograms.sum(0) @ pq_of_bins(format.color) / below[-1]
    return np.concatenate([np.concatenate([highest, quantiles]) / (SPREAD_BINS - 1), [high, sdr_share, mean]])
