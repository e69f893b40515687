"""A picture, or a folder of them, to HDR pictures."""

from fractions import Fraction
from pathlib import Path

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.color.spec import Primaries, Transfer
from hdrtv.conversion.job import Job
from hdrtv.conversion.tally import Tally
from hdrtv.errors import InputError, OutputError, SettingError
from hdrtv.files.staging import check_destination, publish, work_folder, writing
from hdrtv.frames import FrameBatch, hdr_picture_format
from hdrtv.media.container import PICTURE_SUFFIXES, is_picture
from hdrtv.media.pictures import PICTURE_FORMATS, write_picture
from hdrtv.media.read.decode import decode
from hdrtv.media.read.sequence import visible_entries
from hdrtv.media.read.source import probe
from hdrtv.progress import Progress
from hdrtv.threads import in_thread


def pair_names(job: Job, source: Path, destination: Path, kind: str) -> dict[Path, Path]:
    """Each picture of a folder, by the path that it converts to."""
    entries = visible_entries(source)
    pictures = [entry for entry in entries if is_picture(entry) and not entry.is_dir()]
    if not pictures:
        raise InputError(f"{source} is a folder with no pictures ({', '.join(sorted(PICTURE_SUFFIXES))}) in it")
    if len(pictures) < len(entries):
        job.notify(f"skipped {len(entries) - len(pictures)} of the folder's entries, which are not pictures")
    sources: dict[Path, Path] = {}
    for picture in pictures:
        target = destination / (
            picture.name if PICTURE_FORMATS.get(picture.suffix.lower()) == kind else f"{picture.stem}.{kind}"
        )
        if sources.setdefault(target, picture) != picture:
            raise OutputError(f"{sources[target]} and {picture} would both become {target}; rename one")
    return sources


def convert_pictures(job: Job, sources: dict[Path, Path], folder: Path, kind: str) -> Hdr10Metadata:
    """Convert into `folder`, which is made if need be. Nothing appears in it until every picture is done."""
    if kind == "exr" and job.transfer is not Transfer.PQ:
        raise SettingError("EXR pictures hold linear light, so they cannot be --transfer hlg")
    overwrite, measured = job.settings.overwrite, []
    for target in sources:
        check_destination(target, overwrite)
    converting = (_convert_picture(job, source, len(sources)) for source in sources.values())
    with (
        work_folder(folder if folder.is_dir() else folder.parent) as work,
        in_thread(converting, "convert", on_error=job.interrupt) as converted,
    ):
        job.on_progress(Progress(0, len(sources)))
        for index, (target, (batch, aspect, metadata)) in enumerate(zip(sources, converted, strict=True)):
            with writing(target):
                write_picture(work / str(index), kind, batch.frames[0].planes, batch.format, aspect)
            measured.append(metadata)
            job.on_progress(Progress(index + 1, len(sources)))
        folder.mkdir(exist_ok=True)
        for index, target in enumerate(sources):
            publish(work / str(index), target, overwrite)
    display = max((each.display for each in measured), key=lambda display: display.primaries is Primaries.BT2020)
    return Hdr10Metadata(display, max(each.max_cll for each in measured), max(each.max_fall for each in measured))


def _convert_picture(job: Job, source: Path, count: int) -> tuple[FrameBatch, Fraction, Hdr10Metadata]:
    info, tally = probe(source, job.settings.reading), Tally()
    for notice in info.notices:
        job.notify(notice)
    output = hdr_picture_format(info.format.width, info.format.height, job.transfer)
    if job.observer:
        job.observer.expect(output)
    job.prepare(info.format, output, count, stills=True)
    batch, *_ = decode(info, 1, job.notify)
    display = job.display_for(info.format.color)
    converted = job.convert(batch, display, tally)
    if job.observer:
        job.observer.add(info, tally)
    return converted, info.pixel_aspect, tally.meter.metadata(display)
