"""Writing a transport stream as its frames come, with the source's sound, captions and times."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import BinaryIO

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.errors import OutputError
from hdrtv.frames import Frame, FrameBatch
from hdrtv.media.container import fraction
from hdrtv.media.read.contents import read_contents
from hdrtv.media.read.demux import stamp
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.sound.decoding import is_decodable
from hdrtv.media.syntax import h264, hevc
from hdrtv.media.write.captions import user_data
from hdrtv.media.write.codecs import Encoding
from hdrtv.media.write.containers import CONTAINERS
from hdrtv.media.write.dropping import (
    CAPTIONS_DROPPED,
    MUST_TRAVEL,
    dropped_notice,
    is_dropped,
    kind_of,
    refuse_unknown_numbers,
)
from hdrtv.media.write.encode import REORDER_DEPTHS, Presentation, packets_of, picture_of, siting_filter
from hdrtv.media.write.encoded_sound import EncodedSound, plan_sound
from hdrtv.media.write.streams import Carry, Track, add_track
from hdrtv.media.write.transport import DVB_HLG_TRANSFER, open_transport_stream
from hdrtv.media.write.window import Window, write_packets
from hdrtv.notices import Notice, NoticeKind, Notify
from hdrtv.options import Options

_CONTAINER = CONTAINERS[".ts"]
_CLOCK_SECONDS = Fraction(1 << 33, 90_000)  # After so long, the clock of a transport stream starts again.
_EARLIEST_SECONDS = 1  # The clock references run ahead of the frames, and cannot be below zero.
_MOST_WAITING = 20_000  # Packets of other tracks. So many wait only if the picture has been lost for minutes.
# The packets come in order already, so the muxer need not wait for a track that has fallen silent.
_MUXER_OPTIONS = {"mpegts_copyts": "1", "flush_packets": "1", "max_interleave_delta": "50000"}


class LiveWriter:
    """A live writer takes the source's other packets through `tap`, from any thread, and frames through `write`.

    `source` is a container of the same source that stays open, and is used only for its streams.
    """

    def __init__(self, source: InputContainer, info: VideoInfo, options: Options, notify: Notify) -> None:
        self._source = source
        self._info = info
        self._options = options
        self._notify = notify
        self._waiting: deque[av.Packet] = deque(maxlen=_MOST_WAITING)
        self._copied: list[Stream] = []
        encoded = self._choose_tracks()
        self._wanted = {each.index for each in (*self._copied, *encoded)}
        self._sound_plan = plan_sound(encoded, {}, info, _CONTAINER, options, notify) if encoded else None
        if info.has_captions and "captions" in options.dropped:
            notify(CAPTIONS_DROPPED)

    def _choose_tracks(self) -> list[Stream]:
        """List the tracks to copy, and give those to encode. Audio or subtitles that cannot travel stop the job."""
        info = self._info
        drop = self._options.dropped
        codings = read_contents(self._source).codings
        others = info.other_streams(self._source)
        refuse_unknown_numbers(drop, others, info.path)
        encoded = []
        for stream in others:
            coding = codings.get(stream.index, "none")
            kind = kind_of(stream, coding)
            name = f"track {stream.index} ({kind}, {coding})"
            if is_dropped(stream, kind, drop):
                self._notify(dropped_notice(name))
            elif kind == "audio" and stream.codec_context and not is_decodable(stream):
                self._notify(Notice(NoticeKind.LEFT_OUT, f"left out {name}, which held nothing at the start"))
            elif is_decodable(stream) and self._options.audio != "copy":
                encoded.append(stream)
            elif stream.codec_context and coding in (_CONTAINER.copies or ()):
                self._copied.append(stream)
            elif kind in MUST_TRAVEL:
                advice = "--audio aac, or " if is_decodable(stream) else ""
                raise OutputError(
                    f"a live stream cannot copy {name} of {info.path}; pass {advice}--drop {stream.index}"
                )
            else:
                self._notify(Notice(NoticeKind.LEFT_OUT, f"left out {name}, which cannot travel in a live stream"))
        return encoded

    def tap(self, packet: av.Packet) -> None:
        """Keep a copy of another track's packet, since its own container may be closed before it is written."""
        if packet.stream.index in self._wanted and (when := stamp(packet)) is not None:
            copy = av.Packet(packet.size)
            copy.update(bytes(packet))
            copy.stream = self._source.streams[packet.stream.index]
            copy.time_base = packet.time_base
            copy.pts = copy.dts = when
            copy.duration = packet.duration
            copy.is_keyframe = True
            if len(self._waiting) == _MOST_WAITING:
                self._notify(Notice(NoticeKind.DAMAGE, "left out sound, since no picture came with it for minutes"))
            self._waiting.append(copy)

    def write(
        self,
        batches: Iterable[FrameBatch],
        shown: Presentation,
        encoding: Encoding,
        display: MasteringDisplay,
        file: BinaryIO,
    ) -> None:
        options = self._options
        is_dvb = options.ts_system == "dvb"
        is_dvb_hlg = is_dvb and options.transfer == "hlg"
        static = [hevc.display_unit(display)] if options.transfer == "pq" else []
        if is_dvb_hlg:
            static.append(hevc.prefers_hlg())
        start = min(self._info.start_seconds, self._info.first_frame_seconds)
        # FFmpeg counts a clock that is about to wrap from below zero.
        later_by = _CLOCK_SECONDS if start < -_EARLIEST_SECONDS else max(0, math.ceil(_EARLIEST_SECONDS - start))
        window = Window(start, False, self._info.window[1])
        with open_transport_stream(file, is_dvb, _CONTAINER.options | _MUXER_OPTIONS) as output:
            video = output.add_stream(encoding.encoder, shown.frame_rate)
            assert isinstance(video, av.VideoStream)
            encoding.configure(video.codec_context, shown.format, shown.frame_rate)
            video.codec_context.sample_aspect_ratio = shown.pixel_aspect
            if is_dvb_hlg:
                video.codec_context.color_trc = DVB_HLG_TRANSFER
            frames = (frame for batch in batches for frame in batch.frames)
            pictures = self._video_packets(frames, video, shown, encoding, static)
            packets = self._with_other_tracks(self._watching_the_clock(pictures, later_by), window, output)
            write_packets(packets, Fraction(-later_by), output)

    def _video_packets(
        self,
        frames: Iterable[Frame],
        video: av.VideoStream,
        shown: Presentation,
        encoding: Encoding,
        static: list[bytes],
    ) -> Iterator[av.Packet]:
        """Encode numbered frames, as for a file, and give each packet its frame's real time and captions."""
        syntax = h264 if encoding.codec == "h264" else hevc
        inside: dict[int, Frame] = {}
        decoding_times: deque[int] = deque()

        def pictures() -> Iterator[av.VideoFrame]:
            for number, frame in enumerate(frames):
                earlier = range(REORDER_DEPTHS[encoding.codec] if number == 0 else 0, -1, -1)
                decoding_times.extend(frame.pts - count * frame.duration for count in earlier)
                inside[number] = Frame((), frame.pts, frame.duration, frame.captions)
                yield picture_of(frame, number, shown)

        siting = av.BitStreamFilterContext(siting_filter(encoding, shown) if encoding.nvenc else "null", video)
        for encoded in (each for packet in packets_of(video, pictures()) for each in siting.filter(packet)):
            assert encoded.pts is not None
            frame = inside.pop(encoded.pts)
            captions = user_data(b"" if "captions" in self._options.dropped else frame.captions)
            units = [*(static if encoded.is_keyframe else ()), *map(syntax.registered_unit, captions)]
            packet = av.Packet(syntax.add_to_stream(bytes(encoded), units))
            packet.is_keyframe = encoded.is_keyframe
            packet.pts = frame.pts
            packet.dts = decoding_times.popleft()
            packet.duration = frame.duration
            packet.time_base = shown.time_base
            packet.stream = video
            yield packet

    def _watching_the_clock(self, pictures: Iterable[av.Packet], later_by: Fraction | int) -> Iterator[av.Packet]:
        turns = None
        for packet in pictures:
            before = turns
            turns = (_seconds_of(packet) + later_by) // _CLOCK_SECONDS
            if before not in (None, turns):
                self._notify(Notice(NoticeKind.INFO, "the stream's clock wrapped round, and the output's with it"))
            yield packet

    def _with_other_tracks(
        self, pictures: Iterator[av.Packet], window: Window, output: OutputContainer
    ) -> Iterator[av.Packet]:
        """Add the other tracks' streams. Then yield each picture after those of their packets that are due by then."""
        targets = {
            each.index: add_track(output, "mpegts", each, Track(each.index, Carry.COPY)) for each in self._copied
        }
        plan = self._sound_plan
        sound = plan and EncodedSound(plan, self._source, self._info, window, output, is_studio=True)
        output.start_encoding()
        for picture in chain(pictures, [None]):
            while self._waiting and (picture is None or _seconds_of(self._waiting[0]) <= _seconds_of(picture)):
                packet = self._waiting.popleft()
                if packet.stream.index not in targets and sound:
                    yield from sound.packets(sound.aligner.add(packet))
                elif window.overlaps(_seconds_of(packet), _seconds_of(packet)):
                    packet.stream = targets[packet.stream.index]
                    yield packet
            yield from [picture] if picture else sound.last_packets() if sound else ()


def _seconds_of(packet: av.Packet) -> Fraction:
    assert packet.dts is not None
    return packet.dts * fraction(packet.time_base)
