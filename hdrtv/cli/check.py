"""`hdrtv check`."""

from typing import Annotated

from typer import Argument

import hdrtv
from hdrtv.cli.flags import Json
from hdrtv.cli.reports import CsvFile, HtmlFile, OverwriteFlag, finish, report_files
from hdrtv.cli.terminal import progress_bar


def check(
    file: Annotated[str, Argument(metavar="FILE", help="An HDR video, from any converter.")],
    as_json: Json = False,
    html: HtmlFile = None,
    csv: CsvFile = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Check that a file is a sound HDR deliverable. Exits with 3 if it is not."""
    files = report_files(html, csv, overwrite, [file])
    with progress_bar("fps") as update:
        report = hdrtv.check(file, on_progress=lambda now: update("Checking", *now))
    finish(report, as_json, files, overwrite)
