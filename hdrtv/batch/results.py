"""The results and the progress that a batch reports to its caller. This module loads nothing heavy."""

import json
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hdrtv.notices import Notice, NoticeKind, notices_to_json

FORMAT = "hdrtv-batch"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class FileResult:
    """One file's outcome. `skipped` means that it was finished already. `verdict` is from its check and audit.

    `reports` are by kind, as paths from the folder of reports. A dry run gives `planned`, with `chunks` and `bytes`.
    """

    source: str
    output: str
    status: Literal["converted", "skipped", "failed", "unfinished", "planned"]
    error: str | None = None
    verdict: str | None = None
    faults: tuple[str, ...] = ()
    frames: int | None = None
    seconds: float | None = None
    max_cll: int | None = None
    max_fall: int | None = None
    scores: dict[str, float | None] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    reports: dict[str, str] = field(default_factory=dict)
    chunks: int | None = None
    bytes: int | None = None
    warnings: tuple[str, ...] = ()  # The reasons for a verdict of "warn".
    route: str | None = None  # Such as "SDR to HLG".

    @property
    def outline(self) -> str:
        """The error, or else the faults and the main figures, as one line."""
        facts = [*self.faults, *self.warnings]
        if self.frames:
            facts.append(f"{self.frames} frame{'s' * (self.frames != 1)}")
        if self.route:
            facts.append(self.route)
        if self.max_cll:
            facts.append(f"MaxCLL {self.max_cll}, MaxFALL {self.max_fall}")
        if self.scores:
            facts.append(f"Delta E ITP {self.scores['delta_e_itp']:.2f}")
        return self.error or "; ".join(facts + [each for each in self.notices if each.kind is NoticeKind.DAMAGE])


class FileProgress(NamedTuple):
    name: str
    stage: str
    frames_done: int
    frames_expected: int | None


class BatchProgress(NamedTuple):
    files_done: int
    files: int
    active: tuple[FileProgress, ...]
    just_ended: FileResult | None = None


@dataclass(frozen=True)
class BatchResult:
    """A batch's outcome. `problems` are faults of the job as a whole. `summary` is the path of the HTML page."""

    files: tuple[FileResult, ...]
    seconds: float = 0.0
    problems: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    summary: str | None = None
    free_bytes: int | None = None

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(each.status for each in self.files))

    @property
    def failed(self) -> bool:
        return bool(self.problems) or any(each.status in ("failed", "unfinished") for each in self.files)

    @property
    def verdict(self) -> str:
        """The verdict is "pass" only if every file passed a check or a threshold; "untested" if some had neither."""
        verdicts = {each.verdict for each in self.files}
        if self.failed or "fail" in verdicts:
            return "fail"
        return "warn" if "warn" in verdicts else "pass" if verdicts == {"pass"} else "untested"

    @property
    def mean_scores(self) -> dict[str, float]:
        """The mean of each score over the audited files. Each file counts once, whatever its length."""
        columns: dict[str, list[float]] = {}
        for name, value in (score for each in self.files for score in each.scores.items()):
            columns.setdefault(name, []).extend([] if value is None else [value])
        return {name: math.fsum(values) / len(values) for name, values in columns.items() if values}

    def to_json(self) -> str:
        head = {"format": FORMAT, "version": FORMAT_VERSION, "verdict": self.verdict, "counts": self.counts}
        files = [vars(each) | notices_to_json(each.notices) for each in self.files]
        body = vars(self) | {"files": files} | notices_to_json(self.notices)
        return json.dumps(head | {"mean_scores": self.mean_scores} | body, indent=2)
