"""Recognising colour bars. Engineers align equipment by them, so they must come out as ITU-R BT.2408 maps them.

EBU, SMPTE and ARIB bars all have a band of yellow, cyan, green, magenta, red and blue, of one width and one level.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from hdrtv.color.transfer import Array
from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import Picture, f32, matrix_rows, plane_row, through_matrix, to_read
from hdrtv.frames import FrameFormat, Planes

ROWS = 12  # A frame is sampled on this many rows.
COLUMNS = 128  # Each of those rows is sampled at this many points.
LEAST_ROWS = 3  # So many rows must show the bars. An ident or a clock may cover the others.
LEAST_WIDTH = 0.07  # The narrowest bar, as a share of the frame's width. 4:3 EBU bars in 16:9 are 0.094 wide.
BARS = 6  # With green as 4, red as 2 and blue as 1, their colours count down from this to 1.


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
    to_rgb = matrix_rows(source.matrix)
    across, down = source.chroma_step
    count = 0
    for y in rows:
        luma = plane_row(source.planes[0], y)
        blue = plane_row(source.planes[1], y // down)
        red = plane_row(source.planes[2], y // down)
        for x in columns:
            r, g, b = through_matrix(to_rgb, f32(luma[x]), f32(blue[x // across]), f32(red[x // across]))
            count += min(r, b) > 0.2 and g < 0.35 * min(r, b)
    return count / (len(rows) * len(columns))


def is_line_up(channels: Iterable[Array], top: Array, across: Array) -> Array:
    """Tell whether the sample points show colour bars, in NumPy or PyTorch.

    `channels` has R', G' and B', each (ROWS, COLUMNS). `top` is their maximum, and `across` has each column's number.
    """
    colour = 0 * top
    is_pure = top > 0.3
    for channel, value in zip(channels, (2, 4, 1), strict=True):
        is_lit = channel > 0.8 * top  # Bars that were decoded with the wrong matrix are still this pure.
        is_pure = is_pure & (is_lit | (channel < 0.25 * top))
        colour = colour + is_lit * (0 * top + value)
    # From here on, the first axis is that of the bars, and the second that of the rows.
    inside = (is_pure & (colour == BARS - across[:BARS, None, None])) * (0 * across + 1)
    width = inside.sum(2) + 1e-6
    centre = (inside * across).sum(2) / width
    level = (inside * top).sum(2) / width
    spread = (inside * (across - centre[..., None]) ** 2).sum(2) / width  # An unbroken stretch has width ** 2 / 12.
    unevenness = (inside * abs(top - level[..., None])).sum(2) / width
    is_a_bar = (width > LEAST_WIDTH * COLUMNS) & (spread < width * width / 8) & (unevenness < 0.03)
    pitch = centre[1] - centre[0]
    is_level = abs(level[1:] - level[0]) < 0.2 * level[0]
    is_in_step = (abs(centre[1:] - centre[:-1] - pitch) < 2) & (pitch > 0) & (pitch < 1.4 * width[1:])
    ones = 0 * pitch + 1
    followers = ((is_a_bar[1:] & is_level & is_in_step) * ones).sum(0)
    return ((is_a_bar[0] & (followers == BARS - 1)) * ones).sum() >= LEAST_ROWS
