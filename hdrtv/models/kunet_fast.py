"""The curves of `kunet-fast` in PyTorch, and the whole of its learned parts."""

import torch
from torch import Tensor, nn

from hdrtv.color.gamut import gamut_matrix
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, bt1886_to_linear, nits_to_pq
from hdrtv.models.highlights import NOMINAL_PEAK_NITS, level_of, onset
from hdrtv.models.regions import RegionNetwork

_BT709_TO_BT2020 = torch.from_numpy(gamut_matrix(Primaries.BT709, Primaries.BT2020)).float()


def direct_nits(rgb: Tensor) -> Tensor:
    """ITU-R BT.2408's direct mapping of BT.709 R'G'B' (..., 3), as linear BT.2020."""
    return REFERENCE_WHITE_NITS * bt1886_to_linear(rgb) @ _BT709_TO_BT2020.to(rgb.device).T


class ColorMap(nn.Module):
    """A small network that maps SDR R'G'B' in 0..1, of shape (..., 3), to gains and reaches, each (..., 3).

    The gains multiply the direct mapping's linear BT.2020 channels, which gives the graphics curve. So black stays
    black. They differ from each other only in proportion to saturation, so greys stay neutral, and they ease to 1 over
    the highlights. The picture curve adds to each PQ channel its reach times the room that is left below the peak.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        last = nn.Linear(width, 10)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(nn.Linear(9, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), last)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        top = rgb.amax(-1, keepdim=True)
        bottom = rgb.amin(-1, keepdim=True)
        saturation = (top - bottom) / (top + 0.05)
        chroma = (rgb - rgb.mean(-1, keepdim=True)) / (top + 0.05)
        features = torch.cat([4 * torch.cat([rgb, top, bottom, saturation], -1) - 2, 8 * chroma], -1)
        common, tint, reach, turn, vivid, bleach = self.layers(features).split([1, 3, 1, 3, 1, 1], -1)
        gains = ((common + saturation * tint + vivid * chroma) * (1 - onset(level_of(rgb)))).exp()
        return gains, (4 * reach + 1).sigmoid() * (1 + saturation * turn + bleach * chroma)

    def mapped(self, rgb: Tensor, share: Tensor | float = 1.0) -> Tensor:
        """Map SDR R'G'B' to PQ BT.2020: on the graphics curve at a `share` of 0, and on the picture curve at 1."""
        gains, reach = self(rgb)
        base = nits_to_pq((gains * direct_nits(rgb)).clamp_min(1e-8))  # PQ has no finite slope at zero.
        headroom = reach * (nits_to_pq(rgb.new_tensor(NOMINAL_PEAK_NITS)) - base.amax(-1, keepdim=True)).clamp_min(0)
        return base + share * onset(level_of(rgb.amax(-1, keepdim=True))) * headroom


class FastParts(nn.Module):
    """All that the task `kunet-fast` trains. With a `kunet_width` of 0 there is no network."""

    def __init__(self, map_width: int, kunet_width: int) -> None:
        super().__init__()
        self.color_map = ColorMap(map_width)
        self.regions = RegionNetwork(kunet_width) if kunet_width else None
