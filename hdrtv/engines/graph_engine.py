"""The engine for PyTorch, ONNX Runtime and TensorRT. It runs `graphs` on whichever runtime it is given."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from hdrtv.analysis.maps import Maps
from hdrtv.engines.base import Task
from hdrtv.engines.graphs import Graph, build_graphs, constant_inputs
from hdrtv.engines.planes import frame_bytes, planes_in
from hdrtv.engines.tiling import MAX_CPU_TILE_PIXELS, plan_tiles, sight_of
from hdrtv.engines.transfers import Transfers, Upload, as_engine_errors
from hdrtv.errors import EngineError
from hdrtv.frames import FrameBatch, FrameFormat, FrameLight
from hdrtv.models.catalog import StoredRestorer
from hdrtv.models.table import Baked

MAX_BATCH_FRAMES = 8
HOST_BYTES_PER_BATCH = 320 << 20
MAX_TILE_PIXELS = 3840 * 2160  # 128 channels of this stay under TensorRT's limit of 2^31 elements.
NETWORK_TENSORS = 10  # At its fullest, KUNet holds less than this many tensors of its width at full size.
FILTER_BYTES_PER_PIXEL = 320  # What the guided filters of `kunet` need when nothing is fused.
COLOR_BYTES_PER_PIXEL = 160  # What the colour stages need when nothing is fused.

Runner = Callable[..., Sequence[Tensor]]


class WrongResult(EngineError):
    """An engine ran, but what it computed cannot be right."""


class Runtime(Protocol):
    kind: str
    label: str
    device: torch.device
    half: bool

    def load(self, graph: Graph) -> Runner:
        """A function from the graph's inputs to new tensors that hold its outputs, on the current stream."""

    def interrupt(self) -> None:
        """Stop a graph that is running, if the runtime can."""
        return None


class GraphEngine:
    """An engine for one task. `max_tile_pixels` replaces the tile size that the free memory would allow."""

    def __init__(self, task: Task, runtime: Runtime, max_tile_pixels: int | None = None) -> None:
        model, source, output, _ = self.task = task
        self.kind, self.label, self.interrupted = runtime.kind, runtime.label, False
        self._model, self._runtime, self._source, self._output = model, runtime, source, output
        self._constants: tuple[Baked, FrameFormat, dict[str, Tensor]] | None = None
        self._others: dict[FrameFormat, tuple[dict[str, Graph], dict[str, Runner]]] = {}
        self._one_graph_at_a_time = threading.Lock()
        with as_engine_errors(self.label):
            self._transfers = Transfers(runtime.device)
            spare = self._transfers.free_bytes() // 2 - COLOR_BYTES_PER_PIXEL * source.width * source.height
            per_frame = frame_bytes(source) + frame_bytes(output)
            self.batch_size = max(1, min(MAX_BATCH_FRAMES, min(spare // 4, HOST_BYTES_PER_BATCH) // per_frame))
            if model.network is not None:
                self.batch_size = min(self.batch_size, 1 if runtime.device.type == "cpu" else 4)
            self.tiles = plan_tiles(
                source.height, source.width, max_tile_pixels or self._tile_budget(spare), sight_of(model)
            )
            self._graphs = build_graphs(task, runtime.half, self.tiles.tile_size)
            self._runners = {name: runtime.load(graph) for name, graph in self._graphs.items()}

    def _tile_budget(self, spare_bytes: int) -> int:
        if self._model.network is None:
            return self._source.width * self._source.height * 4
        network = self._model.network
        if isinstance(network, StoredRestorer):  # Its features have a quarter of the pixels.
            per_pixel = FILTER_BYTES_PER_PIXEL + NETWORK_TENSORS * network.width
        else:
            per_pixel = NETWORK_TENSORS * network.kunet.width * (2 if self._runtime.half else 4)
        limit = MAX_CPU_TILE_PIXELS if self._runtime.device.type == "cpu" else MAX_TILE_PIXELS
        # A power of two, so that small changes in free memory do not change the tiles and force a new build.
        return min(limit, 1 << (max(1, spare_bytes // per_pixel).bit_length() - 1))

    def find_graphics(self, planes: np.ndarray) -> np.ndarray:
        """Always in FP32, since a cell near the border between two answers could otherwise change with the engine."""
        with self._one_graph_at_a_time, as_engine_errors(self.label), self._transfers.computing():
            logits = self._run("graphics", planes=self._tensor(planes[None]))[0][0, 0].cpu().numpy()
        self._check_finite(logits)
        return logits

    def apply(
        self, batch: FrameBatch, maps: Sequence[Maps | None], tables: Sequence[Baked]
    ) -> tuple[FrameBatch, list[FrameLight]]:
        with self._one_graph_at_a_time, as_engine_errors(self.label), self._transfers.computing():
            self._load_for(batch.format)
            # These copies make the host wait for the device, so they all come before any frame's work is queued.
            constants = [self._constant_inputs(batch.format, baked) for baked in tables]
            own_maps = [self._map_inputs(each) if each else {} for each in maps]
            downloads = []
            for upload, inputs, own in zip(self._upload(batch), constants, own_maps, strict=True):
                inputs, checksums = inputs | own | {"frame": upload.wait()}, list[Tensor]()
                if self._model.network is not None:
                    inputs["made"], *checksums = self._tiled(self._run("read", **inputs)[0])
                downloads.append(self._transfers.download([*self._run("apply", **inputs), *checksums]))
            self._transfers.finish_downloads()
        frames, lights = [], []
        for frame, (converted, light, *sums) in zip(batch.frames, downloads, strict=True):
            for numbers in (light, *sums):
                self._check_finite(numbers)
            frames.append(replace(frame, planes=planes_in(converted, self._output)))
            lights.append(FrameLight(float(light[0].max()), float(light[1].sum(dtype=float))))
        return FrameBatch(self._output, tuple(frames), batch.time_base), lights

    def slow_frame_seconds(self) -> float | None:
        if self._model.network is None or self._runtime.device.type != "cpu":
            return None
        with as_engine_errors(self.label), self._transfers.computing():
            return self.tiles.seconds(lambda size: self._run("network", sdr=torch.zeros(1, 3, *size)))

    def interrupt(self) -> None:
        self.interrupted = True
        self._runtime.interrupt()

    def close(self) -> None:
        self._runners.clear()
        self._others.clear()
        self._constants = None

    def _run(self, name: str, **available: Tensor) -> Sequence[Tensor]:
        if self.interrupted:
            raise EngineError(f"the {self.label} engine was interrupted")
        return self._runners[name](*(available[key] for key in self._graphs[name].inputs))

    def _tiled(self, sdr: Tensor) -> Sequence[Tensor]:
        """The network's result for the whole picture, and then the checksum of each tile."""
        checksums = []

        def run(tile: Tensor) -> Tensor:
            made, checksum = self._run("network", sdr=tile.contiguous())
            checksums.append(checksum)
            return made

        whole = self.tiles.stitched(sdr, run, lambda: sdr.new_empty(self._graphs["apply"].inputs["made"]))
        return whole, *checksums

    def _load_for(self, format: FrameFormat) -> None:
        """A source's depth or chroma format can change part of the way through, and two graphs depend on them."""
        if (format.width, format.height) != (self._source.width, self._source.height):
            raise ValueError(f"an engine for {self._source} was given {format}")
        if (source := replace(format, color=self._source.color)) != self._source:
            self._others[self._source] = self._graphs, self._runners
            if source not in self._others:
                graphs = build_graphs(self.task._replace(source=source), self._runtime.half, self.tiles.tile_size)
                own = {name: self._runtime.load(graphs[name]) for name in graphs.keys() & {"read", "apply"}}
                self._others[source] = graphs, self._runners | own
            self._source, (self._graphs, self._runners) = source, self._others[source]

    def _upload(self, batch: FrameBatch) -> list[Upload]:
        return self._transfers.upload([frame.planes for frame in batch.frames], batch.format)

    def _tensor(self, array: np.ndarray) -> Tensor:
        """Compiled graphs take only the plain, row-major strides that they were compiled for."""
        return torch.tensor(np.array(array, np.float32, order="C"), device=self._runtime.device)

    def _map_inputs(self, maps: Maps[np.ndarray]) -> dict[str, Tensor]:
        """A map that is a constant in this frame is widened on the device."""
        shapes = self._graphs["apply"].inputs
        return {name: self._tensor(plane).expand(shapes[name]).contiguous() for name, plane in maps._asdict().items()}

    def _constant_inputs(self, format: FrameFormat, baked: Baked) -> dict[str, Tensor]:
        if self._constants is None or self._constants[0] is not baked or self._constants[1] != format:
            arrays = constant_inputs(format.color, format.bits, baked)
            self._constants = baked, format, {name: self._tensor(array) for name, array in arrays.items()}
        return self._constants[2]

    def _check_finite(self, numbers: np.ndarray) -> None:
        if not np.isfinite(numbers).all():
            way_out = "; try --precision fp32" if self._runtime.half else ""
            raise WrongResult(f"{self._model.name} overflowed on the {self.label} engine{way_out}")
