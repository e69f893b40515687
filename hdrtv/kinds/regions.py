"""The lift of `kunet-fast`: a ceiling inside regions of graphics, a light budget and a grain guard."""

from functools import partial
from typing import TYPE_CHECKING

from hdrtv.analysis import budget, regions
from hdrtv.analysis.analyser import RegionAnalyser
from hdrtv.analysis.maps import Analyser, Layout, Maps
from hdrtv.analysis.measures import Needs
from hdrtv.analysis.sizes import sketch_size
from hdrtv.frames import FrameFormat, LeadIn
from hdrtv.models.highlights import CELL, NETWORK_PLANES, NETWORK_STEP
from hdrtv.models.runtime import SmallNetwork
from hdrtv.models.shaping import Shaping

if TYPE_CHECKING:
    from torch import nn

    from hdrtv.engines.analysis.definition import AnalysisModule


class RegionLift:
    """A lift that holds graphics back. `graph` is the ONNX network that finds them, or empty for curves alone."""

    lead_in = LeadIn(seconds=budget.FORGETTING_SECONDS[0] + regions.REACH_SECONDS)
    shaping = Shaping()
    has_regions = True
    least_input = NETWORK_PLANES, NETWORK_STEP, NETWORK_STEP

    def __init__(self, graph: bytes) -> None:
        _, height, width = self.least_input
        self.network = SmallNetwork(graph, self.least_input, (1, height // 2, width // 2)) if graph else None
        self.finds_graphics = bool(graph)

    def layout(self, format: FrameFormat) -> Layout:
        size = sketch_size(format)
        shapes = dict.fromkeys(Maps._fields, (1, 1)) | {
            "pull": size.cells,
            "target": size.cells,
            "ceiling": size.pixels,
        }
        return Layout((float(CELL * size.factor),) * 2, shapes)

    def analyser(self, needs: Needs) -> Analyser:
        return RegionAnalyser(self.verdict(self.network) if self.network else None, needs)

    def definition(self, format: FrameFormat, needs: Needs) -> "AnalysisModule":
        from hdrtv.engines.analysis.frame import FrameAnalysis

        verdict = self.verdict_module(self.network.graph) if self.network and needs.graphics != "never" else None
        return FrameAnalysis(format, verdict, needs.protect)

    def verdict(self, network: regions.RunNetwork) -> regions.Verdict:
        return partial(regions.verdict_of, network)

    def verdict_module(self, graph: bytes) -> "nn.Module":
        from hdrtv.engines.analysis.regions import RegionVerdict

        return RegionVerdict(graph)
