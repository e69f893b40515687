"""Deciding, before any encoding, how each of a source's other tracks reaches the output."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from av.container import InputContainer
from av.stream import Stream

from hdrtv.errors import OutputError
from hdrtv.media.container import JOINABLE, family, open_input
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.sound.decoding import audio_context, is_decodable
from hdrtv.media.syntax.matroska import PROJECTION, PROJECTION_TYPE, VIDEO
from hdrtv.media.syntax.mp4 import read_track, video_description
from hdrtv.media.syntax.teletext import Teletext
from hdrtv.media.write.census import ANCILLARY, TELETEXT, Source, TrackContents, take_census
from hdrtv.media.write.chapters import is_nested
from hdrtv.media.write.containers import CONTAINERS, Container, container_of
from hdrtv.media.write.dropping import (
    CAPTIONS_DROPPED,
    MUST_TRAVEL,
    dropped_notice,
    is_dropped,
    kind_of,
    refuse_unknown_numbers,
)
from hdrtv.media.write.encoded_sound import SoundPlan, plan_sound, with_levels
from hdrtv.media.write.location import may_tell_location, without_location
from hdrtv.media.write.sound import pcm_codec, widest
from hdrtv.media.write.streams import COVER_TYPES, Carry, Track, channel_label, holds
from hdrtv.media.write.studio_sound import MAX_PAIRED_CHANNELS, is_exact
from hdrtv.media.write.subtitles import Cue
from hdrtv.notices import Notice, NoticeKind
from hdrtv.options import OutputOptions

_CAPTIONS_ADVICE = "use --codec hevc, or write .mxf, or pass --drop captions"
_SPATIAL = ("apac", "apple_apac")  # Phones record it beside a stereo track of the same sound.
# Each packet of these states its own rate and channels. In other codings the container states them, once.
_SELF_DESCRIBING = ("ac3", "eac3", "mp1", "mp2", "mp3", "dts", "truehd")


@dataclass(frozen=True)
class TrackPlan:
    container: Container
    carried: tuple[Track, ...]
    keeps_captions: bool  # Whether the captions inside the source's video are kept.
    caption_refusal: str | None  # The error for captions that turn up later, if the codec has no place for them.
    notices: tuple[Notice, ...]
    keeps_location: bool
    has_late_tracks: bool = False
    sound: SoundPlan | None = None  # The audio that is encoded, which is not among the `carried` tracks.

    @property
    def muxer(self) -> str:
        return self.container.muxer


def plan_tracks(info: VideoInfo, destination: Path, options: OutputOptions) -> TrackPlan:
    """Plan each track. Audio, subtitles or captions that cannot be kept stop the job, unless `--drop` names them."""
    codec = options.codec
    drop = options.dropped
    wanted = "captions" not in drop
    notices = []
    target = container_of(destination)
    muxer = target.muxer
    holds_captions = target.holds_captions(codec)
    refusal = f"{codec} cannot hold the captions inside {info.path}; {_CAPTIONS_ADVICE}"
    if info.has_captions and not wanted:
        notices.append(CAPTIONS_DROPPED)
    elif info.has_captions and not holds_captions:
        raise OutputError(refusal)
    if info.timecode and not target.has_timecode:
        notices.append(Notice(NoticeKind.LEFT_OUT, f"{destination.suffix.lower()} has no place for the timecode"))
    if not info.immersion.fits(muxer):
        text = f"{destination.suffix.lower()} has no place for this kind of 360-degree or 3D layout"
        notices.append(Notice(NoticeKind.LEFT_OUT, text))
    plan = TrackPlan(
        target, (), wanted, refusal if wanted and not holds_captions else None, tuple(notices), options.keep_location
    )
    if not info.is_one_file:
        return plan
    with open_input(info.path) as container:
        thorough = family(container) in JOINABLE
        known = _types_and_rates(container)
    with closing(Source(info, thorough)) as source:
        refuse_unknown_numbers(drop, source.others, info.path)
        planner = _Planner(source, destination, options)
        is_late = _types_and_rates(source.container) != known
        for stream in source.others:
            planner.place(stream)
        sound = None
        if planner.encoded:
            sound = plan_sound(planner.encoded, planner.widest_layouts(), info, target, options, planner.notices.append)
            sound = with_levels(sound, info, is_late, planner.notices.append)
        tags = (source.container.metadata, *(stream.metadata for stream in source.container.streams))
        if not options.keep_location and any(without_location(each) != each for each in tags):
            planner.say(NoticeKind.LEFT_OUT, "left out the place where the source was shot; --keep-location keeps it")
        for lost in _unread_layouts(source):
            planner.say(NoticeKind.LEFT_OUT, f"left out the {lost}, which hdrtv cannot read")
        if not target.has_text and source.container.chapters():
            planner.say(NoticeKind.LEFT_OUT, f"{destination.suffix.lower()} has no place for the chapters")
        elif muxer != "matroska" and is_nested(source.header):
            planner.say(NoticeKind.CHANGED, "listed the nested chapters on one level; only MKV can nest them")
    return replace(
        plan, carried=tuple(planner.tracks), notices=(*notices, *planner.notices), has_late_tracks=is_late, sound=sound
    )


def _unread_layouts(source: Source) -> Iterator[str]:
    info = source.info
    boxes = {}
    if source.family == "mov":
        boxes = video_description(read_track(info.path, source.container.streams[info.stream_index].id))
    if b"lhvC" in boxes:
        yield "second eye's picture"
    in_matroska = any(
        int(entry.at(VIDEO, PROJECTION, PROJECTION_TYPE)) for entry in source.entries[info.stream_index :][:1]
    )
    if (in_matroska or b"sv3d" in boxes) and not (info.immersion.projection or info.immersion.unknown):
        yield "mesh projection"


def _types_and_rates(container: InputContainer) -> list[tuple[str, int]]:
    return [(stream.type, getattr(stream.codec_context, "sample_rate", 0)) for stream in container.streams]


class _Planner:
    def __init__(self, source: Source, destination: Path, options: OutputOptions) -> None:
        self._source = source
        self._destination = destination
        self._drop = options.dropped
        self._keeps_location = options.keep_location
        self._container = container_of(destination)
        self._muxer = self._container.muxer
        self._holds_captions = self._container.holds_captions(options.codec)
        self._encodes_sound = options.audio != "copy"
        self.tracks: list[Track] = []
        self.encoded: list[Stream] = []
        self.notices: list[Notice] = []

    def say(self, kind: NoticeKind, text: str) -> None:
        self.notices.append(Notice(kind, text))

    def place(self, stream: Stream) -> None:
        kind = self._kind(stream)
        coding = self._source.coding(stream)
        called = stream.metadata.get("handler_name", "unknown") if coding == "none" else coding
        called = stream.metadata.get("filename", called) if kind == "attachment" else called
        name = f"track {stream.index} ({kind}, {called})"
        if is_dropped(stream, kind, self._drop):
            self.notices.append(dropped_notice(name))
        elif may_tell_location(stream) and not self._keeps_location:
            self.say(
                NoticeKind.LEFT_OUT, f"left out {name}, which may tell where it was shot; --keep-location keeps it"
            )
        elif coding in (TELETEXT, ANCILLARY):
            self._place_blanking_lines(stream, name)
        elif kind in MUST_TRAVEL and self._source.family in JOINABLE and not self._census[stream.index].packets:
            self.say(NoticeKind.LEFT_OUT, f"left out {name}, which holds nothing that can be read")
        elif self._encodes_sound and is_decodable(stream):
            self.encoded.append(stream)
        elif track := self._track_for(self._container, stream):
            self.tracks.append(track)
            for text in self._change_notices(track, stream, name):
                self.say(NoticeKind.CHANGED, text)
        elif kind in MUST_TRAVEL:
            self._leave_out_or_refuse(stream, name)
        elif not self._is_rebuilt(stream):
            self.say(NoticeKind.LEFT_OUT, f"left out {name}, which cannot travel in {self._destination.suffix.lower()}")

    @cached_property
    def _census(self) -> dict[int, TrackContents]:
        source = self._source
        sounds = [stream for stream in source.others if stream.type == "audio" and stream.codec_context]
        changing = {
            stream.index for stream in sounds if self._encodes_sound or source.coding(stream) not in _SELF_DESCRIBING
        }
        return take_census(source, changing if source.family in JOINABLE else set())

    def widest_layouts(self) -> dict[int, str]:
        """Give the widest layout of each encoded track of a recording, in which it may change."""
        found = self._census if self._source.family in JOINABLE else {}
        return {index: widest(contents.sounds).layout for index, contents in found.items() if contents.sounds}

    def _kind(self, stream: Stream) -> str:
        return kind_of(stream, self._source.coding(stream))

    def _track_for(self, container: Container, stream: Stream) -> Track | None:
        muxer = container.muxer
        kind = self._kind(stream)
        coding = self._source.coding(stream)
        context = stream.codec_context
        carry: Carry | None = None
        if kind == "cover art" and coding in COVER_TYPES:
            carry = {"matroska": Carry.ATTACH, "mp4": Carry.COPY}.get(muxer)
        elif kind == "attachment":
            carry = Carry.COPY if muxer == "matroska" and "mimetype" in stream.metadata else None
        elif (
            kind == "audio"
            and context
            and self._source.family in JOINABLE
            and len(self._census[stream.index].sounds) > 1
        ):
            unpacked = Carry.STUDIO if container.studio_sound else Carry.PCM
            return Track(stream.index, unpacked, widest(self._census[stream.index].sounds))
        elif kind in MUST_TRAVEL and context and _copies(container, stream):
            carry = Carry.COPY
        elif kind == "audio" and container.studio_sound:
            fits = pcm_codec(stream) and (
                muxer == "mxf" or audio_context(stream).layout.nb_channels <= MAX_PAIRED_CHANNELS
            )
            carry = Carry.STUDIO if fits else None
        elif context is None and (muxer, stream.type) in (("matroska", "subtitle"), ("mov", "audio")):
            carry = Carry.VERBATIM if muxer == self._source.family else None
        elif kind == "audio":
            carry = Carry.PCM if _may_be_unpacked(muxer, stream) else None
        elif kind == "captions":
            carry = Carry.EMBED if muxer == self._muxer and self._can_embed else None
        elif (
            kind == "subtitles" and container.has_text and (coding == "webvtt" or (context and context.codec.text_sub))
        ):
            carry = Carry.TEXT
        return Track(stream.index, carry) if carry else None

    @property
    def _can_embed(self) -> bool:
        taken = self._source.info.has_captions or any(track.carry is Carry.EMBED for track in self.tracks)
        return self._holds_captions and not taken

    @property
    def _caption_place(self) -> str:
        return "the ancillary data" if self._container.has_ancillary_data else "the video stream"

    def _change_notices(self, track: Track, stream: Stream, name: str) -> Iterator[str]:
        if track.carry is Carry.STUDIO:
            channels = audio_context(stream).layout.nb_channels
            is_mxf = self._muxer == "mxf"
            if track.sound or not is_exact(stream, pcm_codec(stream)):
                yield f"decoded {name} to 24-bit PCM at 48 kHz"
            if not is_mxf:
                yield f"carried {name} as SMPTE 302M" + (", on both channels of a pair" if channels == 1 else "")
            elif channels > 1:
                yield f"split {name} into {channels} mono tracks, each labelled with its channel"
        elif track.sound:
            yield f"decoded {name} to {track.sound.layout} PCM, since its channels or its rate change as it goes"
        elif track.carry is Carry.PCM:
            yield f"unpacked {name} to PCM, without loss"
        elif track.carry is Carry.TEXT:
            yield f"converted {name} to {'SRT' if self._muxer == 'matroska' else 'timed text'}; any styling is lost"
        elif track.carry is Carry.EMBED:
            yield f"moved {name} into {self._caption_place}"
        if self._muxer == "matroska" and (label := channel_label(stream)):
            yield f"{name} keeps its channel order, but MKV cannot label it as {label}, except in a tag; MOV can"

    def _place_blanking_lines(self, stream: Stream, name: str) -> None:
        """Plan the subtitles and captions in teletext or ancillary data, which are lines of the picture's blanking."""
        contents = self._census[stream.index]
        before = len(self.tracks)
        if contents.has_captions and "captions" not in self._drop and not self._source.info.has_captions:
            if not self._can_embed:
                way_out = _CAPTIONS_ADVICE if not self._holds_captions else f"pass --drop {stream.index}"
                raise OutputError(
                    f"{self._destination} cannot hold the captions in {name} of {self._source.info.path}; {way_out}"
                )
            self.tracks.append(Track(stream.index, Carry.EMBED))
            self.say(NoticeKind.CHANGED, f"moved the captions of {name} into {self._caption_place}")
        if contents.teletext and "subtitles" not in self._drop:
            if contents.teletext.has_other_alphabet:
                raise OutputError(
                    f"{name} of {self._source.info.path} has subtitles in an alphabet other than Latin, "
                    f"which hdrtv cannot read from teletext; pass --drop {stream.index}"
                )
            if not self._container.has_text and any(track.cues for _, track in _pages(stream.index, contents.teletext)):
                raise OutputError(
                    f"{self._destination} cannot hold the teletext subtitles in {name} of {self._source.info.path}; "
                    f"write .mkv, or pass --drop {stream.index}"
                )
            if self._container.has_text:
                for page, track in _pages(stream.index, contents.teletext):
                    self.tracks.append(track)
                    self.say(
                        NoticeKind.CHANGED,
                        f"converted page {page:x} of {name} to text; its colours and places are lost",
                    )
        is_left_out = len(self.tracks) == before
        if is_left_out and {"captions", "subtitles"} & set(self._drop):
            self.notices.append(dropped_notice(name))
        elif is_left_out:
            why = "repeats the captions in the video" if contents.has_captions else "holds no subtitles or captions"
            self.say(NoticeKind.LEFT_OUT, f"left out {name}, which {why}")
        elif contents.teletext and contents.teletext.has_other_pages:
            self.say(NoticeKind.LEFT_OUT, f"left out the pages of {name} that are not subtitles")

    def _leave_out_or_refuse(self, stream: Stream, name: str) -> None:
        source = self._source
        able = [suffix for suffix, other in CONTAINERS.items() if other.has_text and self._track_for(other, stream)]
        sounds = [each for each in source.others if each.type == "audio" and each.codec_context]
        if source.coding(stream) in _SPATIAL and any(str(each.index) not in self._drop for each in sounds):
            self.say(NoticeKind.LEFT_OUT, f"left out {name}, a spatial version of the other sound; only .mov holds it")
        elif not self._census[stream.index].packets:
            self.say(NoticeKind.LEFT_OUT, f"left out {name}, which holds nothing that can be read")
        elif able or stream.codec_context:
            advice = f"write {' or '.join(able)}, or " if able else ""
            advice += "pass --audio aac, or " if is_decodable(stream) else ""
            raise OutputError(
                f"{self._destination} cannot hold {name} of {source.info.path}; {advice}pass --drop {stream.index}"
            )
        else:
            raise OutputError(f"hdrtv cannot read or copy {name} of {source.info.path}; pass --drop {stream.index}")

    def _is_rebuilt(self, stream: Stream) -> bool:
        """Tell whether this is a QuickTime timecode or chapter track. The muxer writes new ones, so none is lost."""
        is_chapter_track = self._source.coding(stream) == "bin_data" and bool(self._source.container.chapters())
        return stream.type == "data" and ("timecode" in stream.metadata or is_chapter_track)


def _copies(container: Container, stream: Stream) -> bool:
    if container.copies is None:
        return holds(container.muxer, stream, Carry.COPY)
    return stream.codec_context.codec.canonical_name in container.copies


def _may_be_unpacked(muxer: str, stream: Stream) -> bool:
    """Tell whether a track may be decoded to PCM.

    A lossy track would lose its metadata and its original bits, so it is decoded only if no container can copy it.
    """
    if not (pcm_codec(stream) and holds(muxer, stream, Carry.PCM)):
        return False
    codec = stream.codec_context.codec
    return (codec.lossless and not codec.lossy) or not any(
        _copies(other, stream) for other in CONTAINERS.values() if other.has_text
    )


def _pages(index: int, teletext: Teletext) -> Iterator[tuple[int, Track]]:
    for page, changes in sorted(teletext.changes.items()):
        ends: list[Fraction] = [seconds for seconds, _ in (*changes[1:], changes[-1])]
        cues = (
            Cue(round(1000 * start), round(1000 * end), text) for (start, text), end in zip(changes, ends, strict=True)
        )
        yield page, Track(index, Carry.TEXT, None, tuple(cue for cue in cues if cue.text), teletext.languages.get(page))
