"""Turning a caller's own arrays and PyAV frames into planes, for `Converter`."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

import av
import numpy as np

from hdrtv.color.spec import ColorSpec, Matrix, Primaries, Transfer
from hdrtv.errors import SettingError
from hdrtv.frames import Frame, FrameBatch, FrameFormat, Planes
from hdrtv.media.container import fraction
from hdrtv.media.pixels import planar, planes_of
from hdrtv.media.read.alpha import Matte, matte_of, split_alpha
from hdrtv.media.read.describe import check_picture_size, describe_frame
from hdrtv.media.tags import ColorTags
from hdrtv.notices import Notice, NoticeKind, Notify
from hdrtv.options import Reading

_Frame = TypeVar("_Frame")

_NAME = Path("the frame")  # What error messages call a frame, in place of a path.
_MAX_FLOAT = 1.5  # Filters overshoot 1 a little. Anything higher is on another scale, and would come out all white.
_USUAL_PERIOD = Fraction(1, 25)


def with_times(frames: Iterable[_Frame]) -> Iterator[tuple[_Frame, Fraction]]:
    """Each frame with its time in seconds. One that has no later time of its own follows the last at 25 fps."""
    last: Fraction | None = None
    for frame in frames:
        own = _seconds_of(frame)
        if last is not None and (own is None or own <= last):
            own = last + _USUAL_PERIOD
        last = own or Fraction(0)
        yield frame, last


def _seconds_of(frame: object) -> Fraction | None:
    if isinstance(frame, av.VideoFrame) and frame.pts is not None and frame.time_base:
        return frame.pts * fraction(frame.time_base)
    return None


class FrameUnpacker:
    def __init__(self, reading: Reading, notify: Notify) -> None:
        self._reading = reading
        self._notify = notify
        self._last: tuple[object, FrameFormat, Matte | None] | None = None

    def unpack(self, frame: object, seconds: Fraction) -> FrameBatch:
        format, planes = self._from_pyav(frame) if isinstance(frame, av.VideoFrame) else self._from_array(frame)
        return FrameBatch(format, (Frame(planes, seconds.numerator),), Fraction(1, seconds.denominator))

    def _from_pyav(self, frame: av.VideoFrame) -> tuple[FrameFormat, Planes]:
        layout = frame.width, frame.height, frame.format.name, ColorTags.of(frame)
        if self._last is None or self._last[0] != layout:
            format, notices = describe_frame(_NAME, frame, ColorTags(), self._reading)
            self._last = layout, format, matte_of(frame)
            for notice in notices:
                self._notify(notice)
        if frame.interlaced_frame:
            self._notify(Notice(NoticeKind.INFO, "some frames are flagged as interlaced, and were left so"))
        _, format, matte = self._last
        return format, split_alpha(planes_of(planar(frame), with_alpha=True), format, matte, False, self._notify)[0]

    def _from_array(self, rgb: object) -> tuple[FrameFormat, Planes]:
        """Unpack an (H, W, 3) array as full-range BT.709 for a BT.1886 display, unless the options say otherwise."""
        if not isinstance(rgb, np.ndarray) or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            found = f"one of shape {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise SettingError(f"a frame must be a NumPy array of shape (H, W, 3) or a PyAV frame, not {found}")
        check_picture_size(_NAME, rgb.shape[1], rgb.shape[0])
        if rgb.dtype.kind == "f":
            if not (rgb.min() > -np.inf and rgb.max() <= _MAX_FLOAT):
                raise SettingError(f"a frame of floats must run from 0 to 1, not from {rgb.min():g} to {rgb.max():g}")
            rgb = np.rint(rgb.clip(0, 1) * np.float32(65535)).astype(np.uint16)
        elif rgb.dtype.kind != "u" or rgb.itemsize > 2:
            raise SettingError(f"a frame must hold uint8, uint16 or floats, not {rgb.dtype}")
        told = self._reading
        transfer = told.transfer or Transfer.BT1886
        primaries = told.primaries or (Primaries.BT2020 if transfer.is_hdr else Primaries.BT709)
        peak_nits = told.source_peak if transfer is Transfer.PQ else None
        color = ColorSpec(primaries, transfer, Matrix.RGB, told.full_range is not False, peak_nits)
        format = FrameFormat(rgb.shape[1], rgb.shape[0], 8 * rgb.itemsize, color)
        return format, tuple(np.moveaxis(rgb, -1, 0).astype(format.dtype, order="C"))
