"""Training the region network of `kunet-fast`, beside its curves or alone.

cells             (5, H, W)       As `network_planes` takes them.
region, stake     (H / 2, W / 2)  1 in regions of graphics, and how much a mistake in each place would show.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from hdrtv.models.checkpoint import Checkpoint
from hdrtv.models.freeze import freeze, thaw
from hdrtv.models.regions import RegionNetwork, network_planes
from hdrtv.training.muon import Muon
from hdrtv.training.objective import Examples, Objective, has_bfloat16
from hdrtv.training.recipe import Recipe

PICTURE_WEIGHT = 2.0  # Holding a real highlight down is worse than missing a graphic.
LEAST_STAKE = 60.0  # A crop with a few highlights counts nearly as much as one with many, down to about this stake.


class RegionObjective(Objective):
    """The task `regions`, which trains the region network alone. The curves stay those of the starting weights."""

    max_gradient = 1.0

    def __init__(self, recipe: Recipe, start: Checkpoint | None) -> None:
        super().__init__()
        assert start and start.fast
        self.model = thaw(start.fast).train()
        self.model.color_map.requires_grad_(False)
        self.model.regions = self.model.regions or RegionNetwork(recipe.kunet_width)
        self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def optimiser(self) -> torch.optim.Optimizer:
        named = {name: each for name, each in self.named_parameters() if each.requires_grad}
        hidden = [name for name, each in named.items() if each.ndim == 4 and ".last." not in name]
        return Muon([named.pop(name) for name in hidden], named.values())

    def forward(self, batch: Examples) -> Tensor:
        assert self.model.regions
        return region_loss(self.model.regions, batch)

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        assert self.model.regions
        return region_mistakes(self.model.regions, batch)

    def checkpoint(self, training: dict[str, object]) -> Checkpoint:
        return Checkpoint(freeze(self.model), None, training)


def region_loss(network: RegionNetwork, batch: Examples) -> Tensor:
    """Give the cross-entropy. In each crop, the graphics and the picture's highlights each count as a whole."""
    flipped = [axis for axis in (-2, -1) if network.training and torch.rand(()) < 0.5]
    cells, region, stake = (batch[name].flip(flipped) for name in ("cells", "region", "stake"))
    errors = binary_cross_entropy_with_logits(_logits(network, cells), region, reduction="none")
    graphics = _mean(errors, stake * region, LEAST_STAKE)
    picture = _mean(errors, stake * (1 - region), LEAST_STAKE)
    return (graphics + PICTURE_WEIGHT * picture).mean()


def region_mistakes(network: RegionNetwork, batch: Examples) -> dict[str, Tensor]:
    """Give each crop's share of graphics that were missed, and of lights that were taken for graphics."""
    region = batch["region"]
    stake = batch["stake"]
    wrong = (_logits(network, batch["cells"]) > 0) != region.bool()
    return {"graphics_missed": _mean(wrong, stake * region), "lights_taken": _mean(wrong, stake * (1 - region))}


def _mean(values: Tensor, weights: Tensor, least_weight: float = 0.0) -> Tensor:
    return (values * weights).sum((1, 2)) / (weights.sum((1, 2)) + least_weight)


def _logits(network: RegionNetwork, cells: Tensor) -> Tensor:
    with torch.autocast(cells.device.type, torch.bfloat16, enabled=has_bfloat16(cells)):
        return network(network_planes(cells).contiguous(memory_format=torch.channels_last))[:, 0].float()
