"""One frame of a source, converted again and again as its trims change."""

import copy
from collections.abc import Generator
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hdrtv.analysis.measures import Needs
from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import as_bt709
from hdrtv.compiled.rgb import to_rgb
from hdrtv.converter import Converter
from hdrtv.engines.base import Memory
from hdrtv.frames import FrameBatch, output_picture_format
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import TOLERANCE, seconds_into
from hdrtv.metrics.signal import to_pq
from hdrtv.notices import ignore
from hdrtv.reports.views import resized
from hdrtv.shots.trims.timeline import Timeline

MAX_SIDE = 1280  # A larger frame is shrunk by a whole factor.
_DECODE_ON_FRAMES = 12  # To go this far ahead, decoding on is quicker than seeking.


class ConvertedFrame(NamedTuple):
    """A converted frame, shrunk for the page, with its graphics mask and its light levels."""

    pq: np.ndarray  # (3, h, w) uint16.
    graphics: np.ndarray  # (h, w) uint16.
    peak_nits: float
    average_nits: float


class FrameViewer:
    """A cursor on one frame of a source, which it can convert with any trims.

    It holds only that frame and the analysis's state from the frames before it, so its memory use does not grow.
    """

    def __init__(self, converter: Converter, info: VideoInfo) -> None:
        self.converter = converter
        self.info = info
        format = info.format
        self._shrink_factor = -(-max(format.width, format.height) // MAX_SIDE)
        output = output_picture_format(format.width, format.height, converter.options.output_transfer)
        needs = Needs("always", protect=True, regions=True)  # A trim may come to ask for protection or regions.
        self._engine = converter.open(format, output, ignore, needs=needs, stills=True)
        self._batches: Generator[FrameBatch, None, None] | None = None
        self._memory_before = Memory()
        self._batch: FrameBatch | None = None
        self.previous_seconds: Fraction | None = None

    @property
    def seconds(self) -> Fraction:
        assert self._batch
        return seconds_into(self.info, self._batch.frames[0].pts)

    @property
    def end_seconds(self) -> Fraction:
        assert self._batch
        return self.seconds + self._batch.frames[0].duration * self.info.time_base

    def go_to(self, seconds: Fraction) -> None:
        """Move to the first frame at or after `seconds` into the file, or to the last frame if there is none."""
        if self._batch and abs(seconds - self.seconds) <= TOLERANCE:
            return
        if not (self._batch and 0 < (seconds - self.seconds) * self.info.frame_rate <= _DECODE_ON_FRAMES):
            self.close()
            # Decoding starts a little early, so that a time just past the end still finds a frame.
            start = max(Fraction(0), seconds - 2 / self.info.frame_rate)
            excerpt = replace(self.info, reading=replace(self.info.reading, start=start, duration=None))
            self._batches = decode(excerpt, 1, ignore, self.converter.model.lead_in)
            self._memory_before = Memory()
        for batch in self._batches or ():
            if self._batch:
                self.converter.begin(self._engine, replace(self._batch, is_lead_in=True), self._memory_before)()
                self.previous_seconds = self.seconds
            self._batch = replace(batch, is_lead_in=False)
            if self.seconds >= seconds - TOLERANCE:
                return

    def converted(self, timeline: Timeline) -> ConvertedFrame:
        assert self._batch
        gradings = [timeline.at(self._batch.frames[0].pts)]
        _, result, [found] = self.converter.begin(self._engine, self._batch, copy.copy(self._memory_before), gradings)()
        pq = np.stack([self._shrunk(plane) for plane in result.frames[0].planes])
        format = result.format
        peak = found.light.peak_nits
        average = found.light.sum_nits / (format.width * format.height)
        if format.color.transfer is Transfer.HLG:
            small = replace(result.format, width=pq.shape[2], height=pq.shape[1])
            pq = np.rint(65535 * to_pq(tuple(pq), small)).astype(np.uint16)
        mask = np.zeros((1, 1), np.float32) if found.regions is None else found.regions
        return ConvertedFrame(pq, (65535 * resized(mask, pq.shape[:0:-1])).astype(np.uint16), peak, average)

    def source(self) -> np.ndarray:
        """Give the SDR frame as BT.709, (h, w, 3) uint8."""
        assert self._batch
        rgb = to_rgb(self._batch.frames[0].planes, self._batch.format)
        small = np.stack([self._shrunk((65535 * plane).astype(np.uint16)) for plane in rgb], -1) / np.float32(65535)
        return np.rint(255 * as_bt709(small, self._batch.format.color)).astype(np.uint8)

    def close(self) -> None:
        if self._batches:
            self._batches.close()
        self._batches = None
        self._batch = None
        self.previous_seconds = None

    def _shrunk(self, plane: np.ndarray) -> np.ndarray:
        down, across = (min(self._shrink_factor, side) for side in plane.shape)
        whole = plane[: len(plane) // down * down, : plane.shape[1] // across * across]
        rows = whole.reshape(-1, down, whole.shape[1]).sum(1, dtype=np.uint32)
        total = rows[:, ::across].copy()
        for column in range(1, across):
            total += rows[:, column::across]
        return (total // (down * across)).astype(np.uint16)
