"""The measurements of converted frames, from which come the metadata, the shot list and the report."""

from array import array
from collections import defaultdict

from hdrtv.engines.base import Outcome
from hdrtv.looks.down import DownMapping
from hdrtv.looks.look import GUESS_DELTA_E, Look
from hdrtv.metrics.light import LightMeter
from hdrtv.metrics.round_trip import ROUND_TRIP_COLUMNS, round_trip_errors
from hdrtv.metrics.spread import SPREAD_COLUMNS
from hdrtv.shots.finding.outlines import compact

NVDEC_COLUMN = "by_nvdec"  # 1 for a frame that came from NVDEC and stayed on the GPU.


class Tally:
    """Measurements of converted frames: their times in the source's time base, and a column for each measure."""

    def __init__(self) -> None:
        self.meter = LightMeter()
        self.times = array("q")
        self.outlines = bytearray()  # The frames' outlines end to end, if the engine was asked for them.
        self.columns: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def add_to_totals(self, outcome: Outcome) -> None:
        """Count a batch's frames and their light, and keep nothing for each."""
        for measures in outcome.measures:
            self.meter.add(outcome.source.format, measures.light, measures.bars)

    def add(self, outcome: Outcome, look: Look | None, way_back: DownMapping | None = None) -> None:
        """Add a batch's frames. With `way_back`, their round trip through that mapping is measured too."""
        format = outcome.source.format
        columns = self.columns
        self.add_to_totals(outcome)
        for frame, measures in zip(outcome.source.frames, outcome.measures, strict=True):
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
            if way_back and measures.source_grid is not None and measures.output_grid is not None:
                output = outcome.converted.format
                errors = round_trip_errors(measures.source_grid, format, measures.output_grid, output, way_back.to_sdr)
                for name, error in zip(ROUND_TRIP_COLUMNS, errors, strict=True):
                    columns[name].append(error)
            self.times.append(frame.pts)  # Last, so that another thread finds every column as long as this.

    def extend(self, later: "Tally") -> None:
        self.meter.merge(later.meter)
        self.times.extend(later.times)
        self.outlines += later.outlines
        for name, column in later.columns.items():
            self.columns[name].extend(column)
