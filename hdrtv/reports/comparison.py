"""The result of `hdrtv.compare`: candidates in their order, and how sure that order is."""

import csv
import io
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from hdrtv.metrics.scores import Scores
from hdrtv.reports.report import QualityReport, shown
from hdrtv.text import as_cell

_COLUMNS = ("delta_e_itp", "delta_e_itp_highlights", "ssim", "psnr", "flicker", "cvvdp")


@dataclass(frozen=True)
class Difference:
    """A mean score less that of the best candidate. It has no interval if there is only one picture."""

    value: float
    interval: tuple[float, float] | None

    @property
    def is_tie(self) -> bool:
        low, high = self.interval or (self.value, self.value)
        return low <= 0 <= high


@dataclass(frozen=True)
class Candidate:
    name: str
    rank: int  # Those that tie with the best all have 1.
    summary: Scores  # As an audit gives it.
    differences: dict[str, Difference]
    titles: dict[str, Scores]


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


@dataclass
class Comparison(QualityReport):
    """The candidates are best first. `summary` is the best one's, and `series` has each one's ranking score."""

    candidates: list[Candidate] = field(default_factory=list)

    @property
    def ranked_by(self) -> str:
        return str(self.facts["rank_by"])

    def ranking(self) -> Table:
        keys = [key for key in dict.fromkeys((self.ranked_by, *_COLUMNS)) if self.summary.get(key) is not None]
        names = [self.conventions[key][0] for key in keys]
        rows = []
        for each in self.candidates:
            scores = [shown(each.summary.get(key)) for key in keys]
            rows.append([str(each.rank), each.name, scores[0], *self._against_the_best(each), *scores[1:]])
        return Table(["Rank", "Candidate", names[0], "From the best", "95% interval", *names[1:]], rows)

    def _against_the_best(self, candidate: Candidate) -> tuple[str, str]:
        if candidate is self.candidates[0]:
            return "best", ""
        difference = candidate.differences.get(self.ranked_by)
        if not difference:
            return "", ""
        interval = " to ".join(map(_signed, difference.interval)) if difference.interval else "none"
        return _signed(difference.value) + (", a tie" if difference.is_tie else ""), interval

    def by_title(self) -> Table:
        titles = self.candidates[0].titles
        rows = [[name, *(shown(each.titles[name].get(self.ranked_by)) for each in self.candidates)] for name in titles]
        return Table(["Title", *(each.name for each in self.candidates)], rows)

    def to_dict(self) -> dict[str, object]:
        def of(candidate: Candidate) -> dict[str, object]:
            differences = {key: asdict(each) | {"is_tie": each.is_tie} for key, each in candidate.differences.items()}
            return asdict(candidate) | {"differences": differences}

        return super().to_dict() | {"candidates": list(map(of, self.candidates))}

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(["rank", "name", "difference", "interval_low", "interval_high", "is_tie", *self.summary])
        for each in self.candidates:
            difference = each.differences.get(self.ranked_by)
            against = [difference.value, *(difference.interval or (None, None))] if difference else [None] * 3
            numbers = [
                "" if value is None else f"{value:.7g}" for value in (*against, *map(each.summary.get, self.summary))
            ]
            writer.writerow([each.rank, as_cell(each.name), *numbers[:3], str(each.rank == 1).lower(), *numbers[3:]])
        return text.getvalue()


def _signed(value: float) -> str:
    return ("+" if value > 0 else "") + shown(value)
