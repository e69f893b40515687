"""A programme's shots, from what was measured of its frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import nits_to_pq
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import seconds_into, source_timecode
from hdrtv.media.syntax.dolby import Light
from hdrtv.media.syntax.hdr10plus import PERCENTILES, Scene
from hdrtv.metrics.spread import highest_nits, lowest_nits, lowest_signal, luminance_of, percentile_nits
from hdrtv.shots.finding.edits import REACH, edits_in
from hdrtv.shots.finding.outlines import OUTLINE_BYTES
from hdrtv.shots.trims.timeline import Timeline
from hdrtv.tally import Tally


@dataclass(frozen=True)
class ListedShot:
    """One shot of a programme, with its place in the source and the light levels of its conversion.

    `start` and `end` are the source's timecodes; `end` is that of the first frame after the shot.
    The light levels are the highest of its frames' peaks and averages, in nits, and are None for SDR.
    """

    number: int
    start: str
    end: str
    start_seconds: float
    end_seconds: float
    first_frame: int
    frames: int
    peak_nits: float | None
    average_nits: float | None
    mean_nits: float | None  # The mean of its frames' averages.
    min_nits: float | None  # The lowest of any pixel. A conversion measures it only for dynamic metadata.
    graphics_share: float  # The share of the picture that is graphics, on average.
    held_back: float  # The most of a frame's expansion that the light budget took away, from 0 to 1.
    guessed_share: float | None  # None unless there is a look.
    name: str  # From an edit decision list.
    trims: tuple[str, ...]
    round_trip_luma: float | None  # With --round-trip, the mean differences from the source in ten-bit codes.
    round_trip_chroma: float | None


def found_cuts(tally: Tally, first: int = 1, stop: int | None = None) -> list[int]:
    """Find the frames in [first, stop) that begin a shot. The tally may still be growing."""
    offset = max(0, first - REACH)
    stop = len(tally.times) if stop is None else stop
    near = tally.outlines[offset * OUTLINE_BYTES : (stop + REACH) * OUTLINE_BYTES]
    outlines = np.frombuffer(near, np.uint8).reshape(-1, OUTLINE_BYTES)
    return [offset + each for each in edits_in(outlines, first - offset, min(stop - offset, len(outlines)))]


def scenes_of(tally: Tally) -> dict[int, Scene]:
    """Compute each shot's HDR10+ metadata, keyed by the number of its first frame."""
    columns = tally.columns
    percentages = list(PERCENTILES.values())
    return {
        first: Scene(
            highest_nits(columns, first, stop),
            float(np.mean(columns["average_nits"][first:stop])),
            percentile_nits(columns, first, stop, percentages),
            *luminance_of(columns, first, stop),
        )
        for first, stop in pairwise([0, *found_cuts(tally), len(tally.times)])
    }


def dolby_lights(tally: Tally) -> dict[int, Light]:
    """Compute each shot's L1 for Dolby Vision, without black bars, keyed by the number of its first frame."""
    columns = tally.columns
    active = tally.meter.active_share
    return {
        first: Light.of(
            lowest_signal(columns, first, stop, 1 - active),
            float(nits_to_pq(np.max(columns["peak_nits"][first:stop]))),
            float(np.mean(columns["mean_pq"][first:stop])) / active,
        )
        for first, stop in pairwise([0, *found_cuts(tally), len(tally.times)])
    }


def list_shots(
    info: VideoInfo, tally: Tally, timeline: Timeline, transfer: Transfer, starts: Mapping[int, str] | None = None
) -> list[ListedShot]:
    """Describe every shot. `starts` maps the shots' first frames to their names; without it, cuts are detected."""
    starts = dict.fromkeys(found_cuts(tally), "") if starts is None else starts
    edges = enumerate(pairwise(sorted({0, *starts, len(tally.times)})), 1)
    return [describe_shot(info, tally, timeline, transfer, number, a, b, starts.get(a, "")) for number, (a, b) in edges]


def span_of(info: VideoInfo, times: Sequence[int], first: int, stop: int) -> tuple[Fraction, Fraction]:
    """Give the times at which frames [first, stop) start and end, in seconds into the file."""
    end = seconds_into(info, times[stop]) if stop < len(times) else seconds_into(info, times[-1]) + 1 / info.frame_rate
    return seconds_into(info, times[first]), end


def describe_shot(
    info: VideoInfo, tally: Tally, timeline: Timeline, transfer: Transfer, number: int, first: int, stop: int, name: str
) -> ListedShot:
    def measured(column: str, how: Callable[[Sequence[float]], float | np.floating], digits: int) -> float | None:
        return round(float(how(tally.columns[column][first:stop])), digits) if tally.columns.get(column) else None

    start, end = span_of(info, tally.times, first, stop)
    return ListedShot(
        number=number,
        start=source_timecode(info, start),
        end=source_timecode(info, end),
        start_seconds=round(float(start), 4),
        end_seconds=round(float(end), 4),
        first_frame=first,
        frames=stop - first,
        peak_nits=measured("peak_nits", np.max, 1) if transfer.is_hdr else None,
        average_nits=measured("average_nits", np.max, 1) if transfer.is_hdr else None,
        mean_nits=measured("average_nits", np.mean, 2) if transfer.is_hdr else None,
        min_nits=(lowest := lowest_nits(tally.columns, first, stop, transfer)) and round(lowest, 4),
        graphics_share=measured("graphics_share", np.mean, 5) or 0.0,
        held_back=measured("held_back", np.max, 3) or 0.0,
        guessed_share=measured("guessed_share", np.mean, 3),
        name=name,
        trims=tuple(trim.describe() for trim in timeline.touching(tally.times[first], tally.times[stop - 1])),
        round_trip_luma=measured("round_trip_luma", np.mean, 2),
        round_trip_chroma=measured("round_trip_chroma", np.mean, 2),
    )
