"""`hdrtv.preview`: a few frames, converted, on one sheet that an SDR screen can show."""

from fractions import Fraction
from typing import Any

from hdrtv.conversion.comparison import compare
from hdrtv.converter import Converter
from hdrtv.errors import InputError, SettingError
from hdrtv.files.staging import Name, as_path, check_not_source, staged_file
from hdrtv.media.read.overrides import Reading
from hdrtv.media.read.source import VideoInfo, probe_source
from hdrtv.notices import Notice, NoticeKind
from hdrtv.options import ConverterOptions, PreviewOptions
from hdrtv.quality.views import contact_sheet


def preview(source: Name, output: Name, **options: Any) -> list[Notice]:
    """Write a PNG of frames from all over `source`: as they are, converted, and in false colour.

    `options` are those of `convert`, and `frames`. It gives the notices that the conversion would give.

    >>> preview("samples/room_sdr.mp4", "sheet.png", frames=2)
    []
    """
    path, destination, chosen = as_path(source), as_path(output), PreviewOptions.checked(options)
    if destination.suffix.lower() != ".png":
        raise SettingError(f"cannot write a preview to {destination}: it must end in .png")
    check_not_source(destination, path)
    with Converter(**chosen.part(ConverterOptions)) as converter, staged_file(destination, chosen.overwrite) as staged:
        info, notices = probe_source(path, Reading.of(chosen)), converter.notices
        notices.add(*info.notices)
        rows: list[tuple[str, list[Any]]] = []
        for start in _starts(info, chosen.frames):
            try:
                at, light, guessed, views = compare(converter, info, start, notices.add)
            except InputError:
                if not rows:
                    raise
                notices.add(Notice(NoticeKind.LEFT_OUT, f"no frame could be read at {float(start):.1f} s"))
                continue
            caption = f"{at}    peak {light.max_cll} nits, average {light.max_fall}"
            if guessed is not None:
                caption += f"    {guessed:.0%} is a guess"
            rows.append((caption, list(views.values())))
        headings = list(views)
        headings[1] += ", tone-mapped for this screen"
        contact_sheet(headings, rows, with_delta_e=converter.model.look is not None).save(staged)
    return list(notices)


def _starts(info: VideoInfo, frames: int) -> list[Fraction]:
    """The middles of equal stretches. A stream that does not state its length is sampled once a second."""
    count = info.frames_expected or round(frames * info.frame_rate)
    first = info.reading.start or max(Fraction(0), info.first_frame_seconds - info.start_seconds)
    return sorted({first + (2 * index + 1) * count // (2 * frames) / info.frame_rate for index in range(frames)})
