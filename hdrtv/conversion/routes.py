"""Converting a file, in the way that its kind and the output's extension call for."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import replace
from os import fspath
from pathlib import Path

from hdrtv.color.spec import Primaries
from hdrtv.conversion.chunked import ChunkedVideo
from hdrtv.conversion.live import stream_live
from hdrtv.conversion.numbered import convert_to_numbered, is_numbered
from hdrtv.conversion.plan import make_plan, presentation, source_files
from hdrtv.conversion.result import Converted, ConvertResult, decoder_of, metadata_of, route_of
from hdrtv.conversion.stills import convert_pictures, pair_names
from hdrtv.conversion.stream import stream_y4m
from hdrtv.converter import Converter
from hdrtv.errors import OutputError, SettingError
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import Name, WorkFolder, check_destination, staged_file, work_folder, writing
from hdrtv.frames import FrameFormat
from hdrtv.media.container import is_picture, is_still
from hdrtv.media.pictures import PICTURE_FORMATS
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.peak import with_peak
from hdrtv.media.read.pipe import Pipe
from hdrtv.media.read.sequence import is_pattern
from hdrtv.media.read.source import probe, probe_source, with_excerpt
from hdrtv.media.write.containers import CONTAINERS
from hdrtv.notices import Notices, OnProgress, ignore, log
from hdrtv.options import ConverterOptions, ConvertOptions, Options, Reading
from hdrtv.shots.trims.timeline import looks_in
from hdrtv.threads import in_background, in_thread

STANDARD_STREAM = "-"
VIDEO_SUFFIXES = (*CONTAINERS, ".y4m")

Probing = Future[VideoInfo] | None  # The probe of the source, if it was begun early.


def convert_and_report(
    chosen: ConvertOptions, source: str, output: str, on_progress: OnProgress, probing: Probing, started: float
) -> ConvertResult:
    if chosen.format and output != STANDARD_STREAM:
        raise SettingError(f"--format is for standard output; {output} goes by its extension")
    with (
        Converter(**chosen.part(ConverterOptions)) as converter,
        writing(output),
        _standard_input(source, output, chosen) as (readable, pipe),
    ):
        notices = Notices(converter.notices)
        reporter = None
        if chosen.has_report:
            from hdrtv.conversion.report import Reporter  # It compiles kernels that a plain conversion does not need.

            reporter = Reporter(chosen, Path(source), output)
        expect = reporter.expect if reporter else ignore
        parts = convert_file(converter, chosen, readable, output, notices, on_progress, expect, probing, pipe)
        result = result_of(converter, source, output, parts, notices, started)
        return replace(result, report=reporter.finish(converter, result, parts, on_progress)) if reporter else result


@contextmanager
def _standard_input(source: str, output: str, options: Options) -> Iterator[tuple[str, Pipe | None]]:
    """Give the source to read, and its pipe if it is standard input.

    A transport stream that is to become a file is stored first, since its other tracks take a second pass.
    """
    if source != STANDARD_STREAM:
        yield source, None
        return
    destination = Path(output)
    with closing(Pipe()) as pipe:
        if not (destination.suffix.lower() in CONTAINERS and pipe.is_transport_stream):
            yield source, pipe
            return
        spare_inputs([destination], ["/dev/stdin"])
        check_destination(destination, options.overwrite)
        with work_folder(destination.parent) as work:
            with (stored := work / pipe.name).open("wb") as file:
                pipe.copy_to(file)
            yield str(stored), None


def result_of(
    converter: Converter, source: Name, output: Name, parts: list[Converted], notices: Notices, started: float
) -> ConvertResult:
    transfer = converter.options.output_transfer
    metadata = metadata_of(parts, transfer)
    is_hdr = transfer.is_hdr
    model = converter.model_of(parts[0].info.format.color)
    maps_down = not is_hdr and any(part.info.format.color.is_hdr for part in parts)
    return ConvertResult(
        source=fspath(source),
        output=fspath(output),
        model=converter.down_mapping.name if maps_down else model.name,
        engine=parts[-1].engine,
        frames=sum(part.tally.meter.frames for part in parts),
        seconds=round(time.perf_counter() - started, 3),
        transfer=converter.options.transfer,
        max_cll=metadata.max_cll if is_hdr else None,
        max_fall=metadata.max_fall if is_hdr else None,
        mastering_primaries=str(metadata.display.primaries if is_hdr else Primaries.BT709),
        mastering_peak=metadata.display.peak_nits if is_hdr else None,
        notices=tuple(notices),
        decoder=decoder_of(parts),
        route=route_of([part.info for part in parts], transfer),
    )


def convert_file(
    converter: Converter,
    options: Options,
    source: str,
    output: str,
    notices: Notices,
    on_progress: OnProgress,
    expect: Callable[[FrameFormat], None] = ignore,
    probing: Probing = None,
    pipe: Pipe | None = None,
) -> list[Converted]:
    """Convert a source, and give the measurements of the video or of each picture.

    `expect` is called with a single file's output format before the work, so that it can refuse it.
    """
    path = Path(source)
    destination = Path(output)
    suffix = destination.suffix.lower()
    looks = looks_in(Path(options.trims)) if options.trims else []
    spare_inputs([destination], ["/dev/stdin" if pipe else path, *options.files, *looks])
    to_video = output == STANDARD_STREAM or suffix in VIDEO_SUFFIXES
    if not (pipe or to_video or is_numbered(destination)) and path.is_dir():
        sources = pair_names(path, destination, options.picture_format or "png", notices.add)
        if suffix in PICTURE_FORMATS or destination.is_file():
            raise SettingError(f"{path} is a folder, so the output must be a folder or a video, not {output}")
        return convert_pictures(converter, options, sources, notices, on_progress)
    still = is_still(path) and not path.is_dir() and not is_pattern(path)
    info = _probed(path, options.reading, probing, pipe)
    if still and suffix in PICTURE_FORMATS:
        if not destination.parent.is_dir():
            raise OutputError(f"cannot write {destination}: there is no folder {destination.parent}")
        expect(info.format)
        return convert_pictures(converter, options, {destination: path}, notices, on_progress)
    if is_numbered(destination):
        notices.add(*info.notices)
        inputs = [*source_files(info), *map(Path, looks)]
        return [convert_to_numbered(converter, options, info, destination, inputs, notices.add, on_progress)]
    if not to_video:
        suffixes = ", ".join((*PICTURE_FORMATS, *VIDEO_SUFFIXES) if still else VIDEO_SUFFIXES)
        numbered = "" if still else ", or be numbered like shot.%06d.exr"
        why = "it is animated, so " if is_picture(path) and path.is_file() and not still else ""
        raise SettingError(
            f"cannot convert {info.path} to {output}: {why}the output must end in one of {suffixes}{numbered}"
        )
    spare_inputs([destination], source_files(info))
    notices.add(*info.notices)
    expect(presentation(options, info, notices.add).format)
    return [_convert_video(converter, options, info, output, notices, on_progress)]


def _probed(path: Path, reading: Reading, probing: Probing, pipe: Pipe | None) -> VideoInfo:
    if not pipe:
        return probing.result() if probing else with_peak(probe_source(path, reading))
    # Ctrl-C is raised in the main thread, and PyAV would swallow it there if that thread were waiting for the pipe.
    with in_thread((probe(each.name, reading, each) for each in [pipe]), "probe", on_error=pipe.close) as results:
        return with_peak(with_excerpt(next(results)))


def _convert_video(
    converter: Converter, options: Options, info: VideoInfo, output: str, notices: Notices, on_progress: OnProgress
) -> Converted:
    destination = Path(output)
    if output == STANDARD_STREAM:
        if sys.stdout is None:
            raise OutputError("cannot write standard output: it is closed")
        with writing("standard output"):
            if options.is_live:
                return stream_live(converter, options, info, sys.stdout.buffer, notices, on_progress)
            return stream_y4m(converter, options, info, sys.stdout.buffer, notices.add, on_progress)
    if destination.suffix.lower() == ".y4m":
        with staged_file(destination, options.overwrite) as staged, staged.open("wb") as file:
            return stream_y4m(converter, options, info, file, notices.add, on_progress)
    check_destination(destination, options.overwrite)
    with WorkFolder(destination).held(not info.pipe, options.keep_chunks), writing(destination):
        plan = make_plan(converter, options, info, destination, notices.add)
        video = ChunkedVideo(converter, plan, notices, on_progress)
        video.store.create(notices.add)
        if found := len(video.store.indices()):
            log.warning(f"going on from the {found} chunk{'s' * (found > 1)} in {video.store.path.parent}")
        with in_background(video.store.remembering_source(), "digest"):
            chunks = video.complete()
        with staged_file(destination, options.overwrite, video.store.path) as staged:
            return video.join(chunks, staged)
