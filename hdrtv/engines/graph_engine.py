"""The engine that runs `graphs`, on whichever runtime it is given."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from hdrtv.color.ycbcr import codes_to_rgb
from hdrtv.engines.graphs import Graph, build_graphs, constant_inputs
from hdrtv.engines.planes import frame_bytes, planes_in
from hdrtv.engines.tiling import plan_tiles
from hdrtv.engines.transfers import Transfers, Upload, as_engine_errors
from hdrtv.errors import EngineError
from hdrtv.frames import FrameBatch, FrameFormat, FrameLight
from hdrtv.models.catalog import Model
from hdrtv.models.highlights import FIELD_CHANNELS
from hdrtv.models.smoothing import GUIDE_CHANNELS
from hdrtv.models.table import Baked

MAX_BATCH_FRAMES = 8
HOST_BYTES_PER_BATCH = 320 << 20
MAX_TILE_PIXELS = 3840 * 2160  # 128 channels of this stay under TensorRT's limit of 2^31 elements.
MAX_CPU_TILE_PIXELS = 1_200_000  # More would save little, and take gigabytes from everything else on the machine.
NETWORK_TENSORS = 10  # At its fullest, KUNet holds less than this many tensors of its width at full size.
COLOR_BYTES_PER_PIXEL = 160  # What the colour stages need when nothing is fused.
TIMED_TILE_SIDE = 160

Runner = Callable[..., Sequence[Tensor]]


class Runtime(Protocol):
    name: str
    device: torch.device
    half: bool

    def load(self, graph: Graph) -> Runner:
        """A function from the graph's inputs to new tensors that hold its outputs, on the current stream."""

    def interrupt(self) -> None: ...


class GraphEngine:
    """Made for one source layout and one output format. `max_tile_pixels` overrides what the memory allows."""

    def __init__(
        self,
        model: Model,
        runtime: Runtime,
        source: FrameFormat,
        output: FrameFormat,
        max_tile_pixels: int | None = None,
    ) -> None:
        self.name = runtime.name
        self._model, self._runtime, self._source, self._output = model, runtime, source, output
        self._constants: tuple[Baked, FrameFormat, dict[str, Tensor]] | None = None
        self._resident: tuple[FrameBatch, list[Upload]] | None = None
        self._interrupted = False
        with as_engine_errors(self.name):
            self._transfers = Transfers(runtime.device)
            spare = self._transfers.free_bytes() // 2 - COLOR_BYTES_PER_PIXEL * source.width * source.height
            per_frame = frame_bytes(source) + frame_bytes(output)
            self.batch_size = max(1, min(MAX_BATCH_FRAMES, min(spare // 4, HOST_BYTES_PER_BATCH) // per_frame))
            if model.network is not None:
                self.batch_size = min(self.batch_size, 1 if runtime.device.type == "cpu" else 4)
            self.tiles = plan_tiles(source.height, source.width, max_tile_pixels or self._tile_budget(spare))
            self._graphs = build_graphs(model, source, output, runtime.half, MAX_BATCH_FRAMES, self.tiles.tile_size)
            self._runners = {name: runtime.load(graph) for name, graph in self._graphs.items()}

    def _tile_budget(self, spare_bytes: int) -> int:
        if self._model.network is None:
            return self._source.width * self._source.height * 4
        per_pixel = NETWORK_TENSORS * self._model.network.kunet.width * (2 if self._runtime.half else 4)
        limit = MAX_CPU_TILE_PIXELS if self._runtime.device.type == "cpu" else MAX_TILE_PIXELS
        # A power of two, so that small changes in free memory do not change the tiles and force a new build.
        return min(limit, 1 << (max(1, spare_bytes // per_pixel).bit_length() - 1))

    def analyse(self, batch: FrameBatch) -> np.ndarray:
        if self._model.fields is None:
            return np.zeros((len(batch.frames), FIELD_CHANNELS, 1, 1), np.float32)
        with as_engine_errors(self.name), self._transfers.computing():
            to_rgb = self._tensor(codes_to_rgb(batch.format.color, batch.format.bits))
            thumbnails = [self._run("thumbnail", frame=each.wait(), to_rgb=to_rgb)[0] for each in self._upload(batch)]
            count = len(thumbnails)
            thumbnails += thumbnails[:1] * (-count % MAX_BATCH_FRAMES)
            groups = torch.cat(thumbnails).split(MAX_BATCH_FRAMES)
            results = [
                torch.cat([self._run("fields", thumbnails=group)[0], group[:, GUIDE_CHANNELS]], 1) for group in groups
            ]
            fields = torch.cat(results)[:count].cpu().numpy()
        self._check_finite(fields)
        return fields

    def apply(self, batch: FrameBatch, fields: np.ndarray, baked: Baked) -> tuple[FrameBatch, list[FrameLight]]:
        with as_engine_errors(self.name), self._transfers.computing():
            constants = self._constant_inputs(batch.format, baked)
            fields_on_device = self._tensor(fields[:, :FIELD_CHANNELS])
            downloads = []
            for upload, own_fields in zip(self._upload(batch), fields_on_device.split(1), strict=True):
                inputs = constants | {"frame": upload.wait(), "fields": own_fields.clone()}  # A clone is aligned.
                if self._model.network is not None:
                    inputs["made"] = self._tiled(self._run("read", **inputs)[0])
                downloads.append(self._transfers.download(self._run("apply", **inputs)))
            self._resident = None
            self._transfers.finish_downloads()
        frames, lights = [], []
        for frame, (converted, light, *totals) in zip(batch.frames, downloads, strict=True):
            for numbers in (light, *totals):
                self._check_finite(numbers)
            frames.append(replace(frame, planes=planes_in(converted, self._output)))
            lights.append(FrameLight(float(light[0].max()), float(light[1].sum(dtype=float))))
        return FrameBatch(self._output, tuple(frames), batch.time_base), lights

    def slow_frame_seconds(self) -> float | None:
        if self._model.network is None or self._runtime.device.type != "cpu":
            return None
        tile = torch.zeros(1, 3, *(min(TIMED_TILE_SIDE, side) for side in self.tiles.tile_size))
        with as_engine_errors(self.name), self._transfers.computing():
            self._run("network", sdr=tile)  # The first run also allocates.
            started = time.perf_counter()
            self._run("network", sdr=tile)
        return (time.perf_counter() - started) * self.tiles.pixels / tile[0, 0].numel()

    def interrupt(self) -> None:
        self._interrupted = True
        self._runtime.interrupt()

    def close(self) -> None:
        self._runners.clear()
        self._resident = self._constants = None

    def _run(self, name: str, **available: Tensor) -> Sequence[Tensor]:
        if self._interrupted:
            raise EngineError(f"the {self.name} engine was interrupted")
        return self._runners[name](*(available[key] for key in self._graphs[name].inputs))

    def _tiled(self, sdr: Tensor) -> Tensor:
        if len(self.tiles.tiles) == 1:
            return self._run("network", sdr=sdr)[0]
        made = sdr.new_empty(self._graphs["apply"].inputs["made"])
        for rows, columns in self.tiles.tiles:
            tile = self._run("network", sdr=sdr[..., rows.read, columns.read].contiguous())[0]
            made[..., rows.kept, columns.kept] = tile[..., rows.kept_in_tile, columns.kept_in_tile]
        return made

    def _upload(self, batch: FrameBatch) -> list[Upload]:
        """A batch goes up once, and stays from `analyse` to `apply`."""
        if replace(batch.format, color=self._source.color) != self._source:
            raise ValueError(f"an engine for {self._source} was given {batch.format}")
        if self._resident is None or self._resident[0] is not batch:
            self._resident = batch, self._transfers.upload([frame.planes for frame in batch.frames], batch.format)
        return self._resident[1]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self._runtime.device)

    def _constant_inputs(self, format: FrameFormat, baked: Baked) -> dict[str, Tensor]:
        if self._constants is None or self._constants[0] is not baked or self._constants[1] != format:
            arrays = constant_inputs(format.color, format.bits, baked)
            self._constants = baked, format, {name: self._tensor(array) for name, array in arrays.items()}
        return self._constants[2]

    def _check_finite(self, numbers: np.ndarray) -> None:
        if not np.isfinite(numbers).all():
            way_out = "; try --precision fp32" if self._runtime.half else ""
            raise EngineError(f"{self._model.name} overflowed on the {self.name} engine{way_out}")
