"""Running graphs in PyTorch: compiled for a GPU, or eagerly in FP32 as the reference for all other engines."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule

from hdrtv.engines.graph_engine import Runner, Runtime
from hdrtv.engines.graphs import Graph

Compiled = Callable[..., Tensor | Sequence[Tensor]]  # From a graph's inputs to its outputs.
Compiler = Callable[[GraphModule, list[Tensor]], Compiled]  # From a traced graph and example inputs to a function.


def inductor(traced: GraphModule, examples: list[Any]) -> Compiled:
    """Compile with PyTorch's own compiler, which fuses the colour stages and the network's pointwise steps."""
    import torch._inductor

    return torch._inductor.compile(traced, examples)


class TorchRuntime(Runtime):
    kind = "torch"

    def __init__(self, device: torch.device, half: bool = False, compiler: Compiler | None = None) -> None:
        self.label = f"torch ({device})"
        self.device = device
        self.half = half
        self._compiler = compiler

    def load(self, graph: Graph) -> Runner:
        module = graph.module.to(self.device)
        function: Compiled = module
        if self._compiler:
            # Ahead of time, and not by torch.compile. That recompiles whenever a guard fails, so the code that ran
            # might not be the code that was probed, and it gives up after a few frame sizes.
            examples = graph.example(self.device)
            try:
                with torch.no_grad(), self._cudnn_settings():
                    traced = torch.export.export(module, examples, strict=False).module()
                    function = self._compiler(traced, list(examples))
            except Exception as error:  # A compiler can fail in any way, as when it finds no C compiler.
                raise RuntimeError(error) from error

        def run(*inputs: Tensor) -> Sequence[Tensor]:
            with self._cudnn_settings():
                outputs = function(*inputs)
            return (outputs,) if isinstance(outputs, Tensor) else outputs

        return run

    def _cudnn_settings(self) -> AbstractContextManager[None]:
        return torch.backends.cudnn.flags(enabled=True, benchmark=self.half, allow_tf32=False)
