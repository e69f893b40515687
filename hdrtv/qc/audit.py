"""`hdrtv.audit`: scores against HDR ground truth."""

from os import fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hdrtv
from hdrtv.files.staging import Name, as_text
from hdrtv.metrics.itp import delta_e_itp
from hdrtv.metrics.mapping import MappingTest, sample_colours
from hdrtv.metrics.motion import coarse, flicker
from hdrtv.metrics.psnr import linear_psnr, psnr_mu
from hdrtv.metrics.scores import BINS, CONVENTIONS, Scores, color_video_vdp, percentile_99, score_frame
from hdrtv.metrics.signal import from_nits, matching_gain, to_nits
from hdrtv.notices import Notice, NoticeKind, Notices, OnProgress, Progress, ignore
from hdrtv.options import AuditOptions, Thresholds
from hdrtv.qc.pairing import Pair, pair_up
from hdrtv.reports import views
from hdrtv.reports.report import Finding, Highest, QualityReport, Series, Shot, shown
from hdrtv.threads import in_order, in_thread, usable_cores

WORST_FRAMES = 4
MAX_THREADS = 8


def audit(converted: Name, reference: Name, *, on_progress: OnProgress = ignore, **options: Any) -> QualityReport:
    """Score two HDR videos, pictures, or folders of pictures. docs/quality.md explains the options.

    A threshold that is not met, such as `max_delta_e=5`, makes the verdict "fail". With none it is "untested".
    A pair that cannot be compared raises `HdrtvError`.

    >>> audit("samples/room_hdr.mkv", "samples/room_hdr.mkv", every=25, max_delta_e=1).summary["delta_e_itp"]
    0.0
    """
    chosen = AuditOptions.checked(options)
    notices = Notices()
    source = chosen.source
    offset = chosen.offset
    every = chosen.every
    match_exposure = chosen.match_exposure
    if cvvdp := chosen.cvvdp:
        color_video_vdp()
    paths = Path(as_text(converted)), Path(as_text(reference)), Path(source) if source else None
    pairing = pair_up(*paths, offset, every, chosen.read_as, notices.add)
    series = Series()
    histogram = np.zeros(BINS, np.int64)
    mapping = MappingTest()
    worst: Highest[tuple[Pair, Scores]] = Highest(WORST_FRAMES, min(pairing.frames_a_second, 1 + pairing.count // 10))
    threads = 1 if cvvdp else min(usable_cores(), MAX_THREADS)
    with in_thread(pairing.pairs, "decode") as pairs:
        scored = in_order(lambda pair: _score(pair, match_exposure, cvvdp), pairs, threads)
        last_cells = None
        for pair, (scores, errors, samples, cells, previous_cells) in scored:
            before = last_cells if pair.follows else previous_cells
            if before is not None:
                scores["flicker"] = flicker(*(cells - before))
            last_cells = cells
            series.add(pair.number, pair.converted.label, scores)
            histogram += errors
            mapping.add(samples)
            delta_e = scores["delta_e_itp"]
            assert delta_e is not None  # Every frame has this score.
            worst.add(delta_e, pair.number, (pair, scores))
            on_progress(Progress(len(series.frames), -(-pairing.count // every)))
    summary = {name: series.mean(name) for name in CONVENTIONS if name in series.columns}
    summary["delta_e_itp_p99"] = percentile_99(histogram)
    if found := mapping.errors():
        text = "the difference is mostly one colour mapping: undoing it takes Delta E ITP from {:.1f} to about {:.1f}"
        notices.add(Notice(NoticeKind.INFO, f"{text.format(*found)}; hdrtv fit can learn that as a look"))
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
    limits = chosen.part(Thresholds).items()
    findings = [_judge(name, limit, summary, series) for name, limit in limits if limit is not None]
    findings = findings or [
        Finding("Thresholds", "untested", "none were set, so only the scores below tell the quality")
    ]
    shots = [shot for _, shot in in_order(lambda each: _shot(*each), worst.items(), threads)]
    return QualityReport(
        "audit", fspath(converted), facts, summary, CONVENTIONS, findings, list(notices), series, shots
    )


class _Scored(NamedTuple):
    scores: Scores
    errors: np.ndarray  # The histogram of Delta E ITP.
    samples: np.ndarray
    cells: np.ndarray  # `coarse` of both frames.
    previous_cells: np.ndarray | None  # `coarse` of both frames of `Pair.previous`.


def _score(pair: Pair, match_exposure: bool, cvvdp: bool) -> _Scored:
    pq = pair.converted.signal()
    reference = pair.reference.signal()
    sdr = pair.source.signal() if pair.source else None
    more: Scores = {}
    gain = 1.0
    cells = np.array([coarse(pq), coarse(reference)])
    previous_cells = np.array([coarse(each.signal()) for each in pair.previous]) if pair.previous else None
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
    return _Scored(scores | more, histogram, sample_colours(pq, reference), cells, previous_cells)


def _judge(threshold: str, limit: float, summary: dict[str, float | None], series: Series) -> Finding:
    key = threshold[len("max_") :].replace("delta_e", "delta_e_itp")
    is_ceiling = threshold.startswith("max_")
    name = CONVENTIONS[key][0]
    value = summary.get(key)
    if value is None:
        return Finding(name, "fail", "it could not be measured on this material, so its threshold is not met")
    worst = (np.nanargmax if is_ceiling else np.nanargmin)(series.columns[key])
    met = value <= limit if is_ceiling else value >= limit
    detail = f"{shown(value)}, where {'at most' if is_ceiling else 'at least'} {limit:g} is required"
    return Finding(name, "pass" if met else "fail", detail, series.labels[worst])


def _shot(pair: Pair, scores: Scores) -> Shot:
    pq = pair.converted.signal()
    reference = pair.reference.signal()
    if (gain := scores.get("exposure_gain")) is not None:
        pq = from_nits(to_nits(pq) * gain)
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
