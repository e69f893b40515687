"""`hdrtv.audit` and `hdrtv.score`: scores against HDR ground truth."""

from functools import partial
from os import fspath
from pathlib import Path
from typing import Any

import numpy as np

import hdrtv
from hdrtv.errors import InputError
from hdrtv.files.staging import Name, as_text
from hdrtv.metrics.scores import CONVENTIONS, Scores, score_frames
from hdrtv.metrics.signal import Signal
from hdrtv.notices import Notice, NoticeKind, OnProgress, ignore
from hdrtv.options import AuditOptions, Thresholds
from hdrtv.qc.panels import audit_panels
from hdrtv.qc.scoring import NotableFrame, Scored, Scoring, TitleResult
from hdrtv.qc.titles import titles_of
from hdrtv.reports.report import FileReport, Finding, Panels, QualityReport, Series, Shot, shown

_UNTESTED = Finding("Thresholds", "untested", "none were set, so only the scores below tell the quality")


def audit(converted: Name, reference: Name, *, on_progress: OnProgress = ignore, **options: Any) -> QualityReport:
    """Score two HDR videos, pictures, or folders of either. docs/quality.md explains the options.

    A threshold that is not met, such as `max_delta_e=5`, makes the verdict "fail". With none it is "untested".
    A pair that cannot be compared raises `HdrtvError`, unless it is one of a folder's, where it is a failed finding.

    >>> audit("samples/room_hdr.mkv", "samples/room_hdr.mkv", every=25, max_delta_e=1).summary["delta_e_itp"]
    0.0
    """
    chosen = AuditOptions.checked(options)
    source = Path(chosen.source) if chosen.source else None
    scoring = Scoring(titles_of(Path(as_text(reference)), [Path(as_text(converted))], source, chosen.offset), chosen)
    files = []
    alignment = None
    offset = chosen.offset or 0
    for result in scoring.results(on_progress):
        if not result.title.is_in_a_folder:
            alignment = result.pairings[0].alignment
            offset = result.pairings[0].converted.offset
        elif result.error or result.is_video:
            files.append(_file_report(result, chosen))
    [total] = scoring.totals
    if found := scoring.mapping.errors():
        text = "the difference is mostly one colour mapping: undoing it takes Delta E ITP from {:.1f} to about {:.1f}"
        scoring.notices.add(Notice(NoticeKind.INFO, f"{text.format(*found)}; hdrtv fit can learn that as a look"))
    facts = {
        "converted": fspath(converted),
        "reference": fspath(reference),
        "source": chosen.source and fspath(chosen.source),
        "frames": len(total.series.frames),
        "every": chosen.every,
        "offset": offset,
        **({"alignment": alignment} if alignment else {}),
        "match_exposure": chosen.match_exposure,
        "hdrtv": hdrtv.__version__,
    }
    findings = [*(_findings(total, chosen) or [_UNTESTED]), *(each.finding for each in files)]
    shots = list(map(_shot, scoring.shown))
    notices = list(scoring.notices)
    return QualityReport(
        "audit", fspath(converted), facts, total.summary(), CONVENTIONS, findings, notices, total.series, shots, files
    )


def score(converted: object, reference: object, *, match_exposure: bool = False) -> Scores:
    """Score one PQ BT.2020 picture (H, W, 3), as `Converter.convert` gives it, against its reference.

    Floats are from 0 to 1, and 16-bit codes from 0 to 65535. The keys are those of an audit's summary.

    >>> grey = np.full((48, 64, 3), 0.5)
    >>> round(score(grey + 0.01, grey)["delta_e_itp"], 1)
    7.2
    """
    own = _signal_of(converted, "converted")
    truth = _signal_of(reference, "reference")
    if own[:2] != truth[:2]:
        raise InputError(
            f"the converted picture is {own.width}x{own.height} but the reference is {truth.width}x{truth.height}"
        )
    [frame] = score_frames([own], truth, None, match_exposure)
    return {name: frame.scores[name] for name in CONVENTIONS if name in frame.scores}


def _signal_of(picture: object, name: str) -> Signal:
    values = np.asarray(picture)
    if (
        values.ndim != 3
        or values.shape[2] != 3
        or not values.size
        or not (values.dtype.kind == "f" or values.dtype == np.uint16)
    ):
        raise InputError(
            f"the {name} picture must be floats or uint16 of shape (H, W, 3), not {values.dtype} {values.shape}"
        )
    values = values / np.float32(65535) if values.dtype == np.uint16 else values
    if not -0.5 < values.min() <= values.max() < 1.5:  # A network's own output may overshoot a little.
        raise InputError(f"the {name} picture must be PQ from 0 to 1, but is from {values.min():g} to {values.max():g}")
    return Signal.of(np.moveaxis(values.clip(0, 1), -1, 0))


def _file_report(result: TitleResult, limits: Thresholds) -> FileReport:
    if result.error:
        return FileReport.of_error(result.title.name, result.error)
    summary = result.scored[0].summary()
    scores = ", ".join(f"{CONVENTIONS[key][0]} {shown(summary[key])}" for key in ("delta_e_itp", "ssim", "psnr"))
    facts = {"frames": len(result.scored[0].series.frames), "alignment": result.pairings[0].alignment}
    return FileReport(result.title.name, summary, _findings(result.scored[0], limits), facts, scores)


def _findings(scored: Scored, limits: Thresholds) -> list[Finding]:
    summary = scored.summary()
    given = {name: limit for name, limit in limits.part(Thresholds).items() if limit is not None}
    return [_judge(name, limit, summary, scored.series) for name, limit in given.items()]


def _judge(threshold: str, limit: float, summary: Scores, series: Series) -> Finding:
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


def _shot(frame: NotableFrame) -> Shot:
    scores = frame.scores[0]
    caption = f"ΔE ITP {scores['delta_e_itp']:.2f}, PSNR {scores['psnr']:.1f} dB"
    return Shot(frame.at, caption, Panels(partial(audit_panels, frame.pairs[0], scores)))
