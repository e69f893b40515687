"""A whole conversion as one ONNX graph, for use outside hdrtv. It is joined from the graphs that the engines run."""

import onnx
import torch
from onnx import helper, numpy_helper

from hdrtv.deploy.analysis_graph import Analysis, Fields, Thumbnail
from hdrtv.engines.base import Task
from hdrtv.engines.graphs import build_graphs, constant_inputs
from hdrtv.engines.onnx import export_graph
from hdrtv.engines.tiling import sight_of
from hdrtv.models.freeze import to_onnx
from hdrtv.models.table import Baked


def whole_graph(task: Task, baked: Baked, plain: Baked, half: bool) -> bytes:
    """Join the graphs into one, from `frame` to `converted` and `light`. A full-size network runs without tiles.

    `plain` is the table for colour bars.
    """
    model, source = task.model, task.source
    graphs = build_graphs(task, half, sight_of(model).padded(source.height, source.width))
    finder, exported = graphs.pop("graphics", None), {}
    frame = dict(zip(("frame", "to_rgb"), graphs["apply"].example(), strict=False))
    if model.small_network and (size := model.thumbnail_size):
        exported["thumbnail"] = to_onnx(Thumbnail(source, size, baked), frame, Thumbnail.outputs, {})
        exported["small"] = model.small_network.weights.network_onnx
        exported["maps"] = to_onnx(Fields(), {"fields": torch.zeros(1, 2, *size)}, Fields.outputs, {})
    elif model.lifts:
        analysis = Analysis(source, finder.module if finder and baked.grade.finds_graphics else None, baked, plain)
        exported["maps"] = to_onnx(analysis.eval(), frame, Analysis.outputs, {})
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
