"""Training the restorer of `kunet`. Examples hold crops (S, S, 3) of R'G'B': `sdr` as it arrives, and `clean`.

The target is the undamaged SDR picture, which is far less noisy than the HDR one: most of that difference is the
grader's choice, which no crop reveals. So the network suits any kunet-fast, any look and any trim.
"""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.functional import pad, smooth_l1_loss

from hdrtv.models.checkpoint import Checkpoint, NetworkWeights
from hdrtv.models.freeze import restorer_graph
from hdrtv.models.highlights import level_of, onset
from hdrtv.models.kunet_fast import direct_nits
from hdrtv.models.networks import Paper, thaw_network
from hdrtv.models.restorer import Restorer
from hdrtv.training.losses import LUMA, nits_to_itp
from hdrtv.training.muon import Muon
from hdrtv.training.objective import Examples, Objective, has_bfloat16
from hdrtv.training.recipe import Recipe

SIZE_STEP = 16  # The restorer takes only sides that are multiples of this.
HIGHLIGHT_GAIN = 1.5  # Errors are seen through a curve that adds this much of white to white, as a look might.
UNSEEN_DELTA_E = 2.5  # Below about this, the loss is a square.
PLAIN_WEIGHT = 20.0  # Weighs the error of R'G'B', which still has a gradient where a channel has left 0..1.
GRAIN_WEIGHT = 0.15  # Weighs luma's error over its damage. Smoothing a clean source's grain would raise that.

Output = TypeVar("Output")


class KunetObjective(Objective):
    max_gradient = 0.5

    def __init__(self, recipe: Recipe, start: Checkpoint | None) -> None:
        super().__init__()
        assert start
        earlier = start.network if start.network and start.network.task == recipe.task else None
        self.fast = start.fast
        self.weights = earlier or NetworkWeights(recipe.task, recipe.kunet_width, recipe.parts, {})
        network = thaw_network(earlier) if earlier else Restorer(recipe.kunet_width, recipe.parts)
        assert not isinstance(network, Paper)  # Only the paper's own tasks thaw to that.
        body: torch.nn.Module = network.kunet
        body.forward = _in_bfloat16(body.forward)
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # PyTorch's stubs lack this form.
        self.network = network

    def optimiser(self) -> torch.optim.Optimizer:
        named = dict(self.named_parameters())
        hidden = [
            name for name, each in named.items() if each.ndim == 4 and not {"answers", "last"} & {*name.split(".")}
        ]
        return Muon([named.pop(name) for name in hidden], named.values())

    def forward(self, batch: Examples) -> Tensor:
        sdr = batch["sdr"]
        clean = batch["clean"]
        if self.training:
            flipped = [axis for axis in (1, 2) if torch.rand(()) < 0.5]
            turned = 1 + int(torch.randint(2, ()))
            sdr, clean = (each.flip(flipped).transpose(1, turned) for each in (sdr, clean))
        restored = self._restored(sdr)
        # Delta E costs as much as the network does, so each step takes it at one pixel in four.
        row, column = torch.randint(2, (2,)).tolist()
        squares = _squared_delta_e(restored[:, row::2, column::2], clean[:, row::2, column::2])
        # The root of each crop's mean keeps the worst crops from drowning the clean ones.
        loss = (squares + UNSEEN_DELTA_E**2).sqrt().mean((1, 2)).sqrt().mean()
        loss = loss + PLAIN_WEIGHT * smooth_l1_loss(restored, clean, beta=2 / 255)
        left, damage = (((each - clean) @ LUMA.to(each.device)).square().mean((1, 2)) for each in (restored, sdr))
        return loss + GRAIN_WEIGHT * (left / (damage + (0.5 / 255) ** 2)).mean()

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        """Measure Delta E ITP from the undamaged picture, with and without the corrections."""
        pictures = {"delta_e_itp": self._restored(batch["sdr"]), "uncorrected_delta_e_itp": batch["sdr"]}
        return {name: _squared_delta_e(each, batch["clean"]).sqrt().mean((1, 2)) for name, each in pictures.items()}

    def checkpoint(self, training: dict[str, object]) -> Checkpoint:
        state = self.network.kunet.state_dict()
        tensors = {name: value.to("cpu", torch.float16).contiguous().numpy() for name, value in state.items()}
        weights = replace(self.weights, tensors=tensors, graph=b"")
        if not weights.is_guided:
            for name in ("last.weight", "last.bias"):  # Extra lift, which format 2 has, would relight graphics.
                tensors[name][3:] = 0
        elif find_spec("onnx"):  # A pack trains without it, and the graph is then made when the weights are used.
            weights = replace(weights, graph=restorer_graph(thaw_network(weights)))
        return Checkpoint(self.fast, weights, training)

    def _restored(self, sdr: Tensor) -> Tensor:
        side = sdr.shape[1]
        planes = pad(sdr.permute(0, 3, 1, 2).contiguous(), (0, -side % SIZE_STEP) * 2, "replicate")
        return self.network.restored(planes)[..., :side, :side].permute(0, 2, 3, 1)


def _in_bfloat16(forward: Callable[..., Output]) -> Callable[..., Output]:
    """Wrap the convolutions to run in bfloat16 where that is quick. The filters and colours around them need FP32."""

    def quick(*inputs: Tensor) -> Output:
        with torch.autocast(inputs[0].device.type, torch.bfloat16, enabled=has_bfloat16(inputs[0])):
            return forward(*(each.contiguous(memory_format=torch.channels_last) for each in inputs))

    return quick


def _squared_delta_e(first: Tensor, second: Tensor) -> Tensor:
    def itp(rgb: Tensor) -> Tensor:
        rgb = rgb.contiguous().clamp(1e-3, 1)  # PQ has no finite slope at zero.
        return nits_to_itp(direct_nits(rgb) * (1 + HIGHLIGHT_GAIN * onset(level_of(rgb.amax(-1, keepdim=True)))))

    return (itp(first) - itp(second)).square().sum(-1)
