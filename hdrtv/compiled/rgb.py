"""Converting a frame's planes of codes to a float32 R'G'B' picture."""

import numpy as np

from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import Picture, aligned_rows, f32, read_row_with_lead, to_read, unset_picture
from hdrtv.frames import FrameFormat, Planes


@kernel
def _read(source: Picture, rows: np.ndarray, width: int, ceiling: f32, super_white_lead: f32) -> np.ndarray:
    rgb = unset_picture(len(rows), width)
    row = aligned_rows(3, width)
    for index, y in enumerate(rows):
        read_row_with_lead(source, y, row, ceiling, super_white_lead)
        for channel in range(3):
            for x in range(width):
                rgb[channel, index, x] = row[channel, x]
    return rgb


def to_rgb(
    planes: Planes, format: FrameFormat, rows: np.ndarray | None = None, ceiling: float = 1, super_white_lead: float = 0
) -> np.ndarray:
    """Return a frame's R'G'B' as (3, H, W), or only some rows. Chroma is interpolated from where it sits.

    The last two arguments are those of `read_row_with_lead`.
    """
    rows = np.arange(format.height) if rows is None else rows
    return _read(to_read(planes, format), rows, format.width, f32(ceiling), f32(super_white_lead))
