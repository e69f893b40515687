"""Training the networks that run at full size. Examples are square crops, with colours along the last axis."""

from typing import Any

import torch
from torch import Tensor

from hdrtv.color.transfer import nits_to_pq
from hdrtv.models.checkpoint import Checkpoint, NetworkWeights
from hdrtv.models.kunet_fast import direct_nits
from hdrtv.models.networks import NTIRE_GAMMA, mixed, new_network
from hdrtv.training.losses import PQ_TO_DELTA_E, delta_e_itp, mask_loss
from hdrtv.training.objective import Examples, Objective
from hdrtv.training.recipe import Recipe

RESTORATION_WEIGHT = 30.0
_MU = 5000


class _NetworkObjective(Objective):
    stored_as = torch.float32

    def __init__(self, recipe: Recipe, start: Checkpoint | None) -> None:
        super().__init__()
        self.recipe, self.fast = recipe, start.fast if start else None
        self.network: Any = new_network(recipe.task, recipe.kunet_width, recipe.parts, recipe.mask_loss)
        self.network.kunet.start_from_zero()
        if start and start.network:
            tensors = {name: torch.from_numpy(value) for name, value in start.network.tensors.items()}
            self.network.kunet.load_state_dict(tensors, strict=False)  # The branches start afresh.
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        recipe, state = self.recipe, self.network.kunet.state_dict()
        tensors = {
            name: value.to("cpu", self.stored_as).contiguous().numpy().copy()
            for name, value in state.items()
            if not name.startswith("branches.")
        }
        return Checkpoint(self.fast, NetworkWeights(recipe.task, recipe.kunet_width, recipe.parts, tensors), training)


class KunetObjective(_NetworkObjective):
    """Examples hold `sdr` and `clean`, as `Graded` has them.

    The corrections aim at the undamaged SDR picture, which is a far less noisy target than the HDR one: most of that
    difference is the grader's choice, which no crop reveals. So the network suits any kunet-fast, and any look.
    """

    max_gradient = 10.0
    stored_as = torch.float16

    def forward(self, batch: Examples) -> Tensor:
        sdr = batch["sdr"]
        output, *branches = (each[:, :3] for each in self.network.with_branches(sdr.permute(0, 3, 1, 2)))
        damage = mixed("to_ycbcr", (batch["clean"] - sdr).permute(0, 3, 1, 2))
        # Relative to each crop's own damage, so that faint blocks count as much as lost texture.
        scale = damage.square().mean((2, 3), keepdim=True) + (1 / 255) ** 2
        loss = RESTORATION_WEIGHT * ((mixed("to_ycbcr", output) - damage).square() / scale).mean()
        if not branches:
            return loss
        estimates = [_direct_pq(sdr + each.permute(0, 2, 3, 1)) for each in branches]
        return loss + PQ_TO_DELTA_E * mask_loss(estimates, _direct_pq(batch["clean"]), sdr)

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        """Delta E ITP from the undamaged picture, with and without the corrections."""
        sdr, truth = batch["sdr"], _direct_pq(batch["clean"])
        restored = sdr + self.network(sdr.permute(0, 3, 1, 2))[:, :3].permute(0, 2, 3, 1)
        ours, before = (delta_e_itp(_direct_pq(each), truth).mean((1, 2)) for each in (restored, sdr))
        return {"delta_e_itp": ours, "uncorrected_delta_e_itp": before}

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        checkpoint = super().checkpoint(training)
        assert checkpoint.network
        for name in ("last.weight", "last.bias"):  # Extra lift, which weights of format 2 have, would relight graphics.
            checkpoint.network.tensors[name][3:] = 0
        return checkpoint


def _direct_pq(rgb: Tensor) -> Tensor:
    return nits_to_pq(direct_nits(rgb.clamp(1e-3, 1)))  # PQ has no finite slope at zero.


class PaperObjective(_NetworkObjective):
    """Examples hold `sdr`, and `hdr` as the data set codes it. The loss is the paper's: L1, and the mask loss."""

    max_gradient = torch.inf

    def forward(self, batch: Examples) -> Tensor:
        output, *branches = self._estimates(batch)
        loss = (output - batch["hdr"]).abs().mean()
        return loss + mask_loss(branches, batch["hdr"], batch["sdr"]) if branches else loss

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        output, target = self._estimates(batch)[0], batch["hdr"]
        if self.recipe.task == "ntire":
            return ntire_scores(output, target)
        return {"psnr": _decibels(output.clamp(0, 1) - target), "delta_e_itp": delta_e_itp(output, target).mean((1, 2))}

    def _estimates(self, batch: Examples) -> list[Tensor]:
        output, branches = self.network.kunet.with_branches(batch["sdr"].permute(0, 3, 1, 2))
        return [each.permute(0, 2, 3, 1) for each in (output, *branches)]


def ntire_scores(output: Tensor, target: Tensor) -> dict[str, Tensor]:
    """NTIRE 2021's two scores, for each of N gamma-coded pictures. PSNR is on those values, and PSNR-mu on light."""
    output, target = output.flatten(1).clamp_min(0), target.flatten(1)
    first, second = output**NTIRE_GAMMA, target**NTIRE_GAMMA
    scale = second.kthvalue(round(0.99 * second.shape[1]), 1, keepdim=True).values.clamp_min(1e-9)
    first, second = ((_MU * (each / scale).tanh()).log1p() / torch.tensor(_MU).log1p() for each in (first, second))
    peak = target.amax(1, keepdim=True).clamp_min(1e-9)
    return {"psnr": _decibels((output - target) / peak), "psnr_mu": _decibels(first - second)}


def _decibels(errors: Tensor) -> Tensor:
    return -10 * errors.flatten(1).square().mean(1).clamp_min(1e-10).log10()
