"""What all the frames of one conversion share: the model, the engine, the baked tables and the notices."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Protocol

import numpy as np

from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import ColorSpec, Primaries, Transfer
from hdrtv.conversion.tally import Tally
from hdrtv.engines.base import Engine
from hdrtv.engines.select import Task, open_engine
from hdrtv.frames import FrameBatch, FrameFormat, hdr_picture_format
from hdrtv.media.read.source import VideoInfo
from hdrtv.models.catalog import Model, load_model
from hdrtv.models.smoothing import Steadier
from hdrtv.models.table import Baked, Grade, bake
from hdrtv.options import Settings
from hdrtv.progress import Progress
from hdrtv.threads import usable_cores

log = logging.getLogger("hdrtv")


class Observer(Protocol):
    """Hears of each video or picture before it is converted, and after."""

    def expect(self, output: FrameFormat) -> None: ...

    def add(self, info: VideoInfo, tally: Tally) -> None: ...


class Job:
    """`threads` is for the CPU engine and the encoder. `model` saves loading what the settings name."""

    def __init__(
        self,
        settings: Settings,
        on_progress: Callable[[Progress], None] = lambda progress: None,
        threads: int | None = None,
        model: Model | None = None,
    ) -> None:
        self.settings = settings
        self.threads = threads or usable_cores()
        self.transfer = Transfer(settings.transfer)
        self.model = model or load_model(settings.model, settings.look)
        self.engine: Engine | None = None
        self._formats: tuple[FrameFormat, FrameFormat] | None = None
        self._baked: dict[tuple[ColorSpec, MasteringDisplay], Baked] = {}
        self._interrupted = False
        self._for_stills: Job | None = None
        if self.model.sets_own_levels or self.model.look:
            self.settings = replace(settings, white=min(Settings.white, settings.peak))
        self.begin(on_progress)

    def begin(self, on_progress: Callable[[Progress], None]) -> None:
        """Ready for another source. The engine and the tables stay."""
        self.on_progress = on_progress
        self.observer: Observer | None = None
        self.notices: list[str] = []
        if self.model.sets_own_levels:
            self.notify(f"{self.model.name} sets its own levels: it ignores --white, and is limited to the display")
        elif self.model.look:
            self.notify("the look sets its own levels: it ignores --white, and is limited to the display")
            if (peak := self.model.look.facts.get("peak_nits", 0)) > 1.1 * self.settings.peak:
                self.notify(f"the look reaches {peak:.0f} nits; raise --peak to keep its highlights")

    def require_engine(self, kind: str) -> None:
        """From here on, use this kind of engine. One that is open stays, if it is of that kind."""
        self.settings = replace(self.settings, engine=kind)
        if self.engine and kind not in ("auto", self.engine.name):
            self._formats = None

    def close(self) -> None:
        if self.engine:
            self.engine.close()
        if self._for_stills:
            self._for_stills.close()

    def interrupt(self) -> None:
        if self.engine:
            self.engine.interrupt()
            self._interrupted = True

    def still(self, info: VideoInfo, batch: FrameBatch) -> tuple[FrameBatch, Tally]:
        """One frame as a picture, on an engine of its own."""
        job = self._for_stills = self._for_stills or Job(self.settings, threads=self.threads, model=self.model)
        job._baked, tally = self._baked, Tally()
        job.prepare(info.format, hdr_picture_format(info.format.width, info.format.height, self.transfer), 1, True)
        return job.convert(batch, self.display_for(info.format.color), tally), tally

    def notify(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)
            log.info(notice)

    def display_for(self, source: ColorSpec) -> MasteringDisplay:
        wide = source.primaries is Primaries.BT2020 or bool(self.model.look and self.model.look.facts.get("beyond_p3"))
        wide = self.settings.gamut == "bt2020" if self.settings.gamut else wide
        return MasteringDisplay(Primaries.BT2020 if wide else Primaries.P3_D65, self.settings.peak)

    def prepare(self, source: FrameFormat, output: FrameFormat, frames: int | None, stills: bool = False) -> Engine:
        """Have an engine ready for these formats. `frames` is how many the whole job has."""
        source = replace(source, width=output.width, height=output.height)
        if self.engine and self._formats == (source, output) and not self._interrupted:
            return self.engine
        first, name, device = self.engine is None, self.settings.engine, self.settings.device
        if name == "auto" and device is None and stills and self.model.network is None:
            name = "cpu"  # It finishes a picture long before a GPU engine could be built for its size.
        if self.engine:
            self.engine.close()
        self.engine, self._interrupted = None, False
        task = Task(self.model, source, output, self.bake(source.color, self.display_for(source.color)), self.threads)
        self.engine = open_engine(name, device, self.settings.precision == "fp16", task, self.notify)
        self._formats = source, output
        if first and (seconds := self.engine.slow_frame_seconds()):
            total = f", so about {timedelta(seconds=round(seconds * frames))} in all" if frames else ""
            log.warning(f"{self.model.name} takes about {seconds:.1f} s a frame on this CPU{total}")
        return self.engine

    def analyse(self, batch: FrameBatch, steadier: Steadier | None = None) -> tuple[FrameBatch, np.ndarray]:
        """The batch at the output's size, and its fields."""
        assert self.engine and self._formats
        batch = batch.padded(self._formats[1].width, self._formats[1].height)
        analyses = self.engine.analyse(batch)
        return batch, steadier(analyses) if steadier and self.model.fields else analyses

    def convert(
        self,
        batch: FrameBatch,
        display: MasteringDisplay,
        tally: Tally,
        steadier: Steadier | None = None,
        cuts: Sequence[bool] = (),
    ) -> FrameBatch:
        assert self.engine
        batch, fields = self.analyse(batch, steadier)
        converted, lights = self.engine.apply(batch, fields, self.bake(batch.format.color, display))
        tally.add(batch, lights, self.model.look, cuts)
        return converted

    def bake(self, color: ColorSpec, display: MasteringDisplay) -> Baked:
        if (color, display) not in self._baked:
            grade = Grade(display, self.settings.white, self.settings.strength, self.transfer)
            self._baked[color, display] = bake(self.model, color, grade)
        return self._baked[color, display]
