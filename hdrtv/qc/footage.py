"""Videos and pictures that are opened to be measured, not converted."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS
from hdrtv.compiled.rgb import to_rgb
from hdrtv.errors import InputError
from hdrtv.media.container import is_picture
from hdrtv.media.pictures import is_exr, read_exr
from hdrtv.media.read.decode import decode
from hdrtv.media.read.demux import count_frames
from hdrtv.media.read.positions import timecode_at
from hdrtv.media.read.source import probe
from hdrtv.metrics.signal import from_nits, to_pq
from hdrtv.notices import Notice, Notify
from hdrtv.options import Reading

FOR_MEASURING = Reading(deinterlace="off", for_measuring=True)


@dataclass(frozen=True)
class Still:
    """One frame, which is unpacked only if it is scored."""

    label: str
    # Unpacks it to (3, H, W), as PQ BT.2020 or as an SDR source's own R'G'B'. A video's can be given the rows to read.
    signal: Callable[..., np.ndarray]
    linear: np.ndarray | None = None  # (H, W, 3) in nits, from a linear picture.


class Footage:
    """A video or one picture. With `sdr` it is a conversion's source; otherwise it must be HDR."""

    def __init__(self, path: Path, notify: Notify, read_as: str | None = None, sdr: bool = False) -> None:
        self.path = path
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
            self.size = self._linear.shape[1::-1]
            return
        reading = Reading() if sdr else replace(FOR_MEASURING, transfer=Transfer(read_as) if read_as else None)
        self._info = info = probe(path, reading)
        self.size = (info.format.width, info.format.height)
        self.rate = info.frame_rate
        self.pixel_aspect = info.pixel_aspect
        self.transfer = info.format.color.transfer.label
        for notice in () if sdr else info.notices:
            notify(notice if self.is_still else Notice(notice.kind, f"{path.name}: {notice.detail}"))

    def count(self) -> int:
        if self.is_still or self._info is None:
            return 1
        return round(
            count_frames(self.path, self._info.stream_index) * max(Fraction(1), self.rate / self._info.stored_rate)
        )

    def stills(self) -> Generator[Still, None, None]:
        if self._linear is not None:
            yield Still(self.path.name, partial(from_nits, self._linear), self._linear)
            return
        assert self._info
        for batch in decode(self._info, 1, self._notify):
            [frame] = batch.frames
            label = self.path.name if self.is_still else timecode_at(self._info, frame.pts)
            yield Still(label, partial(to_rgb if self._sdr else to_pq, frame.planes, batch.format))


def require_comparable(converted: Footage, reference: Footage, source: Footage | None) -> None:
    if converted.transfer != reference.transfer:
        raise InputError(
            f"{converted.path} is {converted.transfer} but {reference.path} is {reference.transfer}"
            "; they must have one transfer"
        )
    if converted.transfer == "SDR":
        raise InputError(
            f"{converted.path} and {reference.path} are SDR; if they are HDR with wrong tags, pass --read-as"
        )
    for other in filter(None, (reference, source)):
        if other.size != converted.size:
            sizes = ["x".join(map(str, each.size)) for each in (converted, other)]
            raise InputError(f"{converted.path} is {sizes[0]} but {other.path} is {sizes[1]}; they must have one size")
