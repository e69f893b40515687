"""What is measured of each frame as it is converted."""

from array import array
from collections import defaultdict
from collections.abc import Sequence

from hdrtv.frames import FrameBatch, FrameLight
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
