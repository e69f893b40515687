"""`hdrtv.preview`: single frames before and after conversion, as an SDR screen can show them. Reports use them too."""

from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hdrtv.analysis.maps import HISTORY_FRAMES
from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.conversion.plan import source_files
from hdrtv.conversion.result import metadata_of
from hdrtv.conversion.stills import convert_still
from hdrtv.converter import Converter
from hdrtv.errors import InputError, SettingError
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import Name, as_text, staged_file
from hdrtv.measure.footage import timecode_at
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.source import probe_source
from hdrtv.notices import Notice, NoticeKind, Notify, ignore
from hdrtv.options import ConverterOptions, PreviewOptions
from hdrtv.quality import views
from hdrtv.quality.views import contact_sheet


def preview(source: Name, output: Name, **options: Any) -> list[Notice]:
    """Write a PNG of frames from all over `source`: as they are, converted, in false colour, and their graphics.

    `options` are those of `convert`, and `frames`. It gives the notices that the conversion would give.

    >>> preview("samples/room_sdr.mp4", "sheet.png", frames=2)
    []
    """
    path, destination, chosen = Path(as_text(source)), Path(as_text(output)), PreviewOptions.checked(options)
    if destination.suffix.lower() != ".png":
        raise SettingError(f"cannot write a preview to {destination}: it must end in .png")
    spare_inputs([destination], [path, *chosen.files])
    with Converter(**chosen.part(ConverterOptions)) as converter, staged_file(destination, chosen.overwrite) as staged:
        info, notices = probe_source(path, chosen.reading), converter.notices
        spare_inputs([destination], source_files(info))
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
    """Choose the middles of equal stretches. A stream that does not state its length is sampled once a second."""
    count = info.frames_expected or round(frames * info.frame_rate)
    first = info.reading.start or max(Fraction(0), info.first_frame_seconds - info.start_seconds)
    return sorted({first + (2 * index + 1) * count // (2 * frames) / info.frame_rate for index in range(frames)})


class Comparison(NamedTuple):
    at: str
    light: Hdr10Metadata
    guessed_share: float | None  # With a look.
    views: dict[str, np.ndarray]


def label(info: VideoInfo, pts: int) -> str:
    return info.path.name if len(info.sequence) == 1 else timecode_at(info, pts)


def compare(
    converter: Converter, info: VideoInfo, start: Fraction, notify: Notify, kind: str | None = None
) -> Comparison:
    """Convert the first frame from `start` seconds on, and draw it before and after. `kind` replaces --engine."""
    excerpt = replace(info, reading=replace(info.reading, start=start, duration=None))
    with closing(decode(excerpt, 1, notify, HISTORY_FRAMES * converter.model.lifts)) as batches:
        source, converted, part, found = convert_still(converter, info, batches, ignore, kind=kind)
    [frame], (before, after) = (
        source.frames,
        (views.shrunk_frame(each, info.pixel_aspect) for each in (source, converted)),
    )
    panels = {
        "Source": views.as_sdr(before),
        "Conversion": views.tone_mapped(after),
        "Conversion, in nits": views.false_colour(after),
    }
    if found.graphics is not None:
        taken = views.resized(found.graphics, after.shape[:0:-1])
        panels["Taken for graphics"] = views.marked(panels["Source"], taken)
    if look := converter.model.look:
        rgb = source.format.sampled_rgb(frame.planes, 2 * views.VIEW_SIDE)
        deviation = views.resized(look.deviation_at(rgb, source.format.color), after.shape[:0:-1])
        panels["The look's uncertainty"] = views.banded(deviation, views.DELTA_E_SCALE)
    guessed_share = part.tally.columns["guessed_share"][0] if look else None
    return Comparison(label(info, frame.pts), metadata_of([part]), guessed_share, panels)
