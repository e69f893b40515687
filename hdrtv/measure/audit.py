"""`hdrtv.audit`: scores against HDR ground truth."""

import math
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

import hdrtv
from hdrtv.errors import SettingError
from hdrtv.measure.pairing import Pair, pair_up
from hdrtv.progress import Progress
from hdrtv.quality import views
from hdrtv.quality.itp import delta_e_itp
from hdrtv.quality.motion import coarse, flicker
from hdrtv.quality.psnr import linear_psnr, psnr_mu
from hdrtv.quality.report import Finding, Highest, QualityReport, Series, Shot, shown
from hdrtv.quality.scores import BINS, CONVENTIONS, color_video_vdp, percentile_99, score_frame
from hdrtv.quality.signal import from_nits, matching_gain, to_nits
from hdrtv.threads import in_order, in_thread, usable_cores

WORST_FRAMES = 4
MAX_THREADS = 8
# Each threshold's score, and whether it is a ceiling.
THRESHOLDS = {
    "max_delta_e": ("delta_e_itp", True),
    "max_delta_e_p99": ("delta_e_itp_p99", True),
    "max_delta_e_highlights": ("delta_e_itp_highlights", True),
    "max_flicker": ("flicker", True),
    "min_ssim": ("ssim", False),
    "min_psnr": ("psnr", False),
    "min_sr_sim": ("sr_sim", False),
}


def audit(
    converted: str | PathLike[str],
    reference: str | PathLike[str],
    *,
    source: str | PathLike[str] | None = None,
    match_exposure: bool = False,
    offset: int | None = None,
    every: int = 1,
    read_as: str | None = None,
    cvvdp: bool = False,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    **thresholds: float | None,
) -> QualityReport:
    """Score two HDR videos, pictures, or folders of pictures. docs/quality.md explains the options.

    A threshold that is not met, such as `max_delta_e=5`, makes the verdict "fail". A pair that cannot be compared
    raises `HdrtvError`.
    """
    limits = {name: limit for name, limit in thresholds.items() if limit is not None}
    _check_options(every, read_as, limits)
    if cvvdp:
        color_video_vdp()
    notices: dict[str, None] = {}
    pairing = pair_up(
        Path(converted), Path(reference), Path(source) if source else None, offset, every, read_as, notices.setdefault
    )
    series, histogram = Series(), np.zeros(BINS, np.int64)
    worst: Highest[tuple[Pair, dict[str, Any]]] = Highest(
        WORST_FRAMES, min(pairing.frames_a_second, 1 + pairing.count // 10)
    )
    threads = 1 if cvvdp else min(usable_cores(), MAX_THREADS)
    with in_thread(pairing.pairs, "decode") as pairs:
        for pair, (scores, errors) in in_order(lambda pair: _score(pair, match_exposure, cvvdp), pairs, threads):
            series.add(pair.number, pair.converted.label, scores)
            histogram += errors
            worst.add(scores["delta_e_itp"], pair.number, (pair, scores))
            on_progress(Progress(len(series.frames), -(-pairing.count // every)))
    summary = {name: series.mean(name) for name in CONVENTIONS if name in series.columns}
    summary["delta_e_itp_p99"] = percentile_99(histogram)
    facts = {
        "converted": fspath(converted),
        "reference": fspath(reference),
        "source": source and fspath(source),
        "frames": len(series.frames),
        "every": every,
        "offset": offset or 0,
        "match_exposure": match_exposure,
        "hdrtv": hdrtv.__version__,
    }
    findings = [_judge(name, limit, summary, series) for name, limit in limits.items()]
    findings = findings or [Finding("Thresholds", "pass", "none were set, so only the scores below tell the quality")]
    shots = [_shot(pair, scores) for pair, scores in worst.items()]
    return QualityReport(
        "audit", fspath(converted), facts, summary, CONVENTIONS, findings, list(notices), series, shots
    )


def _check_options(every: int, read_as: str | None, limits: dict[str, float]) -> None:
    if every < 1:
        raise SettingError(f"--every must be at least 1, not {every}")
    if read_as not in (None, "pq", "hlg"):
        raise SettingError(f"--read-as must be pq or hlg, not {read_as}")
    for name, limit in limits.items():
        if name not in THRESHOLDS or not math.isfinite(limit):
            raise SettingError(f"{name} = {limit} is no threshold; each of {', '.join(THRESHOLDS)} takes a number")


def _score(pair: Pair, match_exposure: bool, cvvdp: bool) -> tuple[dict[str, Any], np.ndarray]:
    pq, reference, sdr = pair.converted.signal(), pair.reference.signal(), pair.source.signal() if pair.source else None
    more, gain = {}, 1.0
    if pair.previous:
        changes = (
            coarse(now) - coarse(before.signal()) for now, before in zip((pq, reference), pair.previous, strict=True)
        )
        more["flicker"] = flicker(*changes)
    if match_exposure:
        nits = to_nits(pq)
        more["exposure_gain"] = gain = matching_gain(nits, to_nits(reference), sdr)
        pq = from_nits(nits * gain)
    if pair.converted.linear is not None and pair.reference.linear is not None:
        linear = pair.converted.linear * gain, pair.reference.linear
        more |= {"psnr_linear": linear_psnr(*linear), "psnr_mu": psnr_mu(*linear)}
    if cvvdp:
        more["cvvdp"] = color_video_vdp()(pq, reference)
    scores, histogram = score_frame(pq, reference, sdr)
    return scores | more, histogram


def _judge(threshold: str, limit: float, summary: dict[str, float | None], series: Series) -> Finding:
    key, is_ceiling = THRESHOLDS[threshold]
    name, value = CONVENTIONS[key][0], summary.get(key)
    if value is None:
        return Finding(name, "warn", "it could not be measured on this material")
    worst = (np.nanargmax if is_ceiling else np.nanargmin)(series.columns[key])
    met = value <= limit if is_ceiling else value >= limit
    detail = f"{shown(value)}, where {'at most' if is_ceiling else 'at least'} {limit:g} is required"
    return Finding(name, "pass" if met else "fail", detail, series.labels[worst])


def _shot(pair: Pair, scores: dict[str, Any]) -> Shot:
    pq, reference = pair.converted.signal(), pair.reference.signal()
    if "exposure_gain" in scores:
        pq = from_nits(to_nits(pq) * scores["exposure_gain"])
    small, small_reference, errors = (
        views.shrunk(each, pair.pixel_aspect) for each in (pq, reference, delta_e_itp(pq, reference)[None])
    )
    panels = {
        "Converted": views.tone_mapped(small),
        "Reference": views.tone_mapped(small_reference),
        "Converted, in nits": views.false_colour(small),
        "ΔE ITP": views.banded(errors[0], views.DELTA_E_SCALE),
    }
    caption = f"ΔE ITP {scores['delta_e_itp']:.2f}, PSNR {scores['psnr']:.1f} dB"
    return Shot(pair.converted.label, caption, {label: views.jpeg(view) for label, view in panels.items()})
