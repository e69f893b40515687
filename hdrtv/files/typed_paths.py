"""Paths as people type them in a job or a trims file: either slash, any letter case, either Unicode form."""

import os
import re
import unicodedata
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from hdrtv.errors import SettingError


def folded(text: object) -> str:
    """Normalise a name, so that two names are equal if Windows or macOS would treat them as one."""
    # Under an ASCII locale, as cron may give, accents in file names arrive as escaped bytes.
    whole = str(text).encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    return unicodedata.normalize("NFC", whole).casefold()


def slashed(typed: str) -> str:
    if re.search(r"[\x00-\x1f]", typed):
        raise SettingError(f"{typed!r} has a \\ that TOML took for an escape; write / or use 'single quotes'")
    if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", typed):
        raise SettingError(f"{typed} is on a Windows drive or share; write where this machine mounts it")
    return typed.replace("\\", "/")


def matches(name: str, pattern: str) -> bool:
    """Match a name against a pattern. Only * and ? are wildcards, since titles often have brackets."""
    return fnmatchcase(folded(name), folded(pattern).replace("[", "[[]"))


def find(base: Path, typed: str) -> list[Path]:
    """List all that a path or a pattern names, relative to `base`. ** stands for any depth of folders."""
    found = [base]
    for part in PurePath(slashed(typed)).parts:
        found = [path for parent in found for path in _children(parent, part)]
    return [Path(os.path.normpath(path)) for path in found]


def locate(base: Path, typed: str) -> Path:
    """Give the one file or folder that a typed path means, whether or not it exists."""
    found = find(base, typed)
    if len(found) > 1:
        raise SettingError(f"{typed} could be {found[0]} or {found[1]}")
    return found[0] if found else Path(os.path.normpath(base / slashed(typed)))


def _children(parent: Path, part: str) -> list[Path]:
    if part == "**":
        return [
            parent,
            *(deeper for each in _children(parent, "*") if is_own_folder(each) for deeper in _children(each, part)),
        ]
    if os.path.lexists(parent / part):
        return [parent / part]
    try:
        return sorted(each for each in parent.iterdir() if not each.name.startswith(".") and matches(each.name, part))
    except OSError:
        return []


def is_own_folder(path: Path) -> bool:
    """Tell whether a path is a real folder. Links to folders are not followed, since they can form loops."""
    return path.is_dir() and not path.is_symlink()
