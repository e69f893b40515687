"""The result of a conversion, as its caller gets it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hdrtv.color.hdr10 import Hdr10Metadata, MasteringDisplay
from hdrtv.color.spec import Primaries, Transfer
from hdrtv.media.read.info import VideoInfo
from hdrtv.notices import Notice, notices_to_json
from hdrtv.reports.report import QualityReport
from hdrtv.shots.trims.timeline import Timeline
from hdrtv.tally import NVDEC_COLUMN, Tally

RESULT_VERSION = 1


class Converted(NamedTuple):
    """One finished video or picture: its source, measurements and display, its engine's label and its trims."""

    info: VideoInfo
    tally: Tally
    display: MasteringDisplay
    engine: str
    timeline: Timeline


def decoder_of(parts: Sequence[Converted]) -> str:
    used = {flag for part in parts for flag in part.tally.columns[NVDEC_COLUMN]}
    return " and ".join(name for flag, name in ((1, "nvdec"), (0, "cpu")) if flag in used) or "cpu"


def route_of(infos: Sequence[VideoInfo], output: Transfer) -> str:
    sources = dict.fromkeys(info.format.color.transfer.label for info in infos)
    return f"{' and '.join(sources)} to {output.label}"


def metadata_of(parts: Sequence[Converted], transfer: Transfer) -> Hdr10Metadata:
    """Give HDR10 metadata that holds for all the parts: the widest display and the highest light levels."""
    each = [part.tally.meter.metadata(part.display, transfer) for part in parts]
    display = max((part.display for part in parts), key=lambda display: display.primaries is Primaries.BT2020)
    return Hdr10Metadata(display, max(one.max_cll for one in each), max(one.max_fall for one in each))


@dataclass(frozen=True)
class ConvertResult:
    """The outcome of a conversion. Light levels are in nits, and SDR has none. Each notice has a `kind`."""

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
    mastering_peak: float | None
    notices: tuple[Notice, ...]
    report: QualityReport | None = None  # If a report or a reference was given.
    version: int = RESULT_VERSION
    decoder: str = "cpu"  # Or "nvdec", or "nvdec and cpu" if some frames needed the host.
    route: str = ""  # Such as "SDR to PQ" or "HLG to SDR".

    def to_dict(self) -> dict[str, Any]:
        """Give the values that --json prints and that a receipt stores. A report adds only its summary."""
        values = {name: value for name, value in vars(self).items() if name != "report"} | notices_to_json(self.notices)
        return values | ({"summary": self.report.summary} if self.report else {})
