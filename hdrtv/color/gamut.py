"""Converting linear RGB between sets of primaries. Colours lie along the last axis."""

import numpy as np

from hdrtv.color.channels import bottom_of
from hdrtv.color.spec import Primaries

D65 = (0.3127, 0.3290)

# CIE 1931 x and y of red, green and blue, from ITU-T H.273 table 2 and the Adobe RGB (1998) specification.
CHROMATICITIES = {
    Primaries.BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    Primaries.BT601_625: ((0.640, 0.330), (0.290, 0.600), (0.150, 0.060)),
    Primaries.BT601_525: ((0.630, 0.340), (0.310, 0.595), (0.155, 0.070)),
    Primaries.P3_D65: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
    Primaries.ADOBE_RGB: ((0.640, 0.330), (0.210, 0.710), (0.150, 0.060)),
    Primaries.BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
}


def rgb_to_xyz(primaries: Primaries) -> np.ndarray:
    """The normalised primary matrix of SMPTE RP 177. Its middle row gives luminance."""
    xyz = np.array([(x, y, 1 - x - y) for x, y in (*CHROMATICITIES[primaries], D65)]).T
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / D65[1])


def gamut_matrix(source: Primaries, target: Primaries) -> np.ndarray:
    return np.linalg.solve(rgb_to_xyz(target), rgb_to_xyz(source))


def convert_gamut(linear: np.ndarray, source: Primaries, target: Primaries) -> np.ndarray:
    """Express linear colours in other primaries. Those outside the target gamut get negative channels."""
    return linear @ gamut_matrix(source, target).T.astype(linear.dtype)


def luminance(linear: np.ndarray, primaries: Primaries = Primaries.BT2020) -> np.ndarray:
    return linear @ rgb_to_xyz(primaries)[1].astype(linear.dtype)


def desaturate_into_gamut(linear: np.ndarray, primaries: Primaries) -> np.ndarray:
    """Move each colour toward the grey of its own luminance, just far enough that no channel is negative."""
    grey = luminance(linear, primaries).clip(0, None)[..., None]
    deficit = (-bottom_of(linear)[..., None]).clip(0, None)
    return linear + (grey - linear) * deficit / (grey + deficit + 1e-30)
