"""Adding the output stream that carries one of a source's tracks, and asking a container whether it holds one."""

import io
from dataclasses import dataclass
from enum import Enum, auto

import av
from av.container import OutputContainer
from av.stream import Stream

from hdrtv.media.container import open_output
from hdrtv.media.sound.decoding import audio_context
from hdrtv.media.write.sound import Sound, add_pcm_stream, missing_aac_configuration
from hdrtv.media.write.subtitles import Cue, add_text_stream

COVER_TYPES = {"mjpeg": "jpeg", "png": "png"}
_STALE_TAGS = (
    "bps",
    "duration",
    "number_of_",
    "_statistics_",
    "encoder",
    "timecode",
    "handler_name",
    "vendor_id",
    "alpha_mode",
    "stereo_mode",
    "data_type",
)


class Carry(Enum):
    """The ways in which a track can reach the output."""

    COPY = auto()
    PCM = auto()
    STUDIO = auto()  # As 24-bit PCM at 48 kHz, by `StudioSound`.
    MIX = auto()  # As a part of a mix, by `EncodedSound`.
    TEXT = auto()
    ATTACH = auto()  # Cover art, as a Matroska attachment.
    EMBED = auto()  # A caption track, inside the video.
    VERBATIM = auto()  # In a coding that FFmpeg does not know. It goes under another's name, which is then put right.


@dataclass(frozen=True)
class Track:
    """How the source's stream `index` reaches the output. Each page of teletext subtitles becomes a track."""

    index: int
    carry: Carry
    sound: Sound | None = None  # What PCM must hold, if the track changes as it goes.
    cues: tuple[Cue, ...] | None = None  # The cues of a teletext page.
    language: str | None = None  # The language of a teletext page.


def add_track(output: OutputContainer, muxer: str, stream: Stream, track: Track) -> Stream:
    """Add the output stream for a track, with its name, language and flags."""
    if track.carry is Carry.COPY:
        target = output.add_stream_from_template(stream, opaque=True)
        if configuration := missing_aac_configuration(stream):
            target.codec_context.extradata = configuration
    elif track.carry is Carry.PCM:
        target = add_pcm_stream(output, stream, track.sound)
    elif stream.type == "audio":
        assert stream.time_base is not None
        target = output.add_stream("alac", stream.time_base.denominator)
    else:
        target = add_text_stream(output, muxer)
    if muxer == "mp4" and is_unlabelled_pcm(target):  # FFmpeg insists on labels there. They are taken out again.
        audio_context(target).layout = hex((1 << audio_context(target).layout.nb_channels) - 1)
    copy_labels(stream, target, muxer)
    if track.cues is not None:
        target.metadata["language"] = track.language or "und"
    return target


def copy_labels(stream: Stream, target: Stream, muxer: str) -> None:
    tags = {key: value for key, value in stream.metadata.items() if not key.lower().startswith(_STALE_TAGS)}
    if "name" in tags:  # What FFmpeg calls a title that it read from MP4.
        tags.setdefault("title", tags.pop("name"))
    if muxer == "matroska" and (label := channel_label(stream)):  # Matroska has no element for it.
        tags = (
            ({"title": label} if audio_context(stream).layout.nb_channels == 1 else {})
            | tags
            | {"CHANNEL_LAYOUT": audio_context(stream).layout.name}
        )
    if muxer in ("mp4", "mov") and "title" in tags:
        tags["handler_name"] = tags["title"]  # Where most players look for it.
    target.metadata.update(tags)
    target.disposition = stream.disposition


def channel_label(stream: Stream) -> str | None:
    """Name the speakers of a PCM track, such as LFE or 5.1, unless it is plain mono, stereo or unlabelled.

    Other codings name their speakers themselves.
    """
    context = stream.codec_context
    if stream.type != "audio" or context is None or not context.name.startswith(("pcm_", "s302m")):
        return None
    name = audio_context(stream).layout.name
    if name in ("mono", "stereo") or name.endswith(" channels"):
        return None
    return name.partition("(")[2].rstrip(")") if " channels (" in name else name


def is_unlabelled_pcm(stream: Stream) -> bool:
    context = stream.codec_context
    return bool(context and context.name.startswith("pcm_") and audio_context(stream).layout.name.endswith(" channels"))


def holds(muxer: str, stream: Stream, carry: Carry) -> bool:
    """Tell whether a container can hold a track, by writing a header, since some codecs are refused only then."""
    try:
        with open_output(io.BytesIO(), muxer) as trial:
            target = add_track(trial, muxer, stream, Track(stream.index, carry))
            trial.start_encoding()
            if stream.type == "audio" and target.codec_context.name.startswith("pcm_"):  # Its labels are written last.
                packet = av.Packet(bytes(24 * audio_context(target).layout.nb_channels))
                packet.pts = packet.dts = 0
                packet.stream = target
                assert target.time_base is not None
                packet.time_base = target.time_base
                trial.mux(packet)
    except (ValueError, OSError):
        return False
    return True


def cover_attachment(stream: Stream) -> tuple[str, str]:
    """Give the file name and the MIME type under which to attach cover art."""
    kind = COVER_TYPES[stream.codec_context.name]
    return stream.metadata.get("filename", f"cover.{kind.replace('jpeg', 'jpg')}"), f"image/{kind}"
