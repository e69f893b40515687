"""Turning the tables of `hdrtv.options` into a command's flags."""

import inspect
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from typer import Option

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

Command = Callable[..., None]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


# The tables are given by name, since loading them loads pydantic, which `hdrtv --help` need not wait for.
TABLES = {
    "convert": ["ConvertOptions"],
    "batch": ["RunOptions", "Options"],
    "preview": ["SheetOptions", "RouteOptions", "TrimsOption", "SourceOptions", "SeveralLooks"],
    "shots": ["CutsOption", "ShotFiles", "RouteOptions", "TrimsOption", "SourceOptions", "EngineOptions"],
    "review": ["TrimsOption", "CutsOption", "PageOptions", "PictureOptions", "SourceOptions", "EngineOptions"],
    "fit": ["RenderingOptions"],
    "audit": ["AuditOptions"],
    "compare": ["CompareOptions"],
}


def with_flags(command: Command, tables: list[str]) -> Command:
    """Give a command a flag for each key of the tables. Its `**options` receives only those that the user typed."""
    fields: dict[str, FieldInfo] = {}
    for table in tables:
        fields |= getattr(import_module("hdrtv.options"), table).model_fields

    @wraps(command)
    def run(**values: object) -> None:
        omitted = {name for name in fields if values[name] is None or values[name] is False}
        command(**{name: value for name, value in values.items() if name not in omitted})

    own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
    parameters = [*own, *(_parameter(name, field) for name, field in fields.items())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _parameter(name: str, field: "FieldInfo") -> inspect.Parameter:
    """Make the parameter from which Typer builds one key's flag.

    Typer only parses numbers and repeated flags. The table itself checks the values, and supplies the defaults.
    """
    from hdrtv.schema import as_flag, choices_of, extra_of

    types = {field.annotation, *get_args(field.annotation)} - {type(None)}
    choices = choices_of(field)
    kind: Any = next((each for each in (str, bool, int, float) if each in types), str)
    kind = list[str] if any(get_origin(each) is list for each in types) else kind
    text = field.description
    metavar = extra_of(field).get("metavar", "|".join(choices) or None)
    if len(choices) > 3:
        text = f"{text} One of {', '.join(choices)}."
        metavar = "NAME"
    if field.default:
        text = f"{text}  [default: {field.default:{'g' * (kind is float)}}]"
    annotation = Annotated[kind if kind is bool else kind | None, Option(as_flag(name), help=text, metavar=metavar)]  # type: ignore[valid-type]
    default = False if kind is bool else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
