"""Outputs are built in a work folder beside their destination, and take their name only when complete."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hdrtv.errors import OutputError, SettingError

Name = str | os.PathLike[str]


def as_text(name: Name) -> str:
    if not isinstance(name, str | os.PathLike):
        raise SettingError(f"a file's name must be text or a path, not {name!r}")
    return os.fspath(name)


def unlimited(path: Path) -> Path:
    """The same path, in the form that lifts Windows's limit of 260 characters. Work folders add about a hundred."""
    whole = os.path.abspath(path) if os.name == "nt" else ""  # noqa: PTH100
    if not whole or whole.startswith("\\\\?\\"):
        return path
    return Path("\\\\?\\" + ("UNC" + whole[1:] if whole.startswith("\\\\") else whole))


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a file name that is taken."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder; name a file to write")
    if path.exists() and not path.is_file():
        raise OutputError(f"{path} is a pipe or a device; to stream Y4M, give - as the output")
    if os.path.lexists(path) and not overwrite:
        raise OutputError(f"{path} already exists; pass --overwrite to replace it")


def check_not_source(destination: Path, source: Path) -> None:
    if destination.exists() and source.exists() and destination.samefile(source):
        raise OutputError(f"{destination} is the source itself; choose another name")


@contextmanager
def writing(name: Path | str) -> Iterator[None]:
    """Turn a file system error, such as a full disk, into an `OutputError` that names the output."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {name}: {error.strerror or error}") from error


@contextmanager
def work_folder(parent: Path) -> Iterator[Path]:
    """Make a temporary hidden folder beside the output, so that publishing a file from it is a rename."""
    with tempfile.TemporaryDirectory(prefix=".hdrtv-", dir=unlimited(parent), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def staged_file(destination: Path, overwrite: bool, inside: Path | None = None) -> Iterator[Path]:
    """Give a temporary path to write to. If the block succeeds, that file is renamed to the destination."""
    with writing(destination):
        check_destination(destination, overwrite)
        with work_folder(inside or destination.parent) as work:
            staged = work / f"output{destination.suffix.lower()}"
            yield staged
            publish(staged, destination, overwrite)


def publish(staged: Path, destination: Path, overwrite: bool) -> None:
    # Without this, a power cut could replace an old file by an empty one, and a full network share goes unnoticed.
    with staged.open("r+b") as file:
        os.fsync(file.fileno())
    check_destination(destination, overwrite)  # The name may have been taken while the job ran.
    staged.replace(destination)
