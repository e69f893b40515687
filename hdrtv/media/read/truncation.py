"""Detecting that a file was cut short, which FFmpeg mostly takes for a normal end."""

import zlib
from collections import Counter, deque
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from hdrtv.media.container import DECODER_OPTIONS, family, open_input, video_codec
from hdrtv.media.pixels import planar, planes_of
from hdrtv.media.read.samples import some_frames
from hdrtv.media.syntax.matroska import find_segment

# These state their length in a header. For the others, FFmpeg measures what is there.
_DECLARED_LENGTH = ("matroska", "mxf", "flv", "asf", "avi")
_TAIL_BYTES = 4 << 20
_FILLERS = (b"\x55\x5a", b"\xa3\x9c", b"\x00\x00\x03")
_MAX_PACKETS_TO_A_KEYFRAME = 2000
_DV_FRAME_BYTES = (120_000, 144_000)  # At 60 Hz and at 50. Those of higher bit rates are multiples.
_SLACK_SECONDS = 0.5
_MAX_TOP_LEVEL_BOXES = 1_000_000


def missing_end(path: Path, container: InputContainer, stream: av.VideoStream) -> str | None:
    """Say what is missing if a file breaks off before its stated end, or inside a frame. It decodes little."""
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
                last = _last_transport_packets(file, size)
                whole = bool(last) and (_ends_in_stuffing(last, stream.id) or _last_frame_is_whole(path, stream))
            case "mpeg" | "h264" | "hevc" | "nut":
                whole = _last_frame_is_whole(path, stream)
            case "dv":
                whole = size % _DV_FRAME_BYTES[stream.guessed_rate in (25, 50)] == 0
            case "ogg":
                whole = _ends_on_a_page(file, size)
            case "gif":
                whole = _tail(file, size, 1) in (b";", b"\0")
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
    if family(container) != "mov":
        return None
    for stream in (*container.streams.video, *container.streams.audio):
        listed = sum(entry.size > 0 for entry in stream.index_entries)
        if packets_read[stream.index] < listed:
            return f"damaged: only {packets_read[stream.index]} of {listed} {stream.type} packets can be read"
    return None


def _describe_cut(path: Path, index: int) -> str:
    with open_input(path) as container:
        stream = container.streams[index]
        frames = 0
        with suppress(av.FFmpegError):  # The cut itself.
            for packet in container.demux(stream):
                frames += packet.size > 0 and not packet.is_corrupt
        if stream.frames > frames:
            return f"cut short: it holds {frames} of {stream.frames} frames"
        held = frames / float(stream.guessed_rate or 25)
        declared = (container.duration or 0) / av.time_base
        if family(container) in _DECLARED_LENGTH and declared > held:
            return f"cut short: it holds about {held:.1f} s of a declared {declared:.1f} s"
        return f"cut short: its end is missing, after {frames} frames"


def _mxf_footer(file: BinaryIO) -> int:
    """Where the header partition says that the footer starts; 0 if it does not say."""
    head = file.read(128)
    length_bytes = 1 + (head[16] & 0x7F if head[16] & 0x80 else 0) if head.startswith(b"\x06\x0e\x2b\x34") else 128
    return int.from_bytes(head[16 + length_bytes :][24:32])


def _tail(file: BinaryIO, size: int, count: int) -> bytes:
    file.seek(max(0, size - count))
    return file.read()


def _last_transport_packets(file: BinaryIO, size: int) -> list[bytes]:
    """Give the transport packets of a file's tail, latest first, or none if the last two are not whole.

    A packet has 188 bytes, and may have 4 more before it or 16 after it.
    """
    tail = _tail(file, size, _TAIL_BYTES).rjust(408, b"\x47")
    for last, stride in ((188, 188), (188, 192), (204, 204)):
        if tail[-last] == tail[-last - stride] == 0x47:
            return [tail[at : at + 188] for at in range(len(tail) - last, -1, -stride)]
    return []


def _ends_in_stuffing(latest_first: list[bytes], pid: int) -> bool:
    """Tell whether a stream's last transport packet is padded, as a frame's last one is unless the frame fills it."""
    own = (each for each in latest_first if int.from_bytes(each[1:3]) & 0x1FFF == pid and each[3] & 0x10)
    last = next(own, bytes(6))
    return bool(last[3] & 0x20) and (last[4] == 0 or last[5] == 0)


def _last_frame_is_whole(path: Path, stream: av.VideoStream) -> bool:
    """Tell whether the last frame of an H.264 or HEVC stream is complete. Other codecs always pass.

    These decoders read on past the end of a frame that breaks off, and report nothing.
    So the last frame is decoded with several kinds of bytes after it. Only a whole one gives the same picture.
    """
    context = stream.codec_context
    if context.name not in ("h264", "hevc"):
        return True
    keyframes = deque[bytes](maxlen=2)  # The frames that lead an open group need the group before.
    last = b""
    with open_input(path) as container, suppress(av.FFmpegError, IndexError):
        own = container.streams[stream.index]
        opening = (packet for packet in islice(container.demux(own), _MAX_PACKETS_TO_A_KEYFRAME) if packet.is_keyframe)
        last = bytes(next(opening, b""))
        is_key = True
        if (start := path.stat().st_size - _TAIL_BYTES) > 0:
            container.seek(start, unsupported_byte_offset=True)
        for packet in (each for each in container.demux(own) if each.size):
            if is_key:
                keyframes.append(last)
            last = bytes(packet)
            is_key = packet.is_keyframe
    first, *others = (_picture_checksums(context, [*keyframes, last + filler * 64]) for filler in _FILLERS)
    return all(each == first for each in others)


def _picture_checksums(context: av.VideoCodecContext, packets: list[bytes]) -> list[int]:
    """A checksum of each picture that comes of these packets, whatever they lack."""
    decoder = video_codec(context.name, "r")
    decoder.extradata = context.extradata
    decoder.thread_count = 1
    decoder.options = DECODER_OPTIONS | {"flags": "+output_corrupt", "flags2": "+showall", "ec": "0"}
    frames = some_frames([*map(av.Packet, packets), None], decoder)
    return [zlib.crc32(planes_of(planar(frame))[0].tobytes()) for frame in frames]


def _ends_on_a_page(file: BinaryIO, size: int) -> bool:
    tail = _tail(file, size, _TAIL_BYTES)
    page = tail[max(0, tail.rfind(b"OggS\0")) :].ljust(27, b"\xff")
    return len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])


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
    header = file.readline(4096)
    frame_header = file.readline(4096)
    parts = stream.codec_context.format.components if stream.codec_context.format else ()
    picture = sum(part.width * part.height * -(-part.bits // 8) for part in parts)
    return (size - len(header)) % (len(frame_header) + picture)
