"""Converting integer codes to R'G'B' in 0..1 and back, as affine maps (ITU-T H.273, clause 8.3)."""

from functools import cache

import numpy as np

from hdrtv.color.spec import ColorSpec, Matrix

_RED_AND_BLUE_WEIGHTS = {
    Matrix.BT601: (0.299, 0.114),
    Matrix.BT709: (0.2126, 0.0722),
    Matrix.SMPTE240: (0.212, 0.087),
    Matrix.BT2020: (0.2627, 0.0593),
}

LIMITED_WHITE = 235 / 219
SUPER_WHITE = 1.09  # The highest signal that limited range allows.
# A channel counts above 100% only where luma is above it too, and by at most this many times as much. Elsewhere the
# excess comes from subsampled chroma at an edge, and would raise MaxCLL for a picture that has no super-whites.
SUPER_WHITE_SLOPE = 2.0


def rgb_to_ycbcr(matrix: Matrix) -> np.ndarray:
    """The 3x3 matrix to Y' in 0..1 and to Cb and Cr in -0.5..0.5."""
    red, blue = _RED_AND_BLUE_WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)])


def rgb_to_codes(color: ColorSpec, bits: int) -> np.ndarray:
    """The 3x4 matrix that takes (R', G', B', 1) to unrounded codes of the three planes."""
    step = 2.0 ** (bits - 8)
    top = 2.0**bits - 1
    span, chroma_span, black = (top, top, 0.0) if color.full_range else (219 * step, 224 * step, 16 * step)
    if color.matrix is Matrix.RGB:
        return np.column_stack([np.eye(3) * span, [black] * 3])
    scaled = np.diag([span, chroma_span, chroma_span]) @ rgb_to_ycbcr(color.matrix)
    return np.column_stack([scaled, [black, 128 * step, 128 * step]])


@cache
def codes_to_rgb(color: ColorSpec, bits: int) -> np.ndarray:
    """The 3x4 matrix that takes three codes and a 1 to R'G'B'. Legal codes can still land outside 0..1."""
    matrix = np.linalg.inv(np.vstack([rgb_to_codes(color, bits), (0, 0, 0, 1)]))[:3]
    matrix.flags.writeable = False
    return matrix
