"""Transfer curves. The PQ and BT.1886 ones take NumPy arrays and PyTorch tensors alike."""

import math
from typing import Any, TypeVar

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.gamut import convert_gamut, luminance
from hdrtv.color.spec import HLG_DISPLAY_NITS, PQ_PEAK_NITS, ColorSpec, Primaries, Transfer

Array = TypeVar("Array", bound=Any)

REFERENCE_WHITE_NITS = 203.0  # ITU-R BT.2408
SDR_GAMMA = 2.4

# SMPTE ST 2084
M1 = 2610 / 16384
M2 = 2523 / 4096 * 128
C1 = 3424 / 4096
C2 = 2413 / 4096 * 32
C3 = 2392 / 4096 * 32

# ITU-R BT.2100, table 5
HLG_A = 0.17883277
HLG_B = 1 - 4 * HLG_A
HLG_C = 0.5 - HLG_A * math.log(4 * HLG_A)


def nits_to_pq(nits: Array) -> Array:
    """The inverse EOTF of ST 2084: 0..10,000 nits to 0..1. 203 nits gives 0.5807."""
    power = (nits / PQ_PEAK_NITS).clip(0, 1) ** M1
    return ((C1 + C2 * power) / (1 + C3 * power)) ** M2


def pq_to_nits(signal: Array) -> Array:
    """The EOTF of ST 2084."""
    root = signal.clip(0, 1) ** (1 / M2)
    return PQ_PEAK_NITS * ((root - C1).clip(0, None) / (C2 - C3 * root)) ** (1 / M1)


def bt1886_to_linear(signal: Array) -> Array:
    """The EOTF of ITU-R BT.1886 with a black of zero: 0..1 to light relative to white."""
    return signal.clip(0, 1) ** SDR_GAMMA


def linear_to_bt1886(linear: Array) -> Array:
    return linear.clip(0, 1) ** (1 / SDR_GAMMA)


def srgb_to_linear(signal: np.ndarray) -> np.ndarray:
    """The piecewise curve of IEC 61966-2-1."""
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def sdr_to_linear(signal: np.ndarray, transfer: Transfer) -> np.ndarray:
    """Display light, relative to white, of an SDR signal from 0 up. Super-whites go on as BT.1886 has them."""
    if transfer is Transfer.BT1886:
        return signal.clip(0, None) ** SDR_GAMMA
    inside = signal.clip(None, 1)
    linear = inside**2.2 if transfer is Transfer.GAMMA22 else srgb_to_linear(inside)
    return linear * signal.clip(1, None) ** SDR_GAMMA


def as_bt709(signal: np.ndarray, source: ColorSpec, highest: float = 1.0) -> np.ndarray:
    """Convert SDR R'G'B' (..., 3) to that of BT.709 on a BT.1886 display, clipped to its gamut and to `highest`."""
    if (source.primaries, source.transfer) != (Primaries.BT709, Transfer.BT1886):
        linear = convert_gamut(sdr_to_linear(signal, source.transfer), source.primaries, Primaries.BT709)
        signal = linear.clip(0, None) ** (1 / SDR_GAMMA)
    return signal.clip(None, highest)


def display_light(signal: np.ndarray, color: ColorSpec) -> np.ndarray:
    """Convert any R'G'B' (..., 3) to linear BT.2020 in nits. HLG is on a 1,000-nit display, and SDR white is 203."""
    if color.transfer is Transfer.PQ:
        nits = pq_to_nits(signal)
    elif color.transfer is Transfer.HLG:
        nits = hlg_to_nits(signal, HLG_DISPLAY_NITS)
    else:
        nits = REFERENCE_WHITE_NITS * sdr_to_linear(signal, color.transfer)
    return nits if color.primaries is Primaries.BT2020 else convert_gamut(nits, color.primaries, Primaries.BT2020)


def hlg_system_gamma(peak_nits: float) -> float:
    """HLG's system gamma (ITU-R BT.2100, note 5f), in the form that holds for any peak. It is 1.2 at 1,000 nits."""
    return 1.2 * 1.111 ** math.log2(peak_nits / 1000)


def hlg_to_scene(signal: np.ndarray) -> np.ndarray:
    """The inverse OETF of BT.2100's HLG."""
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12)


def nits_to_hlg(nits: np.ndarray, peak_nits: float, highest: float = 1.0) -> np.ndarray:
    """The inverse EOTF of BT.2100's HLG, for linear BT.2020 (..., 3). On a 1,000-nit display, 203 nits gives 0.75.

    Saturated colours near the peak need signals above 1. They are dimmed to `highest`, which keeps their hue.
    """
    relative = nits / peak_nits
    scene = relative * luminance(relative)[..., None].clip(1e-12, None) ** (1 / hlg_system_gamma(peak_nits) - 1)
    scene = scene / (top_of(scene)[..., None] / float(hlg_to_scene(np.array(highest)))).clip(1, None)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), HLG_A * np.log((12 * scene).clip(1, None) - HLG_B) + HLG_C)


def hlg_to_nits(signal: np.ndarray, peak_nits: float) -> np.ndarray:
    """The EOTF of BT.2100's HLG with a black of zero, for BT.2020 R'G'B' (..., 3)."""
    scene = hlg_to_scene(signal)
    return peak_nits * scene * luminance(scene)[..., None].clip(1e-12, None) ** (hlg_system_gamma(peak_nits) - 1)


def shoulder(linear: np.ndarray, start: float, end: float) -> np.ndarray:
    """Roll highlights off: values up to `start` are unchanged, and those above bend smoothly so that `end` gives 1."""
    over = linear.clip(start, end) - start
    return linear.clip(None, start) + over / (1 + over * (1 / (1 - start) - 1 / (end - start)))
