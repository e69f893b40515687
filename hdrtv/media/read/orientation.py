"""Rotation and mirroring. They are applied to the pixels, since Y4M, PNG and many players ignore the flag."""

from dataclasses import dataclass, replace
from fractions import Fraction

import av
import numpy as np

from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.pixels import side_data


@dataclass(frozen=True)
class Orientation:
    """Flips of the stored picture, and then a swap of its axes."""

    flip_across: bool = False
    flip_down: bool = False
    transpose: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        """The nearest quarter turn to the frame's display matrix, which EXIF orientation also arrives as."""
        matrix = side_data(frame).get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(b < 0, c < 0, True) if abs(b) > abs(a) else cls(a < 0, d < 0, False)

    def format(self, stored: FrameFormat) -> FrameFormat:
        def origin(axis: int, size: int, flipped: bool) -> float:
            step = stored.chroma_step[axis]
            first = stored.chroma_origin[axis]
            return (size - 1) % step - first if flipped else first

        origins = origin(0, stored.width, self.flip_across), origin(1, stored.height, self.flip_down)
        if not self.transpose:
            return replace(stored, chroma_origin=origins)
        return FrameFormat(
            stored.height, stored.width, stored.bits, stored.color, stored.chroma_step[::-1], origins[::-1]
        )

    def aspect(self, stored: Fraction) -> Fraction:
        return 1 / stored if self.transpose else stored

    def apply(self, planes: Planes) -> Planes:
        if self == Orientation():
            return planes
        flipped = (plane[:: -1 if self.flip_down else 1, :: -1 if self.flip_across else 1] for plane in planes)
        return tuple(np.ascontiguousarray(plane.T if self.transpose else plane) for plane in flipped)
