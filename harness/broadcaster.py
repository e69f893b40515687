"""A made-up broadcaster's LUT from HLG to SDR, in the style of real ones, built with colour-science alone.

It is in legal range, passes sub-blacks through, maps luminance, and puts highlights into the super-whites.
"""

import colour
import numpy as np
from scipy.interpolate import PchipInterpolator

from harness.renderings import write_cube

_TO_709 = colour.matrix_RGB_to_RGB(*(colour.RGB_COLOURSPACES[name] for name in ("ITU-R BT.2020", "ITU-R BT.709")))
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
# From the direct mapping's signal to the LUT's, through the greys that NBCUniversal's published LUT 3 gives.
_CURVE = PchipInterpolator(
    (np.array([0, 26, 100, 203, 400, 1000, 2000]) / 203) ** (1 / 2.4), (0, 0.425, 0.745, 0.942, 1.033, 1.067, 1.075)
)


def hlg_to_sdr(hlg):
    nits = colour.models.eotf_BT2100_HLG(hlg.clip(1e-6, None))
    grey = (nits @ _LUMINANCE)[..., None] / 203
    gain = _CURVE(grey ** (1 / 2.4)) ** 2.4 / grey
    return (((gain * nits / 203) @ _TO_709.T).clip(0, None) ** (1 / 2.4)).clip(0, 1.09)


def write_lut(path, header=""):
    def in_legal_range(codes):
        hlg = (1023 * codes - 64) / 876
        return (64 + 876 * (hlg_to_sdr(hlg) + hlg.max(-1, keepdims=True).clip(None, 0))) / 1023

    return write_cube(path, in_legal_range, 33, header=header)
