"""A batch on the terminal: live bars, or plain lines for a log; and the closing table."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hdrtv.batch.results import BatchProgress, BatchResult, FileResult
from hdrtv.cli.terminal import say
from hdrtv.text import printable

LOG_SECONDS = 30
MAX_BARS = 12


@contextmanager
def showing_progress() -> Iterator[Callable[[BatchProgress], None]]:
    if not sys.stderr.isatty():
        yield _ProgressLog()
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        whole = bars.add_task("Files", total=None)
        shown: dict[tuple[str, str], TaskID] = {}

        def show(progress: BatchProgress) -> None:
            if progress.just_ended:
                say(_ended_line(progress, progress.just_ended))
            bars.update(whole, completed=progress.files_done, total=progress.files)
            active = {(file.name, file.stage): file for file in progress.active[:MAX_BARS]}
            for key in shown.keys() - active.keys():
                bars.remove_task(shown.pop(key))
            for key, file in active.items():
                if key not in shown:
                    shown[key] = bars.add_task(f"{printable(file.name)[-40:]}: {file.stage}", total=None)
                bars.update(shown[key], completed=file.frames_done, total=file.frames_expected)

        yield show


class _ProgressLog:
    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}

    def __call__(self, progress: BatchProgress) -> None:
        clock = time.strftime("%H:%M:%S")
        now = time.monotonic()
        if progress.just_ended:
            say(f"{clock} {_ended_line(progress, progress.just_ended)}")
        self._logged_at = {file.name: self._logged_at.get(file.name, -LOG_SECONDS) for file in progress.active}
        for file in (file for file in progress.active if now >= self._logged_at[file.name] + LOG_SECONDS):
            self._logged_at[file.name] = now
            frames = f", {file.frames_done} of about {file.frames_expected} frames" if file.frames_expected else ""
            say(f"{clock} [{progress.files_done}/{progress.files}] {file.name}: {file.stage}{frames}")


def _ended_line(progress: BatchProgress, file: FileResult) -> str:
    return f"[{progress.files_done}/{progress.files}] {Path(file.source).name}: {_status(file)}: {_details(file)}"


def _status(file: FileResult) -> str:
    return file.status + {"fail": ", NOT MET", "warn": ", warned", "pass": ", passed"}.get(file.verdict or "", "")


def _details(file: FileResult) -> str:
    estimate = [f"{file.chunks} chunk{'s' * (file.chunks != 1)}, about {_size(file.bytes)}"] if file.bytes else []
    return "; ".join([file.outline, *estimate])


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def batch_table(result: BatchResult) -> str:
    rows = [("source", "output", "status", "")]
    rows += [(Path(each.source).name, _shortened(each.output), _status(each), _details(each)) for each in result.files]
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(len(row[column]) for row in cells) for column in range(3)]
    lines = ["  ".join([*map(str.ljust, row, widths), row[3]]).rstrip() for row in cells]
    lines += ["", ", ".join(f"{count} {status}" for status, count in result.counts.items()) or "no files"]
    if result.mean_scores:
        lines.append("means: " + ", ".join(f"{name} {value:.4g}" for name, value in result.mean_scores.items()))
    if result.free_bytes is not None:
        sizes = [each.bytes or 0 for each in result.files]
        lines.append(
            f"disk: about {_size(sum(sizes))}, and up to {_size(max(sizes, default=0))} more while a file is finished; "
            f"{_size(result.free_bytes)} is free"
        )
    if result.summary:
        lines.append(f"summary: {printable(result.summary)}")
    return "\n".join(lines)


def _shortened(path: str) -> str:
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else path
