"""Reading and writing a trims file. docs/trims.md describes it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hdrtv.errors import SettingError
from hdrtv.files.tomlfile import naming, read_toml
from hdrtv.options import TIME_FORMS, Number, PictureOptions, is_time
from hdrtv.schema import Spell, Table, key

VERSION = 1
MAX_RECTANGLES = 64
FIXED = ("model", "transfer")

TrimTable = dict[str, Any]  # A trim, with the keys and the values that the file has.


def _are_rectangles(value: list[Any]) -> bool:
    rectangles = value if value and isinstance(value[0], list) else ([value] if value else [])
    return len(rectangles) <= MAX_RECTANGLES and all(
        isinstance(each, list) and len(each) == 4 and min(each) >= 0 and min(each[2:]) > 0 for each in rectangles
    )


class _Placing(Table):
    start: Number | None = key(None, fits=is_time, wanted=TIME_FORMS)
    end: Number | None = key(None, fits=is_time, wanted=TIME_FORMS)
    ramp: list[Number] | Number = key(
        0,
        fits=lambda ramp: (len(ramp) == 2 and all(map(is_time, ramp))) if isinstance(ramp, list) else is_time(ramp),
        wanted=f"one length or a list of two, in {TIME_FORMS}",
    )
    protect: list[list[float]] | list[float] = key(
        [], fits=_are_rectangles, wanted=f"a list of up to {MAX_RECTANGLES} rectangles [left, top, width, height]"
    )
    note: str = ""


class TrimEntry(PictureOptions, _Placing):
    """One [[trims]] table. Whether its options go together depends on the programme's, so that is checked later."""

    def conflicts(self, spell: Spell) -> Iterator[str]:
        for name in self.model_fields_set & set(FIXED):
            yield f"{name} cannot change during a programme"

    @property
    def changes(self) -> TrimTable:
        return {name: value for name, value in self.given().items() if name in PictureOptions.model_fields}

    @property
    def rectangles(self) -> list[Any]:
        return self.protect if not self.protect or isinstance(self.protect[0], list) else [self.protect]


class _TopLevel(Table):
    version: int = VERSION
    trims: list[dict[str, Any]] = key([], wanted="a list of tables, written [[trims]]")


def read_trims(path: Path) -> list[TrimTable]:
    table = read_toml(path)
    with naming(path):
        if not table:
            raise SettingError(f"it is empty; a file with no trims still has the line version = {VERSION}")
        if isinstance(version := table.get("version"), int) and version > VERSION:
            raise SettingError(f"it has version {version}; upgrade hdrtv to read it")
        return _TopLevel.checked(table, str).trims


def check_keys(path: Path) -> None:
    """Refuse all that is wrong with a file whatever the source."""
    for number, table in enumerate(read_trims(path), 1):
        with naming(path, f"trim {number}: "):
            TrimEntry.checked(table, str)
