"""What a conversion tells its caller, while it runs and when it is done."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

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
    notices: tuple[str, ...]
    report: "QualityReport | None" = None  # If a report or a reference was given.
    version: int = RESULT_VERSION
