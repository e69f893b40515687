"""Between a live PyTorch model and a stored checkpoint."""

import copy
import io
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hdrtv.models.checkpoint import FastWeights
from hdrtv.models.highlights import THUMBNAIL_CHANNELS
from hdrtv.models.kunet_fast import FastConverter

ONNX_OPSET = 17
_ANY_COUNT = {name: {0: "count"} for name in ("rgb", "gains", "reach", "thumbnails", "fields")}


def freeze(model: FastConverter) -> FastWeights:
    model, thumbnails = copy.deepcopy(model).cpu(), torch.zeros(1, THUMBNAIL_CHANNELS, *model.thumbnail_size)
    return FastWeights(
        map_width=model.color_map.width,
        kunet_width=model.fields.kunet.width if model.fields else 0,
        thumbnail_size=model.thumbnail_size,
        has_rules=bool(model.fields and model.fields.has_rules),
        tensors={name: value.contiguous().numpy() for name, value in model.state_dict().items()},
        color_map_onnx=to_onnx(model.color_map, {"rgb": torch.zeros(2, 3)}, ["gains", "reach"], _ANY_COUNT),
        fields_onnx=to_onnx(model.fields, {"thumbnails": thumbnails}, ["fields"], _ANY_COUNT) if model.fields else b"",
    )


def thaw(weights: FastWeights) -> FastConverter:
    model = FastConverter(weights.map_width, weights.kunet_width, weights.thumbnail_size, weights.has_rules)
    model.load_state_dict({name: torch.from_numpy(value) for name, value in weights.tensors.items()})
    return model.eval()


def to_onnx(module: nn.Module, examples: dict[str, Tensor], outputs: Sequence[str], open_axes: dict[str, Any]) -> bytes:
    """Trace a module on named inputs. `open_axes` names, for an input or an output, the axes that may vary."""
    graph: Any = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor writes the exporting machine's paths into the graph.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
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
