"""Reading the TOML files that users write."""

import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hdrtv.errors import InputError

MAX_BYTES = 1 << 20


def read_toml(path: Path, keys: Collection[str] | None = None) -> dict[str, Any]:
    """The file's table. With `keys`, any other key at the top is refused, since it is most likely misspelt."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than 1 MiB, the limit for a TOML file")
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        in_a_path = re.match("Unescaped|Invalid hex|Escaped char", str(error))
        hint = "; in a path, write / for \\, or use 'single quotes'" if in_a_path else ""
        raise InputError(f"{path} is not TOML in UTF-8: {error}{hint}") from error
    for key in table:
        if keys is not None and key not in keys:
            raise InputError(f"{path}: unknown key {key!r}; the keys are {', '.join(keys)}")
    return table
