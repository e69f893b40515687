"""The ITU's SDR to HDR mappings. Each takes R'G'B' in 0..1 (..., 3) and gives linear BT.2020 in nits."""

import numpy as np

from hdrtv.color.spec import ColorSpec, Matrix
from hdrtv.color.transfer import (
    REFERENCE_WHITE_NITS,
    bt1886_to_linear,
    display_light,
    linear_to_bt1886,
)
from hdrtv.color.ycbcr import rgb_to_ycbcr


def direct(rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
    """BT.2408's display-light mapping: the SDR picture as it is, with white at 203 nits. Super-whites go above it."""
    return display_light(rgb, source)


def bt2446a(rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
    """The inverse tone mapping of BT.2446 method A, which takes white to 1,000 nits."""
    signal = linear_to_bt1886(direct(rgb, source) / REFERENCE_WHITE_NITS)
    luma = (signal @ rgb_to_ycbcr(Matrix.BT2020)[0])[..., None]
    code = 255 * luma
    exponent = np.where(
        code <= 70, np.polyval([1.8712e-5, -2.7334e-3, 1.3141], code), np.polyval([2.8305e-6, -7.4622e-4, 1.2528], code)
    )
    expanded = code**exponent
    chroma_scale = 1.075 * expanded / luma.clip(1e-9, None)
    return 1000 * bt1886_to_linear((expanded + chroma_scale * (signal - luma)) / 1000)
