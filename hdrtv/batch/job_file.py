"""Reading a job file, checking all of it, and combining it with the command line's options."""

import string
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hdrtv.errors import InputError, SettingError
from hdrtv.files.tomlfile import naming, read_toml
from hdrtv.files.typed_paths import find, locate, slashed
from hdrtv.kinds.catalog import ITU_MAPPINGS, model_digest
from hdrtv.looks.names import is_look_name
from hdrtv.media.read.sequence import is_pattern
from hdrtv.models.checkpoint import BUNDLED
from hdrtv.options import FileOptions, Options, RunOptions, ScoringOptions
from hdrtv.schema import Table, key
from hdrtv.shots.trims.file import check_keys

JOB_VERSION = 1
DEFAULT_NAME = "{folder}/{stem}.{ext}"
_NAME_PARTS = ("folder", "stem", "name", "ext")

CheckLimits = dict[str, bool | float]  # The keys of `_Check` that a job file sets.


class _Check(Table):
    fail_on_warnings: bool = False
    max_cll: float | None = None
    max_fall: float | None = None
    min_loudness: float | None = None
    max_loudness: float | None = None
    max_true_peak: float | None = None
    max_round_trip: float | None = None


class _SharedKeys(Table):
    """The keys that both the top level and a [[files]] entry have."""

    name: str | None = None
    check: dict[str, Any] | bool | None = key(None, wanted="a table, true or false")
    audit: dict[str, Any] = key({})


class _TopLevel(_SharedKeys):
    version: int = JOB_VERSION
    inputs: list[str] | str = key([], wanted="text, or a list of texts")
    output: str = ""
    references: str | None = None
    defaults: dict[str, Any] = key({})
    files: list[dict[str, Any]] = key([], wanted="a list of tables, written [[files]]")


class _FilesEntry(FileOptions, _SharedKeys):
    match: str
    reference: str | None = None
    skip: bool = False


@dataclass(frozen=True)
class Rule:
    """Options for the files that `match` names. A `check` of None leaves it as it was, and False turns it off."""

    match: str = "*"
    options: dict[str, object] = field(default_factory=dict)
    name: str | None = None
    reference: Path | None = None
    skip: bool = False
    check: CheckLimits | bool | None = None
    audit: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class BatchJob:
    """A whole job. `inputs` are paths, or patterns relative to `base`. Later rules win over earlier ones."""

    base: Path
    inputs: tuple[Path | str, ...]
    output: Path
    references: Path | None
    defaults: Rule
    rules: tuple[Rule, ...]

    def input_paths(self) -> list[Path]:
        return [
            path
            for each in self.inputs
            for path in ([each] if isinstance(each, Path) else _paths_named_by(self.base, each))
        ]


def ready_jobs() -> dict[str, Path]:
    """List the job files that come with hdrtv, by name. They are inside the package, or beside it in a checkout."""
    package = Path(__file__).parent.parent
    folder = next((each for each in (package / "pipelines", package.parent / "pipelines") if each.is_dir()), package)
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_job(
    file: Path | None, source: Path | None, output: Path | None, run: RunOptions, options: dict[str, object]
) -> BatchJob:
    """Build the job. `options` win over the job file's top level, but not over its [[files]]."""
    if file and not file.suffix and not file.is_file():
        if (name := file.name.lower()) not in ready_jobs() or source is None or output is None:
            raise SettingError(
                f"a ready job is one of {', '.join(ready_jobs())}, followed by IN and OUT; {file} is not"
            )
        file = ready_jobs()[name]
    job = _read(file, source is None, output is None) if file else BatchJob(Path.cwd(), (), Path(), None, Rule(), ())
    merged = Options.checked(job.defaults.options | options)
    references = Path(run.references) if run.references else None
    for given in filter(None, (source, references)):
        if not given.exists() and not is_pattern(given):
            raise InputError(f"cannot read {given}: No such file or directory")
    model_digest(*merged.model_files)
    for rule in (Rule(options=merged.given()), *job.rules):
        if trims := rule.options.get("trims"):
            check_keys(Path(str(trims)))
    paths = {
        name: str(Path(value).absolute()) for name, value in merged.given().items() if _is_path(name, value, Path())
    }
    defaults = replace(
        job.defaults,
        options=merged.given() | paths,
        name=_checked_name(run.name, "--name") if run.name else job.defaults.name,
        check=job.defaults.check if job.defaults.check not in (None, False) else run.check and {},
    )
    return replace(
        job,
        inputs=(source.absolute(),) if source else job.inputs,
        output=output.absolute() if output else job.output,
        references=references.absolute() if references else job.references,
        defaults=defaults,
    )


def _read(file: Path, needs_inputs: bool, needs_output: bool) -> BatchJob:
    base = file.absolute().parent
    table = read_toml(file)
    with naming(file):
        if isinstance(version := table.get("version"), int) and version != JOB_VERSION:
            raise SettingError(f"version is {version}, and this hdrtv reads version {JOB_VERSION}")
        top = _TopLevel.checked(table, str)
        if (needs_inputs and not top.inputs) or (needs_output and not top.output):
            raise SettingError(f"{'inputs' if needs_inputs and not top.inputs else 'output'} is missing")
        defaults = FileOptions.checked(top.defaults, "defaults.{}".format).given()
    inputs = [top.inputs] if isinstance(top.inputs, str) else top.inputs
    with naming(file, "inputs: "):
        for each in inputs:
            if needs_inputs and not {"*", "?"} & set(each) and not _paths_named_by(base, each):
                raise SettingError(f"there is no {locate(base, each)}")
    with naming(file, "output: "):
        output = locate(base, top.output or ".")
    with naming(file, "references: "):
        references = None if top.references is None else locate(base, top.references)
        if needs_inputs and references and not references.is_dir():
            raise SettingError(f"there is no folder {references}")
    with naming(file, "defaults."):
        defaults = _with_paths_located(defaults, base)
    with naming(file):
        default_rule = _rule(top, defaults)
    rules = []
    for number, given in enumerate(top.files, 1):
        with naming(file, f"[[files]] number {number}: "):
            entry = _FilesEntry.checked(defaults | given, str)
            own = {name: value for name, value in entry.part(FileOptions).items() if name in given}
            reference = None if entry.reference is None else locate(base, entry.reference)
            if reference and not reference.is_file():
                raise SettingError(f"reference: there is no file {reference}")
            rule = _rule(entry, _with_paths_located(own, base))
            rules.append(replace(rule, match=slashed(entry.match), reference=reference, skip=entry.skip))
    return BatchJob(base, tuple(inputs), output, references, default_rule, tuple(rules))


def _paths_named_by(base: Path, typed: str) -> list[Path]:
    return find(base, typed) or [path for path in [locate(base, typed)] if is_pattern(path)]


def _is_path(name: str, value: object, base: Path) -> bool:
    if name == "look":
        return bool(value) and not is_look_name(str(value), base)
    return (
        bool(value)
        if name in ("trims", "down_lut")
        else name == "model" and str(value).lower() not in BUNDLED | ITU_MAPPINGS
    )


def _with_paths_located(options: dict[str, object], base: Path) -> dict[str, object]:
    paths = {name: locate(base, str(value)) for name, value in options.items() if _is_path(name, value, base)}
    for name, path in paths.items():
        if not path.is_file():
            raise SettingError(f"{name}: there is no file {path}")
    return options | {name: str(path) for name, path in paths.items()}


def _rule(table: _SharedKeys, options: dict[str, object]) -> Rule:
    check = table.check and _Check.checked({} if table.check is True else table.check, "check.{}".format).given()
    audit = ScoringOptions.checked(table.audit, "audit.{}".format).given()
    name = None if table.name is None else _checked_name(table.name, "name")
    return Rule(options=options, name=name, check=check, audit=audit)


def _checked_name(template: str, option: str) -> str:
    template = slashed(template)
    try:
        used = [(part, form, how) for _, part, form, how in string.Formatter().parse(template) if part is not None]
    except ValueError as error:
        raise SettingError(f"{option} has unmatched braces: {template}") from error
    if any(part not in _NAME_PARTS or form or how for part, form, how in used):
        raise SettingError(f"{option} may hold {', '.join(f'{{{part}}}' for part in _NAME_PARTS)}, unlike {template}")
    if template.startswith("/") or ".." in template.split("/"):
        raise SettingError(f"{option} must stay inside the output folder, unlike {template}")
    return template
