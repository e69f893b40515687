"""Unpacking a sound track to PCM, and keeping PCM in time where a container can only count its samples."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
import av.filter
from av.container import OutputContainer

from hdrtv.media.container import JOINABLE, family, fraction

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
_AAC_LAYOUTS = {1: 1, 2: 2, 3: 3, 4: 4, 5: 5, 6: 6, 7: 11, 8: 7}  # By the number of channels.
MAX_JITTER = Fraction(1, 100)  # Seconds. Discs and coarse clocks misplace packets by up to half of this.


class Sound(NamedTuple):
    rate: int
    layout: str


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


def missing_aac_configuration(stream: Any) -> bytes | None:
    """The AudioSpecificConfig (ISO/IEC 14496-3) of bare AAC frames whose header lacks it, as in some fragmented MP4s.

    It names the core. Decoders find HE-AAC's extensions in the frames.
    """
    context = stream.codec_context
    if stream.type != "audio" or context.name != "aac" or context.extradata or family(stream.container) in JOINABLE:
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


def add_pcm_stream(output: OutputContainer, source: Any, sound: Sound | None) -> Any:
    context = source.codec_context
    stream: Any = output.add_stream(pcm_codec(source) or "", sound.rate if sound else context.sample_rate)
    stream.codec_context.layout = sound.layout if sound else context.layout
    return stream


class Decoder:
    """Decodes a track to one sample format, layout and rate, even if its own change part of the way through.

    Where it has fewer channels than the layout, each keeps its place and its level.
    """

    def __init__(self, format: Any, layout: Any, rate: int) -> None:
        self._wanted = format, layout, rate
        self._kind: object = None
        self._resampler: Any = None

    def frames(self, packet: Any) -> Iterator[Any]:
        for frame in packet.decode():
            if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._kind:
                self._kind, self._resampler = kind, av.AudioResampler(*self._wanted)
            frame.pts, frame.time_base = None, Fraction(1, frame.sample_rate)
            yield from self._resampler.resample(frame)


class Unpacker:
    """Decodes a track for a PCM stream."""

    def __init__(self, target: Any) -> None:
        context = target.codec_context
        self._target = target
        self._rate = context.sample_rate
        self._decoder = Decoder(context.format, context.layout, self._rate)

    def packets(self, packet: Any) -> list[Any]:
        """The PCM of one packet, from its time on."""
        position = round(packet.pts * fraction(packet.time_base) * self._rate)
        packets = []
        for frame in self._decoder.frames(packet):
            frame.pts = None
            frame.time_base = Fraction(1, self._rate)
            for encoded in self._target.encode(frame):
                packets.append(pcm_packet(bytes(encoded), position, frame.samples, self._target))
                position += frame.samples
        return packets


def pcm_packet(data: bytes, position: int, samples: int, target: Any, rate: int | None = None) -> Any:
    packet: Any = av.Packet(data)
    packet.pts = packet.dts = position
    packet.duration = samples
    packet.time_base = Fraction(1, rate or target.codec_context.sample_rate)
    packet.is_keyframe = True
    packet.stream = target
    return packet


class Gapless:
    """MP4 and MOV give PCM no times. So a gap in it is filled with silence, and an overlap is cut."""

    def __init__(self, target: Any) -> None:
        context = target.codec_context
        self._target = target
        name = context.codec.canonical_name
        self._rate = context.sample_rate
        self._silence = _SILENCE.get(name, b"\0")
        self._sample_bytes = context.layout.nb_channels * int("".join(filter(str.isdigit, name)) or 8) // 8
        self._position: int | None = None

    def packets(self, packet: Any) -> Iterator[Any]:
        data = bytes(packet)
        start = round(packet.pts * fraction(packet.time_base) * self._rate)
        position = start if self._position is None else self._position
        if abs(start - position) > MAX_JITTER * self._rate:
            data = data[max(0, position - start) * self._sample_bytes :]
            while (count := min(start - position, self._rate)) > 0:
                yield pcm_packet(self._silence * count * self._sample_bytes, position, count, self._target)
                position += count
        if count := len(data) // self._sample_bytes:
            yield pcm_packet(data, position, count, self._target)
        self._position = position + count
