"""The network of `kunet-fast` that says roughly where graphics are. It need not see their strokes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle

from hdrtv.models.highlights import CHANGE_SCALE, NETWORK_PLANES, level_of
from hdrtv.models.kunet import Trunk

_ROW_REACH = 7  # X and Y look this far along a row, so that a strap's letters tell what its blank end is.


def _layer(channels_in: int, channels_out: int, stride: int = 1) -> nn.Sequential:
    """Make a convolution, a normalisation and a ReLU. The normalisation only speeds training; exporting folds it in."""
    convolution = nn.Conv2d(channels_in, channels_out, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels_out), nn.ReLU(inplace=True))


def _halving(channels_in: int, channels_out: int) -> nn.Sequential:
    return nn.Sequential(_layer(channels_in, channels_out, 2), _layer(channels_out, channels_out))


class RegionNetwork(nn.Module):
    """This maps `network_planes` (N, 7, H, W) to the logits (N, 1, H / 2, W / 2) that a place is in graphics.

    H and W must be multiples of `NETWORK_STEP`.

    It is a narrow KUNet, with the paper's block X * R + Y at the bottom of the U. The paper's learned skips would cost
    more than all the rest, so its skips are plain.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        double, triple, widest = (factor * width for factor in (2, 3, 4))
        self.first = _layer(NETWORK_PLANES, width, 2)
        self.downs = nn.ModuleList(
            [_halving(width, double), _halving(double, triple), _halving(triple, triple), _layer(triple, widest, 2)]
        )
        self.trunk = Trunk(widest, repeats=2)
        self.gain = nn.Conv2d(widest, widest, (1, _ROW_REACH), padding=(0, _ROW_REACH // 2))
        self.offset = nn.Conv2d(widest, widest, (1, _ROW_REACH), padding=(0, _ROW_REACH // 2))
        self.ups = nn.ModuleList([_layer(widest, triple), _layer(triple, triple), _layer(triple, double)])
        self.tail = _layer(double, width)
        self.last = nn.Conv2d(width, 4, 3, padding=1)

    def forward(self, planes: Tensor) -> Tensor:
        features = self.first(planes)
        skips = []
        for down in self.downs:
            features = down(features)
            skips.append(features)
        features = self.trunk(skips.pop()) * (1 + self.gain(features).tanh()) + self.offset(features)
        for up in self.ups:
            features = interpolate(up(features), scale_factor=2.0) + skips.pop()
        return pixel_shuffle(self.last(self.tail(features)), 2)


def network_planes(cells: Tensor) -> Tensor:
    """What the network reads of cells (N, 5, H, W). Levels count down from white, where bfloat16 then has fine steps.

    The cells' planes are the highest and the lowest max(R', G', B'), the mean min(R', G', B'), and the first two again
    from an earlier frame.
    """
    extremes = cells[:, :2]
    change = (CHANGE_SCALE * (extremes - cells[:, 3:])).clamp(-1, 1)
    return torch.cat([1 - cells[:, :3], level_of(extremes).relu(), change], 1)
