"""A whole conversion as one ONNX graph, for use outside hdrtv. It is joined from the graphs that the engines run."""

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from hdrtv.analysis.maps import Maps
from hdrtv.deploy.thumbnail_graph import Fields, Thumbnail
from hdrtv.engines.analysis.frame import FrameAnalysis, GradeFacts, Moment
from hdrtv.engines.base import Task
from hdrtv.engines.graphs import build_graphs, constant_inputs
from hdrtv.engines.onnx import export_graph
from hdrtv.engines.tiling import sight_of
from hdrtv.models.freeze import to_onnx
from hdrtv.models.table import Baked


class _LoneFrame(nn.Module):
    """A frame with none before it, to its maps and its table: that of `baked`, or that of `plain` for colour bars."""

    def __init__(self, task: Task, baked: Baked, plain: Baked) -> None:
        super().__init__()
        self.analysis = FrameAnalysis(task.model, task.source, baked.grade.finds_graphics)
        self.known = GradeFacts.of(baked), Moment(torch.tensor(0.0), torch.tensor(1.0)), self.analysis.no_memory()
        self.table, self.plain_table = torch.tensor(baked.flat), torch.tensor(plain.flat)

    def forward(self, frame: Tensor, to_rgb: Tensor) -> tuple[Tensor, ...]:
        found = self.analysis(frame, to_rgb, *self.known)
        return *found.maps, torch.where(found.is_line_up, self.plain_table, self.table)


def whole_graph(task: Task, baked: Baked, plain: Baked, half: bool) -> bytes:
    """Join the graphs into one, from `frame` to `converted` and `light`. A full-size network runs without tiles.

    `plain` is the table for colour bars.
    """
    model, source = task.model, task.source
    graphs = build_graphs(task, half, sight_of(model).padded(source.height, source.width))
    graphs.pop("graphics", None)  # The analysis holds it.
    exported = {}
    frame = dict(zip(("frame", "to_rgb"), graphs["apply"].example(), strict=False))
    if model.small_network and (size := model.thumbnail_size):
        exported["thumbnail"] = to_onnx(Thumbnail(source, size, baked), frame, Thumbnail.outputs, {})
        exported["small"] = model.small_network.weights.network_onnx
        exported["maps"] = to_onnx(Fields(), {"fields": torch.zeros(1, 2, *size)}, Fields.outputs, {})
    elif model.lifts:
        exported["maps"] = to_onnx(_LoneFrame(task, baked, plain).eval(), frame, (*Maps._fields, "table"), {})
    exported |= {name: export_graph(graph) for name, graph in graphs.items()}
    # Inputs and outputs keep their names, which is what connects the parts.
    parts = [
        onnx.compose.add_prefix(onnx.load_from_string(part), f"{name}/", rename_inputs=False, rename_outputs=False)
        for name, part in exported.items()
    ]
    wanted = {name for graph in graphs.values() for name in graph.inputs}
    wanted -= {output.name for part in parts for output in part.graph.output}
    constants = constant_inputs(source.color, source.bits, baked)
    joined = helper.make_graph(
        [node for part in parts for node in part.graph.node],
        "hdrtv",
        [parts[0].graph.input[0]],
        parts[-1].graph.output,
        [tensor for part in parts for tensor in part.graph.initializer]
        + [numpy_helper.from_array(value, name) for name, value in constants.items() if name in wanted],
    )
    whole = helper.make_model(
        joined, producer_name="hdrtv", opset_imports=parts[0].opset_import, ir_version=parts[0].ir_version
    )
    return whole.SerializeToString()
