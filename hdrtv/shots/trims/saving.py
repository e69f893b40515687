"""Writing trims as TOML, over a file whose comments, order and spelling are kept."""

import re
from collections.abc import Callable, MutableMapping, Sequence

import tomlkit

from hdrtv.files.tomlfile import usual_key
from hdrtv.shots.trims.file import VERSION, TrimEntry, TrimTable

# A table's header, with the comments and the empty lines above it.
_BLOCK_START = re.compile(r"^(?:[ \t]*(?:#.*)?\n)*+[ \t]*\[\[[ \t]*[\"']?trims[\"']?[ \t]*\]\]", re.I | re.M)
_COMMENT_LINE = re.compile(r"^[ \t]*#.*\n", re.M)


def trims_text(trims: Sequence[TrimTable], old_text: str = f"version = {VERSION}\n") -> str:
    """Give the text of a trims file that holds `trims`, changing `old_text` as little as possible.

    `old_text` must be a valid trims file. A trim that was removed leaves its lines of comment behind.
    """
    text = old_text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    document = tomlkit.parse(text)
    listed: Sequence[tomlkit.items.AbstractTable] = next(
        (value for name, value in document.items() if usual_key(name) == "trims"), []
    )
    old = [_values_of(table) for table in listed]
    if isinstance(listed, tomlkit.items.Array):
        _update_list(listed, old, trims)
        text = document.as_string()
    else:
        text = _with_blocks(text, old, trims)
    if not tomlkit.parse(text):
        text += f"version = {VERSION}\n"
    return text.replace("\n", "\r\n") if "\r\n" in old_text else text


def _values_of(table: tomlkit.items.AbstractTable) -> TrimTable:
    return TrimEntry.checked({usual_key(name): value for name, value in table.unwrap().items()}, str).given()


def _origins(old: Sequence[TrimTable], new: Sequence[TrimTable]) -> list[int | None]:
    """Match each new trim to an old one's index: an equal trim, or else one with the same times or values."""
    origins: list[int | None] = [None] * len(new)
    for keeps in (lambda name: True, lambda name: name in ("start", "end"), lambda name: name not in ("start", "end")):
        free: dict[str, list[int]] = {}
        for index in sorted(set(range(len(old))) - set(origins)):
            free.setdefault(_comparison_key(old[index], keeps), []).append(index)
        for index, trim in enumerate(new):
            if origins[index] is None and (alike := free.get(_comparison_key(trim, keeps))):
                origins[index] = alike.pop(0)
    return origins


def _comparison_key(trim: TrimTable, keeps: Callable[[str], bool]) -> str:
    """Make a key from some of a trim's values. It is the same for 1 as for 1.0, which the page cannot tell apart."""
    return re.sub(r"\.0\b", "", repr(sorted(each for each in trim.items() if keeps(each[0]))))


def _update(table: MutableMapping[str, object], old: TrimTable, new: TrimTable) -> None:
    spelt = {usual_key(name): name for name in table}
    for name in old.keys() - new.keys():
        del table[spelt[name]]
    for name, value in new.items():
        if old.get(name) != value:
            table[spelt.get(name, name)] = value


def _with_blocks(text: str, old: Sequence[TrimTable], new: Sequence[TrimTable]) -> str:
    starts = [found.start() for found in _BLOCK_START.finditer(text)]
    head, *blocks = (text[start:stop] for start, stop in zip([0, *starts], [*starts, None], strict=True))
    if len(blocks) != len(old):  # A note of several lines holds what looks like a header.
        return trims_text(new, "".join(_COMMENT_LINE.findall(text)) + f"version = {VERSION}\n")
    origins = _origins(old, new)
    left_after: dict[int | None, str] = {}
    last_kept = None
    kept = set(origins)
    for index, block in enumerate(blocks):
        if index in kept:
            last_kept = index
        else:
            left_after[last_kept] = left_after.get(last_kept, "") + "".join(_COMMENT_LINE.findall(block))
    parts = [head, left_after.pop(None, "")]
    header = re.findall(r"\[\[.*?\]\]", blocks[0])[0] if blocks else "[[trims]]"
    for origin, trim in zip(origins, new, strict=True):
        block, before = (f"\n{header}\n", {}) if origin is None else (blocks[origin], old[origin])
        if before != trim:
            document = tomlkit.parse(block)
            _update(next(iter(document.values()))[0], before, trim)
            block = document.as_string()
        parts += [block, left_after.get(origin, "")]
    return "".join(parts)


def _update_list(listed: tomlkit.items.Array, old: Sequence[TrimTable], new: Sequence[TrimTable]) -> None:
    """Update trims in place where they are written as an inline list, `trims = [{...}, {...}]`."""
    origins = _origins(old, new)
    places = list[int | None](range(len(old)))
    for place, (origin, trim) in enumerate(zip(origins, new, strict=True)):
        if origin is None or origin not in places[place:]:
            listed.insert(place, tomlkit.inline_table())
            places.insert(place, None)
            _update(listed[place], {}, trim)
            continue
        while places[place] != origin:
            del listed[place], places[place]
        _update(listed[place], old[origin], trim)
    while len(listed) > len(new):
        del listed[-1]
