"""Keeping this machine's folders out of a report, which may go to a client."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str | PurePath):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def folders_in(names: Iterable[object]) -> list[str]:
    """The folders above every absolute path among these values, deepest first, each with its closing separator."""
    paths = (PurePath(text) for text in _texts(list(names)))
    folders = {str(parent) + os.sep for path in paths if path.is_absolute() for parent in path.parents if parent.name}
    return sorted(folders, key=len, reverse=True)


def without_folders(value: Any, folders: list[str]) -> Any:
    """Copy a value made of texts, numbers, lists and dicts, with `folders` taken out of every path in it."""
    if isinstance(value, Mapping):
        return {key: without_folders(each, folders) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [without_folders(each, folders) for each in value]
    if isinstance(value, str | PurePath):
        value = str(value)
        for folder in folders:
            value = value.replace(folder, "")
    return value
