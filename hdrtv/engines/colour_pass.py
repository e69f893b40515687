"""The colour pass in PyTorch: from the source's R'G'B' to the output's. `hdrtv.engines.kernels` is its tuned copy."""

import torch
from torch import Tensor, nn

from hdrtv.analysis.maps import Layout, Maps
from hdrtv.color.gamut import rgb_to_xyz
from hdrtv.color.spec import Primaries, Transfer
from hdrtv.color.transfer import HLG_A, HLG_B, HLG_C, nits_to_pq, pq_to_nits
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.engines.inputs import Levels, Tensors
from hdrtv.engines.planes import Channels, brightest, dimmest, heights, limited, mix
from hdrtv.engines.windows import enlarging
from hdrtv.frames import FrameFormat
from hdrtv.models.highlights import CELL, HIGHLIGHT_START, level_of, onset
from hdrtv.models.table import SDR_TOE


class LookUp(nn.Module):
    """The colour pass of a model that is only a table."""

    def __init__(self, output: FrameFormat) -> None:
        super().__init__()
        self.is_sdr = not output.color.is_hdr

    def forward(self, rgb: Channels, levels: Levels[Tensor], given: Tensors) -> Channels:
        found = _look_up(given["table"], levels, rgb).unbind(-1)[:3]
        if not self.is_sdr:
            return list(found)
        return [((held.clamp(min=0) + SDR_TOE**2).sqrt() - SDR_TOE).clamp(max=SUPER_WHITE) for held in found]


class LiftHighlights(nn.Module):
    """The colour pass of a model with a lift: it looks each pixel up, and adds its share of the headroom.

    `given` holds the frame's maps and, as `made`, any corrections from a full-size network.
    """

    def __init__(self, source: FrameFormat, layout: Layout) -> None:
        super().__init__()
        size = source.plane_shapes[0]
        self.height, self.width = size
        self.enlarge = nn.ModuleDict()
        for name, shape in layout.shapes.items():
            cell = (layout.cell[0] / CELL, layout.cell[1] / CELL) if name == "ceiling" else layout.cell
            self.enlarge[name] = nn.Identity() if shape == (1, 1) else enlarging(shape, cell, size)

    def forward(self, sdr: Channels, levels: Levels[Tensor], given: Tensors) -> Channels:
        maps = Maps(*(self.enlarge[name](given[name]) for name in Maps._fields))
        table = torch.where(given["is_line_up"] > 0, given["line_up_table"], given["table"])
        rgb = sdr
        offset = maps.offset
        if "made" in given:
            made = given["made"][0, :, : self.height, : self.width]
            corrections = torch.where(made.isnan(), 0.0, made).unbind()
            strength = levels.strength * (1 - given["is_line_up"])
            rgb = [limited(own + strength * more, levels.highest) for own, more in zip(rgb, corrections, strict=False)]
            offset = sum(corrections[3:], offset)
        level = level_of(brightest(rgb)).clamp(min=0)
        allowed = torch.minimum(maps.allowed, level)  # So that nothing below a highlight moves, or ends up there.
        shift = torch.minimum(torch.maximum(maps.target - maps.pull * level, -allowed), allowed)
        rgb = [limited(channel + shift * (1 - HIGHLIGHT_START), levels.highest) for channel in rgb]
        found = _look_up(table, levels, rgb)
        level = level_of(brightest(rgb)).clamp(0, 1)
        lift = (1 + levels.lacks_onset * (onset(level) - 1)) * (maps.gain * level + offset).clamp(0, 1)
        lift = lift * (maps.ceiling / heights(rgb).clamp(min=1e-6)).clamp(max=1)
        return [found[..., channel] + lift * found[..., 3 + channel] for channel in range(3)]


class BlendPicture(nn.Module):
    """The colour pass of a network that makes the whole PQ picture.

    That picture is blended with the table's by the strength, and limited as `MasteringDisplay.limit` does.
    """

    def __init__(self, output: FrameFormat) -> None:
        super().__init__()
        self.output = output
        self.luminance = rgb_to_xyz(Primaries.BT2020)[1].tolist()

    def forward(self, sdr: Channels, levels: Levels[Tensor], given: Tensors) -> Channels:
        plain = _look_up(given["table"], levels, sdr)
        peak = levels.peak_nits
        hdr = given["made"][0, :, : self.output.height, : self.output.width].clamp(0, 1)
        nits = [pq_to_nits(plain[..., i] + levels.strength * (hdr[i] - plain[..., i])) for i in range(3)]
        grey = self.luminance[0] * nits[0] + self.luminance[1] * nits[1] + self.luminance[2] * nits[2]
        own = mix(given["to_display"], nits)
        deficit = (-dimmest(own)).clamp(min=0)
        own = [channel + (grey - channel) * deficit / (grey + deficit + 1e-20) for channel in own]
        dimming = peak / torch.maximum(brightest(own), peak)
        nits = [(channel * dimming).clamp(min=0) for channel in mix(given["from_display"], own)]
        if self.output.color.transfer is Transfer.HLG:
            return _hlg([channel / peak for channel in nits], grey * dimming / peak, levels.hlg_exponent)
        return [nits_to_pq(channel) for channel in nits]


def _look_up(table: Tensor, levels: Levels[Tensor], rgb: Channels) -> Tensor:
    """Interpolate the table tetrahedrally, as (H, W, 6). GridSample is trilinear, which would tint greys."""
    side = round(int(table.shape[0]) ** (1 / 3))
    positions = [torch.where(levels.has_even_nodes > 0, each, each.sqrt()) * levels.white_node for each in rgb]
    cells = [position.floor().clamp(max=side - 2) for position in positions]
    r, g, b = (position - cell for position, cell in zip(positions, cells, strict=True))
    high = brightest([r, g, b])
    low = dimmest([r, g, b])
    middle = r + g + b - high - low
    r_step = float(side**2)
    g_step = float(side)
    b_step = 1.0
    near = cells[0] * r_step + cells[1] * g_step + cells[2]
    far = near + (r_step + g_step + b_step)
    # Compared with each other, not with `high` and `low`: a compiler may recompute those with other rounding.
    second = torch.where((r >= g) & (r >= b), near + r_step, torch.where(g >= b, near + g_step, near + b_step))
    third = torch.where((b <= g) & (b <= r), far - b_step, torch.where(g <= r, far - g_step, far - r_step))

    def corner(index: Tensor, weight: Tensor) -> Tensor:
        return nn.functional.embedding(index.int(), table) * weight[..., None]

    return corner(near, 1 - high) + corner(second, high - middle) + corner(third, middle - low) + corner(far, low)


def _hlg(relative: Channels, grey: Tensor, exponent: Tensor) -> Channels:
    """Encode HLG as `nits_to_hlg` does, from light and luminance that are relative to the peak."""
    scene = [channel * grey.clamp(min=1e-12) ** exponent for channel in relative]
    scene = [channel / brightest(scene).clamp(min=1) for channel in scene]
    return [
        torch.where(each <= 1 / 12, (3 * each).sqrt(), HLG_A * ((12 * each).clamp(min=1) - HLG_B).log() + HLG_C)
        for each in scene
    ]
