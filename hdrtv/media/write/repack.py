"""Rewriting a track for a container that cannot hold its own format.

Audio is unpacked to PCM. Text subtitles become SRT or timed text, and lose only their styling. CEA-608 and 708
captions move into the video, as triplets of bytes beside each frame (ATSC A/53, part 4).
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import groupby
from typing import Any, NamedTuple

import av
from av.container import OutputContainer

from hdrtv.media.container import fraction

_PCM_BY_SAMPLE_FORMAT = {
    "u8": "pcm_s16le",
    "s16": "pcm_s16le",
    "s32": "pcm_s32le",
    "flt": "pcm_f32le",
    "dbl": "pcm_f64le",
}
_AT_MOST_24_BITS = ("pcm_s24", "pcm_bluray", "pcm_dvd", "pcm_lxf", "s302m", "truehd", "mlp")
TIME_BASE = Fraction(1, 1000)

# What FFmpeg's timed-text encoder needs in order to describe the track: white text, centred at the bottom.
_STYLE = b"""[Script Info]
ScriptType: v4.00+
PlayResX: 384
PlayResY: 288

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, BackColour, Alignment
Style: Default,Arial,16,&Hffffff,&Hff000000,2
"""
_MAX_TRIPLETS = 31
_PAIR_SECONDS = Fraction(1001, 30000)  # Line 21 carries one pair of bytes in each field.


def pcm_codec(stream: Any) -> str | None:
    """The PCM format that holds every decoded sample of this track exactly."""
    context = stream.codec_context
    if context is None or not context.format:
        return None
    codec = _PCM_BY_SAMPLE_FORMAT.get(context.format.packed.name)
    return "pcm_s24le" if codec == "pcm_s32le" and _has_24_bits(context) else codec


def _has_24_bits(context: Any) -> bool:
    if context.name == "flac" and len(header := context.extradata or b"") >= 34:
        return (int.from_bytes(header[-34:][12:14]) >> 4 & 31) < 24  # STREAMINFO's bits per sample, less one.
    return context.name.startswith(_AT_MOST_24_BITS)


def add_pcm_stream(output: OutputContainer, source: Any) -> Any:
    context = source.codec_context
    stream: Any = output.add_stream(pcm_codec(source) or "", context.sample_rate)
    stream.codec_context.layout = context.layout
    return stream


def pcm_packets(packet: Any, target: Any) -> Iterator[Any]:
    """Decode one audio packet into PCM packets that start at its time."""
    rate = target.codec_context.sample_rate
    position = round(packet.pts * fraction(packet.time_base) * rate)
    for frame in packet.decode():
        frame.pts, frame.time_base = None, Fraction(1, rate)
        for encoded in target.encode(frame):
            unpacked: Any = av.Packet(bytes(encoded))
            unpacked.pts = unpacked.dts = position
            unpacked.duration, unpacked.time_base, unpacked.is_keyframe = encoded.duration, Fraction(1, rate), True
            position += encoded.duration
            yield unpacked


class Cue(NamedTuple):
    start: int  # Milliseconds.
    end: int
    text: bytes


def is_text(stream: Any) -> bool:
    context = stream.codec_context
    return context is not None and context.codec.text_sub and context.name != "cc_dec"


def add_text_stream(output: OutputContainer, muxer: str) -> Any:
    if muxer == "matroska":
        return output.add_mux_stream("subrip")
    stream: Any = output.add_stream("mov_text")
    stream.codec_context.subtitle_header = _STYLE
    stream.codec_context.time_base = stream.time_base = TIME_BASE
    return stream


def read_cue(packet: Any) -> Cue | None:
    parts = packet.stream.codec_context.decode2(packet) or ()
    text = b"\n".join(part.dialogue for part in parts).strip()
    if not text or packet.pts is None:
        return None
    scale = fraction(packet.time_base) / TIME_BASE
    return Cue(round(packet.pts * scale), round((packet.pts + (packet.duration or 0)) * scale), text)


def cue_packets(cues: Iterable[Cue], muxer: str) -> Iterator[Any]:
    for cue in sorted(cues) if muxer == "matroska" else _one_at_a_time(list(cues)):
        text = cue.text[:0xFFFF]
        packet: Any = av.Packet(text if muxer == "matroska" else len(text).to_bytes(2) + text)
        packet.pts = packet.dts = cue.start
        packet.duration, packet.time_base, packet.is_keyframe = cue.end - cue.start, TIME_BASE, True
        yield packet


def _one_at_a_time(cues: list[Cue]) -> Iterator[Cue]:
    """Split overlapping cues, which timed text forbids, into consecutive ones that show their texts together."""
    edges = sorted((time, index) for index, cue in enumerate(cues) for time in (cue.start, max(cue.end, cue.start + 1)))
    showing: dict[int, bytes] = {}
    since = 0
    for time, changes in groupby(edges, lambda edge: edge[0]):
        if showing:
            yield Cue(since, time, b"\n".join(showing.values()))
        for _, index in changes:
            if showing.pop(index, None) is None:
                showing[index] = cues[index].text
        since = time


def user_data(triplets: bytes) -> Iterator[bytes]:
    """The ITU-T T.35 payloads that hold one frame's captions."""
    for start in range(0, len(triplets), 3 * _MAX_TRIPLETS):
        part = triplets[start : start + 3 * _MAX_TRIPLETS]
        yield b"\xb5\x00\x31GA94\x03" + bytes([0x40 | len(part) // 3, 0xFF]) + part + b"\xff"


def spread_over_frames(packets: Iterable[Any], times: Sequence[int], time_base: Fraction) -> dict[int, bytes]:
    """A QuickTime caption track's triplets by frame number, at the pace of line 21. `times` is a `Segment`'s."""
    frames: dict[int, bytes] = defaultdict(bytes)
    free_from: dict[int, Fraction] = {}
    for packet in packets:
        data, sent = bytes(packet), packet.pts * fraction(packet.time_base)
        for triplet in (data[at : at + 3] for at in range(0, len(data) - 2, 3)):
            field = triplet[0] & 1
            due = max(sent, free_from.get(field, sent))
            free_from[field] = due + _PAIR_SECONDS
            ticks = (due - _PAIR_SECONDS / 4) / time_base
            if times[0] - _PAIR_SECONDS / time_base <= ticks < times[-1]:
                frames[min(bisect_left(times, ticks), len(times) - 2)] += triplet
    return frames
