"""Training the networks that run at full size. Examples are square crops, with colours along the last axis."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from hdrtv.models.checkpoint import Checkpoint, NetworkWeights
from hdrtv.models.freeze import thaw
from hdrtv.models.kunet_fast import highlight_level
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
    """Examples hold `sdr`, `clean`, `hdr` and `drawn` as `Graded` has them, and the base's `fields`, scaled down.

    The corrections of colour aim at the undamaged SDR picture, which is a far less noisy target than the HDR one:
    most of that difference is the grader's choice, which no crop reveals. The extra lift aims at the HDR highlights.
    """

    max_gradient = 10.0
    stored_as = torch.float16

    def __init__(self, recipe: Recipe, start: Checkpoint | None) -> None:
        super().__init__(recipe, start)
        assert self.fast
        self.base = thaw(self.fast).requires_grad_(False)

    def forward(self, batch: Examples) -> Tensor:
        sdr, fields = batch["sdr"], _fields(batch)
        output, *branches = self.network.with_branches(sdr.permute(0, 3, 1, 2))
        damage = mixed("to_ycbcr", (batch["clean"] - sdr).permute(0, 3, 1, 2))
        # Relative to each crop's own damage, so that faint blocks count as much as lost texture.
        scale = damage.square().mean((2, 3), keepdim=True) + (1 / 255) ** 2
        restoration = ((mixed("to_ycbcr", output[:, :3]) - damage).square() / scale).mean()

        trust = highlight_level(batch["clean"]) * (1 - batch["drawn"][..., None])
        target = torch.where(trust > 0, batch["hdr"], self.base.mapped(batch["clean"], fields))
        lifted = self._mapped(sdr, torch.cat([output[:, :3].detach(), output[:, 3:]], 1), fields)
        loss = RESTORATION_WEIGHT * restoration + self.recipe.highlight_weight * delta_e_itp(lifted, target).mean()
        if not branches:
            return loss
        return loss + PQ_TO_DELTA_E * mask_loss([self._mapped(sdr, each, fields) for each in branches], target, sdr)

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        sdr, fields = batch["sdr"], _fields(batch)
        estimates = self._mapped(sdr, self.network(sdr.permute(0, 3, 1, 2)), fields), self.base.mapped(sdr, fields)
        ours, base = (delta_e_itp(each, batch["hdr"]).mean((1, 2)) for each in estimates)
        return {"delta_e_itp": ours, "kunet_fast_delta_e_itp": base}

    def _mapped(self, sdr: Tensor, corrections: Tensor, fields: Tensor) -> Tensor:
        colour, extra = corrections.permute(0, 2, 3, 1).split([3, 1], -1)
        return self.base.mapped((sdr + colour).clamp(1e-5, 1), fields + pad(extra, (1, 0)))


def _fields(batch: Examples) -> Tensor:
    return interpolate(batch["fields"], batch["sdr"].shape[1:3], mode="bilinear").permute(0, 2, 3, 1)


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
