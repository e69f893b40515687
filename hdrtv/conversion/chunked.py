"""Making an encoded video: convert the chunks that its work folder lacks, then join them all into the finished file."""

import math
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path

from hdrtv.color.spec import Transfer
from hdrtv.conversion.chunk_store import ChunkStore, DamagedChunk, Stored
from hdrtv.conversion.chunks import Piece, Span, origin
from hdrtv.conversion.plan import Plan, source_files
from hdrtv.conversion.result import Converted, metadata_of
from hdrtv.conversion.stream import converted, counted, frames_of
from hdrtv.converter import Converter
from hdrtv.errors import InputError, OutputError
from hdrtv.files.staging import work_folder
from hdrtv.files.stamps import stamp
from hdrtv.frames import FrameBatch
from hdrtv.media.read.decode import scout
from hdrtv.media.read.demux import count_frames
from hdrtv.media.read.survey import surveyed
from hdrtv.media.write.codecs import CODECS, Encoding
from hdrtv.media.write.dolby_vision import DolbyVision
from hdrtv.media.write.encode import encode
from hdrtv.media.write.mux import mux
from hdrtv.media.write.pace import pace_of
from hdrtv.metrics.flashing import FLASH_COLUMNS
from hdrtv.notices import Notice, NoticeKind, Notices, OnProgress
from hdrtv.shots.listing import dolby_lights, scenes_of
from hdrtv.tally import Tally
from hdrtv.threads import in_background

SCOUT_FROM_FRAMES = 500  # A shorter job finds its damage soon enough by itself.


class _MissedSeam(Exception):
    """After a seek, decoding did not reach the frame at which the previous chunk had ended."""


class ChunkedVideo:
    """One planned video, which is converted into the chunks of its `store` and then joined."""

    def __init__(self, converter: Converter, plan: Plan, notices: Notices, on_progress: OnProgress) -> None:
        self._converter = converter
        self._plan = plan
        self._info = plan.info
        self.store = ChunkStore(plan)
        self._notices = notices
        self._on_progress = on_progress

    def convert_chunk(self, index: int) -> int:
        """Convert one chunk and give its frame count. If the seek fails, the chunk is left for `complete` to make."""
        with suppress(_MissedSeam):
            return self._convert(index, index + 1, index * self._plan.period, None, 0)
        return 0

    def complete(self) -> list[Stored]:
        """Give all the chunks in order, after converting those that are missing or do not join up."""
        chunks: list[Stored] = []
        while not chunks or chunks[-1].chunk.next_seam:
            index = len(chunks)
            seam = chunks[-1].chunk.next_seam if chunks else None
            stored = self.store.load(index)
            if stored is None or (chunks and stored.chunk.first_seam != seam):
                self._convert_gap(index, seam, sum(len(each.chunk.tally.times) for each in chunks))
                if (stored := self.store.load(index)) is None:
                    raise self._damaged_once_written()
            chunks.append(stored)
        return chunks

    def join(self, chunks: list[Stored], staged: Path, count: Callable[[Path], int] = count_frames) -> Converted:
        """Mux the chunks and the source's other tracks into `staged`, and `count` the frames that it then has.

        Chunks are verified as they are read. If one is damaged, every damaged chunk is converted again.
        """
        with suppress(DamagedChunk):
            return self._join(chunks, staged, count)
        self.store.drop_damaged()
        try:
            return self._join(self.complete(), staged, count)
        except DamagedChunk:
            raise self._damaged_once_written() from None

    def _damaged_once_written(self) -> OutputError:
        return OutputError(f"cannot write {self._plan.destination}: a chunk was damaged once written")

    def _join(self, chunks: list[Stored], staged: Path, count: Callable[[Path], int]) -> Converted:
        plan = self._plan
        tally = Tally()
        for each in chunks:
            for name in FLASH_COLUMNS:  # The run that made a chunk may have had no report to measure them for.
                each.chunk.tally.columns.setdefault(name, array("d", [math.nan]) * len(each.chunk.tally.times))
            tally.extend(each.chunk.tally)
            self._notices.add(*each.notices)
        display = self._converter.display_for(self._info.format.color, plan.timeline.gradings)
        whole = Converted(self._info, tally, display, plan.engine_label, plan.timeline)
        metadata = metadata_of([whole], Transfer.PQ) if plan.options.transfer == "pq" else None
        scenes = scenes_of(tally) if plan.options.hdr10plus else {}
        dolby_vision = None
        if plan.options.dolby_vision:
            rows, columns = tally.meter.true_bars
            dolby_vision = DolbyVision(dolby_lights(tally), [*columns, *rows], display.primaries, metadata)
        segments = [each.segment for each in chunks if each.segment]
        with self._source_unchanged():
            frames = mux(
                segments,
                plan.options,
                plan.presentation,
                metadata,
                scenes,
                dolby_vision,
                self._info,
                plan.tracks,
                staged,
                self.store.verify,
                self._notices.add,
            )
        if (written := count(staged)) != frames:
            raise OutputError(f"cannot write {plan.destination}: it got only {written} of {frames} frames")
        if plan.options.keep_chunks:
            self.store.keep_only(chunks)
            text = f"kept the chunks in {self.store.path.parent}; delete that folder to free the disk"
            self._notices.add(Notice(NoticeKind.INFO, text))
        return whole

    @contextmanager
    def _source_unchanged(self) -> Iterator[None]:
        """Raise InputError if the source's size or date has changed, before or after the block.

        Reading a replaced source may raise any error or none, so the check also follows an error.
        """

        def check() -> None:
            if not self._info.pipe and stamp(source_files(self._info), with_status=False) != self._plan.source_stamp:
                raise InputError(f"{self._info.path} changed while it was being converted")

        check()
        try:
            yield
        except Exception:
            check()
            raise
        check()

    def _convert_gap(self, index: int, seam: str | None, frames_before: int) -> int:
        """Convert from a missing chunk to the next stored one. Decoding starts ever earlier until it finds the seam."""
        stop = next((later for later in self.store.indices() if later > index), None)
        if index and not (self._info.reading.salvage or self._info.pipe):
            with self._source_unchanged():
                self._info = surveyed(self._info)
        # How damage is concealed depends on all that was decoded before.
        seconds = Fraction(0) if self._info.reading.salvage else index * self._plan.period
        step = 8
        while True:
            try:
                return self._convert(index, stop, seconds, seam, frames_before)
            except _MissedSeam:
                if seconds <= 0:
                    self.store.discard()
                    raise InputError(f"{self._info.path} does not decode the same way twice; try again") from None
                seconds = seconds - step
                step = 8 * step

    def _convert(self, first: int, stop: int | None, read_seconds: Fraction, seam: str | None, done: int) -> int:
        converter = self._converter
        plan = self._plan
        info = self._info
        notify = self._notices.add
        engine = converter.open(info.format, plan.presentation.format, notify, needs=plan.needs, kind=plan.engine_kind)
        span = Span(plan.period, not plan.options.keyframe_seconds, first, stop)
        with (
            self._source_unchanged(),
            in_background(self._scouting(wanted=stop is None), "scout") as check,
            converted(converter, engine, info, plan.timeline, notify, span, read_seconds) as results,
        ):
            try:
                opening = next(results)
            except InputError as error:
                if read_seconds > 0:
                    raise _MissedSeam from error
                raise
            if seam and opening.chunk.first_seam != seam:
                raise _MissedSeam
            for chunk, own in groupby(chain([opening], results), lambda piece: piece.chunk):
                batches = counted(self._checked_batches(own, check), done, info, self._on_progress)
                with work_folder(self.store.path) as work:
                    segment = encode(batches, work / "video", plan.presentation, self._encoding(chunk.index))
                    self.store.save(chunk, segment, self._notices)
                done += len(chunk.tally.times)
        return done

    def _encoding(self, index: int) -> Encoding:
        plan = self._plan
        pace = None
        if plan.options.counts_seconds:
            late = 0 if plan.options.keyframe_seconds else plan.period / 4  # A chunk may wait so long for a cut.
            stop = (index + 1) * plan.period + late if plan.period else None
            pace = pace_of(plan.info, origin(plan.info), index * plan.period, stop)
        threads = self._converter.options.threads
        return Encoding(plan.options, threads, plan.shortest_chunk, plan.presentation.fields, pace)

    def _scouting(self, wanted: bool) -> Generator[None, None, None]:
        """In a slow job, decode ahead of the conversion, so that damage near the source's end is found in minutes."""
        options = self._plan.options
        info = self._info
        slow = CODECS[options.codec].slow and options.encoder != "nvenc"
        long = (info.frames_expected or SCOUT_FROM_FRAMES) >= SCOUT_FROM_FRAMES
        worth_it = self._converter.model_of(info.format.color).network is not None or (slow and long)
        if wanted and worth_it and not (options.salvage or info.pipe):
            for frame in scout(info):
                self._check_captions(frame.captions)
                yield

    def _check_captions(self, captions: bytes) -> None:
        if captions and self._plan.tracks.caption_refusal:
            raise OutputError(self._plan.tracks.caption_refusal)

    def _checked_batches(self, results: Iterable[Piece], check: Callable[[], None]) -> Iterator[FrameBatch]:
        for batch in frames_of(results):
            check()
            self._check_captions(b"".join(frame.captions for frame in batch.frames))
            yield batch
