"""The engine for PyTorch, ONNX Runtime and TensorRT. It runs `graphs` on whichever runtime it is given."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from hdrtv.analysis.grading import Graded
from hdrtv.analysis.measures import Measures
from hdrtv.engines.base import Memory, Outcome, Pending, Task
from hdrtv.engines.graphs import Graph, build_graphs
from hdrtv.engines.inputs import Tensors, grade_inputs, moment_of
from hdrtv.engines.planes import frame_bytes, planes_in
from hdrtv.engines.tiling import MAX_CPU_TILE_PIXELS, TilePlan, plan_tiles
from hdrtv.engines.transfers import Transfers, as_engine_errors
from hdrtv.errors import EngineError
from hdrtv.frames import Frame, FrameBatch, FrameFormat, FrameLight

MAX_BATCH_FRAMES = 8
HOST_BYTES_PER_BATCH = 320 << 20
MAX_TILE_PIXELS = 3840 * 2160  # 128 channels of this stay under TensorRT's limit of 2^31 elements.
COLOR_BYTES_PER_PIXEL = 160  # What the colour stages need when nothing is fused.

Runner = Callable[..., Sequence[Tensor]]


class WrongResult(EngineError):
    """An engine ran, but what it computed cannot be right."""


class Runtime(Protocol):
    """A library that runs graphs on one device."""

    kind: str
    label: str
    device: torch.device
    half: bool

    def load(self, graph: Graph) -> Runner:
        """Return a function from the graph's inputs to new tensors that hold its outputs, on the current stream."""

    def interrupt(self) -> None:
        """Stop a graph that is running, if the runtime can."""
        return None


class _State(NamedTuple):
    made_for: tuple[object, ...]
    memory: Tensor | None  # On the device.
    seconds: Fraction  # When the last frame was shown.


class _Queued(NamedTuple):
    """One frame's results. The arrays are filled in by the time that its batch has arrived."""

    frame: Frame | None  # None for lead-in.
    statistics: dict[str, np.ndarray]
    numbers: list[np.ndarray]  # Statistics and checksums, which are finite unless something overflowed.


class GraphEngine:
    """An engine for one task. `max_tile_pixels` replaces the tile size that the free memory would allow.

    Beginning a batch queues all of its work on the device, and finishing it waits for the device, once.
    """

    def __init__(self, task: Task, runtime: Runtime, max_tile_pixels: int | None = None) -> None:
        source = task.source
        network = task.model.network
        self.task = task
        self.kind = runtime.kind
        self.label = runtime.label
        self.interrupted = False
        self.tiles: TilePlan | None = None
        self._runtime = runtime
        self._grade: tuple[Graded, FrameFormat, Tensors] | None = None
        self._loaded: dict[FrameFormat, dict[str, tuple[Graph, Runner]]] = {}  # By the source's format, less its tags.
        with as_engine_errors(self.label):
            self._transfers = Transfers(runtime.device)
            self.gpu = self._transfers.gpu
            self._output = replace(task.output, p010=task.output.p010 and self.gpu is not None)
            spare = self._transfers.free_bytes() // 2 - COLOR_BYTES_PER_PIXEL * source.width * source.height
            per_frame = frame_bytes(source) + frame_bytes(task.output)
            self.batch_size = max(1, min(MAX_BATCH_FRAMES, min(spare // 4, HOST_BYTES_PER_BATCH) // per_frame))
            if network:
                self.batch_size = min(self.batch_size, 1 if runtime.device.type == "cpu" else 4)
                most = max_tile_pixels or self._tile_budget(spare // network.bytes_per_pixel(runtime.half))
                self.tiles = plan_tiles(source.height, source.width, most, network.receptive_field)
            self._graphs = self._graphs_for(source)

    def _tile_budget(self, pixels_that_fit: int) -> int:
        limit = MAX_CPU_TILE_PIXELS if self._runtime.device.type == "cpu" else MAX_TILE_PIXELS
        # A power of two, so that small changes in free memory do not change the tiles and force a new build.
        return min(limit, 1 << (max(1, pixels_that_fit).bit_length() - 1))

    def begin(self, batch: FrameBatch, grades: Sequence[Graded], memory: Memory) -> Pending:
        with as_engine_errors(self.label), self._transfers.computing():
            self._graphs = self._graphs_for(batch.format)
            state = self._state_in(memory)
            times = [state.seconds, *(frame.pts * batch.time_base for frame in batch.frames)]
            moments = self._transfers.send_rows(list(map(moment_of, times[1:], times)))
            frames = self._transfers.frames_on_device(batch)
            remembered = state.memory
            queued = []
            for frame, flat, graded, moment in zip(batch.frames, frames, grades, moments, strict=True):
                tensors = {**self._inputs_for(batch.format, graded), "frame": flat, "moment": moment}
                tensors |= {} if remembered is None else {"memory": remembered}
                queued.append(self._queue(None if batch.is_lead_in else frame, tensors))
                remembered = tensors.get("next_memory")
            wait = self._transfers.arrival()
        memory.state = _State(state.made_for, remembered, times[-1])
        return partial(self._finish, batch, grades, queued, wait)

    def slow_frame_seconds(self) -> float | None:
        if self.tiles is None or self._runtime.device.type != "cpu":
            return None
        with as_engine_errors(self.label), self._transfers.computing():
            return self.tiles.seconds(lambda size: self._run("network", {"sdr": torch.zeros(1, 3, *size)}))

    def interrupt(self) -> None:
        self.interrupted = True
        self._runtime.interrupt()

    def close(self) -> None:
        self._loaded.clear()
        self._graphs = {}
        self._grade = None

    def _graphs_for(self, format: FrameFormat) -> dict[str, tuple[Graph, Runner]]:
        """Return the graphs for a source format, and load them on first use.

        A source's depth or chroma format can change part of the way through. Only the network serves every format.
        """
        first = self.task.source
        if (format.width, format.height) != (first.width, first.height):
            raise ValueError(f"an engine for {first} was given {format}")
        if (source := replace(format, color=first.color)) not in self._loaded:
            task = self.task._replace(source=source, output=self._output)
            graphs = build_graphs(task, self._runtime.half, self.tiles.tile_size if self.tiles else ())
            shared = {name: each for name, each in self._loaded.get(first, {}).items() if name == "network"}
            own = {name: (graph, self._runtime.load(graph)) for name, graph in graphs.items() if name not in shared}
            self._loaded[source] = shared | own
        return self._loaded[source]

    def _state_in(self, memory: Memory) -> _State:
        made_for = self._output.width, self._output.height, self.task.model.lift
        if isinstance(memory.state, _State) and memory.state.made_for == made_for:
            return memory.state
        shape = self._graphs["analyse"][0].inputs.get("memory")
        return _State(made_for, torch.zeros(shape, device=self._runtime.device) if shape else None, Fraction(0))

    def _inputs_for(self, format: FrameFormat, graded: Graded) -> Tensors:
        if self._grade is None or self._grade[0] is not graded or self._grade[1] != format:
            names = {name for graph, _ in self._graphs.values() for name in graph.inputs}
            arrays = grade_inputs(names, format, graded, self.task.needs)
            self._grade = graded, format, {name: self._transfers.send(array) for name, array in arrays.items()}
        return self._grade[2]

    def _queue(self, frame: Frame | None, tensors: dict[str, Tensor]) -> _Queued:
        """Queue the graphs for one frame, or with None only its analysis. Their outputs are added to `tensors`."""
        statistics: dict[str, np.ndarray] = {}
        numbers: list[np.ndarray] = []
        for name in ("analyse", "apply") if frame else ("analyse",):
            if name == "apply" and self.tiles:
                tensors["made"], checksums = self._tiled(self.tiles, self._run("read", tensors)["sdr"])
                numbers += map(self._transfers.fetch, checksums)
            tensors |= self._run(name, tensors)
            graph, _ = self._graphs[name]
            assert graph.statistics
            numbers.append(self._transfers.fetch(tensors[next(reversed(graph.outputs))]))
            statistics |= graph.statistics.unpacked(numbers[-1])
        return _Queued(frame and self._converted_frame(frame, tensors["converted"]), statistics, numbers)

    def _converted_frame(self, frame: Frame, converted: Tensor) -> Frame:
        if self._output.p010:
            return replace(frame, planes=(), surface=self._transfers.surface_of(converted, self._output))
        return replace(frame, planes=planes_in(self._transfers.fetch(converted), self._output), surface=None)

    def _run(self, name: str, available: Tensors) -> dict[str, Tensor]:
        if self.interrupted:
            raise EngineError(f"the {self.label} engine was interrupted")
        graph, run = self._graphs[name]
        return dict(zip(graph.outputs, run(*(available[key] for key in graph.inputs)), strict=True))

    def _tiled(self, tiles: TilePlan, sdr: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Run the network tile by tile. Return its result for the whole picture, and the checksum of each tile."""
        checksums = []

        def run(tile: Tensor) -> Tensor:
            outputs = self._run("network", {"sdr": tile.contiguous()})
            checksums.append(outputs["checksum"])
            return outputs["made"]

        return tiles.stitched(sdr, run, lambda: sdr.new_empty(self._graphs["apply"][0].inputs["made"])), checksums

    def _finish(
        self, batch: FrameBatch, grades: Sequence[Graded], queued: list[_Queued], wait: Callable[[], None]
    ) -> Outcome:
        """Wait for the device, check for overflow, and collect a batch's frames and measures.

        Until this ends, `batch` keeps the decoder from reusing surfaces that the device has yet to read.
        """
        with as_engine_errors(self.label):
            wait()
        if not all(np.isfinite(numbers).all() for each in queued for numbers in each.numbers):
            way_out = "; try --precision fp32" if self._runtime.half else ""
            raise WrongResult(f"{self.task.model.name} overflowed on the {self.label} engine{way_out}")
        frames = tuple(each.frame for each in queued if each.frame)
        measures = [self._measures(each.statistics, graded) for each, graded in zip(queued, grades, strict=True)]
        return Outcome(batch, FrameBatch(self._output, frames, batch.time_base), measures)

    def _measures(self, statistics: dict[str, np.ndarray], graded: Graded) -> Measures:
        has_regions = graded.protect or (graded.baked.grade.finds_graphics and self.task.model.has_graphics_curve)
        measures = Measures(
            bars=tuple(map(int, statistics["bars"].tolist())),
            graphics_share=float(statistics.get("graphics_share", 0)),
            held_back=float(statistics.get("held_back", 0)),
            regions=statistics.get("regions") if has_regions else None,
            source_grid=statistics.get("source_grid"),
            output_grid=statistics.get("output_grid"),
            spread=statistics.get("spread"),
        )
        if "light" in statistics:
            measures.light = FrameLight(*statistics["light"].tolist())
        if "outline" in statistics:
            measures.outline = statistics["outline"].astype(np.int32)
            measures.checksum = partial(zlib.crc32, statistics["checksum"].tobytes())
        return measures
