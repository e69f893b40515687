"""Recognising colour bars. Engineers align equipment by them, so they must come out as ITU-R BT.2408 maps them.

EBU, SMPTE and ARIB bars all have a band of yellow, cyan, green, magenta, red and blue, of one width and one level.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Generic, NamedTuple

import numpy as np

from hdrtv.color.transfer import Array
from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import Picture, affine, matrix_rows, plane_row, to_read
from hdrtv.frames import FrameFormat, Planes

ROWS = 12  # A frame is sampled on this many rows.
COLUMNS = 128  # Each of those rows is sampled at this many points.
LEAST_ROWS = 3  # So many rows must show the bars. An ident or a clock may cover the others.
LEAST_WIDTH = 0.07  # The narrowest bar, as a share of the frame's width. 4:3 EBU bars in 16:9 are 0.094 wide.
BARS = ((1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1))


@lru_cache(4)
def sample_points(format: FrameFormat) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns at which to sample a frame."""
    sides = ((ROWS, format.height), (COLUMNS, format.width))
    rows, columns = ((2 * np.arange(count) + 1) * side // (2 * count) for count, side in sides)
    return rows, columns


def shows_bars(planes: Planes, format: FrameFormat) -> bool:
    rows, columns = sample_points(format)
    if _magenta_share(to_read(planes, format), rows, columns) < 0.01:  # Nearly every frame is settled by this.
        return False
    rgb = np.moveaxis(format.rgb_at(planes, rows, columns), -1, 0)
    return bool(is_line_up(rgb, rgb.max(0), np.arange(COLUMNS, dtype=float)))


@kernel
def _magenta_share(source: Picture, rows: np.ndarray, columns: np.ndarray) -> float:
    to_red, to_green, to_blue = matrix_rows(source.matrix)
    (across, down) = source.chroma_step
    count = 0
    for y in rows:
        luma = plane_row(source.planes[0], y)
        blue = plane_row(source.planes[1], y // down)
        red = plane_row(source.planes[2], y // down)
        for x in columns:
            codes = luma[x], blue[x // across], red[x // across]
            least = min(affine(to_red, *codes), affine(to_blue, *codes))
            count += least > 0.2 and affine(to_green, *codes) < 0.35 * least
    return count / (len(rows) * len(columns))


def is_line_up(channels: Iterable[Array], top: Array, across: Array) -> Array:
    """Tell whether the sample points show colour bars, in NumPy or PyTorch.

    `channels` has R', G' and B', each (ROWS, COLUMNS). `top` is their maximum, and `across` has each column's number.
    """
    # Bars that were decoded with the wrong matrix are still this pure.
    kinds = [(channel < 0.25 * top, (channel > 0.8 * top) & (top > 0.3)) for channel in channels]
    bars = []
    for bar in BARS:
        red, green, blue = (kind[lit] for kind, lit in zip(kinds, bar, strict=True))
        bars.append(_Bar.found((red & green & blue) * (across * 0 + 1), top, across))
    fits = bars[0].is_even
    pitch = bars[1].centre - bars[0].centre
    for before, this in pairwise(bars):
        fits = fits & this.is_even & (abs(this.level - bars[0].level) < 0.2 * bars[0].level)
        fits = fits & (pitch > 0) & (abs(this.centre - before.centre - pitch) < 2) & (pitch < 1.4 * this.width)
    return (fits * (pitch * 0 + 1)).sum() >= LEAST_ROWS


class _Bar(NamedTuple, Generic[Array]):
    """The sample points that have one bar's colour, measured in each row. Widths and centres are in columns."""

    width: Array
    centre: Array
    level: Array
    is_even: Array  # Whether they are one wide, unbroken, flat stretch.

    @classmethod
    def found(cls, inside: Array, top: Array, across: Array) -> "_Bar[Array]":
        width = inside.sum(1) + 1e-6
        centre = (inside * across).sum(1) / width
        level = (inside * top).sum(1) / width
        spread = (inside * (across - centre[:, None]) ** 2).sum(1) / width  # An unbroken stretch has width ** 2 / 12.
        unevenness = (inside * abs(top - level[:, None])).sum(1) / width
        return cls(
            width, centre, level, (width > LEAST_WIDTH * COLUMNS) & (spread < width * width / 8) & (unevenness < 0.03)
        )
