"""Putting recordings that were joined end to end, clocks and all, on one continuous clock."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av

from hdrtv.media.container import fraction

# These steps are in seconds. A longer one may be a new clock.
_MAX_STEP_BACK = Fraction(1, 10)
_MAX_STEP_AHEAD = 10
_MAX_GAP_SECONDS = 3600
_MAX_LAG = 3  # By how many seconds one track's packets may trail another's in the file.
_MAX_HELD_PACKETS = 2000


@dataclass
class _Recording:
    offset: Fraction  # The seconds to add to this recording's times to put them on the first recording's clock.
    start: Fraction
    reach: Fraction  # The latest time read so far, on this recording's own clock.


class Clock:
    """Rewrites the times of packets so that joined recordings follow one another on one clock.

    Only video can start a new clock. Audio that jumps first is held back until the video follows.

    A track that resumes where the others have got to has only had a gap. `known_streams` counts the tracks that any
    reader of the file sees; later ones follow the clock, but never set it. `starts_afresh` tells by a packet whether a
    jump forward is a join. The time of each join is added to `joins`.
    """

    def __init__(
        self, video: int, known_streams: int, starts_afresh: Callable[[av.Packet], bool], joins: list[Fraction]
    ):
        self._video = video
        self._known = known_streams
        self._starts_afresh = starts_afresh
        self._joins = joins
        self._recordings: list[_Recording] = []
        # By stream index: the number of the track's recording, and the start and the end of its last packet.
        self._tracks: dict[int, tuple[int, Fraction, Fraction]] = {}
        self._track_offsets: dict[int, Fraction] = {}  # Seconds to add to a track whose time went back alone.
        self._end: Fraction | None = None

    def rejoined(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        held: dict[int, list[av.Packet]] = {}
        for packet in packets:
            is_video = packet.stream.index == self._video
            if packet.stream.index in held:
                held[packet.stream.index].append(packet)
            elif (number := self._recording_of(packet)) is not None:
                yield self._retimed(packet, number)
            elif is_video:
                yield self._retimed(packet, self._after_a_jump(packet, [own[0] for own in held.values()]))
            else:
                held[packet.stream.index] = [packet]
            for index, own in list(held.items()):
                if len(own) > _MAX_HELD_PACKETS or (is_video and self._recording_of(own[0]) is not None):
                    yield from self._released(held.pop(index))
        for own in held.values():
            yield from self._released(own)

    def _recording_of(self, packet: av.Packet) -> int | None:
        """Give the number of the recording that a packet belongs to, or None if its time fits none so far."""
        latest = len(self._recordings) - 1
        if not _is_clocked(packet) or packet.stream.index not in self._tracks:
            return latest
        own, last, end = self._tracks[packet.stream.index]
        time = _decode_seconds(packet)
        newest = self._recordings[latest]
        is_over = own < latest and newest.reach - newest.start > _MAX_LAG
        if last - _MAX_STEP_BACK <= time <= end + _MAX_STEP_AHEAD and not is_over:
            return own
        later = list(range(own + 1, latest + 1))
        if time > last:
            later.append(own)
        return next((each for each in later if abs(time - self._recordings[each].reach) <= _MAX_STEP_AHEAD), None)

    def _after_a_jump(self, picture: av.Packet, held: list[av.Packet]) -> int:
        own, last, _ = self._tracks[self._video]
        if 0 < _decode_seconds(picture) - last < _MAX_GAP_SECONDS and not self._starts_afresh(picture):
            return own  # Packets were lost, or there was a pause.
        near = [
            each
            for each in held
            if self._sets_clock(each) and abs(_decode_seconds(each) - _decode_seconds(picture)) < _MAX_LAG
        ]
        first = min(map(_presentation_seconds, (picture, *near)))
        assert self._end is not None
        self._joins.append(self._end)
        self._recordings.append(_Recording(self._end - first, _decode_seconds(picture), _decode_seconds(picture)))
        self._track_offsets.clear()
        return len(self._recordings) - 1

    def _released(self, held: list[av.Packet]) -> Iterator[av.Packet]:
        for packet in held:
            if (number := self._recording_of(packet)) is None:
                index = packet.stream.index
                number, _, end = self._tracks[index]
                self._track_offsets[index] = self._track_offsets.get(index, Fraction(0)) + max(
                    Fraction(0), end - _decode_seconds(packet)
                )
            yield self._retimed(packet, number)

    def _sets_clock(self, packet: av.Packet) -> bool:
        index = packet.stream.index
        return _is_clocked(packet) and (index == self._video or (packet.stream.type == "audio" and index < self._known))

    def _retimed(self, packet: av.Packet, number: int) -> av.Packet:
        if packet.dts is None or packet.pts is None:
            return packet
        time = _decode_seconds(packet)
        tick = fraction(packet.time_base)
        index = packet.stream.index
        if not self._recordings:
            if not self._sets_clock(packet):
                return packet
            self._recordings.append(_Recording(Fraction(0), time, time))
        number = max(number, 0)
        recording = self._recordings[number]
        duration = (packet.duration or 0) * tick
        offset = recording.offset + self._track_offsets.get(index, 0)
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


def _is_clocked(packet: av.Packet) -> bool:
    """Tell whether a packet is timed video or audio.

    Subtitles and data come too seldom for a jump to show, so they take the latest clock.
    """
    return packet.dts is not None and packet.pts is not None and packet.stream.type in ("video", "audio")


def _decode_seconds(packet: av.Packet) -> Fraction:
    assert packet.dts is not None
    return packet.dts * fraction(packet.time_base)


def _presentation_seconds(packet: av.Packet) -> Fraction:
    assert packet.pts is not None
    return packet.pts * fraction(packet.time_base)
