"""Reading and decoding a source, while watching for every sign that part of it is missing or corrupt."""

from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from hdrtv.errors import InputError
from hdrtv.frames import FrameFormat
from hdrtv.media.container import DECODER_OPTIONS, family, fraction, open_input
from hdrtv.media.pixels import frame_facts, is_on_gpu
from hdrtv.media.read.alpha import Matte
from hdrtv.media.read.decoder_threads import until_drained, use_threads
from hdrtv.media.read.demux import read_packets, seek_before, stamp
from hdrtv.media.read.describe import describe_frame
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.nvdec import Nvdec, accelerator, decoder_on_gpu, downloaded
from hdrtv.media.read.orientation import Orientation
from hdrtv.media.read.picture import DamagedPicture, read_picture
from hdrtv.media.read.samples import decoder_of
from hdrtv.media.read.truncation import missing_samples, missing_time
from hdrtv.media.syntax.elements import OUTLINED, OutlineCheck
from hdrtv.media.tags import ColorTags, is_hd
from hdrtv.notices import Notice, NoticeKind, Notify

_MAX_LISTED = 100
_MAX_HELD_PACKETS = 3000
_REACH_SECONDS = 0.5  # Damage that is further than this outside an excerpt does not count.
_MOST_DECODER_THREADS = 16  # FFmpeg chooses no more.
# Video in these codecs, and under this bit rate, decodes faster than it converts.
_LIGHT_CODECS = ("h264", "mpeg2video")
_LIGHT_BITS_A_PIXEL = 0.25


class Decoded(NamedTuple):
    """A frame as it was stored, with `pts` in the source's time base."""

    picture: av.VideoFrame
    format: FrameFormat
    pixel_aspect: Fraction
    orientation: Orientation
    matte: Matte | None


class Reader:
    """Decodes frames. Damage is an error, or under --salvage a notice.

    `has_one_core` says that other work keeps all other cores busy, so long as decoding is light.
    With `nvdec`, frames stay on the GPU unless they need the host. If it `is_skimming`, frames that no
    other frame refers to are left out, which halves the work.
    """

    def __init__(
        self,
        info: VideoInfo,
        notify: Notify,
        has_one_core: bool = False,
        nvdec: Nvdec | None = None,
        is_skimming: bool = False,
    ) -> None:
        self._info = info
        self._notify = notify
        self._has_one_core = has_one_core
        self._nvdec = nvdec
        self._is_skimming = is_skimming
        self._count = 0
        self._listed = 0
        self._starts_clean = True
        self.joins: list[Fraction] = []
        self._formats: dict[object, FrameFormat] = {}
        self._aspects: set[Fraction] = set()
        self._first_pts: int | None = None
        self._seconds = float(info.first_frame_seconds)  # How far decoding has got.
        self._packet_seconds = deque([self._seconds], _MOST_DECODER_THREADS)  # The times of the decoder's last packets.

    def frames(self) -> Generator[Decoded, None, None]:
        info = self._info
        last = None
        stop = info.window[1]
        for decoded in self._pictures() if info.sequence else self._stream():
            frame = decoded.picture
            if frame.pts is not None:
                self._seconds = frame.pts * float(info.stored_time_base)
            if self._listed and last is not None and self._seconds - last > 1.5 / info.stored_rate:
                self._list(f"no frames between {self._time_text(last)} and {self._time_text(self._seconds)}")
            if frame.is_corrupt and not (stop and self._seconds >= stop):
                self._damaged("a frame is corrupt", self._seconds)
            last = self._seconds
            self._count += 1
            yield decoded
        if not self._count:
            raise InputError(
                f"{info.path} has no frame that can be decoded" + (" from --start on" if info.reading.start else "")
            )

    def _time_text(self, seconds: float) -> str:
        return f"{seconds - float(self._info.start_seconds):.2f} s"

    def _damaged(self, what: str, seconds: float | None = None) -> None:
        """Tell of damage at a time. By default that is where reading has got to, which is ahead of the frames."""
        seconds = max(self._seconds, self._packet_seconds[-1]) if seconds is None else seconds
        start, stop = self._info.window
        if (start is not None and seconds < start - _REACH_SECONDS) or (stop and seconds > stop + _REACH_SECONDS):
            return
        frame = round((seconds - float(self._info.first_frame_seconds)) * self._info.stored_rate)
        self._refuse_or_list(f"damaged near {self._time_text(seconds)} (frame {frame}): {what}")

    def _refuse_or_list(self, description: str) -> None:
        if not self._info.reading.salvage:
            raise InputError(f"{self._info.path} is {description}; --salvage converts what there is")
        self._list(f"{self._info.reading.subject} is {description}")

    def _list(self, damage: str) -> None:
        self._listed += 1
        text = damage if self._listed <= _MAX_LISTED else "there is more, which is not listed"
        self._notify(Notice(NoticeKind.DAMAGE, text))

    def _pictures(self) -> Iterator[Decoded]:
        start = self._info.window[0] or 0
        for number, path in self._info.sequence:
            if number * self._info.stored_time_base < start - self._info.lead_in_seconds:
                continue
            try:
                frame, orientation, matte = read_picture(path, self._info.reading)
            except DamagedPicture as error:
                if not self._info.reading.salvage:
                    raise InputError(f"{path} is damaged or cut short") from error
                self._list(f"{path} cannot be read")
                continue
            frame.pts = number
            frame.duration = 1
            # Each picture has a profile of its own, and is turned in its own way.
            aspect = self._info.aspect_of(frame_facts(frame).pixel_aspect or self._info.coded_aspect)
            yield Decoded(frame, self._described(path, frame, ColorTags()), aspect, orientation, matte)

    def _described(self, path: Path, frame: av.VideoFrame, container_tags: ColorTags) -> FrameFormat:
        stored = self._info.stored
        format, notices = describe_frame(
            path, frame, container_tags, self._info.reading, is_hd(stored.width, stored.height)
        )
        if format.color.is_hdr != stored.color.is_hdr and not self._info.reading.for_measuring:
            where = self._time_text(self._seconds)
            raise InputError(f"{path} changes between SDR and HDR near {where}; split it there, and convert each part")
        for notice in notices:
            self._notify(notice)
        return format

    def _from_stream(self, frame: av.VideoFrame, decoder: av.VideoCodecContext) -> Decoded:
        """Describe a frame of a stream. Anything about it can change where streams were joined, even to HDR."""
        info = self._info
        is_steady = self._aspects == {info.coded_aspect or 1}
        described = frame
        if self._nvdec and is_on_gpu(frame):
            if is_steady and self._nvdec.can_keep(frame, decoder):
                described = self._nvdec.sample
            else:
                described = frame = downloaded(frame, decoder)
        kind = described.width, described.height, described.format.name, ColorTags.of(described)
        if kind not in self._formats:
            self._formats[kind] = self._described(info.path, described, info.container_tags)
        aspect = info.stored_aspect if is_steady else info.aspect_of(frame_facts(frame).pixel_aspect)
        return Decoded(frame, self._formats[kind], aspect, info.orientation, info.matte)

    def _is_light(self, codec: str, bits_a_second: int) -> bool:
        pixels_a_second = self._info.stored.width * self._info.stored.height * self._info.stored_rate
        return codec in _LIGHT_CODECS and 0 < bits_a_second < _LIGHT_BITS_A_PIXEL * pixels_a_second

    def _stream(self) -> Iterator[Decoded]:
        pipe = self._info.pipe
        path = self._info.path
        hwaccel = accelerator(self._nvdec.gpu) if self._nvdec else None
        with pipe.open(last_time=True) if pipe else open_input(path, hwaccel=hwaccel) as container:
            stream = next((each for each in container.streams.video if each.index == self._info.stream_index), None)
            if stream is None or stream.codec_context is None:
                raise InputError(f"{self._info.path} changed while it was being read")
            decoder = self._decoder_for(stream, container)
            for packet in until_drained(self._from_start(self.video_packets(container)), decoder):
                for frame in self._decoded(packet, decoder):
                    if family(container) == "avi":
                        # AVI stores only decoding order. FFmpeg's presentation times are shuffled by B-frames.
                        frame.pts = None if frame.dts is None else frame.dts - decoder.reorder_depth
                    elif not self._count and self._is_after_first_packet(frame):
                        self._damaged("the frames before this cannot be decoded", self._seconds)
                    yield self._from_stream(frame, decoder)

    def _decoder_for(self, stream: av.VideoStream, container: InputContainer) -> av.VideoCodecContext:
        decoder = decoder_on_gpu(stream) if self._nvdec else decoder_of(stream)
        if self._has_one_core and self._is_light(decoder.name, container.bit_rate):
            decoder.thread_count = 1  # Threads would only add a fifth to the work.
        elif not self._nvdec:
            # With frame threads, an error arrives late and can take good frames with it. And in AVI, the frames that
            # an H.264 decoder holds back to the end have no times.
            is_timed = family(container) != "avi" or decoder.name != "h264"
            use_threads(decoder, by_frames=is_timed and not self._info.reading.salvage)
        decoder.options = dict(DECODER_OPTIONS)
        if self._is_skimming:
            decoder.skip_frame = "NONREF"
        return decoder

    def _decoded(self, packet: av.Packet | None, decoder: av.VideoCodecContext) -> list[av.VideoFrame]:
        times = self._packet_seconds
        when = stamp(packet) if packet else None
        times.append(times[-1] if when is None else when * float(self._info.stored_time_base))
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            if self._count or self._starts_clean:
                under_way = list(times)[-1 if self._info.reading.salvage else -decoder.thread_count :]
                self._damaged("a frame cannot be decoded", max(self._seconds, under_way[0]))
            frames = []
        # The decoder's aspect runs ahead of its frames, but is quick to ask for.
        self._aspects.add(fraction(decoder.sample_aspect_ratio or 1))
        return frames

    def _is_after_first_packet(self, frame: av.VideoFrame) -> bool:
        return frame.pts is not None and self._first_pts is not None and frame.pts > self._first_pts

    def _from_start(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Skip the packets that an excerpt does not need."""
        start = self._info.window[0]
        time_base = self._info.stored_time_base
        held: list[av.Packet] = []
        for packet in packets:
            when = stamp(packet)
            if not held:
                # A keyframe that is too damaged to be recognised is still listed as one.
                listed = [entry.timestamp for entry in packet.stream.index_entries[:1] if entry.is_keyframe]
                self._starts_clean = packet.is_keyframe or packet.dts in listed or packet.pts in listed
                if self._starts_clean and start is None and not packet.is_discard:
                    self._first_pts = packet.pts
                if not self._starts_clean and start is None:
                    text = "starts in mid-GOP; skipped the packets before its first whole frame"
                    self._notify(Notice(NoticeKind.MID_GOP, f"{self._info.reading.subject} {text}"))
            early = start is not None and when is not None and when * time_base < start - self._info.lead_in_seconds
            if early and packet.is_keyframe:
                held.clear()
            held.append(packet)
            if not early or len(held) > _MAX_HELD_PACKETS:
                break
        yield from held
        yield from packets

    def video_packets(self, container: InputContainer) -> Iterator[av.Packet]:
        info = self._info
        end_seconds = 0.0
        end_byte = 0
        watched: dict[int, tuple[int | None, int]] = {}
        read: Counter[int] = Counter()
        with ExitStack() as stack:
            outline = None
            skipped = False
            told = 0
            try:
                early = (info.window[0] or 0) - info.lead_in_seconds + 1
                skipped = bool(info.window[0]) and seek_before(
                    container, early, info.survey and info.survey.keyframe_gap
                )
                if family(container) in OUTLINED and not skipped:
                    outline = OutlineCheck(stack.enter_context(info.path.open("rb")), family(container))
                for packet in read_packets(container, info, self.joins):
                    for at in self.joins[told:_MAX_LISTED]:
                        text = (
                            f"closed a jump of the clock at {self._time_text(float(at))}, where recordings were joined"
                        )
                        self._notify(Notice(NoticeKind.CHANGED, text))
                        told += 1
                    read[packet.stream.index] += 1
                    if (when := stamp(packet)) is not None:
                        end_seconds = max(end_seconds, (when + (packet.duration or 0)) * float(packet.time_base))
                    if outline and outline.breaks_before(packet.pos or 0):
                        self._damaged("part of the file is unreadable")
                    if _follows_a_loss(packet, watched, family(container)):
                        self._damaged(f"{packet.stream.type} packets are lost")
                    if packet.stream.index == info.stream_index:
                        end_byte = (packet.pos or 0) + packet.size
                        yield packet
                    elif info.tap:
                        info.tap(packet)
            except av.FFmpegError:
                self._damaged("the rest of the file is unreadable")
            # FFmpeg takes a part of a Y4M frame for a normal end.
            if info.pipe and not info.pipe.is_transport_stream and info.pipe.position > end_byte:
                self._refuse_or_list(f"cut short: it ends inside a frame, after {read[info.stream_index]} whole ones")
            elif short := missing_time(container, end_seconds) or (
                None if skipped else missing_samples(container, read)
            ):
                self._refuse_or_list(short)
            elif outline and outline.breaks_before(None):
                self._damaged("the end of the file is unreadable")


def _follows_a_loss(packet: av.Packet, watched: dict[int, tuple[int | None, int]], container_family: str) -> bool:
    """Tell whether packets were lost. A transport stream also flags clean joins, so look for a gap in time.

    `watched` has, for each stream, the next packet's expected time and how many more packets to check for a gap.
    """
    if container_family != "mpegts" or packet.stream.type not in ("video", "audio"):
        return bool(packet.is_corrupt) and container_family != "mpegts"
    index = packet.stream.index
    expected, watch = watched.get(index, (None, 0))
    lost = bool(
        watch
        and packet.duration
        and expected is not None
        and packet.dts is not None
        and packet.dts - expected > 0.9 * packet.duration
    )
    following = None if packet.dts is None else packet.dts + (packet.duration or 0)
    # The flag lands on the packet that was being assembled, which for audio can be many frames before the gap.
    watched[index] = following, 32 if packet.is_corrupt else max(0, watch - 1)
    return lost
