"""How a 360-degree or a 3D picture is laid out in its frames, and how containers say so (Spherical Video V2)."""

import struct
from dataclasses import dataclass

import av

from hdrtv.media.pixels import side_data
from hdrtv.media.syntax.matroska import PROJECTION, PROJECTION_TYPE, Element, number
from hdrtv.media.syntax.mp4 import Box

# Matroska's StereoMode for each of FFmpeg's packings: with the left eye first, and with the right.
_STEREO_MODES = {1: (1, 11), 2: (3, 2), 3: (13, 14), 4: (5, 4), 6: (7, 6), 7: (9, 8)}
_MP4_MODES = {3: 1, 1: 2, 11: 4}
_STEREO_MODE = 0x53B8
_PROJECTION_PRIVATE = 0x7672
_YAW = 0x7673
_EQUIRECTANGULAR, _CUBE, _TILE, _HALF, _FLAT = range(5)
_QUARTER = 1 << 30


@dataclass(frozen=True)
class Immersion:
    stereo_mode: int = 0
    projection: tuple[bytes, bytes] | None = None  # The kind and the payload of its box, which Matroska holds too.
    pose: tuple[int, ...] = (0, 0, 0)  # Yaw, pitch and roll, in 65,536ths of a degree.
    unknown: bool = False  # The projection is one that neither Matroska nor MP4 can state.

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Immersion":
        """Read the layout from a frame's side data, where FFmpeg puts what the container or the bitstream says."""
        found = side_data(frame)
        mode = 0
        if "STEREO3D" in found:
            packing, flags = struct.unpack_from("2i", bytes(found["STEREO3D"]))
            mode = _STEREO_MODES.get(packing, (0, 0))[flags & 1]
        if "SPHERICAL" not in found:
            return cls(mode)
        kind, *pose, left, top, right, bottom, padding = struct.unpack_from("4i5I", bytes(found["SPHERICAL"]))
        if kind == _CUBE:
            return cls(mode, (b"cbmp", struct.pack(">3I", 0, 0, padding)), tuple(pose))
        left, right = (_QUARTER, _QUARTER) if kind == _HALF else (left, right)
        if kind in (_EQUIRECTANGULAR, _TILE, _HALF):
            return cls(mode, (b"equi", struct.pack(">5I", 0, top, bottom, left, right)), tuple(pose))
        return cls(mode, unknown=kind != _FLAT)

    def fits(self, muxer: str) -> bool:
        if muxer not in ("matroska", "mp4", "mov"):
            return not (self.unknown or self.stereo_mode or self.projection)
        return not self.unknown and (muxer == "matroska" or self.stereo_mode in (0, *_MP4_MODES))

    def elements(self) -> list[Element]:
        """Give the elements that state this layout in a Matroska track's Video element."""
        elements = [number(_STEREO_MODE, self.stereo_mode)] if self.stereo_mode else []
        if self.projection:
            kind = number(PROJECTION_TYPE, 2 if self.projection[0] == b"cbmp" else 1)
            pose = [Element(_YAW + axis, struct.pack(">d", angle / 65536)) for axis, angle in enumerate(self.pose)]
            elements.append(Element(PROJECTION, b"", [kind, Element(_PROJECTION_PRIVATE, self.projection[1]), *pose]))
        return elements

    def boxes(self) -> list[Box]:
        """Give the boxes that state this layout in an MP4 or MOV sample entry."""
        boxes = [Box(b"st3d", _MP4_MODES[self.stereo_mode].to_bytes(5))] if self.stereo_mode in _MP4_MODES else []
        if self.projection:
            projection = Box(b"proj", b"", [Box(b"prhd", struct.pack(">4i", 0, *self.pose)), Box(*self.projection)])
            boxes.append(Box(b"sv3d", b"", [Box(b"svhd", bytes(4) + b"hdrtv\0"), projection]))
        return boxes
