"""The graphics network's stored ONNX graph as a PyTorch module, so that every engine runs the same graph.

Rebuilding it from today's source code would give old weights another picture on a GPU than on a CPU, once that changed.
"""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate

from hdrtv.errors import EngineError

# Each takes a node's inputs, and its attributes as keywords.
_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": lambda first, second: first + second,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": lambda given, weight, bias=None, *, strides, pads, **_: conv2d(given, weight, bias, strides, pads[:2]),
    "Mul": lambda first, second: first * second,
    "Relu": torch.relu,
    "Resize": lambda features, *_, **__: interpolate(features, scale_factor=2.0),  # It only ever doubles, by repeating.
    "Tanh": torch.tanh,
}


class StoredGraph(nn.Module):
    """It knows only the operators that `hdrtv train` writes, and one input and one output."""

    def __init__(self, serialised: bytes) -> None:
        super().__init__()
        graph = onnx.load_from_string(serialised).graph
        constants = {tensor.name: tensor for tensor in graph.initializer}
        self._input, self._output = graph.input[0].name, graph.output[0].name
        self._steps: list[tuple[str, list[str], str, dict[str, Any]]] = []
        for node in graph.node:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type in ("Constant", "Identity") and (
                value := attributes.get("value") or constants.get(node.input[0])
            ):
                constants[node.output[0]] = value
            elif node.op_type in _OPERATORS:
                self._steps.append((node.op_type, list(filter(None, node.input)), node.output[0], attributes))
            else:
                raise EngineError(f"the weights' graph uses {node.op_type}, which only --engine cpu can run")
        self._constants = list(constants)
        self.tensors = nn.ParameterList(torch.tensor(numpy_helper.to_array(each)) for each in constants.values())

    def forward(self, given: Tensor) -> Tensor:
        values = {self._input: given, **dict(zip(self._constants, self.tensors, strict=True))}
        for operator, inputs, output, attributes in self._steps:
            values[output] = _OPERATORS[operator](*(values[name] for name in inputs), **attributes)
        return values[self._output]
