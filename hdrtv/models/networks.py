"""The KUNets that run at full size: the one inside `kunet`, and the paper's own two."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d

from hdrtv.color.gamut import gamut_matrix
from hdrtv.color.spec import Matrix, Primaries
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_pq
from hdrtv.color.ycbcr import rgb_to_ycbcr
from hdrtv.models.checkpoint import NetworkWeights, Parts
from hdrtv.models.kunet import KUNet

MAX_CORRECTION = 0.025  # Of Y', Cb or Cr.
MAX_EXTRA_DEMAND = 0.25
NTIRE_GAMMA = 2.24
_WINDOW = 9

_TO_YCBCR = torch.from_numpy(rgb_to_ycbcr(Matrix.BT709))
_MATRICES = {
    "to_ycbcr": _TO_YCBCR.tolist(),
    "to_rgb": _TO_YCBCR.inverse().tolist(),
    "to_bt2020": gamut_matrix(Primaries.BT709, Primaries.BT2020).tolist(),
}


def mixed(name: str, picture: Tensor) -> Tensor:
    """Pictures (N, 3, H, W) through a matrix. It is spelt as sums, since a GPU may run matrix products in TF32."""
    first, second, third = picture[:, :1], picture[:, 1:2], picture[:, 2:3]
    return torch.cat([a * first + b * second + c * third for a, b, c in _MATRICES[name]], 1)


def _highest_nearby(picture: Tensor) -> Tensor:
    across = max_pool2d(picture, (1, _WINDOW), 1, (0, _WINDOW // 2))
    return max_pool2d(across, (_WINDOW, 1), 1, (_WINDOW // 2, 0))


class Restorer(nn.Module):
    """R'G'B' (N, 3, H, W) to corrections (N, 4, H, W): of R'G'B' before the colour map, and of the demand for lift.

    Y', Cb and Cr each move by less than they vary nearby. So flat areas stay flat, black black, and greys neutral.
    """

    def __init__(self, width: int, parts: Parts, branches: bool = False) -> None:
        super().__init__()
        self.kunet = KUNet(width, "image", branches, channels_in=6, channels_out=4, bounded=True, parts=parts)

    def forward(self, rgb: Tensor) -> Tensor:
        features, bounds = self._features(rgb)
        return self._corrections(self.kunet(features), bounds)

    def with_branches(self, rgb: Tensor) -> list[Tensor]:
        features, bounds = self._features(rgb)
        output, branches = self.kunet.with_branches(features)
        return [self._corrections(raw, bounds) for raw in (output, *branches)]

    @staticmethod
    def _features(rgb: Tensor) -> tuple[Tensor, Tensor]:
        """The colours, and their detail relative to its own strength, so that faint artefacts stand out."""
        ycbcr = mixed("to_ycbcr", rgb)
        bounds = (_highest_nearby(ycbcr) + _highest_nearby(-ycbcr)).clamp(max=MAX_CORRECTION)
        detail = ycbcr - avg_pool2d(ycbcr, 5, 1, 2, count_include_pad=False)
        return torch.cat([0.3 * (rgb - 0.5), 2 * (detail / (bounds + 0.004)).tanh()], 1), bounds

    @staticmethod
    def _corrections(raw: Tensor, bounds: Tensor) -> Tensor:
        return torch.cat([mixed("to_rgb", bounds * raw[:, :3].tanh()), MAX_EXTRA_DEMAND * raw[:, 3:].tanh()], 1)


class Paper(nn.Module):
    """BT.709 codes (N, 3, H, W) to PQ BT.2020.

    For `ntire`, the KUNet itself gives that challenge's gamma-coded light, in which 1 is the input's white.
    """

    def __init__(self, kunet: KUNet, task: str = "hdrtv1k") -> None:
        super().__init__()
        self.kunet, self.task = kunet, task

    def forward(self, rgb: Tensor) -> Tensor:
        output = self.kunet(rgb)
        if self.task != "ntire":
            return output
        return nits_to_pq(REFERENCE_WHITE_NITS * mixed("to_bt2020", output.clamp_min(0) ** NTIRE_GAMMA))


def new_network(task: str, width: int, parts: Parts, branches: bool = False) -> Restorer | Paper:
    if task == "kunet":
        return Restorer(width, parts, branches)
    return Paper(KUNet(width, "image" if task == "ntire" else "video", branches, parts=parts), task)


def thaw_network(weights: NetworkWeights) -> Restorer | Paper:
    network = new_network(weights.task, weights.width, weights.parts)
    network.kunet.load_state_dict({name: torch.from_numpy(value) for name, value in weights.tensors.items()})
    return network.eval()
