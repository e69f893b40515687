"""Fixed colour matrices, for use inside networks."""

import torch
from torch import Tensor

from hdrtv.color.gamut import gamut_matrix
from hdrtv.color.spec import Matrix, Primaries
from hdrtv.color.ycbcr import rgb_to_ycbcr

_TO_YCBCR = torch.from_numpy(rgb_to_ycbcr(Matrix.BT709))
_MATRICES = {
    "to_ycbcr": _TO_YCBCR.tolist(),
    "to_rgb": _TO_YCBCR.inverse().tolist(),
    "to_bt2020": gamut_matrix(Primaries.BT709, Primaries.BT2020).tolist(),
}


def mixed(name: str, picture: Tensor) -> Tensor:
    """Apply a named matrix to pictures (N, 3, H, W). It uses sums, since a GPU may run matrix products in TF32."""
    first = picture[:, :1]
    second = picture[:, 1:2]
    third = picture[:, 2:3]
    return torch.cat([a * first + b * second + c * third for a, b, c in _MATRICES[name]], 1)
