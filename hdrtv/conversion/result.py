"""What is measured of each frame during a conversion, and the result that the caller gets."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hdrtv.color.hdr10 import Hdr10Metadata, MasteringDisplay
from hdrtv.color.spec import Primaries
from hdrtv.engines.base import Outcome
from hdrtv.media.read.info import VideoInfo
from hdrtv.models.look import GUESS_DELTA_E, Look
from hdrtv.notices import Notice, notices_to_json
from hdrtv.quality.light import LightMeter
from hdrtv.quality.outlines import compact
from hdrtv.quality.report import QualityReport
from hdrtv.quality.scenes import SPREAD_COLUMNS
from hdrtv.trims.timeline import Timeline

RESULT_VERSION = 1
NVDEC_COLUMN = "by_nvdec"  # 1 for a frame that came from NVDEC and stayed on the GPU.


class Tally:
    """Measurements of converted frames: their times in the source's time base, and a column for each measure."""

    def __init__(self) -> None:
        self.meter = LightMeter()
        self.times = array("q")
        self.outlines = bytearray()  # Each frame's, one after another, if the engine was asked for them.
        self.columns: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, outcome: Outcome, look: Look | None) -> None:
        format, columns = outcome.source.format, self.columns
        for frame, measures in zip(outcome.source.frames, outcome.measures, strict=True):
            self.meter.add(format, measures.light, measures.bars)
            columns["peak_nits"].append(measures.light.peak_nits)
            columns["average_nits"].append(measures.light.sum_nits / (format.width * format.height))
            columns["graphics_share"].append(measures.graphics_share)
            columns["held_back"].append(measures.held_back)
            columns[NVDEC_COLUMN].append(frame.surface is not None)
            if measures.outline is not None:
                self.outlines += compact(measures.outline, format)
            if measures.spread is not None:
                for name, value in zip(SPREAD_COLUMNS, measures.spread.tolist(), strict=True):
                    columns[name].append(value)
            if look and measures.source_grid is not None:
                deviation = look.deviation_at(format.rgb_of(measures.source_grid.T), format.color)
                columns["deviation"].append(deviation.mean())
                columns["guessed_share"].append((deviation > GUESS_DELTA_E).mean())
            self.times.append(frame.pts)  # Last, so that another thread finds every column as long as this.

    def extend(self, later: "Tally") -> None:
        self.meter.merge(later.meter)
        self.times.extend(later.times)
        self.outlines += later.outlines
        for name, column in later.columns.items():
            self.columns[name].extend(column)


class Converted(NamedTuple):
    """One finished video or picture: its source, measurements and display, its engine's label and its trims."""

    info: VideoInfo
    tally: Tally
    display: MasteringDisplay
    engine: str
    timeline: Timeline


def decoder_of(parts: Sequence[Converted]) -> str:
    used = {flag for part in parts for flag in part.tally.columns[NVDEC_COLUMN]}
    return " and ".join(name for flag, name in ((1, "nvdec"), (0, "cpu")) if flag in used)


def metadata_of(parts: Sequence[Converted]) -> Hdr10Metadata:
    """Metadata that holds for all the parts: the widest display and the highest light levels."""
    each = [part.tally.meter.metadata(part.display) for part in parts]
    display = max((part.display for part in parts), key=lambda display: display.primaries is Primaries.BT2020)
    return Hdr10Metadata(display, max(one.max_cll for one in each), max(one.max_fall for one in each))


@dataclass(frozen=True)
class ConvertResult:
    """The outcome of a conversion. Light levels are in nits, and HLG has none. Each notice has a `kind`."""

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
    report: QualityReport | None = None  # If a report or a reference was given.
    version: int = RESULT_VERSION
    decoder: str = "cpu"  # Or "nvdec", or "nvdec and cpu" if some frames needed the host.

    def to_dict(self) -> dict[str, Any]:
        """The values that --json prints and that a receipt stores. Of a report, they hold only the summary."""
        values = {name: value for name, value in vars(self).items() if name != "report"} | notices_to_json(self.notices)
        return values | ({"summary": self.report.summary} if self.report else {})
