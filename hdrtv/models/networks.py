"""The KUNets that run at full size, and rebuilding them from their weights."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d

from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_pq
from hdrtv.models.checkpoint import NetworkWeights, Parts
from hdrtv.models.kunet import KUNet
from hdrtv.models.matrices import mixed
from hdrtv.models.restorer import Restorer

MAX_CORRECTION = 0.025  # The most that Y', Cb or Cr may change.
MAX_EXTRA_DEMAND = 0.25
NTIRE_GAMMA = 2.24
_WINDOW = 9


def _highest_nearby(picture: Tensor) -> Tensor:
    across = max_pool2d(picture, (1, _WINDOW), 1, (0, _WINDOW // 2))
    return max_pool2d(across, (_WINDOW, 1), 1, (_WINDOW // 2, 0))


class PaperRestorer(nn.Module):
    """The network in `kunet` weights of format 2: the paper's, at full size.

    It takes R'G'B' (N, 3, H, W) to corrections (N, 4, H, W): of R'G'B', and of the demand for lift.
    Y', Cb and Cr each move by less than they vary nearby. So flat areas stay flat, black black, and greys neutral.
    """

    def __init__(self, width: int, parts: Parts) -> None:
        super().__init__()
        self.kunet = KUNet(width, "image", channels_in=6, channels_out=4, bounded=True, parts=parts)

    def forward(self, rgb: Tensor) -> Tensor:
        features, bounds = self._features(rgb)
        return self._corrections(self.kunet(features).float(), bounds)

    def restored(self, rgb: Tensor) -> Tensor:
        return rgb + self(rgb)[:, :3]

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
    """The paper's own model, which maps BT.709 codes (N, 3, H, W) to PQ BT.2020.

    For `ntire`, the KUNet itself gives that challenge's gamma-coded light, in which 1 is the input's white.
    """

    def __init__(self, kunet: KUNet, task: str = "hdrtv1k") -> None:
        super().__init__()
        self.kunet = kunet
        self.task = task

    def forward(self, rgb: Tensor) -> Tensor:
        output = self.kunet(rgb)
        if self.task != "ntire":
            return output
        return nits_to_pq(REFERENCE_WHITE_NITS * mixed("to_bt2020", output.clamp_min(0) ** NTIRE_GAMMA))


def paper_network(task: str, width: int, parts: Parts, branches: bool = False) -> Paper:
    return Paper(KUNet(width, "image" if task == "ntire" else "video", branches, parts=parts), task)


def thaw_network(weights: NetworkWeights) -> Restorer | PaperRestorer | Paper:
    network: Restorer | PaperRestorer | Paper
    if weights.task == "kunet":
        network = (Restorer if weights.is_guided else PaperRestorer)(weights.width, weights.parts)
    else:
        network = paper_network(weights.task, weights.width, weights.parts)
    network.kunet.load_state_dict({name: torch.from_numpy(value) for name, value in weights.tensors.items()})
    return network.eval()
