"""What happens to an SDR picture on its way to us: 8 bits, 4:2:0, and coding. Pictures are (H, W, 3), of even sides."""

from collections.abc import Sequence

import numpy as np

from hdrtv.color.spec import ColorSpec
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.compiled.rgb import to_rgb
from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.recode import recoded

TO_CODES = rgb_to_codes(ColorSpec(), 8).astype(np.float32)


def grainy(sdr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noise = rng.standard_normal((*sdr.shape[:2], 1), np.float32)
    return (sdr + noise * np.float32(rng.uniform(0, 0.012))).clip(0, 1)


def delivered(sdr: np.ndarray, coded_share: float, rng: np.random.Generator) -> np.ndarray:
    """Give the picture as hdrtv would read it from a file: as a keyframe, or as the end of a short pan."""
    shift = rng.integers(-5, 6, 2)
    before = [np.roll(sdr, shift, (0, 1))] if rng.random() < 0.4 else []
    return delivered_in_turn([*before, sdr], coded_share, rng)[-1]


def delivered_in_turn(
    pictures: Sequence[np.ndarray], coded_share: float, rng: np.random.Generator, best_crf: int = 20
) -> list[np.ndarray]:
    """Damage consecutive frames as delivery does: code them, or else only subsample or round them."""
    format = FrameFormat(pictures[0].shape[1], pictures[0].shape[0], 8, ColorSpec(), (2, 2), (0.0, 0.5))
    coded = rng.random() < coded_share
    if not coded and rng.random() < 0.5:
        return [(picture * 255).round() / 255 for picture in pictures]
    frames = list(map(subsampled, pictures))
    if coded:
        h264 = rng.random() < 0.85
        level = int(rng.integers(best_crf, 35) if h264 else rng.integers(3, 12))
        frames = recoded(frames, format, "h264" if h264 else "mpeg2video", level)
    return [np.moveaxis(to_rgb(planes, format), 0, -1) for planes in frames]


def subsampled(sdr: np.ndarray) -> Planes:
    """Convert R'G'B' to 8-bit 4:2:0, with chroma sited as in H.264: on even columns, and between two rows."""
    rows = np.pad(sdr[::2] + sdr[1::2], ((0, 0), (1, 0), (0, 0)), "edge")
    halved = (rows[:, :-1:2] + 2 * rows[:, 1::2] + rows[:, 2::2]) / 8
    return tuple(
        (picture @ row[:3] + row[3]).round().astype(np.uint8)
        for picture, row in zip((sdr, halved, halved), TO_CODES, strict=True)
    )
