"""The paper's own KUNet at full size, which runs from its PyTorch source. `kunet` of format 2 has one too."""

import copy
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from hdrtv.engines.tiling import ReceptiveField
from hdrtv.models.networks import Paper, PaperRestorer

_MOST_LIVE_TENSORS = 10  # KUNet never holds this many full-size tensors of its width at once.


class PaperNetwork:
    receptive_field = ReceptiveField(step=4, halo=148)
    stored_graph: bytes | None = None

    def __init__(self, network: Paper | PaperRestorer) -> None:
        self.network = network
        self.channels = 3 if isinstance(network, Paper) else 4
        self.wiring = repr((network.kunet.parts, network.task if isinstance(network, Paper) else None))

    def bytes_per_pixel(self, half: bool) -> int:
        return _MOST_LIVE_TENSORS * self.network.kunet.width * (2 if half else 4)

    def module(self, half: bool) -> nn.Module:
        return _OverflowWatched(self.network, half)


class _OverflowWatched(nn.Module):
    """A copy of a full-size network, which also gives a checksum that is not finite if anything overflowed.

    The output alone would not show that, since a GPU's ReLU may turn NaN into 0. So the input of every convolution is
    summed, before a ReLU can hide it. Inside a trunk there is no need, as its residual sums carry an overflow along.
    """

    def __init__(self, network: Paper | PaperRestorer, half: bool) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        self.network.add_module("kunet", _AtPrecision(self.network.kunet, half))

    def forward(self, sdr: Tensor) -> tuple[Tensor, Tensor]:
        sums: list[Tensor] = []

        def add(tensor: Tensor) -> None:
            sums.append(tensor.float().sum())

        with ExitStack() as hooks:
            hooks.enter_context(self.network.kunet.register_forward_hook(lambda layer, inputs, output: add(output)))
            for name, layer in self.network.named_modules():
                if isinstance(layer, nn.Conv2d) and ".trunks." not in name:
                    hooks.enter_context(layer.register_forward_pre_hook(lambda layer, inputs: add(inputs[0])))
            made = self.network(sdr)
        return made, torch.stack([*sums, made.sum()])


class _AtPrecision(nn.Module):
    """Runs a network in FP16 or FP32, with FP32 inputs and outputs. FP16 is channels-last, as tensor cores want."""

    def __init__(self, network: nn.Module, half: bool) -> None:
        super().__init__()
        self.precision = torch.float16 if half else torch.float32
        self.layout = torch.channels_last if half else torch.contiguous_format
        self.network = network.to(self.precision, memory_format=self.layout)  # type: ignore[call-overload]

    def forward(self, picture: Tensor) -> Tensor:
        return self.network(picture.to(self.precision, memory_format=self.layout)).float().contiguous()
