"""The CPU engine: ONNX Runtime runs the stored networks, and compiled kernels do all the rest."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from hdrtv.analysis.maps import Maps, layout_of
from hdrtv.color.transfer import pq_to_nits
from hdrtv.compiled.rows import to_read, to_write
from hdrtv.engines.base import Engine, Task
from hdrtv.engines.chroma import lean_map
from hdrtv.engines.kernels import NO_REPAIR, Repair, convert_rows
from hdrtv.engines.lifting import NO_LIFT, Lift
from hdrtv.engines.restoring import Restoring
from hdrtv.frames import FrameBatch, FrameLight
from hdrtv.models.table import Baked
from hdrtv.threads import usable_cores

MIN_STRIPE_ROWS = 64
MAX_BATCH_FRAMES = 16
PIXELS_PER_THREAD = 1920 * 1088
_NO_LEAN = np.zeros((1, 1), np.float32)


class CpuEngine(Engine):
    kind, label, interrupted = "cpu", "cpu", False

    def __init__(self, task: Task) -> None:
        output = replace(task.output, p010=False)  # The kernels write three planes, which PyAV repacks for NVENC.
        self.task, self._output, self._layout = task, output, layout_of(task.model, task.source)
        self._threads = task.threads or usable_cores()
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="hdrtv-kernel")
        model = task.model
        self._restoring = Restoring(model.name, model.network, output, self._threads) if model.network else None
        pixels, most = min(self._threads, 8) * PIXELS_PER_THREAD, 1 if self._restoring else MAX_BATCH_FRAMES
        self.batch_size = max(1, min(most, pixels // (output.width * output.height)))

    def find_graphics(self, planes: np.ndarray) -> np.ndarray:
        assert self.task.model.small_network
        return self.task.model.small_network(planes)[0]

    def apply(
        self, batch: FrameBatch, maps: Sequence[Maps | None], tables: Sequence[Baked]
    ) -> tuple[FrameBatch, list[FrameLight]]:
        output, height = self._output, self._output.height
        if (batch.format.width, batch.format.height) != (output.width, height):
            raise ValueError(f"an engine for {output} was given {batch.format}")
        converted = tuple(replace(frame, planes=output.empty_planes()) for frame in batch.frames)
        light = np.empty((len(converted), 2, height), np.float32)
        lifts = [
            Lift(each[:-1], each.ceiling, self._layout.cell, baked.lacks_onset) if each and self._layout else NO_LIFT
            for each, baked in zip(maps, tables, strict=True)
        ]
        repairs = [
            Repair(self._restoring.corrections(frame.planes, batch.format), np.float32(baked.grade.strength))
            if self._restoring and baked.grade.strength
            else NO_REPAIR
            for frame, baked in zip(batch.frames, tables, strict=True)
        ]
        stripes = -(-self._threads // len(converted))
        rows = max(MIN_STRIPE_ROWS, 2 * -(-height // (2 * stripes)))
        sources = [to_read(frame.planes, batch.format) for frame in batch.frames]
        leans = list(self._pool.map(lean_map, sources)) if output.chroma_step[0] > 1 else [_NO_LEAN] * len(sources)
        jobs = [
            self._pool.submit(
                convert_rows,
                source,
                tables[index].table,
                np.float32(tables[index].ceiling),
                repairs[index],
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
        peaks, sums = pq_to_nits(light[:, 0].max(1).astype(float)), light[:, 1].sum(1, dtype=float)
        return FrameBatch(output, converted, batch.time_base), list(map(FrameLight, peaks.tolist(), sums.tolist()))

    def slow_frame_seconds(self) -> float | None:
        return self._restoring.frame_seconds() if self._restoring else None

    def interrupt(self) -> None:
        if self._restoring:
            self.interrupted = True
            self._restoring.interrupt()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
