"""What the commands that make a report share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from hdrtv.cli.terminal import say
from hdrtv.errors import SettingError
from hdrtv.text import printable

if TYPE_CHECKING:
    from hdrtv.quality.report import QualityReport

NOT_MET = 3

HtmlFile = Annotated[str | None, Option(metavar="FILE", help="Also write the report as one .html page.")]
CsvFile = Annotated[str | None, Option(metavar="FILE", help="Also write each frame's numbers to a .csv file.")]
OverwriteFlag = Annotated[bool, Option("--overwrite", help="Replace existing report files.")]


def report_files(html: str | None, csv: str | None, overwrite: bool, inputs: Iterable[str]) -> list[Path]:
    from hdrtv.measure.report_files import check_report_path

    files = {suffix: Path(name) for suffix, name in ((".html", html), (".csv", csv)) if name}
    for suffix, path in files.items():
        if not path.suffix.lower().startswith(suffix[:4]):
            raise SettingError(f"--{suffix[1:]} takes a name that ends in {suffix}, not {path}")
        check_report_path(path, overwrite, list(map(Path, inputs)))
    return list(files.values())


def finish(report: "QualityReport", as_json: bool, files: list[Path], overwrite: bool) -> None:
    from hdrtv.measure.report_files import write_report

    for notice in report.notices:
        say(f"note: {notice}")
    for path in files:
        write_report(report, path, overwrite)
    print(report.to_json() if as_json else table(report))
    if report.verdict == "fail":
        raise Exit(NOT_MET)


def table(report: "QualityReport") -> str:
    from hdrtv.quality.report import shown

    findings = [(each.name, each.status, printable(each.at or ""), printable(each.detail)) for each in report.findings]
    measures = [(report.conventions[key][0], shown(value)) for key, value in report.summary.items()]
    names = max(len(row[0]) for row in (*findings, *measures))
    times = max(len(row[2]) for row in findings)
    lines = [f"{report.verdict.upper()}: {printable(report.subject)}, {report.facts['frames']} frames", ""]
    lines += [f"{name:{names}}  {status:4}  {at:{times}}  {detail}" for name, status, at, detail in findings]
    lines += ["", *(f"{name:{names}}  {value}" for name, value in measures)]
    return "\n".join(lines)
