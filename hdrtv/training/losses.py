"""What training minimises: colour difference, the paper's mask loss, and breaches of the picture contract."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import relu

from hdrtv.color.gamut import gamut_matrix, rgb_to_xyz
from hdrtv.color.ictcp import PQ_LMS_TO_ITP, RGB_TO_LMS
from hdrtv.color.spec import Matrix, Primaries
from hdrtv.color.transfer import SDR_GAMMA, nits_to_pq, pq_to_nits
from hdrtv.color.ycbcr import rgb_to_ycbcr
from hdrtv.models.kunet_fast import ColorMap, direct_nits

MASK_THRESHOLD = 0.83
PQ_TO_DELTA_E = 720.0

# How far mid-tones may stray from the direct mapping, as natural logarithms, at lumas of 0.5 and 0.65.
# They leave a margin to the promised 10% and 25% in luminance.
MIDTONE_LIMITS = (0.072, 0.185)
# The least that the picture curve multiplies a clipped colour by: white, and the most saturated.
CLIPPED_GAINS = (3.45, 1.95)
MAX_SLOPE = 3.3  # Times the direct mapping's. A steeper curve would turn coding noise into flicker.
SKIN_HUE_LIMIT = math.radians(0.9)  # 2 degrees are promised.

_RGB_TO_LMS = torch.tensor(RGB_TO_LMS.T).float()
_PQ_LMS_TO_ITP = torch.tensor(PQ_LMS_TO_ITP.T).float()
_LUMINANCE = torch.tensor(rgb_to_xyz(Primaries.BT2020)[1]).float()
LUMA = torch.tensor(rgb_to_ycbcr(Matrix.BT709)[0]).float()
_TO_P3 = torch.tensor(gamut_matrix(Primaries.BT2020, Primaries.P3_D65).T).float()


def _nits(pq: Tensor) -> Tensor:
    return pq_to_nits(pq.clamp_min(1e-4))  # The curve has no finite slope at zero.


def nits_to_itp(nits: Tensor) -> Tensor:
    return nits_to_pq(nits @ _RGB_TO_LMS.to(nits.device)) @ _PQ_LMS_TO_ITP.to(nits.device)


def log_luminance(nits: Tensor) -> Tensor:
    return (nits @ _LUMINANCE.to(nits.device) + 1e-4).log()


def within_p3(nits: Tensor) -> Tensor:
    """Desaturate linear BT.2020 into the default mastering display, as `MasteringDisplay.limit` does."""
    grey = nits @ _LUMINANCE.to(nits.device)
    deficit = relu(-(nits @ _TO_P3.to(nits.device)).amin(-1))
    return torch.lerp(nits, grey[..., None], (deficit / (grey + deficit + 1e-9))[..., None])


def delta_e_itp(first_pq: Tensor, second_pq: Tensor) -> Tensor:
    """ITU-R BT.2124's colour difference between PQ BT.2020 colours (..., 3)."""
    return ((nits_to_itp(_nits(first_pq)) - nits_to_itp(_nits(second_pq))).square().sum(-1) + 1e-4).sqrt()


def mask_loss(branches: Sequence[Tensor], target: Tensor, sdr: Tensor) -> Tensor:
    """The paper's loss on the training branches, to be added to the main loss. Colours lie along the last axis.

    The mask selects bright pixels, as the paper's text says; its equation 10 prints the opposite.
    """
    mask = sdr.mean(-1, keepdim=True) >= MASK_THRESHOLD
    return 0.01 * torch.stack([((branch - target).abs() * (mask + 0.1)).mean() for branch in branches]).sum()


def contract_loss(model: ColorMap, count: int = 1536) -> Tensor:
    """Measure how far the curves stray from the picture contract, on random colours under any share of the lift."""
    device = next(model.parameters()).device
    rgb = _probe_colours(count).to(device)
    share = torch.rand(count, 1).mul(3).sub(1).clamp(0, 1).to(device)
    brighter = (rgb + 0.03 * torch.rand(count, 3).round().to(device)).clamp_max(1)
    lights = [within_p3(_nits(model.mapped(rgb, share))), direct_nits(rgb)]
    lights += [within_p3(_nits(model.mapped(brighter, share))), direct_nits(brighter)]
    ours, direct, ours_brighter, direct_brighter = map(log_luminance, lights)

    top = rgb.amax(-1)
    bottom = rgb.amin(-1)
    grey = top - bottom <= 0.1 * top
    skin = (rgb[:, 0] == top) & (rgb[:, 1] >= rgb[:, 2] - 0.05) & (bottom >= 0.25 * top) & (top <= 0.87)
    luma = rgb @ LUMA.to(device)
    low, high = MIDTONE_LIMITS
    limit = low + (high - low) * ((luma - 0.535) / 0.05).clamp(0, 1)  # Late, since the table blends across cells.
    midtones = relu((ours - direct).abs() - limit) * ((grey | skin) & (luma <= 0.67))
    white, vivid = map(math.log, CLIPPED_GAINS)
    dull = relu(vivid + (white - vivid) * bottom**4 - (ours - direct)) * ((top == 1) & (share[:, 0] == 1))

    # Hue is the angle of T and P. The cross product of two colours' gives the sine of the turn between them.
    (_, t, p), (_, direct_t, direct_p) = (nits_to_itp(light.clamp_min(1e-6)).T for light in lights[:2])
    turn = (t * direct_p - p * direct_t) / ((t * t + p * p + 0.01) * (direct_t**2 + direct_p**2 + 0.01)).sqrt()
    hue = relu(turn.abs() - SKIN_HUE_LIMIT) * (
        skin & ~grey & (luma <= 0.66) & (rgb[:, 1] - bottom <= 0.8 * (top - bottom))
    )

    # Raising any channels must raise luminance by at least a part of what the direct mapping does.
    falling = relu(0.3 * (direct_brighter - direct) - (ours_brighter - ours))
    steep = relu(ours_brighter - ours - MAX_SLOPE * SDR_GAMMA * (brighter - rgb).amax(-1) / top)
    breaches = midtones + dull + 3 * hue + 10 * falling + 3 * steep
    return breaches.mean() + 0.1 * breaches.topk(16).values.mean()  # A promise is as good as its worst case.


def _probe_colours(count: int) -> Tensor:
    """Draw colours all over the cube, many on its grey axis, its faces and skin, and none too dark for a logarithm."""
    rgb = torch.rand(count, 3).mul(1.1).sub(0.05).clamp(0, 1)
    rgb[: count // 6] = rgb[: count // 6].sort(descending=True).values
    greyness = torch.rand(count, 1).mul(3).sub(1.5).clamp(0, 1)
    rgb = torch.lerp(rgb, rgb[:, :1], greyness)
    return rgb + (0.02 - rgb.amax(-1, keepdim=True)).clamp_min(0)
