"""`hdrtv batch`."""

from typing import Annotated, Any

from typer import Argument, Exit

import hdrtv
from hdrtv.cli.batch_display import batch_table, showing_progress
from hdrtv.cli.flags import Json
from hdrtv.cli.measure import NOT_MET
from hdrtv.cli.terminal import say
from hdrtv.errors import SettingError


def batch(
    paths: Annotated[
        list[str],
        Argument(
            metavar="IN OUT | JOB.toml [IN OUT]",
            help="Two folders, a job file, or a job file or a ready job for two folders.",
        ),
    ],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert a folder, or run a job file. The same command goes on after an interruption."""
    job, *folders = paths if paths[0].lower().endswith(".toml") or len(paths) == 3 else (None, *paths)
    if len(folders) != 2 and (folders or not job):
        raise SettingError("batch takes IN OUT, or JOB.toml, or JOB.toml IN OUT, or a ready job's name with IN OUT")
    with showing_progress() as show:
        result = hdrtv.run_batch(*folders, job=job, on_progress=show, **options)
    for notice in result.notices:
        say(f"note: {notice}")
    for problem in result.problems:
        say(f"hdrtv: {problem}")
    print(result.to_json() if as_json else batch_table(result))
    if result.verdict == "fail":
        raise Exit(1 if result.failed else NOT_MET)
