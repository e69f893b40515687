"""Muxing the finished file from the encoded video, its measured metadata, and the source's other tracks."""

import heapq
from array import array
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.media.container import fraction, open_input, open_output
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.syntax import av1, hevc
from hdrtv.media.syntax.mp4 import Box, describe_video, editing_movie
from hdrtv.media.timecode import retime
from hdrtv.media.write.captions import by_frame, user_data
from hdrtv.media.write.carry import CarriedTracks, decode_time
from hdrtv.media.write.census import Source
from hdrtv.media.write.encode import Presentation, Segment
from hdrtv.media.write.labels import Labels
from hdrtv.media.write.streams import Carry, Track, copy_labels
from hdrtv.media.write.tracks import TrackPlan
from hdrtv.media.write.window import Window

_QUICKTIME_OPTIONS = {"movie_timescale": "90000"}
_BITSTREAMS: dict[str, Any] = {"hevc": hevc, "av1": av1}  # The codecs that carry metadata themselves.


def mux(
    segments: Sequence[Segment],
    codec: str,
    presentation: Presentation,
    metadata: Hdr10Metadata | None,
    info: VideoInfo,
    plan: TrackPlan,
    path: Path,
) -> None:
    """Write `path`. All tracks move by the same amount, so that the earliest starts at zero. HLG has no metadata."""
    segment = _joined(segments, path.with_name("template"))
    if metadata:
        # PyAV cannot set a stream's side data. But it copies what it reads, for each muxer to write in its way.
        with editing_movie(segment.path) as movie:
            boxes = [Box(b"mdcv", metadata.display.payload()), Box(b"clli", metadata.light_payload())]
            describe_video(movie.at(b"trak"), boxes)
    labels = Labels(plan.muxer, info.immersion)
    bitstream, window = _BITSTREAMS.get(codec), _window(segment, presentation, info)
    units = bitstream.metadata_units(metadata) if bitstream and metadata else []
    with ExitStack() as stack:
        # FFV1 has no place for the siting, so it is told again, for the container to hold.
        encoded = stack.enter_context(open_input(segment.path, chroma_sample_location="topleft"))
        source = stack.enter_context(closing(Source(info, plan.has_late_tracks))) if info.is_one_file else None
        output = stack.enter_context(
            open_output(path, plan.muxer, {} if plan.muxer == "matroska" else _QUICKTIME_OPTIONS)
        )
        video: Any = output.add_stream_from_template(encoded.streams.video[0], opaque=True)
        video.time_base, video.codec_context.framerate = presentation.time_base, presentation.frame_rate
        if bitstream and units:
            video.codec_context.extradata = bitstream.add_to_configuration(video.codec_context.extradata, units)
        if plan.muxer != "matroska":
            # Apple's players refuse FFmpeg's default for HEVC, and ProRes names its profile here.
            video.codec_context.codec_tag = "hvc1" if codec == "hevc" else encoded.streams.video[0].codec_tag
        captions, others = segment.captions if plan.keeps_captions else {}, iter(())
        if source:
            copy_labels(source.container.streams[info.stream_index], video, plan.muxer)
            tracks = CarriedTracks(source, plan, window, output)
            labels.take(
                source, window, output, [(Track(info.stream_index, Carry.COPY), video), *tracks.targets], tracks.delays
            )
            for number, triplets in by_frame(tracks.captions(), segment.times, presentation.time_base).items():
                captions[number] = captions.get(number, b"") + triplets
            others = tracks.packets()
        later_by = segment.times[0] * presentation.time_base - info.first_frame_seconds
        if info.timecode and (timecode := retime(info.timecode, info.stored_rate, presentation.frame_rate, later_by)):
            video.metadata["timecode"] = output.metadata["timecode"] = timecode
        labels.make_room(output)
        output.start_encoding()
        stored = stack.enter_context(closing(_stored_packets(segments, presentation.frame_rate)))
        pictures = _video_packets(stored, segment.times, bitstream, presentation, units, captions, video)
        _write(heapq.merge(pictures, others, key=decode_time), window.origin, output)
    labels.finish(path)


def _joined(segments: Sequence[Segment], template: Path) -> Segment:
    """Join the segments' times and captions, and write a file of one frame to copy the stream's description from."""
    times = array("q")
    captions: dict[int, bytes] = {}
    for segment in segments:
        captions |= {len(times) + number: data for number, data in segment.captions.items()}
        times += segment.times[:-1]
    with open_input(segments[0].path) as first:
        stream = first.streams.video[0]
        with open_output(template, "mov" if stream.codec_context.name == "prores" else "mp4") as output:
            packet: Any = next(first.demux())
            packet.stream = output.add_stream_from_template(stream, opaque=True)
            if stream.codec_context.name == "prores":
                packet.stream.codec_context.codec_tag = stream.codec_tag
            output.mux(packet)
    return Segment(template, times + segments[-1].times[-1:], captions)


def _stored_packets(segments: Sequence[Segment], rate: Fraction) -> Generator[tuple[Any, int, int], None, None]:
    """Yield each packet of the segments, with the frame numbers at which it is shown and decoded."""
    before, headers = 0, set()
    for segment in segments:
        with open_input(segment.path) as container:
            headers.add(container.streams.video[0].codec_context.extradata)
            if len(headers) > 1:
                raise OSError("its chunks come from encoders that differ; delete its work folder, and use one machine")
            for packet in islice(container.demux(), len(segment.times) - 1):
                assert packet.pts is not None and packet.dts is not None
                shown, decoded = (round(stamp * float(packet.time_base) * rate) for stamp in (packet.pts, packet.dts))
                yield packet, before + shown, before + decoded
        before += len(segment.times) - 1


def _window(segment: Segment, presentation: Presentation, info: VideoInfo) -> Window:
    first, end = (time * presentation.time_base for time in (segment.times[0], segment.times[-1]))
    start, stop = info.window
    origin = min(first, info.start_seconds if start is None else start)
    if start is not None and first - start < 1 / presentation.frame_rate:
        origin = first
    return Window(origin, start is not None, None if stop is None else max(stop, end))


def _video_packets(
    packets: Iterable[tuple[Any, int, int]],
    times: Sequence[int],
    bitstream: Any,
    presentation: Presentation,
    units: list[bytes],
    captions: dict[int, bytes],
    target: Any,
) -> Iterator[Any]:
    for stored, shown, decoded in packets:
        added = (units if stored.is_keyframe else []) + list(
            map(hevc.caption_unit, user_data(captions.get(shown, b"")))
        )
        packet: Any = av.Packet(bitstream.add_to_sample(bytes(stored), added)) if added else stored
        packet.is_keyframe = stored.is_keyframe
        packet.pts, packet.duration = times[shown], times[shown + 1] - times[shown]
        packet.dts = times[decoded] if decoded >= 0 else times[0] + decoded * (times[1] - times[0])
        packet.time_base, packet.stream = presentation.time_base, target
        yield packet


def _write(packets: Iterator[Any], origin: Fraction, output: OutputContainer) -> None:
    last: dict[int, int] = {}
    for packet in packets:
        old, new = fraction(packet.time_base), fraction(packet.stream.time_base)
        pts, dts = (round((time * old - origin) / new) for time in (packet.pts, packet.dts))
        # Where recordings were joined, audio can overlap, and times may not fall. In Matroska they may repeat, as
        # they must for packets that are shorter than its millisecond.
        step = packet.stream.type != "subtitle" and output.format.name != "matroska"
        dts = last[packet.stream.index] = max(dts, last.get(packet.stream.index, dts - 1) + step)
        packet.pts, packet.dts, packet.duration = max(pts, dts), dts, round((packet.duration or 0) * old / new)
        packet.time_base = new
        output.mux(packet)
