"""Transparency. Whatever colour lies under a transparent pixel was never meant to be seen."""

import numpy as np

from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.frames import FrameFormat, Planes
from hdrtv.notices import Notice, NoticeKind, Notify


def split_alpha(planes: Planes, format: FrameFormat, keep: bool, notify: Notify) -> tuple[Planes, np.ndarray | None]:
    """Give the colour planes, and alpha as uint16 if it is kept. If it is not, the picture is laid over black."""
    opaque = (1 << format.bits) - 1
    if len(planes) < 4 or planes[3].min() >= opaque:
        return planes[:3], None
    coverage = planes[3] / np.float32(opaque)
    if not keep:
        notify(Notice(NoticeKind.LEFT_OUT, "laid the picture over black, since the output has no alpha channel"))
    shown, colours = (coverage > 0).astype(np.float32) if keep else coverage, []
    for index, (plane, black) in enumerate(zip(planes, rgb_to_codes(format.color, format.bits)[:, 3], strict=False)):
        across, down = format.chroma_step if index else (1, 1)
        grown = np.pad(shown, [(0, -format.height % down), (0, -format.width % across)], "edge")
        share = np.stack([grown[y::down, x::across] for y in range(down) for x in range(across)]).mean(0)
        colours.append(np.rint(share * (plane - np.float32(black)) + np.float32(black)).astype(plane.dtype))
    return tuple(colours), np.rint(65535 * coverage).astype(np.uint16) if keep else None
