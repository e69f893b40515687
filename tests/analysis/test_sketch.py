import numpy as np
import pytest

from hdrtv.analysis.sketch import BOTTOM, TOP, Sketch
from hdrtv.color.spec import ColorSpec
from hdrtv.compiled.rgb import to_rgb
from hdrtv.frames import FrameFormat


@pytest.mark.parametrize("size", [(1, 1), (63, 61), (1920, 1080), (1999, 1001), (2880, 1620), (3841, 2161)])
@pytest.mark.parametrize("step", [(1, 1), (2, 1), (2, 2), (4, 1)])
def test_cells_are_the_means_of_the_picture_at_any_size_and_layout(size, step):
    format = FrameFormat(*size, 8, ColorSpec(), step)
    waves = (
        np.add.outer(*(np.sin(np.linspace(0, 9, side) + k) for side in shape))
        for k, shape in enumerate(format.plane_shapes)
    )
    planes = tuple(np.uint8(128 + 16 * wave) for wave in waves)
    cells, rgb = Sketch(planes, format, 1.0).cells(True), to_rgb(planes, format)
    side = max(2, round(size[0] / cells.shape[2]))
    for index, full in ((TOP, rgb.max(0)), (BOTTOM, rgb.min(0))):
        full = np.pad(full, [(0, -each % side) for each in full.shape], "edge")
        expected = full.reshape(cells.shape[1], side, -1, side).mean((1, 3))
        np.testing.assert_allclose(cells[index], expected, atol=0.012)  # Chroma is the nearest, and is rounded.
