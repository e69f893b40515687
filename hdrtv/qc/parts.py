"""Checking a file from what was measured of its parts, so that a farm's workers share the decoding."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdrtv.frames import FrameBatch, FrameFormat
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.source import probe
from hdrtv.metrics.flashing import FlashFinder
from hdrtv.metrics.levels import Levels, p9999_away_from_edges
from hdrtv.notices import ignore
from hdrtv.qc.footage import FOR_MEASURING
from hdrtv.qc.frames import Measured, levels_of, measured
from hdrtv.qc.level_findings import may_need_edges

END_SECONDS = 2  # The flashing rule looks back one second, and the second before that sets its starting levels.


class PartsDiffer(Exception):
    """The file is not the sum of the parts, so it must be decoded whole."""


class Part(NamedTuple):
    """The measurements of a run of N frames."""

    levels: np.ndarray  # (N, 5), as `Levels`.
    away_from_edges: np.ndarray  # (N,), and NaN for a frame that can be over no limit.
    is_flashing: np.ndarray  # (N,), as far as the part alone shows.
    bars: np.ndarray  # (4,)
    opening: np.ndarray  # The grids of the frames in its first END_SECONDS.
    ending: np.ndarray  # The grids of those in its last END_SECONDS, less any that are in `opening`.


def measure_part(path: Path, format: FrameFormat, times: Sequence[int], time_base: Fraction, peak_nits: float) -> Part:
    """Decode a file that will be part of another, whose MaxCLL and display are at least at `peak_nits`.

    `format` and `times` are those of the frames that went into it. Damage raises InputError.
    """

    def as_in_the_whole(batch: FrameBatch, pts: int) -> FrameBatch:
        tagged = replace(batch.format, color=format.color, chroma_origin=format.chroma_origin)
        return FrameBatch(tagged, (replace(batch.frames[0], pts=pts),), time_base)

    decoded = decode(probe(path, FOR_MEASURING), 1, ignore)
    levels = []
    away_from_edges = []
    is_flashing = []
    opening = []
    ending = []
    for frame in measured(as_in_the_whole(*each) for each in zip(decoded, times, strict=True)):
        levels.append(frame.levels)
        away_from_edges.append(frame.away_from_edges() if may_need_edges(frame.levels, peak_nits) else math.nan)
        is_flashing.append(frame.is_flashing)
        if (frame.pts - times[0]) * time_base < END_SECONDS:
            opening.append(frame.grid)
        elif (times[-1] - frame.pts) * time_base < END_SECONDS:
            ending.append(frame.grid)
    return Part(*map(np.array, (levels, away_from_edges, is_flashing, frame.bars, opening, ending)))


def frames_of_parts(info: VideoInfo, parts: Sequence[Part], seconds: Sequence[float]) -> Iterator[Measured]:
    """Yield the measured frames of a file that consists of these parts in turn.

    `seconds` has the times of the file's packets, in presentation order.
    """
    if sum(len(part.levels) for part in parts) != len(seconds):
        raise PartsDiffer
    flashes = FlashFinder()
    done = 0
    for part in parts:
        own_seconds = seconds[done : done + len(part.levels)]
        done += len(own_seconds)
        is_flashing = part.is_flashing.tolist()
        # Flashing can span two parts, so each one's opening is followed again, on from the end of the one before.
        for number, grid in enumerate(part.opening):
            is_flashing[number] = flashes.is_flashing(grid, info.format, own_seconds[number])
        if len(part.opening) + len(part.ending) < len(own_seconds):
            flashes = FlashFinder()
        for number, grid in enumerate(part.ending, len(own_seconds) - len(part.ending)):
            is_flashing[number] |= flashes.is_flashing(grid, info.format, own_seconds[number])
        bars = tuple(part.bars.tolist())
        rows = zip(own_seconds, map(Levels._make, part.levels.tolist()), part.away_from_edges, is_flashing, strict=True)
        for when, levels, away_from_edges, flashing in rows:
            pts = round(when / info.time_base)
            picture = partial(_frame_at, info, pts, levels)
            yield Measured(pts, levels, bars, flashing, partial(_away_from_edges, away_from_edges, picture), picture)


def _frame_at(info: VideoInfo, pts: int, expected: Levels) -> FrameBatch:
    """Decode one frame of the file itself. It must measure as it did in its part."""
    start = max(Fraction(0), pts * info.time_base - info.start_seconds - 1 / (4 * info.frame_rate))
    with closing(decode(replace(info, reading=replace(info.reading, start=start)), 1, ignore)) as batches:
        batch = next(batch for batch in batches if not batch.is_lead_in)
    if not np.allclose(levels_of(batch), expected, rtol=1e-3):
        raise PartsDiffer
    return batch


def _away_from_edges(stored: float, picture: partial[FrameBatch]) -> float:
    if not math.isnan(stored):
        return stored
    batch = picture()
    return p9999_away_from_edges(batch.frames[0].planes, batch.format)
