"""Converting a video to numbered pictures for grading. They have 16 bits, and never pass through 10-bit codes."""

import re
from pathlib import Path

from hdrtv.conversion.plan import needs_of
from hdrtv.conversion.result import Converted
from hdrtv.conversion.stills import picture_kind, picture_writers
from hdrtv.conversion.stream import converted, counted, frames_of
from hdrtv.converter import Converter
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import check_destination, staged_files, writing
from hdrtv.frames import Frame, output_picture_format
from hdrtv.media.pictures import PICTURE_FORMATS, write_picture
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.sequence import visible_entries
from hdrtv.media.write.constant_rate import evenly
from hdrtv.notices import Notice, NoticeKind, Notify, OnProgress
from hdrtv.options import Options
from hdrtv.shots.trims.timeline import load_timeline
from hdrtv.threads import in_order

_PATTERN = re.compile(r"([^%]*)%(?:0(\d))?d([^%]*)")


def is_numbered(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_FORMATS and bool(_PATTERN.fullmatch(path.name))


def convert_to_numbered(
    converter: Converter,
    options: Options,
    info: VideoInfo,
    pattern: Path,
    inputs: list[Path],
    notify: Notify,
    on_progress: OnProgress,
) -> Converted:
    """Convert a video to pictures named by `pattern` and numbered from 1. None appears until all are done."""
    head, digits, tail = _PATTERN.findall(pattern.name)[0]
    kind = picture_kind(pattern, options)
    folder = pattern.parent
    timeline = load_timeline(options, info)
    own = re.compile(f"{re.escape(head)}[0-9]+{re.escape(tail)}")
    old = [each for each in visible_entries(folder) if own.fullmatch(each.name)] if folder.is_dir() else []
    spare_inputs(old, [*inputs, *options.files])
    for each in old:
        check_destination(each, options.overwrite)
    if info.has_more_than_picture:
        notify(Notice(NoticeKind.LEFT_OUT, "numbered pictures have no place for the source's other tracks"))

    def name_of(number: int) -> str:
        return f"{head}{number:0{digits or 1}}{tail}"

    def write(numbered: tuple[int, Frame]) -> str:
        number, frame = numbered
        name = name_of(number)
        with writing(folder / name):
            write_picture(work / name, kind, frame.planes, format, info.pixel_aspect, frame.alpha)
        return name

    format = output_picture_format(info.format.width, info.format.height, options.output_transfer)
    names = [name_of(1)]
    needs = needs_of(converter, options, timeline)
    engine = converter.open(info.format, format, notify, needs=needs, frames_expected=info.frames_expected)
    with (
        staged_files(folder, names, options.overwrite) as work,
        converted(converter, engine, info, timeline, notify) as results,
    ):
        chunk = next(results).chunk
        names.clear()
        batches = counted(frames_of(results), 0, info, on_progress)
        frames = enumerate(evenly(batches, info.frame_rate, notify), 1)
        names += (name for _, name in in_order(write, frames, picture_writers(converter)))
    if left := {each.name for each in old} - set(names):
        notify(Notice(NoticeKind.INFO, f"{len(left)} older pictures of this pattern remain, such as {min(left)}"))
    display = converter.display_for(info.format.color, timeline.gradings)
    return Converted(info, chunk.tally, display, engine.label, timeline)
