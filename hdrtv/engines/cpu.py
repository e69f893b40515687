"""The CPU engine: ONNX Runtime runs the stored networks, and compiled kernels do all the rest."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hdrtv.analysis.grading import Graded
from hdrtv.analysis.maps import Analyser, Analysis, Maps
from hdrtv.analysis.measures import Bars, Measures, bars_of, checksum_of, grid_of, outline_of, spread_of
from hdrtv.compiled.overshoot import limit_luma, needs_limit
from hdrtv.compiled.rows import f32, peak_in_nits, to_read, to_write
from hdrtv.engines.base import Engine, Memory, Outcome, Pending, Task
from hdrtv.engines.chroma import lean_map
from hdrtv.engines.full_size import TiledNetwork
from hdrtv.engines.kernels import NOTHING_MADE, Table, convert_rows
from hdrtv.engines.lifting import NO_LIFT, Lift
from hdrtv.frames import Frame, FrameBatch, FrameFormat, FrameLight
from hdrtv.models.table import Baked
from hdrtv.threads import usable_cores

MIN_STRIPE_ROWS = 64
MAX_BATCH_FRAMES = 16
PIXELS_PER_THREAD = 1920 * 1088
_NO_LEAN = np.zeros((1, 1), np.float32)


class _State(NamedTuple):
    made_for: tuple[object, ...]
    analyser: Analyser | None
    bars: Bars = ()


def _for_the_kernel(baked: Baked) -> Table:
    nodes = baked.nodes
    is_sdr = not baked.grade.transfer.is_hdr
    return Table(baked.table, f32(nodes.white), nodes.is_even, f32(baked.ceiling), f32(baked.super_white_lead), is_sdr)


class CpuEngine(Engine):
    """The engine that needs no PyTorch.

    It analyses a batch in `begin` and converts it when it is finished, so that successive batches overlap.
    """

    kind = "cpu"
    label = "cpu"
    interrupted = False

    def __init__(self, task: Task) -> None:
        model = task.model
        self.task = task
        output = replace(task.output, p010=False)  # PyAV repacks the three planes for NVENC.
        self._output = output
        self._layout = model.lift.layout(task.source) if model.lift else None
        self._threads = task.threads or usable_cores()
        self._analysis_pool = ThreadPoolExecutor(self._threads, thread_name_prefix="hdrtv-analyse")
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="hdrtv-kernel")
        self._network = TiledNetwork(model, output, self._threads) if model.network else None
        pixels = min(self._threads, 8) * PIXELS_PER_THREAD
        most = 1 if self._network else MAX_BATCH_FRAMES
        self.batch_size = max(1, min(most, pixels // (output.width * output.height)))

    def begin(self, batch: FrameBatch, grades: Sequence[Graded], memory: Memory) -> Pending:
        size = (batch.format.width, batch.format.height)
        lift = self.task.model.lift
        if size != (self._output.width, self._output.height):
            raise ValueError(f"an engine for {self._output} was given {batch.format}")
        state = memory.state
        if not (isinstance(state, _State) and state.made_for == (size, lift)):
            state = _State((size, lift), lift.analyser(self.task.needs) if lift else None)
        analyser = copy.copy(state.analyser)
        bars = state.bars
        on_threads = self._analysis_pool.map if len(batch.frames) > 1 else map
        analyses = analyser(batch, grades, on_threads) if analyser else [Analysis()] * len(grades)
        measures = [self._source_measures(frame, batch.format) for frame in batch.frames]
        for frame, own in zip(() if batch.is_lead_in else batch.frames, measures, strict=False):
            bars = bars_of(frame.planes, batch.format, bars)
            own.bars = bars
        memory.state = _State((size, lift), analyser, bars)
        if batch.is_lead_in:
            return lambda: Outcome(batch, FrameBatch(self._output, ()), measures)
        return partial(self._finish, batch, grades, analyses, measures)

    def _source_measures(self, frame: Frame, format: FrameFormat) -> Measures:
        measures = Measures()
        needs = self.task.needs
        if needs.outline:
            measures.outline = outline_of(frame.planes)
            measures.checksum = partial(checksum_of, frame.planes)
        if needs.source_grid:
            measures.source_grid = grid_of(frame.planes, format)
        return measures

    def _finish(
        self, batch: FrameBatch, grades: Sequence[Graded], analyses: list[Analysis], measures: list[Measures]
    ) -> Outcome:
        tables = [
            grade.for_line_up() if analysis.is_line_up else grade.baked
            for grade, analysis in zip(grades, analyses, strict=True)
        ]
        converted, lights = self.apply(batch, [each.maps for each in analyses], tables)
        on_threads = self._pool.map if self.task.needs.spread else map  # Only the spread is worth a thread.
        list(on_threads(self._limit_and_measure, converted.frames, lights, analyses, measures))
        return Outcome(batch, converted, measures)

    def _limit_and_measure(self, frame: Frame, light: FrameLight, analysis: Analysis, measures: Measures) -> None:
        """Adjust a converted frame's luma, and measure it as it will be written."""
        needs = self.task.needs
        output = self._output
        if needs_limit(output):
            limit_luma(frame.planes, output, light.peak_nits)
        measures.light = light
        measures.held_back = analysis.held_back
        if analysis.graphics is not None:
            measures.graphics_share = float(analysis.graphics.mean())
            measures.regions = analysis.graphics if needs.regions else None
        if needs.output_grid:
            measures.output_grid = grid_of(frame.planes, output)
        if needs.spread:
            measures.spread = spread_of(frame.planes, output)

    def apply(
        self, batch: FrameBatch, maps: Sequence[Maps | None], tables: Sequence[Baked]
    ) -> tuple[FrameBatch, list[FrameLight]]:
        """Run the colour pass: convert each frame with its own maps and table, and measure its light."""
        output = self._output
        height = self._output.height
        converted = tuple(replace(frame, planes=output.empty_planes()) for frame in batch.frames)
        light = np.empty((len(converted), 2, height), np.float32)
        lifts = [
            Lift(each[:-1], each.ceiling, self._layout.cell, baked.lacks_onset)
            if each and self._layout and baked.has_headroom
            else NO_LIFT
            for each, baked in zip(maps, tables, strict=True)
        ]
        made = [
            self._network.made(frame.planes, batch.format, baked)
            if self._network and baked.grade.strength
            else NOTHING_MADE
            for frame, baked in zip(batch.frames, tables, strict=True)
        ]
        stripes = -(-self._threads // len(converted))
        rows = max(MIN_STRIPE_ROWS, 2 * -(-height // (2 * stripes)))
        sources = [to_read(frame.planes, batch.format) for frame in batch.frames]
        is_leaning = output.chroma_step[0] > 1 and self.task.model.expands
        leans = list(self._pool.map(lean_map, sources)) if is_leaning else [_NO_LEAN] * len(sources)
        jobs = [
            self._pool.submit(
                convert_rows,
                source,
                _for_the_kernel(tables[index]),
                made[index],
                lifts[index],
                leans[index],
                to_write(converted[index].planes, output),
                start,
                min(start + rows, height),
                light[index],
            )
            for index, source in enumerate(sources)
            for start in range(0, height, rows)
        ]
        for job in jobs:
            job.result()
        peaks = peak_in_nits(light[:, 0].max(1), output)
        sums = light[:, 1].sum(1, dtype=float)
        return FrameBatch(output, converted, batch.time_base), list(map(FrameLight, peaks.tolist(), sums.tolist()))

    def slow_frame_seconds(self) -> float | None:
        return self._network.frame_seconds() if self._network else None

    def interrupt(self) -> None:
        if self._network:
            self.interrupted = True
            self._network.interrupt()

    def close(self) -> None:
        self._analysis_pool.shutdown(cancel_futures=True)
        self._pool.shutdown(cancel_futures=True)
