"""Cropping that a container asks for, and fitting a frame of another size or shape to the output's."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.syntax.mxf import display_margins

_D10_TOP_LINES = {(720, 608): 32, (720, 512): 26}  # SMPTE ST 356 codes these lines of blanking above the picture.
_SAME_SHAPE = 0.03  # 704 and 720 samples show the same line.


@dataclass(frozen=True)
class Crop:
    """The margins to take from frames of one stored size. Frames of another size are left whole."""

    size: tuple[int, int] = (0, 0)
    margins: tuple[int, ...] = (0, 0, 0, 0)  # Left, right, top and bottom.
    keeps_shape: bool = False  # Whether the aspect ratio that FFmpeg gives the whole frame is really the picture's.

    def format(self, stored: FrameFormat) -> FrameFormat:
        if (stored.width, stored.height) != self.size:
            return stored
        left, right, top, bottom = self.margins
        across, down = stored.chroma_step
        cropped = replace(stored, width=stored.width - left - right, height=stored.height - top - bottom)
        return (
            replace(cropped, chroma_step=(1, 1), chroma_origin=(0.0, 0.0)) if left % across or top % down else cropped
        )

    def aspect(self, stored: FrameFormat, pixel_aspect: Fraction) -> Fraction:
        cropped = self.format(stored)
        change = Fraction(stored.width * cropped.height, stored.height * cropped.width)
        return pixel_aspect * change if self.keeps_shape else pixel_aspect

    def apply(self, planes: Planes, stored: FrameFormat) -> Planes:
        if (cropped := self.format(stored)) == stored:
            return planes
        if cropped.chroma_step != stored.chroma_step:  # The cut falls inside a chroma sample.
            planes = tuple(_resized(plane, planes[0].shape, stored.bits) for plane in planes)
        left, _, top, _ = self.margins
        results = []
        for index, (plane, (rows, columns)) in enumerate(zip(planes, _shapes_with_alpha(cropped), strict=False)):
            across, down = cropped.chroma_step if index in (1, 2) else (1, 1)
            results.append(plane[top // down :, left // across :][:rows, :columns])
        return tuple(results)


def find_crop(path: Path, family: str, frame: av.VideoFrame, codec: str, listed: tuple[int, ...] | None) -> Crop:
    """Find the margins that a file's header or the D-10 format asks to crop.

    `listed` is the cropping that FFmpeg read: Matroska's, or a QuickTime clean aperture.
    """
    size = (frame.width, frame.height)
    margins = listed
    if family == "mxf":
        with path.open("rb") as file:
            margins = display_margins(file, *size)
    if not any(margins or ()) and codec == "mpeg2video" and frame.format.name == "yuv422p" and size in _D10_TOP_LINES:
        margins = 0, 0, _D10_TOP_LINES[size], 0
    if not (margins and any(margins)) or min(margins) < 0 or sum(margins[:2]) >= size[0] or sum(margins[2:]) >= size[1]:
        return Crop()
    return Crop(size, margins, margins != listed)


class Shape(NamedTuple):
    """A picture as it is shown."""

    width: int
    height: int
    pixel_aspect: Fraction

    @property
    def ratio(self) -> Fraction:
        return self.pixel_aspect * self.width / self.height

    def matches(self, other: "Shape") -> bool:
        return self == other or (self[:2] == other[:2] and abs(self.ratio / other.ratio - 1) < _SAME_SHAPE)

    def size_within(self, target: "Shape") -> tuple[int, int]:
        """The width and the height that this picture takes in the target, unstretched."""
        stretch = self.ratio / target.ratio
        if self.pixel_aspect * target.pixel_aspect != 1 and abs(stretch - 1) < _SAME_SHAPE:
            return target.width, target.height
        sides = (target.width, min(Fraction(1), stretch)), (target.height, 1 / max(Fraction(1), stretch))
        width, height = (
            side if share == 1 else min(side, max(2, 2 * round(side * share / 2))) for side, share in sides
        )
        return width, height

    def __str__(self) -> str:
        return f"{self.width}x{self.height}" + (f" at {float(self.ratio):.2f}:1" if self.pixel_aspect != 1 else "")


def fitted(planes: Planes, format: FrameFormat, shape: Shape, target: Shape) -> tuple[Planes, FrameFormat]:
    """Scale a frame to fill the target. One of another shape gets black bars, and is not stretched."""
    whole = replace(format, width=target.width, height=target.height)
    width, height = shape.size_within(target)
    inner = replace(format, width=width, height=height)
    across, down = format.chroma_step
    left = (whole.width - inner.width) // 2 // across * across
    top = (whole.height - inner.height) // 2 // down * down
    blacks = [*rgb_to_codes(format.color, format.bits)[:, 3].round(), 0]
    results = []
    for index, (plane, size, canvas_size) in enumerate(
        zip(planes, _shapes_with_alpha(inner), _shapes_with_alpha(whole), strict=False)
    ):
        y, x = (top // down, left // across) if index in (1, 2) else (top, left)
        canvas = np.full(canvas_size, blacks[index], plane.dtype)
        results.append(canvas)
        sited = _shifted_for_siting(plane, size, format) if index in (1, 2) else plane
        canvas[y : y + size[0], x : x + size[1]] = _resized(sited, size, format.bits)
    return tuple(results), whole


def _shifted_for_siting(chroma: np.ndarray, size: tuple[int, int], format: FrameFormat) -> np.ndarray:
    """Shift a chroma plane so that it has the siting of `format` after scaling, which takes samples as centred."""
    for axis, step, origin in zip((1, 0), format.chroma_step, format.chroma_origin, strict=True):
        if shift := np.clip(((step - 1) / 2 - origin) * (1 - chroma.shape[axis] / size[axis]) / step, -1, 1):
            beside = chroma.take(np.arange(chroma.shape[axis]) + int(np.sign(shift)), axis, mode="clip")
            chroma = np.rint(chroma + np.float32(abs(shift)) * (beside - chroma.astype(np.float32))).astype(
                chroma.dtype
            )
    return chroma


def with_chroma_by_fields(planes: Planes, format: FrameFormat) -> Planes:
    """Give interlaced 4:2:0, whose chroma rows belong to the two fields in turn, a chroma row for each line."""

    def full(chroma: np.ndarray) -> np.ndarray:
        lines = np.empty((format.height, chroma.shape[1]), chroma.dtype)
        for field in range(2):
            own = chroma[min(field, len(chroma) - 1) :: 2]
            lines[field::2] = _resized(own, lines[field::2].shape, format.bits)
        return lines

    return planes[0], full(planes[1]), full(planes[2]), *planes[3:]


def _shapes_with_alpha(format: FrameFormat) -> tuple[tuple[int, int], ...]:
    """Give the (rows, columns) of the three colour planes and of alpha."""
    return *format.plane_shapes, (format.height, format.width)


def _resized(plane: np.ndarray, shape: tuple[int, ...], bits: int) -> np.ndarray:
    if plane.shape == shape:
        return plane
    grey = av.VideoFrame.from_ndarray(np.ascontiguousarray(plane), "gray" if bits == 8 else "gray16le")
    return grey.reformat(shape[1], shape[0], interpolation="BICUBIC").to_ndarray().clip(0, (1 << bits) - 1)
