"""What a conversion tells its caller, while it runs and when it is done."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hdrtv.notices import Notice, notices_to_json

if TYPE_CHECKING:
    from hdrtv.quality.report import QualityReport

RESULT_VERSION = 1


@dataclass(frozen=True)
class ConvertResult:
    """Light levels are in nits, and HLG has none. `notices` lists all that was assumed, changed or left out."""

    source: str
    output: str
    model: str
    engine: str
    frames: int
    seconds: float
    transfer: str
    max_cll: int | None
    max_fall: int | None
    mastering_primaries: str
    mastering_peak: float
    notices: tuple[Notice, ...]
    report: "QualityReport | None" = None  # If a report or a reference was given.
    version: int = RESULT_VERSION

    def to_dict(self) -> dict[str, Any]:
        """The values that --json prints and that a receipt stores. Of a report, they hold only the summary."""
        values = {name: value for name, value in vars(self).items() if name != "report"} | notices_to_json(self.notices)
        return values | ({"summary": self.report.summary} if self.report else {})
