"""What a check measures of each decoded frame."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hdrtv.analysis.measures import Bars, bars_of
from hdrtv.errors import InputError
from hdrtv.frames import FrameBatch
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import timecode_at
from hdrtv.metrics.flashing import FlashFinder, places_of
from hdrtv.metrics.levels import Levels, measure_levels, p9999_away_from_edges
from hdrtv.notices import Notice, NoticeKind
from hdrtv.reports.report import Finding
from hdrtv.threads import in_order, in_thread

FAULTS = (NoticeKind.DAMAGE, NoticeKind.RESIZED, NoticeKind.MID_GOP)


class Measured(NamedTuple):
    """The measurements of one frame. `away_from_edges` and `picture` are costly, and are called for few frames."""

    pts: int
    levels: Levels
    bars: Bars  # The black bars that the frames so far have in common.
    is_flashing: bool
    away_from_edges: Callable[[], float]
    picture: Callable[[], FrameBatch]
    grid: np.ndarray | None = None


def measured(batches: Generator[FrameBatch, None, None]) -> Iterator[Measured]:
    """Measure batches of one frame each. They are made in one thread, and measured in others."""
    bars: Bars = ()
    flashes = FlashFinder()
    with in_thread(batches, "decode") as decoded:
        for batch, levels in in_order(levels_of, decoded):
            [frame] = batch.frames
            bars = bars_of(frame.planes, batch.format, bars)
            grid = places_of(frame.planes, batch.format)
            is_flashing = flashes.is_flashing(grid, batch.format, float(frame.pts * batch.time_base))
            away_from_edges = partial(p9999_away_from_edges, frame.planes, batch.format)
            yield Measured(frame.pts, levels, bars, is_flashing, away_from_edges, partial(_same, batch), grid)


def levels_of(batch: FrameBatch) -> Levels:
    return measure_levels(batch.frames[0].planes, batch.format)


def _same(batch: FrameBatch) -> FrameBatch:
    return batch


def decoded_frames(info: VideoInfo, faults: list[Finding]) -> Generator[FrameBatch, None, None]:
    """Decode frame by frame. Damage, and any change of size or colour, is added to `faults` with its timecode."""
    at = None
    colour = info.format.color
    told = set()

    def notify(notice: Notice) -> None:
        if notice.kind in FAULTS and notice not in told:
            told.add(notice)
            faults.append(Finding("Decoding", "fail", notice.detail, at))

    try:
        for batch in decode(info, 1, notify):
            at = timecode_at(info, batch.frames[0].pts)
            if batch.format.color != colour:
                notify(Notice(NoticeKind.DAMAGE, "the colour tags change part of the way through"))
            yield batch
    except InputError as error:
        if at is None:
            raise
        notify(Notice(NoticeKind.DAMAGE, str(error)))
    for notice in info.notices:
        notify(notice)
