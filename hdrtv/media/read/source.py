"""Probing a source: its size, colour, timing and tracks, from its headers and a few frames."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
from av.container import InputContainer

from hdrtv.errors import InputError, SettingError
from hdrtv.media.container import DECODER_OPTIONS, family, fraction, is_still, open_input
from hdrtv.media.dynamic import dolby_record, no_base_layer
from hdrtv.media.immersion import Immersion
from hdrtv.media.pixels import frame_facts, has_alpha, side_data
from hdrtv.media.read.alpha import matte_of, matte_of_track
from hdrtv.media.read.contents import Contents, choose_video, read_contents, start_seconds
from hdrtv.media.read.declared import stated_peak
from hdrtv.media.read.describe import SIZE_LIMIT, check_picture_size, describe_frame
from hdrtv.media.read.geometry import find_crop
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.orientation import Orientation
from hdrtv.media.read.picture import read_picture
from hdrtv.media.read.pipe import Pipe
from hdrtv.media.read.positions import check_inside, seconds_at, seconds_of_length
from hdrtv.media.read.samples import Samples, decoder_of, some_frames, take_samples
from hdrtv.media.read.scan import ASKED_FOR, Interlacing, Scan, counts_fields, find_interlacing
from hdrtv.media.read.sequence import find_sequence, is_pattern
from hdrtv.media.read.truncation import missing_end
from hdrtv.media.syntax.dolby import Record
from hdrtv.media.syntax.mp4 import read_track
from hdrtv.media.tags import ColorTags, refuse_hdr
from hdrtv.notices import Notice, NoticeKind
from hdrtv.options import Reading

_NTSC_RATES = [Fraction(whole * 1000, 1001) for whole in (24, 30, 48, 60, 120)]
_SAMPLED_PICTURES = 3
_USUAL_RATE = Fraction(25)


def probe(path: Path, reading: Reading, pipe: Pipe | None = None, with_samples: bool = False) -> VideoInfo:
    """Describe a video or picture, or refuse it. A file to be measured is sampled only `with_samples`."""
    if not pipe and is_still(path):
        return _probe_picture(path, reading)
    with pipe.open(last_time=False) if pipe else open_input(path) as container:
        contents = read_contents(container)
        stream, programme, notices = choose_video(path, container, contents, reading.programme)
        context = stream.codec_context
        decoder = decoder_of(stream)
        # Decoding overwrites these with the bitstream's.
        container_tags = ColorTags.of(context)
        header_order = int(context.field_order)
        refuse_hdr(path, container_tags.transfer, reading)
        check_picture_size(path, context.width, context.height)
        cut = None if pipe else missing_end(path, container, stream)
        if cut and not reading.salvage:
            raise InputError(f"{path} is {cut}; --salvage converts what there is")
        decoder.thread_count = 1
        decoder.options = dict(DECODER_OPTIONS)
        frames = some_frames(container.demux(stream), decoder)
        frame = next(frames, None)
        if frame is None and pipe:
            raise InputError(f"{path} is cut short: it ends before its first frame is whole")
        if frame is None:
            raise InputError(f"{path} has no frame that can be decoded: it is damaged, or too large ({SIZE_LIMIT})")
        stored, assumed = describe_frame(path, frame, container_tags, reading)
        if stored.color.is_hdr and reading.allows_hdr:
            _require_base_layer(path, dolby_record(path, container, stream))
        notices += assumed
        if cut:
            notices.append(Notice(NoticeKind.DAMAGE, f"{reading.subject} is {cut}"))
        foreign = contents.outside(programme)
        time_base = fraction(stream.time_base)
        start = start_seconds(container, foreign)
        coded_aspect = frame_facts(frame).pixel_aspect
        # For packed 3D, FFmpeg reports the shape of one eye's pixels once they are unpacked.
        stated_aspect = None if "stereo_mode" in stream.metadata else stream.sample_aspect_ratio
        info = VideoInfo(
            path=path,
            reading=reading,
            stream_index=stream.index,
            stored=stored,
            stored_aspect=fraction(stated_aspect or context.sample_aspect_ratio or 1),
            coded_aspect=coded_aspect,
            has_alpha=has_alpha(frame.format),
            container_tags=container_tags,
            orientation=Orientation.of(frame),
            stored_time_base=time_base,
            stored_rate=_nominal_rate(stream),
            start_seconds=start,
            first_frame_seconds=start if frame.pts is None or family(container) == "avi" else frame.pts * time_base,
            seconds_in_header=_seconds(container, stream),
            timecode=_timecode(container, stream),
            has_captions="A53_CC" in side_data(frame),
            notices=tuple(notices),
            stated_peak=stated_peak(frame),
            immersion=Immersion.of(frame),
            programme=programme,
            foreign_streams=foreign,
            stream_count=len(container.streams),
            pipe=pipe,
        )
        if reading.fps and frame.pts is not None:
            raise SettingError(f"{path} has its own frame times; --fps is for pictures and bare streams")
        if reading.for_measuring and not (frame.interlaced_frame or with_samples):
            samples = Samples()
            samples.add_run([frame], False)
        else:
            samples = take_samples(container, stream, decoder, frame, frames, can_seek=not pipe)
        info, frame = _for_the_best_frames(info, [frame, *samples.kinds.values()])
        if info.has_alpha and family(container) == "avi" and not samples.shows_anything:
            info = replace(info, has_alpha=False, ignores_alpha=True)  # AVI does not say what a fourth byte is.
        if info.has_alpha:
            stated = matte_of_track(read_track(path, stream.id)) if family(container) == "mov" else None
            info = replace(info, matte=stated or matte_of(frame))
        return _with_scan(_cropped(info, container, frame, contents), stream, frame, samples, header_order)


def _require_base_layer(path: Path, record: Record | None) -> None:
    if record and not record.compatibility:
        raise no_base_layer(path)


def _probe_picture(path: Path, reading: Reading) -> VideoInfo:
    frame, orientation, _ = read_picture(path, reading, is_strict=False)
    stored, assumed = describe_frame(path, frame, ColorTags(), reading)
    aspect = frame_facts(frame).pixel_aspect
    info = VideoInfo(
        path=path,
        reading=reading,
        stream_index=0,
        stored=stored,
        stored_aspect=aspect or Fraction(1),
        coded_aspect=aspect,
        has_alpha=has_alpha(frame.format),
        container_tags=ColorTags(),
        orientation=orientation,
        stored_time_base=1 / _USUAL_RATE,
        stored_rate=_USUAL_RATE,
        start_seconds=Fraction(0),
        first_frame_seconds=Fraction(0),
        seconds_in_header=None,
        timecode=None,
        has_captions=False,
        notices=tuple(assumed),
        immersion=Immersion.of(frame),
    )
    return _as_sequence(info, [(0, path)], reading.fps or _USUAL_RATE)


def _for_the_best_frames(info: VideoInfo, frames: Iterable[av.VideoFrame]) -> tuple[VideoInfo, av.VideoFrame]:
    """Describe the source by the frames that would lose most if they were fitted to the others."""
    choices = []
    for frame in frames:
        with suppress(InputError):  # It is refused when it is met, if it is inside the excerpt.
            stored = describe_frame(info.path, frame, info.container_tags, info.reading)[0]
            coded = frame_facts(frame)
            aspect = info.aspect_of(coded.pixel_aspect)
            choice = replace(info, stored=stored, stored_aspect=aspect, coded_aspect=coded.pixel_aspect)
            in_colour = len(frame.format.components) > 2
            choices.append(((frame.width * frame.height, aspect, in_colour, -sum(stored.chroma_step)), choice, frame))
    _, best, frame = max(choices, key=lambda each: each[0])
    return replace(best, has_alpha=any(has_alpha(each.format) for _, _, each in choices)), frame


def _cropped(info: VideoInfo, container: InputContainer, frame: av.VideoFrame, contents: Contents) -> VideoInfo:
    index = info.stream_index
    crop = find_crop(info.path, family(container), frame, contents.codings.get(index, ""), contents.crops.get(index))
    if not any(crop.margins):
        return info
    shown = crop.format(info.stored)
    text = f"cropped {frame.width}x{frame.height} to {shown.width}x{shown.height}, as its header asks"
    return replace(info, crop=crop, notices=(*info.notices, Notice(NoticeKind.CHANGED, text)))


def _with_scan(
    info: VideoInfo, stream: av.VideoStream, frame: av.VideoFrame, samples: Samples, header_order: int
) -> VideoInfo:
    reading = info.reading
    rate = info.stored_rate
    if stream.codec_context.name == "hevc" and frame.interlaced_frame:  # Each picture is one field.
        top_first = frame_facts(frame).top_first
        rate = rate / 2
        scan = ASKED_FOR.get(reading.deinterlace, Scan.INTERLACED)
        order = reading.field_order or ("tff" if top_first else "bff")
        is_kept = reading.deinterlace == "off" and not reading.for_measuring
        interlacing = Interlacing(scan, order, False, top_first, order if is_kept else None, True, True)
        info = replace(info, stored=replace(info.stored, height=2 * info.stored.height))
    else:
        rate /= 2 if counts_fields(samples.runs, rate) else 1
        interlacing = find_interlacing(samples.runs, header_order, rate, reading)
    if interlacing.scan is Scan.TELECINE and round(reading.fps or rate) != 30:
        raise SettingError(f"--deinterlace film is for 29.97 fps, and {info.path} has {float(rate):.5g}")
    if interlacing.scan is Scan.INTERLACED and interlacing.is_doubtful and interlacing.order:
        first = "top" if interlacing.order == "tff" else "bottom"
        text = (
            f"the pictures are interlaced, {first} field first, though the flags do not say so; --field-order overrules"
        )
        info = replace(info, notices=(*info.notices, Notice(NoticeKind.ASSUMED, text)))
    return replace(info, interlacing=interlacing, stored_rate=reading.fps or rate)


def probe_source(path: Path, reading: Reading) -> VideoInfo:
    """Describe whatever a user may name as a source: a file, a folder of numbered pictures, or a pattern."""
    return with_excerpt(_probe_sequence(path, reading) if path.is_dir() or is_pattern(path) else probe(path, reading))


def with_excerpt(info: VideoInfo) -> VideoInfo:
    """Turn a start or a duration that was given as timecode into seconds."""
    first, length = info.reading.timecodes
    reading = info.reading
    if first:
        reading = replace(reading, start=seconds_at(info, first))
        # A transport stream's header may understate its length, so only a start that is hours out is refused here.
        is_far = info.seconds_in_header and (reading.start or 0) > info.seconds_in_header + 1800
        check_inside(info, f"--start {first}", reading.start or Fraction(0), info.seconds_in_header if is_far else None)
    return replace(info, reading=replace(reading, duration=seconds_of_length(info, length)) if length else reading)


def _probe_sequence(path: Path, reading: Reading) -> VideoInfo:
    """Describe a folder of numbered pictures, or a pattern such as shot.%04d.dpx, as a video."""
    pictures = find_sequence(path)
    if reading.fps is None:
        raise SettingError(f"{path} is a sequence of pictures; give its frame rate with --fps")
    gaps = [(before + 1, after - 1) for (before, _), (after, _) in pairwise(pictures) if after > before + 1]
    if gaps and not reading.salvage:
        raise InputError(f"{path} lacks frames {gaps[0][0]} to {gaps[0][1]}; --salvage converts what there is")
    infos = [probe(pictures[0][1], reading)]
    for _, later in pictures[1:][:: -max(1, len(pictures) // _SAMPLED_PICTURES)][:_SAMPLED_PICTURES]:
        with suppress(InputError):  # It is refused when it is met.
            infos.append(probe(later, reading))
    # If all are alike the last is taken, since a slate in grey comes first.
    best = max(infos[1:] + infos[:1], key=lambda each: each.stored.width * each.stored.height)
    info = _as_sequence(replace(best, has_alpha=any(each.has_alpha for each in infos)), pictures, reading.fps)
    damage = (Notice(NoticeKind.DAMAGE, f"frames {first} to {last} are missing") for first, last in gaps)
    return replace(info, path=path, notices=(*info.notices, *damage))


def _as_sequence(info: VideoInfo, pictures: list[tuple[int, Path]], rate: Fraction) -> VideoInfo:
    sequence = tuple((number - pictures[0][0], path) for number, path in pictures)
    return replace(
        info,
        sequence=sequence,
        interlacing=find_interlacing([], 0, rate, info.reading),
        stored_rate=rate,
        stored_time_base=1 / rate,
        seconds_in_header=float((sequence[-1][0] + 1) / rate),
    )


def _nominal_rate(stream: av.VideoStream) -> Fraction:
    """Take FFmpeg's guess of the frame rate, unless that is a field rate or only a variable-rate stream's clock."""
    guessed, average = (fraction(rate) if rate else None for rate in (stream.guessed_rate, stream.average_rate))
    rate = guessed if guessed and not (average and guessed > 1.9 * average) else average or _USUAL_RATE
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
