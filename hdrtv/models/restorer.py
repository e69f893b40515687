"""The network of `kunet`, which undoes what 8 bits, 4:2:0 and coding did to an SDR picture.

Most of that damage is in chroma, and most lost chroma follows luma, which survives far better. A plain network is slow
to learn such products. So guided filters (He, Sun and Tang, 2010) first propose corrections at several scales, and a
KUNet answers as its own blocks do, with X * R + Y: how much of each proposal to take, and what to add.

Inside, pictures are Y'CbCr in 8-bit steps.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pixel_shuffle

from hdrtv.models.checkpoint import Parts
from hdrtv.models.kunet import Trunk
from hdrtv.models.matrices import mixed

STEPS = 255.0
PEDESTAL = 8.0  # Added to luma where chroma is divided by it, since shadows are noisy.
CHROMA_WEIGHT = 3.0  # Chroma varies about this much less than luma.

# The share of its correction that is used, since the network overcorrects material unlike its training pictures.
# Held-out scenes gain most at 1, camera footage that it never saw at 0.5, and the two together at this.
TRUST = 0.7

# Each filter's cell in pixels, and the variance of luma below which it takes chroma to be in proportion to luma.
FILTERS = ((2, 1e5), (2, 30.0), (4, 30.0), (8, 30.0))
SHOWN_FILTERS = 3  # The network reads the proposals of the first so many. The last is too smooth to be worth reading.
LEVELS = ((1.5, 1), (2, 2), (3, 2))  # At 1/4, 1/8 and 1/16 of the size: the width's factor, and the trunk's repeats.


def _box(picture: Tensor) -> Tensor:
    return avg_pool2d(picture, 3, 1, 1, count_include_pad=False)


def _enlarged(picture: Tensor, factor: int) -> Tensor:
    return interpolate(picture, scale_factor=float(factor), mode="bilinear")


def _companded(steps: Tensor) -> Tensor:
    """Compress differences in 8-bit steps, so that a band of one step and an edge of a hundred are both legible."""
    return 0.5 * steps / (steps.abs() + 1).sqrt()


def _zeroed(channels_in: int, channels_out: int, size: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(channels_in, channels_out, size, padding=size // 2)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _halving(channels_in: int, channels_out: int) -> nn.Conv2d:
    layer = nn.Conv2d(channels_in, channels_out, 2, 2)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return layer


class Block(nn.Module):
    """The paper's knowledge-inspired block, with X bounded to 0..2."""

    def __init__(self, width: int, repeats: int, parts: Parts) -> None:
        super().__init__()
        self.trunk = Trunk(width, repeats)
        self.gain, self.offset = (_zeroed(width, width) if used else None for used in (parts.x, parts.y))
        with torch.no_grad():
            self.trunk.merge.weight.copy_(torch.eye(width).repeat(1, repeats)[..., None, None] / repeats)

    def forward(self, features: Tensor) -> Tensor:
        result = self.trunk(features)
        result = result * (1 + self.gain(features).tanh()) if self.gain else result
        return result + self.offset(features) if self.offset else result


class Body(nn.Module):
    """The restorer's U-Net. It reads details at full size and surroundings at a quarter, and works at half or less."""

    def __init__(self, width: int, parts: Parts) -> None:
        super().__init__()
        widths = [width, *(round(factor * width) for factor, _ in LEVELS)]
        levels = [(each, repeats) for each, (_, repeats) in zip(widths[1:], LEVELS, strict=True)]
        self.first = _halving(1 + 3 * SHOWN_FILTERS, width)
        self.surroundings = nn.Conv2d(14, widths[1], 1)
        self.head, self.tail = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.downs = nn.ModuleList(_halving(upper, lower) for upper, lower in pairwise(widths))
        self.falling = nn.ModuleList(Block(*level, parts) for level in levels)
        self.ups = nn.ModuleList(nn.Conv2d(lower, 4 * upper, 1) for upper, lower in pairwise(widths))
        self.rising = nn.ModuleList(Block(*level, parts) for level in levels[:-1])
        self.answers = nn.ModuleList(
            [_zeroed(width, 3 + 3 * len(FILTERS)), _zeroed(width, 12, 3), _zeroed(widths[-1], 1)]
        )

    def forward(self, details: Tensor, surroundings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Give X at half size, Y at full size, and at 1/16 size the logit that there is damage at all."""
        features = self.first(details)
        skips = [features + self.head(features.relu())]
        skips.append(self.falling[0](self.downs[0](skips[0].relu()) + self.surroundings(surroundings)))
        for level in range(1, len(LEVELS)):
            skips.append(self.falling[level](self.downs[level](skips[-1])))
        features = bottom = skips.pop()
        for level in reversed(range(len(LEVELS))):
            features = pixel_shuffle(self.ups[level](features), 2) + skips.pop()
            features = self.rising[level - 1](features) if level else features + self.tail(features.relu()).relu()
        gains, offsets, damaged = self.answers
        return gains(features), pixel_shuffle(offsets(features), 2), damaged(bottom)


class Restorer(nn.Module):
    """This maps R'G'B' (N, 3, H, W) in 0..1 to the corrections to add to it. H and W must be multiples of 16."""

    weights: Tensor
    is_chroma: Tensor

    def __init__(self, width: int, parts: Parts) -> None:
        super().__init__()
        self.kunet = Body(width, parts)
        self.register_buffer("weights", torch.tensor([1, CHROMA_WEIGHT, CHROMA_WEIGHT])[:, None, None], False)
        self.register_buffer("is_chroma", torch.tensor([0.0, 1, 1])[:, None, None], False)

    def forward(self, rgb: Tensor) -> Tensor:
        return TRUST * (self.restored(rgb).clamp(0, 1) - rgb)

    def restored(self, rgb: Tensor) -> Tensor:
        """Apply the whole correction. The result is not limited to 0..1, so that training has a gradient everywhere."""
        picture = mixed("to_ycbcr", STEPS * rgb)
        cells = {1: picture}
        for side in (2, 4, 8):
            cells[side] = avg_pool2d(cells[side // 2], 2)
        means = {side: _box(cells[side]) for side in (2, 4, 8)}
        smooth = _enlarged(means[2], 2)
        detail = picture - smooth
        activity = _box(avg_pool2d(detail.abs(), 8))
        proposals = [self._guided(picture, cells[side], means[side], side, noise) for side, noise in FILTERS]

        shown = [detail[:, :1], *(self.weights * each for each in proposals[:SHOWN_FILTERS])]
        inputs = _companded(torch.cat(shown, 1)), self._surroundings(cells, means[8], activity)
        gains, offsets, damaged = (each.float().contiguous() for each in self.kunet(*inputs))

        busy = activity.sum(1, keepdim=True)
        correction = offsets * _enlarged(2 * (busy + 0.5).sqrt(), 8)
        gains = interpolate(gains, scale_factor=2.0)
        for gain, proposal in zip(gains.split(3, 1), [0.2 * detail[:, :1], *proposals], strict=True):
            correction = correction + gain * proposal
        # Whatever the weights are, flat areas stay flat, greys neutral and black black.
        coloured = (4 * _box(cells[8].abs())[:, 1:].sum(1, keepdim=True)).clamp(max=1)
        allowed = (
            (20 * busy).clamp(max=1) * (1 + self.is_chroma * (coloured - 1)) * _enlarged((damaged + 1).sigmoid(), 2)
        )
        correction = correction * _enlarged(allowed / (4 * STEPS), 8) * (4 * smooth[:, :1]).clamp(max=1)
        return rgb + mixed("to_rgb", correction)

    def _guided(self, picture: Tensor, cells: Tensor, means: Tensor, side: int, noise: float) -> Tensor:
        """Propose the correction that would make each channel a linear function of luma, over three cells each way."""
        luma = means[:, :1]
        covariance = _box(cells * cells[:, :1]) - means * luma
        slope = (covariance + noise * self.is_chroma * means / (luma + PEDESTAL)) / (covariance[:, :1].relu() + noise)
        return _enlarged(slope, side) * picture[:, :1] + _enlarged(means - slope * luma, side) - picture

    def _surroundings(self, cells: dict[int, Tensor], broad: Tensor, activity: Tensor) -> Tensor:
        """The colours, their coarse detail, and how busy and how sharp each channel is. Clean chroma is sharp."""
        busy = (activity + 0.05).log()
        finest = (_box(avg_pool2d((cells[1] - _enlarged(cells[2], 2)).abs(), 8)) + 0.05).log()
        colour = cells[4]
        parts = [
            colour * self.weights / 85 + (self.is_chroma - 1),
            4 * colour[:, 1:] / (colour[:, :1] + PEDESTAL),
            _companded(self.weights * (colour - _enlarged(broad, 2))),
            _enlarged(torch.cat([busy, 3 * (finest - busy) + 1.5], 1), 2),
        ]
        return torch.cat(parts, 1)
