"""The interface of a model's analysis in PyTorch."""

from typing import NamedTuple

from torch import Tensor, nn

from hdrtv.analysis.maps import Maps
from hdrtv.analysis.sizes import Shape
from hdrtv.engines.inputs import Shapes, Tensors


class AnalysisResult(NamedTuple):
    """The result of analysing one frame, with the memory for the next."""

    maps: Maps[Tensor]
    memory: Tensors
    held_back: Tensor  # The share of the lift that the light budget took away.
    is_line_up: Tensor  # 0 or 1.
    regions: Tensor | None = None


class AnalysisModule(nn.Module):
    """A model's analysis of one frame, from its codes, its `Levels`, the graph's inputs and a memory."""

    inputs: Shapes  # The inputs that it reads beside the frame, `to_rgb` and `levels`.
    memory: Shapes  # Zeros are an empty memory.
    regions_shape: Shape | None = None
