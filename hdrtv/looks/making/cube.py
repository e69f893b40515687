"""A baked colour map as a .cube file, which Resolve and FFmpeg's lut3d read."""

from typing import TextIO

import numpy as np

from hdrtv.color.lut import grid
from hdrtv.models.table import Baked

CUBE_SIDE = 65  # The largest that Resolve takes.


def write_cube(baked: Baked, lifted: bool, file: TextIO) -> None:
    """Write a table from full-range BT.709 to full-range PQ BT.2020. `lifted` takes the picture curve."""
    colours = grid(np.linspace(0, 1, CUBE_SIDE))[:, ::-1]  # In a cube, red changes fastest.
    file.write(
        f'TITLE "hdrtv: BT.709 to BT.2020 PQ, {baked.grade.display.peak_nits:g} nits"\nLUT_3D_SIZE {CUBE_SIDE}\n'
    )
    rows = baked.pq_at(colours, lifted).clip(0, 1)
    file.write("%.6f %.6f %.6f\n" * len(rows) % tuple(rows.ravel().tolist()))
