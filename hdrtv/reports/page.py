"""A report as one HTML page. It has no scripts and refers to nothing outside itself."""

import base64
import html
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle

import numpy as np

from hdrtv.reports.comparison import Comparison, Table
from hdrtv.reports.report import WORST_FIRST, QualityReport, Series, shown
from hdrtv.reports.views import DELTA_E_SCALE, NITS_SCALE, Scale, band_label
from hdrtv.text import printable

MAX_POINTS = 400  # A longer series is drawn as the lowest and highest value of each stretch.
_WIDTH = 560
_HEIGHT = 170
_LEFT = 52
_TOP = 10
_BOTTOM = 24
_LINE_COLOURS = ("#6cb4ff", "#ffb454", "#7fd98a", "#ff8fb8", "#c9a7ff", "#f5f08a", "#6fe3dc", "#d9d9d9")
_CHARTS = {
    "Light levels, nits": {
        "peak_nits": "peak",
        "reference_peak_nits": "reference's peak",
        "p9999_nits": "99.99th percentile",
        "average_nits": "frame average",
    },
    "ΔE ITP": {"delta_e_itp": "mean", "delta_e_itp_p99": "99th percentile", "delta_e_itp_highlights": "highlights"},
    "Share taken for graphics": {"graphics_share": "of the picture"},
    "The look's uncertainty, ΔE ITP": {"deviation": "mean"},
    "Round trip, ten-bit codes": {"round_trip_luma": "luma", "round_trip_chroma": "chroma"},
    "PSNR, dB": {"psnr": "PQ", "pu21_psnr": "PU21", "psnr_mu": "µ-law"},
    "Structure": {"ssim": "SSIM", "sr_sim": "SR-SIM"},
    "Flicker": {"flicker": "against the reference"},
}
_FACTS_SHOWN_ELSEWHERE = ("title", "tracks", "shot_list", "mixes", "intervals")
_TRACK_COLUMNS = {"kind": "Kind", "coding": "Coding", "format": "Format", "language": "Language", "title": "Title"}
_SHOT_COLUMNS = {"number": "Shot", "start": "Start", "end": "End", "frames": "Frames", "peak_nits": "Peak, nits"}
_SHOT_COLUMNS |= {"average_nits": "Average, nits", "round_trip_luma": "Round trip, codes", "trims": "Trims"}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body{font:15px/1.45 system-ui,sans-serif;background:#17181b;color:#e4e5e8;
max-width:1180px;margin:24px auto;padding:0 16px}
h1{font-size:22px;overflow-wrap:anywhere}h2{font-size:17px;margin:28px 0 8px}
table{border-collapse:collapse;width:100%}td,th{border-top:1px solid #33353b;padding:5px 12px 5px 0;text-align:left;
vertical-align:top}th{font-weight:600;min-width:11em}td:last-child{overflow-wrap:anywhere;color:#b4b7be}
.wide{overflow-x:auto}.wide th,.wide td{white-space:normal;overflow-wrap:anywhere;min-width:4.5em;color:inherit}
th,figcaption,p{overflow-wrap:anywhere}td{font-variant-numeric:tabular-nums}a{color:#6cb4ff}
.pass,.untested,.warn,.fail{border-radius:4px;padding:1px 9px;color:#111;font-weight:700;text-transform:uppercase}
.pass{background:#6fd08c}.untested{background:#b4b7be}.warn{background:#f2c94c}.fail{background:#ff8577}
.charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(440px,100%),1fr));gap:14px 24px}
.shot{display:flex;gap:8px}figure{margin:0;flex:1;min-width:0}img,svg{width:100%;display:block}
figcaption,.key{font-size:13px;color:#b4b7be}svg text{fill:#b4b7be;font-size:11px}
i{display:inline-block;width:11px;height:11px;margin:0 4px 0 12px;border:1px solid #666}
"""


def escaped(text: object) -> str:
    return html.escape(printable(str(text)))


def to_html(report: QualityReport) -> str:
    report = report.for_others()
    record = {
        key: value for key, value in report.facts.items() if key not in _FACTS_SHOWN_ELSEWHERE and value is not None
    }
    sections = _comparison_sections(report) if isinstance(report, Comparison) else _report_sections(report)
    sections |= {
        "Notes": "".join(f"<p>{escaped(notice)}</p>" for notice in report.notices),
        "Record": table((escaped(key.replace("_", " ")), escaped(shown(value))) for key, value in record.items()),
    }
    title = report.facts.get("title") or f"hdrtv {report.kind}: {report.subject}"
    return page(title, report.verdict if report.findings else "", sections)


def _findings(report: QualityReport) -> str:
    return table(
        (escaped(each.name), badge(each.status), escaped(each.at or ""), escaped(each.detail))
        for each in sorted(report.findings, key=lambda finding: WORST_FIRST.index(finding.status))
    )


def _report_sections(report: QualityReport) -> dict[str, str]:
    summary = (
        (escaped(report.conventions[key][0]), shown(value), escaped(report.conventions[key][1]))
        for key, value in report.summary.items()
    )
    charts = "".join(_chart(heading, lines, report.series) for heading, lines in _CHARTS.items())
    return {
        "Findings": _findings(report),
        "Measures": table(summary),
        "Frame by frame": f'<div class="charts">{charts}</div>' if charts else "",
        "Tracks": _headed_table(report.facts.get("tracks", ()), _TRACK_COLUMNS),
        "Frames to look at": _shots(report),
        "Shots": _headed_table(report.facts.get("shot_list", ()), _SHOT_COLUMNS),
    }


def _comparison_sections(report: Comparison) -> dict[str, str]:
    def drawn(found: Table) -> str:
        headings = "".join(f"<th>{escaped(each)}</th>" for each in found.headings)
        rows = "".join(f"<tr>{''.join(f'<td>{escaped(cell)}</td>' for cell in row)}</tr>" for row in found.rows)
        return f'<div class="wide"><table><tr>{headings}</tr>{rows}</table></div>'

    score = report.conventions[report.ranked_by][0]
    chart = _chart(score, {each.name: each.name for each in report.candidates}, report.series)
    return {
        "Ranking": drawn(report.ranking()) + f'<p class="key">Intervals: {escaped(report.facts["intervals"])}.</p>',
        "Titles that are left out": _findings(report),
        f"{score} by title": drawn(report.by_title()),
        "Over time": chart and f'<div style="max-width:900px">{chart}</div>',
        "Where they differ most": _shots(report),
        "Measures": table([escaped(each) for each in report.conventions[key]] for key in report.summary),
    }


def _headed_table(rows: Sequence[Mapping[str, object]], headings: Mapping[str, str]) -> str:
    """Draw rows as an HTML table under `headings`, leaving out the columns that are empty."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if value >= 10 else f"{value:.2g}"
        return escaped("; ".join(value) if isinstance(value, tuple | list) else value or "")

    keys = [key for key in headings if any(row[key] for row in rows)]
    return (
        table([[f"<b>{headings[key]}</b>" for key in keys], *([cell(row[key]) for key in keys] for row in rows)])
        if keys
        else ""
    )


def page(subject: str, verdict: str, sections: dict[str, str]) -> str:
    """Assemble a whole page. `sections` maps headings to their HTML, and empty ones are left out."""
    title = escaped(subject)
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style>'
        f"<h1>{verdict and badge(verdict)} {title}</h1>"
        + "".join(f"<h2>{heading}</h2>{body}" for heading, body in sections.items() if body)
        + "</html>\n"
    )


def badge(status: str) -> str:
    return f'<span class="{status}">{status}</span>'


def table(rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr><th>{row[0]}</th>{''.join(f'<td>{cell}</td>' for cell in row[1:])}</tr>" for row in rows)
    return f"<table>{body}</table>" if body else ""


def _swatch(colour: str, label: str) -> str:
    return f'<i style="background:{colour}"></i>{escaped(label)}'


def _key(heading: str, scale: Scale) -> str:
    return f'<p class="key">{heading}{"".join(_swatch(colour, band_label(start)) for start, colour in scale)}</p>'


def _shots(report: QualityReport) -> str:
    parts = []
    for shot in report.shots:
        figures = "".join(
            f'<figure><img alt="{escaped(label)}" src="data:image/jpeg;base64,{base64.b64encode(picture).decode()}">'
            f"<figcaption>{escaped(label)}</figcaption></figure>"
            for label, picture in shot.panels.items()
        )
        parts.append(f'<p><b>{escaped(shot.at)}</b> {escaped(shot.caption)}</p><div class="shot">{figures}</div>')
    if not parts:
        return ""
    keys = _key("False colour, max(R, G, B) in nits:", NITS_SCALE)
    keys += _key("ΔE ITP:", DELTA_E_SCALE) if report.summary.keys() & {"delta_e_itp", "deviation"} else ""
    return (
        '<p class="key">HDR pictures are tone-mapped for an SDR screen, with 1,000 nits at its white.</p>'
        + keys
        + "".join(parts)
    )


def _round_ticks(low: float, high: float) -> list[float]:
    """Choose three to six axis marks that span a range, in steps of 1, 2 or 5 times a power of ten."""
    span = max(high - low, abs(high) * 1e-4) or 1.0
    power = 10.0 ** math.floor(math.log10(span / 4))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= span / 4)
    first = math.floor(low / step + 1e-9)
    return [round(index * step, 12) for index in range(first, max(first + 2, math.ceil(high / step - 1e-9)) + 1)]


def _chart(heading: str, lines: dict[str, str], series: Series) -> str:
    columns = {label: np.asarray(series.columns[name]) for name, label in lines.items() if name in series.columns}
    columns = {label: values for label, values in columns.items() if np.isfinite(values).any()}
    if not columns or len(series.frames) < 2:
        return ""
    low, high = (float(extreme(list(columns.values()))) for extreme in (np.nanmin, np.nanmax))
    ticks = _round_ticks(low if re.search("Structure|PSNR|SIM", heading) else 0.0, high)
    low = ticks[0]
    span = ticks[-1] - ticks[0]
    plot_height = _HEIGHT - _TOP - _BOTTOM
    starts = np.unique(np.arange(MAX_POINTS) * len(series.frames) // MAX_POINTS)
    xs = np.repeat(_LEFT + starts / starts[-1] * (_WIDTH - _LEFT - 4), 2)
    drawn = []
    for tick in ticks:
        y = round(_TOP + (1 - (tick - low) / span) * plot_height, 1)
        drawn.append(f'<path d="M{_LEFT} {y}H{_WIDTH}" stroke="#33353b"/>')
        drawn.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{tick:g}</text>')
    for values, colour in zip(columns.values(), cycle(_LINE_COLOURS), strict=False):
        extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]).ravel()
        ys = _TOP + (1 - (extremes - low) / span) * plot_height
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True) if np.isfinite(y))
        drawn.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.5"/>')
    for x, anchor, label in ((_LEFT, "start", series.labels[0]), (_WIDTH, "end", series.labels[-1])):
        drawn.append(f'<text x="{x}" y="{_HEIGHT - 6}" text-anchor="{anchor}">{escaped(label[-40:])}</text>')
    legend = "".join(map(_swatch, cycle(_LINE_COLOURS), columns))
    plot = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}">{"".join(drawn)}</svg>'
    return f"<figure><figcaption><b>{heading}</b>{legend}</figcaption>{plot}</figure>"
