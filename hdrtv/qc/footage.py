"""Videos and pictures that are opened to be measured, not converted."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from hdrtv.analysis.measures import outline_of
from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS
from hdrtv.compiled.curves import from_nits
from hdrtv.compiled.rgb import to_rgb
from hdrtv.errors import InputError
from hdrtv.frames import FrameBatch, FrameFormat, Planes
from hdrtv.media.container import is_picture
from hdrtv.media.pictures import is_exr, read_exr
from hdrtv.media.read.decode import decode
from hdrtv.media.read.demux import count_frames
from hdrtv.media.read.positions import timecode_at
from hdrtv.media.read.source import probe
from hdrtv.metrics.signal import Signal, to_pq
from hdrtv.notices import Notice, Notify
from hdrtv.options import Reading
from hdrtv.qc.overlap import Area
from hdrtv.shots.finding.outlines import compact

FOR_MEASURING = Reading(deinterlace="off", for_measuring=True)


@dataclass(frozen=True)
class Still:
    """One frame, which is unpacked only if it is scored."""

    label: str
    signal: Signal  # PQ BT.2020, or an SDR source's own R'G'B'.
    linear: np.ndarray | None = None  # (H, W, 3) in nits, from a linear picture.
    outline: Callable[[], bytes] | None = None  # Gives the small picture that shots are found in.

    def within(self, area: Area | None) -> "Still":
        return Still(self.label, area.of(self.signal)) if area else self


class Footage:
    """A video or one picture. With `sdr` it is a conversion's source; otherwise it must be HDR."""

    def __init__(self, path: Path, notify: Notify, read_as: str | None = None, sdr: bool = False) -> None:
        self.path = path
        self.name = path.name
        self._notify = notify
        self._sdr = sdr
        self.is_still = is_picture(path) or is_exr(path)
        self.rate = Fraction(1)
        self.pixel_aspect = Fraction(1)
        self._linear = None
        self._info = None
        if is_exr(path):
            self._linear = read_exr(path, REFERENCE_WHITE_NITS)
            self.transfer = "linear"
            self.size = self._linear.shape[1], self._linear.shape[0]
            return
        reading = Reading() if sdr else replace(FOR_MEASURING, transfer=Transfer(read_as) if read_as else None)
        self._info = info = probe(path, reading)
        self.size = (info.format.width, info.format.height)
        self.rate = info.frame_rate
        self.pixel_aspect = info.pixel_aspect
        self.transfer = info.format.color.transfer.label
        for notice in () if sdr else info.notices:
            notify(notice if self.is_still else Notice(notice.kind, f"{path.name}: {notice.detail}"))

    @property
    def size_text(self) -> str:
        return f"{self.size[0]}x{self.size[1]}"

    @property
    def area(self) -> Area:
        """The whole picture."""
        return Area((0, 0, *self.size), self.size)

    @cached_property
    def count(self) -> int:
        if self.is_still or self._info is None:
            return 1
        return round(
            count_frames(self.path, self._info.stream_index) * max(Fraction(1), self.rate / self._info.stored_rate)
        )

    def stills(self) -> Generator[Still, None, None]:
        if (linear := self._linear) is not None:
            yield Still(self.path.name, Signal(*self.size, lambda rows: from_nits(linear[rows])), linear)
            return
        assert self._info
        with closing(self._batches()) as batches:
            for format, frame in ((batch.format, frame) for batch in batches for frame in batch.frames):
                label = self.path.name if self.is_still else timecode_at(self._info, frame.pts)
                unpack = to_rgb if self._sdr and not format.color.is_hdr else to_pq
                signal = Signal(*self.size, partial(unpack, frame.planes, format))
                yield Still(label, signal, None, None if self.is_still else partial(_outline, frame.planes, format))

    def _batches(self) -> Generator[FrameBatch, None, None]:
        assert self._info
        return decode(self._info, 1, self._notify)


def _outline(planes: Planes, format: FrameFormat) -> bytes:
    return compact(outline_of(planes), format)


def lag_text(own: object, offset: int, other: object) -> str:
    return f"{own} runs {abs(offset)} frames {'behind' if offset > 0 else 'ahead of'} {other}"


def require_hdr(converted: Footage, reference: Footage) -> None:
    if "SDR" in (converted.transfer, reference.transfer):
        which = f"{converted.path} is {converted.transfer} but {reference.path} is {reference.transfer}"
        which = f"{converted.path} and {reference.path} are SDR" if converted.transfer == reference.transfer else which
        raise InputError(f"{which}; both must be HDR, and --read-as overrules wrong tags")


def require_comparable(converted: Footage, reference: Footage) -> None:
    for own, other in (converted.transfer, reference.transfer), (converted.size_text, reference.size_text):
        if own != other:
            raise InputError(f"{converted.path} is {own} but {reference.path} is {other}; --align scores such a pair")
