"""What one decoded frame holds, and whether it can be converted."""

from pathlib import Path

import av

from hdrtv.errors import InputError
from hdrtv.frames import FrameFormat
from hdrtv.media.container import MAX_PIXELS, MAX_SIDE
from hdrtv.media.dynamic import dynamic_kinds
from hdrtv.media.pixels import chroma_origin, chroma_step, planar_format
from hdrtv.media.tags import ColorTags, resolve_color
from hdrtv.notices import Notice, NoticeKind
from hdrtv.options import Reading

SIZE_LIMIT = f"the limit is {MAX_SIDE} a side, and 8192x8192 in area"


def describe_frame(
    path: Path, frame: av.VideoFrame, container_tags: ColorTags, reading: Reading, among_hd: bool = False
) -> tuple[FrameFormat, list[Notice]]:
    """Give a decoded frame's format as planes, and what had to be assumed. HDR is refused unless allowed."""
    check_picture_size(path, frame.width, frame.height)
    if frame.format.name.removesuffix("le").removesuffix("be").endswith(("f16", "f32")):
        raise InputError(f"{path} holds floating-point light, so it is already HDR; convert takes SDR")
    planar = av.VideoFormat(planar_format(frame.format))
    color, assumed = resolve_color(path, frame, container_tags, reading, among_hd)
    notices = [Notice(NoticeKind.ASSUMED, f"assumed {', '.join(assumed)}, for lack of tags")] if assumed else []
    if color.is_hdr and reading.allows_hdr:
        for kind in dynamic_kinds(frame):
            notices.append(Notice(NoticeKind.LEFT_OUT, f"left out the source's {kind} metadata"))
    bits = planar.components[0].bits
    return FrameFormat(frame.width, frame.height, bits, color, chroma_step(planar), chroma_origin(frame)), notices


def check_picture_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"{path} is {width}x{height}; {SIZE_LIMIT}")
