"""A whole conversion as one ONNX graph, for use outside hdrtv. It is joined from the graphs that the engines run."""

from typing import Literal

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hdrtv.analysis.grading import Graded
from hdrtv.engines.base import Task
from hdrtv.engines.graphs import build_graphs
from hdrtv.engines.inputs import grade_inputs
from hdrtv.engines.onnx import export_graph

MemoryTensors = Literal["required", "optional", "none"]
_MEMORY_INPUTS = ("memory", "moment")  # With zeros in these, a frame is converted as a still.


def whole_graph(task: Task, graded: Graded, half: bool, memory: MemoryTensors) -> bytes:
    """Join the graphs into one, from `frame` to `converted` and `light`. A full-size network runs without tiles."""
    graphs = build_graphs(task, half)
    # Inputs and outputs keep their names, which is what connects the parts.
    parts = [
        onnx.compose.add_prefix(
            onnx.load_from_string(export_graph(graph)), f"{name}/", rename_inputs=False, rename_outputs=False
        )
        for name, graph in graphs.items()
    ]
    ports = {port.name: port for part in parts for port in (*part.graph.input, *part.graph.output)}
    shapes = {name: shape for graph in graphs.values() for name, shape in graph.inputs.items()}
    constants = grade_inputs(set(shapes), task.source, graded, task.needs)
    if memory != "required":
        constants |= {name: np.zeros(shapes[name], np.float32) for name in _MEMORY_INPUTS if name in shapes}
    inputs = ("frame",) if memory == "none" else ("frame", *_MEMORY_INPUTS)
    outputs = ("converted", "light") if memory == "none" else ("converted", "light", "next_memory")
    joined = helper.make_graph(
        [node for part in parts for node in part.graph.node],
        "hdrtv",
        [ports[name] for name in inputs if name in ports],
        [ports[name] for name in outputs if name in ports],
        [tensor for part in parts for tensor in part.graph.initializer]
        + [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    whole = helper.make_model(
        joined, producer_name="hdrtv", opset_imports=parts[0].opset_import, ir_version=parts[0].ir_version
    )
    return whole.SerializeToString()
