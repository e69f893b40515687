"""`hdrtv audit`."""

from typing import Annotated, Any

from typer import Argument

import hdrtv
from hdrtv.cli.flags import Json, with_flags
from hdrtv.cli.reports import CsvFile, HtmlFile, OverwriteFlag, finish, report_files
from hdrtv.cli.terminal import progress_bar
from hdrtv.options import AuditOptions


@with_flags(AuditOptions)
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
    files = report_files(html, csv, overwrite, (converted, reference))
    with progress_bar("fps") as update:
        report = hdrtv.audit(converted, reference, on_progress=lambda now: update("Scoring", *now), **options)
    finish(report, as_json, files, overwrite)
