"""`hdrtv check`, `audit` and `compare`, and the table that a report prints as."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import hdrtv
from hdrtv.cli.flags import Json
from hdrtv.cli.terminal import progress_bar, say
from hdrtv.errors import SettingError
from hdrtv.text import printable

if TYPE_CHECKING:
    from hdrtv.reports.comparison import Comparison
    from hdrtv.reports.report import QualityReport

NOT_MET = 3

HtmlFile = Annotated[str | None, Option(metavar="FILE", help="Also write the report as one .html page.")]
CsvFile = Annotated[str | None, Option(metavar="FILE", help="Also write the numbers to a .csv file.")]
OverwriteFlag = Annotated[bool, Option("--overwrite", help="Replace existing report files.")]


def report_files(html: str | None, csv: str | None, overwrite: bool, inputs: Iterable[str | None]) -> list[Path]:
    from hdrtv.reports.files import check_report_path

    files = {suffix: Path(name) for suffix, name in ((".html", html), (".csv", csv)) if name}
    for suffix, path in files.items():
        if not path.suffix.lower().startswith(suffix[:4]):
            raise SettingError(f"--{suffix[1:]} takes a name that ends in {suffix}, not {path}")
        check_report_path(path, overwrite, inputs)
    return list(files.values())


def finish(report: "QualityReport", as_json: bool, files: list[Path], overwrite: bool) -> None:
    from hdrtv.reports.files import write_report

    for notice in report.notices:
        say(f"note: {notice}")
    for path in files:
        write_report(report, path, overwrite)
    print(report.to_json() if as_json else table(report))
    if report.verdict == "fail":
        raise Exit(NOT_MET)


def table(report: "QualityReport") -> str:
    from hdrtv.reports.comparison import Comparison
    from hdrtv.reports.report import shown

    if isinstance(report, Comparison):
        return _ranking(report)
    findings = [
        (printable(each.name), each.status, printable(each.at or ""), printable(each.detail))
        for each in report.findings
    ]
    measures = [(report.conventions[key][0], shown(value)) for key, value in report.summary.items()]
    names = max(len(row[0]) for row in (*findings, *measures))
    times = max(len(row[2]) for row in findings)
    statuses = max(len(row[1]) for row in findings)
    lines = [f"{report.verdict.upper()}: {printable(report.subject)}, {report.facts['frames']} frames", ""]
    lines += [f"{name:{names}}  {status:{statuses}}  {at:{times}}  {detail}" for name, status, at, detail in findings]
    lines += ["", *(f"{name:{names}}  {value}" for name, value in measures)]
    return "\n".join(lines)


def _ranking(report: "Comparison") -> str:
    headings, rows = report.ranking()
    cells = [list(map(printable, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [f"Against {printable(report.subject)}, {report.facts['frames']} frames", ""]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    lines += ["", f"Intervals: {report.facts['intervals']}."]
    lines += [printable(f"Left out {each.name}. {each.detail}") for each in report.findings]
    return "\n".join(lines)


def check(
    file: Annotated[str, Argument(metavar="FILE", help="An HDR video from any converter, or a folder of them.")],
    sdr: Annotated[bool, Option("--sdr", help="Check it as a BT.709 SDR deliverable.")] = False,
    audio_layout: Annotated[
        str | None, Option(metavar="LAYOUTS", help="The mixes that unlabelled channels make.")
    ] = None,
    as_json: Json = False,
    html: HtmlFile = None,
    csv: CsvFile = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Check that a file is a valid HDR deliverable. Exits with 3 if it is not."""
    files = report_files(html, csv, overwrite, [file])
    with progress_bar("fps") as update:
        report = hdrtv.check(file, sdr=sdr, audio_layout=audio_layout, on_progress=lambda now: update("Checking", *now))
    finish(report, as_json, files, overwrite)


def audit(
    converted: Annotated[
        str, Argument(metavar="CONVERTED", help="An HDR video, picture or folder, from any converter.")
    ],
    reference: Annotated[str, Argument(metavar="REFERENCE", help="Its ground truth.")],
    as_json: Json = False,
    html: HtmlFile = None,
    csv: CsvFile = None,
    overwrite: OverwriteFlag = False,
    **options: Any,
) -> None:
    """Score a conversion against HDR ground truth."""
    files = report_files(html, csv, overwrite, (converted, reference, options.get("source")))
    with progress_bar("fps") as update:
        report = hdrtv.audit(converted, reference, on_progress=lambda now: update("Scoring", *now), **options)
    finish(report, as_json, files, overwrite)


def compare(
    reference: Annotated[str, Argument(metavar="REFERENCE", help="The ground truth: a video, a picture or a folder.")],
    candidates: Annotated[
        list[str] | None, Argument(metavar="CANDIDATE...", help="HDR files or folders, from any converters.")
    ] = None,
    as_json: Json = False,
    html: HtmlFile = None,
    csv: CsvFile = None,
    overwrite: OverwriteFlag = False,
    **options: Any,
) -> None:
    """Rank several conversions against HDR ground truth."""
    candidates = candidates or []
    files = report_files(html, csv, overwrite, (reference, *candidates, options.get("source")))
    with progress_bar("fps") as update:
        report = hdrtv.compare(reference, *candidates, on_progress=lambda now: update("Scoring", *now), **options)
    finish(report, as_json, files, overwrite)
