"""Reading the TOML files that users write: job files, export recipes and training recipes."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hdrtv.errors import HdrtvError, InputError, SettingError

MAX_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """Read a file's top table. At any depth, keys come out in lower case and with underscores for hyphens."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than 1 MiB, the limit for a TOML file")
        table = tomllib.loads(path.read_text("utf-8-sig"))
        with naming(path):
            return _with_usual_keys(table)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        in_a_path = re.match("Unescaped|Invalid hex|Escaped char", str(error))
        hint = "; in a path, write / for \\, or use 'single quotes'" if in_a_path else ""
        raise InputError(f"{path} is not TOML in UTF-8: {error}{hint}") from error


@contextmanager
def naming(path: Path, place: str = "") -> Iterator[None]:
    """Blame any error inside the block on this file, and on a place in it."""
    try:
        yield
    except HdrtvError as error:
        raise InputError(f"{path}: {place}{error}") from error


def usual_key(typed: str) -> str:
    return typed.lower().replace("-", "_")


def _with_usual_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(_with_usual_keys, value)) if isinstance(value, list) else value
    table = {}
    for typed, item in value.items():
        if (name := usual_key(typed)) in table:
            raise SettingError(f"{name} is given twice")
        table[name] = _with_usual_keys(item)
    return table
