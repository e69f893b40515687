"""Checking keyword arguments, flags and TOML tables with pydantic, and wording its errors for users."""

import datetime
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic.fields import FieldInfo

from hdrtv.errors import SettingError

Spell = Callable[[str], str]  # How an error message writes a key.
_TYPE_NAMES = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a number",
    "dict_type": "a table",
    "list_type": "a list",
}


def key(default: Any, help: str = "", *, within: tuple[float, float] | None = None, **extra: Any) -> Any:
    """Declare one key of a `Table`, with its default, its line of help and its range.

    `extra` may hold `metavar`, the placeholder in --help; `fits`, a further test of a value; and `wanted`, the words
    for a valid value where the type and the range do not say it.
    """
    low, high = within or (None, None)
    return Field(default, description=help, ge=low, le=high, json_schema_extra=extra | {"within": within})  # type: ignore[arg-type]


def extra_of(field: FieldInfo) -> dict[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


def choices_of(field: FieldInfo) -> list[str]:
    """The values of a key whose type is a Literal, or a Literal or None. Other keys have none."""
    kinds = (field.annotation, *get_args(field.annotation))
    return [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Table(BaseModel):
    """Named values from a user. Types are strict, so that neither "high" nor True passes for a number."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, given: Mapping[str, object], spell: Spell = as_flag) -> Self:
        """Build the table, or raise a `SettingError` that names the first wrong key and what it takes."""
        try:
            table = cls.model_validate(dict(given))
        except ValidationError as error:
            raise SettingError(cls._explain(error.errors()[0], given, spell)) from None
        for conflict in table.conflicts(spell):
            raise SettingError(conflict)
        return table

    def conflicts(self, spell: Spell) -> Iterator[str]:
        """Describe each combination of values that cannot be used together."""
        yield from ()

    def part(self, kind: type["Table"]) -> dict[str, Any]:
        """The values of those keys that the table `kind` has too."""
        return {name: getattr(self, name) for name in kind.model_fields if name in type(self).model_fields}

    def given(self) -> dict[str, Any]:
        """The values that the user gave, without the defaults."""
        return {name: value for name, value in self if name in self.model_fields_set}

    @field_validator("*", mode="wrap")
    @classmethod
    def _check_value(cls, value: object, validate: Callable[[object], object], info: ValidationInfo) -> object:
        field = cls.model_fields[info.field_name or ""]
        value = validate(value.lower() if isinstance(value, str) and choices_of(field) else _plain(value))
        if value is not None and not extra_of(field).get("fits", lambda value: True)(value):
            raise ValueError(value)
        return value

    @classmethod
    def _explain(cls, error: Any, given: Mapping[str, object], spell: Spell) -> str:
        name = error["loc"][0]
        if name not in cls.model_fields:
            what, shown = ("option", name) if spell is as_flag else ("key", spell(name))
            return f"unknown {what} {shown!r}; the {what}s are {', '.join(cls.model_fields)}"
        if error["type"] == "missing":
            return f"{spell(name)} is missing"
        field = cls.model_fields[name]
        value = given[name]
        wanted = _TYPE_NAMES.get(error["type"], "text")
        if choices_of(field):
            wanted = f"one of {', '.join(map(str, choices_of(field)))}"
        elif error["type"].endswith("_than_equal"):
            whole = int in (field.annotation, *get_args(field.annotation))
            wanted = "a whole number " * whole + "from {} to {}".format(*extra_of(field)["within"])
        shown = f"{value:g}" if isinstance(value, float) and wanted != _TYPE_NAMES["int_type"] else repr(value)
        return f"{spell(name)} must be {extra_of(field).get('wanted', wanted)}, not {shown}"


def _plain(value: object) -> object:
    """Turn paths and TOML's times into text, and any collection into a list."""
    if isinstance(value, list | tuple | set):
        return list(map(_plain, value))
    if isinstance(value, datetime.time):
        return value.isoformat()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
