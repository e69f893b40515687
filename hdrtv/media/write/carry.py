"""Copying the source's audio, subtitles, captions and cover art into the output."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from itertools import islice
from typing import Any

import av
from av.container import OutputContainer

from hdrtv.errors import InputError
from hdrtv.media.container import fraction
from hdrtv.media.read.demux import seek_before, stamp
from hdrtv.media.syntax.mxf import caption_triplets
from hdrtv.media.write.captions import Sent, paced
from hdrtv.media.write.census import ANCILLARY, Source, seconds_of
from hdrtv.media.write.location import cover_without_location
from hdrtv.media.write.sound import Gapless, Unpacker
from hdrtv.media.write.streams import Carry, Track, add_track, copy_labels, cover_attachment
from hdrtv.media.write.studio_sound import StudioSound
from hdrtv.media.write.subtitles import OPEN_CUE_MILLISECONDS, TIME_BASE, cue_packets, read_cue
from hdrtv.media.write.tracks import TrackPlan
from hdrtv.media.write.window import Window

_NO_END = 0xFFFFFFFF
_LONGEST_PACKET = Fraction(1, 2)  # Seconds.
_OPENING_PACKETS = 2000


def decode_time(packet: Any) -> float:
    return packet.dts * float(packet.time_base)


class CarriedTracks:
    """Adds the planned tracks to `output`. Subtitles, captions and covers are small, and are read ahead in one pass."""

    def __init__(self, source: Source, plan: TrackPlan, window: Window, output: OutputContainer) -> None:
        self._source = source
        self._plan = plan
        self._window = window
        streams = source.container.streams
        self._held: dict[int, list[Any]] = defaultdict(list)
        ahead = [each for each in plan.carried if streams[each.index].type not in ("audio", "attachment")]
        self._hold({track.index: track.carry for track in ahead if track.cues is None})
        needs_delays = (plan.muxer, source.family) == ("matroska", "mov") and not window.cuts_start
        self.delays = _priming(source, plan) if needs_delays else {}
        own = [track for track in plan.carried if track.carry not in (Carry.ATTACH, Carry.EMBED)]
        self.targets: list[tuple[Track, Any]] = []
        self._studio: dict[int, StudioSound] = {}
        for track in own:
            stream = streams[track.index]
            if track.carry is Carry.STUDIO:
                self._studio[track.index] = sound = StudioSound(
                    output, stream, track.sound, window.origin, window.exact_end
                )
                for target in sound.targets:
                    copy_labels(stream, target, plan.muxer)
                    self.targets.append((track, target))
            else:
                self.targets.append((track, add_track(output, plan.muxer, stream, track)))
        for track in plan.carried:
            if track.carry is Carry.ATTACH and self._held[track.index]:
                output.add_attachment(*cover_attachment(streams[track.index]), bytes(self._held[track.index][0]))

    def captions(self) -> Iterator[Sent]:
        """Those of a caption track that moves into the video."""
        for index in (track.index for track in self._plan.carried if track.carry is Carry.EMBED):
            sent = [each for each in self._held[index] if self._window.stop is None or each[0] < self._window.stop]
            yield from sent if self._source.codings[index] == ANCILLARY else paced(sent)

    def packets(self) -> Iterator[Any]:
        """Yield the packets in time order, each addressed to its output stream, and still on the source's clock."""
        sounds = {track.index: (track, target) for track, target in self.targets if target.type == "audio"}
        held = (self._held_packets(track, target) for track, target in self.targets if track.index not in sounds)
        if self._window.exact_end is None:
            return heapq.merge(self._audio(self._source, sounds), *held, key=decode_time)
        return heapq.merge(*(self._filled(*each) for each in sounds.values()), *held, key=decode_time)

    def layout_of(self, index: int) -> av.AudioLayout:
        """Of a track that is carried as `StudioSound`."""
        return self._studio[index].layout

    def _filled(self, track: Track, target: Any) -> Iterator[Any]:
        """MXF holds back every frame until all its sound has come. So each track is read alone, and never lags."""
        with closing(Source(self._source.info, self._plan.has_late_tracks)) as source:
            yield from self._audio(source, {track.index: (track, target)})
        yield from self._studio[track.index].rest()

    def _hold(self, wanted: dict[int, Carry]) -> None:
        if not wanted:
            return
        only_covers = all(self._source.container.streams[index].type == "video" for index in wanted)
        with closing(Source(self._source.info, self._plan.has_late_tracks)) as source:
            for packet in source.packets(wanted):
                index = packet.stream.index
                stream = packet.stream
                if index in wanted and (stream.type == "video" or packet.pts is not None):
                    self._held[index] += filter(None, [self._as_held(packet, wanted[index], source.coding(stream))])
                    if only_covers and len(self._held) == len(wanted):
                        return

    def _as_held(self, packet: Any, carry: Carry, coding: str) -> Any:
        if carry is Carry.EMBED:
            return seconds_of(packet), caption_triplets(bytes(packet)) if coding == ANCILLARY else bytes(packet)
        if carry is Carry.TEXT:
            try:
                return read_cue(packet, coding)
            except (av.FFmpegError, UnicodeDecodeError) as error:
                index = packet.stream.index
                path = self._source.info.path
                raise InputError(
                    f"subtitle track {index} of {path} is damaged or not UTF-8; pass --drop {index}"
                ) from error
        if packet.stream.type == "video" and not self._plan.keeps_location:
            cover: Any = av.Packet(cover_without_location(bytes(packet)))
            cover.time_base = packet.time_base
            cover.is_keyframe = True
            return cover
        if coding == "dvd_subtitle" and not packet.duration:  # On a disc, its end is inside it.
            with suppress(av.FFmpegError):
                if (shown := packet.stream.codec_context.decode2(packet)) and shown.end_display_time < _NO_END:
                    packet.duration = round(shown.end_display_time / 1000 / fraction(packet.time_base))
        return packet

    def _held_packets(self, track: Track, target: Any) -> Iterator[Any]:
        held = self._held[track.index] if track.cues is None else track.cues
        window = self._window
        is_cover = target.type == "video"
        for packet in cue_packets(held, self._plan.muxer) if track.carry is Carry.TEXT else list[Any](held):
            time_base = fraction(packet.time_base)
            start = window.origin if is_cover else packet.pts * time_base
            is_open = not packet.duration and self._plan.muxer in ("mp4", "mov")  # MP4 would lose it if it came last.
            end = start + (OPEN_CUE_MILLISECONDS * TIME_BASE if is_open else (packet.duration or 0) * time_base)
            if is_cover or window.overlaps(start, end):
                start, end = window.clamp(start, end)
                packet.pts = packet.dts = round(start / time_base)
                packet.duration = max(0, round((end - start) / time_base))
                packet.stream = target
                yield packet

    def _audio(self, source: Source, sounds: dict[int, tuple[Track, Any]]) -> Iterator[Any]:
        wanted = {
            index: _SoundTrack(*pair, self._plan.muxer, source, self._studio.get(index))
            for index, pair in sounds.items()
        }
        if wanted and self._window.cuts_start:
            seek_before(source.container, self._window.origin)
        for packet in source.packets(wanted) if wanted else ():
            index = packet.stream.index
            time_base = fraction(packet.time_base)
            if index not in wanted:
                continue
            wanted[index].complete_times(packet, self._window.origin)
            if self._window.overlaps(packet.pts * time_base, (packet.pts + packet.duration) * time_base):
                packet.pts = packet.dts = packet.pts + round(self.delays.get(index, 0) / time_base)
                yield from wanted[index].addressed(packet)
            elif packet.pts * time_base > self._window.origin:
                del wanted[index]
                if not wanted:
                    return


def sound_span(source: Source, plan: TrackPlan) -> tuple[Fraction, Fraction] | None:
    """When the excerpt's first sound starts and its last ends, on the source's clock."""
    wanted = {track.index for track in plan.carried if track.carry is Carry.STUDIO}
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
                start, end = (seconds, over) if start is None or end is None else (min(start, seconds), max(end, over))
    if start is None or end is None:
        return None
    return max(start, info.window[0] or info.start_seconds), min(end, info.window[1] or end)


def _priming(source: Source, plan: TrackPlan) -> dict[int, Fraction]:
    """By stream, the seconds of sound that an MP4's edit list hides. Matroska states them as the codec's delay.

    FFmpeg does so by itself for Opus alone.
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
    def __init__(self, track: Track, target: Any, muxer: str, source: Source, studio: StudioSound | None) -> None:
        self._target = target
        self._info = source.info
        self._last: tuple[int, int] | None = None  # The last packet's time and duration.
        self._unpacker = Unpacker(target) if track.carry is Carry.PCM else studio
        is_pcm = not studio and target.codec_context.name.startswith("pcm_")
        self._gapless = Gapless(target) if is_pcm and muxer in ("mp4", "mov") else None

    def complete_times(self, packet: Any, origin: Fraction) -> None:
        """A packet with no time follows the last. It needs a duration too, or MP4 loses it if it is the final one."""
        when = stamp(packet)
        tick = fraction(packet.time_base)
        if when is None:
            when = sum(self._last) if self._last else round(origin / tick)
        step = min(when - self._last[0], int(_LONGEST_PACKET / tick)) if self._last else 0
        packet.pts = packet.dts = when
        packet.duration = packet.duration or max(1, step)
        self._last = when, packet.duration

    def addressed(self, packet: Any) -> Iterable[Any]:
        try:
            packets = self._unpacker.packets(packet) if self._unpacker else [packet]
        except (av.FFmpegError, ValueError) as error:
            if not self._info.reading.salvage:
                raise InputError(f"audio track {packet.stream.index} of {self._info.path} is damaged") from error
            return []
        if not self._unpacker:
            packet.stream = self._target
        return (part for each in packets for part in self._gapless.packets(each)) if self._gapless else packets
