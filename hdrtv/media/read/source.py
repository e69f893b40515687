"""Probing a source: its size, colour, timing and tracks, from its headers and a few frames."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from hdrtv.errors import InputError, SettingError
from hdrtv.frames import FrameFormat
from hdrtv.media.container import DECODER_OPTIONS, MAX_PIXELS, MAX_SIDE, family, fraction, is_picture, open_input
from hdrtv.media.pixels import chroma_origin, chroma_step, planar_format, side_data
from hdrtv.media.read.orientation import Orientation
from hdrtv.media.read.pipe import Pipe
from hdrtv.media.read.scan import Scan, find_scan, says_bottom_first, some_frames
from hdrtv.media.read.sequence import find_sequence, is_pattern
from hdrtv.media.read.truncation import missing_end
from hdrtv.media.tags import ColorTags, refuse_hdr, resolve_color
from hdrtv.notices import Notice, NoticeKind
from hdrtv.options import Reading

_FILM_RATE = Fraction(24000, 1001)
_NTSC_RATES = [Fraction(whole * 1000, 1001) for whole in (24, 30, 48, 60, 120)]
_MAX_TICKS_A_SECOND = 2_000_000
_SIZE_LIMIT = f"the limit is {MAX_SIDE} a side, and 8192x8192 in area"


class Survey(NamedTuple):
    """The facts that only reading all of a source's packets can give."""

    last_frame_seconds: Fraction
    keyframe_gap: Fraction | None  # The longest, in seconds. None if the source cannot be sought by time.


@dataclass(frozen=True)
class VideoInfo:
    path: Path
    reading: Reading
    stream_index: int
    stored: FrameFormat  # As decoded, before it is turned upright.
    stored_aspect: Fraction
    pixel_format: str
    container_tags: ColorTags
    orientation: Orientation
    scan: Scan
    bottom_first: bool  # By the header, for frames that carry no flag of their own.
    stored_time_base: Fraction
    stored_rate: Fraction  # Nominal. Each frame's own time is what counts.
    start_seconds: Fraction  # When the earliest stream starts.
    first_frame_seconds: Fraction
    seconds_in_header: float | None
    timecode: str | None
    has_captions: bool
    other_tracks: int
    notices: tuple[Notice, ...]
    sequence: tuple[tuple[int, Path], ...] = ()  # Frame numbers from 0, and their files.
    survey: Survey | None = None
    pipe: Pipe | None = None  # If the source is standard input. Then `path` is only its name in messages.

    @property
    def is_one_file(self) -> bool:
        """Only such a source can have other tracks, which are read from it in a second pass."""
        return not (self.sequence or self.pipe)

    @property
    def format(self) -> FrameFormat:
        return self.orientation.format(self.stored)

    @property
    def pixel_aspect(self) -> Fraction:
        return 1 / self.stored_aspect if self.orientation.transpose else self.stored_aspect

    @property
    def frame_rate(self) -> Fraction:
        """The nominal frame rate after deinterlacing, or after undoing pulldown."""
        return {Scan.INTERLACED: 2 * self.stored_rate, Scan.PULLDOWN: _FILM_RATE}.get(self.scan, self.stored_rate)

    @property
    def time_base(self) -> Fraction:
        """The unit of decoded frames' times. If it can, it counts both the source's ticks and frames exactly."""
        ticks = math.lcm(self.stored_time_base.denominator, self.frame_rate.numerator)
        return Fraction(
            1,
            ticks if ticks <= _MAX_TICKS_A_SECOND else min(2 * self.stored_time_base.denominator, _MAX_TICKS_A_SECOND),
        )

    @property
    def window(self) -> tuple[Fraction | None, Fraction | None]:
        """The excerpt's start and end, on the source's clock."""
        start = self.start_seconds + (self.reading.start or 0)
        return start if self.reading.start else None, start + self.reading.duration if self.reading.duration else None

    @property
    def frames_expected(self) -> int | None:
        """An estimate of the number of frames to convert, for progress only."""
        seconds = min(
            (self.seconds_in_header or math.inf) - (self.reading.start or 0), self.reading.duration or math.inf
        )
        return max(1, round(seconds * self.frame_rate)) if math.isfinite(seconds) else None


def probe(path: Path, reading: Reading, pipe: Pipe | None = None) -> VideoInfo:
    """Describe an SDR video or picture, or refuse it."""
    with pipe.open(last_time=False) if pipe else open_input(path) as container:
        stream = _main_video(path, container)
        context = stream.codec_context
        # Decoding overwrites these with the bitstream's.
        container_tags, field_order = ColorTags.of(context), int(context.field_order)
        refuse_hdr(path, container_tags.transfer, reading)
        check_picture_size(path, context.width, context.height)
        cut = None if pipe else missing_end(path, container, stream)
        if cut and not reading.salvage:
            raise InputError(f"{path} is {cut}; --salvage converts what there is")
        context.thread_count, context.options = 1, dict(DECODER_OPTIONS)
        frame = next(some_frames(container, stream), None)
        if frame is None and pipe:
            raise InputError(f"{path} is cut short: it ends before its first frame is whole")
        if frame is None:
            raise InputError(f"{path} has no frame that can be decoded: it is damaged, or too large ({_SIZE_LIMIT})")
        stored, notices = describe_frame(path, frame, container_tags, reading)
        notices += [Notice(NoticeKind.DAMAGE, f"{reading.subject} is {cut}")] if cut else []
        still, start = is_picture(path), Fraction(container.start_time or 0, av.time_base)
        time_base = fraction(stream.time_base)
        info = VideoInfo(
            path=path,
            reading=reading,
            stream_index=stream.index,
            stored=stored,
            stored_aspect=fraction(stream.sample_aspect_ratio or context.sample_aspect_ratio or 1),
            pixel_format=planar_format(frame.format),
            container_tags=container_tags,
            orientation=Orientation.of(frame),
            scan=Scan.PROGRESSIVE,
            bottom_first=says_bottom_first(field_order) and not frame.interlaced_frame,
            stored_time_base=time_base,
            stored_rate=_nominal_rate(stream),
            start_seconds=start,
            first_frame_seconds=start if frame.pts is None or family(container) == "avi" else frame.pts * time_base,
            seconds_in_header=_seconds(container, stream),
            timecode=_timecode(container, stream),
            has_captions="A53_CC" in side_data(frame),
            other_tracks=len(container.streams) - 1,
            notices=tuple(notices),
            pipe=pipe,
        )
        if still:
            return _as_sequence(info, [(0, path)], reading.fps or info.stored_rate)
        if reading.fps and frame.pts is not None:
            raise SettingError(f"{path} has its own frame times; --fps is for pictures and bare streams")
        scan = Scan.INTERLACED if reading.deinterlace else find_scan(container, stream, frame, field_order)
        if reading.deinterlace is False and scan is Scan.INTERLACED:
            scan = Scan.PROGRESSIVE
        return replace(info, scan=scan, stored_rate=reading.fps or info.stored_rate)


def describe_frame(
    path: Path, frame: av.VideoFrame, container_tags: ColorTags, reading: Reading
) -> tuple[FrameFormat, list[Notice]]:
    """Give a decoded frame's format as planes, and what had to be assumed or left out. HDR is refused."""
    check_picture_size(path, frame.width, frame.height)
    if frame.format.name.removesuffix("le").removesuffix("be").endswith(("f16", "f32")):
        raise InputError(f"{path} holds floating-point light, so it is already HDR; convert takes SDR")
    planar = av.VideoFormat(planar_format(frame.format))
    color, assumed = resolve_color(path, frame, container_tags, reading)
    notices = [Notice(NoticeKind.ASSUMED, f"assumed {', '.join(assumed)}, for lack of tags")] if assumed else []
    if any(component.is_alpha for component in frame.format.components) and not frame.format.has_palette:
        text = "dropped the alpha channel; colours under it are converted as if opaque"
        notices.append(Notice(NoticeKind.LEFT_OUT, text))
    bits = planar.components[0].bits
    return FrameFormat(frame.width, frame.height, bits, color, chroma_step(planar), chroma_origin(frame)), notices


def probe_source(path: Path, reading: Reading) -> VideoInfo:
    """Describe whatever a user may name as a source: a file, a folder of numbered pictures, or a pattern."""
    return _probe_sequence(path, reading) if path.is_dir() or is_pattern(path) else probe(path, reading)


def _probe_sequence(path: Path, reading: Reading) -> VideoInfo:
    """Describe a folder of numbered pictures, or a pattern such as shot.%04d.dpx, as a video."""
    pictures = find_sequence(path)
    if reading.fps is None:
        raise SettingError(f"{path} is a sequence of pictures; give its frame rate with --fps")
    gaps = [(before + 1, after - 1) for (before, _), (after, _) in pairwise(pictures) if after > before + 1]
    if gaps and not reading.salvage:
        raise InputError(f"{path} lacks frames {gaps[0][0]} to {gaps[0][1]}; --salvage converts what there is")
    info = _as_sequence(probe(pictures[0][1], reading), pictures, reading.fps)
    damage = (Notice(NoticeKind.DAMAGE, f"frames {first} to {last} are missing") for first, last in gaps)
    return replace(info, path=path, notices=(*info.notices, *damage))


def _as_sequence(info: VideoInfo, pictures: list[tuple[int, Path]], rate: Fraction) -> VideoInfo:
    sequence = tuple((number - pictures[0][0], path) for number, path in pictures)
    return replace(
        info,
        sequence=sequence,
        scan=Scan.INTERLACED if info.reading.deinterlace else Scan.PROGRESSIVE,
        stored_rate=rate,
        stored_time_base=1 / rate,
        seconds_in_header=float((sequence[-1][0] + 1) / rate),
    )


def _main_video(path: Path, container: InputContainer) -> av.VideoStream:
    videos = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not videos:
        raise InputError(f"{path} has no video stream")
    stream = max(videos, key=lambda stream: bool(stream.disposition & Disposition.default))
    if stream.codec_context is None or not stream.time_base:
        raise InputError(f"{path} holds no picture in a coding that hdrtv can decode")
    return stream


def check_picture_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"{path} is {width}x{height}; {_SIZE_LIMIT}")


def _nominal_rate(stream: av.VideoStream) -> Fraction:
    """Take FFmpeg's guess of the frame rate, unless that is a field rate or only a variable-rate stream's clock."""
    guessed, average = (fraction(rate) if rate else None for rate in (stream.guessed_rate, stream.average_rate))
    rate = guessed if guessed and not (average and guessed > 1.9 * average) else average or Fraction(25)
    # Millisecond clocks turn 60000/1001 into the likes of 19001/317.
    rate = next((exact for exact in _NTSC_RATES if abs(rate / exact - 1) < 1e-4), rate.limit_denominator(1001))
    return min(max(rate, Fraction(1, 100)), Fraction(1000))


def _seconds(container: InputContainer, stream: av.VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return stream.duration * float(stream.time_base)
    return container.duration / av.time_base if container.duration else None


def _timecode(container: InputContainer, stream: av.VideoStream) -> str | None:
    tags = (stream.metadata, container.metadata, *(each.metadata for each in container.streams.data))
    return next((value for each in tags for key, value in each.items() if key.lower() == "timecode"), None)
