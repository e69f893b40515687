"""A conversion as a few fixed-shape graphs. PyTorch runs them as they are; ONNX Runtime and TensorRT, exported.

    a table alone:     apply
    kunet-fast:        graphics, apply
    kunet:             graphics, read, network (tile by tile), apply
    the paper's own:   read, network, apply

Between `graphics` and the rest, `hdrtv.analysis` makes the maps on the host.

The names of a graph's inputs and outputs say how they connect. Colour matrices, the table and the user's levels are
inputs, so one graph serves any tags, look, peak and strength.
"""

import copy
import hashlib
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hdrtv.analysis.maps import Layout, Maps, layout_of, network_shape, sketch_size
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
from hdrtv.engines.planes import (
    Channels,
    ReadPlanes,
    WritePlanes,
    brightest,
    dimmest,
    frame_bytes,
    heights,
    limited,
    mix,
)
from hdrtv.engines.stored_graph import StoredGraph
from hdrtv.engines.tiling import sight_of
from hdrtv.engines.windows import enlarging
from hdrtv.frames import FrameFormat
from hdrtv.models.catalog import StoredRestorer
from hdrtv.models.highlights import CELL, HIGHLIGHT_START, level_of, onset
from hdrtv.models.table import TABLE_SIDE, WHITE_NODE, Baked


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
        "table": baked.flat,
        "to_bt709": gamut_matrix(color.primaries, Primaries.BT709),
        "to_display": gamut_matrix(Primaries.BT2020, display.primaries),
        "from_display": gamut_matrix(display.primaries, Primaries.BT2020),
        "levels": [
            display.peak_nits,
            baked.grade.strength,
            1 / hlg_system_gamma(display.peak_nits) - 1,
            baked.ceiling,
            baked.lacks_onset,
        ],
    }
    return {name: np.ascontiguousarray(value, np.float32) for name, value in constants.items()}


def build_graphs(task: Task, half: bool, tile_size: tuple[int, ...]) -> dict[str, Graph]:
    """The task's graphs, by name. `half` runs the full-size network's convolutions in FP16."""
    model, source, output = task.model, task.source, task.output
    frame = {"frame": (frame_bytes(source),), "to_rgb": (3, 4)}
    mapped = frame | {"table": (TABLE_SIDE**3, 6), "levels": (5,)}
    picture, layout = sight_of(model).padded(source.height, source.width), layout_of(model, source)
    graphs: list[tuple[str, nn.Module, dict[str, Any], tuple[str, ...]]] = []
    if model.small_network and not model.thumbnail_size:
        weights = model.small_network.weights
        planes = {"planes": (1, *network_shape(sketch_size(source), weights.has_region_network))}
        graphs.append(("graphics", StoredGraph(weights.network_onnx), planes, ("logits",)))
    mapped |= layout.shapes if layout else {}
    stored = isinstance(model.network, StoredRestorer)
    relights = model.network is not None and model.lifts and not stored  # As the `kunet` of format 2 does.
    if model.network is not None:
        network = _Restorer(model.network, half) if stored else _Network(model.network, half)
        graphs += [
            ("read", _Read(source, picture), frame | ({} if layout else {"to_bt709": (3, 3)}), ("sdr",)),
            ("network", network, {"sdr": (1, 3, *tile_size)}, ("made", "checksum")),
        ]
        mapped |= {} if layout else {"to_display": (3, 3), "from_display": (3, 3)}
        mapped |= {"made": (1, 3 + relights, *picture)}
    last = _Finish(source, output) if model.sets_own_levels else _Apply(source, output, layout, relights)
    graphs.append(("apply", last, mapped, ("converted", "light")))
    wiring = model.network and (
        hashlib.sha256(model.network.graph).digest()
        if stored
        else (model.network.kunet.parts, getattr(model.network, "task", None)),
        half,
    )
    settings = repr((replace(source, color=ColorSpec()), output, wiring))
    return {
        name: Graph(name, module.eval().requires_grad_(False), inputs, outputs, settings)
        for name, module, inputs, outputs in graphs
    }


class _Restorer(nn.Module):
    """The stored network of `kunet`, with a checksum as `_Network` has."""

    def __init__(self, restorer: StoredRestorer, half: bool) -> None:
        super().__init__()
        self.network = StoredGraph(restorer.graph, half)

    def forward(self, sdr: Tensor) -> tuple[Tensor, Tensor]:
        sums: list[Tensor] = []
        made = self.network(sdr, sums)
        return made, torch.stack([*sums, made.sum()])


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


def _look_up(table: Tensor, rgb: Channels) -> Tensor:
    """Tetrahedral interpolation, as (H, W, 6). GridSample is trilinear, which would tint greys."""
    positions = [channel.sqrt() * WHITE_NODE for channel in rgb]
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

    def __init__(self, source: FrameFormat, output: FrameFormat, layout: Layout | None, relights: bool) -> None:
        super().__init__()
        self.height, self.width, self.relights = source.height, source.width, relights
        self.read, self.write = ReadPlanes(source), WritePlanes(output)
        self.enlarge = nn.ModuleList()
        for name, shape in layout.shapes.items() if layout else ():
            assert layout
            cell = (layout.cell[0] / CELL, layout.cell[1] / CELL) if name == "ceiling" else layout.cell
            self.enlarge.append(nn.Identity() if shape == (1, 1) else enlarging(shape, cell, source.plane_shapes[0]))

    def forward(
        self, frame: Tensor, to_rgb: Tensor, table: Tensor, levels: Tensor, *more: Tensor
    ) -> tuple[Tensor, ...]:
        strength, ceiling = levels[1], levels[3]
        rgb = sdr = self.read(frame, to_rgb, ceiling)
        if not more:
            return self.write(list(_look_up(table, rgb).unbind(-1)[:3]), sdr)
        maps = Maps(*(enlarge(each) for enlarge, each in zip(self.enlarge, more, strict=False)))
        offset = maps.offset
        for made in more[len(maps) :]:
            kept = made[0, :, : self.height, : self.width]
            corrections = torch.where(kept.isnan(), 0.0, kept)
            rgb = [limited(channel + strength * corrections[index], ceiling) for index, channel in enumerate(rgb)]
            offset = offset + corrections[3] if self.relights else offset
        level = level_of(brightest(rgb)).clamp(min=0)
        allowed = torch.minimum(maps.allowed, level)  # So that nothing below a highlight moves, or ends up there.
        shift = torch.minimum(torch.maximum(maps.target - maps.pull * level, -allowed), allowed)
        rgb = [limited(channel + shift * (1 - HIGHLIGHT_START), ceiling) for channel in rgb]
        found, level = _look_up(table, rgb), level_of(brightest(rgb)).clamp(0, 1)
        lift = (1 + levels[4] * (onset(level) - 1)) * (maps.gain * level + offset).clamp(0, 1)
        lift = lift * (maps.ceiling / heights(rgb).clamp(min=1e-6)).clamp(max=1)
        return self.write([found[..., channel] + lift * found[..., 3 + channel] for channel in range(3)], sdr)


class _Read(nn.Module):
    """A frame as R'G'B', padded by repeating its edges. The paper's own networks get it in BT.709."""

    def __init__(self, source: FrameFormat, size: tuple[int, ...]) -> None:
        super().__init__()
        rows, columns = np.arange(size[0]).clip(0, source.height - 1), np.arange(size[1]).clip(0, source.width - 1)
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
        levels: Tensor,
        to_display: Tensor,
        from_display: Tensor,
        hdr: Tensor,
    ) -> tuple[Tensor, Tensor]:
        sdr = self.read(frame, to_rgb)
        plain, peak, strength = _look_up(table, sdr), levels[0], levels[1]
        hdr = hdr[0, :, : self.height, : self.width]
        nits = [pq_to_nits(plain[..., i] + strength * (hdr[i].clamp(0, 1) - plain[..., i])) for i in range(3)]
        grey = self.luminance[0] * nits[0] + self.luminance[1] * nits[1] + self.luminance[2] * nits[2]
        own = mix(to_display, nits)
        deficit = (-dimmest(own)).clamp(min=0)
        own = [channel + (grey - channel) * deficit / (grey + deficit + 1e-20) for channel in own]
        dimming = peak / torch.maximum(brightest(own), peak)
        nits = [(channel * dimming).clamp(min=0) for channel in mix(from_display, own)]
        if self.write.format.color.transfer is Transfer.HLG:
            return self.write(_hlg([channel / peak for channel in nits], grey * dimming / peak, levels[2]), sdr)
        return self.write([nits_to_pq(channel) for channel in nits], sdr)


def _hlg(relative: Channels, grey: Tensor, exponent: Tensor) -> Channels:
    """As `nits_to_hlg`, from light and luminance relative to the peak."""
    scene = [channel * grey.clamp(min=1e-12) ** exponent for channel in relative]
    scene = [channel / brightest(scene).clamp(min=1) for channel in scene]
    return [
        torch.where(each <= 1 / 12, (3 * each).sqrt(), HLG_A * ((12 * each).clamp(min=1) - HLG_B).log() + HLG_C)
        for each in scene
    ]
