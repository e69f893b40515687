"""Moving pixels between PyAV's frames and NumPy planes."""

import ctypes
import gc
import re
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import av
import av.filter
import numpy as np
from av.dictionary import Dictionary
from av.sidedata.sidedata import SideDataContainer
from av.video.frame import CudaContext

from hdrtv.frames import FrameFormat, Planes, Surface
from hdrtv.media.container import captured_log

# Where a chroma sample sits among the luma samples that it covers, from 0 to 1, across and down.
_SITINGS = {
    "left": (0.0, 0.5),
    "center": (0.5, 0.5),
    "topleft": (0.0, 0.0),
    "top": (0.5, 0.0),
    "bottomleft": (0.0, 1.0),
    "bottom": (0.5, 1.0),
}
ALPHA_FORMAT = "yuva444p10le"
_PLANAR = re.compile(r"(yuv[aj]?\d{3}p|gbra?p|gray)(\d+le)?")


def side_data(frame: av.VideoFrame) -> SideDataContainer:
    """Give a frame's side data. `frame.side_data` makes a reference cycle, which delays freeing the frame."""
    found = SideDataContainer(frame)  # type: ignore[call-arg]
    # PyAV frees an entry's own metadata, which the frame then frees again: a crash, on every PNG with an ICC profile.
    # One spare reference keeps the wrapper from ever doing so, at the cost of a few bytes.
    for wrapper in gc.get_referents(*found[:]):
        if isinstance(wrapper, Dictionary) and len(wrapper):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(wrapper))
    return found


def has_alpha(format: av.VideoFormat) -> bool:
    return format.has_palette or any(component.is_alpha for component in format.components)


def planar_format(format: av.VideoFormat) -> str:
    """The name of a format that holds the same codes in separate little-endian planes."""
    if _PLANAR.fullmatch(format.name):
        return format.name
    bits = min(16, max(component.bits for component in format.components))
    depth = "" if bits <= 8 else f"{bits}le"
    alpha = "a" if has_alpha(format) else ""
    if is_rgb(format):
        return f"gbr{alpha}p{depth}"
    if len(format.components) < 3:
        return f"gray{depth}"
    return f"yuv{alpha}" + {(2, 2): "420p", (2, 1): "422p"}.get(chroma_step(format), "444p") + depth


def is_rgb(format: av.VideoFormat) -> bool:
    """Tell whether a format is read as RGB. Grey with alpha is, since it has no planar form of its own."""
    return format.is_rgb or format.has_palette or len(format.components) == 2


def planar(frame: av.VideoFrame) -> av.VideoFrame:
    name = planar_format(frame.format)
    return frame if name == frame.format.name else frame.reformat(format=name, interpolation="BICUBIC")


def is_on_gpu(frame: av.VideoFrame) -> bool:
    return frame.format.name == "cuda"


def chroma_step(format: av.VideoFormat) -> tuple[int, int]:
    return 16 // format.chroma_width(16), 16 // format.chroma_height(16)


def chroma_origin(frame: av.VideoFrame) -> tuple[float, float]:
    """Where the frame's first chroma sample sits, in luma samples. Untagged chroma is on the left, as in MPEG-2."""
    step = chroma_step(frame.format)
    if step == (1, 1):
        return 0.0, 0.0
    across, down = _SITINGS.get(frame_facts(frame).siting, _SITINGS["left"])
    return across * (step[0] - 1), down * (step[1] - 1)


def filter_graph(like: av.VideoFrame, filters: dict[str, str], time_base: Fraction, threads: int) -> av.filter.Graph:
    """Chain FFmpeg's filters, by their names and arguments, for frames like one. With 0 threads, FFmpeg chooses."""
    graph = av.filter.Graph()
    graph.threads = threads
    source = graph.add_buffer(width=like.width, height=like.height, format=like.format, time_base=time_base)
    nodes = [graph.add(name, arguments) for name, arguments in filters.items()]
    graph.link_nodes(source, *nodes, graph.add("buffersink")).configure()
    return graph


def _filtered(frame: av.VideoFrame, name: str, arguments: str, time_base: Fraction) -> av.VideoFrame:
    """Pass one frame through one filter."""
    # A graph is a reference cycle, so it would keep any threads of its own until garbage is collected.
    graph = filter_graph(frame, {name: arguments}, time_base, threads=1)
    graph.vpush(frame)
    return graph.vpull()


class FrameFacts(NamedTuple):
    siting: str
    pixel_aspect: Fraction | None
    top_first: bool
    is_premultiplied: bool


def frame_facts(frame: av.VideoFrame) -> FrameFacts:
    """Find the facts of a frame that PyAV 18 has no attribute for, from the log of FFmpeg's showinfo filter."""
    with captured_log() as log:
        _filtered(frame, "showinfo", "checksum=0", Fraction(1))
    said = dict(re.findall(r" (cl|sar|i|alpha_mode):(\S+)", "".join(message for _, _, message in log)))
    above, _, below = said.get("sar", "0/1").partition("/")
    aspect = Fraction(int(above), int(below)) if int(above) > 0 < int(below) else None
    return FrameFacts(said.get("cl", ""), aspect, said.get("i") == "T", said.get("alpha_mode") == "premultiplied")


def planes_of(frame: av.VideoFrame, with_alpha: bool = False) -> Planes:
    """View a planar frame as Y'CbCr or R'G'B' planes, then any alpha if it is wanted. Grey gets neutral chroma."""
    bits = frame.format.components[0].bits
    dtype = np.dtype(np.uint8 if bits <= 8 else np.uint16)
    planes: Any = frame.planes[: 3 + with_alpha]  # Before Python 3.12, NumPy's stubs do not take these for buffers.
    views = [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in planes]
    if len(views) == 1:
        return views[0], *[np.broadcast_to(np.full(frame.width, 1 << (bits - 1), dtype), views[0].shape)] * 2
    return (views[2], views[0], views[1], *views[3:]) if frame.format.is_rgb else tuple(views)


def pixel_format(format: FrameFormat) -> str:
    """FFmpeg's name for the layout of a Y'CbCr output."""
    return {(2, 2): "yuv420p", (2, 1): "yuv422p", (1, 1): "yuv444p"}[format.chroma_step] + f"{format.bits}le"


def to_av_frame(planes: Planes, format: FrameFormat) -> av.VideoFrame:
    """Wrap converted planes for an encoder, with no copy. The frame keeps their memory alive."""
    return av.VideoFrame.from_dlpack(planes, pixel_format(format))


@cache
def _cuda_context(index: int) -> CudaContext:
    """Give the CUDA context for a GPU, which adopts the context of the thread that first uses it.

    Asking for the primary context fails once PyTorch runs.
    """
    return CudaContext(index, primary_ctx=False, current_ctx=True)


def surface_to_av_frame(surface: Surface) -> av.VideoFrame:
    """Wrap a P010 surface for NVENC, with no copy. The frame keeps its memory alive."""
    context = _cuda_context(surface.gpu.index)
    return av.VideoFrame.from_dlpack((surface.luma, surface.chroma), "p010le", cuda_context=context)


def as_fields(frame: av.VideoFrame, order: str, time_base: Fraction) -> av.VideoFrame:
    """The frame flagged as interlaced, "tff" or "bff". PyAV has no setter for that."""
    return _filtered(frame, "setfield", order, time_base)


def with_alpha(planes: Planes, alpha: np.ndarray | None) -> av.VideoFrame:
    """Copy converted 4:4:4 planes and their `Frame.alpha` for an encoder."""
    frame = av.VideoFrame(planes[0].shape[1], len(planes[0]), ALPHA_FORMAT)
    for target, plane in zip(planes_of(frame, True), (*planes, 1023 if alpha is None else alpha >> 6), strict=True):
        target[:] = plane
    return frame
