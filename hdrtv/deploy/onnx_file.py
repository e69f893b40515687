"""A whole conversion as one ONNX graph, for use outside hdrtv. It is joined from the graphs that the engines run."""

import onnx
from onnx import helper, numpy_helper

from hdrtv.engines.graphs import build_graphs, constant_inputs
from hdrtv.engines.onnx import export_graph
from hdrtv.engines.select import Task
from hdrtv.engines.tiling import padded


def whole_graph(task: Task, half: bool) -> bytes:
    """From `frame` to `converted` and `light`, as `planes` lays them out. A network runs on the picture untiled."""
    source = task.source
    graphs = build_graphs(task.model, source, task.output, half, 1, (padded(source.height), padded(source.width)))
    parts = []
    for graph in graphs.values():
        part = onnx.load_from_string(export_graph(graph))
        # Inputs and outputs keep their names, which is what connects the parts.
        parts.append(onnx.compose.add_prefix(part, f"{graph.name}/", rename_inputs=False, rename_outputs=False))
    wanted = {name for graph in graphs.values() for name in graph.inputs}
    constants = constant_inputs(source.color, source.bits, task.baked)
    joined = helper.make_graph(
        [node for part in parts for node in part.graph.node],
        "hdrtv",
        [parts[0].graph.input[0]],
        parts[-1].graph.output[:2],
        [tensor for part in parts for tensor in part.graph.initializer]
        + [numpy_helper.from_array(value, name) for name, value in constants.items() if name in wanted],
    )
    model = helper.make_model(
        joined, producer_name="hdrtv", opset_imports=parts[0].opset_import, ir_version=parts[0].ir_version
    )
    return model.SerializeToString()
