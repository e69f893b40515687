"""Decoding and converting a video as a stream of frames, for an encoder or for Y4M."""

import copy
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

from hdrtv.analysis.measures import grid_shape
from hdrtv.conversion.chunks import SEAM_FRAMES, Piece, Placer, Span, origin, pieces, read_from
from hdrtv.conversion.plan import check_fields, needs_of, presentation
from hdrtv.conversion.result import Converted
from hdrtv.converter import Converter
from hdrtv.engines.base import Engine, Memory, Outcome, Pending
from hdrtv.errors import SettingError
from hdrtv.frames import FrameBatch
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.nvdec import choose_nvdec
from hdrtv.media.read.positions import TOLERANCE
from hdrtv.media.write.encode import write_y4m
from hdrtv.metrics.flashing import FLASH_COLUMNS, FlashFinder
from hdrtv.notices import Notice, NoticeKind, Notify, OnProgress, Progress
from hdrtv.options import Options
from hdrtv.shots.trims.timeline import Timeline, load_timeline
from hdrtv.tally import Tally
from hdrtv.threads import in_thread, usable_cores

DECODED_AHEAD_PIXELS = 16 * 1920 * 1080  # Frames take uneven times to decode, and the cores must not wait for one.


@contextmanager
def converted(
    converter: Converter,
    engine: Engine,
    info: VideoInfo,
    timeline: Timeline,
    notify: Notify,
    span: Span = Span(),  # noqa: B008
    read_seconds: Fraction = Fraction(0),
) -> Iterator[Iterator[Piece]]:
    """Convert a span of chunks, decoding from `read_seconds` on. Each stage has a thread.

    Each chunk's tally gets whatever the engine was opened to measure.
    """
    output = engine.task.output
    model = engine.task.model
    lead_in = model.lead_in._replace(frames=max(model.lead_in.frames, SEAM_FRAMES))

    def decoding() -> Generator[FrameBatch, None, None]:
        has_one_core = engine.kind == "cpu" and usable_cores() <= 2
        nvdec = None if info.is_live else choose_nvdec(info, engine.gpu, output, notify)
        part = read_from(info, read_seconds)
        batch_size = 1 if info.is_live else engine.batch_size
        with closing(decode(part, batch_size, notify, lead_in, has_one_core, nvdec)) as batches:
            needed_from = origin(info) + span.first * span.period - Fraction(lead_in.seconds) - TOLERANCE
            needed = (
                _skip_early_batches(batches, needed_from / info.time_base, lead_in.frames) if span.first else batches
            )
            yield from (batch.padded(output.width, output.height) for batch in needed)

    def begin(batch: FrameBatch, memory: Memory) -> Pending:
        return converter.begin(engine, batch, memory, [timeline.at(frame.pts) for frame in batch.frames])

    def beginning(batches: Iterator[FrameBatch]) -> Generator[Pending, None, None]:
        memory = Memory()
        if span.first:
            yield from _lead_in_to_chunk(span.first, batches, Placer(info, span), begin, memory)
        yield from (begin(batch, memory) for batch in batches)

    def finishing(begun: Iterable[Pending]) -> Generator[Piece, None, None]:
        flashes = FlashFinder(), FlashFinder()
        for piece in pieces((finish() for finish in begun), info, span):
            if piece.outcome and info.is_live:  # A live job must not grow.
                piece.chunk.tally.add_to_totals(piece.outcome)
            elif piece.outcome:
                _add_flashing(piece.chunk.tally, piece.outcome, flashes)
                piece.chunk.tally.add(piece.outcome, model.look, converter.way_back(engine))
            yield piece

    def give_up() -> None:
        converter.interrupt()
        if info.pipe:
            info.pipe.close()

    ahead = min(8, max(1, DECODED_AHEAD_PIXELS // (engine.batch_size * info.format.width * info.format.height)))
    with (
        in_thread(decoding(), "decode", ahead) as decoded,
        in_thread(beginning(decoded), "analyse") as begun,
        in_thread(finishing(begun), "convert", 1, give_up) as results,
    ):
        yield results


def _skip_early_batches(batches: Iterator[FrameBatch], pts: Fraction, frames: int) -> Iterator[FrameBatch]:
    """Skip the batches that end before `pts`, except for the last few, which hold at least `frames` frames."""
    held: list[FrameBatch] = []
    for batch in batches:
        if batch.frames[-1].pts >= pts:
            yield from (*held, batch)
            break
        held.append(batch)
        while sum(len(each.frames) for each in held[1:]) >= frames:
            del held[0]
    held.clear()
    yield from batches


def _lead_in_to_chunk(
    index: int,
    batches: Iterator[FrameBatch],
    placer: Placer,
    begin: Callable[[FrameBatch, Memory], Pending],
    memory: Memory,
) -> Iterator[Pending]:
    """Begin batches as lead-in, up to and including the one in which chunk `index` starts.

    Only the engine's outlines tell where that is. So that batch is begun a second time, in two parts.
    """
    for batch in batches:
        before = copy.copy(memory)
        outcome = begin(replace(batch, is_lead_in=True), memory)()
        early = sum(placed.chunk < index for placed in placer.place(batch, outcome.measures))
        if early == len(batch.frames):
            yield lambda outcome=outcome: outcome  # type: ignore[misc]
            continue
        memory.state = before.state
        if early:
            yield begin(replace(batch, frames=batch.frames[:early], is_lead_in=True), memory)
        yield begin(replace(batch, frames=batch.frames[early:]), memory)
        return


def _add_flashing(tally: Tally, outcome: Outcome, finders: tuple[FlashFinder, FlashFinder]) -> None:
    source = outcome.source
    result = outcome.converted
    for frame, measures in zip(source.frames, outcome.measures, strict=True):
        if measures.source_grid is not None and measures.output_grid is not None:
            seconds = float(frame.pts * source.time_base)
            grids = (measures.source_grid, measures.output_grid)
            formats = (source.format, result.format)
            for name, finder, grid, format in zip(FLASH_COLUMNS, finders, grids, formats, strict=True):
                tally.columns[name].append(finder.is_flashing(grid.reshape(3, *grid_shape(format)), format, seconds))


def frames_of(results: Iterable[Piece]) -> Iterator[FrameBatch]:
    return (piece.outcome.converted for piece in results if piece.outcome)


def counted(batches: Iterable[FrameBatch], done: int, info: VideoInfo, tell: OnProgress) -> Iterator[FrameBatch]:
    """Pass batches through, and report progress after each, counting on from `done` frames."""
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
    if options.dolby_vision or options.audio != "copy":
        raise SettingError("Y4M holds only the picture, so it has no Dolby Vision or --audio")
    if options.hdr10plus or options.bitrate or options.max_bitrate or options.keyframe_seconds:
        raise SettingError("Y4M is not encoded, so it has no HDR10+, bit rate or keyframes")
    check_fields(options, info)
    if info.has_more_than_picture:
        notify(Notice(NoticeKind.LEFT_OUT, "Y4M holds only the picture, so the source's other tracks are left out"))
    shown = presentation(options, info, notify)
    timeline = load_timeline(options, info)
    needs = needs_of(converter, options, timeline)
    engine = converter.open(info.format, shown.format, notify, needs=needs, frames_expected=info.frames_expected)
    with converted(converter, engine, info, timeline, notify) as results:
        chunk = next(results).chunk
        write_y4m(counted(frames_of(results), 0, info, on_progress), file, shown, notify)
    return Converted(
        info, chunk.tally, converter.display_for(info.format.color, timeline.gradings), engine.label, timeline
    )
