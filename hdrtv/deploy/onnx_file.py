"""A whole conversion as one ONNX graph, for use outside hdrtv. It is joined from the graphs that the engines run."""

import onnx
from onnx import helper, numpy_helper

from hdrtv.engines.base import Task
from hdrtv.engines.graphs import build_graphs, constant_inputs
from hdrtv.engines.onnx import export_graph
from hdrtv.engines.tiling import padded
from hdrtv.models.table import Baked


def whole_graph(task: Task, baked: Baked, half: bool) -> bytes:
    """Join the graphs into one, from `frame` to `converted` and `light`. A full-size network runs without tiles."""
    source = task.source
    graphs = build_graphs(task, half, (padded(source.height), padded(source.width)))
    exported = {name: export_graph(graph) for name, graph in graphs.items()}
    if network := task.model.gain_network:
        exported = {"thumbnail": exported["thumbnail"], "gain": network.weights.fields_onnx} | exported
    # Inputs and outputs keep their names, which is what connects the parts.
    parts = [
        onnx.compose.add_prefix(onnx.load_from_string(part), f"{name}/", rename_inputs=False, rename_outputs=False)
        for name, part in exported.items()
    ]
    if network:
        parts[1].graph.node.append(helper.make_node("Concat", ["fields", "debanding"], ["maps"], axis=1))
    wanted = {name for graph in graphs.values() for name in graph.inputs}
    constants = constant_inputs(source.color, source.bits, baked)
    joined = helper.make_graph(
        [node for part in parts for node in part.graph.node],
        "hdrtv",
        [parts[0].graph.input[0]],
        parts[-1].graph.output,
        [tensor for part in parts for tensor in part.graph.initializer]
        + [numpy_helper.from_array(value, name) for name, value in constants.items() if name in wanted],
    )
    model = helper.make_model(
        joined, producer_name="hdrtv", opset_imports=parts[0].opset_import, ir_version=parts[0].ir_version
    )
    return model.SerializeToString()
