"""The closing summary of a batch, as JSON and as a page that links each file's reports."""

import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from hdrtv.batch.items import REPORTS
from hdrtv.batch.results import BatchResult, FileResult
from hdrtv.files.staging import write_whole, writing
from hdrtv.quality.page import badge, escaped, page, table
from hdrtv.quality.report import shown
from hdrtv.quality.scores import CONVENTIONS


def write_summary(result: BatchResult, folder: Path) -> BatchResult:
    path = folder / REPORTS / "summary.html"
    result = replace(result, summary=str(path))
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    for target, text in ((path, _html(result, folder)), (path.with_suffix(".json"), result.to_json())):
        write_whole(target, text.encode(), overwrite=True)
    return result


def _html(result: BatchResult, folder: Path) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in result.counts.items())
    worst_first = sorted(result.files, key=lambda each: ["fail", "warn", "pass"].index(_status(each)))
    means = ((escaped(CONVENTIONS[name][0]), shown(value), "") for name, value in result.mean_scores.items())
    sections = {
        "Problems": "".join(f"<p>{escaped(each)}</p>" for each in result.problems),
        f"Files: {counts or 'none'}": table(_row(each, folder) for each in worst_first),
        "Means over the audited files": table(means),
        "Notes": "".join(f"<p>{escaped(each)}</p>" for each in result.notices),
    }
    return page(f"hdrtv batch: {folder}", result.verdict, sections)


def _status(file: FileResult) -> str:
    return "fail" if file.status in ("failed", "unfinished") else file.verdict or "pass"


def _row(file: FileResult, folder: Path) -> list[str]:
    links = " ".join(f'<a href="./{quote(os.fsencode(path))}">{kind}</a>' for kind, path in file.reports.items())
    name, status = escaped(Path(file.output).relative_to(folder)), badge(_status(file))
    return [name, status, file.status, links, escaped(file.outline)]
