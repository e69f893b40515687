"""Peak signal-to-noise ratios, in dB."""

import math

import numpy as np

from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.compiled.curves import fitted
from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import ONE, TWO, ZERO, f32, polynomial, unset_picture

MAX_DB = 100.0  # What identical pictures score, so that means stay finite.
MU = 5000
PU21_PEAK = 256.0
_PU21_BLACK_NITS = 0.005


def pu21(nits: np.ndarray) -> np.ndarray:
    """Mantiuk and Azimi's perceptually uniform encoding (2021), variant `banding_glare`. 100 nits gives about 256."""
    power = nits.clip(_PU21_BLACK_NITS, 10_000) ** 0.9062562627
    ratio = (0.353487901 + 0.3734658629 * power) / (1 + 8.277049286e-05 * power)
    return (596.3148142 * (ratio**0.09150303166 - 0.9099517204)).clip(0, None)


# PU21 is smooth in the root of the PQ signal, which is centred so that float32 holds the polynomial well.
_PU21_BLACK = f32(nits_to_pq(np.array(_PU21_BLACK_NITS)))
_PU21 = fitted(lambda x: pu21(pq_to_nits((x + 1) ** 2 / 4)) / PU21_PEAK, 2 * float(_PU21_BLACK) ** 0.5 - 1, 1, 14)


@kernel
def to_pu21(pq: np.ndarray, rows: int) -> tuple[np.ndarray, f32]:
    """Recode the first rows of a PQ picture (3, H, W) in PU21, as a share of its peak. Give their highest PQ too."""
    coded = unset_picture(rows, pq.shape[2])
    peak = np.int32(0)  # Positive floats order as integers do, and those vectorise.
    for channel in range(3):
        for y in range(rows):
            row = pq[channel, y]
            out = coded[channel, y]
            for x in range(len(row)):
                peak = np.int32(max(peak, f32(row[x]).view(np.int32)))
                out[x] = polynomial(_PU21, TWO * np.sqrt(max(row[x], _PU21_BLACK)) - ONE)
    return coded, np.int32(peak).view(f32)


@kernel
def squared_error(first: np.ndarray, second: np.ndarray, rows: int) -> float:
    """Sum the squared differences over the first rows of two pictures (3, H, W)."""
    total = 0.0
    for channel in range(3):
        for y in range(rows):
            row_total = ZERO
            for x in range(first.shape[2]):
                error = first[channel, y, x] - second[channel, y, x]
                row_total += error * error
            total += float(row_total)
    return total


def decibels(mean_squared_error: float) -> float:
    return min(MAX_DB, -10 * math.log10(mean_squared_error)) if mean_squared_error else MAX_DB


def linear_psnr(linear: np.ndarray, reference: np.ndarray) -> float:
    """Measure PSNR in linear light as NTIRE 2021 does, with the reference's brightest sample as the peak."""
    return decibels(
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
    return decibels(float(np.mean(np.square(first - second))))
