"""Converting between a live PyTorch model and a stored checkpoint."""

import copy
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hdrtv.models.checkpoint import FastWeights
from hdrtv.models.highlights import NETWORK_PLANES, NETWORK_STEP
from hdrtv.models.kunet_fast import FastParts

ONNX_OPSET = 17
_ANY_COUNT = {name: {0: "count"} for name in ("rgb", "gains", "reach")}
_ANY_SIZE = {"planes": {2: "height", 3: "width"}, "logits": {2: "rows", 3: "columns"}}


def freeze(parts: FastParts) -> FastWeights:
    parts = copy.deepcopy(parts).cpu().eval()
    planes = torch.zeros(1, NETWORK_PLANES, NETWORK_STEP, NETWORK_STEP)
    return FastWeights(
        map_width=parts.color_map.width,
        kunet_width=parts.regions.width if parts.regions else 0,
        tensors={name: value.contiguous().numpy() for name, value in parts.state_dict().items()},
        color_map_onnx=to_onnx(parts.color_map, {"rgb": torch.zeros(2, 3)}, ["gains", "reach"], _ANY_COUNT),
        network_onnx=to_onnx(parts.regions, {"planes": planes}, ["logits"], _ANY_SIZE) if parts.regions else b"",
    )


def restorer_graph(restorer: nn.Module) -> bytes:
    open_axes = {name: {2: "height", 3: "width"} for name in ("sdr", "corrections")}
    return to_onnx(restorer, {"sdr": torch.zeros(1, 3, 32, 32)}, ["corrections"], open_axes)


def thaw(weights: FastWeights) -> FastParts:
    """Rebuild the PyTorch modules. From weights with an earlier kind of network, only the colour map is rebuilt."""
    parts = FastParts(weights.map_width, weights.kunet_width if weights.has_region_network else 0)
    load_into(parts, {name: torch.from_numpy(weights.tensors[name]) for name in parts.state_dict()})
    return parts.eval()


def load_into(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Load the tensors that a module has names for. A colour map may be smaller, as that of format 2 is.

    Its units then get nothing from the inputs and the units that they lacked, so they compute what they did, and
    the outputs that it lacked are zero.
    """
    for name, own in module.state_dict().items():
        if (stored := tensors.get(name)) is not None and stored.shape != own.shape:
            is_last = ".layers.4." in name
            (own if is_last else own[: len(stored)]).zero_()[tuple(map(slice, stored.shape))] = stored
        elif stored is not None:
            own.copy_(stored)


def to_onnx(
    module: nn.Module, examples: dict[str, Tensor], outputs: Sequence[str], open_axes: Mapping[str, Mapping[int, str]]
) -> bytes:
    """Trace a module on named inputs. `open_axes` names, for an input or an output, the axes that may vary."""
    graph: Any = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor writes the exporting machine's paths into the graph.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        warnings.filterwarnings(
            "ignore", "Converting a tensor to a Python integer|Using len"
        )  # Those shapes are fixed.
        torch.onnx.export(
            module,
            tuple(examples.values()),
            graph,
            input_names=list(examples),
            output_names=list(outputs),
            dynamic_axes={name: axes for name, axes in open_axes.items() if name in (*examples, *outputs)},
            opset_version=ONNX_OPSET,
            dynamo=False,
        )
    return graph.getvalue()
