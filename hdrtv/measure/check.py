"""`hdrtv.check`: test that a file is a valid HDR deliverable. It needs no reference."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial
from os import fspath
from pathlib import Path

import hdrtv
from hdrtv.analysis.measures import Bars, bars_of, grid_of
from hdrtv.color.spec import Transfer
from hdrtv.errors import InputError
from hdrtv.files.staging import Name, as_text
from hdrtv.frames import FrameBatch, FrameLight
from hdrtv.measure import delivery, headers
from hdrtv.measure.footage import FOR_MEASURING, timecode_at
from hdrtv.media.container import is_picture
from hdrtv.media.read.declared import read_declarations
from hdrtv.media.read.decode import decode
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.packets import read_packets
from hdrtv.media.read.source import probe
from hdrtv.notices import Notice, NoticeKind, OnProgress, Progress, ignore
from hdrtv.quality import views
from hdrtv.quality.findings import LevelJudge
from hdrtv.quality.flashing import FlashFinder
from hdrtv.quality.levels import Levels, measure_levels, p9999_away_from_edges
from hdrtv.quality.light import LightMeter
from hdrtv.quality.report import Finding, Highest, QualityReport, Series, Shot
from hdrtv.threads import in_order, in_thread, usable_cores

BRIGHTEST_FRAMES = 3
MAX_THREADS = 8
_FAULTS = (NoticeKind.DAMAGE, NoticeKind.RESIZED, NoticeKind.MID_GOP)
_CONVENTIONS = {
    "max_cll": ("Peak, strict", "The highest max(R, G, B) of any decoded pixel, in nits, with bilinear chroma."),
    "max_cll_p9999": ("Peak, 99.99th percentile", "The highest of the frames' own 99.99th percentiles, in nits."),
    "max_fall": ("Highest frame average", "Of max(R, G, B) in nits, inside any black bars that all frames have."),
    "r103_share": ("Outside EBU R 103", "The worst frame's share of pixels outside codes 20 to 984, unfiltered."),
}


def check(file: Name, *, on_progress: OnProgress = ignore) -> QualityReport:
    """Decode a whole file and judge it. Faults are findings; only a file that cannot be read raises `HdrtvError`.

    >>> check("samples/room_sdr.mp4").verdict  # It is SDR.
    'fail'
    """
    info = probe(Path(as_text(file)), replace(FOR_MEASURING, salvage=True), with_samples=True)
    declared = read_declarations(info)
    is_pq = info.format.color.transfer is Transfer.PQ
    judge = LevelJudge(
        *((headers.declared_light(declared), headers.declared_peak(declared)) if is_pq else (None, None))
    )
    series, meter = Series(), LightMeter()
    faults: list[Finding] = []
    bars: Bars = ()
    flashes, is_flashing = FlashFinder(), list[bool]()
    brightest: Highest[tuple[FrameBatch, str, Levels]] = Highest(BRIGHTEST_FRAMES, round(info.frame_rate))
    with in_thread(_frames(info, faults), "decode") as batches:
        measuring = in_order(
            lambda batch: measure_levels(batch.frames[0].planes, batch.format),
            batches,
            min(usable_cores(), MAX_THREADS),
        )
        for number, (batch, levels) in enumerate(measuring):
            [frame], pixels = batch.frames, batch.format.width * batch.format.height
            at = timecode_at(info, frame.pts)
            judge.add(levels, pixels, at, partial(p9999_away_from_edges, frame.planes, batch.format))
            bars = bars_of(frame.planes, batch.format, bars)
            meter.add(batch.format, FrameLight(levels.peak_nits, levels.sum_nits), bars)
            is_flashing.append(
                flashes.is_flashing(
                    grid_of(frame.planes, batch.format), batch.format, float(frame.pts * info.time_base)
                )
            )
            light = {
                "peak_nits": levels.peak_nits,
                "p9999_nits": levels.p9999_nits,
                "average_nits": levels.sum_nits / pixels,
            }
            series.add(number, at, (light if is_pq else {}) | {"r103_share": levels.illegal_share})
            brightest.add(levels.p9999_nits, number, (batch, at, levels))
            on_progress(Progress(number + 1, info.frames_expected))

    stated = headers.format_findings(declared, info.format) + headers.agreement_findings(declared)
    stated += headers.metadata_findings(declared) if is_pq and not is_picture(info.path) else []
    measured = (judge.light_findings(meter.active_share) if is_pq else []) + [judge.signal_range()]
    if not is_picture(info.path):
        packets = read_packets(info)
        stated += [*delivery.stream_findings(info, packets, series), delivery.scan_finding(info)]
        measured += [delivery.hdr10plus_finding(packets, series)] if packets.scenes and is_pq else []
        measured.append(delivery.flashing_finding(is_flashing, info, series))
    decoding = faults or [Finding("Decoding", "pass", f"all {meter.frames} frames decode cleanly")]
    findings = [replace(each, at=each.at or series.labels[0]) for each in (*stated, *measured, *decoding)]
    peaks = {
        "max_cll": judge.strict.value,
        "max_cll_p9999": judge.p9999.value,
        "max_fall": judge.average.value / meter.active_share,
    }
    summary: dict[str, float | None] = {**(peaks if is_pq else {}), "r103_share": judge.illegal.value}
    light_levels = headers.declared_light(declared) or (None, None)
    facts = {
        "file": fspath(file),
        "codec": declared.codec,
        "size": f"{info.format.width}x{info.format.height}",
        "frame_rate": str(info.frame_rate),
        "frames": meter.frames,
        "declared": {
            "max_cll": light_levels[0],
            "max_fall": light_levels[1],
            "display_peak": headers.declared_peak(declared),
        },
        "hdrtv": hdrtv.__version__,
    }
    notices = [notice for notice in info.notices if notice.kind not in _FAULTS]
    shots = [_shot(batch, at, levels, info) for batch, at, levels in brightest.items()]
    return QualityReport("check", fspath(file), facts, summary, _CONVENTIONS, findings, notices, series, shots)


def _frames(info: VideoInfo, faults: list[Finding]) -> Generator[FrameBatch, None, None]:
    """Decode frame by frame. Damage, and any change of size or colour, is added to `faults` with its timecode."""
    at, colour, told = None, info.format.color, set()

    def notify(notice: Notice) -> None:
        if notice.kind in _FAULTS and notice not in told:
            told.add(notice)
            faults.append(Finding("Decoding", "fail", notice.detail, at))

    try:
        for batch in decode(info, 1, notify):
            at = timecode_at(info, batch.frames[0].pts)
            if batch.format.color != colour:
                notify(Notice(NoticeKind.DAMAGE, "the colour tags change part of the way through"))
            yield batch
    except InputError as error:
        if at is None:
            raise
        notify(Notice(NoticeKind.DAMAGE, str(error)))
    for notice in info.notices:
        notify(notice)


def _shot(batch: FrameBatch, at: str, levels: Levels, info: VideoInfo) -> Shot:
    small = views.shrunk_frame(batch, info.pixel_aspect)
    panels = {"Picture": views.jpeg(views.tone_mapped(small)), "In nits": views.jpeg(views.false_colour(small))}
    return Shot(
        at, f"peaks at {levels.peak_nits:.0f} nits" if batch.format.color.transfer is Transfer.PQ else "", panels
    )
