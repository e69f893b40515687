"""Encoding a source's mixes: choosing them before the job, and adding their streams and packets to the output."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from hdrtv.errors import SettingError
from hdrtv.media.container import open_output
from hdrtv.media.read.demux import seek_before
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.sound.aligning import Aligner
from hdrtv.media.sound.decoding import RATE, audio_context, audio_frame
from hdrtv.media.sound.loudness import levelled
from hdrtv.media.sound.mixes import LAYOUTS, Input, Mix, Mixes, find_mixes
from hdrtv.media.write.census import Source
from hdrtv.media.write.containers import Container
from hdrtv.media.write.streams import copy_labels
from hdrtv.media.write.studio_sound import StudioSound
from hdrtv.media.write.window import Window
from hdrtv.notices import Notice, NoticeKind, Notify
from hdrtv.options import OutputOptions, parse_audio_bitrate

_ENCODERS = {"aac": "aac", "ac3": "ac3", "eac3": "eac3", "opus": "libopus", "pcm": "pcm_s24le"}
_NAMES = {"aac": "AAC", "ac3": "AC-3", "eac3": "E-AC-3", "opus": "Opus", "pcm": "24-bit PCM"}
# The usual rates in kbit/s, for each of LAYOUTS in turn. FFmpeg's Dolby encoders stop at 5.1.
_KILOBITS = {"aac": (96, 192, 448, 640), "ac3": (96, 192, 448), "eac3": (96, 192, 640), "opus": (64, 128, 320, 448)}


@dataclass(frozen=True)
class SoundPlan:
    sound: Mixes
    codec: str
    bitrate: int | None
    loudness: float | None


def plan_sound(
    streams: Sequence[Stream],
    layouts: Mapping[int, str],
    info: VideoInfo,
    container: Container,
    options: OutputOptions,
    notify: Notify,
) -> SoundPlan:
    """Group the streams into mixes, and refuse what cannot be encoded. `layouts` overrules some streams' own."""
    codec = options.audio
    if codec not in container.sound_codecs:
        raise SettingError(f"this container holds --audio {', '.join(container.sound_codecs)}, and not {codec}")
    inputs = [Input(each.index, layouts.get(each.index) or audio_context(each).layout.name) for each in streams]
    found = find_mixes(streams, inputs, options.audio_layouts, info.path)
    mixes: list[Mix] = []
    for mix in found.mixes:
        is_surround = len(LAYOUTS[mix.layout]) > 2
        mixes += [mix, mix.downmixed()] if is_surround and options.audio_downmix else [mix]
    plan = SoundPlan(
        found._replace(mixes=tuple(mixes)), codec, parse_audio_bitrate(options.audio_bitrate), options.loudness
    )
    for mix in mixes:
        _check_encoder(plan, mix, info)
        notify(Notice(NoticeKind.CHANGED, f"encoded {mix.name} as {_NAMES[codec]}"))
    return plan


def with_levels(plan: SoundPlan, info: VideoInfo, has_late_tracks: bool, notify: Notify) -> SoundPlan:
    """Measure the mixes and set their gains, if --loudness or a downmix calls for it."""
    if plan.loudness is None and not any(mix.is_downmix for mix in plan.sound.mixes):
        return plan
    with closing(Source(info, has_late_tracks)) as source:
        start, stop = info.window
        aligner = Aligner(plan.sound.inputs, info, start or info.start_seconds, stop)
        blocks = aligner.blocks_of(input_packets(plan.sound, source, start))
        sound = levelled(plan.sound, blocks, plan.loudness, info.path, notify)
    return SoundPlan(sound, plan.codec, plan.bitrate, plan.loudness)


def input_packets(sound: Mixes, source: Source, start: Fraction | None) -> Iterator[av.Packet]:
    if start is not None:
        seek_before(source.container, start)
    return source.packets({each.track for each in sound.inputs})


def _check_encoder(plan: SoundPlan, mix: Mix, info: VideoInfo) -> None:
    if plan.codec == "pcm":
        return
    if list(LAYOUTS).index(mix.layout) >= len(_KILOBITS[plan.codec]):
        raise SettingError(f"--audio {plan.codec} holds up to 5.1, and not {mix.name} of {info.path}; use aac or opus")
    try:
        with open_output(io.BytesIO(), "matroska") as trial:
            _add_stream(trial, plan, mix).codec_context.open()
    except (OSError, ValueError) as error:
        rate = f"{(plan.bitrate or 0) / 1000:g}k"
        raise SettingError(f"--audio {plan.codec} cannot encode {mix.layout} at --audio-bitrate {rate}") from error


def _add_stream(output: OutputContainer, plan: SoundPlan, mix: Mix) -> av.AudioStream:
    stream = output.add_stream(_ENCODERS[plan.codec], RATE, layout=mix.layout)
    assert isinstance(stream, av.AudioStream)
    context = stream.codec_context
    if plan.codec != "pcm":
        context.bit_rate = plan.bitrate or 1000 * _KILOBITS[plan.codec][list(LAYOUTS).index(mix.layout)]
    if plan.codec == "opus":
        context.format = "flt"
    if plan.codec in ("ac3", "eac3") and plan.loudness is not None:  # Receivers set their own level by it.
        context.options = {"dialnorm": str(max(-31, round(plan.loudness)))}
    return stream


class EncodedSound:
    """The planned mixes, whose streams are added to `output` as this is made. Packets are on the source's clock."""

    def __init__(
        self,
        plan: SoundPlan,
        source: InputContainer,
        info: VideoInfo,
        window: Window,
        output: OutputContainer,
        is_studio: bool,
    ) -> None:
        """With `is_studio`, PCM is laid out as `StudioSound`."""
        self._mixes = plan.sound.mixes
        self.aligner = Aligner(plan.sound.inputs, info, window.origin, window.stop)
        self._position = self.aligner.position
        self.sinks: list[av.AudioStream | StudioSound] = []
        self.targets: list[tuple[Mix, Stream]] = []
        for mix in self._mixes:
            is_laid_out = is_studio and plan.codec == "pcm"
            layout = av.AudioLayout(mix.layout)
            sink = (
                StudioSound(output, layout, window.origin, window.exact_end)
                if is_laid_out
                else _add_stream(output, plan, mix)
            )
            self.sinks.append(sink)
            self.targets += [(mix, target) for target in (sink.targets if isinstance(sink, StudioSound) else [sink])]
        defaults = {each.index for each in source.streams.audio if each.disposition & Disposition.default}
        default = next((mix for mix in self._mixes if defaults & set(mix.tracks)), self._mixes[0])
        for mix, target in self.targets:
            _label(target, mix, source.streams[mix.tracks[0]], output.format.name, mix is default)

    def packets(self, blocks: Iterable[np.ndarray]) -> Iterator[av.Packet]:
        """Encode the next blocks from the aligner. A packet's time allows for its encoder's delay."""
        for block in blocks:
            for mix, sink in zip(self._mixes, self.sinks, strict=True):
                samples = block @ mix.matrix
                if isinstance(sink, StudioSound):
                    whole = np.rint(samples * 2**23).clip(-(2**23), 2**23 - 1).astype(np.int32)
                    yield from sink.placed(whole << 8, self._position)
                else:
                    yield from sink.encode(audio_frame(samples, mix.layout, self._position))
            self._position += len(block)

    def last_packets(self) -> Iterator[av.Packet]:
        yield from self.packets(self.aligner.finish())
        for sink in self.sinks:
            yield from sink.closing_silence() if isinstance(sink, StudioSound) else sink.encode(None)


def _label(target: Stream, mix: Mix, first: Stream, muxer: str, is_default: bool) -> None:
    """Give a mix its first track's language and flags. A name that was one channel's, such as Left, is dropped."""
    copy_labels(first, target, muxer)
    is_renamed = (
        len(mix.tracks) > 1 or mix.is_downmix or audio_context(first).layout.nb_channels != len(LAYOUTS[mix.layout])
    )
    for key in {"CHANNEL_LAYOUT", *(("title", "handler_name") if is_renamed else ())} & target.metadata.keys():
        del target.metadata[key]
    if muxer == "matroska" and target.codec_context.name.startswith("pcm_") and len(LAYOUTS[mix.layout]) > 2:
        target.metadata["CHANNEL_LAYOUT"] = mix.layout
    target.disposition = first.disposition & ~Disposition.default | Disposition(Disposition.default * is_default)
