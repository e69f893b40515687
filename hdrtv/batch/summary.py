"""The closing summary of a batch, as JSON and as a page that links each file's reports."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from hdrtv.batch.items import REPORTS
from hdrtv.batch.results import BatchResult, FileResult
from hdrtv.files.staging import write_whole, writing
from hdrtv.metrics.scores import CONVENTIONS
from hdrtv.reports.page import badge, escaped, page, table
from hdrtv.reports.privacy import folders_in, without_folders
from hdrtv.reports.report import WORST_FIRST, shown


def write_summary(result: BatchResult, folder: Path, inputs: Sequence[object]) -> BatchResult:
    """Write summary.html and summary.json, and give the result with the page's path in it.

    `inputs` holds the other paths that the job names. The page leaves out the folders of all of them.
    """
    path = folder / REPORTS / "summary.html"
    result = replace(result, summary=str(path))
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    for target, text in ((path, _html(result, folder, inputs)), (path.with_suffix(".json"), result.to_json())):
        write_whole(target, text.encode(), overwrite=True)
    return result


def _html(result: BatchResult, folder: Path, inputs: Sequence[object]) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in result.counts.items())
    worst_first = sorted(result.files, key=lambda each: WORST_FIRST.index(_status(each)))
    hidden = folders_in([*inputs, *((each.source, each.output) for each in result.files)])
    means = ((escaped(CONVENTIONS[name][0]), shown(value), "") for name, value in result.mean_scores.items())
    sections = {
        "Problems": "".join(f"<p>{escaped(each)}</p>" for each in without_folders(result.problems, hidden)),
        f"Files: {counts or 'none'}": table(_row(each, folder, hidden) for each in worst_first),
        "Means over the audited files": table(means),
        "Notes": "".join(f"<p>{escaped(each)}</p>" for each in without_folders(result.notices, hidden)),
    }
    return page(f"hdrtv batch: {folder.name if folder.is_absolute() else folder}", result.verdict, sections)


def _status(file: FileResult) -> str:
    return "fail" if file.status in ("failed", "unfinished") else file.verdict or "untested"


def _row(file: FileResult, folder: Path, hidden: list[str]) -> list[str]:
    links = " ".join(f'<a href="./{quote(os.fsencode(path))}">{kind}</a>' for kind, path in file.reports.items())
    name = escaped(Path(file.output).relative_to(folder))
    status = badge(_status(file))
    return [name, status, file.status, links, escaped(without_folders(file.outline, hidden))]
