"""Reading a source's other tracks through, to learn what no header tells: whether each holds anything, and what."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction

import av
from av.container import InputContainer
from av.stream import Discard, Stream

from hdrtv.errors import InputError
from hdrtv.media.container import INDEXED, family, fraction, open_input
from hdrtv.media.read.contents import read_contents
from hdrtv.media.read.demux import read_packets, stamp
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.syntax import matroska, mxf
from hdrtv.media.syntax.mpegts import teletext_languages
from hdrtv.media.syntax.teletext import Teletext, dvb_lines
from hdrtv.media.write.captions import has_caption_data
from hdrtv.media.write.sound import Sound

TELETEXT = "dvb_teletext"
ANCILLARY = "smpte_436m_anc"
_MARGIN_SECONDS = 30
_UNLIMITED = str(1 << 60)


class Source:
    """A source, opened for its other tracks. `thorough` also finds those that start long after the picture."""

    def __init__(self, info: VideoInfo, thorough: bool) -> None:
        stop = info.window[1]
        seconds = _UNLIMITED if stop is None else str(int(stop - info.start_seconds + _MARGIN_SECONDS) * av.time_base)
        # FFmpeg reads the whole file to describe its tracks, keeps none of it, and then starts again.
        options = {"fflags": "+nobuffer", "probesize": _UNLIMITED, "analyzeduration": seconds, "scan_all_pmts": "1"}
        self.container: InputContainer = open_input(info.path, options if thorough else None)
        if thorough:
            self.container.seek(0, unsupported_byte_offset=True)
        contents = read_contents(self.container)
        self.info = replace(info, foreign_streams=contents.outside(info.programme))
        self.family = family(self.container)
        self.codings = contents.codings
        self.header = matroska.read_header(info.path) if self.family == "matroska" else matroska.Element(0)
        self.entries = matroska.track_entries(self.header)
        for index, entry in enumerate(self.entries):
            if self.codings.get(index, "none") == "none":
                name = entry.at(matroska.CODEC).text
                self.codings[index] = "webvtt" if name == "S_TEXT/WEBVTT" else name

    def close(self) -> None:
        self.container.close()

    @property
    def others(self) -> list[Stream]:
        return self.info.other_streams(self.container)

    def coding(self, stream: Stream) -> str:
        return self.codings.get(stream.index, "none")

    def packets(self, wanted: Collection[int] | None = None) -> Iterator[av.Packet]:
        """Yield packets to a little past the end of the excerpt. Streams that are not `wanted` may be skipped."""
        info = self.info
        stop = self.info.window[1]
        if wanted is not None and stop is None and self.family in INDEXED:  # A master is nearly all picture.
            for stream in self.container.streams:
                stream.discard = Discard.default if stream.index in wanted else Discard.all
        try:
            for packet in read_packets(self.container, info):
                is_picture = packet.stream.index == info.stream_index
                if is_picture and stop and seconds_of(packet) > stop + _MARGIN_SECONDS:
                    return
                yield packet
        except av.FFmpegError as error:
            if not (info.reading.salvage or info.reading.is_excerpt):
                raise InputError(f"{info.path} is damaged: {error.strerror}") from error

    def teletext_of(self, stream: Stream) -> Teletext:
        languages = stream.metadata.get("language", "").split(",")
        with self.info.path.open("rb") as file:
            return Teletext(teletext_languages(file, languages) if self.family == "mpegts" and all(languages) else {})

    def teletext_lines(self, packet: av.Packet) -> Iterator[bytes]:
        return (dvb_lines if self.coding(packet.stream) == TELETEXT else mxf.teletext_lines)(bytes(packet))


def seconds_of(packet: av.Packet) -> Fraction:
    return (stamp(packet) or 0) * fraction(packet.time_base)


@dataclass
class TrackContents:
    """What reading one track through has found in it."""

    packets: int = 0
    sounds: set[Sound] = field(default_factory=set)
    has_captions: bool = False
    teletext: Teletext | None = None


def take_census(source: Source, decoded: set[int]) -> dict[int, TrackContents]:
    """Read the source through, and give each track's contents by its stream index.

    The audio tracks in `decoded` are decoded, to see whether their rate or their channels change.
    """
    found: dict[int, TrackContents] = defaultdict(TrackContents)
    for packet in source.packets():
        stream = packet.stream
        contents = found[packet.stream.index]
        contents.packets += 1
        if stream.index in decoded:
            with suppress(av.FFmpegError):
                contents.sounds |= {Sound(frame.sample_rate, frame.layout.name) for frame in packet.decode()}
        elif (coding := source.coding(stream)) in (TELETEXT, ANCILLARY):
            contents.teletext = contents.teletext or source.teletext_of(stream)
            for line in source.teletext_lines(packet):
                contents.teletext.add(seconds_of(packet), line)
            contents.has_captions |= coding == ANCILLARY and has_caption_data(mxf.caption_triplets(bytes(packet)))
    for contents in found.values():
        if contents.teletext:
            contents.teletext.finish()
    return found
