"""Writing converted frames as Y4M, or encoding them into a video-only segment that `mux` later completes."""

import io
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
from av.video.frame import PictureType

from hdrtv.frames import Frame, FrameBatch, FrameFormat
from hdrtv.media.container import open_input, open_output
from hdrtv.media.pixels import ALPHA_FORMAT, as_fields, surface_to_av_frame, to_av_frame, with_alpha
from hdrtv.media.tags import tag
from hdrtv.media.write.codecs import CODECS, Encoding, keeping_priority
from hdrtv.media.write.constant_rate import evenly
from hdrtv.notices import Notify

REORDER_DEPTHS = {"hevc": 2, "h264": 2}  # How far a pyramid of B-frames can delay a frame.
_VC3_COLOUR_AT = 0x2C


@dataclass(frozen=True)
class Presentation:
    """The output's frame format, time base, frame rate and pixel aspect ratio."""

    format: FrameFormat
    time_base: Fraction
    frame_rate: Fraction
    pixel_aspect: Fraction
    has_alpha: bool = False
    fields: str | None = None  # "tff" or "bff", if the frames stay interlaced.


@dataclass(frozen=True)
class Segment:
    """An encoded chunk, whose frames are numbered from 0. `times` has each one's real time, then the last one's end."""

    path: Path
    times: "array[int]"
    captions: dict[int, bytes]  # By frame number.
    packets: Sequence[Sequence[int]] = ()  # In decoding order: each one's size, frame number, and 1 for a keyframe.


def encode(batches: Iterable[FrameBatch], path: Path, presentation: Presentation, encoding: Encoding) -> Segment | None:
    """Encode the frames into an MP4 or MOV file at `path`. It gives None if there are no frames."""
    frames = (frame for batch in batches for frame in batch.frames)
    if (first := next(frames, None)) is None:
        return None
    times = array("q", [first.pts])
    captions = {}

    def pictures(frames: Iterable[Frame]) -> Iterator[av.VideoFrame]:
        last_slot = None
        for number, frame in enumerate(frames):
            times[number:] = array("q", [frame.pts, frame.pts + frame.duration])
            if frame.captions:
                captions[number] = frame.captions
            picture = picture_of(frame, number, presentation)
            slot = encoding.keyframe_slot(frame.pts * presentation.time_base, presentation.frame_rate)
            if slot != last_slot:
                picture.pict_type = PictureType.I
                last_slot = slot
            yield picture

    is_hdr = presentation.format.color.is_hdr
    muxer = CODECS[encoding.codec].chunk_muxer
    # A bitstream filter learns its input from a stream, so the encoder lives in a container that is never written to.
    with open_output(io.BytesIO(), muxer) as holder, open_output(path, muxer) as container:
        encoder = holder.add_stream(encoding.encoder, presentation.frame_rate)
        assert isinstance(encoder, av.VideoStream)
        encoding.configure(encoder.codec_context, presentation.format, presentation.frame_rate)
        encoder.codec_context.sample_aspect_ratio = presentation.pixel_aspect
        if presentation.has_alpha:
            encoder.codec_context.pix_fmt = ALPHA_FORMAT
        if first.surface:
            first.surface.gpu.make_current()
            encoder.codec_context.pix_fmt = "cuda"  # With any other, PyAV would download each frame.
        packets = packets_of(encoder, pictures(chain([first], frames)))
        with keeping_priority():
            packets = chain([next(packets)], packets)  # NVENC takes its CUDA context from the frame that opens it.
        holder.start_encoding()
        stream = container.add_stream_from_template(encoder, opaque=True)
        siting = av.BitStreamFilterContext(siting_filter(encoding, presentation), encoder, stream)
        filtered = (packet for encoded in packets for packet in siting.filter(encoded))
        for number, packet in enumerate(filtered, -REORDER_DEPTHS.get(encoding.codec, 0)):
            if encoding.codec == "dnxhr" and is_hdr:
                packet = _as_bt2020(packet, bool(presentation.fields))
            packet.dts = number  # x265 leaves the decoding time unset in clips of a frame or two.
            packet.duration = 1
            packet.stream = stream
            packet.time_base = 1 / presentation.frame_rate
            container.mux(packet)
    with open_input(path) as written:  # The packets' sizes change as they are muxed.
        stored = [
            (packet.size, frame_number(packet, packet.pts, presentation.frame_rate), packet.is_keyframe)
            for packet in written.demux()
            if packet.size
        ]
    return Segment(path, times, captions, stored)


def siting_filter(encoding: Encoding, presentation: Presentation) -> str:
    """Name the bitstream filter that states where HDR's chroma sits. NVENC has no option for it."""
    is_needed = encoding.codec == "hevc" and presentation.format.color.is_hdr
    return "hevc_metadata=chroma_sample_loc_type=2" if is_needed else "null"


def frame_number(packet: av.Packet, stamp: int | None, frame_rate: Fraction) -> int:
    """Convert the pts or dts of a segment's packet to a frame number."""
    assert stamp is not None and packet.time_base
    return round(stamp * float(packet.time_base) * float(frame_rate))


def packets_of(encoder: av.VideoStream, pictures: Iterable[av.VideoFrame]) -> Iterator[av.Packet]:
    for picture in chain(pictures, [None]):
        yield from encoder.encode(picture)


def picture_of(frame: Frame, number: int, presentation: Presentation) -> av.VideoFrame:
    if frame.surface:
        picture = surface_to_av_frame(frame.surface)
    elif presentation.has_alpha:
        picture = with_alpha(frame.planes, frame.alpha)
    else:
        picture = to_av_frame(frame.planes, presentation.format)
    tag(picture, presentation.format.color)  # ProRes takes each frame's header from these.
    picture.pts = number
    return as_fields(picture, presentation.fields, 1 / presentation.frame_rate) if presentation.fields else picture


def _as_bt2020(packet: av.Packet, has_fields: bool) -> av.Packet:
    """Label a VC-3 packet as BT.2020.

    FFmpeg writes BT.709 into the header of every VC-3 frame or field (SMPTE ST 2019-1), whatever the picture is.
    """
    data = bytearray(packet)
    for start in (0, len(data) // 2) if has_fields else (0,):
        data[start + _VC3_COLOUR_AT] |= 2
    labelled = av.Packet(bytes(data))
    labelled.pts = packet.pts
    labelled.is_keyframe = True
    return labelled


def write_y4m(batches: Iterable[FrameBatch], file: BinaryIO, presentation: Presentation, notify: Notify) -> None:
    format = presentation.format
    rate = presentation.frame_rate
    aspect = presentation.pixel_aspect
    header = (
        f"YUV4MPEG2 W{format.width} H{format.height} F{rate.numerator}:{rate.denominator} Ip "
        f"A{aspect.numerator}:{aspect.denominator} C420p10 XYSCSS=420P10 XCOLORRANGE=LIMITED\n"
    )
    file.write(header.encode())
    for frame in evenly(batches, rate, notify):
        file.write(b"FRAME\n")
        for plane in frame.planes:
            file.write(plane.data)
    file.flush()
