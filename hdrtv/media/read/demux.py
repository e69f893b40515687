"""Reading a source's packets on one continuous clock. Decoding and muxing both use this, so their times agree."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from hdrtv.errors import InputError
from hdrtv.media.container import INDEXED, JOINABLE, family, open_input
from hdrtv.media.read.clock import Clock
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.syntax.mpegts import starts_afresh

_SEEK_MARGIN_SECONDS = 2


def stamp(packet: av.Packet) -> int | None:
    return packet.dts if packet.pts is None else packet.pts


def seek_before(container: InputContainer, seconds: Fraction, keyframe_gap: Fraction | None = None) -> bool:
    """Seek to a keyframe some way before a time, if that is safe, and tell whether it did.

    With no index, a seek lands on any packet, so it must be known how far apart keyframes can be.
    """
    if family(container) not in INDEXED:
        if keyframe_gap is None:
            return False
        seconds -= keyframe_gap
    if seconds - Fraction(container.start_time or 0, av.time_base) <= 2 * _SEEK_MARGIN_SECONDS:
        return False
    container.seek(int((seconds - _SEEK_MARGIN_SECONDS) * av.time_base))
    return True


def read_packets(
    container: InputContainer, info: VideoInfo, joins: list[Fraction] | None = None
) -> Iterator[av.Packet]:
    """Yield the programme's packets that hold data, on one clock. The time of each join is added to `joins`."""
    foreign = info.foreign_streams
    packets = (packet for packet in _demux(container) if packet.size and packet.stream.index not in foreign)
    if info.reading.salvage and family(container) == "avi":
        return _by_index(packets, container)
    if family(container) not in JOINABLE:
        return packets

    def is_a_join(packet: av.Packet) -> bool:
        """Tell a join from a loss. A programme stream has no counters for that, so every jump counts as a join."""
        if family(container) != "mpegts":
            return True
        if info.pipe:  # In a feed it is a pause, and what follows keeps its time.
            return False
        with info.path.open("rb") as file:
            return packet.is_keyframe and packet.pos is not None and starts_afresh(file, packet.pos)

    return Clock(info.stream_index, info.stream_count, is_a_join, [] if joins is None else joins).rejoined(packets)


def _demux(container: InputContainer) -> Iterator[av.Packet]:
    try:
        yield from container.demux()
    except IndexError:  # PyAV trips, after the last packet, over streams that began in the middle of the file.
        return


def _by_index(packets: Iterator[av.Packet], container: InputContainer) -> Iterator[av.Packet]:
    """Time AVI packets by the index. FFmpeg counts packets instead, so after a hole the streams drift apart."""
    indexed: dict[int | None, int] = {
        entry.pos + 8: entry.timestamp for stream in container.streams for entry in stream.index_entries
    }
    units: dict[int, Fraction] = {}  # The index counts some audio in bytes. A stream's first packets show how.
    for packet in packets:
        if packet.dts and (listed := indexed.get(packet.pos)):
            lost = max(
                0, round(listed * units.setdefault(packet.stream.index, Fraction(packet.dts, listed))) - packet.dts
            )
            packet.dts = packet.dts + lost
            packet.pts = None if packet.pts is None else packet.pts + lost
        yield packet


def count_frames(path: Path, stream_index: int = 0) -> int:
    """Count a video stream's frames by its packets, with no decoding."""
    with open_input(path) as container, suppress(av.FFmpegError):
        return sum(
            packet.size > 0 and not packet.is_discard for packet in container.demux(container.streams[stream_index])
        )
    raise InputError(f"{path} is damaged")
