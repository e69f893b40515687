"""The form that every measure takes: float32 PQ BT.2020 R'G'B' of shape (3, H, W), read a strip of rows at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.gamut import convert_gamut, luminance
from hdrtv.color.spec import Primaries, Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, bt1886_to_linear, display_light
from hdrtv.compiled.curves import from_nits, hlg_to_pq, light_of_pq, pq_of_light, to_nits
from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rgb import to_rgb
from hdrtv.compiled.rows import f32
from hdrtv.frames import FrameFormat, Planes

_STRIP_PIXELS = 1920 * 54  # Strips of this size stay in the processor's caches while they are measured.
_LEAST_STRIP_ROWS = 24
_MID_TONES = (0.2, 0.7)


class Signal(NamedTuple):
    """A picture that is unpacked only as it is read. `at` takes rows' numbers to those rows, as (3, rows, W)."""

    width: int
    height: int
    at: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of(cls, picture: np.ndarray) -> "Signal":
        return cls(picture.shape[2], picture.shape[1], lambda rows: np.ascontiguousarray(picture[:, rows], f32))

    def whole(self) -> np.ndarray:
        return self.at(np.arange(self.height))

    def strips(self) -> Iterator[np.ndarray]:
        """Yield the row numbers of each strip."""
        step = max(_LEAST_STRIP_ROWS, _STRIP_PIXELS // self.width)
        return (np.arange(top, min(top + step, self.height)) for top in range(0, self.height, step))


def brightened(pq: np.ndarray, gain: float) -> np.ndarray:
    return pq_of_light(light_of_pq(pq) * f32(gain))


def to_pq(planes: Planes, format: FrameFormat, rows: np.ndarray | None = None) -> np.ndarray:
    """Convert a frame, or only some `rows` of it, to PQ BT.2020 R'G'B' of shape (3, H, W).

    HLG is taken as a 1,000-nit display shows it, and SDR with white at 203 nits.
    """
    rgb = to_rgb(planes, format, rows)
    color = format.color
    if color.primaries is not Primaries.BT2020 or not color.is_hdr:
        return from_nits(display_light(np.moveaxis(rgb, 0, -1).astype(float), color))
    if color.transfer is Transfer.HLG:
        hlg_to_pq(rgb)
    return rgb


@kernel
def add_luma(strip: np.ndarray, weights: np.ndarray, bands: np.ndarray, sums: np.ndarray) -> None:
    """Add the luma of each row of a strip to that row of `sums` which `bands` names for it."""
    for y in range(len(bands)):
        red = strip[0, y]
        green = strip[1, y]
        blue = strip[2, y]
        out = sums[bands[y]]
        for x in range(len(red)):
            out[x] += weights[0] * red[x] + weights[1] * green[x] + weights[2] * blue[x]


def matching_gain(picture: Signal, reference: Signal, sdr: Signal | None) -> float:
    """The one gain that brings a picture's mid-tones to the reference's: their median ratio in luminance.

    Mid-tones are where the SDR source's max(R', G', B') is between 0.2 and 0.7. With no source, they are where that
    holds for the SDR picture whose direct mapping the picture would be.
    """
    low, high = _MID_TONES if sdr else REFERENCE_WHITE_NITS * bt1886_to_linear(np.array(_MID_TONES))
    found = []
    for rows in picture.strips():
        nits = to_nits(picture.at(rows))
        if sdr:
            top = sdr.at(rows).max(0).astype(float).round(6)  # So that a code of exactly 0.2 is not taken for more.
        else:
            top = top_of(convert_gamut(nits, Primaries.BT2020, Primaries.BT709))
        ratios = (luminance(to_nits(reference.at(rows))) + 1e-3) / (luminance(nits) + 1e-3)
        found.append(ratios[(top > low) & (top < high)].astype(f32))
    ratios = np.concatenate(found)
    return float(np.median(ratios)) if len(ratios) else 1.0
