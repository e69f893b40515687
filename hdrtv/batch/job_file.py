"""What a batch is to do: a job file, checked whole, under whatever the command line adds."""

import math
import string
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from hdrtv.batch.paths import find, locate, slashed
from hdrtv.errors import HdrtvError, InputError, SettingError
from hdrtv.files.tomlfile import read_toml
from hdrtv.measure.audit import THRESHOLDS
from hdrtv.media.read.sequence import is_pattern
from hdrtv.models.catalog import BUNDLED, ITU_MAPPINGS, model_digest
from hdrtv.options import Settings, settings_from_table

JOB_VERSION = 1
DEFAULT_NAME = "{folder}/{stem}.{ext}"
_NAME_PARTS = ("folder", "stem", "name", "ext")
_SETTINGS = [each.name for each in fields(Settings) if each.name != "overwrite"]
_NUMBER = (int, float)
_TOP = {
    "version": int,
    "inputs": (str, list),
    "output": str,
    "name": str,
    "references": str,
    "defaults": dict,
    "check": (dict, bool),
    "audit": dict,
    "files": list,
}
_FILE = {"match": str, "name": str, "reference": str, "skip": bool, "check": (dict, bool), "audit": dict}
_CHECK = {"fail_on_warnings": bool, "max_cll": _NUMBER, "max_fall": _NUMBER}
_AUDIT = {"match_exposure": bool, "every": int, "offset": int} | dict.fromkeys(THRESHOLDS, _NUMBER)
_KINDS = {int: "a whole number", _NUMBER: "a number", str: "text", bool: "true or false", dict: "a table"}


@dataclass(frozen=True)
class Rule:
    """For the files that `match` names. A `check` of None leaves it as it was, and False turns it off."""

    match: str = "*"
    settings: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    reference: Path | None = None
    skip: bool = False
    check: dict[str, Any] | bool | None = None
    audit: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class BatchJob:
    """`inputs` are paths, or patterns from `base`. `defaults` is for all files, and later rules win over earlier."""

    base: Path
    inputs: tuple[Path | str, ...]
    output: Path
    references: Path | None
    defaults: Rule
    rules: tuple[Rule, ...]

    def input_paths(self) -> list[Path]:
        return [
            path for each in self.inputs for path in ([each] if isinstance(each, Path) else _named(self.base, each))
        ]


def load_job(
    file: Path | None,
    source: Path | None,
    output: Path | None,
    references: Path | None,
    name: str | None,
    check: bool,
    options: dict[str, Any],
) -> BatchJob:
    """All that is given beside the file wins over its top level, but not over its [[files]]."""
    Settings(**options)
    job = _read(file, source is None, output is None) if file else BatchJob(Path.cwd(), (), Path(), None, Rule(), ())
    for given in filter(None, (source, references)):
        if not given.exists() and not is_pattern(given):
            raise InputError(f"cannot read {given}: No such file or directory")
    paths = {key: str(Path(value).absolute()) for key, value in options.items() if _is_path(key, value)}
    defaults = replace(
        job.defaults,
        settings=job.defaults.settings | options | paths,
        name=_checked_name(name, "--name") if name else job.defaults.name,
        check=job.defaults.check if job.defaults.check not in (None, False) else check and {},
    )
    settings = Settings(**defaults.settings)
    model_digest(settings.model, settings.look)
    return replace(
        job,
        inputs=(source.absolute(),) if source else job.inputs,
        output=output.absolute() if output else job.output,
        references=references.absolute() if references else job.references,
        defaults=defaults,
    )


def _read(file: Path, needs_inputs: bool, needs_output: bool) -> BatchJob:
    base, table = file.absolute().parent, read_toml(file)
    with _naming(file, ""):
        top = _checked(table, _TOP)
        if top.get("version", JOB_VERSION) != JOB_VERSION:
            raise SettingError(f"version is {top['version']}, and this hdrtv reads version {JOB_VERSION}")
        for key in ["inputs"] * needs_inputs + ["output"] * needs_output:
            if not top.get(key):
                raise SettingError(f"{key} is missing")
    inputs = [top["inputs"]] if isinstance(top.get("inputs"), str) else top.get("inputs", [])
    with _naming(file, "inputs: "):
        for each in inputs:
            if not isinstance(each, str):
                raise SettingError(f"{each!r} is not text")
            if needs_inputs and not {"*", "?"} & set(each) and not _named(base, each):
                raise SettingError(f"there is no {locate(base, each)}")
    with _naming(file, "output: "):
        output = locate(base, top.get("output", "."))
    with _naming(file, "references: "):
        references = locate(base, top["references"]) if "references" in top else None
        if needs_inputs and references and not references.is_dir():
            raise SettingError(f"there is no folder {references}")
    with _naming(file, "defaults."):
        defaults = _settings(_checked(top.get("defaults", {}), {}, _SETTINGS), {}, base)
    with _naming(file, ""):
        everywhere = _rule(top, defaults, base)
    rules = []
    for number, entry in enumerate(top.get("files", []), 1):
        with _naming(file, f"[[files]] number {number}: "):
            entry = _checked(entry, _FILE, _SETTINGS)
            if "match" not in entry:
                raise SettingError("match is missing")
            own = _settings({key: value for key, value in entry.items() if key in _SETTINGS}, defaults, base)
            rules.append(_rule(entry, own, base))
    return BatchJob(base, tuple(inputs), output, references, everywhere, tuple(rules))


@contextmanager
def _naming(file: Path, where: str) -> Iterator[None]:
    try:
        yield
    except HdrtvError as error:
        raise InputError(f"{file}: {where}{error}") from error


def _named(base: Path, typed: str) -> list[Path]:
    return find(base, typed) or [path for path in [locate(base, typed)] if is_pattern(path)]


def _checked(table: Any, kinds: dict[str, Any], others: Collection[str] = (), prefix: str = "") -> dict[str, Any]:
    """The table with its keys spelt as ours are."""
    if not isinstance(table, dict):
        raise SettingError(f"{table!r} is not a table")
    spelt: dict[str, Any] = {}
    for typed, value in table.items():
        key = typed.lower().replace("-", "_")
        if key in spelt:
            raise SettingError(f"{prefix}{key} is given twice")
        if key not in kinds and key not in others:
            raise SettingError(f"{prefix}{typed} is no key; the keys there are {', '.join([*kinds, *others])}")
        allowed = kinds.get(key, type(value))
        if type(value) not in (allowed if isinstance(allowed, tuple) else (allowed,)) or (
            key in kinds and isinstance(value, float) and not math.isfinite(value)
        ):
            wanted = _KINDS.get(allowed) or ("a table, true or false" if key == "check" else "a list")
            raise SettingError(f"{prefix}{key} must be {wanted}, not {value!r}")
        spelt[key] = value
    return spelt


def _is_path(key: str, value: Any) -> bool:
    return key in ("model", "look") and bool(value) and str(value).lower() not in BUNDLED | ITU_MAPPINGS


def _settings(table: dict[str, Any], under: dict[str, Any], base: Path) -> dict[str, Any]:
    own = settings_from_table(table, under)
    for key in [key for key, value in own.items() if _is_path(key, value)]:
        own[key] = str(locate(base, own[key]))
        if not Path(own[key]).is_file():
            raise SettingError(f"{key}: there is no file {own[key]}")
    return own


def _rule(table: dict[str, Any], settings: dict[str, Any], base: Path) -> Rule:
    check, audit = table.get("check"), _checked(table.get("audit", {}), _AUDIT, prefix="audit.")
    if check:
        check = _checked({} if check is True else check, _CHECK, prefix="check.")
    if audit.get("every", 1) < 1:
        raise SettingError(f"audit.every must be at least 1, not {audit['every']}")
    reference = locate(base, table["reference"]) if "reference" in table else None
    if reference and not reference.is_file():
        raise SettingError(f"reference: there is no file {reference}")
    name = _checked_name(table["name"], "name") if "name" in table else None
    return Rule(slashed(table.get("match", "*")), settings, name, reference, table.get("skip", False), check, audit)


def _checked_name(template: str, key: str) -> str:
    template = slashed(template)
    try:
        used = [(part, form, how) for _, part, form, how in string.Formatter().parse(template) if part is not None]
    except ValueError as error:
        raise SettingError(f"{key} has unmatched braces: {template}") from error
    if any(part not in _NAME_PARTS or form or how for part, form, how in used):
        raise SettingError(f"{key} may hold {', '.join(f'{{{part}}}' for part in _NAME_PARTS)}, unlike {template}")
    if template.startswith("/") or ".." in template.split("/"):
        raise SettingError(f"{key} must stay inside the output folder, unlike {template}")
    return template
