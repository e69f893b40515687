"""Training the paper's own two networks. Examples are square crops, with colours along the last axis."""

import torch
from torch import Tensor

from hdrtv.models.checkpoint import Checkpoint, NetworkWeights
from hdrtv.models.networks import NTIRE_GAMMA, paper_network
from hdrtv.training.losses import delta_e_itp, mask_loss
from hdrtv.training.objective import Examples, Objective
from hdrtv.training.recipe import Recipe

_MU = 5000  # The strength of the mu-law tone curve in NTIRE's PSNR-mu.


class PaperObjective(Objective):
    """The paper's loss: L1, and the mask loss. Examples hold `sdr`, and `hdr` as the data set codes it."""

    max_gradient = torch.inf

    def __init__(self, recipe: Recipe, start: Checkpoint | None) -> None:
        super().__init__()
        self.recipe = recipe
        self.network = paper_network(recipe.task, recipe.kunet_width, recipe.parts, recipe.mask_loss)
        self.network.kunet.start_from_zero()
        if start and start.network:
            tensors = {name: torch.from_numpy(value) for name, value in start.network.tensors.items()}
            self.network.kunet.load_state_dict(tensors, strict=False)  # The branches start afresh.
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def checkpoint(self, training: dict[str, object]) -> Checkpoint:
        recipe = self.recipe
        state = self.network.kunet.state_dict()
        tensors = {
            name: value.cpu().contiguous().numpy().copy() for name, value in state.items() if "branches." not in name
        }
        return Checkpoint(None, NetworkWeights(recipe.task, recipe.kunet_width, recipe.parts, tensors), training)

    def forward(self, batch: Examples) -> Tensor:
        output, *branches = self._estimates(batch)
        loss = (output - batch["hdr"]).abs().mean()
        return loss + mask_loss(branches, batch["hdr"], batch["sdr"]) if branches else loss

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        output = self._estimates(batch)[0]
        target = batch["hdr"]
        if self.recipe.task == "ntire":
            return ntire_scores(output, target)
        return {"psnr": _decibels(output.clamp(0, 1) - target), "delta_e_itp": delta_e_itp(output, target).mean((1, 2))}

    def _estimates(self, batch: Examples) -> list[Tensor]:
        output, branches = self.network.kunet.with_branches(batch["sdr"].permute(0, 3, 1, 2))
        return [each.permute(0, 2, 3, 1) for each in (output, *branches)]


def ntire_scores(output: Tensor, target: Tensor) -> dict[str, Tensor]:
    """Give NTIRE 2021's two scores for each of N gamma-coded pictures: PSNR on those values, and PSNR-mu on light."""
    output = output.flatten(1).clamp_min(0)
    target = target.flatten(1)
    first = output**NTIRE_GAMMA
    second = target**NTIRE_GAMMA
    scale = second.kthvalue(round(0.99 * second.shape[1]), 1, keepdim=True).values.clamp_min(1e-9)
    first, second = ((_MU * (each / scale).tanh()).log1p() / torch.tensor(_MU).log1p() for each in (first, second))
    peak = target.amax(1, keepdim=True).clamp_min(1e-9)
    return {"psnr": _decibels((output - target) / peak), "psnr_mu": _decibels(first - second)}


def _decibels(errors: Tensor) -> Tensor:
    return -10 * errors.flatten(1).square().mean(1).clamp_min(1e-10).log10()
