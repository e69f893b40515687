"""The `hdrtv` command: its subcommands, its signal handling and its exit codes."""

import gc
import io
import signal
import sys
from types import FrameType
from typing import Annotated

import typer

import hdrtv
from hdrtv.cli.batch import batch
from hdrtv.cli.convert import convert, preview
from hdrtv.cli.deploy import doctor, export
from hdrtv.cli.derender import derender
from hdrtv.cli.flags import TABLES, with_flags
from hdrtv.cli.learn import train
from hdrtv.cli.looks import fit, looks
from hdrtv.cli.measure import audit, check, compare
from hdrtv.cli.shots import review, shots
from hdrtv.cli.terminal import Stopped, Warnings, fill_closed_streams, give_up_standard_output, say
from hdrtv.errors import HdrtvError, OutputError, SettingError
from hdrtv.notices import log
from hdrtv.process import tune_process


def make_app(chosen: str) -> typer.Typer:
    """Build the command line. Only the `chosen` command gets its flags."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_options)
    for command in (convert, batch, preview, shots, review, check, audit, compare, fit, looks, doctor, export, train):
        app.command()(with_flags(command, TABLES.get(chosen, []) if command.__name__ == chosen else []))
    app.add_typer(derender, name="derender")
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"hdrtv {hdrtv.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Convert SDR video to HDR10."""


def _stop(number: int, frame: FrameType | None) -> None:
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)  # A second Ctrl-C must not cut the clean-up short.
    raise Stopped(number)


_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def _exit_message(cause: str, error: BaseException, *default_notes: str) -> str:
    """Compose the last message: the cause, then the error's notes on what was kept, or else `default_notes`."""
    return "; ".join((f"hdrtv: {cause}", *getattr(error, "__notes__", default_notes)))


def _run(arguments: list[str]) -> None:
    try:
        try:
            make_app(next((word for word in arguments if not word.startswith("-")), ""))(arguments, prog_name="hdrtv")
        finally:
            print(end="", flush=True)
    except OSError as error:  # The library gives its own errors for its own files, so this comes from printing.
        give_up_standard_output()
        raise OutputError(f"cannot write {error.filename or 'standard output'}: {error.strerror}") from error


def run_command(arguments: list[str]) -> None:
    """Run one command, print its warnings and any error, and raise SystemExit with its exit code."""
    log.addHandler(warnings := Warnings())
    try:
        _run(arguments)
    except HdrtvError as error:
        say(_exit_message(str(error), error))
        sys.exit(2 if isinstance(error, SettingError) else 1)
    except MemoryError as error:
        say(_exit_message("out of memory", error))
        sys.exit(1)
    except Stopped as stopped:
        say(_exit_message("interrupted", stopped, "unfinished output was removed"))
        sys.exit(128 + stopped.args[0])
    finally:
        log.removeHandler(warnings)


def main() -> None:
    fill_closed_streams()
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows, or the C locale, cannot encode every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in _STOP_SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:  # nohup stays in force.
            signal.signal(number, _stop)
    try:
        run_command(sys.argv[1:])
    finally:
        gc.freeze()
