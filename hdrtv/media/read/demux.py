"""Reading a source's packets on one continuous clock. Decoding and muxing both use this, so their times agree."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from hdrtv.errors import InputError
from hdrtv.media.container import family, fraction, open_input

_JOINABLE = ("mpegts", "mpeg")  # Recordings in these are joined by plain concatenation, clocks and all.
_INDEXED = ("mov", "matroska", "mxf")  # Seeking lands where it should only in these.
_MAX_STEP_BACK, _MAX_STEP_AHEAD = 0.1, 10.0  # Seconds. A longer step is a new clock.
_SEEK_MARGIN_SECONDS = 2


def stamp(packet: Any) -> int | None:
    return packet.dts if packet.pts is None else packet.pts


def seek_before(container: InputContainer, seconds: Fraction, keyframe_gap: Fraction | None = None) -> bool:
    """Seek to a keyframe some way before a time, if that is safe, and tell whether it did.

    With no index, a seek lands on any packet, so it must be known how far apart keyframes can be.
    """
    if family(container) not in _INDEXED:
        if keyframe_gap is None:
            return False
        seconds -= keyframe_gap
    if seconds - Fraction(container.start_time or 0, av.time_base) <= 2 * _SEEK_MARGIN_SECONDS:
        return False
    container.seek(int((seconds - _SEEK_MARGIN_SECONDS) * av.time_base))
    return True


def read_packets(container: InputContainer, salvage: bool, jumps: list[Fraction] | None = None) -> Iterator[Any]:
    """Yield all packets that hold data, with jumps of the clock closed. Each jump's offset is added to `jumps`."""
    packets = (packet for packet in _demux(container) if packet.size)
    if salvage and family(container) == "avi":
        return _by_index(packets, container)
    return _rejoined(packets, [] if jumps is None else jumps) if family(container) in _JOINABLE else packets


def _demux(container: InputContainer) -> Iterator[Any]:
    try:
        yield from container.demux()
    except IndexError:  # PyAV trips, after the last packet, over streams that began in the middle of the file.
        return


def _by_index(packets: Iterator[Any], container: InputContainer) -> Iterator[Any]:
    """Time AVI packets by the index. FFmpeg counts packets instead, so after a hole the streams drift apart."""
    indexed = {entry.pos + 8: entry.timestamp for stream in container.streams for entry in stream.index_entries}
    units: dict[int, Fraction] = {}  # The index counts some audio in bytes. A stream's first packets show how.
    for packet in packets:
        if packet.dts and (listed := indexed.get(packet.pos)):
            lost = max(
                0, round(listed * units.setdefault(packet.stream.index, Fraction(packet.dts, listed))) - packet.dts
            )
            packet.dts, packet.pts = packet.dts + lost, None if packet.pts is None else packet.pts + lost
        yield packet


def _rejoined(packets: Iterator[Any], jumps: list[Fraction]) -> Iterator[Any]:
    """Close jumps of the clock. The first stream to jump sets the offset, and the others adopt it to stay in sync."""
    offsets, end = [Fraction(0)], Fraction(0)
    states: dict[int, tuple[int, Fraction]] = {}  # For each stream, its part of the file and its last raw time.
    for packet in packets:
        if packet.dts is not None and packet.pts is not None:
            time_base, part = fraction(packet.time_base), len(offsets) - 1
            if packet.stream.type in ("video", "audio"):
                raw = packet.dts * time_base
                part, last = states.get(packet.stream.index, (part, raw))
                if not -_MAX_STEP_BACK <= raw - last <= _MAX_STEP_AHEAD:
                    part += 1
                    if part == len(offsets):
                        offsets.append(end - packet.pts * time_base)
                        jumps.append(offsets[-1])
                ends = (packet.pts + (packet.duration or 0)) * time_base + offsets[part]
                end = max(end, ends) if states else ends
                states[packet.stream.index] = part, raw
            ticks = round(offsets[part] / time_base)
            packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
        yield packet


def count_frames(path: Path, stream_index: int = 0) -> int:
    """Count a video stream's frames by its packets, with no decoding."""
    with open_input(path) as container, suppress(av.FFmpegError):
        return sum(
            packet.size > 0 and not packet.is_discard for packet in container.demux(container.streams[stream_index])
        )
    raise InputError(f"{path} is damaged")
