"""`hdrtv.preview`: single frames before and after conversion, as an SDR screen can show them. Reports use them too."""

from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.compiled.curves import to_nits
from hdrtv.conversion.plan import source_files
from hdrtv.conversion.result import metadata_of
from hdrtv.conversion.stills import convert_still
from hdrtv.converter import Converter
from hdrtv.errors import InputError, SettingError
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import Name, as_text, staged_file
from hdrtv.looks.down import DownMapping
from hdrtv.looks.names import NO_LOOK
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.peak import with_peak
from hdrtv.media.read.positions import check_inside, seconds_at, source_timecode, timecode_at
from hdrtv.media.read.source import probe_source
from hdrtv.notices import Notice, NoticeKind, Notices, Notify, ignore
from hdrtv.options import ConverterOptions, Number, PreviewOptions, SeveralLooks
from hdrtv.reports import views
from hdrtv.reports.views import contact_sheet
from hdrtv.shots.trims.timeline import Timeline, load_timeline
from hdrtv.threads import in_thread, usable_cores


def preview(source: Name, output: Name, **options: Any) -> list[Notice]:
    """Write a PNG of frames from all over `source`: as they are, converted, in false colour, and their graphics.

    `options` are those of `convert`, and `frames`. A list as `look` sets several side by side.
    It gives the notices that the conversion would give.

    >>> preview("samples/room_sdr.mp4", "sheet.png", frames=2)
    []
    """
    looks = SeveralLooks.checked({"look": options.pop("look", None)}).look
    choices = [
        PreviewOptions.checked(options | {"look": each})
        for each in (looks if isinstance(looks, list) and looks else [looks or None])
    ]
    path = Path(as_text(source))
    destination = Path(as_text(output))
    chosen = choices[0]
    if destination.suffix.lower() != ".png":
        raise SettingError(f"cannot write a preview to {destination}: it must end in .png")
    spare_inputs([destination], [path, *(file for each in choices for file in each.files)])
    with ExitStack() as stack:
        converters = [stack.enter_context(Converter(**each.part(ConverterOptions))) for each in choices]
        staged = stack.enter_context(staged_file(destination, chosen.overwrite))
        info = with_peak(probe_source(path, chosen.reading))
        notices = Notices()
        spare_inputs([destination], source_files(info))
        notices.add(*(notice for each in converters for notice in each.notices), *info.notices)
        frames: list[list[Comparison]] = []
        timelines = [load_timeline(each, info) for each in choices]
        for start in _spread_starts(info, chosen.frames) if chosen.at is None else _named_starts(info, chosen.at):
            try:
                pairs = zip(converters, timelines, strict=True)
                frames.append([compare(converter, info, timeline, start, notices.add) for converter, timeline in pairs])
            except InputError:
                if chosen.at is not None:
                    check_inside(
                        info,
                        f"--at {source_timecode(info, start)}",
                        start + 1 / info.frame_rate,
                        info.seconds_in_header,
                    )
                if chosen.at is not None or not frames:
                    raise
                notices.add(Notice(NoticeKind.LEFT_OUT, f"no frame could be read at {float(start):.1f} s"))
        names = [Path(each.look or NO_LOOK).name for each in choices]
        sheet = _side_by_side(names, frames) if len(names) > 1 else _sheet([each for [each] in frames])
        sheet.save(staged, compress_level=1)
    return list(notices)


def _sheet(frames: list["Comparison"]) -> Image.Image:
    rows = []
    for at, light, guessed, panels in frames:
        caption = f"{at}    peak {light.max_cll} nits, average {light.max_fall}" if light else at
        rows.append((caption + ("" if guessed is None else f"    {guessed:.0%} is a guess"), list(panels.values())))
    headings = list(panels)
    headings[1] += ", tone-mapped for this screen" if light else ""
    return contact_sheet(headings, rows, ["nits"] if guessed is None else ["nits", "Delta E ITP"])


def _side_by_side(names: list[str], frames: list[list["Comparison"]]) -> Image.Image:
    """Draw a sheet with a column for each look. Each frame has a row of pictures over one in false colour."""
    rows = []
    for row in frames:
        peaks = ", ".join(f"{name} {each.light.max_cll}" for name, each in zip(names, row, strict=True) if each.light)
        source = row[0].views["Source"]
        rows.append(
            (
                row[0].at + (", tone-mapped for this screen" if peaks else ""),
                [source, *(each.views["Conversion"] for each in row)],
            )
        )
        rows.append(
            (
                peaks and f"Peaks in nits: {peaks}",
                [0 * source + 32, *(each.views["Conversion, in nits"] for each in row)],
            )
        )
    return contact_sheet(["Source", *names], rows)


def _spread_starts(info: VideoInfo, frames: int) -> list[Fraction]:
    """Choose the middles of equal stretches. A stream that does not state its length is sampled once a second."""
    count = info.frames_expected or round(frames * info.frame_rate)
    first = info.reading.start or max(Fraction(0), info.first_frame_seconds - info.start_seconds)
    return sorted({first + (2 * index + 1) * count // (2 * frames) / info.frame_rate for index in range(frames)})


def _named_starts(info: VideoInfo, times: list[Number] | Number) -> list[Fraction]:
    starts = {time: seconds_at(info, time) for time in (times if isinstance(times, list) else [times])}
    for time, seconds in starts.items():
        check_inside(info, f"--at {time}", seconds, None)
    return list(starts.values())


class Comparison(NamedTuple):
    """One frame before and after conversion, as named 8-bit RGB views, with its timecode and light levels."""

    at: str
    light: Hdr10Metadata | None  # None for SDR.
    guessed_share: float | None  # None unless there is a look.
    views: dict[str, np.ndarray]


def label(info: VideoInfo, pts: int) -> str:
    return info.path.name if len(info.sequence) == 1 else timecode_at(info, pts)


def compare(
    converter: Converter,
    info: VideoInfo,
    timeline: Timeline,
    start: Fraction,
    notify: Notify,
    kind: str | None = None,
    way_back: DownMapping | None = None,
) -> Comparison:
    """Convert the first frame from `start` seconds on, and draw it before and after. `kind` replaces --engine.

    With `way_back`, the conversion is also shown as that mapping returns it to SDR.
    """
    excerpt = replace(info, reading=replace(info.reading, start=start, duration=None))
    model = converter.model_of(info.format.color)
    transfer = converter.options.output_transfer
    # One frame is wanted, but nearly all the time goes to the seconds before it, which the cores share.
    decoding = decode(excerpt, min(usable_cores(), 8), notify, model.lead_in)
    with in_thread(decoding, "decode", 2) as batches:
        (source, converted, [found]), part = convert_still(converter, info, timeline, batches, ignore, kind=kind)
    [frame] = source.frames
    before, after = (views.shrunk_frame(each, info.pixel_aspect) for each in (source, converted))
    panels = {
        "Source": views.for_this_screen(before, source.format),
        "Conversion": views.for_this_screen(after, converted.format),
        "Conversion, in nits": views.false_colour(after),
    }
    if found.regions is not None:
        taken = views.resized(found.regions, after.shape[:0:-1])
        panels["Taken for graphics"] = views.marked(panels["Source"], taken)
    if look := model.look:
        rgb = source.format.sampled_rgb(frame.planes, 2 * views.VIEW_SIDE)
        deviation = views.resized(look.deviation_at(rgb, source.format.color), after.shape[:0:-1])
        panels["The look's uncertainty"] = views.banded(deviation, views.DELTA_E_SCALE)
    if way_back and model.expands:
        panels["Back in SDR"] = (255 * way_back.to_sdr(to_nits(after)).clip(0, 1) + 0.5).astype(np.uint8)
    guessed_share = part.tally.columns["guessed_share"][0] if look else None
    return Comparison(
        label(info, frame.pts), metadata_of([part], transfer) if transfer.is_hdr else None, guessed_share, panels
    )
