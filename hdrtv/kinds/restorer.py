"""The full-size network of `kunet`, which every engine runs from the graph that is stored with its weights."""

import hashlib
from typing import TYPE_CHECKING

from hdrtv.engines.tiling import ReceptiveField

if TYPE_CHECKING:
    from torch import nn

_MOST_LIVE_TENSORS = 10  # The network never holds this many tensors of its width, at a quarter of the pixels.
_FILTER_BYTES_PER_PIXEL = 320  # What its guided filters need when nothing is fused.


class StoredRestorer:
    receptive_field = ReceptiveField(step=16, halo=192)
    channels = 3

    def __init__(self, graph: bytes, width: int) -> None:
        self.stored_graph: bytes | None = graph
        self.wiring = hashlib.sha256(graph).hexdigest()
        self._width = width

    def bytes_per_pixel(self, half: bool) -> int:
        return _FILTER_BYTES_PER_PIXEL + _MOST_LIVE_TENSORS * self._width

    def module(self, half: bool) -> "nn.Module":
        from hdrtv.engines.stored_graph import WatchedGraph

        assert self.stored_graph
        return WatchedGraph(self.stored_graph, half)
