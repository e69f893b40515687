"""Converting a picture, or a folder of pictures, to HDR pictures."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hdrtv.conversion.result import Converted
from hdrtv.converter import Converter
from hdrtv.engines.base import Memory, Outcome
from hdrtv.errors import InputError, OutputError, SettingError
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import staged_files, writing
from hdrtv.frames import FrameBatch, output_picture_format
from hdrtv.media.container import PICTURE_SUFFIXES, is_picture, is_still
from hdrtv.media.pictures import PICTURE_FORMATS, write_picture
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.peak import with_peak
from hdrtv.media.read.sequence import visible_entries
from hdrtv.media.read.source import probe
from hdrtv.notices import Notice, NoticeKind, Notices, Notify, OnProgress, Progress
from hdrtv.options import Options
from hdrtv.shots.trims.timeline import Timeline, load_timeline
from hdrtv.tally import Tally
from hdrtv.threads import in_order, in_thread, usable_cores

MAX_WRITERS = 4  # Each holds a picture in memory.


def pair_names(source: Path, destination: Path, kind: str, notify: Notify) -> dict[Path, Path]:
    """Map the path of each output to the picture in the folder `source` that it is made from."""
    entries = visible_entries(source)
    pictures = [entry for entry in entries if is_picture(entry) and not entry.is_dir()]
    if not pictures:
        raise InputError(f"{source} is a folder with no pictures ({', '.join(sorted(PICTURE_SUFFIXES))}) in it")
    if skipped := len(entries) - len(pictures):
        notify(Notice(NoticeKind.LEFT_OUT, f"skipped {skipped} of the folder's entries, which are not pictures"))
    sources: dict[Path, Path] = {}
    for picture in pictures:
        keeps_name = PICTURE_FORMATS.get(picture.suffix.lower()) == kind
        target = destination / (picture.name if keeps_name else f"{picture.stem}.{kind}")
        if sources.setdefault(target, picture) != picture:
            raise OutputError(f"{sources[target]} and {picture} would both become {target}; rename one")
    return sources


def picture_kind(target: Path, options: Options) -> str:
    if options.dolby_vision:
        raise SettingError(f"--dolby-vision goes in .mp4, .mov or .mkv, not {target}")
    if (kind := PICTURE_FORMATS[target.suffix.lower()]) == "exr" and options.transfer != "pq":
        raise SettingError(f"EXR pictures hold linear light, so they cannot be --transfer {options.transfer}")
    return kind


def picture_writers(converter: Converter) -> int:
    """Choose how many pictures to compress at once. Compressing takes several times as long as converting."""
    return min(converter.options.threads or usable_cores(), MAX_WRITERS)


def convert_pictures(
    converter: Converter, options: Options, sources: dict[Path, Path], notices: Notices, on_progress: OnProgress
) -> list[Converted]:
    """Convert pictures to their paths, which share a folder and a format. None appears until all are done."""
    folder, kind = next((target.parent, picture_kind(target, options)) for target in sources)
    spare_inputs(sources, [*sources.values(), *options.files])

    def convert_one(source: Path) -> tuple[FrameBatch, Converted]:
        if not is_still(source):
            raise InputError(f"{source} is animated; convert it by itself, to a video")
        info = with_peak(probe(source, replace(options.reading, keeps_alpha=True)))
        notices.add(*info.notices)
        timeline = load_timeline(options, info)
        batches = list(decode(info, 1, notices.add))
        outcome, part = convert_still(
            converter, info, timeline, batches, notices.add, len(sources), round_trip=options.round_trip
        )
        return outcome.converted, part

    def write(job: tuple[Path, tuple[FrameBatch, Converted]]) -> Converted:
        target, (batch, part) = job
        [frame] = batch.frames
        with writing(target):
            write_picture(work / target.name, kind, frame.planes, batch.format, part.info.pixel_aspect, frame.alpha)
        return part

    parts = []
    converting = (convert_one(source) for source in sources.values())
    with (
        staged_files(folder, [target.name for target in sources], options.overwrite) as work,
        in_thread(converting, "convert", on_error=converter.interrupt) as converted,
    ):
        on_progress(Progress(0, len(sources)))
        for _, part in in_order(write, zip(sources, converted, strict=True), picture_writers(converter)):
            parts.append(part)
            on_progress(Progress(len(parts), len(sources)))
    return parts


def convert_still(
    converter: Converter,
    info: VideoInfo,
    timeline: Timeline,
    batches: Iterable[FrameBatch],
    notify: Notify,
    count: int = 1,
    kind: str | None = None,
    round_trip: bool = False,
) -> tuple[Outcome, Converted]:
    """Convert the first frame that is not lead-in to 16-bit R'G'B'.

    `count` is how many pictures the job has, and `kind` replaces --engine.
    """
    output = output_picture_format(info.format.width, info.format.height, converter.options.output_transfer)
    needs = converter.needs_for(timeline.gradings)._replace(regions=True)
    needs = needs._replace(round_trip=True, source_grid=True, output_grid=True) if round_trip else needs
    engine = converter.open(info.format, output, notify, needs=needs, stills=True, kind=kind, frames_expected=count)
    memory = Memory()
    tally = Tally()
    for batch in batches:
        frames = batch.frames if batch.is_lead_in else batch.frames[:1]
        gradings = [timeline.at(frame.pts) for frame in frames]
        outcome = converter.begin(engine, replace(batch, frames=frames), memory, gradings)()
        if not batch.is_lead_in:
            break
    tally.add(outcome, engine.task.model.look, converter.way_back(engine))
    part = Converted(info, tally, converter.display_for(info.format.color, timeline.gradings), engine.label, timeline)
    return outcome, part
