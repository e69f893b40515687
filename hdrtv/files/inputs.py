"""No command replaces one of its inputs, under whatever name or link the output reaches it."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from hdrtv.errors import OutputError
from hdrtv.files.staging import Name


def identity(path: Name) -> tuple[int, int] | None:
    """Give a file's device and inode, which all its names have in common, or None if there is no such file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None


def spare_inputs(outputs: Iterable[Name], inputs: Iterable[Name | None]) -> None:
    """Refuse any output that is one of the inputs. Those are looked at only if some output exists."""
    taken = {found: output for output in outputs if (found := identity(output))}
    if not taken:
        return
    for source in filter(None, inputs):
        if (found := identity(source)) and found in taken:
            other_name = f" ({source})" if Path(source) != Path(taken[found]) else ""
            raise OutputError(f"{taken[found]} is the source itself{other_name}; choose another name")


def with_members(*paths: Name | None) -> Iterator[Path]:
    """Yield each path and all the files under it, except archives there, such as an earlier look or weights."""
    for path in map(Path, filter(None, paths)):
        yield path
        if path.is_dir():
            yield from (each for each in path.rglob("*") if each.is_file() and not zipfile.is_zipfile(each))
