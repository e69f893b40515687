"""The PyTorch half of `hdrtv.kinds.foreign`."""

from contextlib import suppress

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from hdrtv.engines.graphs import GivenAsOnnx
from hdrtv.engines.stored_graph import StoredGraph
from hdrtv.models.runtime import cpu_session
from hdrtv.threads import usable_cores

_SAME = 1e-4
_CHECKSUM_NODES = 2


class ForeignGraph(GivenAsOnnx):
    """TensorRT takes the graph as it is. PyTorch runs it if it gets the same picture, and else ONNX Runtime does."""

    def __init__(self, graph: bytes, step: int) -> None:
        super().__init__(graph)
        self._session = cpu_session(graph, usable_cores())
        self.network: nn.Module | None = None
        model = onnx.load_from_string(graph)
        del model.graph.node[-_CHECKSUM_NODES:]
        trial = torch.from_numpy(np.random.default_rng(0).random((1, 3, 64, 64 + step), np.float32))
        with suppress(Exception), torch.no_grad():  # An operator of an unknown form can fail in any way.
            network = StoredGraph(model.SerializeToString())
            if (network(trial) - self(trial)[0]).abs().max() < _SAME:
                self.network = network

    def forward(self, sdr: Tensor) -> tuple[Tensor, Tensor]:
        if self.network:
            made = self.network(sdr)
        else:
            made = torch.from_numpy(self._session.run(["made"], {"sdr": sdr.cpu().numpy()})[0]).to(sdr.device)
        return made, made.sum()[None]
