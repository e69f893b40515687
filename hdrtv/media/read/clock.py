"""Putting recordings that were joined end to end, clocks and all, on one continuous clock."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from hdrtv.media.container import fraction

_MAX_STEP_BACK, _MAX_STEP_AHEAD = Fraction(1, 10), 10  # Seconds. A longer step may be a new clock.
_MAX_GAP = 3600
_MAX_LAG = 3  # By how many seconds one track's packets may trail another's in the file.
_MAX_HELD = 2000


@dataclass
class _Recording:
    offset: Fraction  # From its clock to the first one's.
    start: Fraction
    reach: Fraction  # The latest time that has been read of it.


class Clock:
    """Only the picture can start a new clock. Sound that jumps first is held back until the picture follows.

    A track that resumes where the others have got to has only had a gap. `known_streams` counts the tracks that any
    reader of the file sees; later ones follow the clock, but never set it. `starts_afresh` tells by a packet whether a
    jump forward is a join. The time of each join is added to `joins`.
    """

    def __init__(self, video: int, known_streams: int, starts_afresh: Callable[[Any], bool], joins: list[Fraction]):
        self._video = video
        self._known = known_streams
        self._starts_afresh = starts_afresh
        self._joins = joins
        self._recordings: list[_Recording] = []
        self._tracks: dict[int, tuple[int, Fraction, Fraction]] = {}  # Its recording; its last packet's start and end.
        self._strays: dict[int, Fraction] = {}  # For a track that went back alone, what puts it right.
        self._end: Fraction | None = None

    def rejoined(self, packets: Iterable[Any]) -> Iterator[Any]:
        held: dict[int, list[Any]] = {}
        for packet in packets:
            is_video = packet.stream.index == self._video
            if packet.stream.index in held:
                held[packet.stream.index].append(packet)
            elif (number := self._recording_of(packet)) is not None:
                yield self._placed(packet, number)
            elif is_video:
                yield self._placed(packet, self._after_a_jump(packet, [own[0] for own in held.values()]))
            else:
                held[packet.stream.index] = [packet]
            for index, own in list(held.items()):
                if len(own) > _MAX_HELD or (is_video and self._recording_of(own[0]) is not None):
                    yield from self._released(held.pop(index))
        for own in held.values():
            yield from self._released(own)

    def _recording_of(self, packet: Any) -> int | None:
        """None if its time fits no recording so far."""
        latest = len(self._recordings) - 1
        if not _is_clocked(packet) or packet.stream.index not in self._tracks:
            return latest
        (own, last, end) = self._tracks[packet.stream.index]
        time = _time(packet)
        newest = self._recordings[latest]
        is_over = own < latest and newest.reach - newest.start > _MAX_LAG
        if last - _MAX_STEP_BACK <= time <= end + _MAX_STEP_AHEAD and not is_over:
            return own
        later = [*range(own + 1, latest + 1), *[own] * (time > last)]
        return next((each for each in later if abs(time - self._recordings[each].reach) <= _MAX_STEP_AHEAD), None)

    def _after_a_jump(self, picture: Any, held: list[Any]) -> int:
        own, last, _ = self._tracks[self._video]
        if 0 < _time(picture) - last < _MAX_GAP and not self._starts_afresh(picture):
            return own  # Packets were lost, or there was a pause.
        near = [each for each in held if self._sets_clock(each) and abs(_time(each) - _time(picture)) < _MAX_LAG]
        first = min(each.pts * fraction(each.time_base) for each in (picture, *near))
        assert self._end is not None
        self._joins.append(self._end)
        self._recordings.append(_Recording(self._end - first, _time(picture), _time(picture)))
        self._strays.clear()
        return len(self._recordings) - 1

    def _released(self, held: list[Any]) -> Iterator[Any]:
        for packet in held:
            if (number := self._recording_of(packet)) is None:
                number, _, end = self._tracks[index := packet.stream.index]
                self._strays[index] = self._strays.get(index, Fraction(0)) + max(Fraction(0), end - _time(packet))
            yield self._placed(packet, number)

    def _sets_clock(self, packet: Any) -> bool:
        index = packet.stream.index
        return _is_clocked(packet) and (index == self._video or (packet.stream.type == "audio" and index < self._known))

    def _placed(self, packet: Any, number: int) -> Any:
        if packet.dts is None or packet.pts is None:
            return packet
        time = _time(packet)
        tick = fraction(packet.time_base)
        index = packet.stream.index
        if not self._recordings:
            if not self._sets_clock(packet):
                return packet
            self._recordings.append(_Recording(Fraction(0), time, time))
        recording = self._recordings[number := max(number, 0)]
        duration = (packet.duration or 0) * tick
        offset = recording.offset + self._strays.get(index, 0)
        if _is_clocked(packet):
            self._tracks[index] = number, time, time + duration
        if self._sets_clock(packet):
            ends = packet.pts * tick + duration + offset
            recording.reach = max(recording.reach, time)
            self._end = ends if self._end is None else max(self._end, ends)
        ticks = round(offset / tick)
        packet.pts = packet.pts + ticks
        packet.dts = packet.dts + ticks
        return packet


def _is_clocked(packet: Any) -> bool:
    """Subtitles and data come too seldom for a jump to show. They take the latest clock."""
    return packet.dts is not None and packet.pts is not None and packet.stream.type in ("video", "audio")


def _time(packet: Any) -> Fraction:
    return packet.dts * fraction(packet.time_base)
