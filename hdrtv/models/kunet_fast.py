"""`kunet-fast` in PyTorch: the definition that training fits and that every engine is tested against."""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, interpolate, max_pool2d, pad

from hdrtv.color.gamut import gamut_matrix
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, bt1886_to_linear, nits_to_pq
from hdrtv.models.highlights import (
    CLIPPED_START,
    HIGHLIGHT_START,
    NOMINAL_PEAK_NITS,
    THUMBNAIL_CHANNELS,
    thumbnail_row_step,
)
from hdrtv.models.kunet import KUNet

# A steeper gain map would turn single 8-bit steps and coding noise into visible contours.
MAX_GAIN = 3.0
LAMP_BOOST = 0.18
MAX_SUBTITLE_LIFT = 0.2
BLANK_TEXTURE = 0.002  # Half an 8-bit code.

_BT709_TO_BT2020 = torch.from_numpy(gamut_matrix(Primaries.BT709, Primaries.BT2020)).float()


class ColorMap(nn.Module):
    """Maps SDR R'G'B' in 0..1, of shape (..., 3), to gains (..., 3) and a reach (..., 1).

    The gains multiply the direct mapping's linear BT.2020 channels, so black stays black. They differ from each other
    only in proportion to saturation, so greys stay neutral. Reach, in 0..1, is how much of the way to the display's
    peak the gain maps may lift this colour.
    """

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.width = width
        last = nn.Linear(width, 5)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(nn.Linear(6, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), last)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        top, bottom = rgb.amax(-1, keepdim=True), rgb.amin(-1, keepdim=True)
        saturation = (top - bottom) / (top + 0.05)
        features = torch.cat([rgb, top, bottom, saturation], -1)
        common, tint, reach = self.layers(4 * features - 2).split([1, 3, 1], -1)
        return (common + saturation * tint).exp(), (4 * reach + 1).sigmoid()


def direct_nits(rgb: Tensor) -> Tensor:
    """ITU-R BT.2408's direct mapping of BT.709 R'G'B' (..., 3), as linear BT.2020."""
    return REFERENCE_WHITE_NITS * bt1886_to_linear(rgb) @ _BT709_TO_BT2020.to(rgb.device).T


def _rise(rgb: Tensor, start: float) -> Tensor:
    return ((rgb.amax(-1, keepdim=True) - start) / (1 - start)).clamp(0, 1)


def highlight_level(rgb: Tensor) -> Tensor:
    return _rise(rgb, HIGHLIGHT_START)


def thumbnail_features(rgb: Tensor) -> Tensor:
    green = rgb[..., 1:2]
    return torch.cat([rgb, highlight_level(rgb), _rise(rgb, CLIPPED_START), green * green], -1)


def thumbnail(rgb: Tensor, size: tuple[int, int]) -> Tensor:
    """Pictures (N, H, W, 3) to the network's input (N, 6, *size), whatever their aspect."""
    rows = rgb[:, :: thumbnail_row_step(rgb.shape[1])]
    return adaptive_avg_pool2d(thumbnail_features(rows).permute(0, 3, 1, 2), size)


def debanded(rgb: Tensor, smooth: Tensor, allowed: Tensor) -> Tensor:
    """R'G'B' (..., 3), moved toward a smooth highlight level (..., 1). `banding` gives that, and the shift allowed."""
    level = highlight_level(rgb)
    allowed = torch.minimum(allowed, level)  # So that nothing below a highlight moves, and nothing ends up there.
    shift = torch.minimum(torch.maximum(smooth - level, -allowed), allowed)
    return (rgb + shift * (1 - HIGHLIGHT_START)).clamp(0, 1)


def demand(rgb: Tensor, fields: Tensor) -> Tensor:
    """The paper's X * R + Y at each pixel, from its gain and offset (..., 2). Only 0..1 of it has an effect."""
    return fields[..., :1] * highlight_level(rgb) + fields[..., 1:]


def lift(rgb: Tensor, fields: Tensor) -> Tensor:
    """The part, in 0..1, of its headroom that each pixel gets. It sets in smoothly, so that no contour shows."""
    level = highlight_level(rgb)
    return level * level * (2 - level) * demand(rgb, fields).clamp(0, 1)


def _texture(thumbnails: Tensor) -> Tensor:
    """The mixed second difference of G', which is zero on flat areas, on ramps, and along upright and level edges."""
    green = thumbnails[:, 1:2]
    return (green[..., 1:, 1:] - green[..., 1:, :-1] - green[..., :-1, 1:] + green[..., :-1, :-1]).abs()


def _contrast(thumbnails: Tensor) -> Tensor:
    """The deviation of G' inside each cell."""
    green = thumbnails[:, 1:2]
    return ((thumbnails[:, 5:] - green * green).clamp_min(0) + 1e-4).sqrt()


def _lamps(thumbnails: Tensor) -> Tensor:
    """1 on wholly clipped cells with few highlights around them. The network gives those only an average lift."""
    around = thumbnails[:, 3:4]
    for size in ((25, 1), (1, 25)):
        around = avg_pool2d(around, size, 1, (size[0] // 2, size[1] // 2))
    return (2 * thumbnails[:, 4:5] - 1).clamp(0, 1) * (2.5 - around / 0.15).clamp(0, 1)


def _subtitle_lines(thumbnails: Tensor) -> Tensor:
    """1 around a long row of small, sharp highlights low in the frame, and 0 elsewhere.

    The network mistakes thin letters over a busy picture for glints. Where subtitles go, it gets no such chance.
    """
    strokes = (thumbnails[:, 3:4] / 0.02).clamp(0, 1) * (_contrast(thumbnails) / 0.03 - 1).clamp(0, 1)
    rows = (avg_pool2d(strokes, (1, 13), 1, (0, 6)) * 5 - 2.5).clamp(0, 1)
    down = torch.ones_like(strokes[:1, :, :, :1]).cumsum(2)
    low = (down / down[:, :, -1:] * 10 - 6.5).clamp(0, 1)
    return low * avg_pool2d(max_pool2d(rows, (7, 17), 1, (3, 8)), 3, 1, 1, count_include_pad=False)


class GainMapNetwork(nn.Module):
    """A narrow KUNet that reads thumbnails (N, 6, h, w) and gives gain and offset maps (N, 2, h, w)."""

    def __init__(self, width: int, has_rules: bool) -> None:
        super().__init__()
        self.has_rules = has_rules
        self.kunet = KUNet(
            width, "video", branches=True, channels_in=THUMBNAIL_CHANNELS + 1, channels_out=2, bounded=True
        )

    def forward(self, thumbnails: Tensor) -> Tensor:
        gain, offset = self._fields(self.kunet(self._features(thumbnails))).split(1, 1)
        # A picture with no texture anywhere is a flat field or a test ramp. It has no lights to lift.
        blank = (1.5 - _texture(thumbnails).amax((2, 3), keepdim=True) / BLANK_TEXTURE).clamp(0, 1)
        if self.has_rules:
            boost = 1 + LAMP_BOOST * _lamps(thumbnails)
            gain, offset = gain * boost, offset * boost
            offset = offset - _subtitle_lines(thumbnails) * (gain + offset - MAX_SUBTITLE_LIFT).clamp_min(0)
        return torch.cat([gain, offset - 4 * blank], 1)

    def for_training(self, thumbnails: Tensor, with_branches: bool) -> list[Tensor]:
        """The gain maps, before the rules, and then those of each training branch."""
        features = self._features(thumbnails).contiguous(memory_format=torch.channels_last)
        output, branches = self.kunet.with_branches(features) if with_branches else (self.kunet(features), [])
        return [self._fields(raw) for raw in (output, *branches)]

    @staticmethod
    def _features(thumbnails: Tensor) -> Tensor:
        """The means, and two signs of drawn graphics: contrast inside a cell, and no texture from cell to cell."""
        texture = pad((1 + 500 * _texture(thumbnails)).log(), (0, 1, 0, 1), mode="replicate")
        return torch.cat([4 * thumbnails[:, :5] - 1, 10 * _contrast(thumbnails), texture / 2], 1)

    @staticmethod
    def _fields(raw: Tensor) -> Tensor:
        # The gain is never negative, so in the same surroundings a brighter input is never darker.
        gain = MAX_GAIN * (raw[:, :1] - 1).sigmoid()
        return torch.cat([gain, raw[:, 1:] + 0.5 - gain], 1)


class FastConverter(nn.Module):
    """BT.709 R'G'B' pictures (N, H, W, 3) to PQ BT.2020, with white at 203 nits and a peak of 1,000.

    With a `kunet_width` of 0 it is the colour map alone. Weights of format 1 lack the rules for lamps and subtitles.
    """

    def __init__(
        self, map_width: int, kunet_width: int, thumbnail_size: tuple[int, int], has_rules: bool = True
    ) -> None:
        super().__init__()
        self.thumbnail_size = thumbnail_size
        self.color_map = ColorMap(map_width)
        self.fields = GainMapNetwork(kunet_width, has_rules) if kunet_width else None

    def base_and_headroom(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """Each colour in PQ with no lift (..., 3), and what a full lift adds to every channel (..., 1)."""
        gains, reach = self.color_map(rgb)
        base = nits_to_pq((gains * direct_nits(rgb)).clamp_min(1e-8))  # PQ has no finite slope at zero.
        peak = nits_to_pq(rgb.new_tensor(NOMINAL_PEAK_NITS))
        return base, reach * (peak - base.amax(-1, keepdim=True)).clamp_min(0)

    def forward(self, rgb: Tensor) -> Tensor:
        return self.mapped(rgb, self.maps_at_full_size(rgb))

    def maps_at_full_size(self, rgb: Tensor) -> Tensor:
        if self.fields is None:
            return torch.zeros_like(rgb[..., :2])
        fields = self.fields(thumbnail(rgb, self.thumbnail_size))
        return interpolate(fields, rgb.shape[1:3], mode="bilinear").permute(0, 2, 3, 1)

    def mapped(self, rgb: Tensor, fields: Tensor) -> Tensor:
        base, headroom = self.base_and_headroom(rgb)
        return base + headroom * lift(rgb, fields)
