"""What is measured of each frame as it is converted."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hdrtv.color.hdr10 import Hdr10Metadata, MasteringDisplay
from hdrtv.color.spec import Primaries
from hdrtv.frames import FrameBatch, FrameLight
from hdrtv.media.read.source import VideoInfo
from hdrtv.models.look import GUESS_DELTA_E, Look
from hdrtv.quality.light import LightMeter

_LOOK_SAMPLES = 64  # Along a frame's longer side.


class Tally:
    """`times` are in the source's time base, and each column has a number for each of them."""

    def __init__(self) -> None:
        self.meter = LightMeter()
        self.times = array("q")
        self.columns: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, batch: FrameBatch, lights: list[FrameLight], look: Look | None, cuts: Sequence[bool] = ()) -> None:
        format, columns = batch.format, self.columns
        self.meter.add(batch, lights)
        for frame, light, is_cut in zip(batch.frames, lights, cuts or [False] * len(lights), strict=True):
            self.times.append(frame.pts)
            columns["peak_nits"].append(light.peak_nits)
            columns["average_nits"].append(light.sum_nits / (format.width * format.height))
            if look:
                deviation = look.deviation_at(format.sampled_rgb(frame.planes, _LOOK_SAMPLES), format.color)
                columns["deviation"].append(deviation.mean())
                columns["guessed_share"].append((deviation > GUESS_DELTA_E).mean())
                columns["cut"].append(is_cut)

    def extend(self, later: "Tally") -> None:
        self.meter.merge(later.meter)
        self.times.extend(later.times)
        for name, column in later.columns.items():
            self.columns[name].extend(column)


class Converted(NamedTuple):
    """One finished video or picture: its source, its measurements, its display, and the label of its engine."""

    info: VideoInfo
    tally: Tally
    display: MasteringDisplay
    engine: str


def metadata_of(parts: Sequence[Converted]) -> Hdr10Metadata:
    """Metadata that holds for all the parts: the widest display and the highest light levels."""
    each = [part.tally.meter.metadata(part.display) for part in parts]
    display = max((part.display for part in parts), key=lambda display: display.primaries is Primaries.BT2020)
    return Hdr10Metadata(display, max(one.max_cll for one in each), max(one.max_fall for one in each))
