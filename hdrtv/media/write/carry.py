"""Copying the source's audio, subtitles, captions and cover art into the output."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from itertools import islice

import av
from av.container import OutputContainer
from av.stream import Stream

from hdrtv.errors import InputError
from hdrtv.media.container import fraction
from hdrtv.media.read.demux import seek_before, stamp
from hdrtv.media.sound.decoding import audio_context
from hdrtv.media.syntax.mxf import caption_triplets
from hdrtv.media.write.captions import TimedTriplets, paced
from hdrtv.media.write.census import ANCILLARY, Source, seconds_of
from hdrtv.media.write.encoded_sound import EncodedSound, input_packets
from hdrtv.media.write.location import cover_without_location
from hdrtv.media.write.sound import Gapless, Unpacker
from hdrtv.media.write.streams import Carry, Track, add_track, copy_labels, cover_attachment
from hdrtv.media.write.studio_sound import StudioSound
from hdrtv.media.write.subtitles import OPEN_CUE_MILLISECONDS, TIME_BASE, Cue, cue_packets, read_cue
from hdrtv.media.write.tracks import TrackPlan
from hdrtv.media.write.window import Window

_NO_END = 0xFFFFFFFF
_LONGEST_PACKET = Fraction(1, 2)  # Seconds.
_OPENING_PACKETS = 2000


def decode_time(packet: av.Packet) -> float:
    """Give a packet's decoding time in seconds."""
    assert packet.dts is not None
    return packet.dts * float(packet.time_base)


class CarriedTracks:
    """The planned tracks, which are added to `output` as this is made.

    Subtitles, captions and covers are small, and are read ahead in one pass.
    """

    def __init__(self, source: Source, plan: TrackPlan, window: Window, output: OutputContainer) -> None:
        self._source = source
        self._plan = plan
        self._window = window
        streams = source.container.streams
        self._packets: dict[int, list[av.Packet]] = defaultdict(list)
        self._cues: dict[int, list[Cue]] = defaultdict(list)
        self._captions: dict[int, list[TimedTriplets]] = defaultdict(list)
        ahead = [each for each in plan.carried if streams[each.index].type not in ("audio", "attachment")]
        self._read_ahead({track.index: track.carry for track in ahead if track.cues is None})
        needs_delays = (plan.muxer, source.family) == ("matroska", "mov") and not window.cuts_start
        self.delays = _priming_seconds(source, plan) if needs_delays else {}
        own = [track for track in plan.carried if track.carry not in (Carry.ATTACH, Carry.EMBED)]
        self.targets: list[tuple[Track, Stream]] = []
        self._studio: dict[int, StudioSound] = {}
        self.studio_sounds: list[StudioSound] = []
        self._encoded = None
        if plan.sound:
            is_studio = plan.container.studio_sound
            self._encoded = EncodedSound(plan.sound, source.container, source.info, window, output, is_studio)
            self.targets += [(Track(mix.tracks[0], Carry.MIX), target) for mix, target in self._encoded.targets]
            self.studio_sounds += [each for each in self._encoded.sinks if isinstance(each, StudioSound)]
        for track in own:
            stream = streams[track.index]
            if track.carry is Carry.STUDIO:
                layout = av.AudioLayout(track.sound.layout) if track.sound else audio_context(stream).layout
                self._studio[track.index] = sound = StudioSound(output, layout, window.origin, window.exact_end)
                self.studio_sounds.append(sound)
                for target in sound.targets:
                    copy_labels(stream, target, plan.muxer)
                    self.targets.append((track, target))
            else:
                self.targets.append((track, add_track(output, plan.muxer, stream, track)))
        for track in plan.carried:
            if track.carry is Carry.ATTACH and self._packets[track.index]:
                output.add_attachment(*cover_attachment(streams[track.index]), bytes(self._packets[track.index][0]))

    def captions(self) -> Iterator[TimedTriplets]:
        """Yield the triplets of any caption track that moves into the video."""
        for index in (track.index for track in self._plan.carried if track.carry is Carry.EMBED):
            sent = [each for each in self._captions[index] if self._window.stop is None or each[0] < self._window.stop]
            yield from sent if self._source.codings[index] == ANCILLARY else paced(sent)

    def packets(self) -> Iterator[av.Packet]:
        """Yield the packets in time order, each addressed to its output stream, and still on the source's clock."""
        own = [(track, target) for track, target in self.targets if track.carry is not Carry.MIX]
        sounds = {track.index: (track, target) for track, target in own if target.type == "audio"}
        stored = (self._stored_packets(track, target) for track, target in own if track.index not in sounds)
        if self._window.exact_end is None:
            copied = [self._audio(self._source, sounds)]
        else:
            copied = [self._audio_to_the_end(*each) for each in sounds.values()]
        return heapq.merge(self._mixes(), *copied, *stored, key=decode_time)

    def _mixes(self) -> Iterator[av.Packet]:
        if self._encoded and self._plan.sound:
            with closing(Source(self._source.info, self._plan.has_late_tracks)) as source:
                start = self._window.origin if self._window.cuts_start else None
                packets = input_packets(self._plan.sound.sound, source, start)
                yield from self._encoded.packets(self._encoded.aligner.blocks_of(packets))
            yield from self._encoded.last_packets()

    def _audio_to_the_end(self, track: Track, target: Stream) -> Iterator[av.Packet]:
        """Yield one audio track's packets, and then silence to the window's end.

        MXF holds back every frame until all its audio has come. So each track is read alone, and never lags.
        """
        with closing(Source(self._source.info, self._plan.has_late_tracks)) as source:
            yield from self._audio(source, {track.index: (track, target)})
        yield from self._studio[track.index].closing_silence()

    def _read_ahead(self, wanted: dict[int, Carry]) -> None:
        if not wanted:
            return
        only_covers = all(self._source.container.streams[index].type == "video" for index in wanted)
        seen = set()
        with closing(Source(self._source.info, self._plan.has_late_tracks)) as source:
            for packet in source.packets(wanted):
                stream = packet.stream
                if stream.index in wanted and (stream.type == "video" or packet.pts is not None):
                    self._store(packet, wanted[stream.index], source.coding(stream))
                    seen.add(stream.index)
                    if only_covers and len(seen) == len(wanted):
                        return

    def _store(self, packet: av.Packet, carry: Carry, coding: str) -> None:
        index = packet.stream.index
        if carry is Carry.EMBED:
            triplets = caption_triplets(bytes(packet)) if coding == ANCILLARY else bytes(packet)
            self._captions[index].append((seconds_of(packet), triplets))
        elif carry is Carry.TEXT:
            try:
                cue = read_cue(packet, coding)
            except (av.FFmpegError, UnicodeDecodeError) as error:
                path = self._source.info.path
                raise InputError(
                    f"subtitle track {index} of {path} is damaged or not UTF-8; pass --drop {index}"
                ) from error
            if cue:
                self._cues[index].append(cue)
        else:
            self._packets[index].append(self._ready_to_copy(packet, coding))

    def _ready_to_copy(self, packet: av.Packet, coding: str) -> av.Packet:
        """Take the location out of cover art, and give a DVD subtitle its duration."""
        if packet.stream.type == "video" and not self._plan.keeps_location:
            cover = av.Packet(cover_without_location(bytes(packet)))
            cover.time_base = packet.time_base
            cover.is_keyframe = True
            return cover
        if coding == "dvd_subtitle" and not packet.duration:  # On a disc, its end is inside it.
            with suppress(av.FFmpegError):
                if (shown := packet.stream.codec_context.decode2(packet)) and shown.end_display_time < _NO_END:
                    packet.duration = round(shown.end_display_time / 1000 / fraction(packet.time_base))
        return packet

    def _stored_packets(self, track: Track, target: Stream) -> Iterator[av.Packet]:
        packets: Iterable[av.Packet] = self._packets[track.index]
        if track.carry is Carry.TEXT:
            packets = cue_packets(self._cues[track.index] if track.cues is None else track.cues, self._plan.muxer)
        window = self._window
        is_cover = target.type == "video"
        for packet in packets:
            time_base = fraction(packet.time_base)
            if is_cover:
                start = window.origin
            else:
                assert packet.pts is not None
                start = packet.pts * time_base
            is_open = not packet.duration and self._plan.muxer in ("mp4", "mov")  # MP4 would lose it if it came last.
            end = start + (OPEN_CUE_MILLISECONDS * TIME_BASE if is_open else (packet.duration or 0) * time_base)
            if is_cover or window.overlaps(start, end):
                start, end = window.clamp(start, end)
                packet.pts = packet.dts = round(start / time_base)
                packet.duration = max(0, round((end - start) / time_base))
                packet.stream = target
                yield packet

    def _audio(self, source: Source, sounds: dict[int, tuple[Track, Stream]]) -> Iterator[av.Packet]:
        wanted = {
            index: _SoundTrack(*pair, self._plan.muxer, source, self._studio.get(index))
            for index, pair in sounds.items()
        }
        if not wanted:
            return
        if self._window.cuts_start:
            seek_before(source.container, self._window.origin)
        for packet in source.packets(wanted):
            index = packet.stream.index
            time_base = fraction(packet.time_base)
            if index not in wanted:
                continue
            pts, duration = wanted[index].complete_times(packet, self._window.origin)
            if self._window.overlaps(pts * time_base, (pts + duration) * time_base):
                packet.pts = packet.dts = pts + round(self.delays.get(index, 0) / time_base)
                yield from wanted[index].addressed(packet)
            elif pts * time_base > self._window.origin:
                del wanted[index]
                if not wanted:
                    return


def sound_span(source: Source, plan: TrackPlan) -> tuple[Fraction, Fraction] | None:
    """Find when the excerpt's `StudioSound` tracks first start and last end, in seconds on the source's clock."""
    wanted = {track.index for track in plan.carried if track.carry is Carry.STUDIO}
    wanted |= {each.track for each in plan.sound.sound.inputs} if plan.sound else set()
    if not wanted:
        return None
    info = source.info
    start = None
    end = None
    with closing(Source(info, plan.has_late_tracks)) as own:
        if info.window[0]:
            seek_before(own.container, info.window[0])
        for packet in own.packets(wanted):
            if packet.stream.index in wanted and stamp(packet) is not None and not packet.is_discard:
                seconds = seconds_of(packet)
                over = seconds + (packet.duration or 0) * fraction(packet.time_base)
                start = seconds if start is None else min(start, seconds)
                end = over if end is None else max(end, over)
    if start is None or end is None:
        return None
    return max(start, info.window[0] or info.start_seconds), min(end, info.window[1] or end)


def _priming_seconds(source: Source, plan: TrackPlan) -> dict[int, Fraction]:
    """Give the seconds of audio that an MP4's edit list hides, by stream index.

    Matroska states them as the codec's delay, which FFmpeg writes by itself only for Opus.
    """
    copied = {
        track.index for track in plan.carried if track.carry is Carry.COPY and source.codings[track.index] != "opus"
    }
    wanted = {each.index for each in source.container.streams.audio} & copied
    found = {}
    with closing(Source(source.info, False)) as opening:
        for packet in islice(opening.packets(), _OPENING_PACKETS):
            if not wanted:
                break
            if packet.stream.index in wanted and packet.has_sidedata("skip_samples"):
                count = int.from_bytes(bytes(packet.get_sidedata("skip_samples"))[:4], "little")
                found[packet.stream.index] = Fraction(count, packet.stream.codec_context.sample_rate)
            wanted.discard(packet.stream.index)
    return found


class _SoundTrack:
    """One audio track on its way from the source's packets to the output's."""

    def __init__(self, track: Track, target: Stream, muxer: str, source: Source, studio: StudioSound | None) -> None:
        self._target = target
        self._info = source.info
        self._last: tuple[int, int] | None = None  # The last packet's time and duration.
        self._unpacker: Unpacker | StudioSound | None = studio
        self._gapless: Gapless | None = None
        if track.carry is Carry.PCM:
            assert isinstance(target, av.AudioStream)
            self._unpacker = Unpacker(target)
        is_pcm = not studio and target.codec_context.name.startswith("pcm_")
        if is_pcm and muxer in ("mp4", "mov"):
            assert isinstance(target, av.AudioStream)
            self._gapless = Gapless(target)

    def complete_times(self, packet: av.Packet, origin: Fraction) -> tuple[int, int]:
        """Fill in a packet's missing time and duration, and give both in its ticks.

        A packet with no time follows the last. It needs a duration too, or MP4 loses it if it is the final one.
        """
        when = stamp(packet)
        tick = fraction(packet.time_base)
        if when is None:
            when = sum(self._last) if self._last else round(origin / tick)
        step = min(when - self._last[0], int(_LONGEST_PACKET / tick)) if self._last else 0
        packet.pts = packet.dts = when
        packet.duration = packet.duration or max(1, step)
        self._last = when, packet.duration
        return self._last

    def addressed(self, packet: av.Packet) -> Iterable[av.Packet]:
        """Give the output stream's packets for one of the source's."""
        try:
            packets = self._unpacker.packets(packet) if self._unpacker else [packet]
        except (av.FFmpegError, ValueError) as error:
            if not self._info.reading.salvage:
                raise InputError(f"audio track {packet.stream.index} of {self._info.path} is damaged") from error
            return []
        if not self._unpacker:
            packet.stream = self._target
        return (part for each in packets for part in self._gapless.packets(each)) if self._gapless else packets
