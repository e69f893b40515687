"""The whole analysis of one frame: from the frame, its grade and a memory, to its maps and the next memory."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hdrtv.analysis import budget, grain, line_up
from hdrtv.analysis.maps import Maps, sketch_size
from hdrtv.engines.analysis.ceiling import MakeCeiling
from hdrtv.engines.analysis.grain import GuardGrain
from hdrtv.engines.analysis.light import MeasureLight
from hdrtv.engines.analysis.regions import FindRegions, KeyFrames, no_key_frames
from hdrtv.engines.analysis.sketch import MakeSketch, cells_of
from hdrtv.engines.planes import brightest, code_planes, rgb_of
from hdrtv.engines.stored_graph import StoredGraph
from hdrtv.engines.windows import sampling
from hdrtv.frames import FrameFormat
from hdrtv.models.catalog import Model
from hdrtv.models.highlights import CELL
from hdrtv.models.table import GREYS, Baked


class Memory(NamedTuple):
    key_frames: KeyFrames
    light: budget.Light[Tensor]


class Moment(NamedTuple):
    """When a frame is shown."""

    elapsed: Tensor  # Seconds since the frame before.
    new_beat: Tensor  # 1 if it is the first frame of a beat or of the job, and otherwise 0.


class GradeFacts(NamedTuple):
    """What the analysis needs of a `Baked`. The last two are 0 or 1."""

    highest: Tensor
    grey_nits: Tensor
    grey_slopes: Tensor
    finds_graphics: Tensor
    restrained: Tensor

    @classmethod
    def of(cls, baked: Baked) -> "GradeFacts":
        values = baked.ceiling, baked.grey_nits, baked.grey_slopes, baked.grade.finds_graphics, baked.restrained
        return cls(*(torch.tensor(each, dtype=torch.float32) for each in values))


class Found(NamedTuple):
    maps: Maps[Tensor]
    regions: Tensor
    is_line_up: Tensor
    memory: Memory


class FrameAnalysis(nn.Module):
    """For frames of one format. With `seeks_graphics` off it has no network, and only rectangles are regions."""

    greys: Tensor
    columns: Tensor

    def __init__(self, model: Model, format: FrameFormat, seeks_graphics: bool) -> None:
        super().__init__()
        self.format, self.size = format, sketch_size(format)
        self.sketch = MakeSketch(format)
        self.find_regions = None
        if model.small_network and seeks_graphics:
            weights = model.small_network.weights
            self.find_regions = FindRegions(StoredGraph(weights.network_onnx), not weights.has_region_network)
        self.ceiling = MakeCeiling(self.size)
        self.measure_light = MeasureLight(self.size.cells)
        self.guard = GuardGrain(self.size.cells, grain.band_block(CELL * self.size.factor, format.bits))
        rows, columns = line_up.sample_points(format)
        steps = zip(format.plane_shapes, ((1, 1), *[format.chroma_step] * 2), strict=True)
        self.points = nn.ModuleList(sampling(shape, rows // down, columns // across) for shape, (across, down) in steps)
        self.register_buffer("greys", torch.tensor(GREYS, dtype=torch.float32))
        self.register_buffer("columns", torch.arange(line_up.COLUMNS, dtype=torch.float32))

    def no_memory(self) -> Memory:
        return Memory(no_key_frames(self.size), budget.Light(*map(torch.from_numpy, budget.no_light())))

    def forward(
        self,
        frame: Tensor,
        to_rgb: Tensor,
        grade: GradeFacts,
        moment: Moment,
        memory: Memory,
        protected: Tensor | None = None,
    ) -> Found:
        """`protected` has the rectangles of trims, as regions."""
        sketch = self.sketch(frame, to_rgb, grade.highest)
        cells = cells_of(sketch)
        key_frames, ceiling, kept = memory.key_frames, torch.ones_like(sketch.top), torch.ones_like(cells.top)
        if self.find_regions:
            key_frames = self.find_regions(sketch, cells, key_frames, *moment)
            ceiling, kept = self.ceiling(sketch.height, cells.top, key_frames.regions)
        counts, outline = self.measure_light(cells.top, kept, self.greys)
        light = budget.remembered(memory.light, moment.elapsed, counts, outline, self.greys, torch.cat)

        finds = grade.finds_graphics > 0
        regions = grade.finds_graphics * key_frames.regions
        if protected is None:
            ceiling, kept = (torch.where(finds, each, 1.0) for each in (ceiling, kept))
        else:
            regions = regions + protected * (1 - regions)
            ceiling, kept = self.ceiling(sketch.height, cells.top, regions)

        is_line_up = self._is_line_up(frame, to_rgb)
        is_restrained = (grade.restrained > 0) & ~is_line_up
        lifted = torch.where(finds, light.lifted, light.everything)
        share = torch.where(is_restrained, budget.budget_share(light, lifted, grade.grey_nits, self.greys), 1.0)
        pull, target = self.guard(cells.top, cells.top_squared, share * kept, grade.grey_slopes)
        one = share.new_ones(1, 1)
        maps = Maps(0 * one, share * one, pull * is_restrained, target * is_restrained, grain.MAX_SHIFT * one, ceiling)
        return Found(maps, regions, is_line_up, Memory(key_frames, light))

    def _is_line_up(self, frame: Tensor, to_rgb: Tensor) -> Tensor:
        codes = [points(plane) for points, plane in zip(self.points, code_planes(frame, self.format), strict=True)]
        rgb = rgb_of(codes, to_rgb)
        return line_up.is_line_up(rgb, brightest(rgb), self.columns)
