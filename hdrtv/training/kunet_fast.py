"""Training `kunet-fast`, or its colour map alone.

The network reads only the thumbnail, and all after it is pointwise. So an example is a thumbnail and some pixels:

    thumbnails, faded_thumbnails   (6, h, w)   Of a crop, and of the same a step into a fade to black.
    fade                           (1, 1)      What that step multiplies R'G'B' by.
    positions                      (P, 2)      x and y in -1..1. PIXELS_ANYWHERE come first, and then highlights.
    sdr, hdr                       (P, 3)      BT.709 R'G'B', and PQ BT.2020.
    drawn                          (P,)        1 on graphics.
    has_highlights                 ()
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample, relu

from hdrtv.color.transfer import nits_to_pq
from hdrtv.models.checkpoint import Checkpoint
from hdrtv.models.freeze import freeze, thaw
from hdrtv.models.kunet_fast import FastConverter, demand, direct_nits, highlight_level, lift
from hdrtv.training.losses import PQ_TO_DELTA_E, contract_loss, delta_e_itp, halo_loss, mask_loss
from hdrtv.training.objective import Examples, Objective
from hdrtv.training.recipe import Recipe

PIXELS_ANYWHERE = 768
PIXELS_IN_HIGHLIGHTS = 512  # Sampled apart, since they are few and matter most.

# Weights of the losses, beside a Delta E ITP of weight 1.
CONTRACT_WEIGHT = 400.0
FADE_WEIGHT = 6.0
HALO_WEIGHT = 60.0

GRAPHICS_MARGIN = 0.15  # Graphics are pushed this far below the onset of lift, so that they stay there.
FADED_CROPS = 2  # How many of each batch are also run a step into a fade.


class FastObjective(Objective):
    max_gradient = 15.0

    def __init__(self, recipe: Recipe, start: Checkpoint | None) -> None:
        super().__init__()
        self.recipe = recipe
        self.model = FastConverter(recipe.map_width, recipe.kunet_width, recipe.thumbnail_size)
        if self.model.fields:
            self.model.fields.kunet.start_from_zero()
            self.model.fields.kunet.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if start and start.fast:
            self.model.load_state_dict(thaw(start.fast).state_dict(), strict=False)

    def forward(self, batch: Examples) -> Tensor:
        model, recipe, sdr = self.model, self.recipe, batch["sdr"]
        base, headroom = model.base_and_headroom(sdr)
        loss = CONTRACT_WEIGHT * contract_loss(model, recipe.max_white_nits)
        pq = base
        if model.fields:
            count, few = len(sdr), slice(FADED_CROPS)
            thumbnails = torch.cat([batch["thumbnails"], batch["faded_thumbnails"][few]])
            outputs = model.fields.for_training(thumbnails, recipe.mask_loss)
            fields = [_at(output[:count], batch["positions"]) for output in outputs]
            pq, *branches = (base + headroom * lift(sdr, each) for each in fields)
            if branches:
                loss = loss + PQ_TO_DELTA_E * mask_loss(branches, batch["hdr"], sdr)

            glare = relu(demand(sdr, fields[0]) + GRAPHICS_MARGIN) * highlight_level(sdr) * batch["drawn"][..., None]
            # A fade must not gain lift on its way down.
            faded = lift(sdr[few] * batch["fade"][few], _at(outputs[0][count:], batch["positions"][few]))
            pumping = relu(faded - lift(sdr[few], fields[0][few])) * headroom[few].detach()
            loss = (
                loss
                + recipe.graphics_weight * glare[:, PIXELS_ANYWHERE:].mean()
                + FADE_WEIGHT * PQ_TO_DELTA_E * pumping.mean()
                + HALO_WEIGHT * halo_loss(thumbnails, outputs[0])
            )
        everywhere, highlights = _errors(pq, batch)
        return loss + everywhere.mean() + recipe.highlight_weight * (highlights * batch["has_highlights"]).mean()

    def clipped_apart(self) -> list[list[nn.Parameter]]:
        return [list(part.parameters()) for part in self.model.children()]

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        """Delta E ITP on the crops with no graphics, for the model and for the direct mapping."""
        model, sdr = self.model, batch["sdr"]
        fields = _at(model.fields(batch["thumbnails"]), batch["positions"]) if model.fields else 0 * sdr[..., :2]
        plain, scores = ~batch["drawn"].bool().any(1), {}
        for prefix, pq in (("", model.mapped(sdr, fields)), ("direct_", nits_to_pq(direct_nits(sdr)))):
            everywhere, highlights = _errors(pq, batch)
            scores[f"{prefix}delta_e_itp"] = everywhere.where(plain, torch.nan)
            scores[f"{prefix}highlights"] = highlights.where(plain & batch["has_highlights"].bool(), torch.nan)
        return scores

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        return Checkpoint(freeze(self.model), None, training)


def _at(fields: Tensor, positions: Tensor) -> Tensor:
    """Sample gain maps (N, 2, h, w) at positions (N, P, 2), as (N, P, 2)."""
    return grid_sample(fields, positions[:, None], padding_mode="border", align_corners=False)[:, :, 0].mT


def _errors(pq: Tensor, batch: Examples) -> tuple[Tensor, Tensor]:
    """Each crop's mean Delta E ITP, graphics left out: everywhere, and in its highlights."""
    error = delta_e_itp(pq, batch["hdr"]) * (1 - batch["drawn"])
    return error[:, :PIXELS_ANYWHERE].mean(1), error[:, PIXELS_ANYWHERE:].mean(1)
