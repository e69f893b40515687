"""`hdrtv.convert`: picks the pipeline that a source and an output call for."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.color.spec import Transfer
from hdrtv.conversion.job import Job, log
from hdrtv.conversion.plan import make_plan, presentation
from hdrtv.conversion.result import ConvertResult
from hdrtv.conversion.stills import convert_pictures, pair_names
from hdrtv.conversion.stream import stream_y4m
from hdrtv.conversion.tally import Tally
from hdrtv.errors import OutputError, SettingError
from hdrtv.files.staging import check_destination, check_not_source, staged_file, writing
from hdrtv.media.container import is_picture
from hdrtv.media.pictures import PICTURE_FORMATS
from hdrtv.media.read.sequence import is_pattern
from hdrtv.media.read.source import VideoInfo, probe_source
from hdrtv.media.write.tracks import MUXERS
from hdrtv.options import Settings
from hdrtv.progress import Progress

STANDARD_OUTPUT = "-"
VIDEO_SUFFIXES = (*MUXERS, ".y4m")
Name = str | PathLike[str]


def convert(
    source: Name,
    output: Name,
    *,
    report: Name | Sequence[Name] = (),
    reference: Name | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    **options: Any,
) -> ConvertResult:
    """Convert an SDR video, picture or folder of pictures to HDR10.

    `output` is an .mkv, .mp4, .mov or .y4m file, or "-" for Y4M on standard output; a .png, .tif or .exr for a
    picture; or a folder for a folder. `options` are the fields of `Settings`, which are those of the command line.
    Raises `HdrtvError`, and then leaves nothing under the output's name. An encoded video that was interrupted goes on
    from its finished chunks.

    `report` names one or more .html, .json or .csv files. With a `reference`, the output is also audited against it.
    """
    reports = [Path(report)] if isinstance(report, str | PathLike) else list(map(Path, report))
    started = time.perf_counter()
    with closing(Job(Settings(**options), on_progress)) as job, writing(fspath(output)):
        if not (reports or reference):
            return result_of(job, source, output, *run(job, Path(source), fspath(output)), started)
        # Measuring has its own kernels, which a plain conversion need not load.
        from hdrtv.conversion.report import Recorder

        job.observer = recorder = Recorder(
            job, Path(source), fspath(output), reports, Path(reference) if reference else None
        )
        result = result_of(job, source, output, *run(job, Path(source), fspath(output)), started)
        return replace(result, report=recorder.finish(result))


def result_of(
    job: Job, source: Name, output: Name, frames: int, metadata: Hdr10Metadata, started: float
) -> ConvertResult:
    return ConvertResult(
        source=fspath(source),
        output=fspath(output),
        model=job.model.name,
        engine=job.engine.name if job.engine else job.settings.engine,
        frames=frames,
        seconds=round(time.perf_counter() - started, 3),
        transfer=job.settings.transfer,
        max_cll=metadata.max_cll if job.transfer is Transfer.PQ else None,
        max_fall=metadata.max_fall if job.transfer is Transfer.PQ else None,
        mastering_primaries=str(metadata.display.primaries),
        mastering_peak=metadata.display.peak_nits,
        notices=tuple(job.notices),
    )


def run(job: Job, source: Path, output: str) -> tuple[int, Hdr10Metadata]:
    """Convert, and give the number of frames and their metadata."""
    destination = Path(output)
    suffix = destination.suffix.lower()
    check_not_source(destination, source)
    to_video = output == STANDARD_OUTPUT or suffix in VIDEO_SUFFIXES
    if source.is_dir() and not to_video:
        kind = job.settings.picture_format or "png"
        sources = pair_names(job, source, destination, kind)
        if suffix in PICTURE_FORMATS or destination.is_file():
            raise SettingError(
                f"{source} is a folder of pictures, so the output must be a folder or a video, not {output}"
            )
        return len(sources), convert_pictures(job, sources, destination, kind)
    still = is_picture(source) and not source.is_dir() and not is_pattern(source)
    info = probe_source(source, job.settings.reading)
    if still and suffix in PICTURE_FORMATS:
        if not destination.parent.is_dir():
            raise OutputError(f"cannot write {destination}: there is no folder {destination.parent}")
        return 1, convert_pictures(job, {destination: source}, destination.parent, PICTURE_FORMATS[suffix])
    if not to_video:
        endings = ", ".join((*PICTURE_FORMATS, *VIDEO_SUFFIXES) if still else VIDEO_SUFFIXES)
        raise SettingError(f"cannot convert {source} to {output}: the output must end in one of {endings}")
    for notice in info.notices:
        job.notify(notice)
    if job.observer:
        job.observer.expect(presentation(job, info).format)
    tally = _convert_video(job, info, output)
    if job.observer:
        job.observer.add(info, tally)
    return len(tally.times), tally.meter.metadata(job.display_for(info.format.color))


def _convert_video(job: Job, info: VideoInfo, output: str) -> Tally:
    destination, overwrite = Path(output), job.settings.overwrite
    if output == STANDARD_OUTPUT:
        with writing("standard output"):
            return stream_y4m(job, info, sys.stdout.buffer)
    if destination.suffix.lower() == ".y4m":
        with staged_file(destination, overwrite) as staged, staged.open("wb") as file:
            return stream_y4m(job, info, file)
    # Only an encoded video needs a lock, which takes a while to load.
    from hdrtv.conversion.chunk_store import WorkFolder
    from hdrtv.conversion.chunked import ChunkedVideo

    check_destination(destination, overwrite)
    with WorkFolder(destination).held(), writing(destination):
        video = ChunkedVideo(job, make_plan(job, info, destination))
        video.store.create()
        if found := len(video.store.indices()):
            log.warning(f"going on from the {found} chunk{'s' * (found > 1)} in {video.store.path.parent}")
        chunks = video.complete()
        with staged_file(destination, overwrite, video.store.path) as staged:
            return video.join(chunks, staged)
