"""The whole analysis of one frame: from the frame, its grade and a memory, to its maps and the next memory."""

import torch
from torch import Tensor, nn

from hdrtv.analysis import budget, grain, line_up
from hdrtv.analysis.maps import Maps
from hdrtv.analysis.sizes import sketch_size
from hdrtv.engines.analysis.ceiling import MakeCeiling
from hdrtv.engines.analysis.definition import AnalysisModule, AnalysisResult
from hdrtv.engines.analysis.grain import GuardGrain
from hdrtv.engines.analysis.light import MeasureLight
from hdrtv.engines.analysis.regions import FindRegions, KeyFrames, key_frame_shapes
from hdrtv.engines.analysis.sketch import MakeSketch, cells_of
from hdrtv.engines.inputs import Levels, Tensors
from hdrtv.engines.planes import Channels, brightest, rgb_of
from hdrtv.engines.windows import sampling
from hdrtv.frames import FrameFormat
from hdrtv.models.highlights import CELL
from hdrtv.models.table import GREYS, SHARES


class FrameAnalysis(AnalysisModule):
    """The analysis of `kunet-fast`, for frames of one format.

    With no `verdict` it finds no graphics, and only protected rectangles are regions.
    """

    greys: Tensor
    columns: Tensor

    def __init__(self, format: FrameFormat, verdict: nn.Module | None, protects: bool) -> None:
        super().__init__()
        size = sketch_size(format)
        self.inputs = {"grey_nits": (len(SHARES), len(GREYS)), "grey_slopes": (3, len(GREYS)), "moment": (2,)}
        self.inputs |= {"protected": size.regions} if protects else {}
        self.memory = {name: empty.shape for name, empty in budget.no_light()._asdict().items()}
        self.memory |= key_frame_shapes(size) if verdict else {}
        self.regions_shape = size.regions if verdict or protects else None
        self.sketch = MakeSketch(format)
        self.find_regions = FindRegions(verdict) if verdict else None
        self.ceiling = MakeCeiling(size)
        self.measure_light = MeasureLight(size.cells)
        self.guard = GuardGrain(size.cells, grain.band_block(CELL * size.factor, format.bits))
        rows, columns = line_up.sample_points(format)
        steps = zip(format.plane_shapes, ((1, 1), *[format.chroma_step] * 2), strict=True)
        self.points = nn.ModuleList(sampling(shape, rows // down, columns // across) for shape, (across, down) in steps)
        self.register_buffer("greys", torch.tensor(GREYS, dtype=torch.float32))
        self.register_buffer("columns", torch.arange(line_up.COLUMNS, dtype=torch.float32))

    def forward(self, frame: Channels, levels: Levels[Tensor], given: Tensors, memory: Tensors) -> AnalysisResult:
        elapsed, new_beat = given["moment"].unbind()
        sketch = self.sketch(frame, given["to_rgb"], levels.highest)
        cells = cells_of(sketch)
        ceiling = torch.ones_like(sketch.top)
        kept = torch.ones_like(cells.top)
        regions = None
        remembered = {}
        if self.find_regions:
            past = KeyFrames(*(memory[name] for name in KeyFrames._fields))
            key_frames = self.find_regions(sketch, cells, past, elapsed, new_beat)
            remembered = key_frames._replace(time_left=levels.seeks_graphics * key_frames.time_left)._asdict()
            ceiling, kept = self.ceiling(sketch.height, cells.top, key_frames.regions)
            kept = torch.where(levels.seeks_graphics > 0, kept, 1.0)
            regions = levels.finds_graphics * key_frames.regions
        counts, outline = self.measure_light(cells.top, kept, self.greys)
        past_light = budget.Light(*(memory[name] for name in budget.Light._fields))
        light = budget.remembered(past_light, elapsed, counts, outline, self.greys, torch.cat)

        finds = levels.finds_graphics > 0
        if "protected" in given:
            regions = given["protected"] if regions is None else regions + given["protected"] * (1 - regions)
            ceiling, kept = self.ceiling(sketch.height, cells.top, regions)
        else:
            ceiling, kept = (torch.where(finds, each, 1.0) for each in (ceiling, kept))

        is_line_up = self._is_line_up(frame, given["to_rgb"])
        is_restrained = (levels.restrained > 0) & ~is_line_up
        lifted = torch.where(finds, light.lifted, light.everything)
        share = torch.where(is_restrained, budget.budget_share(light, lifted, given["grey_nits"], self.greys), 1.0)
        pull, target = self.guard(cells.top, cells.top_squared, share * kept, given["grey_slopes"])
        one = share.new_ones(1, 1)
        maps = Maps(0 * one, share * one, pull * is_restrained, target * is_restrained, grain.MAX_SHIFT * one, ceiling)
        return AnalysisResult(maps, remembered | light._asdict(), 1 - share, is_line_up.float(), regions)

    def _is_line_up(self, frame: Channels, to_rgb: Tensor) -> Tensor:
        codes = [points(plane) for points, plane in zip(self.points, frame, strict=True)]
        rgb = rgb_of(codes, to_rgb)
        return line_up.is_line_up(rgb, brightest(rgb), self.columns)
