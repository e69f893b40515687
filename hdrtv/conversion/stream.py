"""Decoding and converting a video as a stream of frames, for an encoder or for Y4M."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

from hdrtv.analysis.analyser import Analysis, lead_in_of
from hdrtv.color.spec import Transfer
from hdrtv.compiled.overshoot import limit_luma, planar
from hdrtv.conversion.chunks import SEAM_FRAMES, Piece, origin, pieces, read_from, unbroken
from hdrtv.conversion.plan import check_fields, presentation
from hdrtv.conversion.result import Converted
from hdrtv.converter import Converter
from hdrtv.engines.base import Engine
from hdrtv.errors import SettingError
from hdrtv.frames import FrameBatch, FrameLight
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import TOLERANCE
from hdrtv.media.write.encode import write_y4m
from hdrtv.models.table import Baked
from hdrtv.notices import Notice, NoticeKind, Notify, OnProgress, Progress
from hdrtv.options import Options
from hdrtv.quality.flashing import FLASH_COLUMNS, FlashFinder
from hdrtv.quality.scenes import SPREAD_COLUMNS, measure_spread
from hdrtv.threads import in_thread, usable_cores
from hdrtv.trims.timeline import Timeline, load_timeline

DECODED_AHEAD_PIXELS = 16 * 1920 * 1080  # Frames take uneven times to decode, and the cores must not wait for one.

_Analysed = tuple[Piece, list[Analysis], list[Baked]]


@contextmanager
def converted(
    converter: Converter,
    engine: Engine,
    info: VideoInfo,
    timeline: Timeline,
    notify: Notify,
    period: Fraction = Fraction(0),
    first: int = 0,
    stop: int | None = None,
    read_seconds: Fraction = Fraction(0),
    at_cuts: bool = True,
    with_spread: bool = False,
    with_flashes: bool = False,
    with_cuts: bool = True,
) -> Iterator[Iterator[Piece]]:
    """Convert chunks [first, stop), decoding from `read_seconds` on. Each stage has a thread.

    Without `with_cuts`, the changes that show cuts are not measured, and there is only one chunk.
    """
    lead_in = lead_in_of(converter.model)
    lead_in = lead_in._replace(frames=max(lead_in.frames, SEAM_FRAMES))

    def decoding() -> Generator[Piece, None, None]:
        needed_from = (origin(info) + first * period - Fraction(lead_in.seconds) - TOLERANCE) / info.time_base
        has_one_core = engine.kind == "cpu" and usable_cores() <= 2
        part = read_from(info, read_seconds)
        with closing(decode(part, engine.batch_size, notify, lead_in, has_one_core)) as batches:
            if with_cuts:
                placed = pieces(batches, info, period, first, stop, at_cuts)
                yield from _with_short_lead_in(placed, needed_from, lead_in.frames)
            else:
                yield from unbroken(batches)

    def analysing(decoded: Iterable[Piece]) -> Generator[_Analysed, None, None]:
        analyser, output = converter.analyser_for(timeline.gradings), engine.task.output
        for chunk, batch, changes in decoded:
            batch = batch and batch.padded(output.width, output.height)
            gradings = [timeline.at(frame.pts) for frame in batch.frames] if batch else []
            analyses, tables = converter.analyse(engine, batch, analyser, gradings) if batch else ([], [])
            if chunk:
                yield Piece(chunk, batch, changes), analyses, tables

    def applying(analysed: Iterable[_Analysed]) -> Generator[Piece, None, None]:
        flashes = (FlashFinder(), FlashFinder()) if with_flashes else ()
        for (chunk, batch, changes), analyses, tables in analysed:
            result = None
            if chunk and batch:
                result, lights = engine.apply(batch, [each.maps for each in analyses], tables)
                chunk.tally.add_measures(_finished(batch, result, lights, flashes, with_spread))
                chunk.tally.add(batch, lights, analyses, converter.model.look, changes)
            yield Piece(chunk, result)

    def give_up() -> None:
        converter.interrupt()
        if info.pipe:
            info.pipe.close()

    ahead = min(8, max(1, DECODED_AHEAD_PIXELS // (engine.batch_size * info.format.width * info.format.height)))
    with (
        in_thread(decoding(), "decode", ahead) as decoded,
        in_thread(analysing(decoded), "analyse") as analysed,
        in_thread(applying(analysed), "convert", 1, give_up) as results,
    ):
        yield results


def _finished(
    source: FrameBatch,
    result: FrameBatch,
    lights: list[FrameLight],
    flashes: tuple[FlashFinder, ...],
    with_spread: bool,
) -> Iterator[dict[str, float]]:
    """Adjust the luma of converted frames, and give what is measured of each as it will be written."""
    format = result.format
    is_pq, plain = format.color.transfer is Transfer.PQ, replace(format, p010=False)
    for before, after, light in zip(source.frames, result.frames, lights, strict=True):
        if is_pq and format.chroma_step != (1, 1):
            limit_luma(after.planes, format, light.peak_nits)
        values: dict[str, float] = {}
        planes = planar(after.planes, format) if flashes or with_spread else after.planes
        if flashes:
            seconds = float(after.pts * result.time_base)
            values[FLASH_COLUMNS[0]] = flashes[0].is_flashing(before.planes, source.format, seconds)
            values[FLASH_COLUMNS[1]] = flashes[1].is_flashing(planes, plain, seconds)
        if with_spread and is_pq:
            values |= zip(SPREAD_COLUMNS, measure_spread(planes, plain), strict=True)
        yield values


def _with_short_lead_in(source: Iterable[Piece], needed_from: Fraction, frames: int) -> Iterator[Piece]:
    """Mark the frames before the first chunk as lead-in. Of those before a time, keep only the last few."""
    held: list[Piece] = []
    for piece in source:
        if piece.batch and not piece.chunk:
            piece = piece._replace(batch=replace(piece.batch, is_lead_in=True))
        held.append(piece)
        if piece.chunk or (piece.batch and piece.batch.frames[-1].pts >= needed_from):
            yield from held
            held.clear()
        while sum(len(each.changes) for each in held[1:]) >= frames:
            del held[0]


def counted(batches: Iterable[FrameBatch], done: int, info: VideoInfo, tell: OnProgress) -> Iterator[FrameBatch]:
    expected = info.frames_expected
    tell(Progress(done, expected and max(done, expected)))
    for batch in batches:
        yield batch
        done += len(batch.frames)
        tell(Progress(done, expected and max(done, expected)))


def stream_y4m(
    converter: Converter, options: Options, info: VideoInfo, file: BinaryIO, notify: Notify, on_progress: OnProgress
) -> Converted:
    if options.codec != "hevc":
        raise SettingError(f"Y4M is not encoded, so it cannot be --codec {options.codec}")
    if options.hdr10plus or options.bitrate or options.max_bitrate or options.keyframe_seconds:
        raise SettingError("Y4M is not encoded, so it has no HDR10+, bit rate or keyframes")
    check_fields(options, info)
    if info.has_more_than_picture:
        notify(Notice(NoticeKind.LEFT_OUT, "Y4M holds only the picture, so the source's other tracks are left out"))
    shown, timeline = presentation(options, info, notify), load_timeline(options, info)
    engine = converter.open(info.format, shown.format, notify, frames_expected=info.frames_expected)
    reported = options.may_be_reported
    with converted(converter, engine, info, timeline, notify, with_flashes=reported, with_cuts=reported) as results:
        chunk = next(results).chunk
        assert chunk
        write_y4m(counted((each.batch for each in results if each.batch), 0, info, on_progress), file, shown, notify)
    return Converted(
        info, chunk.tally, converter.display_for(info.format.color, timeline.gradings), engine.label, timeline
    )
