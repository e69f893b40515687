"""Someone else's network as an ONNX file, which takes SDR R'G'B' to PQ BT.2020.

The file does not say how far around a pixel it reads, so that is found by trying it.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import TensorProto, helper

from hdrtv.engines.tiling import ReceptiveField
from hdrtv.errors import InputError
from hdrtv.models.runtime import cpu_session
from hdrtv.threads import usable_cores

if TYPE_CHECKING:
    from torch import nn

_MAX_BYTES = 2**31 - 1  # ONNX's own limit for one file.
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
_SHAPE = (1, 3, "height", "width")
_STEPS = (1, 2, 4, 8, 16, 32, 64)
_SIDE = 64  # Trial pictures are this high, and a multiple of every step.
_LENGTH = 704
_ANY_DISTANCE = 1 << 15  # No picture is cut into tiles with such a halo.
_SAME = 1e-4
_LEAST_CHANNELS = 32
_MOST_LIVE_TENSORS = 10


class ForeignNetwork:
    channels = 3

    def __init__(self, path: Path) -> None:
        model = _read(path)
        graph = model.SerializeToString()
        self.stored_graph: bytes | None = graph
        self.wiring = hashlib.sha256(graph).hexdigest()
        self._width = max([_LEAST_CHANNELS, *(each.dims[0] for each in model.graph.initializer if len(each.dims) == 4)])
        try:
            self._session = cpu_session(graph, usable_cores())
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise InputError(f"{path} holds a network that does not run: {' '.join(str(error).split())}") from error
        self.receptive_field = self._tried(path)
        del self._session

    def bytes_per_pixel(self, half: bool) -> int:
        return _MOST_LIVE_TENSORS * 4 * min(self._width, 4 * _LEAST_CHANNELS)

    def module(self, half: bool) -> "nn.Module":
        from hdrtv.kinds.foreign_graph import ForeignGraph

        assert self.stored_graph
        return ForeignGraph(self.stored_graph, self.receptive_field.step)

    def _made(self, picture: np.ndarray) -> np.ndarray | None:
        """Run the network, and give None if it fails, or changes the picture's shape."""
        try:
            [made] = self._session.run(["made"], {"sdr": np.ascontiguousarray(picture)})
        except Exception:
            return None
        return made if made.shape == picture.shape and np.isfinite(made).all() else None

    def _tried(self, path: Path) -> ReceptiveField:
        noise = np.random.default_rng(0).random((1, 3, 2 * _SIDE, _LENGTH + _SIDE), np.float32)
        steps = (each for each in _STEPS if self._made(noise[..., : _SIDE + each, : _SIDE + each]) is not None)
        least_step = next(steps, None)
        strip = noise[..., :_SIDE, :_LENGTH]
        plain = self._made(strip)
        changed = self._made(np.concatenate([0 * strip[..., :_SIDE], strip[..., _SIDE:]], -1))
        if least_step is None or plain is None or changed is None:
            raise InputError(
                f"{path} does not take pictures (1, 3, H, W) of any size to finite ones of that shape; "
                "export it with H and W as dynamic axes"
            )
        reach = max(np.flatnonzero((plain != changed).any((0, 1, 2))), default=0) + 1 - _SIDE
        if 2 * reach <= _LENGTH - 2 * _SIDE:
            inside = slice(reach + _SIDE, _LENGTH - _SIDE - reach + 1)
            for step in (each for each in _STEPS if each >= least_step):  # A tile may start only where this holds.
                moved = self._made(noise[..., :_SIDE, step : _LENGTH + step])
                if moved is not None and np.abs(np.roll(moved, step, -1) - plain)[..., inside].max() < _SAME:
                    return ReceptiveField(step, int(-(-max(reach, 0) // step) + 2) * step)
        return ReceptiveField(least_step, _ANY_DISTANCE)


def _read(path: Path) -> onnx.ModelProto:
    """Load a graph and check it. Its input becomes `sdr`, and its outputs `made` and `checksum`, all float32."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is larger than the 2 GB that an ONNX file can be")
    try:
        model = onnx.load_from_string(path.read_bytes())
    except Exception as error:  # Protobuf's errors differ with its version.
        raise InputError(f"{path} is not an ONNX file") from error
    domains = {"", "ai.onnx", *(function.domain for function in model.functions)}
    for part in _parts_of(model):
        if isinstance(part, TensorProto) and (part.external_data or part.data_location == TensorProto.EXTERNAL):
            raise InputError(f"{path} names other files for its weights; save it as one file, with no external data")
        if isinstance(part, onnx.NodeProto) and part.domain not in domains:  # Some of those can load files.
            raise InputError(f"{path} uses {part.domain}.{part.op_type}, which is not a standard ONNX operator")
    weights = {each.name for each in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in weights]
    if len(inputs) != 1 or len(model.graph.output) != 1 or not all(map(_is_a_picture, (*inputs, *model.graph.output))):
        found = " to ".join(", ".join(map(_shape_of, ports)) or "nothing" for ports in (inputs, model.graph.output))
        raise InputError(f"{path} takes {found}, where one picture of floats (1, 3, H, W) must go to another")
    return _with_our_ports(model, inputs[0])


def _parts_of(message: Message) -> Iterator[Message]:
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            parts = [value] if isinstance(value, Message) else value
            for part in parts:
                yield from _parts_of(part)


def _is_a_picture(port: onnx.ValueInfoProto) -> bool:
    tensor = port.type.tensor_type
    sizes = [each.dim_value for each in tensor.shape.dim] or [0] * 4  # 0 is a size that is left open.
    return tensor.elem_type in _FLOATS and len(sizes) == 4 and sizes[0] in (0, 1) and sizes[1] in (0, 3)


def _shape_of(port: onnx.ValueInfoProto) -> str:
    return f"({', '.join(str(each.dim_value or '?') for each in port.type.tensor_type.shape.dim)})"


def _with_our_ports(model: onnx.ModelProto, given: onnx.ValueInfoProto) -> onnx.ModelProto:
    prefix = "theirs/"
    graph = onnx.compose.add_prefix_graph(model.graph, prefix)
    nodes = [
        helper.make_node("Cast", ["sdr"], [prefix + given.name], to=given.type.tensor_type.elem_type),
        *graph.node,
        helper.make_node("Cast", [graph.output[0].name], ["made"], to=TensorProto.FLOAT),
        helper.make_node("ReduceSum", ["made"], ["sum"]),
        helper.make_node("Reshape", ["sum", "flat"], ["checksum"]),
    ]
    sdr, made, checksum = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in (("sdr", _SHAPE), ("made", _SHAPE), ("checksum", [1]))
    )
    constants = [*graph.initializer, helper.make_tensor("flat", TensorProto.INT64, [1], [1])]
    model.graph.CopyFrom(helper.make_graph(nodes, "network", [sdr], [made, checksum], constants))
    return model
