"""`hdrtv.find_shots`: a programme's shots, with the light levels that a conversion gives them."""

import csv
import io
import math
from bisect import bisect_left
from collections.abc import Generator, Mapping, Sequence
from dataclasses import asdict, fields
from fractions import Fraction
from pathlib import Path
from typing import Any

from hdrtv.conversion.plan import presentation, source_files
from hdrtv.conversion.stream import converted
from hdrtv.converter import Converter
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import Name, as_text, check_writable, write_whole
from hdrtv.frames import FrameBatch
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.peak import with_peak
from hdrtv.media.read.positions import TOLERANCE
from hdrtv.media.read.source import probe_source
from hdrtv.notices import Notify, OnProgress, Progress, ignore
from hdrtv.options import ConverterOptions, Options, ShotsOptions
from hdrtv.shots.conform import read_cuts
from hdrtv.shots.edl import edl_text
from hdrtv.shots.listing import ListedShot, list_shots
from hdrtv.shots.trims.timeline import Timeline, load_timeline
from hdrtv.tally import Tally
from hdrtv.text import as_cell


def find_shots(source: Name, *, on_progress: OnProgress = ignore, **options: Any) -> list[ListedShot]:
    """List a video's shots. `options` are those of `convert`, and `edl`, `csv` and `write_edl`, which name files.

    >>> [(shot.start, shot.end) for shot in find_shots("samples/room_sdr.mp4", model="direct")]
    [('00:00:00:00', '00:00:02:00')]
    """
    chosen = ShotsOptions.checked(options)
    info = with_peak(probe_source(Path(as_text(source)), chosen.reading))
    outputs = filter(None, (chosen.csv, chosen.write_edl))
    for output in map(Path, outputs):
        spare_inputs([output], [*source_files(info), chosen.edl, *chosen.files])
        check_writable(output, chosen.overwrite)
    timeline = load_timeline(chosen, info)
    cuts = read_cuts(Path(chosen.edl), info) if chosen.edl else None
    with Converter(**chosen.part(ConverterOptions)) as converter:
        done = 0
        for tally, batch in measuring(converter, chosen, info, timeline, converter.notices.add, True):  # noqa: B007
            on_progress(Progress(done := done + len(batch.frames), info.frames_expected))
    named = frames_at(cuts, info, tally.times) if cuts else None
    shots = list_shots(info, tally, timeline, chosen.output_transfer, named)
    if chosen.csv:
        write_whole(Path(chosen.csv), _csv_text(shots).encode("utf-8-sig"), chosen.overwrite)
    if chosen.write_edl:
        write_whole(
            Path(chosen.write_edl), edl_text(info.path.name, shots, float(info.stored_rate)).encode(), chosen.overwrite
        )
    return shots


def measuring(
    converter: Converter,
    options: Options,
    info: VideoInfo,
    timeline: Timeline,
    notify: Notify,
    with_spread: bool = False,
) -> Generator[tuple[Tally, FrameBatch], None, None]:
    """Convert a video without encoding it, and yield the tally so far with each converted batch."""
    needs = converter.needs_for(timeline.gradings)._replace(
        outline=True, spread=with_spread and options.output_transfer.is_hdr
    )
    output = presentation(options, info, ignore).format
    engine = converter.open(info.format, output, notify, needs=needs, frames_expected=info.frames_expected)
    with converted(converter, engine, info, timeline, notify) as results:
        yield from ((piece.chunk.tally, piece.outcome.converted) for piece in results if piece.outcome)


def first_pts(seconds: Fraction, info: VideoInfo) -> int:
    """The earliest time that a frame at so many seconds into the file can have."""
    return math.ceil((seconds + info.start_seconds - TOLERANCE) / info.time_base)


def frames_at(cuts: Mapping[Fraction, str], info: VideoInfo, times: Sequence[int]) -> dict[int, str]:
    return {bisect_left(times, first_pts(seconds, info)): name for seconds, name in sorted(cuts.items())}


def _csv_text(shots: Sequence[ListedShot]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(each.name for each in fields(ListedShot))
    for shot in shots:
        writer.writerow((asdict(shot) | {"name": as_cell(shot.name), "trims": as_cell("; ".join(shot.trims))}).values())
    return text.getvalue()
