"""Rewriting text subtitles as SRT or as timed text. They lose their styling, and none of their words."""

import html
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple

import av
from av.container import OutputContainer
from av.stream import Stream

from hdrtv.media.container import fraction

TIME_BASE = Fraction(1, 1000)
OPEN_CUE_MILLISECONDS = 5000  # How long a cue with no end of its own may stay.

# What FFmpeg's timed-text encoder needs in order to describe the track: white text, centred at the bottom.
_STYLE = b"""[Script Info]
ScriptType: v4.00+
PlayResX: 384
PlayResY: 288

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, BackColour, Alignment
Style: Default,Arial,16,&Hffffff,&Hff000000,2
"""
_SRT_MARKUP = re.compile(r"</?[bius]>|</?font(\s+(color|face|size)\s*=[^<>]*)?>|\{\\[^{}]*\}", re.IGNORECASE)
_VTT_MARKUP = re.compile(r"</?([bciuv]|lang|ruby|rt)([.\s][^<>]*)?>(?<!\s>)|<[\d:.]+>")
_ASS_MARKUP = re.compile(r"(?<!\\)\{[^{}]*\}")
_LIKE_MARKUP = re.compile(r"<(?=[^<>]*>)|\{(?=\\)")
_WORD_JOINER = "\u2060"


class Cue(NamedTuple):
    start: int  # Milliseconds.
    end: int
    text: str


def add_text_stream(output: OutputContainer, muxer: str) -> Stream:
    if muxer == "matroska":
        return output.add_mux_stream("subrip")
    stream = output.add_stream("mov_text")
    stream.codec_context.subtitle_header = _STYLE
    stream.codec_context.time_base = stream.time_base = TIME_BASE
    return stream


def read_cue(packet: av.Packet, coding: str) -> Cue | None:
    """Read a subtitle packet's words and times, or give None if it has no words.

    The usual codings are parsed here, as FFmpeg's decoders take anything in braces or angle brackets for styling.
    """
    data = bytes(packet)
    match coding:
        case "mov_text":
            data = data[2 : 2 + int.from_bytes(data[:2])]
            text = data.decode("utf-16" if data[:2] in (b"\xfe\xff", b"\xff\xfe") else "utf-8")
        case "subrip" | "text":
            text = _SRT_MARKUP.sub("", data.decode()).replace("\\N", "\n")
        case "webvtt":
            text = html.unescape(_VTT_MARKUP.sub("", data.decode()))
        case "ass":
            text = _ASS_MARKUP.sub("", data.decode().split(",", 8)[-1])
            text = re.sub(
                r"\\[Nnh{}]", lambda code: {"N": "\n", "n": " ", "h": "\xa0"}.get(code[0][1], code[0][1]), text
            )
        case _:
            text = b"\n".join(part.dialogue for part in packet.stream.codec_context.decode2(packet) or ()).decode()
    if not (text := text.replace("\r\n", "\n").strip("\0 \n")):
        return None
    assert packet.pts is not None
    scale = fraction(packet.time_base) / TIME_BASE
    return Cue(round(packet.pts * scale), round((packet.pts + (packet.duration or 0)) * scale), text)


def cue_packets(cues: Iterable[Cue], muxer: str) -> Iterator[av.Packet]:
    ordered = sorted(cues, key=lambda cue: cue.start)
    for index, cue in enumerate(ordered):
        if cue.end <= cue.start:
            later = [each.start for each in ordered[index + 1 : index + 9] if each.start > cue.start]
            ordered[index] = cue._replace(end=min([cue.start + OPEN_CUE_MILLISECONDS, *later]))
    for cue in ordered if muxer == "matroska" else _one_at_a_time(ordered):
        # SRT has no escapes. An invisible character keeps players from hiding words that look like a tag.
        text = _LIKE_MARKUP.sub(rf"\g<0>{_WORD_JOINER}", cue.text) if muxer == "matroska" else cue.text
        data = text.encode()[:0xFFFF].decode(errors="ignore").encode()
        packet = av.Packet(data if muxer == "matroska" else len(data).to_bytes(2) + data)
        packet.pts = packet.dts = cue.start
        packet.duration = cue.end - cue.start
        packet.time_base = TIME_BASE
        packet.is_keyframe = True
        yield packet


def _one_at_a_time(cues: list[Cue]) -> Iterator[Cue]:
    """Split overlapping cues, which timed text forbids, into consecutive ones that show their texts together."""
    edges = sorted((time, index) for index, cue in enumerate(cues) for time in (cue.start, cue.end))
    showing: dict[int, str] = {}
    since = 0
    for time, changes in groupby(edges, lambda edge: edge[0]):
        if showing:
            yield Cue(since, time, "\n".join(showing.values()))
        for _, index in changes:
            if showing.pop(index, None) is None:
                showing[index] = cues[index].text
        since = time
