"""What is measured of each frame during a conversion, and the result that the caller gets."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hdrtv.analysis.analyser import Analysis
from hdrtv.color.hdr10 import Hdr10Metadata, MasteringDisplay
from hdrtv.color.spec import Primaries
from hdrtv.frames import FrameBatch, FrameLight
from hdrtv.media.read.info import VideoInfo
from hdrtv.models.look import GUESS_DELTA_E, Look
from hdrtv.notices import Notice, notices_to_json
from hdrtv.quality.cuts import CHANGE_COLUMNS
from hdrtv.quality.light import LightMeter
from hdrtv.quality.report import QualityReport
from hdrtv.trims.timeline import Timeline

_LOOK_SAMPLES = 64  # Along a frame's longer side.

RESULT_VERSION = 1


class Tally:
    """Measurements of converted frames: their times in the source's time base, and a column for each measure."""

    def __init__(self) -> None:
        self.meter = LightMeter()
        self.times = array("q")
        self.columns: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(
        self,
        batch: FrameBatch,
        lights: list[FrameLight],
        analyses: list[Analysis],
        look: Look | None,
        changes: Sequence[Sequence[float]] = (),
    ) -> None:
        format, columns = batch.format, self.columns
        self.meter.add(batch, lights)
        for name, column in zip(CHANGE_COLUMNS, zip(*changes, strict=True), strict=False):
            columns[name].extend(column)
        for frame, light, found in zip(batch.frames, lights, analyses, strict=True):
            columns["peak_nits"].append(light.peak_nits)
            columns["average_nits"].append(light.sum_nits / (format.width * format.height))
            columns["graphics_share"].append(0 if found.graphics is None else float(found.graphics.mean()))
            columns["held_back"].append(found.held_back)
            if look:
                deviation = look.deviation_at(format.sampled_rgb(frame.planes, _LOOK_SAMPLES), format.color)
                columns["deviation"].append(deviation.mean())
                columns["guessed_share"].append((deviation > GUESS_DELTA_E).mean())
            self.times.append(frame.pts)  # Last, so that another thread finds every column as long as this.

    def add_measures(self, frames: Iterable[Mapping[str, float]]) -> None:
        """More columns, for the frames that `add` is given next."""
        for values in frames:
            for name, value in values.items():
                self.columns[name].append(value)

    def extend(self, later: "Tally") -> None:
        self.meter.merge(later.meter)
        self.times.extend(later.times)
        for name, column in later.columns.items():
            self.columns[name].extend(column)


class Converted(NamedTuple):
    """One finished video or picture: its source, measurements and display, its engine's label and its trims."""

    info: VideoInfo
    tally: Tally
    display: MasteringDisplay
    engine: str
    timeline: Timeline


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

    def to_dict(self) -> dict[str, Any]:
        """The values that --json prints and that a receipt stores. Of a report, they hold only the summary."""
        values = {name: value for name, value in vars(self).items() if name != "report"} | notices_to_json(self.notices)
        return values | ({"summary": self.report.summary} if self.report else {})
