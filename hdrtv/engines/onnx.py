"""Graphs as ONNX, and running them in ONNX Runtime on the CPU."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hdrtv.engines.graph_engine import Runner
from hdrtv.engines.graphs import GivenAsOnnx, Graph
from hdrtv.models.freeze import to_onnx
from hdrtv.models.runtime import cpu_session, onnxruntime
from hdrtv.threads import usable_cores


def export_graph(graph: Graph) -> bytes:
    """Export a graph as ONNX, which runs it once.

    The network is traced on a tiny tile, and gets its size from whoever loads it.
    """
    if isinstance(graph.module, GivenAsOnnx):
        return graph.module.graph
    if graph.name == "network":
        sides = {name: {2: "height", 3: "width"} for name in ("sdr", "made")}
        return to_onnx(graph.module, {"sdr": torch.zeros(1, 3, 32, 32)}, list(graph.outputs), sides)
    return to_onnx(graph.module, dict(zip(graph.inputs, graph.example(), strict=True)), list(graph.outputs), {})


class OnnxRuntime:
    kind = "cpu"
    label = "cpu"
    device = torch.device("cpu")

    def __init__(self, half: bool = False) -> None:
        self.half = half
        self._options = onnxruntime.RunOptions()

    def load(self, graph: Graph) -> Runner:
        session = cpu_session(export_graph(graph), usable_cores())

        def run(*inputs: Tensor) -> Sequence[Tensor]:
            arrays = {name: tensor.numpy() for name, tensor in zip(graph.inputs, inputs, strict=True)}
            try:
                return [torch.from_numpy(output) for output in session.run(None, arrays, self._options)]
            except Exception as error:  # ONNX Runtime's errors have no narrower base.
                raise RuntimeError(error) from error

        return run

    def interrupt(self) -> None:
        self._options.terminate = True
