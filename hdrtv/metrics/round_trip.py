"""How far the SDR version of a converted frame is from the frame's SDR source."""

from collections.abc import Callable

import numpy as np

from hdrtv.color.spec import ColorSpec
from hdrtv.color.transfer import as_bt709, display_light
from hdrtv.color.ycbcr import SUPER_WHITE, rgb_to_codes
from hdrtv.frames import FrameFormat

ROUND_TRIP_COLUMNS = ("round_trip_luma", "round_trip_chroma")
_TO_CODES = rgb_to_codes(ColorSpec(), 10)[:, :3]


def round_trip_errors(
    source_codes: np.ndarray,
    source: FrameFormat,
    output_codes: np.ndarray,
    output: FrameFormat,
    to_sdr: Callable[[np.ndarray], np.ndarray],
) -> tuple[float, float]:
    """Give the mean difference of luma and of chroma, in ten-bit codes of BT.709, at some points (3, N) of a frame."""
    before = as_bt709(source.rgb_of(source_codes.T, SUPER_WHITE), source.color, SUPER_WHITE)
    after = to_sdr(display_light(output.rgb_of(output_codes.T, SUPER_WHITE), output.color))
    luma, blue, red = np.abs((after - before) @ _TO_CODES.T).mean(0)
    return luma, (blue + red) / 2
