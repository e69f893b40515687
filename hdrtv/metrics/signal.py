"""Converting frames to the form that every measure takes: float32 PQ BT.2020 R'G'B', of shape (3, H, W)."""

import numpy as np

from hdrtv.color.gamut import convert_gamut, luminance
from hdrtv.color.spec import Primaries, Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, display_light, nits_to_pq, pq_to_nits
from hdrtv.compiled.jit import kernel, step
from hdrtv.compiled.rgb import to_rgb
from hdrtv.compiled.rows import f32
from hdrtv.frames import FrameFormat, Planes

CURVE_SIGNALS = np.linspace(0, 1, 32769)  # Where `look_up` expects a curve to be sampled.


@step
def look_up(curve: np.ndarray, signal: np.float32) -> np.float32:
    """Interpolate a curve, which is sampled at CURVE_SIGNALS, at a signal in 0..1."""
    position = signal * f32(len(curve) - 1)
    index = min(np.uint32(position), np.uint32(len(curve) - 2))
    return curve[index] + (position - f32(index)) * (curve[index + 1] - curve[index])


def to_pq(planes: Planes, format: FrameFormat, rows: np.ndarray | None = None) -> np.ndarray:
    """Convert a frame, or only some `rows` of it, to PQ BT.2020 R'G'B' of shape (3, H, W).

    HLG is taken as a 1,000-nit display shows it, and SDR with white at 203 nits.
    """
    rgb = to_rgb(planes, format, rows)
    color = format.color
    if (color.transfer, color.primaries) == (Transfer.PQ, Primaries.BT2020):
        return rgb
    return from_nits(display_light(np.moveaxis(rgb, 0, -1).astype(float), color))


@kernel
def luma_strips(picture: np.ndarray, weights: np.ndarray, strips: np.ndarray) -> np.ndarray:
    """Sum a picture's luma down each strip of rows. `strips` has each row's strip, in rising order from 0."""
    sums = np.zeros((strips[-1] + 1, picture.shape[2]))
    for y in range(len(strips)):
        red = picture[0, y]
        green = picture[1, y]
        blue = picture[2, y]
        out = sums[strips[y]]
        for x in range(len(out)):
            out[x] += weights[0] * red[x] + weights[1] * green[x] + weights[2] * blue[x]
    return sums


def from_nits(nits: np.ndarray) -> np.ndarray:
    """Convert linear BT.2020 in nits, of shape (H, W, 3), to float32 PQ of shape (3, H, W)."""
    return np.ascontiguousarray(np.moveaxis(nits_to_pq(nits.astype(float)), -1, 0), f32)


def to_nits(pq: np.ndarray) -> np.ndarray:
    return pq_to_nits(np.moveaxis(pq, 0, -1).astype(float))


def matching_gain(nits: np.ndarray, reference_nits: np.ndarray, sdr: np.ndarray | None) -> float:
    """The one gain that brings a picture's mid-tones to the reference's: their median ratio in luminance.

    Mid-tones are where the SDR source's max(R', G', B') is between 0.2 and 0.7. With no source, they are where that
    holds for the SDR picture whose direct mapping `nits` would be.
    """
    if sdr is None:
        top = (convert_gamut(nits, Primaries.BT2020, Primaries.BT709).max(-1).clip(0, None) / REFERENCE_WHITE_NITS) ** (
            1 / 2.4
        )
    else:
        top = sdr.max(0).astype(float).round(6)  # So that a code of exactly 0.2 is not taken for more.
    middle = (top > 0.2) & (top < 0.7)
    if not middle.any():
        return 1.0
    return float(np.median((luminance(reference_nits[middle]) + 1e-3) / (luminance(nits[middle]) + 1e-3)))
