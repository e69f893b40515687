"""`hdrtv.check`: test that a file is a valid HDR deliverable. It needs no reference."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import fspath
from pathlib import Path

import hdrtv
from hdrtv.color.spec import Transfer
from hdrtv.files.staging import Name, as_text
from hdrtv.frames import FrameBatch, FrameLight
from hdrtv.media.container import is_picture
from hdrtv.media.read.declared import read_declarations
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.packets import PacketFacts, read_packet_facts
from hdrtv.media.read.positions import timecode_at
from hdrtv.media.read.source import probe
from hdrtv.metrics.levels import Levels
from hdrtv.metrics.light import LightMeter
from hdrtv.notices import OnProgress, Progress, ignore
from hdrtv.options import OutputOptions
from hdrtv.qc import delivery, dolby_vision, headers
from hdrtv.qc.folders import check_folder
from hdrtv.qc.footage import FOR_MEASURING
from hdrtv.qc.frames import FAULTS, Measured, decoded_frames, measured
from hdrtv.qc.level_findings import LevelJudge
from hdrtv.qc.parts import Part, PartsDiffer, frames_of_parts
from hdrtv.qc.sound import MeasuredMix, add_loudness, measure_mixes
from hdrtv.reports import views
from hdrtv.reports.report import Finding, Highest, QualityReport, Series, Shot

BRIGHTEST_FRAMES = 3
_CONVENTIONS = {
    "max_cll": ("Peak, strict", "The highest max(R, G, B) of any decoded pixel, in nits, with bilinear chroma."),
    "max_cll_p9999": ("Peak, 99.99th percentile", "The highest of the frames' own 99.99th percentiles, in nits."),
    "max_fall": ("Highest frame average", "Of max(R, G, B) in nits, inside any black bars that all frames have."),
    "r103_share": ("Outside EBU R 103", "The worst frame's share of pixels outside codes 20 to 984, unfiltered."),
}


def check(
    file: Name, *, sdr: bool = False, audio_layout: str | float | None = None, on_progress: OnProgress = ignore
) -> QualityReport:
    """Decode a whole file, or each in a folder, and judge it. Only a lone file that cannot be read raises an error.

    With `sdr` it must be BT.709 SDR, and otherwise HDR. `audio_layout` is as for `convert`.

    >>> check("samples/room_sdr.mp4").verdict  # It is SDR.
    'fail'
    """
    layouts = OutputOptions.checked({"audio_layout": audio_layout}).audio_layouts
    if (path := Path(as_text(file))).is_dir():
        return check_folder(path, lambda each: check(each, sdr=sdr, audio_layout=audio_layout, on_progress=on_progress))
    info = _probed(path)
    faults: list[Finding] = []
    report = _report_of(file, info, measured(decoded_frames(info, faults)), faults, None, sdr, on_progress)
    add_loudness(report, measure_mixes(info, layouts))
    return report


def check_parts(
    path: Path, parts: Sequence[Part], packets: PacketFacts, mixes: Sequence[MeasuredMix], sdr: bool
) -> QualityReport:
    """Judge a file from what is already measured of it. Only its brightest frames and some samples are decoded."""
    info = _probed(path)
    if any(notice.kind in FAULTS for notice in info.notices):
        raise PartsDiffer
    report = _report_of(path, info, frames_of_parts(info, parts, packets.seconds), [], packets, sdr, ignore)
    add_loudness(report, mixes)
    return report


def _probed(path: Path) -> VideoInfo:
    return probe(path, replace(FOR_MEASURING, salvage=True), with_samples=True)


def _report_of(
    file: Name,
    info: VideoInfo,
    frames: Iterable[Measured],
    faults: list[Finding],
    packets: PacketFacts | None,
    sdr: bool,
    on_progress: OnProgress,
) -> QualityReport:
    """Judge a file's headers, packets and measured frames, and build the report.

    `faults` is filled as `frames` is read, so it is complete only after the last frame.
    """
    declared = read_declarations(info)
    is_pq = info.format.color.transfer is Transfer.PQ
    has_nits = info.format.color.is_hdr
    judge = LevelJudge(
        *((headers.declared_light(declared), headers.declared_peak(declared)) if is_pq else (None, None))
    )
    series = Series()
    meter = LightMeter()
    is_flashing = []
    seconds = []
    packets = packets or (None if is_picture(info.path) else read_packet_facts(info))
    dynamic = delivery.Hdr10PlusJudge(packets) if packets and packets.scenes and is_pq else None
    has_dolby = packets and (packets.dolby_record or packets.rpus)
    dolby_judge = dolby_vision.LightJudge(packets, info.format.color.transfer) if packets and has_dolby else None
    brightest: Highest[tuple[Measured, str]] = Highest(BRIGHTEST_FRAMES, round(info.frame_rate))
    format = info.format
    pixels = info.format.width * info.format.height
    for number, frame in enumerate(frames):
        at = timecode_at(info, frame.pts)
        levels = frame.levels
        judge.add(levels, pixels, at, frame.away_from_edges)
        meter.add(format, FrameLight(levels.peak_nits, levels.sum_nits), frame.bars)
        is_flashing.append(frame.is_flashing)
        seconds.append(float(frame.pts * info.time_base))
        if dynamic:
            dynamic.add(number, frame, levels.sum_nits / pixels, at)
        if dolby_judge:
            dolby_judge.add(number, frame, levels.sum_nits / pixels / meter.active_share, at)
        light = {
            "peak_nits": levels.peak_nits,
            "p9999_nits": levels.p9999_nits,
            "average_nits": levels.sum_nits / pixels,
        }
        series.add(number, at, (light if has_nits else {}) | {"r103_share": levels.illegal_share})
        brightest.add(levels.p9999_nits, number, (frame, at))
        on_progress(Progress(number + 1, info.frames_expected))

    stated = headers.format_findings(declared, info.format, sdr) + headers.agreement_findings(declared)
    stated += headers.metadata_findings(declared) if is_pq and not is_picture(info.path) else []
    measured = (judge.light_findings(meter.active_share) if is_pq else []) + [judge.signal_range(sdr)]
    if packets:
        stated += [*delivery.stream_findings(info, packets, series), delivery.scan_finding(info)]
        measured += [dynamic.finding()] if dynamic else []
        if dolby_judge:
            stated += dolby_vision.stream_findings(info, packets, series)
            measured.append(dolby_judge.finding())
        measured.append(delivery.flashing_finding(is_flashing, seconds, series))
    decoding = faults or [Finding("Decoding", "pass", f"all {meter.frames} frames decode cleanly")]
    findings = [replace(each, at=each.at or series.labels[0]) for each in (*stated, *measured, *decoding)]
    peaks = {
        "max_cll": judge.strict.value,
        "max_cll_p9999": judge.p9999.value,
        "max_fall": judge.average.value / meter.active_share,
    }
    summary: dict[str, float | None] = {**(peaks if has_nits else {}), "r103_share": judge.illegal.value}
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
    notices = [notice for notice in info.notices if notice.kind not in FAULTS]
    shots = [_shot(frame.picture(), at, frame.levels, info) for frame, at in brightest.items()]
    return QualityReport("check", fspath(file), facts, summary, _CONVENTIONS, findings, notices, series, shots)


def _shot(batch: FrameBatch, at: str, levels: Levels, info: VideoInfo) -> Shot:
    small = views.shrunk_frame(batch, info.pixel_aspect)
    panels = {"Picture": views.for_this_screen(small, batch.format), "In nits": views.false_colour(small)}
    caption = f"peaks at {levels.peak_nits:.0f} nits" if batch.format.color.is_hdr else ""
    return Shot(at, caption, {name: views.jpeg(view) for name, view in panels.items()})
