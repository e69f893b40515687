"""Turning the tables of `hdrtv.options` into a command's flags."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Option

from hdrtv.schema import Table, as_flag, choices_of, extra_of

Command = Callable[..., None]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def with_flags(*tables: type[Table], without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each key of the tables. Its `**options` receives only those that the user typed."""
    fields = {name: field for table in tables for name, field in table.model_fields.items() if name not in without}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if name not in fields or _was_typed(value)})

        own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
        parameters = [*own, *(_parameter(name, field) for name, field in fields.items())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _was_typed(value: Any) -> bool:
    return value is not None and value is not False


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    """Typer only reads numbers and repeated flags. The table itself checks the values, and supplies the defaults."""
    types, choices = {field.annotation, *get_args(field.annotation)} - {type(None)}, choices_of(field)
    kind: Any = next((each for each in (str, bool, int, float) if each in types), str)
    kind = list[str] if any(get_origin(each) is list for each in types) else kind
    text, metavar = field.description, extra_of(field).get("metavar", "|".join(choices) or None)
    if len(choices) > 3:
        text, metavar = f"{text} One of {', '.join(choices)}.", "NAME"
    if field.default:
        text = f"{text}  [default: {field.default:{'g' * (kind is float)}}]"
    annotation = Annotated[kind if kind is bool else kind | None, Option(as_flag(name), help=text, metavar=metavar)]  # type: ignore[valid-type]
    default = False if kind is bool else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
