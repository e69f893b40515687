"""What training minimises: colour difference, the paper's mask loss, and breaches of the picture contract."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import relu

from hdrtv.color.gamut import rgb_to_xyz
from hdrtv.color.ictcp import PQ_LMS_TO_ITP, RGB_TO_LMS
from hdrtv.color.spec import Matrix, Primaries
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_pq, pq_to_nits
from hdrtv.color.ycbcr import rgb_to_ycbcr
from hdrtv.models.kunet_fast import FastConverter, direct_nits

MASK_THRESHOLD = 0.83
PQ_TO_DELTA_E = 720.0

# These leave a margin to the promised 15% in luminance, as a natural logarithm, and 2 degrees in hue.
MIDTONE_LIMIT = 0.11
SKIN_HUE_LIMIT = math.radians(1.2)

_RGB_TO_LMS, _PQ_LMS_TO_ITP, _LUMINANCE, _LUMA = (
    torch.tensor(matrix).float()
    for matrix in (RGB_TO_LMS.T, PQ_LMS_TO_ITP.T, rgb_to_xyz(Primaries.BT2020)[1], rgb_to_ycbcr(Matrix.BT709)[0])
)


def _nits(pq: Tensor) -> Tensor:
    return pq_to_nits(pq.clamp_min(1e-4))  # The curve has no finite slope at zero.


def _itp(nits: Tensor) -> Tensor:
    return nits_to_pq(nits @ _RGB_TO_LMS.to(nits.device)) @ _PQ_LMS_TO_ITP.to(nits.device)


def delta_e_itp(first_pq: Tensor, second_pq: Tensor) -> Tensor:
    """ITU-R BT.2124's colour difference between PQ BT.2020 colours (..., 3)."""
    return ((_itp(_nits(first_pq)) - _itp(_nits(second_pq))).square().sum(-1) + 1e-4).sqrt()


def mask_loss(branches: Sequence[Tensor], target: Tensor, sdr: Tensor) -> Tensor:
    """The paper's loss on the training branches, to be added to the main loss. Colours lie along the last axis.

    The mask selects bright pixels, as the paper's text says; its equation 10 prints the opposite.
    """
    mask = sdr.mean(-1, keepdim=True) >= MASK_THRESHOLD
    return 0.01 * torch.stack([((branch - target).abs() * (mask + 0.1)).mean() for branch in branches]).sum()


def halo_loss(thumbnails: Tensor, fields: Tensor) -> Tensor:
    """How much the lift differs between bright cells that are close by and look alike, short of being clipped."""
    level, clipped = thumbnails[:, 3], thumbnails[:, 4]
    share = (fields[:, 0] * level + fields[:, 1]).clamp(0, 1)
    weight, total = level * (1 - 0.7 * clipped), level.new_zeros(())
    for axis in (-1, -2):
        first, second = (
            [each.narrow(axis, start, each.shape[axis] - 2) for each in (thumbnails[:, :3], share, weight)]
            for start in (0, 2)
        )
        alike = (1 - (first[0] - second[0]).abs().amax(1) / 0.02).clamp_min(0)
        total = total + ((first[1] - second[1]).abs() * alike * first[2]).sum((1, 2))
    return (total / (level.sum((1, 2)) + 20)).mean()


def contract_loss(model: FastConverter, max_white_nits: float, count: int = 3072) -> Tensor:
    """How far the colour map strays from the picture contract, on random colours under any amount of lift."""
    device = next(model.parameters()).device
    rgb = _probe_colours(count).to(device)
    share = torch.rand(count, 1).mul(2).sub(0.5).clamp(0, 1).to(device) * (model.fields is not None)
    fields = torch.cat([torch.zeros_like(share), share], -1)
    brighter = (rgb + 0.03 * torch.rand(count, 3).round().to(device)).clamp_max(1)
    lights = [_nits(model.mapped(rgb, fields)), direct_nits(rgb)]
    lights += [_nits(model.mapped(brighter, fields)), direct_nits(brighter)]
    ours, direct, ours_brighter, direct_brighter = ((light @ _LUMINANCE.to(device)).log() for light in lights)

    top, bottom = rgb.amax(-1), rgb.amin(-1)
    grey = top - bottom <= 0.1 * top
    skin = (rgb[:, 0] == top) & (rgb[:, 1] >= rgb[:, 2] - 0.05) & (bottom >= 0.25 * top)
    midtones = relu((ours - direct).abs() - MIDTONE_LIMIT) * ((grey | skin) & (rgb @ _LUMA.to(device) <= 0.67))
    white = relu(ours - direct - math.log(max_white_nits / REFERENCE_WHITE_NITS)) * (grey & (share[:, 0] == 0))

    # Hue is the angle of T and P. The cross product of two colours' gives the sine of the turn between them.
    (_, t, p), (_, direct_t, direct_p) = (_itp(light.clamp_min(1e-6)).T for light in lights[:2])
    turn = (t * direct_p - p * direct_t) / ((t * t + p * p + 0.01) * (direct_t**2 + direct_p**2 + 0.01)).sqrt()
    hue = relu(turn.abs() - SKIN_HUE_LIMIT) * (skin & ~grey & (rgb[:, 1] - bottom <= 0.8 * (top - bottom)))

    # Raising any channels must raise luminance by at least a part of what the direct mapping does.
    falling = relu(0.3 * (direct_brighter - direct) - (ours_brighter - ours))
    breaches = midtones + white + 3 * hue + 10 * falling
    return breaches.mean() + 0.1 * breaches.topk(16).values.mean()  # A promise is as good as its worst case.


def _probe_colours(count: int) -> Tensor:
    """Colours all over the cube, with many on its grey axis, its faces and skin, and none too dark for a logarithm."""
    rgb = torch.rand(count, 3).mul(1.1).sub(0.05).clamp(0, 1)
    rgb[: count // 6] = rgb[: count // 6].sort(descending=True).values
    greyness = torch.rand(count, 1).mul(3).sub(1.5).clamp(0, 1)
    rgb = torch.lerp(rgb, rgb[:, :1], greyness)
    return rgb + (0.02 - rgb.amax(-1, keepdim=True)).clamp_min(0)
