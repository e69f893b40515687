"""The files of a job, each with its output path, its options and its checks."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hdrtv.batch.job_file import DEFAULT_NAME, BatchJob, CheckLimits, Rule
from hdrtv.errors import InputError, SettingError
from hdrtv.files.typed_paths import folded, is_own_folder, matches
from hdrtv.media.container import is_picture, is_video
from hdrtv.media.pictures import PICTURE_FORMATS
from hdrtv.media.read.sequence import find_sequence, is_pattern, visible_entries
from hdrtv.media.write.containers import suffixes_for
from hdrtv.notices import Notice, NoticeKind
from hdrtv.options import Options, Thresholds
from hdrtv.qc.material import is_material

REPORTS = "hdrtv-reports"
MAX_FILES = 100_000


@dataclass(frozen=True)
class Item:
    """One file of a job. `name` is its output's path inside the output folder. `check` is None for no check."""

    source: Path
    folder: Path
    name: str
    options: Options
    reference: Path | None
    check: CheckLimits | None
    audit: dict[str, object]

    @property
    def output(self) -> Path:
        return self.folder / self.name

    @property
    def held(self) -> Path:
        """The path at which the output waits until it has passed its check."""
        return self.report(f"held{self.output.suffix}")

    @property
    def written(self) -> Path:
        """The path that the output has now: `held` if a file is there, or else `output`."""
        return self.held if self.held.is_file() else self.output

    @property
    def is_encoded(self) -> bool:
        return self.output.suffix.lower() not in (*PICTURE_FORMATS, ".y4m")

    def report(self, suffix: str) -> Path:
        return report_path(self.folder, self.name, suffix)


def files_of(path: Path) -> list[Path]:
    """List the pictures that a sequence's pattern names, or else the path alone."""
    return [each for _, each in find_sequence(path)] if is_pattern(path) else [path]


def report_path(folder: Path, name: str, suffix: str) -> Path:
    return folder / REPORTS / f"{name}.{suffix}"


@dataclass
class Listing:
    """A job's files. `problems` stop the job before it starts; an `unreadable` folder fails it only at the end."""

    items: list[Item] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    colliding: set[Path] = field(default_factory=set)  # Sources whose output is taken.


def list_items(job: BatchJob, watching: bool = False) -> Listing:
    listing = Listing()
    unused = list(job.rules)
    references: dict[str, list[Path]] = {}
    for path in filter(is_material, _files_under(job.references, job, listing) if job.references else ()):
        references.setdefault(folded(path.stem), []).append(path)
    input_files = [path for same_name in references.values() for path in same_name]
    for source, subfolder in dict(_sources(job, listing, watching, input_files)).items():
        rules = [rule for rule in job.rules if _applies(rule, source)]
        unused = [rule for rule in unused if rule not in rules]
        if not any(rule.skip for rule in rules):
            try:
                listing.items.append(_item(job, source, subfolder, rules, references.get(folded(source.stem), [])))
            except SettingError as error:
                listing.problems.append(f"{source}: {error}")
    collisions = dict(_collisions(listing.items, input_files))
    listing.problems = [*listing.problems, *collisions.values()]
    listing.colliding = set(collisions)
    if not watching:
        listing.problems += [f"[[files]] match = {rule.match!r} names none of the inputs" for rule in unused]
        if not (listing.items or listing.problems):
            nothing = f"there are no videos or pictures in {', '.join(map(str, job.inputs))}"
            listing.problems.append(next(iter(listing.unreadable), nothing))
    if job.references and (count := sum(item.reference is None for item in listing.items)):
        text = f"{count} of the files have no reference of their name in {job.references}"
        listing.notices.append(Notice(NoticeKind.INFO, text))
    return listing


def _sources(job: BatchJob, listing: Listing, watching: bool, input_files: list[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield each source with its subfolder. A folder gives its videos, or its pictures if it has no videos.

    Every file among the inputs is added to `input_files`, whether or not it is to be converted.
    """
    for path in job.input_paths():
        files = list(_files_under(path, job, listing)) if path.is_dir() else [path]
        files = [each for each in files if not _is_our_output(each, job.output)]
        with suppress(InputError):  # A pattern with no pictures fails by itself, later.
            input_files += [member for each in files for member in files_of(each)]
        if path.is_dir():
            wanted = list(filter(is_video, files)) or ([] if watching else list(filter(is_picture, files)))
            if others := sorted(set(files) - set(wanted)):
                text = f"passed over {len(others)} other files in {path}, such as {others[0].name}"
                listing.notices.append(Notice(NoticeKind.LEFT_OUT, text))
            files = wanted
        yield from ((each, each.parent.relative_to(path) if path.is_dir() else Path()) for each in files)


def _files_under(root: Path, job: BatchJob, listing: Listing) -> Iterator[Path]:
    folders = [root]
    count = 0
    excluded = {os.path.realpath(each) for each in (job.output, job.output / REPORTS, job.references) if each}
    while folders:
        try:
            entries = visible_entries(folders.pop())
        except InputError as error:
            listing.unreadable.append(str(error))
            continue
        if (count := count + len(entries)) > MAX_FILES:
            raise InputError(f"{root} holds more than {MAX_FILES:,} files, the limit for a batch")
        yield from (entry for entry in entries if not entry.is_dir())
        folders += [each for each in entries[::-1] if is_own_folder(each) and os.path.realpath(each) not in excluded]


def _is_our_output(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) and report_path(folder, str(path.relative_to(folder)), "receipt").exists()


def _applies(rule: Rule, source: Path) -> bool:
    """Match a rule's pattern against the end of the source's path, folder by folder."""
    parts = Path(rule.match).parts
    return len(parts) <= len(source.parts) and all(map(matches, source.parts[::-1], parts[::-1]))


def _item(job: BatchJob, source: Path, subfolder: Path, own: list[Rule], references: list[Path]) -> Item:
    values: dict[str, object] = {}
    audit: dict[str, object] = {}
    template = DEFAULT_NAME
    reference = None
    check = None
    for rule in (job.defaults, *own):
        values = values | rule.options
        audit = audit | rule.audit
        template = rule.name or template
        reference = rule.reference or reference
        if rule.check is not None:
            check = (check or {}) | rule.check if isinstance(rule.check, dict) else None
    if check and "max_round_trip" in check and values.get("transfer") != "sdr":
        values["round_trip"] = True
    options = Options.checked(values)
    still = is_picture(source) and not is_pattern(source)
    suffixes = [f".{options.picture_format or 'png'}", *PICTURE_FORMATS] if still else suffixes_for(options.codec)
    stem = source.stem.partition("%")[0].rstrip("._- ") or source.parent.name if is_pattern(source) else source.stem
    name = Path("./" + template.format(folder=subfolder.as_posix(), stem=stem, name=source.name, ext=suffixes[0][1:]))
    if name.suffix.lower() not in suffixes + ([] if still else [".y4m"]):
        raise SettingError(f"its output {name} must end in {' or '.join(dict.fromkeys(suffixes))}")
    if reference is None and references:
        beside = [each for each in references if job.references and each.parent == job.references / subfolder]
        if len(candidates := beside or references) > 1:
            raise SettingError(f"its reference could be {candidates[0]} or {candidates[1]}")
        reference = candidates[0]
    if reference is None and audit.keys() & Thresholds.model_fields.keys():
        raise SettingError("it has audit thresholds, but no reference")
    return Item(source, job.output, name.as_posix(), options, reference, check, audit)


def _collisions(items: list[Item], input_files: list[Path]) -> Iterator[tuple[Path, str]]:
    named = {path for item in items for path in (item.reference, *item.options.files) if path}
    inputs = {folded(os.path.realpath(path)) for path in (*input_files, *named)}
    claimed: dict[str, Item] = {}
    for item in items:
        key = folded(os.path.realpath(item.output))
        if key in inputs:
            yield item.source, f"{item.source} would become {item.output}, one of the job's inputs; change the name"
        elif (first := claimed.setdefault(key, item)) is not item:
            yield item.source, f"{first.source} and {item.source} would both become {item.output}; change the name"
