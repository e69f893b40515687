"""A report, whether of an audit, a check or a conversion, and its JSON and CSV forms."""

import csv
import io
import json
import math
from array import array
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Generic, Literal, NamedTuple, TypeVar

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


class Shot(NamedTuple):
    """One frame worth looking at, as labelled JPEG pictures."""

    at: str
    caption: str
    panels: dict[str, bytes]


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

    @property
    def verdict(self) -> Status:
        """The worst of the findings. So it is "pass" only if something was tested, and nothing was left untested."""
        return min((finding.status for finding in self.findings), key=WORST_FIRST.index, default="untested")

    @property
    def tested(self) -> list[str]:
        """The names of the findings that the verdict rests on."""
        return list(dict.fromkeys(finding.name for finding in self.findings if finding.status != "untested"))

    def for_others(self) -> "QualityReport":
        """A copy in which files go by their names alone, and not by this machine's absolute paths."""
        folders = folders_in([self.subject, {key: self.facts[key] for key in self.facts.keys() - _FREE_TEXT_FACTS}])
        return replace(
            self,
            subject=without_folders(self.subject, folders),
            facts=without_folders(self.facts, folders),
            findings=[replace(each, detail=without_folders(each.detail, folders)) for each in self.findings],
            notices=[Notice(each.kind, without_folders(each.detail, folders)) for each in self.notices],
        )

    def to_json(self) -> str:
        report = self.for_others()
        return json.dumps(
            {
                "format": FORMAT,
                "version": FORMAT_VERSION,
                "kind": self.kind,
                "verdict": self.verdict,
                "tested": self.tested,
                "summary": self.summary,
                "findings": [asdict(finding) for finding in report.findings],
                "facts": report.facts,
                **notices_to_json(report.notices),
                "shots": [{"at": shot.at, "caption": shot.caption} for shot in self.shots],
                "conventions": {key: self.conventions[key][1] for key in self.summary},
            },
            indent=2,
            default=str,
        )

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
