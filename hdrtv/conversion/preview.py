"""`hdrtv.preview`: a few frames, converted, on one sheet that an SDR screen can show."""

from contextlib import closing
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

from hdrtv.conversion.comparison import compare
from hdrtv.conversion.job import Job
from hdrtv.errors import InputError, SettingError
from hdrtv.files.staging import check_not_source, staged_file
from hdrtv.media.read.source import VideoInfo, probe_source
from hdrtv.options import Settings
from hdrtv.quality.views import contact_sheet

MAX_FRAMES = 24


def preview(source: str | PathLike[str], output: str | PathLike[str], *, frames: int = 4, **options: Any) -> list[str]:
    """Write a PNG of frames from all over `source`: as they are, converted, and in false colour.

    `options` are those of `convert`. Gives the notices that the conversion would.
    """
    path, destination = Path(source), Path(output)
    if destination.suffix.lower() != ".png":
        raise SettingError(f"cannot write a preview to {destination}: it must end in .png")
    if not 1 <= frames <= MAX_FRAMES:
        raise SettingError(f"--frames must be from 1 to {MAX_FRAMES}, not {frames}")
    check_not_source(destination, path)
    with closing(Job(Settings(**options))) as job, staged_file(destination, job.settings.overwrite) as staged:
        info = probe_source(path, job.settings.reading)
        for notice in info.notices:
            job.notify(notice)
        rows: list[tuple[str, list[Any]]] = []
        for start in _starts(info, frames):
            try:
                at, light, guessed, views = compare(job, info, start, job.notify)
            except InputError:
                if not rows:
                    raise
                job.notify(f"no frame could be read at {float(start):.1f} s")
                continue
            caption = f"{at}    peak {light.max_cll} nits, average {light.max_fall}"
            if guessed is not None:
                caption += f"    {guessed:.0%} is a guess"
            rows.append((caption, list(views.values())))
        headings = list(views)
        headings[1] += ", tone-mapped for this screen"
        contact_sheet(headings, rows, with_delta_e=job.model.look is not None).save(staged)
    return job.notices


def _starts(info: VideoInfo, frames: int) -> list[Fraction]:
    """The middles of equal stretches. A stream that does not state its length is sampled once a second."""
    count = info.frames_expected or round(frames * info.frame_rate)
    first = info.reading.start or max(Fraction(0), info.first_frame_seconds - info.start_seconds)
    return sorted({first + (2 * index + 1) * count // (2 * frames) / info.frame_rate for index in range(frames)})
