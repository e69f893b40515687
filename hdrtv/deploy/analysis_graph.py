"""`hdrtv.analysis` for one frame alone, as tensor operations, so that an exported graph needs no host code.

A graph cannot number connected surfaces. It evens their votes out along rows and columns instead, which comes to the
same for all but winding shapes.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, pad

from hdrtv.analysis import budget, grain, line_up, mask, thumbnails
from hdrtv.analysis.maps import sketch_size
from hdrtv.engines.graphs import enlarging
from hdrtv.engines.planes import ReadPlanes, brightest, dimmest
from hdrtv.frames import FrameFormat
from hdrtv.models.highlights import CELL, HIGHLIGHT_START, level_of
from hdrtv.models.table import GREY_STEP, GREYS, WHITE_GREY, Baked

EVENING_ROUNDS = 12


class Thumbnail(nn.Module):
    """For weights of format 2: a frame to its network's input, and to the maps that do not come from that network."""

    outputs = ("thumbnails", "pull", "target", "allowed")

    def __init__(self, source: FrameFormat, size: tuple[int, int], baked: Baked) -> None:
        super().__init__()
        self.read, self.bits = ReadPlanes(source, thumbnails.thumbnail_rows(source)), source.bits
        self.weights, self.strength = list(map(torch.tensor, thumbnails.matrices(source, size))), baked.grade.strength

    def forward(self, frame: Tensor, to_rgb: Tensor) -> tuple[Tensor, ...]:
        rgb = self.read(frame, to_rgb)
        planes = thumbnails.thumbnail_of(rgb, brightest(rgb), self.weights, self.bits, torch.stack)
        return planes[None, :6], torch.ones(1, 1), planes[6], self.strength * planes[7]


class Fields(nn.Module):
    """For weights of format 2: the network's output as two maps."""

    outputs = ("gain", "offset")

    def forward(self, fields: Tensor) -> tuple[Tensor, ...]:
        return fields[0, 0], fields[0, 1]


class Analysis(nn.Module):
    """A frame to its maps, and to its table: that of `baked`, or that of `plain` for colour bars."""

    outputs = ("gain", "offset", "pull", "target", "allowed", "table")

    def __init__(self, source: FrameFormat, finder: nn.Module | None, baked: Baked, plain: Baked) -> None:
        super().__init__()
        self.size, self.finder, self.baked = sketch_size(source), finder, baked
        side = CELL * self.size.factor
        lines = zip(self.size.cells, (source.height, source.width), strict=True)
        self.read = ReadPlanes(source, *(np.arange(side * cells).clip(0, count - 1) for cells, count in lines))
        self.sample, self.block = (
            ReadPlanes(source, *line_up.sample_points(source)),
            grain.band_block(side, source.bits),
        )
        self.tables = [torch.tensor(each.flat) for each in (baked, plain)]
        constants = baked.ceiling, baked.grey_nits, baked.grey_slopes.T.copy()
        self.ceiling, self.nits, self.slopes = (torch.tensor(each, dtype=torch.float32) for each in constants)
        if self.block:
            blocks = tuple(-(-count // self.block) for count in self.size.cells)
            self.from_blocks = enlarging((blocks[0], blocks[1]), (self.block, self.block), self.size.cells)

    def forward(self, frame: Tensor, to_rgb: Tensor) -> tuple[Tensor, ...]:
        points = self.sample(frame, to_rgb)
        is_line_up = line_up.is_line_up(points, brightest(points), torch.arange(line_up.COLUMNS).float())
        full = self.read(frame, to_rgb, self.ceiling)
        rgb = [_means(channel, self.size.factor) for channel in full]
        top, bottom = brightest(rgb), dimmest(rgb)
        cells = _means(top, CELL)
        graphics = 0 * cells
        if self.finder:
            peak = max_pool2d(brightest(full)[None, None], CELL * self.size.factor)[0, 0]
            graphics = _mask(cells, _means(bottom, CELL), peak, self._logits(top, bottom))
        share, pull, target = 1 - graphics, 0 * cells, 0 * cells
        if self.baked.restrained:
            share = share * self._budget(cells, graphics)
            pull, target = (each * ~is_line_up for each in self._guard(cells, _means(top * top, CELL), share))
        table = torch.where(is_line_up, self.tables[1], self.tables[0])
        return torch.zeros(1, 1), share, pull, target, torch.full((1, 1), grain.MAX_SHIFT), table

    def _logits(self, top: Tensor, bottom: Tensor) -> Tensor:
        assert self.finder
        (height, width), (rows, columns) = self.size.padded, self.size.cells
        sketch = pad(
            torch.stack([top, bottom, 0 * top]).clamp(0, 1), (0, width - CELL * columns, 0, height - CELL * rows)
        )
        return self.finder(sketch[None])[0, 0, :rows, :columns]

    def _budget(self, top: Tensor, graphics: Tensor) -> Tensor:
        step, (rows, columns) = budget.SAMPLE_STEP, self.size.cells
        inside = (_inside_bars(top.amax(1), rows)[:, None] * _inside_bars(top.amax(0), columns))[::step, ::step]
        nearness = (1 - (top[::step, ::step, None] / GREY_STEP - torch.arange(len(GREYS))).abs()).clamp(min=0)
        counts = [
            (nearness * each[..., None]).sum((0, 1)) / inside.sum()
            for each in (inside, inside * (1 - graphics[::step, ::step]))
        ]
        return budget.share_within(counts[0], counts[1], self.nits, self.nits[0, WHITE_GREY])

    def _guard(self, top: Tensor, squares: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
        mean = _mean_nearby(top)
        roughness, position = (_mean_nearby(squares) - mean * mean) / grain.EDGE_DEVIATION**2, mean / GREY_STEP
        before = position.floor().clamp(max=len(GREYS) - 2)
        first, second = (nn.functional.embedding(before.int() + each, self.slopes) for each in (0, 1))
        wanted, base, lift = (first + (position - before)[..., None] * (second - first)).unbind(-1)
        excess = (1 - wanted / (base + share * lift).clamp(min=1e-6)).clamp(0, 1)
        pull = excess / (1 + roughness * roughness) * (mean > HIGHLIGHT_START)
        if self.block:
            margins = [margin for count in self.size.cells[::-1] for margin in (0, -count % self.block)]
            means = _means(pad(top[None, None], margins, "replicate")[0, 0], self.block)
            smooth = _blurred(means)
            most = self.from_blocks(
                grain.MAX_BAND_SHIFT * mask.rise(_blurred((means - smooth) ** 2), (grain.ROUGH, grain.BANDED))
            )
            mean = mean + torch.minimum(torch.maximum(self.from_blocks(smooth) - mean, -most), most)
        return pull, pull * level_of(mean)


def _means(plane: Tensor, side: int) -> Tensor:
    return avg_pool2d(plane[None, None], side)[0, 0]


def _highest_nearby(plane: Tensor) -> Tensor:
    return max_pool2d(plane[None, None], 3, 1, 1)[0, 0]


def _lowest_nearby(plane: Tensor) -> Tensor:
    return -_highest_nearby(-plane)


def _mean_nearby(plane: Tensor) -> Tensor:
    return avg_pool2d(pad(plane[None, None], (1, 1, 1, 1), "replicate"), 3, 1)[0, 0]


def _blurred(plane: Tensor) -> Tensor:
    for _ in range(grain.BAND_BLURS):
        plane = _mean_nearby(plane)
    return plane


def _inside_bars(highest: Tensor, count: int) -> Tensor:
    """From the highest level in each row: 1 for the rows between the black bars."""
    lit = (torch.maximum(highest, highest.flip(0)) > budget.BLACK) | (
        torch.arange(count) >= int(budget.MAX_BAR * count)
    )
    begun = lit.float().cumsum(0).clamp(max=1)
    return begun * begun.flip(0)


def _mask(top: Tensor, bottom: Tensor, peak: Tensor, logits: Tensor) -> Tensor:
    own = mask.rise(logits, mask.LOGIT_RANGE) * (_highest_nearby(peak) > mask.LIT)
    ranges = [_highest_nearby(each) - _lowest_nearby(each) for each in (top, bottom)]
    core = _lowest_nearby(((torch.maximum(*ranges) < mask.SMOOTH_RANGE) & (_lowest_nearby(top) > mask.LIT)).float())
    weights = core * (1 - (1 - mask.INSIDE_WEIGHT) * _lowest_nearby(core))
    votes, runs = torch.stack([(core - _lowest_nearby(core)) * own, weights]), [_runs(core), _runs(core.T)]
    for turn in range(2 * EVENING_ROUNDS):
        starts, stops, scale = runs[turn % 2]
        sums = pad(votes.cumsum(2), (1, 0))
        votes = ((sums.gather(2, stops) - sums.gather(2, starts)) * scale).transpose(1, 2)
    values = mask.rise(votes[0] / votes[1].clamp(min=1e-6), mask.VOTE_RANGE)
    near = _highest_nearby(torch.where(core > 0, values, -1.0))
    pooled = torch.where(near >= 0, near, torch.maximum(own, _highest_nearby(_highest_nearby(near))))
    return mask.rise(torch.where(core > 0, values, pooled), mask.VERDICT_RANGE)


def _runs(core: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell: where the run of ones that it is in starts and stops along its row, and 1 over its length."""
    places = torch.ones_like(core).cumsum(1)
    starts, stops = places * (1 - core), places - 1 + core * 1e6
    for shift in (1 << power for power in range(10)):
        starts = torch.maximum(starts, pad(starts, (shift, 0))[:, :-shift])
        stops = torch.minimum(stops, pad(stops, (0, shift), value=1e6)[:, shift:])
    stops = torch.minimum(stops, places[:, -1:])
    return torch.stack([starts.long()] * 2), torch.stack([stops.long()] * 2), core / (stops - starts).clamp(min=1)
