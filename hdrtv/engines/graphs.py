"""A conversion as a few fixed-shape graphs. PyTorch runs them as they are; ONNX Runtime and TensorRT, exported.

    a table alone:     apply
    kunet-fast:        thumbnail, apply
    kunet:             thumbnail, read, network (tile by tile), apply
    the paper's own:   read, network, apply

Between `thumbnail` and the rest, the gain network runs from the graph that is stored with the weights.

The names of a graph's inputs and outputs say how they connect. Colour matrices, the table and the user's levels are
inputs, so one graph serves any tags, look, peak and strength.
"""

import copy
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hdrtv.color.gamut import gamut_matrix, rgb_to_xyz
from hdrtv.color.spec import ColorSpec, Primaries, Transfer
from hdrtv.color.transfer import (
    HLG_A,
    HLG_B,
    HLG_C,
    bt1886_to_linear,
    hlg_system_gamma,
    linear_to_bt1886,
    nits_to_pq,
    pq_to_nits,
)
from hdrtv.color.ycbcr import codes_to_rgb
from hdrtv.engines.base import Task
from hdrtv.engines.planes import Channels, ReadPlanes, Resample, WritePlanes, brightest, dimmest, frame_bytes, mix
from hdrtv.engines.tiling import padded
from hdrtv.frames import FrameFormat
from hdrtv.models.banding import blur_matrix, debanding_maps
from hdrtv.models.highlights import MAP_CHANNELS, thumbnail_row_step
from hdrtv.models.kunet_fast import debanded, lift, thumbnail_features
from hdrtv.models.table import TABLE_SIDE, Baked


@dataclass(frozen=True)
class Graph:
    name: str
    module: nn.Module
    inputs: dict[str, tuple[int, ...]]  # With their shapes. `frame` is uint8, and all others are float32.
    outputs: tuple[str, ...]
    settings: str  # All that shapes it, beside the source code and the module's tensors.

    def example(self, device: torch.device | str = "cpu") -> tuple[Tensor, ...]:
        return tuple(
            torch.zeros(shape, dtype=torch.uint8 if name == "frame" else torch.float32, device=device)
            for name, shape in self.inputs.items()
        )


def constant_inputs(color: ColorSpec, bits: int, baked: Baked) -> dict[str, np.ndarray]:
    """The inputs that stay the same from frame to frame."""
    display = baked.grade.display
    constants = {
        "to_rgb": codes_to_rgb(color, bits),
        "table": baked.table.reshape(-1, 4),
        "to_bt709": gamut_matrix(color.primaries, Primaries.BT709),
        "to_display": gamut_matrix(Primaries.BT2020, display.primaries),
        "from_display": gamut_matrix(display.primaries, Primaries.BT2020),
        "levels": [display.peak_nits, baked.grade.strength, 1 / hlg_system_gamma(display.peak_nits) - 1],
    }
    return {name: np.ascontiguousarray(value, np.float32) for name, value in constants.items()}


def build_graphs(task: Task, half: bool, tile_size: tuple[int, int]) -> dict[str, Graph]:
    """The task's graphs, by name. `half` runs the full-size network's convolutions in FP16."""
    model, source, output = task.model, task.source, task.output
    frame = {"frame": (frame_bytes(source),), "to_rgb": (3, 4)}
    mapped = frame | {"table": (TABLE_SIDE**3, 4)}
    picture = padded(source.height), padded(source.width)
    graphs: list[tuple[str, nn.Module, dict[str, Any], tuple[str, ...]]] = []
    if model.gain_network is not None:
        size = model.gain_network.thumbnail_size
        graphs.append(("thumbnail", _Thumbnail(source, size), frame, ("thumbnails", "debanding")))
        mapped |= {"maps": (1, MAP_CHANNELS, *size), "levels": (3,)}
    if model.network is not None:
        graphs += [
            ("read", _Read(source), frame | ({} if model.gain_network else {"to_bt709": (3, 3)}), ("sdr",)),
            ("network", _Network(model.network, half), {"sdr": (1, 3, *tile_size)}, ("made", "checksum")),
        ]
        mapped |= {} if model.gain_network else {"to_display": (3, 3), "from_display": (3, 3), "levels": (3,)}
        mapped |= {"made": (1, 4 if model.gain_network else 3, *picture)}
    last = (
        _Finish(source, output)
        if model.sets_own_levels
        else _Apply(source, output, size if model.gain_network else (1, 1))
    )
    graphs.append(("apply", last, mapped, ("converted", "light")))
    network = model.network and (model.network.kunet.parts, getattr(model.network, "task", None), half)
    settings = repr((replace(source, color=ColorSpec()), output, network))
    return {
        name: Graph(name, module.eval().requires_grad_(False), inputs, outputs, settings)
        for name, module, inputs, outputs in graphs
    }


class _Network(nn.Module):
    """A copy of a full-size network, which also gives a checksum that is not finite if anything overflowed.

    The output alone would not show that, since a GPU's ReLU may turn NaN into 0. So the input of every convolution is
    summed, before a ReLU can hide it. Inside a trunk there is no need, as its residual sums carry an overflow along.
    """

    def __init__(self, network: Any, half: bool) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        self.network.kunet = _Convolutions(self.network.kunet, half)

    def forward(self, sdr: Tensor) -> tuple[Tensor, Tensor]:
        sums: list[Tensor] = []

        def add(tensor: Tensor) -> None:
            sums.append(tensor.float().sum())

        with ExitStack() as hooks:
            hooks.enter_context(self.network.kunet.register_forward_hook(lambda layer, inputs, output: add(output)))
            for name, layer in self.network.named_modules():
                if isinstance(layer, nn.Conv2d) and ".trunks." not in name:
                    hooks.enter_context(layer.register_forward_pre_hook(lambda layer, inputs: add(inputs[0])))
            made = self.network(sdr)
        return made, torch.stack([*sums, made.sum()])


class _Convolutions(nn.Module):
    """A network between FP32 inputs and outputs. In FP16 it also runs channels-last, as tensor cores want."""

    def __init__(self, network: Any, half: bool) -> None:
        super().__init__()
        self.precision = torch.float16 if half else torch.float32
        self.layout = torch.channels_last if half else torch.contiguous_format
        self.network = network.to(self.precision, memory_format=self.layout)

    def forward(self, picture: Tensor) -> Tensor:
        return self.network(picture.to(self.precision, memory_format=self.layout)).float().contiguous()


class _Pool(nn.Module):
    """PyTorch's adaptive average pooling along one axis of (H, W, C), which ONNX has only for sizes that divide."""

    members: Tensor
    weights: Tensor

    def __init__(self, axis: int, count: int, cells: int) -> None:
        super().__init__()
        starts, stops = (
            np.arange(cells)[:, None] * count // cells,
            -(-np.arange(1, cells + 1)[:, None] * count // cells),
        )
        members = starts + np.arange((stops - starts).max())
        weights = (members < stops) / (stops - starts)
        self.axis, self.grouped = axis, members.shape
        self.register_buffer("members", torch.tensor(members.clip(0, count - 1).ravel(), dtype=torch.int32))
        self.register_buffer("weights", torch.tensor(weights.reshape(*members.shape, *[1] * (2 - axis))).float())

    def forward(self, features: Tensor) -> Tensor:
        shape = (*features.shape[: self.axis], *self.grouped, *features.shape[self.axis + 1 :])
        return (features.index_select(self.axis, self.members).reshape(shape) * self.weights).sum(self.axis + 1)


class _Thumbnail(nn.Module):
    """A frame to the gain network's input (1, 6, h, w), and to the two maps for debanding (1, 2, h, w)."""

    down: Tensor
    across: Tensor

    def __init__(self, source: FrameFormat, size: tuple[int, int]) -> None:
        super().__init__()
        rows = np.arange(0, source.height, thumbnail_row_step(source.height))
        self.read, self.bits = ReadPlanes(source, rows), source.bits
        self.pool = nn.Sequential(_Pool(0, len(rows), size[0]), _Pool(1, source.width, size[1]))
        self.register_buffer("down", torch.tensor(blur_matrix(size[0], source.height)))
        self.register_buffer("across", torch.tensor(blur_matrix(size[1], source.width).T.copy()))

    def forward(self, frame: Tensor, to_rgb: Tensor) -> tuple[Tensor, Tensor]:
        features = thumbnail_features(torch.stack(self.read(frame, to_rgb), -1))
        thumbnails = self.pool(features).permute(2, 0, 1)[None].contiguous()
        debanding = debanding_maps(thumbnails[:, 3:4], self.bits, lambda plane: self.down @ plane @ self.across)
        return thumbnails, torch.cat(debanding, 1)


def _look_up(table: Tensor, rgb: Channels) -> Tensor:
    """Tetrahedral interpolation, as (H, W, 4). GridSample is trilinear, which would tint greys."""
    positions = [channel.sqrt() * (TABLE_SIDE - 1) for channel in rgb]
    cells = [position.floor().clamp(max=TABLE_SIDE - 2) for position in positions]
    r, g, b = (position - cell for position, cell in zip(positions, cells, strict=True))
    high, low = brightest([r, g, b]), dimmest([r, g, b])
    middle = r + g + b - high - low
    r_step, g_step, b_step = float(TABLE_SIDE**2), float(TABLE_SIDE), 1.0
    near = cells[0] * r_step + cells[1] * g_step + cells[2]
    far = near + (r_step + g_step + b_step)
    # Compared with each other, not with `high` and `low`: a compiler may recompute those with other rounding.
    second = torch.where((r >= g) & (r >= b), near + r_step, torch.where(g >= b, near + g_step, near + b_step))
    third = torch.where((b <= g) & (b <= r), far - b_step, torch.where(g <= r, far - g_step, far - r_step))

    def corner(index: Tensor, weight: Tensor) -> Tensor:
        return nn.functional.embedding(index.int(), table) * weight[..., None]

    return corner(near, 1 - high) + corner(second, high - middle) + corner(third, middle - low) + corner(far, low)


class _Apply(nn.Module):
    """The colour table and the highlight lift, for a whole frame. `made` holds the corrections of `kunet`."""

    def __init__(self, source: FrameFormat, output: FrameFormat, map_size: tuple[int, int]) -> None:
        super().__init__()
        self.height, self.width = source.height, source.width
        self.read, self.write = ReadPlanes(source), WritePlanes(output)
        across, down = (
            Resample(axis, cells, (np.arange(count) + 0.5) * cells / count - 0.5)
            for axis, cells, count in ((1, map_size[1], source.width), (0, map_size[0], source.height))
        )
        self.enlarge = nn.Sequential(across, down)

    def forward(self, frame: Tensor, to_rgb: Tensor, table: Tensor, *more: Tensor) -> tuple[Tensor, ...]:
        rgb = self.read(frame, to_rgb)
        if not more:
            return self.write(list(_look_up(table, rgb).unbind(-1)[:3]))
        maps, levels, *made = more
        gain, offset, smooth, allowed = (self.enlarge(maps[0, index])[..., None] for index in range(MAP_CHANNELS))
        picture, strength = torch.stack(rgb, -1), levels[1]
        for each in made:
            kept = each[0, :, : self.height, : self.width].permute(1, 2, 0)
            corrections = torch.where(kept.isnan(), 0.0, kept)
            picture, offset = (picture + strength * corrections[..., :3]).clamp(0, 1), offset + corrections[..., 3:]
        picture = debanded(picture, smooth, strength * allowed)
        found = _look_up(table, list(picture.unbind(-1)))
        rise = found[..., 3] * lift(picture, torch.cat([gain, offset], -1))[..., 0]
        return self.write([found[..., channel] + rise for channel in range(3)])


class _Read(nn.Module):
    """A frame as R'G'B', padded by repeating its edges. The paper's own networks get it in BT.709."""

    def __init__(self, source: FrameFormat) -> None:
        super().__init__()
        rows, columns = (np.arange(padded(count)).clip(0, count - 1) for count in (source.height, source.width))
        self.read = ReadPlanes(source, rows, columns)

    def forward(self, frame: Tensor, to_rgb: Tensor, to_bt709: Tensor | None = None) -> Tensor:
        rgb = self.read(frame, to_rgb)
        if to_bt709 is not None:
            rgb = [linear_to_bt1886(each) for each in mix(to_bt709, [bt1886_to_linear(channel) for channel in rgb])]
        return torch.stack(rgb)[None]


class _Finish(nn.Module):
    """A network's PQ picture, blended with the table's by the strength and limited as `MasteringDisplay.limit` does."""

    def __init__(self, source: FrameFormat, output: FrameFormat) -> None:
        super().__init__()
        self.height, self.width = source.height, source.width
        self.read, self.write = ReadPlanes(source), WritePlanes(output)
        self.luminance = rgb_to_xyz(Primaries.BT2020)[1].tolist()

    def forward(
        self,
        frame: Tensor,
        to_rgb: Tensor,
        table: Tensor,
        to_display: Tensor,
        from_display: Tensor,
        levels: Tensor,
        hdr: Tensor,
    ) -> tuple[Tensor, Tensor]:
        plain, peak, strength = _look_up(table, self.read(frame, to_rgb)), levels[0], levels[1]
        hdr = hdr[0, :, : self.height, : self.width]
        nits = [pq_to_nits(plain[..., i] + strength * (hdr[i].clamp(0, 1) - plain[..., i])) for i in range(3)]
        grey = self.luminance[0] * nits[0] + self.luminance[1] * nits[1] + self.luminance[2] * nits[2]
        own = mix(to_display, nits)
        deficit = (-dimmest(own)).clamp(min=0)
        own = [channel + (grey - channel) * deficit / (grey + deficit + 1e-20) for channel in own]
        dimming = peak / torch.maximum(brightest(own), peak)
        nits = [(channel * dimming).clamp(min=0) for channel in mix(from_display, own)]
        if self.write.format.color.transfer is Transfer.HLG:
            return self.write(_hlg([channel / peak for channel in nits], grey * dimming / peak, levels[2]))
        return self.write([nits_to_pq(channel) for channel in nits])


def _hlg(relative: Channels, grey: Tensor, exponent: Tensor) -> Channels:
    """As `nits_to_hlg`, from light and luminance relative to the peak."""
    scene = [channel * grey.clamp(min=1e-12) ** exponent for channel in relative]
    scene = [channel / brightest(scene).clamp(min=1) for channel in scene]
    return [
        torch.where(each <= 1 / 12, (3 * each).sqrt(), HLG_A * ((12 * each).clamp(min=1) - HLG_B).log() + HLG_C)
        for each in scene
    ]
