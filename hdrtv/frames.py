"""Frames in memory, as they pass from decoder to engine to encoder."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np

from hdrtv.color.spec import ColorSpec, Matrix, Primaries, Transfer
from hdrtv.color.ycbcr import codes_to_rgb

Planes = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class FrameFormat:
    """Three planes of integer codes, Y' Cb Cr or R' G' B': uint8 for 8 bits, and uint16 for more.

    Samples in a row are adjacent in memory, but rows need not be.
    """

    width: int
    height: int
    bits: int
    color: ColorSpec
    chroma_step: tuple[int, int] = (1, 1)  # Luma samples from one chroma sample to the next, across and down.
    chroma_origin: tuple[float, float] = (0.0, 0.0)  # Where the first chroma sample sits, in luma samples.
    p010: bool = False  # Whether frames are wanted as a `Surface`, for NVENC.

    @property
    def dtype(self) -> type[np.unsignedinteger]:
        return np.uint8 if self.bits <= 8 else np.uint16

    @property
    def plane_shapes(self) -> tuple[tuple[int, int], ...]:
        chroma = (-(-self.height // self.chroma_step[1]), -(-self.width // self.chroma_step[0]))
        return (self.height, self.width), chroma, chroma

    @property
    def plane_steps(self) -> tuple[tuple[int, int], ...]:
        """For each plane, the luma samples from one of its samples to the next, across and down."""
        return (1, 1), self.chroma_step, self.chroma_step

    def sampled_rgb(self, planes: Planes, count: int) -> np.ndarray:
        """R'G'B' (h, w, 3) in 0..1, at up to `count` evenly spread pixels along the longer side."""
        step = -(-max(self.width, self.height) // count)
        return self.rgb_at(planes, np.arange(0, self.height, step), np.arange(0, self.width, step))

    def rgb_at(self, planes: Planes, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """R'G'B' (h, w, 3) in 0..1 where some rows and columns cross, with the nearest chroma."""
        return self.rgb_of(np.moveaxis(self.codes_at(planes, rows, columns), 0, -1))

    def codes_at(self, planes: Planes, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The codes (3, h, w) where some rows and columns cross, with the nearest chroma."""
        steps = zip(planes, self.plane_steps, strict=True)
        return np.array([plane[rows // down].take(columns // across, 1) for plane, (across, down) in steps])

    def rgb_of(self, codes: np.ndarray, highest: float = 1.0) -> np.ndarray:
        """Convert codes (..., 3) to R'G'B' from 0 to `highest`."""
        matrix = codes_to_rgb(self.color, self.bits)
        return (codes @ matrix[:, :3].T + matrix[:, 3]).clip(0, highest)

    def empty_planes(self) -> Planes:
        return tuple(np.empty(shape, self.dtype) for shape in self.plane_shapes)


def cell_middles(side: int, cells: int) -> np.ndarray:
    """Split a side of so many samples into equal cells, and give the sample at the middle of each."""
    return (2 * np.arange(cells) + 1) * side // (2 * cells)


def output_video_format(
    width: int, height: int, transfer: Transfer = Transfer.PQ, chroma_step: tuple[int, int] = (2, 2)
) -> FrameFormat:
    """Give the format of converted video: 10-bit Y'CbCr, whose sides must both be even.

    HDR is BT.2020, with chroma on the top left luma sample (siting type 2). SDR is BT.709, with chroma halfway down
    between two rows (type 0).
    """
    if transfer.is_hdr:
        return FrameFormat(width, height, 10, ColorSpec(Primaries.BT2020, transfer, Matrix.BT2020), chroma_step)
    return FrameFormat(width, height, 10, ColorSpec(), chroma_step, (0.0, (chroma_step[1] - 1) / 2))


def output_picture_format(
    width: int, height: int, transfer: Transfer = Transfer.PQ, full_range: bool = True
) -> FrameFormat:
    primaries = Primaries.BT2020 if transfer.is_hdr else Primaries.BT709
    return FrameFormat(width, height, 16, ColorSpec(primaries, transfer, Matrix.RGB, full_range))


class Gpu(Protocol):
    """The device that an engine runs on, as a decoder and an encoder need to know it."""

    @property
    def index(self) -> int: ...

    def make_current(self) -> None:
        """Give the calling thread the engine's CUDA context, for FFmpeg to adopt."""


class DevicePlane(Protocol):
    def __dlpack__(self) -> object: ...


class Surface(NamedTuple):
    """A 4:2:0 frame that stays on a GPU, as NV12 or P010. Cb and Cr alternate, and wide codes fill the high bits."""

    luma: DevicePlane
    chroma: DevicePlane
    gpu: Gpu


@dataclass(frozen=True)
class Frame:
    planes: Planes  # Empty if the frame has a surface.
    pts: int = 0
    duration: int = 1
    captions: bytes = b""  # CEA-608 and 708 triplets, as ATSC A/53 carries them.
    alpha: np.ndarray | None = None  # uint16 at full size, and not premultiplied. None is opaque.
    surface: Surface | None = None


class LeadIn(NamedTuple):
    """The frames before an excerpt that it needs: all of the last so many seconds, and at least so many."""

    seconds: float = 0.0
    frames: int = 0


NO_LEAD_IN = LeadIn()


class FrameLight(NamedTuple):
    """The peak and the sum of max(R, G, B) in nits over one converted frame, before chroma subsampling.

    HLG is taken as a 1,000-nit display shows it. For SDR they are not nits, and only rank the frames.
    """

    peak_nits: float
    sum_nits: float


@dataclass(frozen=True)
class FrameBatch:
    """Consecutive frames of one format. Their times count in `time_base` seconds."""

    format: FrameFormat
    frames: tuple[Frame, ...]
    time_base: Fraction = Fraction(1)
    is_lead_in: bool = False  # Whether the frames come just before an excerpt, to be analysed but not written.

    def __post_init__(self) -> None:
        # Kernels read through raw pointers, so a plane of another shape would crash them.
        wanted = [(shape, np.dtype(self.format.dtype), True) for shape in self.format.plane_shapes]
        for frame in self.frames:
            found = [(plane.shape, plane.dtype, plane[0].flags.c_contiguous) for plane in frame.planes]
            if found != wanted and not frame.surface:
                raise ValueError(f"planes {found} do not fit {self.format}")

    def padded(self, width: int, height: int) -> "FrameBatch":
        """Grow these frames to a size by repeating their right and bottom edges."""
        grown = replace(self.format, width=width, height=height)
        if grown == self.format:
            return self

        def pad(plane: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
            return np.pad(plane, [(0, new - old) for new, old in zip(shape, plane.shape, strict=True)], "edge")

        def padded(frame: Frame) -> Frame:
            alpha = None if frame.alpha is None else pad(frame.alpha, (height, width))
            return replace(frame, planes=tuple(map(pad, frame.planes, grown.plane_shapes)), alpha=alpha)

        return replace(self, format=grown, frames=tuple(map(padded, self.frames)))
