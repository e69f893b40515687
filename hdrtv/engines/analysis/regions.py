"""The regions of graphics. `hdrtv.analysis.regions` says which frames are key frames, and why."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from hdrtv.analysis import regions
from hdrtv.analysis.maps import rise
from hdrtv.analysis.sizes import SketchSize, padded
from hdrtv.engines.analysis.sketch import Cells, Sketch
from hdrtv.engines.stored_graph import StoredGraph
from hdrtv.engines.windows import highest_nearby, lowest_nearby, maxima, mean_nearby, minima
from hdrtv.models.highlights import CELL, HIGHLIGHT_START, NETWORK_STEP, REGION_CELL, level_of, onset
from hdrtv.models.regions import network_planes

_KEPT_SECONDS = 1.0  # A key frame counts for nothing by this age.


class KeyFrames(NamedTuple):
    """The memory of the last K key frames, with the newest first. Zeros are an empty one."""

    time_left: Tensor  # (K,) the seconds until each is _KEPT_SECONDS old.
    high: Tensor  # (K, h, w) the highest pixel of each place.
    low: Tensor
    verdicts: Tensor
    extremes: Tensor  # (2, H, W) the highest and lowest planes of the newest one's cells.
    regions: Tensor  # (h, w) the regions of the newest one.

    @property
    def age(self) -> Tensor:
        return _KEPT_SECONDS - self.time_left


def key_frame_shapes(size: SketchSize) -> dict[str, tuple[int, ...]]:
    count = regions.KEY_FRAMES - 1
    shapes = (count,), *[(count, *size.regions)] * 3, (2, *size.cells), size.regions
    return dict(zip(KeyFrames._fields, shapes, strict=True))


class RegionVerdict(nn.Module):
    """Gives the chance that each place is in a region, from a sketch, its cells and an earlier frame's `extremes`."""

    def __init__(self, graph: bytes) -> None:
        super().__init__()
        self.network = StoredGraph(graph)

    def forward(self, sketch: Sketch, cells: Cells, earlier: Tensor) -> Tensor:
        rows, columns = (-(-int(side) * CELL // REGION_CELL) for side in cells.peak.shape)
        planes = torch.cat([torch.stack([cells.highest, cells.lowest, cells.bottom]), earlier])
        logits = self.network(network_planes(network_input(planes, NETWORK_STEP, "replicate")))[0, 0]
        return logits[:rows, :columns].sigmoid() * (cells.peak.amax() > HIGHLIGHT_START)


class FindRegions(nn.Module):
    """Updates the memory of key frames, and the regions in it, with one frame.

    A graph cannot skip work, so the network sees every frame, and its verdict is kept only for key frames.
    """

    def __init__(self, verdict: nn.Module) -> None:
        super().__init__()
        self.verdict = verdict

    def forward(self, sketch: Sketch, cells: Cells, past: KeyFrames, elapsed: Tensor, new_beat: Tensor) -> KeyFrames:
        past = past._replace(time_left=(past.time_left - elapsed).clamp(0, _KEPT_SECONDS))
        high = maxima(cells.peak, REGION_CELL // CELL)
        low = minima(cells.lowest, REGION_CELL // CELL)
        extremes = torch.stack([cells.highest, cells.lowest])
        is_recent = past.age[0] < regions.MAX_GAP_SECONDS
        verdict = self.verdict(sketch, cells, torch.where(is_recent, past.extremes, extremes))
        own = (0 * past.time_left[0] + _KEPT_SECONDS, high, low, verdict)
        stacks = [torch.cat([newest[None], older[:-1]]) for newest, older in zip(own, past[:4], strict=True)]
        with_this = (*stacks, extremes, _steadied(high, low, verdict, past))
        changed = _is_new(high, low, past.high[0], past.low[0]) | _is_new(past.high[0], past.low[0], high, low)
        is_key = (new_beat > 0) | ~is_recent | (mean_nearby(mean_nearby(changed.float())).amax() > regions.NEW_DENSITY)
        return KeyFrames(*(torch.where(is_key, new, old) for new, old in zip(with_this, past, strict=True)))


def network_input(planes: Tensor, step: int, mode: str) -> Tensor:
    """Pad planes to multiples of a step, as a batch of one. Columns are added by `mode`, and rows are black."""
    height, width = map(int, planes.shape[1:])
    rows, columns = padded((height, width), step)
    wide = pad(planes[None], (0, columns - width, 0, 0), mode)
    return pad(wide, (0, 0, 0, rows - height))


def _is_new(high: Tensor, low: Tensor, other_high: Tensor, other_low: Tensor) -> Tensor:
    """Mark the places of one frame that have a bright or dark edge which the 3x3 places in another frame lack."""
    high_nearby = highest_nearby(other_high)
    low_nearby = lowest_nearby(other_low)
    gain = onset(level_of(high)) - onset(level_of(high_nearby))
    brighter = (high - high_nearby > regions.NEW_LEVEL) | (gain > regions.NEW_LIFT)
    brighter = brighter & (high - low > regions.HARD_EDGE * (high - high_nearby))
    darker = (low_nearby - low > regions.NEW_SHADOW) & (high - low > regions.HARD_EDGE * (low_nearby - low))
    return (high > regions.NEW_FROM) & (brighter | darker)


def _steadied(high: Tensor, low: Tensor, verdict: Tensor, past: KeyFrames) -> Tensor:
    """Vote on the regions with the earlier key frames' verdicts, close their gaps, and give thick ones a margin."""
    total = verdict
    mass = torch.ones_like(verdict)
    for index in range(regions.KEY_FRAMES - 1):
        change = (high - past.high[index]).abs()
        around = highest_nearby(torch.maximum(change, (low - past.low[index]).abs()), 2)
        weight = regions.vote_weight(past.age[index], change, around, past.verdicts[index])
        total = total + weight * past.verdicts[index]
        mass = mass + weight
    found = rise(total / mass, regions.VERDICT_RANGE)
    closed = lowest_nearby(highest_nearby(found, regions.CLOSING_STEPS), regions.CLOSING_STEPS)
    thick = lowest_nearby(closed, regions.THICK_STEPS)
    return torch.maximum(closed, highest_nearby(thick, regions.THICK_STEPS + regions.MARGIN_STEPS))
