"""Transparency. Whatever colour lies under a transparent pixel was never meant to be seen."""

from typing import Literal

import av
import numpy as np

from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.pixels import frame_facts, has_alpha
from hdrtv.media.syntax.mp4 import Box, video_description
from hdrtv.notices import Notice, NoticeKind, Notify

Matte = Literal["black", "white"]  # What premultiplied colours have been mixed with. Straight ones have none.
_GRAPHICS_MODES: dict[int, Matte] = {0x101: "white", 0x102: "black"}  # QuickTime's.


def matte_of(frame: av.VideoFrame) -> Matte | None:
    return "black" if has_alpha(frame.format) and frame_facts(frame).is_premultiplied else None


def matte_of_track(track: Box) -> Matte | None:
    """Read a MOV track's matte, which Apple states in the sample entry, and older QuickTime in the track's header."""
    mode = video_description(track).get(b"almo") or track.at(b"mdia", b"minf", b"vmhd").data[4:6]
    return _GRAPHICS_MODES.get(int.from_bytes(mode[-2:]))


def split_alpha(
    planes: Planes, format: FrameFormat, matte: Matte | None, keep: bool, notify: Notify
) -> tuple[Planes, np.ndarray | None]:
    """Give straight colour planes, and alpha as uint16 if it is kept. If it is not, the picture is laid over black."""
    opaque = (1 << format.bits) - 1
    if len(planes) < 4 or planes[3].min() >= opaque:
        return planes[:3], None
    coverage = planes[3] / np.float32(opaque)
    if not keep:
        notify(Notice(NoticeKind.LEFT_OUT, "laid the picture over black, since the output has no alpha channel"))
    shown = (coverage > 0).astype(np.float32) if keep else coverage
    colours = []
    to_codes = rgb_to_codes(format.color, format.bits).astype(np.float32)
    for index, (plane, black, white) in enumerate(zip(planes, to_codes[:, 3], to_codes.sum(1), strict=False)):
        step = format.chroma_step if index else (1, 1)
        above_black = plane - black
        if not matte:
            above_black *= _averaged(shown, step)
        else:
            own = _averaged(coverage, step)
            above_black -= (white - black) * (1 - own) * (matte == "white")
            above_black *= (own > 0) / np.maximum(own, 1 / opaque) if keep else 1
        colours.append(np.rint(above_black + black).clip(0, opaque).astype(plane.dtype))
    return tuple(colours), np.rint(65535 * coverage).astype(np.uint16) if keep else None


def _averaged(values: np.ndarray, step: tuple[int, int]) -> np.ndarray:
    """Average a full-size plane over the luma samples that each chroma sample covers."""
    across, down = step
    grown = np.pad(values, [(0, -len(values) % down), (0, -values.shape[1] % across)], "edge")
    return np.stack([grown[y::down, x::across] for y in range(down) for x in range(across)]).mean(0)
