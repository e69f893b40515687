"""Detecting that a file was cut short, which FFmpeg mostly takes for a normal end."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from hdrtv.media.container import family, open_input
from hdrtv.media.syntax.matroska import find_segment

# These state their length in a header. For the others, FFmpeg measures what is there.
_DECLARED_LENGTH = ("matroska", "mxf", "flv", "asf", "avi")
_SLACK_SECONDS = 0.5
_MAX_TOP_LEVEL_BOXES = 1_000_000


def missing_end(path: Path, container: InputContainer, stream: av.VideoStream) -> str | None:
    """Say what is missing if a file is smaller than its own structure states. It needs no decoding."""
    size = path.stat().st_size
    with path.open("rb") as file:
        match family(container):
            case "mov":
                whole = _boxes_end(file, size) <= size and all(
                    entry.pos + entry.size <= size for each in container.streams for entry in each.index_entries[-1:]
                )
            case "matroska":
                whole = find_segment(file)[1] <= size
            case "avi":
                whole = _riff_end(file, size) <= size
            case "mxf":
                whole = _mxf_footer(file) < size
            case "mpegts":
                whole = _ends_on_a_packet(file, size)
            case "yuv4mpegpipe":
                whole = _y4m_remainder(file, size, stream) == 0
            case _:
                whole = True
    return None if whole else _describe_cut(path, stream.index)


def missing_time(container: InputContainer, end_seconds: float) -> str | None:
    """Say what is missing if a file's last packet, of any stream, ends well before the length that it declares."""
    declared = (container.duration or 0) / av.time_base
    if family(container) in _DECLARED_LENGTH and end_seconds < declared - _SLACK_SECONDS:
        return f"cut short: it ends at {end_seconds:.1f} s of a declared {declared:.1f} s"
    return None


def missing_samples(container: InputContainer, packets_read: Counter[int]) -> str | None:
    """Say what is missing from an MP4 file that was read to its end. One wrong offset in its index ends reading."""
    for stream in (*container.streams.video, *container.streams.audio) if family(container) == "mov" else ():
        listed = sum(entry.size > 0 for entry in stream.index_entries)
        if packets_read[stream.index] < listed:
            return f"damaged: only {packets_read[stream.index]} of {listed} {stream.type} packets can be read"
    return None


def _describe_cut(path: Path, index: int) -> str:
    with open_input(path) as container:
        stream, frames = container.streams[index], 0
        with suppress(av.FFmpegError):  # The cut itself.
            for packet in container.demux(stream):
                frames += packet.size > 0 and not packet.is_corrupt
        if stream.frames > frames:
            return f"cut short: it holds {frames} of {stream.frames} frames"
        held, declared = frames / float(stream.guessed_rate or 25), (container.duration or 0) / av.time_base
        if family(container) in _DECLARED_LENGTH and declared > held:
            return f"cut short: it holds about {held:.1f} s of a declared {declared:.1f} s"
        return f"cut short: its end is missing, after {frames} frames"


def _mxf_footer(file: BinaryIO) -> int:
    """Where the header partition says that the footer starts; 0 if it does not say."""
    head = file.read(128)
    length_bytes = 1 + (head[16] & 0x7F if head[16] & 0x80 else 0) if head.startswith(b"\x06\x0e\x2b\x34") else 128
    return int.from_bytes(head[16 + length_bytes :][24:32])


def _ends_on_a_packet(file: BinaryIO, size: int) -> bool:
    """Whether a transport stream's last two packets are whole. They have 188 bytes, or 4 more before or 16 after."""
    file.seek(max(0, size - 408))
    tail = file.read().rjust(408, b"\x47")
    return any(tail[-last] == tail[-last - stride] == 0x47 for last, stride in ((188, 188), (188, 192), (204, 204)))


def _boxes_end(file: BinaryIO, size: int) -> int:
    """Where the last top-level box of an MP4 file says that it ends. Stray bytes after the last box are no box."""
    at = 0
    for _ in range(_MAX_TOP_LEVEL_BOXES):
        file.seek(min(at, size))
        header = file.read(16)
        length = int.from_bytes(header[:4])
        length = int.from_bytes(header[8:]) if length == 1 else length
        if length < 8 or (at + length > size and header[4:8] not in (b"mdat", b"moof", b"moov")):
            break
        at += length
    return at


def _riff_end(file: BinaryIO, size: int) -> int:
    at = 0
    while at < size:
        file.seek(at)
        header = file.read(8)
        length = int.from_bytes(header[4:], "little")
        if header[:4] != b"RIFF" or length == 0xFFFFFFFF:
            break
        at += 8 + length
    return at


def _y4m_remainder(file: BinaryIO, size: int, stream: av.VideoStream) -> int:
    header, frame_header = file.readline(4096), file.readline(4096)
    parts = stream.codec_context.format.components if stream.codec_context.format else ()
    picture = sum(part.width * part.height * -(-part.bits // 8) for part in parts)
    return (size - len(header)) % (len(frame_header) + picture)
