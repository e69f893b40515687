"""The CPU engine: ONNX Runtime reads thumbnails, and compiled kernels do all the work at full size."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from hdrtv.color.transfer import pq_to_nits
from hdrtv.compiled.rows import to_read, to_write
from hdrtv.engines.base import Engine, Task
from hdrtv.engines.kernels import blur, convert_rows, make_thumbnail
from hdrtv.frames import FrameBatch, FrameLight, Planes
from hdrtv.models.banding import blur_matrix, debanding_maps
from hdrtv.models.highlights import MAP_CHANNELS, THUMBNAIL_CHANNELS, thumbnail_row_step
from hdrtv.models.smoothing import GUIDE_CHANNELS
from hdrtv.models.table import Baked
from hdrtv.threads import usable_cores

MIN_STRIPE_ROWS = 64
MAX_BATCH_FRAMES = 16
PIXELS_PER_THREAD = 1920 * 1088


class CpuEngine(Engine):
    kind, label, interrupted = "cpu", "cpu", False

    def __init__(self, task: Task) -> None:
        output = replace(task.output, p010=False)  # The kernels write three planes, which PyAV repacks for NVENC.
        self.task, self._network, self._output = task, task.model.gain_network, output
        self._threads = task.threads or usable_cores()
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="hdrtv-kernel")
        pixels = min(self._threads, 8) * PIXELS_PER_THREAD
        self.batch_size = max(1, min(MAX_BATCH_FRAMES, pixels // (output.width * output.height)))

    def analyse(self, batch: FrameBatch) -> np.ndarray:
        network = self._network
        if network is None:
            return np.zeros((len(batch.frames), MAP_CHANNELS, 1, 1), np.float32)
        format = batch.format
        blurred = partial(blur, *map(blur_matrix, network.thumbnail_size, (format.height, format.width)))

        def maps(planes: Planes) -> np.ndarray:
            thumbnails = np.empty((1, THUMBNAIL_CHANNELS, *network.thumbnail_size), np.float32)
            make_thumbnail(to_read(planes, format), thumbnail_row_step(format.height), thumbnails[0])
            gradient = debanding_maps(thumbnails[0, 3], format.bits, blurred)
            return np.concatenate([network(thumbnails)[0], gradient, thumbnails[0, GUIDE_CHANNELS]])

        return np.stack(list(self._pool.map(maps, (frame.planes for frame in batch.frames))))

    def apply(
        self, batch: FrameBatch, maps: np.ndarray, tables: Sequence[Baked]
    ) -> tuple[FrameBatch, list[FrameLight]]:
        output, height = self._output, self._output.height
        if (batch.format.width, batch.format.height) != (output.width, height):
            raise ValueError(f"an engine for {output} was given {batch.format}")
        converted = tuple(replace(frame, planes=output.empty_planes()) for frame in batch.frames)
        light = np.empty((len(converted), 2, height), np.float32)
        strengths = np.array([(1, 1, 1, baked.grade.strength) for baked in tables], np.float32)
        maps = maps[:, :MAP_CHANNELS] * strengths[..., None, None]
        stripes = -(-self._threads // len(converted))
        rows = max(MIN_STRIPE_ROWS, 2 * -(-height // (2 * stripes)))
        jobs = [
            self._pool.submit(
                convert_rows,
                to_read(frame.planes, batch.format),
                tables[index].table,
                maps[index],
                to_write(converted[index].planes, output),
                start,
                min(start + rows, height),
                light[index],
            )
            for index, frame in enumerate(batch.frames)
            for start in range(0, height, rows)
        ]
        for job in jobs:
            job.result()
        peaks, sums = pq_to_nits(light[:, 0].max(1).astype(float)), light[:, 1].sum(1, dtype=float)
        return FrameBatch(output, converted, batch.time_base), list(map(FrameLight, peaks.tolist(), sums.tolist()))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
