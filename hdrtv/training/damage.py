"""What happens to an SDR picture on its way to us: 8 bits, 4:2:0, and coding. Pictures are (H, W, 3), of even sides."""

import numpy as np

from hdrtv.color.spec import ColorSpec
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.recode import recoded
from hdrtv.quality.signal import to_rgb

_TO_CODES = rgb_to_codes(ColorSpec(), 8).astype(np.float32)


def grainy(sdr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noise = rng.standard_normal((*sdr.shape[:2], 1), np.float32)
    return (sdr + noise * np.float32(rng.uniform(0, 0.012))).clip(0, 1)


def delivered(sdr: np.ndarray, coded_share: float, rng: np.random.Generator) -> np.ndarray:
    """The picture as hdrtv would read it from a file: coded, or else only subsampled or rounded."""
    format = FrameFormat(sdr.shape[1], sdr.shape[0], 8, ColorSpec(), (2, 2), (0.0, 0.5))
    if rng.random() >= coded_share:
        if rng.random() < 0.5:
            return (sdr * 255).round() / 255
        planes = _subsampled(sdr)
    else:
        codec, level = ("h264", rng.integers(20, 35)) if rng.random() < 0.85 else ("mpeg2video", rng.integers(3, 12))
        # As a keyframe, or as the end of a short pan.
        shifts = [rng.integers(-5, 6, 2)] * (rng.random() < 0.4)
        frames = [_subsampled(np.roll(sdr, shift, (0, 1))) for shift in shifts] + [_subsampled(sdr)]
        planes = recoded(frames, format, codec, int(level))
    return np.moveaxis(to_rgb(planes, format), 0, -1)


def _subsampled(sdr: np.ndarray) -> Planes:
    """With chroma sited as in H.264: on even columns, and between two rows."""
    rows = np.pad(sdr[::2] + sdr[1::2], ((0, 0), (1, 0), (0, 0)), "edge")
    halved = (rows[:, :-1:2] + 2 * rows[:, 1::2] + rows[:, 2::2]) / 8
    return tuple(
        (picture @ row[:3] + row[3]).round().astype(np.uint8)
        for picture, row in zip((sdr, halved, halved), _TO_CODES, strict=True)
    )
