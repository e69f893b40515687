"""The labels of a whole file and of its tracks. Those that FFmpeg does not write are put into the finished header."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from hdrtv.media.immersion import Immersion
from hdrtv.media.sound.decoding import audio_context
from hdrtv.media.sound.mixes import NEVER_IN_A_MIX
from hdrtv.media.syntax import matroska, mp4, mxf_header
from hdrtv.media.syntax.matroska import Element
from hdrtv.media.write.carry import CarriedTracks
from hdrtv.media.write.census import Source
from hdrtv.media.write.channels import ROOM_CHARACTERS, Channel, channels_of, label_channels
from hdrtv.media.write.chapters import listed_chapters, matroska_chapters
from hdrtv.media.write.encode import Presentation
from hdrtv.media.write.location import without_location
from hdrtv.media.write.streams import Carry, Track, channel_label, is_unlabelled_pcm
from hdrtv.media.write.window import Window

_TAGS_OF_THE_OLD_FILE = ("encoder", "major_brand", "minor_version", "compatible_brands", "timecode")
_REVERSE_DNS = re.compile(r"[a-z]+(\.[\w-]+){2,}", re.IGNORECASE)
_TAGS_KEPT_IN_MXF = ("material_package_name", "file_package_name")
_REEL_KEY = "com.apple.proapps.reel"
_DISPLAY_SIZE = (0x54B0, 0x54BA, 0x54B2)  # Width, height and their unit.
_AS_A_RATIO = 3
_CODEC_DELAY = 0x56AA
_SPARE_BYTES = 512


@dataclass
class _TrackLabels:
    language: str = ""  # ISO 639-2.
    bcp_47: str = ""
    in_a_mix: bool = False
    is_unlabelled: bool = False
    elements: list[Element] = field(default_factory=list)
    description: bytes = b""  # The source's own `stsd`, for a track that is carried verbatim.


class Labels:
    """The labels of one output file.

    Call `take` and `make_room` before the header is written, and `finish` once the file is closed.
    """

    def __init__(
        self, muxer: str, immersion: Immersion, shown: Presentation, has_hdr10plus: bool, dolby_boxes: list[mp4.Box]
    ) -> None:
        self._muxer = muxer
        self._immersion = immersion
        self._tracks: list[_TrackLabels] = []
        self._picture = immersion.elements()
        self._keys: dict[str, str] = {}
        self._chapters: list[Element] = []
        self._channels: list[Channel] = []
        brands = (b"cdm4" if has_hdr10plus else b"") + (b"dby1" if dolby_boxes else b"")
        self._brands = brands if muxer == "mp4" else b""
        self._dolby_boxes = dolby_boxes
        self._shown_width = shown.format.width * shown.pixel_aspect
        self._shape = self._shown_width / shown.format.height
        if shown.pixel_aspect != 1 and not immersion.stereo_mode:
            self._picture += _display_size(self._shape, shown.format.height)

    def take(
        self,
        source: Source,
        window: Window,
        output: OutputContainer,
        video: av.VideoStream,
        tracks: CarriedTracks,
        keeps_location: bool,
    ) -> None:
        """Copy the source's tags and chapters to `output`, and keep for `finish` the labels that FFmpeg omits."""
        targets: list[tuple[Track, Stream]] = [(Track(source.info.stream_index, Carry.COPY), video), *tracks.targets]
        delays = tracks.delays
        container = source.container
        tags = {key: text for key, text in container.metadata.items() if key.lower() not in _TAGS_OF_THE_OLD_FILE}
        if not keeps_location:
            tags = without_location(tags)
            for _, target in targets:
                for key in target.metadata.keys() - without_location(target.metadata).keys():
                    del target.metadata[key]
        self._keys = {_usual_case(key): text for key, text in tags.items() if _REVERSE_DNS.fullmatch(key)}
        if reel := _reel_name(source):
            (output if self._muxer == "mxf" else video).metadata["reel_name"] = reel
            self._keys |= {_REEL_KEY: reel} if self._muxer == "mp4" else {}
        # An old MXF's identifiers and maker must not pass for the new one's.
        output.metadata.update(
            {key: text for key, text in tags.items() if self._muxer != "mxf" or key in _TAGS_KEPT_IN_MXF}
        )
        if self._muxer == source.family == "matroska":
            self._chapters = matroska_chapters(source.header, window)
        else:
            output.set_chapters(listed_chapters(container, source.header, window))
        unmixed = [(track, target) for track, target in targets if track.carry is not Carry.MIX]
        mixed = _marked_mixes([(container.streams[track.index], target) for track, target in unmixed])
        for track, target in targets:
            if target.type != "attachment" and not target.disposition & Disposition.attached_pic:
                self._tracks.append(labels := self._track_labels(source, track))
                labels.language = target.metadata.get("language", "")
                labels.in_a_mix = track.index in mixed
                if track.index in delays:
                    labels.elements.append(matroska.number(_CODEC_DELAY, round(delays[track.index] * 10**9)))
        if self._muxer == "mxf":
            for sound in tracks.studio_sounds:
                self._channels += channels_of(sound.layout, _name_of(sound.targets[0]))
        if self._immersion.stereo_mode and source.entries:
            own = source.entries[source.info.stream_index].at(matroska.VIDEO)
            self._picture += [each for each in own.children if each.kind in _DISPLAY_SIZE]

    def _track_labels(self, source: Source, track: Track) -> _TrackLabels:
        labels = _TrackLabels()
        is_verbatim = track.carry is Carry.VERBATIM
        is_kept_in_mp4 = self._muxer == "mp4" and track.carry is not Carry.MIX
        labels.is_unlabelled = is_kept_in_mp4 and is_unlabelled_pcm(source.container.streams[track.index])
        if track.index < len(source.entries):
            entry = source.entries[track.index]
            labels.bcp_47 = entry.at(matroska.BCP_47).text
            kinds = (matroska.CODEC, matroska.CODEC_PRIVATE) if is_verbatim else ()
            labels.elements = [each for each in entry.children if each.kind in kinds]
        elif source.family == "mov":
            box = mp4.read_track(source.info.path, source.container.streams[track.index].id)
            labels.bcp_47 = mp4.extended_language(box)
            labels.description = mp4.sample_table(box).at(b"stsd").data if is_verbatim else b""
        labels.elements += [Element(matroska.BCP_47, labels.bcp_47.encode())] if labels.bcp_47 else []
        return labels

    def make_room(self, output: OutputContainer) -> None:
        if self._muxer == "matroska" and self._matroska_elements:
            output.metadata[matroska.ROOM_TAG] = " " * (
                _SPARE_BYTES + sum(len(bytes(each)) + 4 for each in self._matroska_elements)
            )
        if self._muxer == "mxf":
            for number in range(len(self._channels) + 1):
                output.metadata[f"{mxf_header.ROOM_TAG}{number}"] = " " * ROOM_CHARACTERS

    @property
    def _matroska_elements(self) -> list[Element]:
        own = [element for track in self._tracks for element in track.elements]
        return [*own, *self._picture, *self._chapters]

    def finish(self, path: Path) -> None:
        if self._muxer in ("mp4", "mov"):
            with mp4.editing_movie(path, self._brands) as movie:
                self._finish_movie(movie)
        elif self._muxer == "matroska" and self._matroska_elements:
            with matroska.editing_header(path) as header:
                entries = matroska.track_entries(header)
                entries[0].at(matroska.VIDEO).put(*self._picture)
                for entry, labels in zip(entries, self._tracks, strict=False):
                    entry.put(*labels.elements)
                header.put(*self._chapters)
        elif self._muxer == "mxf":
            with mxf_header.editing_header(path) as sets:
                mxf_header.set_display_aspect(sets, self._shape)
                label_channels(sets, self._channels)

    def _finish_movie(self, movie: mp4.Box) -> None:
        tracks = movie.all(b"trak")
        mp4.describe_video(tracks[0], self._immersion.boxes() + self._dolby_boxes)
        if self._muxer == "mp4":  # QuickTime has the stored width here.
            mp4.set_shown_width(tracks[0], self._shown_width)
        for track, labels in zip(tracks, self._tracks, strict=False):
            if re.fullmatch("[a-z]{3}", labels.language):
                mp4.set_language(track, labels.language)
            if labels.bcp_47 not in ("", "und"):
                mp4.set_extended_language(track, labels.bcp_47)
            if labels.in_a_mix:
                mp4.clear_alternate_group(track)
            if labels.is_unlabelled:
                mp4.remove_channel_labels(track)
            if labels.description:
                mp4.sample_table(track).at(b"stsd").data = labels.description
        movie.children += [mp4.keyed_metadata(self._keys)] if self._keys else []


def _display_size(shape: Fraction, height: int) -> list[Element]:
    """Give Matroska's display size elements: in pixels where that is exact, and otherwise as a ratio."""
    is_whole = (shape * height).denominator == 1
    size = (int(shape * height), height, 0) if is_whole else (shape.numerator, shape.denominator, _AS_A_RATIO)
    return [matroska.number(kind, value) for kind, value in zip(_DISPLAY_SIZE, size, strict=True)]


def _name_of(track: Stream) -> str:
    language = track.metadata.get("language", "und")
    return ", ".join(filter(None, [track.metadata.get("title"), language * (language != "und")]))


def _usual_case(key: str) -> str:
    """Restore the usual case of a tag's name, which Matroska holds in capitals."""
    return key.lower().replace("iso6709", "ISO6709") if key.isupper() else key


def _reel_name(source: Source) -> str | None:
    container = source.container
    holders: list[Stream | InputContainer] = [
        container.streams[source.info.stream_index],
        *container.streams.data,
        container,
    ]
    names = (text for each in holders for key, text in each.metadata.items() if key.lower() in ("reel_name", _REEL_KEY))
    return next(names, None)


def _marked_mixes(pairs: Sequence[tuple[Stream, Stream]]) -> set[int]:
    """Find the mono tracks that are the channels of one mix, as masters store them, and flag each mix's alike.

    They are PCM of one language. FFmpeg would enable the first alone, and offer the others as alternatives to it.
    """
    groups = defaultdict(list)
    sounds = [(stream, target) for stream, target in pairs if stream.type == "audio"]
    for stream, target in sounds:
        context = stream.codec_context
        is_mono = context and audio_context(stream).layout.nb_channels == 1
        is_master = is_mono and (context.codec.lossless or channel_label(stream))
        if is_master and not stream.disposition & NEVER_IN_A_MIX:
            groups[stream.metadata.get("language", "und")].append((stream, target))
    defaults = [stream.index for stream, _ in sounds if stream.disposition & Disposition.default]
    chosen = set(defaults or [stream.index for stream, _ in sounds[:1]])
    mixes = [group for group in groups.values() if len(group) > 1]
    for group in mixes:
        if any(stream.index in chosen for stream, _ in group):
            for _, target in group:
                target.disposition |= Disposition.default
    return {stream.index for group in mixes for stream, _ in group}
