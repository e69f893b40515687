"""Weights of format 2, whose network gives a gain and an offset for each cell of a thumbnail.

Each constant here is part of that format: users' weights were trained with it, or were approved with its picture.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from hdrtv.analysis.grading import Graded
from hdrtv.analysis.maps import Analyser, Analysis, Layout, Mapper, Maps
from hdrtv.analysis.measures import Needs
from hdrtv.analysis.sizes import Shape
from hdrtv.color.channels import top_of
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.transfer import Array, nits_to_pq, pq_to_nits
from hdrtv.compiled.rgb import to_rgb
from hdrtv.frames import Frame, FrameBatch, FrameFormat, LeadIn
from hdrtv.models.highlights import HIGHLIGHT_START, level_of
from hdrtv.models.runtime import SmallNetwork
from hdrtv.models.shaping import Shaping, falling

if TYPE_CHECKING:
    from hdrtv.engines.analysis.definition import AnalysisModule

HISTORY_FRAMES = 9
CLIPPED_START = 0.96
BLUR_PIXELS = 24.0
MAX_BAND_SHIFT = 0.75 / 219
BANDED = (0.4 / 219) ** 2
ROUGH = (0.7 / 219) ** 2
FORGET_AT = 0.3  # A cell that has changed by this much holds something else, and its past counts for nothing.
CUT_AT = 0.1  # A whole frame's past counts for nothing once its cells have changed by this much on average.


class _EvenShaping(Shaping):
    """A shaping that lifts all three channels by one amount, and more steeply where the network says so."""

    lacks_onset = True

    def split(
        self, rgb: np.ndarray, base: np.ndarray, lifted: np.ndarray, display: MasteringDisplay, must_rise: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        headroom = _top_difference(lifted, base)
        drive = nits_to_pq(display.drive(pq_to_nits(base + headroom)))
        headroom -= (drive - nits_to_pq(np.array(display.peak_nits))).clip(0, None)
        share = level_of(top_of(rgb)[..., None]).clip(0, 1) ** 0.8
        return base, (headroom - falling(base + share * headroom) / share.clip(0.05, None)).clip(0, None)

    def hlg_headroom(self, base: np.ndarray, lifted: np.ndarray) -> np.ndarray:
        return _top_difference(lifted, base).clip(0, None)


def _top_difference(lifted: np.ndarray, base: np.ndarray) -> np.ndarray:
    return top_of(lifted)[..., None] - top_of(base)[..., None]


class ThumbnailLift:
    """A lift that is decided on a thumbnail. `graph` is the ONNX network, and `size` the thumbnail's (h, w)."""

    lead_in = LeadIn(frames=HISTORY_FRAMES)
    shaping: Shaping = _EvenShaping()
    has_regions = False
    finds_graphics = False

    def __init__(self, graph: bytes, size: Shape) -> None:
        self.network = SmallNetwork(graph, (6, *size), (2, *size))
        self.size = size

    def layout(self, format: FrameFormat) -> Layout:
        shapes = dict.fromkeys(Maps._fields, (1, 1)) | dict.fromkeys(("gain", "offset", "target", "allowed"), self.size)
        return Layout((format.height / self.size[0], format.width / self.size[1]), shapes)

    def analyser(self, needs: Needs) -> Analyser:
        return _ThumbnailAnalyser(self)

    def definition(self, format: FrameFormat, needs: Needs) -> "AnalysisModule":
        from hdrtv.kinds.thumbnail_graph import ThumbnailAnalysis

        return ThumbnailAnalysis(self.network.graph, self.size, format)


class _ThumbnailAnalyser:
    def __init__(self, lift: ThumbnailLift) -> None:
        self._lift = lift
        self._recent: list[tuple[np.ndarray, np.ndarray]] = []  # Thumbnails and their fields, with the newest first.

    def __call__(self, batch: FrameBatch, grades: Sequence[Graded], on_threads: Mapper) -> list[Analysis]:
        format = batch.format

        def read(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
            rgb = to_rgb(frame.planes, format, thumbnail_rows(format))
            thumbnail = thumbnail_of(list(rgb), rgb.max(0), matrices(format, self._lift.size), format.bits, np.stack)
            return thumbnail, self._lift.network(thumbnail[:6])

        analyses = []
        for own, grade in zip(on_threads(read, batch.frames), grades, strict=True):
            self._recent = [own, *self._recent[:HISTORY_FRAMES]]
            analyses.append(Analysis(self._maps(grade.baked.grade.strength)))
        return analyses

    def _maps(self, strength: float) -> Maps[np.ndarray]:
        thumbnails, fields = map(np.stack, zip(*self._recent, strict=True))
        change = np.abs(thumbnails[:, (1, 3)] - thumbnails[0, (1, 3), ...]).max(1)
        padded = np.pad(change, ((0, 0), (1, 1), (1, 1)), "edge")
        nearby = np.lib.stride_tricks.sliding_window_view(padded, change.shape[1:], (1, 2)).max((1, 2))
        weights = frame_weights(np.arange(len(change), dtype=np.float32), change, nearby)
        gain, offset = np.einsum("nhw,nchw->chw", weights, fields, order="C") / weights.sum(0)
        one = np.ones((1, 1), np.float32)
        return Maps(gain, offset, one, thumbnails[0, 6], strength * thumbnails[0, 7], one)


def frame_weights(ages: Array, change: Array, change_nearby: Array) -> Array:
    """Return how much each earlier frame counts in each cell. `ages` (N,) is in frames, and changes are (N, h, w)."""
    same_shot = (2 - 2 * change.mean((1, 2)) / CUT_AT).clip(0, 1)
    fading = 1 - ages / (2 * HISTORY_FRAMES)
    return (fading * same_shot)[:, None, None] * (1 - change_nearby / FORGET_AT).clip(0, 1)


def thumbnail_rows(format: FrameFormat) -> np.ndarray:
    return np.arange(0, format.height, max(1, format.height // 540))


@cache
def matrices(format: FrameFormat, size: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """Return four matrices: two that pool the rows and the columns to a thumbnail, and two that blur those.

    The pooling matches PyTorch's adaptive pooling.
    """

    def pooling(cells: int, count: int) -> np.ndarray:
        edges = np.arange(cells + 1)[:, None] * count / cells
        samples = np.arange(count)
        return (samples >= np.floor(edges[:-1])) & (samples < np.ceil(edges[1:]))

    def blurring(cells: int, pixels: int) -> np.ndarray:
        distances = np.subtract.outer(np.arange(cells), np.arange(cells)) / max(0.8, BLUR_PIXELS * cells / pixels)
        return np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)

    pools = map(pooling, size, (len(thumbnail_rows(format)), format.width))
    weights = (*pools, *map(blurring, size, (format.height, format.width)))
    return tuple((each / each.sum(1, keepdims=True)).astype(np.float32) for each in weights)


def thumbnail_of(
    channels: Sequence[Array],
    top: Array,
    weights: Sequence[Array],
    bits: int,
    stack: Callable[[list[Array]], Array],
) -> Array:
    """Make a thumbnail (8, h, w): the network's six input planes, and then the maps `target` and `allowed`.

    `channels` holds R', G' and B' at `thumbnail_rows`, `top` is their maximum, and `weights` comes from `matrices`.
    """
    down, across, blur_down, blur_across = weights
    clipped = ((top - CLIPPED_START) / (1 - CLIPPED_START)).clip(0, 1)
    features = [*channels, level_of(top).clip(0, 1), clipped, channels[1] * channels[1]]
    means = [down @ each @ across.T for each in features]
    smooth = blur_down @ means[3] @ blur_across.T
    straying = blur_down @ (means[3] - smooth) ** 2 @ blur_across.T * (1 - HIGHLIGHT_START) ** 2
    most = MAX_BAND_SHIFT / (1 - HIGHLIGHT_START) * (bits == 8)
    return stack([*means, smooth, most * ((straying - ROUGH) / (BANDED - ROUGH)).clip(0, 1)])
