"""Copying the source's audio, subtitles, captions and cover art into the output."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from hdrtv.errors import InputError
from hdrtv.media.container import fraction, open_input
from hdrtv.media.read.demux import read_packets, seek_before, stamp
from hdrtv.media.read.source import VideoInfo
from hdrtv.media.write.repack import Cue, cue_packets, pcm_packets, read_cue
from hdrtv.media.write.tracks import Carry, TrackPlan, add_track, cover_attachment


@dataclass(frozen=True)
class Window:
    """The part of the source that is kept, on its clock. `origin` becomes the output's zero."""

    origin: Fraction
    cuts_start: bool
    stop: Fraction | None

    def overlaps(self, start: Fraction, end: Fraction) -> bool:
        return (not self.cuts_start or end > self.origin or start >= self.origin) and (
            self.stop is None or start < self.stop
        )

    def clamp(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction]:
        return max(start, self.origin), end if self.stop is None else min(end, self.stop)


def decode_time(packet: Any) -> float:
    return packet.dts * float(packet.time_base)


class CarriedTracks:
    """Adds the planned tracks to `output`. Subtitles, captions and covers are small, and are read ahead in one pass."""

    def __init__(
        self, source: InputContainer, info: VideoInfo, plan: TrackPlan, window: Window, output: OutputContainer
    ) -> None:
        self._source, self._info, self._plan, self._window = source, info, plan, window
        self._held: dict[int, list[Any]] = defaultdict(list)
        self._targets: dict[int, Any] = {}
        timed = {index for index in plan.carried if source.streams[index].type in ("subtitle", "video")}
        if timed:
            self._hold(timed)
        for index, carry in plan.carried.items():
            if carry not in (Carry.ATTACH, Carry.EMBED):
                self._targets[index] = add_track(output, plan.muxer, source.streams[index], carry)
        for index, carry in plan.carried.items():
            if carry is Carry.ATTACH and self._held[index]:
                output.add_attachment(*cover_attachment(source.streams[index]), bytes(self._held[index][0]))

    @property
    def caption_track(self) -> list[Any]:
        return [
            packet
            for index, carry in self._plan.carried.items()
            if carry is Carry.EMBED
            for packet in self._held[index]
        ]

    def packets(self) -> Iterator[Any]:
        """Yield the packets in time order, each addressed to its output stream, and still on the source's clock."""
        held = (self._held_packets(index) for index in self._held if index in self._targets)
        return heapq.merge(self._audio(), *held, key=decode_time)

    def _read(self, container: InputContainer) -> Iterator[Any]:
        try:
            yield from read_packets(container, self._info.reading.salvage)
        except av.FFmpegError as error:
            if not (self._info.reading.salvage or self._info.reading.is_excerpt):
                raise InputError(f"{self._info.path} is damaged: {error.strerror}") from error

    def _hold(self, indices: set[int]) -> None:
        only_covers = all(self._source.streams[index].type == "video" for index in indices)
        with open_input(self._info.path) as container:
            for packet in self._read(container):
                index = packet.stream.index
                if index not in indices or (packet.stream.type == "subtitle" and packet.pts is None):
                    continue
                if self._plan.carried[index] is not Carry.TEXT:
                    self._held[index].append(packet)
                elif cue := self._cue(packet):
                    self._held[index].append(cue)
                if only_covers and len(self._held) == len(indices):
                    return

    def _cue(self, packet: Any) -> Cue | None:
        try:
            return read_cue(packet)
        except av.FFmpegError as error:
            index = packet.stream.index
            raise InputError(
                f"subtitle track {index} of {self._info.path} is damaged or not UTF-8; pass --drop {index}"
            ) from error

    def _held_packets(self, index: int) -> Iterator[Any]:
        held, window = self._held[index], self._window
        is_cover = self._source.streams[index].type == "video"
        for packet in cue_packets(held, self._plan.muxer) if self._plan.carried[index] is Carry.TEXT else held:
            time_base = fraction(packet.time_base)
            start = window.origin if is_cover else packet.pts * time_base
            end = start + (packet.duration or 0) * time_base
            if is_cover or window.overlaps(start, end):
                start, end = window.clamp(start, end)
                packet.pts = packet.dts = round(start / time_base)
                packet.duration = max(0, round((end - start) / time_base))
                packet.stream = self._targets[index]
                yield packet

    def _audio(self) -> Iterator[Any]:
        wanted = {index for index in self._targets if self._source.streams[index].type == "audio"}
        if wanted and self._window.cuts_start:
            seek_before(self._source, self._window.origin)
        following: dict[int, int] = {}
        for packet in self._read(self._source) if wanted else ():
            index, time_base = packet.stream.index, fraction(packet.time_base)
            if index not in wanted:
                continue
            when = stamp(packet)
            packet.pts = packet.dts = (
                following.get(index, round(self._window.origin / time_base)) if when is None else when
            )
            following[index] = packet.pts + (packet.duration or 0)
            if self._window.overlaps(packet.pts * time_base, following[index] * time_base):
                yield from self._addressed(packet, self._targets[index])
            elif packet.pts * time_base > self._window.origin:
                wanted.remove(index)
                if not wanted:
                    return

    def _addressed(self, packet: Any, target: Any) -> list[Any]:
        packets = [packet]
        if self._plan.carried[packet.stream.index] is Carry.PCM:
            try:
                packets = list(pcm_packets(packet, target))
            except (av.FFmpegError, ValueError) as error:
                if not self._info.reading.salvage:
                    raise InputError(f"audio track {packet.stream.index} of {self._info.path} is damaged") from error
                return []
        for each in packets:
            each.stream = target
        return packets
