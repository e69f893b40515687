"""Laying an edit decision list along a video: how the list counts frames, where it starts, and what shows when."""

import heapq
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path

from hdrtv.errors import SettingError
from hdrtv.files.tomlfile import naming
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import TOLERANCE, check_inside, source_timecode
from hdrtv.media.timecode import Counting
from hdrtv.notices import log
from hdrtv.shots.edl import EditList, Event, read_edit_list

_USUAL_RATES = (24, 25, 30, 48, 50, 60)
_TELLING_FRAME_NUMBERS = 3  # This many different frame numbers, all in a second's first half, are hardly chance.
_DAY_SECONDS = 86_400

_Span = tuple[Fraction, Fraction]


def read_cuts(path: Path, info: VideoInfo) -> dict[Fraction, str]:
    """Read the times at which an EDL's shots start, as seconds into the source, with their clips' names."""
    edits = read_edit_list(path)
    with naming(path):
        own = Counting.of(info.timecode or "", info.stored_rate)
        seconds_at = _clock(edits, _counting(edits, own, info), own, info)
        spans = [_span(event, seconds_at) for event in edits.events]
        length = info.seconds_in_header or _DAY_SECONDS
        if not any(end > 0 and start < length for start, end in spans):
            start, first = min((span[0], event.record[0]) for span, event in zip(spans, edits.events, strict=True))
            check_inside(info, f"its first event, at {first},", start - 2 * TOLERANCE, length)
            raise SettingError(
                f"none of its events is inside {info.path}, which starts at {source_timecode(info, Fraction(0))}"
            )
    return _visible_cuts(spans, [event.name for event in edits.events])


def _counting(edits: EditList, video: Counting, info: VideoInfo) -> Counting:
    """Work out how an EDL counts frames, and refuse one whose rate does not fit the video.

    A list seldom states its rate. Lists for 50 and 60 frames a second often count pairs of frames.
    """
    own = video.labels_a_second
    told = f"the {float(info.stored_rate):.5g} fps of {info.path}"
    numbers = {int(time[-2:]) for event in edits.events for time in event.record}
    rate = edits.rate or _rate_by_lengths(edits.events, own)
    if rate is None and own > 30 and numbers != {0} and max(numbers) < own // 2:
        doubt = f"it may count {own // 2} frames a second, or {told}"
        if len(numbers - {0}) >= _TELLING_FRAME_NUMBERS:
            raise SettingError(f"{doubt}; say which in a line such as * FRAME RATE: {own // 2}")
        log.warning(f"took the EDL to count {told}; if it counts {own // 2}, add the line * FRAME RATE: {own // 2}")
    rate = rate or own
    if own not in (rate, 2 * rate):
        raise SettingError(f"it counts {rate} frames a second, and not {told}; export it at the video's rate")
    if edits.drops and rate % 30:
        raise SettingError(f"it is drop-frame, so it cannot count {told}; export it at the video's rate")
    drops = video.drops if edits.drops is None else edits.drops
    return Counting(rate, drops)


def _rate_by_lengths(events: Sequence[Event], own: int) -> int | None:
    """Infer an EDL's rate from its events' lengths, or give None if they do not settle it.

    An event is as long in its source as in the programme, but only if its frames are counted at the right rate.
    """

    def fits(rate: int) -> bool:
        counting = Counting(rate, False)
        for event in (each for each in events if not each.has_other_speed):
            times = (*event.source, *event.record)
            source_in, source_out, record_in, record_out = (counting.frames(time) or 0 for time in times)
            if source_out - source_in != record_out - record_in or any(int(time[-2:]) >= rate for time in times):
                return False
        return True

    fitting = [rate for rate in {*_USUAL_RATES, own} if fits(rate)]
    is_drop_frame = any(";" in time for event in events for time in (*event.source, *event.record))
    return fitting[0] if len(fitting) == 1 and not is_drop_frame else None


def _clock(edits: EditList, counting: Counting, own: Counting, info: VideoInfo) -> Callable[[str], Fraction]:
    """Give the function from a record time to seconds into the source. `own` is how the video counts."""
    frames_a_label = Fraction(own.labels_a_second, counting.labels_a_second)
    starts = [event.record[0] for event in edits.events]
    origin = counting.frames(info.timecode or "", own.labels_a_second)
    if origin is None:  # The video starts where the timeline does: at the whole hour, or at its first event.
        first = starts[0] if starts[0].startswith("23") else min(starts)
        origin = counting.frames(first if first[3:5] == "59" else f"{first[:2]}:00:00:00") or 0
    elif counting.drops != own.drops and origin not in map(counting.frames, starts):
        ours, theirs = ("drop-frame" if each.drops else "non-drop" for each in (counting, own))
        raise SettingError(
            f"it is {ours}, the timecode of {info.path} is {theirs}, and no event starts at {info.timecode}; "
            f"export it as {theirs}"
        )
    day = counting.frames_a_day
    hour = counting.frames_a_day // 24

    def seconds_at(time: str) -> Fraction:
        if not counting.has(time):
            kind = f"{float(info.stored_rate / frames_a_label):.5g} fps{' drop-frame' * counting.drops}"
            raise SettingError(f"{time} is no timecode at the {kind} of {info.path}")
        labels = ((counting.frames(time) or 0) - origin + hour) % day - hour
        return info.first_frame_seconds - info.start_seconds + labels * frames_a_label / info.stored_rate

    return seconds_at


def _span(event: Event, seconds_at: Callable[[str], Fraction]) -> _Span:
    start, end = map(seconds_at, event.record)
    if 0 < start - end < _DAY_SECONDS / 2:
        raise SettingError(f"the event on line {event.line} ends before it starts")
    return start, end


def _visible_cuts(spans: Sequence[_Span], names: Sequence[str]) -> dict[Fraction, str]:
    """Map each time at which the visible event changes to that event's name, or to "" for a gap.

    A later event covers an earlier one, as it did on tape.
    """
    waiting = sorted(range(len(spans)), key=lambda index: spans[index][0], reverse=True)
    begun: list[int] = []  # A heap, with the latest event first.
    cuts = {}
    shown = None
    for time in sorted({time for span in spans for time in span}):
        while waiting and spans[waiting[-1]][0] <= time:
            heapq.heappush(begun, -waiting.pop())
        while begun and spans[-begun[0]][1] <= time:
            heapq.heappop(begun)
        if (top := -begun[0] if begun else None) != shown:
            cuts[time] = "" if top is None else names[top]
            shown = top
    return cuts
