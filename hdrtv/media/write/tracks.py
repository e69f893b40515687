"""Deciding, before any encoding, how each of a source's other tracks reaches the output."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from av.container import OutputContainer
from av.stream import Disposition

from hdrtv.errors import OutputError, SettingError
from hdrtv.media.container import open_input, open_output
from hdrtv.media.read.source import VideoInfo
from hdrtv.media.write.repack import add_pcm_stream, add_text_stream, is_text, pcm_codec
from hdrtv.notices import Notice, NoticeKind

MUXERS = {".mkv": "matroska", ".mp4": "mp4", ".mov": "mov"}
_STALE_TAGS = ("bps", "duration", "number_of_", "_statistics_", "encoder", "timecode", "handler_name", "vendor_id")
_COVER_TYPES = {"mjpeg": "jpeg", "png": "png"}


class Carry(Enum):
    COPY = auto()
    PCM = auto()
    TEXT = auto()
    ATTACH = auto()  # Cover art, as a Matroska attachment.
    EMBED = auto()  # A caption track, inside the video.


@dataclass(frozen=True)
class TrackPlan:
    muxer: str
    carried: dict[int, Carry]
    keeps_captions: bool  # Those inside the source's video.
    caption_refusal: str | None  # What to say should any turn up, if the codec has no place for them.
    notices: tuple[Notice, ...]


def plan_tracks(info: VideoInfo, destination: Path, codec: str, drop: Collection[str]) -> TrackPlan:
    """Plan each track. Audio, subtitles or captions that cannot be kept stop the job, unless `drop` names them."""
    muxer, notices = MUXERS[destination.suffix.lower()], []
    carried: dict[int, Carry] = {}
    refusal = f"{codec} cannot hold the captions inside {info.path}; use --codec hevc, or pass --drop captions"
    if info.has_captions and "captions" in drop:
        notices.append(Notice(NoticeKind.LEFT_OUT, "dropped the captions inside the video, as asked"))
    elif info.has_captions and codec != "hevc":
        raise OutputError(refusal)
    if info.is_one_file:
        with open_input(info.path) as source:
            others = [stream for stream in source.streams if stream.index != info.stream_index]
            if unknown := {name for name in drop if name.isdigit()} - {str(stream.index) for stream in others}:
                raise SettingError(f"--drop {min(unknown)} names none of the other tracks of {info.path}")
            for stream in others:
                kind, track = _kind(stream), _describe(stream)
                can_embed = codec == "hevc" and not info.has_captions and Carry.EMBED not in carried.values()
                if kind in drop or str(stream.index) in drop:
                    notices.append(Notice(NoticeKind.LEFT_OUT, f"dropped {track}, as asked"))
                elif carry := _way_into(muxer, stream, can_embed):
                    carried[stream.index] = carry
                    notices += (Notice(NoticeKind.CHANGED, text) for text in _changes(carry, stream, muxer))
                elif kind in ("audio", "subtitles", "captions"):
                    able = [suffix for suffix, other in MUXERS.items() if _way_into(other, stream, False)]
                    advice = f"write {' or '.join(able)}, or " if able else ""
                    raise OutputError(
                        f"{destination} cannot hold {track} of {info.path}; {advice}pass --drop {stream.index}"
                    )
                elif not _is_rebuilt(stream, bool(source.chapters())):
                    notices.append(
                        Notice(
                            NoticeKind.LEFT_OUT,
                            f"left out {track}, which cannot travel in {destination.suffix.lower()}",
                        )
                    )
    wanted = "captions" not in drop
    return TrackPlan(muxer, carried, wanted, refusal if wanted and codec != "hevc" else None, tuple(notices))


def add_track(output: OutputContainer, muxer: str, stream: Any, carry: Carry) -> Any:
    """Add the output stream for a track that is copied or converted, with its name, language and flags."""
    if carry is Carry.COPY:
        target = output.add_stream_from_template(stream, opaque=True)
    else:
        target = add_pcm_stream(output, stream) if carry is Carry.PCM else add_text_stream(output, muxer)
    copy_labels(stream, target, muxer)
    return target


def copy_labels(stream: Any, target: Any, muxer: str) -> None:
    tags = {key: value for key, value in stream.metadata.items() if not key.lower().startswith(_STALE_TAGS)}
    if "name" in tags:  # What FFmpeg calls a title that it read from MP4.
        tags.setdefault("title", tags.pop("name"))
    if muxer != "matroska" and "title" in tags:
        tags["handler_name"] = tags["title"]  # Where most players look for it.
    target.metadata.update(tags)
    target.disposition = stream.disposition


def cover_attachment(stream: Any) -> tuple[str, str]:
    """Give the file name and the MIME type under which to attach cover art."""
    kind = _COVER_TYPES[stream.codec_context.name]
    return stream.metadata.get("filename", f"cover.{kind.replace('jpeg', 'jpg')}"), f"image/{kind}"


def _kind(stream: Any) -> str:
    if stream.type == "subtitle":
        return "captions" if stream.codec_context and stream.codec_context.name == "cc_dec" else "subtitles"
    return "cover art" if stream.disposition & Disposition.attached_pic else stream.type


def _describe(stream: Any) -> str:
    name = stream.codec_context.codec.canonical_name if stream.codec_context else getattr(stream, "name", None)
    return f"track {stream.index} ({_kind(stream)}, {name or stream.metadata.get('handler_name', 'unknown')})"


def _way_into(muxer: str, stream: Any, can_embed: bool) -> Carry | None:
    kind = _kind(stream)
    if kind == "cover art" and stream.codec_context and stream.codec_context.name in _COVER_TYPES:
        return {"matroska": Carry.ATTACH, "mp4": Carry.COPY}.get(muxer)
    if kind == "attachment":
        return Carry.COPY if muxer == "matroska" and "mimetype" in stream.metadata else None
    if kind not in ("audio", "subtitles", "captions"):
        return None
    if _holds(muxer, stream, Carry.COPY):
        return Carry.COPY
    if kind == "audio":
        if not (pcm_codec(stream) and _holds(muxer, stream, Carry.PCM)):
            return None
        # Decoding a lossy track loses its metadata and its original bits, so that is only for those that nothing holds.
        lossless = stream.codec_context.codec.lossless and not stream.codec_context.codec.lossy
        return (
            Carry.PCM if lossless or not any(_holds(other, stream, Carry.COPY) for other in MUXERS.values()) else None
        )
    if kind == "captions":
        return Carry.EMBED if can_embed else None
    return Carry.TEXT if is_text(stream) else None


def _holds(muxer: str, stream: Any, carry: Carry) -> bool:
    """Tell whether a container can hold a track, by writing a header, since some codecs are refused only then."""
    try:
        with open_output(io.BytesIO(), muxer) as trial:
            add_track(trial, muxer, stream, carry)
            trial.start_encoding()
    except (ValueError, OSError):
        return False
    return True


def _changes(carry: Carry, stream: Any, muxer: str) -> list[str]:
    track = _describe(stream)
    changes = {
        Carry.PCM: [f"unpacked {track} to PCM, without loss"],
        Carry.TEXT: [f"converted {track} to {'SRT' if muxer == 'matroska' else 'timed text'}; any styling is lost"],
        Carry.EMBED: [f"moved {track} into the video stream"],
    }.get(carry, [])
    context = stream.codec_context
    is_pcm = stream.type == "audio" and (carry is Carry.PCM or context.name.startswith("pcm_"))
    if is_pcm and muxer == "matroska" and context.layout.nb_channels > 2:
        changes.append(f"{track} keeps its channel order, but MKV cannot label PCM as {context.layout.name}; MOV can")
    return changes


def _is_rebuilt(stream: Any, has_chapters: bool) -> bool:
    """Tell whether this is a QuickTime timecode or chapter track. The muxer writes new ones, so none is lost."""
    is_chapter_track = has_chapters and stream.type == "data" and stream.name == "bin_data"
    return stream.type == "data" and ("timecode" in stream.metadata or is_chapter_track)
