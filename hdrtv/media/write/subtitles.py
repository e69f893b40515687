"""Text subtitles, rewritten for a container that cannot hold their own format. Only styling is lost."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby
from typing import Any, NamedTuple

import av
from av.container import OutputContainer

from hdrtv.media.container import fraction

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
    """Timed text cannot overlap, so cues that do are shown together for as long as they do."""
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
