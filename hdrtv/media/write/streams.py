"""Adding the output stream that carries one of a source's tracks, and asking a container whether it holds one."""

import io
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import av
from av.container import OutputContainer

from hdrtv.media.container import open_output
from hdrtv.media.write.sound import Sound, add_pcm_stream, missing_aac_configuration
from hdrtv.media.write.subtitles import Cue, add_text_stream

COVER_TYPES = {"mjpeg": "jpeg", "png": "png"}
_STALE_TAGS: tuple[str, ...] = (
    "bps",
    "duration",
    "number_of_",
    "_statistics_",
    "encoder",
    "timecode",
    "handler_name",
    "vendor_id",
)
_STALE_TAGS += ("alpha_mode", "stereo_mode", "data_type")


class Carry(Enum):
    COPY = auto()
    PCM = auto()
    STUDIO = auto()  # As `StudioSound`.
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
    cues: tuple[Cue, ...] | None = None  # Those of a teletext page, and then its language.
    language: str | None = None


def add_track(output: OutputContainer, muxer: str, stream: Any, track: Track) -> Any:
    """Add the output stream for a track, with its name, language and flags."""
    if track.carry is Carry.COPY:
        target = output.add_stream_from_template(stream, opaque=True)
        if configuration := missing_aac_configuration(stream):
            target.codec_context.extradata = configuration
    elif track.carry is Carry.PCM:
        target = add_pcm_stream(output, stream, track.sound)
    elif stream.type == "audio":
        target = output.add_stream("alac", stream.time_base.denominator)
    else:
        target = add_text_stream(output, muxer)
    if muxer == "mp4" and is_unlabelled_pcm(target):  # FFmpeg insists on labels there. They are taken out again.
        target.codec_context.layout = hex((1 << target.codec_context.layout.nb_channels) - 1)
    copy_labels(stream, target, muxer)
    if track.cues is not None:
        target.metadata["language"] = track.language or "und"
    return target


def copy_labels(stream: Any, target: Any, muxer: str) -> None:
    tags = {key: value for key, value in stream.metadata.items() if not key.lower().startswith(_STALE_TAGS)}
    if "name" in tags:  # What FFmpeg calls a title that it read from MP4.
        tags.setdefault("title", tags.pop("name"))
    if muxer == "matroska" and (label := channel_label(stream)):  # Matroska has no element for it.
        tags = (
            ({"title": label} if stream.codec_context.layout.nb_channels == 1 else {})
            | tags
            | {"CHANNEL_LAYOUT": stream.codec_context.layout.name}
        )
    if muxer in ("mp4", "mov") and "title" in tags:
        tags["handler_name"] = tags["title"]  # Where most players look for it.
    target.metadata.update(tags)
    target.disposition = stream.disposition


def channel_label(stream: Any) -> str | None:
    """The speakers of a track that is not plain mono or stereo, such as LFE or 5.1, unless its coding names them."""
    context = stream.codec_context
    if stream.type != "audio" or context is None or not context.name.startswith(("pcm_", "s302m")):
        return None
    name = context.layout.name
    if name in ("mono", "stereo") or name.endswith(" channels"):
        return None
    return name.partition("(")[2].rstrip(")") if " channels (" in name else name


def is_unlabelled_pcm(stream: Any) -> bool:
    context = stream.codec_context
    return bool(context and context.name.startswith("pcm_") and context.layout.name.endswith(" channels"))


def holds(muxer: str, stream: Any, carry: Carry) -> bool:
    """Tell whether a container can hold a track, by writing a header, since some codecs are refused only then."""
    try:
        with open_output(io.BytesIO(), muxer) as trial:
            target = add_track(trial, muxer, stream, Track(stream.index, carry))
            trial.start_encoding()
            if stream.type == "audio" and target.codec_context.name.startswith("pcm_"):  # Its labels are written last.
                packet: Any = av.Packet(bytes(24 * target.codec_context.layout.nb_channels))
                packet.pts = packet.dts = 0
                packet.stream = target
                packet.time_base = target.time_base
                trial.mux(packet)
    except (ValueError, OSError):
        return False
    return True


def cover_attachment(stream: Any) -> tuple[str, str]:
    """Give the file name and the MIME type under which to attach cover art."""
    kind = COVER_TYPES[stream.codec_context.name]
    return stream.metadata.get("filename", f"cover.{kind.replace('jpeg', 'jpg')}"), f"image/{kind}"
