"""Peak signal-to-noise ratios, in dB."""

import math

import numpy as np

from hdrtv.color.transfer import pq_to_nits
from hdrtv.compiled.jit import kernel
from hdrtv.metrics.signal import CURVE_SIGNALS, look_up

MAX_DB = 100.0  # What identical pictures score, so that means stay finite.
MU = 5000
PU21_PEAK = 256.0


def pu21(nits: np.ndarray) -> np.ndarray:
    """Mantiuk and Azimi's perceptually uniform encoding (2021), variant `banding_glare`. 100 nits gives about 256."""
    power = nits.clip(0.005, 10_000) ** 0.9062562627
    ratio = (0.353487901 + 0.3734658629 * power) / (1 + 8.277049286e-05 * power)
    return (596.3148142 * (ratio**0.09150303166 - 0.9099517204)).clip(0, None)


_PQ_TO_PU21 = (pu21(pq_to_nits(CURVE_SIGNALS)) / PU21_PEAK).astype(np.float32)


@kernel
def _squared_errors(first: np.ndarray, second: np.ndarray, curve: np.ndarray | None, rows: np.ndarray) -> None:
    for y in range(len(first)):
        total = np.float32(0)
        for x in range(first.shape[1]):
            error = (
                first[y, x] - second[y, x]
                if curve is None
                else look_up(curve, first[y, x]) - look_up(curve, second[y, x])
            )
            total += error * error
        rows[y] = total


def _decibels(mean_squared_error: float) -> float:
    return min(MAX_DB, -10 * math.log10(mean_squared_error)) if mean_squared_error else MAX_DB


def _psnr(first: np.ndarray, second: np.ndarray, curve: np.ndarray | None) -> float:
    rows = np.empty(first.size // first.shape[-1])
    _squared_errors(first.reshape(len(rows), -1), second.reshape(len(rows), -1), curve, rows)
    return _decibels(rows.sum() / first.size)


def psnr(first: np.ndarray, second: np.ndarray) -> float:
    """Measure PSNR over all channels of two PQ pictures (3, H, W), with a peak of 1."""
    return _psnr(first, second, None)


def pu21_psnr(first: np.ndarray, second: np.ndarray) -> float:
    """Measure PSNR of two PQ pictures (3, H, W), with each channel's light recoded in PU21."""
    return _psnr(first, second, _PQ_TO_PU21)


def linear_psnr(linear: np.ndarray, reference: np.ndarray) -> float:
    """Measure PSNR in linear light as NTIRE 2021 does, with the reference's brightest sample as the peak."""
    return _decibels(
        float(np.mean(np.square(linear - reference, dtype=float))) / max(float(reference.max()), 1e-12) ** 2
    )


def psnr_mu(linear: np.ndarray, reference: np.ndarray) -> float:
    """Measure PSNR-mu of two pictures in linear light, as NTIRE 2021 does.

    Both are divided by the reference's 99th percentile, bounded by tanh, and mu-law coded.
    """
    scale = max(float(np.percentile(reference, 99)), 1e-12)
    first, second = (
        np.log1p(MU * np.tanh(each.clip(0, None) / scale, dtype=float)) / np.log1p(MU) for each in (linear, reference)
    )
    return _decibels(float(np.mean(np.square(first - second))))
