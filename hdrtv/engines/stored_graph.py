"""A network's stored ONNX graph as a PyTorch module, so that every engine runs the same graph.

Rebuilding it from today's source code would give old weights another picture on a GPU than on a CPU, once that changed.
"""

import operator
from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, interpolate, pixel_shuffle

from hdrtv.errors import EngineError


def _conv(given: Tensor, weight: Tensor, bias: Tensor | None = None, *, strides: Any, pads: Any, **_: Any) -> Tensor:
    if given.dtype != weight.dtype:  # Where FP16 begins. Tensor cores want the channels last.
        given = given.to(weight.dtype, memory_format=torch.channels_last)
    return conv2d(given, weight, bias, strides, pads[:2])


def _average(given: Tensor, *, kernel_shape: Any, strides: Any, pads: Any, **_: Any) -> Tensor:
    return avg_pool2d(given, kernel_shape, strides, pads[:2], count_include_pad=False)


def _resize(given: Tensor, _: None, scales: list[float], *, mode: bytes, **__: Any) -> Tensor:
    return interpolate(given, scale_factor=scales[-1], mode="bilinear" if mode == b"linear" else "nearest")


# Each takes a node's inputs, and its attributes as keywords.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": torch.abs,
    "Add": operator.add,
    "AveragePool": _average,
    "Cast": lambda given, *, to: given.float().contiguous(),  # Where FP16 ends.
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "DepthToSpace": lambda given, *, blocksize, mode: pixel_shuffle(given, blocksize),
    "Div": operator.truediv,
    "Log": torch.log,
    "Mul": operator.mul,
    "ReduceSum": lambda given, axes, *, keepdims: given.sum(axes, keepdim=True),
    "Relu": torch.relu,
    "Resize": _resize,
    "Sigmoid": torch.sigmoid,
    "Slice": lambda given, starts, ends, axes, steps: given[(slice(None),) * axes[0] + (slice(starts[0], ends[0]),)],
    "Split": lambda given, sizes, *, axis: given.split(sizes, axis),
    "Sqrt": torch.sqrt,
    "Sub": operator.sub,
    "Tanh": torch.tanh,
}
# Residual sums carry an overflow of any convolution to one of these, and after them it could be hidden.
_WATCHED = ("Cast", "Tanh")


class StoredGraph(nn.Module):
    """It knows only the operators that `hdrtv train` writes, and one input and one output.

    With `half`, the convolutions and all that lies between them run in FP16.
    """

    def __init__(self, serialised: bytes, half: bool = False) -> None:
        super().__init__()
        graph = onnx.load_from_string(serialised).graph
        constants = {tensor.name: tensor for tensor in graph.initializer}
        self._input, self._output = graph.input[0].name, graph.output[0].name
        self._steps: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        for node in graph.node:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type in ("Constant", "Identity") and (
                value := attributes.get("value") or constants.get(node.input[0])
            ):
                constants[node.output[0]] = value
            elif node.op_type in _OPERATORS:
                self._steps.append((node.op_type, list(node.input), list(node.output), attributes))
            else:
                raise EngineError(f"the weights' graph uses {node.op_type}, which only --engine cpu can run")
        learned = {name for kind, inputs, *_ in self._steps if kind == "Conv" for name in inputs[1:]}
        arrays = {name: numpy_helper.to_array(each) for name, each in constants.items()}
        self._tensors = [name for name, array in arrays.items() if array.ndim > 1 or name in learned]
        self._numbers = {"": None} | {name: arrays[name].tolist() for name in arrays.keys() - self._tensors}
        self.tensors = nn.ParameterList(
            torch.tensor(arrays[name], dtype=torch.float16 if half and name in learned else torch.float32)
            for name in self._tensors
        )
        self._last_uses = {name: index for index, (_, inputs, *_) in enumerate(self._steps) for name in inputs}

    def forward(self, given: Tensor, watched: list[Tensor] | None = None) -> Tensor:
        """`watched` receives sums that are all finite unless a convolution overflowed."""
        values = {self._input: given, **self._numbers, **dict(zip(self._tensors, self.tensors, strict=True))}
        for index, (kind, inputs, outputs, attributes) in enumerate(self._steps):
            if watched is not None and kind in _WATCHED:
                watched.append(values[inputs[0]].float().sum())
            made = _OPERATORS[kind](*(values[name] for name in inputs), **attributes)
            values.update(zip(outputs, made if kind == "Split" else [made], strict=True))
            for name in inputs:  # Together, a whole frame's steps would fill a GPU.
                if self._last_uses[name] == index:
                    values[name] = None
        return values[self._output]
