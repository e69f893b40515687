"""All that engines and commands know of a model. `hdrtv.kinds` has the kinds that stand behind it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from hdrtv.analysis.maps import Analyser, Layout
from hdrtv.analysis.measures import Needs
from hdrtv.color.spec import ColorSpec
from hdrtv.engines.tiling import ReceptiveField
from hdrtv.frames import NO_LEAD_IN, FrameFormat, LeadIn
from hdrtv.looks.down import DownMapping
from hdrtv.looks.look import Look
from hdrtv.models import itu
from hdrtv.models.shaping import Shaping
from hdrtv.models.table import FINE_NODES, USUAL_NODES, Nodes

if TYPE_CHECKING:
    from torch import nn

    from hdrtv.engines.analysis.definition import AnalysisModule


class Lift(Protocol):
    """How a model decides, place by place, how much of its headroom a highlight gets."""

    lead_in: LeadIn  # How far back a frame's maps depend. A job that starts this much earlier matches a whole one.
    shaping: Shaping
    has_regions: bool  # Whether it can hold a region at the graphics curve.
    finds_graphics: bool  # Whether it finds such regions by itself.

    def layout(self, format: FrameFormat) -> Layout: ...

    def analyser(self, needs: Needs) -> Analyser:
        """Return the analysis as the cpu engine runs it, with an empty memory."""

    def definition(self, format: FrameFormat, needs: Needs) -> "AnalysisModule":
        """Return the analysis as a PyTorch module."""


class Network(Protocol):
    """A network that reads every pixel. With a `Lift` it corrects R'G'B', and with none it makes the whole picture."""

    receptive_field: ReceptiveField
    channels: int  # How many its result has. A fourth is added to the share of the lift.
    stored_graph: bytes | None  # The network as ONNX, which the cpu engine runs quickly and with no PyTorch.
    wiring: str  # Everything that shapes the network, beside the source code and its tensors.

    def bytes_per_pixel(self, half: bool) -> int:
        """Return the most memory that the network holds while it runs, for each pixel of a tile."""

    def module(self, half: bool) -> "nn.Module":
        """Return a module that takes a tile (1, 3, H, W) to its result and some checksums.

        The checksums are all finite unless something overflowed.
        """


@dataclass(frozen=True, eq=False)
class Model:
    """A mapping from SDR to HDR: a colour map, with an optional lift, full-size network and look.

    `color_map` takes R'G'B' (N, 3) in 0..1 to two arrays of linear BT.2020 in nits: one with no lift, and one with all
    of the headroom. If the network makes the whole picture, the colour map is the direct mapping.
    """

    name: str
    color_map: Callable[[np.ndarray, ColorSpec], tuple[np.ndarray, np.ndarray]]
    keeps_super_whites: bool = False
    lift: Lift | None = None
    network: Network | None = None
    look: Look | None = None
    digest: str = ""  # A hash of the files that the model came from.
    expands: bool = True  # If not, the source may be HDR too, and the colour map gives its own light.
    down_mapping: DownMapping | None = None  # How a model that does not expand makes SDR.

    @property
    def nodes(self) -> Nodes:
        is_fine = not self.expands or (self.look is not None and self.look.nodes.white == FINE_NODES.white)
        return FINE_NODES if is_fine else USUAL_NODES

    def curves_at(self, rgb: np.ndarray, source: ColorSpec) -> list[np.ndarray]:
        """Give the colour map's two curves at any R'G'B' (N, 3). Super-whites go on as in the direct mapping."""
        if self.look:  # It has its own way with them.
            return list(self.color_map(rgb, source))
        inside = rgb.clip(0, 1)
        beyond = (itu.direct(rgb, source) + 1e-12) / (itu.direct(inside, source) + 1e-12)
        return [beyond * nits for nits in self.color_map(inside, source)]

    @property
    def sets_own_levels(self) -> bool:
        return self.network is not None and self.lift is None

    @property
    def is_all_stored(self) -> bool:
        """Whether the cpu engine can run the model with no PyTorch."""
        return self.network is None or self.network.stored_graph is not None

    @property
    def has_graphics_curve(self) -> bool:
        return self.lift is not None and self.lift.finds_graphics

    @property
    def lead_in(self) -> LeadIn:
        return self.lift.lead_in if self.lift else NO_LEAD_IN
