"""A report, whether of an audit, a check or a conversion, and its JSON and CSV forms."""

import csv
import io
import json
import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

from hdrtv.notices import Notice, notices_to_json
from hdrtv.reports.privacy import folders_in, without_folders
from hdrtv.text import as_cell, printable

FORMAT = "hdrtv-report"
FORMAT_VERSION = 1

Status = Literal["pass", "untested", "warn", "fail"]
WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "untested", "pass")
_FREE_TEXT_FACTS = {"title", "tracks", "shot_list"}  # Facts that are texts, and never paths.
Item = TypeVar("Item")


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    detail: str
    at: str | None = None  # A timecode, or a picture's name.


@dataclass(frozen=True)
class FileReport:
    """What a folder's report holds of one of its files. `in_short` describes it if nothing is wrong."""

    name: str
    summary: dict[str, float | None]
    findings: list[Finding]
    facts: Mapping[str, object]
    in_short: str = ""

    @classmethod
    def of_error(cls, name: str, error: Exception) -> "FileReport":
        return cls(name, {}, [Finding("Reading", "fail", str(error))], {})

    @property
    def finding(self) -> Finding:
        """The file as one finding of its folder."""
        verdict = _worst(self.findings)
        faults = [each for each in self.findings if each.status == verdict and verdict in ("fail", "warn")]
        detail = "; ".join(f"{each.name}: {each.detail}" for each in faults)
        return Finding(self.name, verdict, detail or self.in_short, faults[0].at if faults else None)


def _worst(findings: Iterable[Finding]) -> Status:
    return min((finding.status for finding in findings), key=WORST_FIRST.index, default="untested")


class Panels(Mapping[str, bytes]):
    """Labelled JPEG pictures, which are drawn only if a page shows them."""

    def __init__(self, draw: Callable[[], dict[str, bytes]]) -> None:
        self._drawn = cache(draw)

    def __getitem__(self, label: str) -> bytes:
        return self._drawn()[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._drawn())

    def __len__(self) -> int:
        return len(self._drawn())

    def __reduce__(self) -> tuple[type, tuple[dict[str, bytes]]]:
        return dict, (self._drawn(),)


class Shot(NamedTuple):
    """One frame worth looking at, as labelled JPEG pictures."""

    at: str
    caption: str
    panels: Mapping[str, bytes]


class Series:
    """Numbers for each frame, held compactly. A missing one is NaN."""

    def __init__(self) -> None:
        self.frames = array("q")
        self.labels: list[str] = []
        self.columns: dict[str, array[float]] = {}

    def add(self, frame: int, label: str, values: Mapping[str, float | None]) -> None:
        for name in values:
            if name not in self.columns:
                self.columns[name] = array("d", [math.nan]) * len(self.frames)
        for name, column in self.columns.items():
            column.append(math.nan if (value := values.get(name)) is None else value)
        self.frames.append(frame)
        self.labels.append(label)

    def extend(self, later: "Series", frames_before: int, prefix: str) -> None:
        """Add another title's frames, numbered on from `frames_before`, with a prefix to their labels."""
        for frame, label, *values in zip(later.frames, later.labels, *later.columns.values(), strict=True):
            self.add(frames_before + frame, prefix + label, dict(zip(later.columns, values, strict=True)))

    def fill(self, name: str, value: float) -> None:
        self.columns[name] = array("d", [value]) * len(self.frames)

    def mean(self, name: str) -> float | None:
        values = [value for value in self.columns[name] if not math.isnan(value)]
        return math.fsum(values) / len(values) if values else None


class Highest(Generic[Item]):
    """The few items with the highest scores, no two closer than `spacing` frames."""

    def __init__(self, count: int, spacing: int = 1) -> None:
        self._count = count
        self._spacing = spacing
        self._kept: list[tuple[float, int, Item]] = []

    def add(self, score: float, frame: int, item: Item) -> None:
        near = [kept for kept in self._kept if frame - kept[1] < self._spacing]
        if all(score > kept[0] for kept in near):
            others = [kept for kept in self._kept if frame - kept[1] >= self._spacing]
            self._kept = sorted([*others, (score, frame, item)], key=lambda kept: -kept[0])[: self._count]

    def items(self) -> list[Item]:
        return [item for _, _, item in self._kept]


@dataclass
class QualityReport:
    """The findings and measurements of an audit, a check or a conversion.

    `facts` holds all that is needed to repeat the job. `conventions` gives each summary key's name and definition.
    """

    kind: str
    subject: str
    facts: dict[str, Any]
    summary: dict[str, float | None]
    conventions: dict[str, tuple[str, str]]
    findings: list[Finding]
    notices: list[Notice]
    series: Series = field(repr=False)
    shots: list[Shot] = field(repr=False)
    files: list[FileReport] = field(default_factory=list, repr=False)  # Those of a folder.

    @property
    def verdict(self) -> Status:
        """The worst of the findings. So it is "pass" only if something was tested, and nothing was left untested."""
        return _worst(self.findings)

    @property
    def tested(self) -> list[str]:
        """The names of the findings that the verdict rests on."""
        return list(dict.fromkeys(finding.name for finding in self.findings if finding.status != "untested"))

    def for_others(self) -> Self:
        """A copy in which files go by their names alone, and not by this machine's absolute paths."""
        folders = folders_in([self.subject, {key: self.facts[key] for key in self.facts.keys() - _FREE_TEXT_FACTS}])

        def private(findings: list[Finding]) -> list[Finding]:
            return [replace(each, detail=without_folders(each.detail, folders)) for each in findings]

        return replace(
            self,
            subject=without_folders(self.subject, folders),
            facts=without_folders(self.facts, folders),
            findings=private(self.findings),
            notices=[Notice(each.kind, without_folders(each.detail, folders)) for each in self.notices],
            files=[
                replace(each, findings=private(each.findings), facts=without_folders(each.facts, folders))
                for each in self.files
            ],
        )

    def to_dict(self) -> dict[str, object]:
        report = self.for_others()
        files = [
            {"name": each.name, "verdict": each.finding.status, "summary": each.summary, "facts": each.facts}
            | {"findings": list(map(asdict, each.findings))}
            for each in report.files
        ]
        return {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "kind": self.kind,
            "verdict": self.verdict,
            "tested": self.tested,
            "summary": self.summary,
            "findings": [asdict(finding) for finding in report.findings],
            "facts": report.facts,
            **({"files": files} if files else {}),
            **notices_to_json(report.notices),
            "shots": [{"at": shot.at, "caption": shot.caption} for shot in self.shots],
            "conventions": {key: self.conventions[key][1] for key in self.summary},
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, default=str)

    def to_csv(self) -> str:
        text = io.StringIO()
        series = self.series
        writer = csv.writer(text)
        writer.writerow(["frame", "at", *series.columns])
        for frame, label, *values in zip(series.frames, series.labels, *series.columns.values(), strict=True):
            writer.writerow([frame, as_cell(label), *("" if math.isnan(value) else f"{value:.7g}" for value in values)])
        return text.getvalue()


def shown(value: object) -> str:
    """Format a summary's number, or a fact, for people to read."""
    if isinstance(value, float):
        return f"{value:.4f}" if 0 < abs(value) < 1 else f"{value:.2f}".removesuffix(".00")
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {shown(each)}" for key, each in value.items() if each not in (None, "", (), [], False))
    return "none" if value is None else printable(str(value))
