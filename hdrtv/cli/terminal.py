"""The messages and progress bars that commands show on standard error."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hdrtv.text import printable

Update = Callable[[str, int, int | None], None]


class Stopped(BaseException):
    """A stop signal. It is raised in place of KeyboardInterrupt, which Typer would swallow without a word."""


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def give_up_standard_output() -> None:
    """Point standard output at the null device, so that Python's flush at exit does not fail on it again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def fill_closed_streams() -> None:
    """Open the null device in place of each closed standard stream.

    Otherwise the next file to be opened would take that descriptor, and get whatever a library prints there.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    sys.stderr = sys.stderr or os.fdopen(2, "w", errors="backslashreplace")


class Warnings(logging.Handler):
    """A log handler that prints the library's warnings at once, since a user should not wait to hear them."""

    def emit(self, record: logging.LogRecord) -> None:
        say(f"note: {record.getMessage()}")


@contextmanager
def progress_bar(unit: str, wanted: bool = True) -> Iterator[Update]:
    """Yield a function that takes the stage, the work done and the total. It draws a bar only on a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda stage, done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    stage_column = TextColumn("{task.description}")
    speed_column = TextColumn("{task.fields[speed]}")
    columns = stage_column, BarColumn(), MofNCompleteColumn(), speed_column, TimeRemainingColumn(), TextColumn("left")
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None, speed="")

        def update(stage: str, done: int, total: int | None) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            speed = bar.tasks[0].speed
            bar.update(task, completed=done, total=total, speed=f"{speed:.1f} {unit}" if speed else "")

        yield update
