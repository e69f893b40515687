"""Dividing a source's frames among chunks, with no pass over it beforehand.

Chunk k starts at the first scene cut in the quarter period after k periods, or else at the end of that quarter. Every
worker that decodes that stretch finds the same frame, so they need not talk. Comparing seams proves that they agreed.
Where keyframes must come evenly, chunks start at whole periods instead.
"""

import zlib
from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hdrtv.conversion.result import Tally
from hdrtv.frames import Frame, FrameBatch
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import TOLERANCE
from hdrtv.quality.cuts import Changes, CutGuesser, outline

SEAM_FRAMES = 9  # A seam covers so many frames before a chunk, which is also enough for the finding of cuts.


@dataclass(eq=False)
class Chunk:
    """A run of frames. A seam is a checksum of a chunk's first frame and those just before; None marks the end."""

    index: int
    first_seam: str | None = None
    next_seam: str | None = None
    tally: Tally = field(default_factory=Tally)


class Piece(NamedTuple):
    """Some of a chunk's frames, with their `Changes`. Lead-in frames have no chunk, and an empty chunk no batch."""

    chunk: Chunk | None
    batch: FrameBatch | None = None
    changes: tuple[tuple[float, ...], ...] = ()


def origin(info: VideoInfo) -> Fraction:
    return max(info.window[0] or info.first_frame_seconds, info.first_frame_seconds)


def read_from(info: VideoInfo, seconds: Fraction) -> VideoInfo:
    """Describe the same source, to be read from this many seconds after the first chunk's start."""
    if seconds <= 0:
        return info
    start, stop = origin(info) + seconds, info.window[1]
    duration = None if stop is None else max(stop - start, Fraction(1, 10**6))
    return replace(info, reading=replace(info.reading, start=start - info.start_seconds, duration=duration))


class _Placer:
    def __init__(self, info: VideoInfo, period: Fraction, at_cuts: bool) -> None:
        self._spare = None if at_cuts else round(TOLERANCE / info.time_base)
        self._origin, self._period = round(origin(info) / info.time_base), round(period / info.time_base)
        self._cuts, self._changes, self._latest = CutGuesser(), Changes(), 0
        self._recent: deque[bytes] = deque(maxlen=SEAM_FRAMES + 1)

    def place(self, frame: Frame, batch: FrameBatch) -> tuple[int, tuple[float, ...], str]:
        """Give the frame's chunk number, its changes, and its seam if it is the first of its chunk."""
        grid = outline(frame.planes, batch.format)
        changes = self._changes.of(grid)
        is_cut, before = self._cuts.starts_a_shot(grid), self._latest if self._recent else -1
        self._recent.append(b"%d" % frame.pts + grid.tobytes())
        if batch.is_lead_in:
            self._latest = -1
        elif self._period and self._spare is not None:
            self._latest = max(0, self._latest, (frame.pts - self._origin + self._spare) // self._period)
        elif self._period:
            index, into = divmod(frame.pts - self._origin, self._period)
            self._latest = max(0, self._latest, index if is_cut or 4 * into >= self._period else index - 1)
        else:
            self._latest = 0
        if self._latest == before:
            return self._latest, changes, ""
        checksum = zlib.crc32(b"".join(self._recent))
        for plane in frame.planes:
            checksum = zlib.crc32(np.ascontiguousarray(plane), checksum)  # type: ignore[arg-type]
        return self._latest, changes, f"{frame.pts}:{checksum:08x}"


def unbroken(batches: Iterable[FrameBatch]) -> Generator[Piece, None, None]:
    """All the batches as one chunk, for a job that needs neither its seams nor its cuts."""
    chunk = None
    for batch in batches:
        if not (chunk or batch.is_lead_in):
            yield Piece(chunk := Chunk(0))
        yield Piece(chunk, batch)
    if chunk is None:
        yield Piece(Chunk(0))


def pieces(
    batches: Iterable[FrameBatch], info: VideoInfo, period: Fraction, first: int, stop: int | None, at_cuts: bool
) -> Generator[Piece, None, None]:
    """Divide batches among chunks [first, stop). A chunk's `next_seam` is set before any later piece is yielded."""
    placer, chunk = _Placer(info, period, at_cuts), None
    for batch in batches:
        placed = [(*placer.place(frame, batch), frame) for frame in batch.frames]
        for index, group in groupby(placed, lambda each: each[0]):
            _, changes, seams, frames = zip(*group, strict=True)
            while index >= (following := chunk.index + 1 if chunk else first):
                if chunk:
                    chunk.next_seam = seams[0]
                if following == stop:
                    return
                yield Piece(chunk := Chunk(following, seams[0]))
            yield Piece(chunk, replace(batch, frames=frames), changes)
    if chunk is None:
        yield Piece(Chunk(first))
