"""Writing reports to files."""

from collections.abc import Callable, Iterable
from operator import methodcaller
from pathlib import Path

from hdrtv.errors import OutputError, SettingError
from hdrtv.files.staging import Name, check_writable, write_whole
from hdrtv.reports.page import to_html
from hdrtv.reports.report import QualityReport

_FORMS: dict[str, Callable[[QualityReport], str]] = {
    ".html": to_html,
    ".htm": to_html,
    ".json": methodcaller("to_json"),
    ".csv": methodcaller("to_csv"),
}


def check_report_path(path: Path, overwrite: bool, inputs: Iterable[Name | None] = ()) -> None:
    """Refuse now what `write_report` would refuse after the work is done."""
    if path.suffix.lower() not in _FORMS:
        raise SettingError(f"cannot write a report to {path}: it must end in .html, .json or .csv")
    if any(path.resolve() == Path(each).resolve() for each in inputs if each):
        raise OutputError(f"{path} is one of this job's own files; choose another name for the report")
    check_writable(path, overwrite)


def write_report(report: QualityReport, path: Name, overwrite: bool = False) -> None:
    """Write a report as HTML, JSON or CSV, by the path's extension."""
    path = Path(path)
    check_report_path(path, overwrite)
    # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
    content = _FORMS[path.suffix.lower()](report).encode("utf-8-sig" if path.suffix.lower() == ".csv" else "utf-8")
    write_whole(path, content, overwrite)
