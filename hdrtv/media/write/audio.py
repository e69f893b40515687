"""Audio unpacked to plain PCM for a container that cannot hold its own format."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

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
    """One packet's samples, at that packet's time."""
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
