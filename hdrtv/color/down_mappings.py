"""The ITU's HDR to SDR mappings. Each takes linear BT.2020 (..., 3) of up to 1,000 nits, and gives BT.709 R'G'B'."""

import math

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.gamut import convert_gamut, luminance
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import (
    REFERENCE_WHITE_NITS,
    SDR_GAMMA,
    bt1886_to_linear,
    linear_to_bt1886,
    nits_to_pq,
    pq_to_nits,
)

_PEAK_NITS = 1000.0


def bt2446a(nits: np.ndarray) -> np.ndarray:
    """ITU-R BT.2446 method A, from 1,000 nits to 100."""
    signal = linear_to_bt1886(nits / _PEAK_NITS)
    luma = luminance(signal)[..., None].clip(1e-6, None)
    rho_hdr, rho_sdr = (1 + 32 * (peak / 10_000) ** (1 / 2.4) for peak in (_PEAK_NITS, 100))
    even = np.log1p((rho_hdr - 1) * luma) / math.log(rho_hdr)
    bent = np.where(even < 0.9909, (2.7811 - 1.151 * even) * even - 0.6302, 0.5 * even + 0.5)
    sdr_luma = (rho_sdr ** np.where(even <= 0.7399, 1.077 * even, bent) - 1) / (rho_sdr - 1)
    differences = (signal - luma) * (sdr_luma / (1.1 * luma))
    redness = (0.1 * differences[..., :1] / 1.4746).clip(0, None)
    return as_709_signal(bt1886_to_linear(sdr_luma - redness + differences))


def bt2446c(nits: np.ndarray, alpha: float = 0.0, highest: float = 1.0) -> np.ndarray:
    """ITU-R BT.2446 method C, with the crosstalk `alpha`. It reaches 107%, and is clipped at `highest`."""
    crosstalk = (alpha + (1 - 3 * alpha) * np.eye(3)).astype(np.float32)
    mixed = nits @ crosstalk
    grey = luminance(mixed)[..., None].clip(1e-6, None)
    inflection = 58.5 / 0.83802
    shoulder_nits = 15.09968 * np.log(grey.clip(inflection, None) / inflection - 0.74204) + 78.99439
    gain = np.where(grey < inflection, 0.83802 * grey, shoulder_nits) / (100 * grey)
    return as_709_signal(mixed * gain @ np.linalg.inv(crosstalk), highest)


def bt2390(nits: np.ndarray, target_nits: float = REFERENCE_WHITE_NITS, by_channel: bool = False) -> np.ndarray:
    """The EETF of ITU-R BT.2390, to a display near SDR's white."""
    return as_709_signal(rolled_off(nits, _PEAK_NITS, target_nits, by_channel) / target_nits)


def rolled_off(nits: np.ndarray, source_nits: float, target_nits: float, by_channel: bool = False) -> np.ndarray:
    """Take light from one peak to a lower one, by the EETF of ITU-R BT.2390 on max(R, G, B) or on each channel."""
    source_peak, target_peak = nits_to_pq(np.array([source_nits, target_nits])).tolist()
    driver = (nits if by_channel else top_of(nits)[..., None]).clip(1e-6, None)
    signal = (nits_to_pq(driver) / source_peak).clip(0, 1)
    top = target_peak / source_peak
    start = 1.5 * top - 0.5
    t = ((signal - start) / (1 - start)).clip(0, 1)
    spline = start + (top - start) * t * t * (3 - 2 * t) + (1 - start) * t * (1 - t) ** 2
    return nits * pq_to_nits(np.minimum(signal, spline) * source_peak) / driver


def as_709_signal(linear_2020: np.ndarray, highest: float = 1.0) -> np.ndarray:
    linear = convert_gamut(linear_2020, Primaries.BT2020, Primaries.BT709)
    return (linear.clip(0, None) ** (1 / SDR_GAMMA)).clip(None, highest)
