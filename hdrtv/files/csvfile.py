"""Reading tables as spreadsheets save them."""

import csv
import io
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hdrtv.errors import InputError

MAX_BYTES = 64 << 20
_TITLE_LINES = 20


@dataclass(frozen=True)
class Table:
    """A CSV table. Column names are in lower case, with _ for spaces and hyphens. `lines` numbers the rows."""

    path: Path
    columns: tuple[str, ...]
    rows: list[dict[str, str]]
    lines: list[int]

    def numbers(self, column: str) -> list[float]:
        """A column's finite numbers, written with a decimal point or a decimal comma."""
        numbers = []
        for line, row in zip(self.lines, self.rows, strict=True):
            try:
                numbers.append(float(row[column].replace(",", ".")))
            except ValueError:
                numbers.append(float("nan"))
            if not abs(numbers[-1]) < float("inf"):
                raise InputError(f"{self.path}, line {line}: {column} is {row[column]!r}, which is not a number")
        return numbers


def column_name(text: str) -> str:
    return "_".join(text.lower().replace("-", " ").split())


def read_table(path: Path, required: Collection[str]) -> Table:
    """Read a table whose cells are between commas, semicolons or tabs, from the line with the `required` columns."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a table")
        text = path.read_text("utf-8-sig")
        for separator in ",;\t":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for cells in islice(reader, _TITLE_LINES):
                if set(required) <= set(columns := tuple(map(column_name, cells))):
                    return _table(path, columns, [(reader.line_num, cells) for cells in reader])
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text in UTF-8; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV table: {error}") from error
    raise InputError(f"{path} has no header line with the columns {', '.join(required)}")


def _table(path: Path, columns: tuple[str, ...], numbered: list[tuple[int, list[str]]]) -> Table:
    named = [column for column in columns if column]
    if len(set(named)) < len(named):
        raise InputError(f"{path} has two columns named {max(named, key=named.count)}")
    rows = []
    lines = []
    for line, cells in numbered:
        cells = [cell.strip() for cell in cells]
        if any(cells[len(columns) :]):
            raise InputError(f"{path}, line {line} has more cells than the header; decimal commas need ; between cells")
        if any(cells):
            rows.append(dict(zip(columns, cells + [""] * len(columns), strict=False)))
            lines.append(line)
    return Table(path, tuple(named), rows, lines)
