"""A video's converted frames, as a stream: for an encoder, or as Y4M."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from typing import BinaryIO

from hdrtv.conversion.chunks import Piece, pieces, read_from
from hdrtv.conversion.job import Job
from hdrtv.conversion.plan import presentation
from hdrtv.conversion.tally import Tally
from hdrtv.errors import SettingError
from hdrtv.frames import FrameBatch
from hdrtv.media.read.decode import decode
from hdrtv.media.read.source import VideoInfo
from hdrtv.media.write.y4m import write_y4m
from hdrtv.models.smoothing import HISTORY_FRAMES, Steadier
from hdrtv.progress import Progress
from hdrtv.threads import in_thread


@contextmanager
def converted(
    job: Job,
    info: VideoInfo,
    period: Fraction = Fraction(0),
    first: int = 0,
    stop: int | None = None,
    read_seconds: Fraction = Fraction(0),
) -> Iterator[Iterator[Piece]]:
    """Chunks [first, stop), decoded from `read_seconds` on. Decoding and converting each run in a thread, ahead."""
    engine = job.prepare(info.format, presentation(job, info).format, info.frames_expected)
    display = job.display_for(info.format.color)

    def decoding() -> Generator[Piece, None, None]:
        with closing(decode(read_from(info, read_seconds), engine.batch_size, job.notify, HISTORY_FRAMES)) as batches:
            yield from _with_short_lead_in(pieces(batches, info, period, first, stop))

    def converting(decoded: Iterable[Piece]) -> Generator[Piece, None, None]:
        steadier = Steadier()
        for chunk, batch, cuts in decoded:
            if chunk:
                yield Piece(chunk, batch and job.convert(batch, display, chunk.tally, steadier, cuts))
            elif batch:
                job.analyse(batch, steadier)

    with (
        in_thread(decoding(), "decode") as decoded,
        in_thread(converting(decoded), "convert", on_error=job.interrupt) as results,
    ):
        yield results


def _with_short_lead_in(source: Iterable[Piece]) -> Iterator[Piece]:
    """Only the last frames before the first chunk need analysing."""
    held: list[Piece] = []
    for piece in source:
        held.append(piece)
        while sum(len(each.cuts) for each in held[1:] if not each.chunk) >= HISTORY_FRAMES:
            del held[0]
        if piece.chunk:
            yield from held
            held.clear()


def counted(
    batches: Iterable[FrameBatch], done: int, info: VideoInfo, tell: Callable[[Progress], None]
) -> Iterator[FrameBatch]:
    expected = info.frames_expected
    tell(Progress(done, expected and max(done, expected)))
    for batch in batches:
        yield batch
        done += len(batch.frames)
        tell(Progress(done, expected and max(done, expected)))


def stream_y4m(job: Job, info: VideoInfo, file: BinaryIO) -> Tally:
    if job.settings.codec != "hevc":
        raise SettingError(f"Y4M is not encoded, so it cannot be --codec {job.settings.codec}")
    if info.other_tracks or info.has_captions:
        job.notify("Y4M holds only the picture, so the source's other tracks are left out")
    with converted(job, info) as results:
        chunk = next(results).chunk
        assert chunk
        batches = counted((each.batch for each in results if each.batch), 0, info, job.on_progress)
        write_y4m(batches, file, presentation(job, info), job.notify)
    return chunk.tally
