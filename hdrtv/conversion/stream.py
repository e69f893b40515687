"""Decoding and converting a video as a stream of frames, for an encoder or for Y4M."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

from hdrtv.analysis.analyser import Analysis
from hdrtv.analysis.maps import HISTORY_FRAMES
from hdrtv.color.spec import Transfer
from hdrtv.compiled.overshoot import limit_luma, planar
from hdrtv.conversion.chunks import Piece, pieces, read_from
from hdrtv.conversion.plan import check_fields, presentation
from hdrtv.conversion.result import Converted
from hdrtv.converter import Converter
from hdrtv.engines.base import Engine
from hdrtv.errors import SettingError
from hdrtv.frames import FrameBatch, FrameLight
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.write.encode import write_y4m
from hdrtv.models.table import Baked
from hdrtv.notices import Notice, NoticeKind, Notify, OnProgress, Progress
from hdrtv.options import Options
from hdrtv.quality.flashing import FLASH_COLUMNS, FlashFinder
from hdrtv.quality.scenes import SPREAD_COLUMNS, measure_spread
from hdrtv.threads import in_thread
from hdrtv.trims.timeline import Timeline, load_timeline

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
) -> Iterator[Iterator[Piece]]:
    """Convert chunks [first, stop), decoding from `read_seconds` on. Each stage has a thread."""

    def decoding() -> Generator[Piece, None, None]:
        with closing(decode(read_from(info, read_seconds), engine.batch_size, notify, HISTORY_FRAMES)) as batches:
            yield from _with_short_lead_in(pieces(batches, info, period, first, stop, at_cuts))

    def analysing(decoded: Iterable[Piece]) -> Generator[_Analysed, None, None]:
        analyser, output = converter.analyser_for(timeline.gradings), engine.task.output
        for chunk, batch, changes in decoded:
            batch = batch and batch.padded(output.width, output.height)
            gradings = [timeline.at(frame.pts) for frame in batch.frames] if batch else []
            analyses, tables = converter.analyse(engine, batch, analyser, gradings) if batch else ([], [])
            if chunk:
                yield Piece(chunk, batch, changes), analyses, tables

    def applying(analysed: Iterable[_Analysed]) -> Generator[Piece, None, None]:
        flashes = FlashFinder(), FlashFinder()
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

    with (
        in_thread(decoding(), "decode") as decoded,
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
        planes, seconds = planar(after.planes, format), float(after.pts * result.time_base)
        in_source = flashes[0].is_flashing(before.planes, source.format, seconds)
        values = zip(FLASH_COLUMNS, (in_source, flashes[1].is_flashing(planes, plain, seconds)), strict=True)
        spread = zip(SPREAD_COLUMNS, measure_spread(planes, plain), strict=True) if with_spread and is_pq else ()
        yield dict((*values, *spread))


def _with_short_lead_in(source: Iterable[Piece]) -> Iterator[Piece]:
    """Drop the frames before the first chunk, except the last few, which the analyser needs."""
    held: list[Piece] = []
    for piece in source:
        held.append(piece)
        while sum(len(each.changes) for each in held[1:] if not each.chunk) >= HISTORY_FRAMES:
            del held[0]
        if piece.chunk:
            yield from held
            held.clear()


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
    with converted(converter, engine, info, timeline, notify) as results:
        chunk = next(results).chunk
        assert chunk
        write_y4m(counted((each.batch for each in results if each.batch), 0, info, on_progress), file, shown, notify)
    return Converted(
        info, chunk.tally, converter.display_for(info.format.color, timeline.gradings), engine.label, timeline
    )
