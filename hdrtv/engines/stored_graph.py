"""A network's stored ONNX graph as a PyTorch module, so that every engine runs the same graph.

Rebuilding it from today's source code would give old weights another picture on a GPU than on a CPU, once that changed.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, interpolate, leaky_relu, max_pool2d, pad, pixel_shuffle

from hdrtv.errors import EngineError

Attributes = dict[str, Any]

# What ONNX takes an attribute to be if a node leaves it out.
_WINDOW = {"strides": [1, 1], "pads": [0, 0, 0, 0], "dilations": [1, 1], "auto_pad": b"NOTSET"}
_DEFAULTS: dict[str, Attributes] = {
    "AveragePool": _WINDOW | {"ceil_mode": 0, "count_include_pad": 0},
    "Conv": _WINDOW | {"group": 1},
    "DepthToSpace": {"mode": b"DCR"},
    "MaxPool": _WINDOW | {"ceil_mode": 0},
    "Pad": {"mode": b"constant"},
    "ReduceMax": {"keepdims": 1},
    "ReduceSum": {"keepdims": 1},
    "Resize": {
        "mode": b"nearest",
        "coordinate_transformation_mode": b"half_pixel",
        "nearest_mode": b"round_prefer_floor",
    },
    "Split": {"axis": 0},
}
# The forms of each operator that `_OPERATORS` computes, where it does not compute all.
_FORMS: dict[str, list[Attributes]] = {
    "AveragePool": [{"auto_pad": b"NOTSET", "ceil_mode": 0, "dilations": [1, 1]}],
    "Cast": [{"to": onnx.TensorProto.FLOAT}],
    "Conv": [{"auto_pad": b"NOTSET"}],
    "DepthToSpace": [{"mode": b"CRD"}],
    "MaxPool": [{"auto_pad": b"NOTSET", "ceil_mode": 0}],
    "Pad": [{"mode": b"edge"}],
    "Resize": [
        {"mode": b"linear", "coordinate_transformation_mode": b"half_pixel"},
        {"mode": b"nearest", "coordinate_transformation_mode": b"asymmetric", "nearest_mode": b"floor"},
    ],
}


class _WindowAttributes(TypedDict, total=False):
    """The attributes that are read from a Conv, AveragePool or MaxPool node."""

    kernel_shape: list[int]
    strides: list[int]
    pads: list[int]
    dilations: list[int]
    group: int
    count_include_pad: int


def _conv(given: Tensor, weight: Tensor, bias: Tensor | None = None, **node: Unpack[_WindowAttributes]) -> Tensor:
    if given.dtype != weight.dtype:  # Where FP16 begins. Tensor cores want the channels last.
        given = given.to(weight.dtype, memory_format=torch.channels_last)
    return conv2d(given, weight, bias, node["strides"], node["pads"][:2], node["dilations"], node["group"])


def _average_pool(given: Tensor, **node: Unpack[_WindowAttributes]) -> Tensor:
    counts_padding = bool(node["count_include_pad"])
    return avg_pool2d(given, node["kernel_shape"], node["strides"], node["pads"][:2], count_include_pad=counts_padding)


def _max_pool(given: Tensor, **node: Unpack[_WindowAttributes]) -> Tensor:
    return max_pool2d(given, node["kernel_shape"], node["strides"], node["pads"][:2], node["dilations"])


def _pad(given: Tensor, pads: list[int], *, mode: bytes) -> Tensor:
    _, _, top, left, _, _, bottom, right = pads
    return pad(given, (left, right, top, bottom), "replicate")


class _ShapeOf(NamedTuple):
    """The result of Shape. It keeps the tensor, so that ConstantOfShape knows the device too."""

    tensor: Tensor


def _slice(given: Tensor, starts: list[int], ends: list[int], axes: list[int], steps: list[int]) -> Tensor:
    parts = [slice(None)] * given.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        parts[axis] = slice(start, end, step)
    return given[tuple(parts)]


def _resize(given: Tensor, _: None, scales: list[float], *, mode: bytes, **__: object) -> Tensor:
    return interpolate(given, scale_factor=scales[-2:], mode="bilinear" if mode == b"linear" else "nearest")


# Each takes a node's inputs, and its attributes as keywords.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": torch.abs,
    "Add": operator.add,
    "AveragePool": _average_pool,
    "Cast": lambda given, *, to: given.float().contiguous(),  # Where FP16 ends.
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "ConstantOfShape": lambda shape, *, value: torch.full_like(shape.tensor, numpy_helper.to_array(value).item()),
    "Conv": _conv,
    "CumSum": lambda given, axis: given.cumsum(axis),
    "DepthToSpace": lambda given, *, blocksize, mode: pixel_shuffle(given, blocksize),
    "Div": operator.truediv,
    "Identity": lambda given: given,
    "LeakyRelu": lambda given, *, alpha=0.01: leaky_relu(given, alpha),
    "Log": torch.log,
    "MaxPool": _max_pool,
    "Mul": operator.mul,
    "Pad": _pad,
    "ReduceMax": lambda given, *, axes, keepdims: given.amax(axes, keepdim=bool(keepdims)),
    "ReduceSum": lambda given, axes, *, keepdims: given.sum(axes, keepdim=bool(keepdims)),
    "Relu": torch.relu,
    "Resize": _resize,
    "Shape": _ShapeOf,
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Split": lambda given, sizes, *, axis: given.split(sizes, axis),
    "Sqrt": torch.sqrt,
    "Sub": operator.sub,
    "Tanh": torch.tanh,
}
# Residual sums carry an overflow of any convolution to one of these, and after them it could be hidden.
_WATCHED = ("Cast", "Tanh")


def _checked_attributes(kind: str, attributes: Attributes) -> Attributes:
    """Add defaults to a node's attributes. Refuse a node that would give another picture than on a CPU."""
    attributes = _DEFAULTS.get(kind, {}) | attributes
    pads = attributes.get("pads", [])
    is_known_form = any(form.items() <= attributes.items() for form in _FORMS.get(kind, [{}]))
    if kind not in _OPERATORS:
        raise EngineError(f"the weights' graph uses {kind}, which only --engine cpu can run")
    if not is_known_form or pads[:2] != pads[2:]:
        raise EngineError(f"the weights' graph uses a form of {kind} that only --engine cpu can run")
    return attributes


def _folded(node: onnx.NodeProto, constants: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Compute the outputs of a node whose inputs are all constants."""
    if node.op_type == "Identity":
        return [constants[node.input[0]]]
    from onnx.reference import ReferenceEvaluator  # It is slow to load, and few graphs need it.

    outputs = ReferenceEvaluator(node).run(None, {name: constants[name] for name in node.input})
    return [np.asarray(each) for each in outputs]


class StoredGraph(nn.Module):
    """Runs an ONNX graph of one input and one output, with little more than the operators that `hdrtv train` writes.

    With `half`, the convolutions and all that lies between them run in FP16.
    """

    def __init__(self, serialised: bytes, half: bool = False) -> None:
        super().__init__()
        graph = onnx.load_from_string(serialised).graph
        arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._input = graph.input[0].name
        self._output = graph.output[0].name
        self._steps: list[tuple[str, list[str], list[str], Attributes]] = []
        for node in graph.node:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type == "Constant":
                arrays[node.output[0]] = numpy_helper.to_array(attributes["value"])
            elif arrays.keys() >= set(node.input):
                arrays.update(zip(node.output, _folded(node, arrays), strict=True))
            else:
                attributes = _checked_attributes(node.op_type, attributes)
                self._steps.append((node.op_type, list(node.input), list(node.output), attributes))
        learned = {name for kind, inputs, *_ in self._steps if kind == "Conv" for name in inputs[1:]}
        arrays = {name: arrays[name] for _, inputs, *_ in self._steps for name in inputs if name in arrays}
        self._tensors = [name for name, array in arrays.items() if array.ndim > 1 or name in learned]
        self._numbers = {"": None} | {name: arrays[name].tolist() for name in arrays.keys() - self._tensors}
        self.tensors = nn.ParameterList(
            torch.tensor(arrays[name], dtype=torch.float16 if half and name in learned else torch.float32)
            for name in self._tensors
        )
        self._last_uses = {name: index for index, (_, inputs, *_) in enumerate(self._steps) for name in inputs}

    def forward(self, given: Tensor, watched: list[Tensor] | None = None) -> Tensor:
        """Run the graph. `watched` receives sums that are all finite unless a convolution overflowed."""
        values = {self._input: given, **self._numbers, **dict(zip(self._tensors, self.tensors, strict=True))}
        for index, (kind, inputs, outputs, attributes) in enumerate(self._steps):
            if watched is not None and kind in _WATCHED:
                watched.append(values[inputs[0]].float().sum())
            made = _OPERATORS[kind](*(values[name] for name in inputs), **attributes)
            values.update(zip(outputs, made if kind == "Split" else [made], strict=True))
            for name in inputs:  # Free each value after its last use, since all of them together would fill a GPU.
                if self._last_uses[name] == index:
                    values[name] = None
        return values[self._output]


class WatchedGraph(nn.Module):
    """A stored graph that also gives sums, which are all finite unless something overflowed."""

    def __init__(self, serialised: bytes, half: bool) -> None:
        super().__init__()
        self.network = StoredGraph(serialised, half)

    def forward(self, given: Tensor) -> tuple[Tensor, Tensor]:
        sums: list[Tensor] = []
        made = self.network(given, sums)
        return made, torch.stack([*sums, made.sum()])
