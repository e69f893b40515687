"""Unpacking a sound track to PCM, and keeping PCM in time where a container can only count its samples."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import av
import av.filter
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from hdrtv.media.container import JOINABLE, family, fraction
from hdrtv.media.sound.decoding import Decoder, audio_context, is_gap_or_overlap

_PCM_BY_SAMPLE_FORMAT = {
    "u8": "pcm_s16le",
    "s16": "pcm_s16le",
    "s32": "pcm_s32le",
    "flt": "pcm_f32le",
    "dbl": "pcm_f64le",
}
_AT_MOST_24_BITS = ("pcm_s24", "pcm_bluray", "pcm_dvd", "pcm_lxf", "s302m", "truehd", "mlp")
_SILENCE = {"pcm_u8": b"\x80", "pcm_alaw": b"\xd5", "pcm_mulaw": b"\xff"}
_AAC_RATES = (96_000, 88_200, 64_000, 48_000, 44_100, 32_000, 24_000, 22_050, 16_000, 12_000, 11_025, 8000, 7350)
_AAC_LAYOUTS = {1: 1, 2: 2, 3: 3, 4: 4, 5: 5, 6: 6, 7: 11, 8: 7}  # The channel configuration, by channel count.


class Sound(NamedTuple):
    """An audio track's sample rate in Hz, and FFmpeg's name for its channel layout."""

    rate: int
    layout: str


def first_sample(packet: av.Packet, rate: int) -> int:
    """Give the time at which an audio packet starts, in samples at `rate`."""
    assert packet.pts is not None
    return round(packet.pts * fraction(packet.time_base) * rate)


def pcm_codec(stream: Stream) -> str | None:
    """Name the PCM codec that holds every decoded sample of this track exactly, if there is one."""
    context = stream.codec_context
    if not isinstance(context, av.AudioCodecContext) or not context.format:
        return None
    codec = _PCM_BY_SAMPLE_FORMAT.get(context.format.packed.name)
    return "pcm_s24le" if codec == "pcm_s32le" and _has_24_bits(context) else codec


def _has_24_bits(context: av.AudioCodecContext) -> bool:
    if context.name == "flac" and len(header := context.extradata or b"") >= 34:
        return (int.from_bytes(header[-34:][12:14]) >> 4 & 31) < 24  # STREAMINFO's bits per sample, less one.
    return context.name.startswith(_AT_MOST_24_BITS)


def missing_aac_configuration(stream: Stream) -> bytes | None:
    """Build the AudioSpecificConfig (ISO/IEC 14496-3) for bare AAC that lacks one, as in some fragmented MP4s.

    It describes only the core codec. Decoders find HE-AAC's extensions in the frames.
    """
    context = stream.codec_context
    if stream.type != "audio" or context.name != "aac" or context.extradata:
        return None
    assert isinstance(context, av.AudioCodecContext) and isinstance(stream.container, InputContainer)
    if family(stream.container) in JOINABLE:
        return None
    profile = context.profile or ""
    channels = context.layout.nb_channels
    rate = context.sample_rate // 2 if profile.startswith("HE-AAC") else context.sample_rate
    layout = _AAC_LAYOUTS.get(1 if profile == "HE-AACv2" else channels)
    if rate not in _AAC_RATES or not layout:
        return None
    return ((1 if profile == "Main" else 2) << 11 | _AAC_RATES.index(rate) << 7 | layout << 3).to_bytes(2)


def widest(sounds: set[Sound]) -> Sound:
    layouts = sorted(sound.layout for sound in sounds)
    return Sound(max(sound.rate for sound in sounds), max(layouts, key=lambda name: av.AudioLayout(name).nb_channels))


def add_pcm_stream(output: OutputContainer, source: Stream, sound: Sound | None) -> Stream:
    context = audio_context(source)
    stream = output.add_stream(pcm_codec(source) or "", sound.rate if sound else context.sample_rate)
    audio_context(stream).layout = sound.layout if sound else context.layout
    return stream


class Unpacker:
    """A converter from a track's packets to those of the PCM stream `target`."""

    def __init__(self, target: av.AudioStream) -> None:
        context = target.codec_context
        self._target = target
        self._rate = context.sample_rate
        self._decoder = Decoder(context.format, context.layout, self._rate)

    def packets(self, packet: av.Packet) -> list[av.Packet]:
        """Decode one packet to PCM packets, the first of which starts at its time."""
        position = first_sample(packet, self._rate)
        packets = []
        for frame in self._decoder.frames(packet):
            frame.pts = None
            frame.time_base = Fraction(1, self._rate)
            for encoded in self._target.encode(frame):
                packets.append(pcm_packet(bytes(encoded), position, frame.samples, self._target))
                position += frame.samples
        return packets


def pcm_packet(data: bytes, position: int, samples: int, target: Stream, rate: int | None = None) -> av.Packet:
    packet = av.Packet(data)
    packet.pts = packet.dts = position
    packet.duration = samples
    packet.time_base = Fraction(1, rate or audio_context(target).sample_rate)
    packet.is_keyframe = True
    packet.stream = target
    return packet


class Gapless:
    """A filter that fills gaps in PCM with silence and cuts overlaps, since MP4 and MOV give PCM no times."""

    def __init__(self, target: av.AudioStream) -> None:
        context = target.codec_context
        self._target = target
        name = context.codec.canonical_name
        self._rate = context.sample_rate
        self._silence = _SILENCE.get(name, b"\0")
        self._sample_bytes = context.layout.nb_channels * int("".join(filter(str.isdigit, name)) or 8) // 8
        self._position: int | None = None

    def packets(self, packet: av.Packet) -> Iterator[av.Packet]:
        data = bytes(packet)
        start = first_sample(packet, self._rate)
        position = start if self._position is None else self._position
        if is_gap_or_overlap(start, position, self._rate):
            data = data[max(0, position - start) * self._sample_bytes :]
            while (count := min(start - position, self._rate)) > 0:
                yield pcm_packet(self._silence * count * self._sample_bytes, position, count, self._target)
                position += count
        if count := len(data) // self._sample_bytes:
            yield pcm_packet(data, position, count, self._target)
        self._position = position + count
