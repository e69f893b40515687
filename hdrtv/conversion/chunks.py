"""Dividing a source's frames among chunks, with no pass over it beforehand.

Chunk k starts at the first scene cut in the quarter period after k periods, or else at the end of that quarter. Every
worker that decodes that stretch finds the same frame, so they need not talk. Comparing seams proves that they agreed.
Where keyframes must come evenly, chunks start at whole periods instead.
"""

import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple

from hdrtv.analysis.measures import Measures
from hdrtv.engines.base import Outcome
from hdrtv.frames import Frame, FrameBatch
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import TOLERANCE
from hdrtv.shots.finding.outlines import CutGuesser, comparable
from hdrtv.tally import Tally

SEAM_FRAMES = 9  # How many frames before a chunk's first are included in its seam.


@dataclass(eq=False)
class Chunk:
    """A run of frames. A seam is a checksum of a chunk's first frame and those just before; None marks the end."""

    index: int
    first_seam: str | None = None
    next_seam: str | None = None
    tally: Tally = field(default_factory=Tally)


class Piece(NamedTuple):
    """A piece holds some of a chunk's converted frames. Each chunk opens with a piece that has none."""

    chunk: Chunk
    outcome: Outcome | None = None


class Span(NamedTuple):
    """The chunks [first, stop) of a source. A period of 0 makes one chunk of it all."""

    period: Fraction = Fraction(0)
    at_cuts: bool = True
    first: int = 0
    stop: int | None = None


def origin(info: VideoInfo) -> Fraction:
    """Give the time in seconds at which the first chunk starts, on the source's own clock."""
    return max(info.window[0] or info.first_frame_seconds, info.first_frame_seconds)


def read_from(info: VideoInfo, seconds: Fraction) -> VideoInfo:
    """Describe the same source, to be read from this many seconds after the first chunk's start."""
    if seconds <= 0:
        return info
    start = origin(info) + seconds
    stop = info.window[1]
    duration = None if stop is None else max(stop - start, Fraction(1, 10**6))
    return replace(info, reading=replace(info.reading, start=start - info.start_seconds, duration=duration))


class Placed(NamedTuple):
    chunk: int  # -1 for lead-in.
    seam: str = ""  # Only the first frame of a chunk has one.


class Placer:
    """A placer assigns a source's frames, in order, to chunks. Frames with no outlines all go in chunk 0."""

    def __init__(self, info: VideoInfo, span: Span) -> None:
        self._tolerance_ticks = None if span.at_cuts else round(TOLERANCE / info.time_base)
        self._origin = round(origin(info) / info.time_base)
        self._period = round(span.period / info.time_base)
        self._cuts = CutGuesser()
        self._current_chunk = -1
        self._recent: deque[bytes] = deque(maxlen=SEAM_FRAMES + 1)

    def place(self, batch: FrameBatch, measures: Iterable[Measures]) -> list[Placed]:
        return [self._place(frame, batch, own) for frame, own in zip(batch.frames, measures, strict=True)]

    def _place(self, frame: Frame, batch: FrameBatch, measures: Measures) -> Placed:
        if measures.outline is None or measures.checksum is None:
            return Placed(-1 if batch.is_lead_in else 0)
        grid = comparable(measures.outline, batch.format)
        is_cut = self._cuts.starts_a_shot(grid)
        self._recent.append(b"%d" % frame.pts + grid.tobytes())
        before = self._current_chunk
        self._current_chunk = -1 if batch.is_lead_in else max(0, before, self._chunk_at(frame.pts, is_cut))
        if self._current_chunk == before:
            return Placed(self._current_chunk)
        checksum = zlib.crc32(b"".join(self._recent), measures.checksum())
        return Placed(self._current_chunk, f"{frame.pts}:{checksum:08x}")

    def _chunk_at(self, pts: int, is_cut: bool) -> int:
        if not self._period:
            return 0
        if self._tolerance_ticks is not None:
            return (pts - self._origin + self._tolerance_ticks) // self._period
        index, into = divmod(pts - self._origin, self._period)
        return index if is_cut or 4 * into >= self._period else index - 1


def pieces(outcomes: Iterable[Outcome], info: VideoInfo, span: Span) -> Iterator[Piece]:
    """Divide batches among the span's chunks. A chunk's `next_seam` is set before any later piece is yielded."""
    placer = Placer(info, span)
    chunk = None
    for outcome in outcomes:
        done = 0
        for index, group in groupby(placer.place(outcome.source, outcome.measures), lambda placed: placed.chunk):
            seams = [placed.seam for placed in group]
            while index >= (following := chunk.index + 1 if chunk else span.first):
                if chunk:
                    chunk.next_seam = seams[0]
                if following == span.stop:
                    return
                yield Piece(chunk := Chunk(following, seams[0]))
            if chunk:
                yield Piece(chunk, outcome.part(slice(done, done + len(seams))))
            done += len(seams)
    if chunk is None:
        yield Piece(Chunk(span.first))
