"""Training `kunet-fast`, or its curves alone. The two parts share examples, but no losses.

sdr, hdr          (P, 3)          BT.709 R'G'B' and PQ BT.2020. PIXELS_ANYWHERE come first, and then highlights.
has_highlights    ()

With a network, examples also hold what `hdrtv.training.regions` describes.
"""

import torch
from torch import Tensor, nn

from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.models.checkpoint import Checkpoint
from hdrtv.models.freeze import freeze, thaw
from hdrtv.models.kunet_fast import FastParts, direct_nits
from hdrtv.training.losses import contract_loss, delta_e_itp, log_luminance, within_p3
from hdrtv.training.objective import Examples, Objective
from hdrtv.training.recipe import Recipe
from hdrtv.training.regions import region_loss, region_mistakes

PIXELS_ANYWHERE = 768
PIXELS_IN_HIGHLIGHTS = 512  # Sampled apart, since they are few and matter most.
PIXEL_STEP = 4  # Each step takes one pixel in so many.
ERROR_POWER = 2

# Weights of the losses, beside a Delta E ITP of weight 1.
CONTRACT_WEIGHT = 30.0
REGION_WEIGHT = 30.0


class FastObjective(Objective):
    max_gradient = 15.0

    def __init__(self, recipe: Recipe, start: Checkpoint | None) -> None:
        super().__init__()
        self.recipe = recipe
        self.model = FastParts(recipe.map_width, recipe.kunet_width)
        if start and start.fast:
            self.model.load_state_dict(thaw(start.fast).state_dict(), strict=False)
        self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, batch: Examples) -> Tensor:
        curves = self.model.color_map
        some = slice(int(torch.randint(PIXEL_STEP, ())), None, PIXEL_STEP)
        everywhere, highlights = _errors(
            curves.mapped(batch["sdr"][:, some]), batch["sdr"][:, some], batch["hdr"][:, some]
        )
        highlights = self.recipe.highlight_weight * _stressing_large(highlights, 35.0) * batch["has_highlights"]
        loss = (_stressing_large(everywhere, 10.0) + highlights).mean() + CONTRACT_WEIGHT * contract_loss(curves)
        if "cells" not in batch or self.model.regions is None:
            return loss
        return loss + REGION_WEIGHT * region_loss(self.model.regions, batch)

    def clipped_apart(self) -> list[list[nn.Parameter]]:
        return [list(part.parameters()) for part in self.model.children()]

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        """Measure Delta E ITP of the picture curve and the direct mapping, and the network's two kinds of mistake."""
        sdr = batch["sdr"]
        scores = {}
        for prefix, pq in (("", self.model.color_map.mapped(sdr)), ("direct_", nits_to_pq(direct_nits(sdr)))):
            scores[f"{prefix}delta_e_itp"], highlights = _errors(pq, sdr, batch["hdr"])
            scores[f"{prefix}highlights"] = highlights.where(batch["has_highlights"].bool(), torch.nan)
        if "cells" in batch and self.model.regions:
            scores |= region_mistakes(self.model.regions, batch)
        return scores

    def checkpoint(self, training: dict[str, object]) -> Checkpoint:
        return Checkpoint(freeze(self.model), None, training)


def _stressing_large(errors: Tensor, usual: float) -> Tensor:
    """Make large errors count extra, or the curve would follow the commonest graders and be far off for the rest."""
    return usual * (errors / usual) ** ERROR_POWER / ERROR_POWER


def _errors(pq: Tensor, sdr: Tensor, hdr: Tensor) -> tuple[Tensor, Tensor]:
    """Give each crop's mean Delta E ITP, everywhere and in its highlights, once its mid-tones match the truth's.

    SDR does not reveal at what level a grader put the mid-tones, so only the curve's shape is scored.
    """
    top = sdr.amax(-1)
    nits = within_p3(pq_to_nits(pq.clamp_min(1e-4)))
    truth = pq_to_nits(hdr)
    middle = (top > 0.2) & (top < 0.7)
    gain = (((log_luminance(truth) - log_luminance(nits)) * middle).sum(1) / (middle.sum(1) + 1)).exp()
    error = delta_e_itp(nits_to_pq(nits * gain[:, None, None]), hdr)
    anywhere = error.shape[1] * PIXELS_ANYWHERE // (PIXELS_ANYWHERE + PIXELS_IN_HIGHLIGHTS)
    return error[:, :anywhere].mean(1), error[:, anywhere:].mean(1)
