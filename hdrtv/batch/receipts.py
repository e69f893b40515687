"""Receipts record what each output was made from, so that a later run can tell it from a stale or a foreign file."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, Strict

from hdrtv.batch.items import Item, files_of
from hdrtv.errors import InputError, OutputError
from hdrtv.files.staging import write_whole
from hdrtv.files.stamps import stamp
from hdrtv.media.syntax.matroska import unfinished_header_bytes
from hdrtv.metrics.scores import CONVENTIONS
from hdrtv.notices import notices_from_json
from hdrtv.options import Options, Thresholds
from hdrtv.reports.report import Status
from hdrtv.shots.trims.timeline import trims_digest

FORMAT = "hdrtv-receipt"
FORMAT_VERSION = 1
# These options change how a file is made, but not what it is. The model and the LUTs count by their content.
_INCIDENTAL = (
    "engine", "device", "precision", "decoder", "trust_source", "overwrite", "chunk_seconds", "model", "look", "title",
    "down_lut", "keep_chunks",
)  # fmt: skip


_OUTGROWN = "was made from the start of its source, which has since grown"
_BLOCK_BYTES = 4 << 20

Beginning = tuple[int, int, str]  # Two offsets, and the SHA-256 of the bytes between them.


class _ValidatedFields(BaseModel, strict=True, defer_build=True):
    source: Annotated[list[str], Field(min_length=2, max_length=2)]
    output: Annotated[list[str], Field(min_length=2, max_length=2)]
    frames: int
    max_cll: int | None
    max_fall: int | None
    notices: list[str]
    route: str | None = None
    round_trip: float | None = None
    verdict: Status | None = None
    faults: list[str] = []
    warnings: list[str] = []
    scores: dict[str, float | None] = {}
    beginning: Annotated[Beginning, Strict(False)] | None = None


@dataclass
class Receipt:
    """The record of one output.

    `source` and `output` are each a stamp and a SHA-256. `criteria` are the limits and the reference that `judgement`
    was reached with.
    """

    source: list[str]
    output: list[str]
    model: str
    settings: dict[str, object]
    result: dict[str, Any]
    criteria: Any = None
    judgement: dict[str, Any] = field(default_factory=dict)
    beginning: Beginning | None = None  # The source as it was, should it turn out to have been unfinished.
    round_trip: float | None = None  # That of the worst shot, if it was measured.

    def write(self, item: Item) -> None:
        text = json.dumps({"format": FORMAT, "version": FORMAT_VERSION} | asdict(self), indent=2)
        write_whole(item.report("receipt"), text.encode(), overwrite=True)


def identify(path: Path) -> list[str]:
    """Give the stamp and the SHA-256 of a file or a picture sequence."""
    file_stamp = stamp(files_of(path))
    digest = hashlib.sha256()
    for each in files_of(path):
        try:
            with each.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        except OSError as error:
            raise InputError(f"cannot read {each}: {error.strerror}") from error
    return [file_stamp, digest.hexdigest()]


def beginning_of(path: Path, digest: str) -> Beginning:
    """Identify the bytes that would stay the same if a source were still being written.

    `digest` is the SHA-256 of the whole source.
    """
    size = sum(each.stat().st_size for each in files_of(path))
    start = 0
    if path.is_file():
        with path.open("rb") as file:
            start = unfinished_header_bytes(file)
    return start, size, _digest_between(path, start, size) if start else digest


def _digest_between(path: Path, start: int, stop: int) -> str:
    digest = hashlib.sha256()
    left = stop - start
    for each in files_of(path):
        with each.open("rb") as file:
            file.seek(start)
            while block := file.read(max(0, min(left, _BLOCK_BYTES))):
                digest.update(block)
                left -= len(block)
    return digest.hexdigest()


def non_default_options(options: Options) -> dict[str, object]:
    """Give the options that differ from their defaults, so that a later release's new option changes no receipt."""
    values, usual = (dict(each) | {"drop": each.dropped} for each in (options, Options()))
    changed = {key: value for key, value in values.items() if key not in _INCIDENTAL and value != usual[key]}
    changed |= {"trims": trims_digest(Path(options.trims))} if options.trims else {}
    return json.loads(json.dumps(changed, default=str))


def finished_or_replaceable(item: Item, model_digest: str, clears_the_way: bool = False) -> Receipt | None:
    """Give the receipt of a finished output, or None if one may be written. Any other file in its place is refused.

    With `clears_the_way`, an output of only the start of its source is deleted, so that nobody takes it for the whole.
    """
    found = receipt_or_reason(item, model_digest) if item.written.is_file() else None
    if found == _OUTGROWN:
        if clears_the_way:
            item.written.unlink()
    elif isinstance(found, str) and item.output.exists() and not item.options.overwrite:
        raise OutputError(f"{item.output} {found}; pass --overwrite to replace it")
    return found if isinstance(found, Receipt) else None


def _read(path: Path) -> Receipt:
    stored = json.loads(path.read_bytes())
    receipt = Receipt(**{each.name: stored[each.name] for each in fields(Receipt) if each.name in stored})
    # _ValidatedFields has every value that is read from a receipt later.
    _ValidatedFields.model_validate(
        stored | receipt.result | receipt.judgement | {key: stored[key] for key in ("source", "output")}
    )
    notices_from_json(receipt.result)
    if receipt.judgement.get("verdict") == "pass" and _sets_no_limit(receipt.criteria):  # As stored before 0.6.0.
        receipt.judgement["verdict"] = "untested"
    if (scores := receipt.judgement.get("scores")) and not (
        scores["delta_e_itp"] >= 0 and scores.keys() <= CONVENTIONS.keys()
    ):
        raise ValueError(scores)
    return receipt


def _sets_no_limit(criteria: Any) -> bool:
    check, audit, _ = criteria
    return check is None and not Thresholds.model_fields.keys() & audit


def receipt_or_reason(item: Item, model_digest: str) -> Receipt | str:
    """Give the receipt if the existing output is what this item would make, or else the reason that it is not."""
    try:
        receipt = _read(item.report("receipt"))
    except FileNotFoundError:
        return "already exists"
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return f"already exists, and {item.report('receipt')} cannot be read"
    if (receipt.model, receipt.settings) != (model_digest, non_default_options(item.options)):
        return "was made with other settings or weights"
    if not _is_unchanged(item.written, receipt.output):
        return "has changed since it was made"
    if _is_unchanged(item.source, receipt.source):
        return receipt
    if receipt.beginning and _digest_between(item.source, *receipt.beginning[:2]) == receipt.beginning[2]:
        return _OUTGROWN
    return "was made from another version of its source"


def _is_unchanged(path: Path, known: list[str]) -> bool:
    """Say whether a file has the `known` content. If only its stamp differs, as after a copy, update `known`."""
    if stamp(files_of(path)) != known[0]:
        if (now := identify(path))[1] != known[1]:
            return False
        known[:] = now
    return True
