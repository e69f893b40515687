"""Muxing the finished file from the encoded video, its measured metadata, and the source's other tracks."""

import heapq
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from itertools import count, islice
from pathlib import Path

import av
from av.container import OutputContainer

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.media.container import open_input, open_output
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.syntax import dolby
from hdrtv.media.syntax.hdr10plus import Scene
from hdrtv.media.syntax.mp4 import Box, describe_video, editing_movie
from hdrtv.media.timecode import retime
from hdrtv.media.write.captions import by_frame
from hdrtv.media.write.carry import CarriedTracks, decode_time, sound_span
from hdrtv.media.write.census import Source
from hdrtv.media.write.codecs import CODECS, FIELD_ORDERS, siting_of
from hdrtv.media.write.constant_rate import Slots, evened_notice
from hdrtv.media.write.containers import Container
from hdrtv.media.write.dolby_vision import DolbyVision, level_of
from hdrtv.media.write.encode import Presentation, Segment, frame_number
from hdrtv.media.write.labels import Labels
from hdrtv.media.write.rates import check_cap, with_true_level
from hdrtv.media.write.side_data import SideData, ancillary_captions
from hdrtv.media.write.streams import copy_labels
from hdrtv.media.write.tracks import TrackPlan
from hdrtv.media.write.transport import DVB_HLG_TRANSFER, open_transport_stream
from hdrtv.media.write.window import Window, write_packets
from hdrtv.notices import Notice, NoticeKind, Notify
from hdrtv.options import Options

_NumberedPacket = tuple[av.Packet, int, int]  # A packet, and the frame numbers at which it is shown and decoded.


def mux(
    segments: Sequence[Segment],
    options: Options,
    presentation: Presentation,
    metadata: Hdr10Metadata | None,
    scenes: Mapping[int, Scene],
    dolby_vision: DolbyVision | None,
    info: VideoInfo,
    plan: TrackPlan,
    path: Path,
    verify: Callable[[Segment], None],
    notify: Notify,
) -> int:
    """Write `path`, and give its number of frames. All tracks move alike, so that the earliest starts at zero.

    Only PQ has metadata. `scenes` holds any HDR10+ metadata, keyed by each shot's first frame. `verify` is called just
    before each segment is read, so that storage is asked for it only once.
    """
    codec = options.codec
    container = plan.container
    rate = presentation.frame_rate
    verify(segments[0])
    is_dvb = plan.muxer == "mpegts" and options.ts_system == "dvb"
    is_dvb_hlg = is_dvb and options.transfer == "hlg"
    segment = _joined(segments, CODECS[codec].chunk_muxer, path.with_name("template"), is_dvb_hlg)
    seconds = array("d", (time * float(presentation.time_base) for time in segment.times))
    boxes = [Box(b"mdcv", metadata.display.payload()), Box(b"clli", metadata.light_payload())] if metadata else []
    dolby_level = None
    dolby_boxes = []
    if dolby_vision:
        sizes = array("q", _packet_sizes(segments, SideData(codec, metadata, scenes, dolby_vision, {}, is_dvb_hlg)))
        dolby_level = level_of(presentation.format, rate, sizes, seconds)
        record = dolby.Record(dolby.PROFILE, dolby_level.number, dolby.COMPATIBILITY[options.transfer])
        dolby_boxes = [Box(dolby.RECORD_KINDS[0], bytes(record))]
    # PyAV cannot set a stream's side data. But it copies what it reads, for each muxer to write in its way.
    # Those of MP4 and MOV leave Dolby's record out, so `Labels` adds it afterwards.
    if boxes := boxes + (dolby_boxes if plan.muxer == "matroska" else []):
        with editing_movie(segment.path) as movie:
            describe_video(movie.at(b"trak"), boxes)
    labels = Labels(plan.muxer, info.immersion, presentation, bool(scenes), dolby_boxes)
    with ExitStack() as stack:
        source = stack.enter_context(closing(Source(info, plan.has_late_tracks))) if info.is_one_file else None
        sound = sound_span(source, plan) if source and container.rates else None
        slots = _slots(segment, presentation, sound, notify) if container.rates else None
        times = slots.times() if slots else segment.times
        window = _window(times, presentation, info, is_exact=bool(slots))
        # FFV1 has no place for the siting, so it is told again, for the container to hold.
        siting = siting_of(presentation.format)
        encoded = stack.enter_context(open_input(segment.path, chroma_sample_location=siting)).streams.video[0]
        output = stack.enter_context(_opened(path, container, is_dvb))
        video = output.add_stream_from_template(encoded, opaque=True)
        video.time_base = 1 / rate if container.rates else presentation.time_base
        video.codec_context.framerate = rate
        video.codec_context.sample_aspect_ratio = presentation.pixel_aspect
        if presentation.fields:
            video.codec_context.field_order = FIELD_ORDERS[presentation.fields]
        if plan.muxer in ("mp4", "mov"):
            # Apple's players refuse FFmpeg's default for HEVC, and ProRes names its profile here.
            video.codec_context.codec_tag = "hvc1" if codec == "hevc" else encoded.codec_tag
        captions = segment.captions if plan.keeps_captions else {}
        others: list[Iterator[av.Packet]] = []
        if source:
            copy_labels(source.container.streams[info.stream_index], video, plan.muxer)
            tracks = CarriedTracks(source, plan, window, output)
            labels.take(source, window, output, video, tracks, plan.keeps_location)
            for number, triplets in by_frame(tracks.captions(), segment.times, presentation.time_base).items():
                captions[number] = captions.get(number, b"") + triplets
            others.append(tracks.packets())
        if container.has_ancillary_data and captions:
            sent = ((segment.times[number] * presentation.time_base, data) for number, data in sorted(captions.items()))
            others.append(
                ancillary_captions(by_frame(sent, times, presentation.time_base), times, presentation, output)
            )
        side_data = SideData(codec, metadata, scenes, dolby_vision, captions, is_dvb_hlg)
        video.codec_context.extradata = side_data.configuration(video.codec_context.extradata)
        if codec in ("hevc", "h264"):
            sizes = array("q", _packet_sizes(segments, side_data))
            check_cap(options, sizes, seconds)
        if codec == "hevc":
            hvcc = video.codec_context.extradata
            assert hvcc is not None
            video.codec_context.extradata = with_true_level(
                hvcc, options, presentation.format, rate, sizes, seconds, dolby_level
            )
        later_by = times[0] * presentation.time_base - info.first_frame_seconds
        if info.timecode and (timecode := retime(info.timecode, info.stored_rate, rate, later_by)):
            video.metadata["timecode"] = output.metadata["timecode"] = timecode
        labels.make_room(output)
        output.start_encoding()
        stored: Iterable[_NumberedPacket] = stack.enter_context(closing(_stored_packets(segments, rate, verify)))
        pictures = _video_packets(
            _repeated(stored, slots.repeats) if slots else stored, times, side_data, presentation, video
        )
        write_packets(heapq.merge(pictures, *others, key=decode_time), window.origin, output)
    labels.finish(path)
    return len(times) - 1


@contextmanager
def _opened(path: Path, container: Container, is_dvb: bool) -> Iterator[OutputContainer]:
    if container.muxer != "mpegts":
        with open_output(path, container.muxer, dict(container.options)) as output:
            yield output
        return
    with path.open("wb") as file, open_transport_stream(file, is_dvb, container.options) as output:
        yield output


def _slots(segment: Segment, shown: Presentation, sound: tuple[Fraction, Fraction] | None, notify: Notify) -> Slots:
    """Fit the frames to MXF, which has a frame for each tick of its rate, and no audio without a frame."""
    slots = Slots(segment.times, shown.frame_rate, shown.time_base)
    if slots.is_uneven:
        notify(evened_notice(shown.frame_rate))
    for which, seconds in zip(("first", "last"), slots.cover(*sound) if sound else (), strict=False):
        if seconds:
            text = f"held the {which} frame for {float(seconds):.2f} s more, so that MXF keeps all the sound"
            notify(Notice(NoticeKind.CHANGED, text))
    return slots


def _repeated(stored: Iterable[_NumberedPacket], repeats: list[int]) -> Iterator[_NumberedPacket]:
    """Repeat or drop packets, and number them anew. Every frame of the codec must be a keyframe."""
    numbers = count()
    for (packet, _, _), times in zip(stored, repeats, strict=True):
        for _ in range(times):
            copy = av.Packet(bytes(packet))
            copy.is_keyframe = True
            number = next(numbers)
            yield copy, number, number


def _joined(segments: Sequence[Segment], muxer: str, template: Path, is_dvb_hlg: bool) -> Segment:
    """Join the segments' times and captions, and write a file of one frame to copy the stream's description from."""
    times = array("q")
    captions: dict[int, bytes] = {}
    for segment in segments:
        captions |= {len(times) + number: data for number, data in segment.captions.items()}
        times += segment.times[:-1]
    with open_input(segments[0].path) as first:
        stream = first.streams.video[0]
        with open_output(template, muxer) as output:
            packet: av.Packet = next(first.demux())
            packet.stream = output.add_stream_from_template(stream, opaque=True)
            if is_dvb_hlg:  # Making the filter changes the stream's parameter sets.
                av.BitStreamFilterContext(
                    f"hevc_metadata=transfer_characteristics={DVB_HLG_TRANSFER}", stream, packet.stream
                )
            if muxer == "mov":
                packet.stream.codec_context.codec_tag = stream.codec_tag
            output.mux(packet)
    return Segment(template, times + segments[-1].times[-1:], captions)


def _packet_sizes(segments: Sequence[Segment], side_data: SideData) -> Iterator[int]:
    """Yield the size in bytes that each video packet will have once its side data is added."""
    before = 0
    for segment in segments:
        yield from (size + side_data.size(before + shown, bool(is_key)) for size, shown, is_key in segment.packets)
        before += len(segment.times) - 1


def _stored_packets(
    segments: Sequence[Segment], rate: Fraction, verify: Callable[[Segment], None]
) -> Generator[_NumberedPacket, None, None]:
    """Yield each packet of the segments, with the frame numbers at which it is shown and decoded."""
    before = 0
    headers = set()
    for segment in segments:
        verify(segment)
        with open_input(segment.path) as container:
            headers.add(container.streams.video[0].codec_context.extradata)
            if len(headers) > 1:
                raise OSError("its chunks come from encoders that differ; delete its work folder, and use one machine")
            for packet in islice(container.demux(), len(segment.times) - 1):
                shown, decoded = (frame_number(packet, stamp, rate) for stamp in (packet.pts, packet.dts))
                yield packet, before + shown, before + decoded
        before += len(segment.times) - 1


def _window(times: Sequence[int], presentation: Presentation, info: VideoInfo, is_exact: bool) -> Window:
    first, end = (time * presentation.time_base for time in (times[0], times[-1]))
    if is_exact:
        return Window(first, first > info.start_seconds, end, end)
    start, stop = info.window
    origin = min(first, info.start_seconds if start is None else start)
    if start is not None and first - start < 1 / presentation.frame_rate:
        origin = first
    return Window(origin, start is not None, None if stop is None else max(stop, end))


def _video_packets(
    packets: Iterable[_NumberedPacket],
    times: Sequence[int],
    side_data: SideData,
    presentation: Presentation,
    target: av.VideoStream,
) -> Iterator[av.Packet]:
    for stored, shown, decoded in packets:
        packet = side_data.added_to(stored, shown)
        packet.is_keyframe = stored.is_keyframe
        packet.pts = times[shown]
        packet.duration = times[shown + 1] - times[shown]
        packet.dts = times[decoded] if decoded >= 0 else times[0] + decoded * (times[1] - times[0])
        packet.time_base = presentation.time_base
        packet.stream = target
        yield packet
