"""Receipts record what each output was made from, so that a later run can tell it from a stale or a foreign file."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from hdrtv.batch.items import Item, files_of
from hdrtv.errors import InputError, OutputError
from hdrtv.files.staging import write_whole
from hdrtv.files.stamps import stamp
from hdrtv.notices import notices_from_json
from hdrtv.options import Options
from hdrtv.quality.scores import CONVENTIONS
from hdrtv.trims.timeline import trims_digest

FORMAT = "hdrtv-receipt"
FORMAT_VERSION = 1
# These change how a file is made, but not what it is. The model and the look count by their content.
_INCIDENTAL = (
    "engine", "device", "precision", "decoder", "trust_source", "overwrite", "chunk_seconds", "model", "look", "title",
    "keep_chunks",
)  # fmt: skip


class _Stored(BaseModel, strict=True, defer_build=True):
    source: Annotated[list[str], Field(min_length=2, max_length=2)]
    output: Annotated[list[str], Field(min_length=2, max_length=2)]
    frames: int
    max_cll: int | None
    max_fall: int | None
    notices: list[str]
    verdict: Literal["pass", "warn", "fail"] | None = None
    faults: list[str] = []
    warnings: list[str] = []
    scores: dict[str, float | None] = {}


@dataclass
class Receipt:
    """One output's record. `source` and `output` are each a stamp and a SHA-256. `criteria` led to `judgement`."""

    source: list[str]
    output: list[str]
    model: str
    settings: dict[str, Any]
    result: dict[str, Any]
    criteria: Any = None
    judgement: dict[str, Any] = field(default_factory=dict)

    def write(self, item: Item) -> None:
        text = json.dumps({"format": FORMAT, "version": FORMAT_VERSION} | asdict(self), indent=2)
        write_whole(item.report("receipt"), text.encode(), overwrite=True)


def identify(path: Path) -> list[str]:
    quick, digest = stamp(files_of(path)), hashlib.sha256()
    for each in files_of(path):
        try:
            with each.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        except OSError as error:
            raise InputError(f"cannot read {each}: {error.strerror}") from error
    return [quick, digest.hexdigest()]


def chosen(options: Options) -> dict[str, Any]:
    """Give the options that differ from their defaults, so that a later release's new option changes no receipt."""
    values, usual = (dict(each) | {"drop": each.dropped} for each in (options, Options()))
    changed = {key: value for key, value in values.items() if key not in _INCIDENTAL and value != usual[key]}
    changed |= {"trims": trims_digest(Path(options.trims))} if options.trims else {}
    return json.loads(json.dumps(changed, default=str))


def finished_or_replaceable(item: Item, model_digest: str) -> Receipt | None:
    """Give the receipt of a finished output, or None if one may be written. Any other file in its place is refused."""
    found = finished(item, model_digest) if item.written.is_file() else None
    if isinstance(found, str) and item.output.exists() and not item.options.overwrite:
        raise OutputError(f"{item.output} {found}; pass --overwrite to replace it")
    return found if isinstance(found, Receipt) else None


def _read(path: Path) -> Receipt:
    stored = json.loads(path.read_bytes())
    receipt = Receipt(**{each.name: stored[each.name] for each in fields(Receipt)})
    # These are all that is read from it later.
    _Stored.model_validate(
        stored | receipt.result | receipt.judgement | {key: stored[key] for key in ("source", "output")}
    )
    notices_from_json(receipt.result)
    if (scores := receipt.judgement.get("scores")) and not (
        scores["delta_e_itp"] >= 0 and scores.keys() <= CONVENTIONS.keys()
    ):
        raise ValueError(scores)
    return receipt


def finished(item: Item, model_digest: str) -> Receipt | str:
    """Give the receipt if the existing output is what this item would make, or else the reason that it is not."""
    try:
        receipt = _read(item.report("receipt"))
    except FileNotFoundError:
        return "already exists"
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return f"already exists, and {item.report('receipt')} cannot be read"
    if (receipt.model, receipt.settings) != (model_digest, chosen(item.options)):
        return "was made with other settings or weights"
    for path, known, reason in (
        (item.source, receipt.source, "was made from another version of its source"),
        (item.written, receipt.output, "has changed since it was made"),
    ):
        if stamp(files_of(path)) != known[0]:  # Copying a file changes its stamp, but not its content.
            if (now := identify(path))[1] != known[1]:
                return reason
            known[:] = now
    return receipt
