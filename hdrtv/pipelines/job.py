"""What all the frames of one conversion share: the model, the engine, the baked tables and the notices."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

import numpy as np

from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import ColorSpec, Primaries, Transfer
from hdrtv.engines.base import Engine, FrameLight
from hdrtv.engines.select import Task, open_engine
from hdrtv.frames import FrameBatch, FrameFormat
from hdrtv.models.catalog import load_model
from hdrtv.models.steadying import Steadier
from hdrtv.models.table import Baked, Grade, bake
from hdrtv.pipelines.light import LightMeter
from hdrtv.pipelines.result import Progress
from hdrtv.pipelines.settings import Settings
from hdrtv.video.probe import VideoInfo

log = logging.getLogger("hdrtv")


class Job:
    def __init__(self, settings: Settings, on_progress: Callable[[Progress], None]) -> None:
        self.settings = settings
        self.on_progress = on_progress
        self.transfer = Transfer(settings.transfer)
        self.model = load_model(str(settings.model))
        self.on_converted: Callable[[VideoInfo, FrameBatch, FrameBatch, list[FrameLight]], None] | None = None
        self.notices: list[str] = []
        self.engine: Engine | None = None
        self._formats: tuple[FrameFormat, FrameFormat] | None = None
        self._baked: dict[tuple[ColorSpec, MasteringDisplay], Baked] = {}
        if self.model.sets_own_levels:
            self.notify(f"{self.model.name} sets its own levels: it ignores --white, and is limited to the display")
            self.settings = replace(settings, white=min(Settings.white, settings.peak))

    def close(self) -> None:
        if self.engine:
            self.engine.close()

    def interrupt(self) -> None:
        if self.engine:
            self.engine.interrupt()

    def notify(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)
            log.info(notice)

    def display_for(self, source: ColorSpec) -> MasteringDisplay:
        wide = self.settings.gamut == "bt2020" if self.settings.gamut else source.primaries is Primaries.BT2020
        return MasteringDisplay(Primaries.BT2020 if wide else Primaries.P3_D65, self.settings.peak)

    def prepare(self, source: FrameFormat, output: FrameFormat, frames: int | None, stills: bool = False) -> Engine:
        """Have an engine ready for these formats. `frames` is how many the whole job has."""
        source = replace(source, width=output.width, height=output.height)
        if self.engine and self._formats == (source, output):
            return self.engine
        first, name, device = self.engine is None, self.settings.engine, self.settings.device
        if name == "auto" and device is None and stills and self.model.network is None:
            name = "cpu"  # It finishes a picture long before a GPU engine could be built for its size.
        self.close()
        task = Task(self.model, source, output, self._bake(source.color, self.display_for(source.color)))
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
        info: VideoInfo,
        batch: FrameBatch,
        display: MasteringDisplay,
        meter: LightMeter,
        steadier: Steadier | None = None,
    ) -> FrameBatch:
        assert self.engine
        batch, fields = self.analyse(batch, steadier)
        converted, lights = self.engine.apply(batch, fields, self._bake(batch.format.color, display))
        meter.add(batch, lights)
        if self.on_converted:
            self.on_converted(info, batch, converted, lights)
        return converted

    def _bake(self, color: ColorSpec, display: MasteringDisplay) -> Baked:
        if (color, display) not in self._baked:
            grade = Grade(display, self.settings.white, self.settings.strength, self.transfer)
            self._baked[color, display] = bake(self.model, color, grade)
        return self._baked[color, display]
