"""A conversion as a few fixed-shape graphs. PyTorch runs them as they are; ONNX Runtime and TensorRT, exported.

    with no full-size network:    analyse, apply
    with one:                     analyse, read, network (tile by tile), apply

Lead-in frames go through `analyse` alone. The names of a graph's inputs and outputs say how they connect. Colour
matrices, the table and the user's levels are inputs, so one graph serves any tags, look, peak and strength.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from hdrtv.color.spec import ColorSpec
from hdrtv.color.transfer import bt1886_to_linear, linear_to_bt1886
from hdrtv.engines.base import Task
from hdrtv.engines.colour_pass import BlendPicture, LiftHighlights, LookUp
from hdrtv.engines.inputs import Levels, Packing, Shapes, Tensors
from hdrtv.engines.measuring import MeasureOutput, MeasureSource
from hdrtv.engines.planes import ReadPlanes, WritePlanes, code_planes, flat_frame, frame_bytes, mix

_LEVELS = (len(Levels._fields),)


class GivenAsOnnx(nn.Module):
    """A module that came as an ONNX graph with the right inputs and outputs, and so needs no export."""

    def __init__(self, graph: bytes) -> None:
        super().__init__()
        self.graph = graph


@dataclass(frozen=True)
class Graph:
    name: str
    module: nn.Module
    inputs: Shapes  # `frame` and `converted` are uint8, and all others are float32.
    outputs: Shapes
    settings: str  # Everything that shapes the graph, beside the source code and the module's tensors.
    statistics: Packing | None = None  # What its last output holds.

    def digest(self) -> str:
        """Hash all that the graph is made from, but the source code. Exporting it would take seconds and gigabytes."""
        digest = hashlib.sha256(repr((self.name, self.inputs, self.outputs, self.settings)).encode())
        for name, tensor in self.module.state_dict().items():
            digest.update(name.encode() + tensor.numpy().tobytes())
        return digest.hexdigest()

    def example(self, device: torch.device | str = "cpu") -> tuple[Tensor, ...]:
        return tuple(torch.zeros(shape, dtype=type_of(name), device=device) for name, shape in self.inputs.items())


def type_of(name: str) -> torch.dtype:
    return torch.uint8 if name in ("frame", "converted") else torch.float32


def build_graphs(task: Task, half: bool, tile_size: tuple[int, ...] = ()) -> dict[str, Graph]:
    """Build the task's graphs, by name and in order. `half` runs the full-size network's convolutions in FP16.

    With no `tile_size`, that network reads the whole frame at once.
    """
    network = task.model.network
    settings = repr(
        (
            replace(task.source, color=ColorSpec()),
            task.output,
            task.needs._replace(graphics="always"),
            task.model.expands,
        )
    )

    def graph_of(name: str, stage: _Stage) -> Graph:
        return Graph(name, stage, stage.inputs, stage.outputs, settings, stage.statistics)

    graphs = [graph_of("analyse", _Analyse(task))]
    if network:
        tile = tile_size or network.receptive_field.padded(task.source.height, task.source.width)
        outputs: Shapes = {"made": (1, network.channels, *tile), "checksum": (-1,)}
        graphs.append(graph_of("read", _Read(task)))
        graphs.append(
            Graph("network", network.module(half), {"sdr": (1, 3, *tile)}, outputs, repr((network.wiring, half)))
        )
    graphs.append(graph_of("apply", _Apply(task)))
    for graph in graphs:
        graph.module.eval().requires_grad_(False)
    return {graph.name: graph for graph in graphs}


class _Stage(nn.Module):
    """A graph's module, which computes with tensors by name. It must read every one of its inputs."""

    statistics: Packing | None = None

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.source = task.source
        self.inputs: Shapes = {"frame": (frame_bytes(task.source),)}
        self.outputs: Shapes = {}

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        made = self.compute(dict(zip(self.inputs, tensors, strict=True)))
        return tuple(made[name] for name in self.outputs)

    def compute(self, given: Tensors) -> Tensors:
        raise NotImplementedError


def _map_packing(task: Task) -> Packing:
    assert task.model.lift
    return Packing({**task.model.lift.layout(task.source).shapes, "is_line_up": ()})


class _Analyse(_Stage):
    """The stage that takes a frame and a memory to the frame's maps, the next memory and the source's statistics."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.inputs["levels"] = _LEVELS
        self.measure = MeasureSource(task.source, task.needs)
        self.definition = task.model.lift.definition(task.source, task.needs) if task.model.lift else None
        found = dict(self.measure.shapes)
        if self.definition:
            self.memory = Packing(self.definition.memory)
            self.maps = _map_packing(task)
            self.inputs |= {"to_rgb": (3, 4), **self.definition.inputs, "memory": (self.memory.size,)}
            self.outputs |= {"maps": (self.maps.size,), "next_memory": (self.memory.size,)}
            found["held_back"] = ()
            if shape := self.definition.regions_shape:
                found |= {"graphics_share": (), "regions": shape} if task.needs.regions else {"graphics_share": ()}
        self.statistics: Packing = Packing(found)
        self.outputs["found"] = (self.statistics.size,)

    def compute(self, given: Tensors) -> Tensors:
        frame = code_planes(given["frame"], self.source)
        levels = Levels(*given["levels"].unbind())
        found = self.measure(frame, levels)
        made = {}
        if self.definition:
            analysis = self.definition(frame, levels, given, self.memory.unpacked(given["memory"]))
            made["maps"] = self.maps.packed(analysis.maps._asdict() | {"is_line_up": analysis.is_line_up})
            made["next_memory"] = self.memory.packed(analysis.memory)
            found["held_back"] = analysis.held_back
            if analysis.regions is not None:
                found |= {"graphics_share": analysis.regions.mean(), "regions": analysis.regions}
        return made | {"found": self.statistics.packed(found)}


class _Read(_Stage):
    """The stage that gives a full-size network its input: the frame as R'G'B', padded by repeating its edges.

    A network that makes the whole picture gets it in BT.709.
    """

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert task.model.network
        source = task.source
        height, width = task.model.network.receptive_field.padded(source.height, source.width)
        self.inputs |= {"to_rgb": (3, 4), "to_bt709": (3, 3)} if task.model.sets_own_levels else {"to_rgb": (3, 4)}
        self.outputs["sdr"] = (1, 3, height, width)
        rows = np.arange(height).clip(0, source.height - 1)
        columns = np.arange(width).clip(0, source.width - 1)
        self.read = ReadPlanes(source, rows, columns)

    def compute(self, given: Tensors) -> Tensors:
        rgb = self.read(code_planes(given["frame"], self.source), given["to_rgb"])
        if "to_bt709" in given:
            linear = [bt1886_to_linear(channel) for channel in rgb]
            rgb = [linear_to_bt1886(channel) for channel in mix(given["to_bt709"], linear)]
        return {"sdr": torch.stack(rgb)[None]}


class _Apply(_Stage):
    """The stage that converts a frame, with its maps and any network's result, and measures the output."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        model = task.model
        source = task.source
        output = task.output
        self.output = output
        table = (model.nodes.side**3, 6)
        self.inputs |= {"to_rgb": (3, 4), "levels": _LEVELS, "table": table}
        self.colour: nn.Module = LookUp(output)
        if model.lift:
            self.colour = LiftHighlights(source, model.lift.layout(source))
            self.maps = _map_packing(task)
            self.inputs |= {"line_up_table": table, "maps": (self.maps.size,)}
        elif model.sets_own_levels:
            self.colour = BlendPicture(output)
            self.inputs |= {"to_display": (3, 3), "from_display": (3, 3)}
        if model.network:
            padded_size = model.network.receptive_field.padded(source.height, source.width)
            self.inputs["made"] = (1, model.network.channels, *padded_size)
        self.read = ReadPlanes(source)
        self.write = WritePlanes(output, model.expands)
        self.measure = MeasureOutput(output, task.needs)
        self.statistics: Packing = Packing(self.measure.shapes)
        self.outputs = {"converted": (frame_bytes(output),), "light": (2, output.height)}
        self.outputs["measured"] = (self.statistics.size,)

    def compute(self, given: Tensors) -> Tensors:
        levels = Levels(*given["levels"].unbind())
        maps = self.maps.unpacked(given["maps"]) if "maps" in given else {}
        sdr = self.read(
            code_planes(given["frame"], self.source), given["to_rgb"], levels.highest, levels.super_white_lead
        )
        codes, light = self.write(self.colour(sdr, levels, {**given, **maps}), sdr)
        measured = self.statistics.packed(self.measure(codes, light))
        return {"converted": flat_frame(codes, self.output), "light": light, "measured": measured}
