"""Listing a folder's files: numbered pictures as the frames of a video, and files that pair by name."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from hdrtv.errors import InputError
from hdrtv.media.container import is_picture

_PATTERN = re.compile(r"(.*)%0?\d*d([^%]*)")
_NUMBERED = re.compile(r"(.*?)([0-9]+)([^0-9]*)")


def is_pattern(path: Path) -> bool:
    """Whether a name such as shot.%04d.dpx stands for many files. A file that really has that name is itself."""
    return is_picture(path) and bool(_PATTERN.fullmatch(path.name)) and not path.exists()


def visible_entries(folder: Path) -> list[Path]:
    try:
        # Hidden files include the ._name.png that macOS leaves on shared drives, which is no picture.
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error


def files_by_name(folder: Path, wanted: Callable[[Path], bool]) -> dict[str, Path]:
    """List a folder's files by their names, in lower case and with no extension."""
    files: dict[str, Path] = {}
    for entry in filter(wanted, visible_entries(folder)):
        if (twin := files.setdefault(entry.stem.lower(), entry)) != entry:
            raise InputError(f"{twin} and {entry} have the same name, so they cannot be paired")
    if not files:
        raise InputError(f"{folder} has no pictures or videos in it")
    return files


def require_same_names(folders: list[Path], listings: list[dict[str, Path]]) -> None:
    """Refuse folders unless each has a file of every name. `listings` has each one's `files_by_name`."""
    names = sorted(set().union(*listings))
    for folder, pictures in zip(folders, listings, strict=True):
        if missing := [name for name in names if name not in pictures]:
            raise InputError(f"{folder} lacks {len(missing)} of the {len(names)} pictures, such as {missing[0]}")


def paired_files(folders: list[Path], wanted: Callable[[Path], bool]) -> list[tuple[Path, ...]]:
    """Give one file from each folder for every name."""
    listings = [files_by_name(folder, wanted) for folder in folders]
    require_same_names(folders, listings)
    return [tuple(pictures[name] for pictures in listings) for name in sorted(listings[0])]


def find_sequence(path: Path) -> list[tuple[int, Path]]:
    """List the numbered pictures of a folder or a pattern in order, each with its number."""
    pattern = None if path.is_dir() else _PATTERN.fullmatch(path.name)
    sequences: dict[str, dict[int, Path]] = defaultdict(dict)
    for entry in filter(is_picture, visible_entries(path.parent if pattern else path)):
        if pattern:
            found = re.fullmatch(f"({re.escape(pattern[1])})([0-9]+)({re.escape(pattern[2])})", entry.name)
        else:
            found = _NUMBERED.fullmatch(entry.name)
        if found and (twin := sequences[f"{found[1]}%d{found[3]}".lower()].setdefault(int(found[2]), entry)) != entry:
            raise InputError(f"{twin} and {entry} have the same frame number")
    if not sequences:
        raise InputError(f"{path} holds no numbered pictures")
    if len(sequences) > 1:
        raise InputError(f"{path} holds several sequences; name one, such as {path / next(iter(sequences))}")
    return sorted(next(iter(sequences.values())).items())
