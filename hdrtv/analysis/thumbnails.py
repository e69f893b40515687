"""The maps of weights of format 2, whose network gives a gain and an offset for each cell of a thumbnail.

Each constant here is part of that format: users' weights were trained with it, or were approved with its picture.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from hdrtv.analysis.maps import Maps
from hdrtv.compiled.rgb import to_rgb
from hdrtv.frames import FrameFormat, Planes
from hdrtv.models.catalog import Model
from hdrtv.models.highlights import HIGHLIGHT_START, level_of

HISTORY_FRAMES = 9
CLIPPED_START = 0.96
BLUR_PIXELS = 24.0
MAX_BAND_SHIFT, BANDED, ROUGH = 0.75 / 219, (0.4 / 219) ** 2, (0.7 / 219) ** 2
FORGET_AT = 0.3  # A cell that has changed by this much holds something else, and its past counts for nothing.
CUT_AT = 0.1  # So does a whole frame whose cells have changed by this much on average.


def thumbnail_rows(format: FrameFormat) -> np.ndarray:
    return np.arange(0, format.height, max(1, format.height // 540))


@cache
def matrices(format: FrameFormat, size: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """Those that pool the rows and the columns, as PyTorch's adaptive pooling does, and those that blur them."""

    def pooling(cells: int, count: int) -> np.ndarray:
        edges, samples = np.arange(cells + 1)[:, None] * count / cells, np.arange(count)
        return (samples >= np.floor(edges[:-1])) & (samples < np.ceil(edges[1:]))

    def blurring(cells: int, pixels: int) -> np.ndarray:
        distances = np.subtract.outer(np.arange(cells), np.arange(cells)) / max(0.8, BLUR_PIXELS * cells / pixels)
        return np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)

    pools = map(pooling, size, (len(thumbnail_rows(format)), format.width))
    weights = (*pools, *map(blurring, size, (format.height, format.width)))
    return tuple((each / each.sum(1, keepdims=True)).astype(np.float32) for each in weights)


def thumbnail_of(channels: Any, top: Any, weights: Sequence[Any], bits: int, stack: Callable[..., Any]) -> Any:
    """From R', G' and B' at `thumbnail_rows`, and their maximum: the network's six planes, `target` and `allowed`."""
    down, across, blur_down, blur_across = weights
    clipped = ((top - CLIPPED_START) / (1 - CLIPPED_START)).clip(0, 1)
    features = [*channels, level_of(top).clip(0, 1), clipped, channels[1] * channels[1]]
    means = [down @ each @ across.T for each in features]
    smooth = blur_down @ means[3] @ blur_across.T
    straying = blur_down @ (means[3] - smooth) ** 2 @ blur_across.T * (1 - HIGHLIGHT_START) ** 2
    most = MAX_BAND_SHIFT / (1 - HIGHLIGHT_START) * (bits == 8)
    return stack([*means, smooth, most * ((straying - ROUGH) / (BANDED - ROUGH)).clip(0, 1)])


def read(model: Model, planes: Planes, format: FrameFormat) -> tuple[np.ndarray, np.ndarray]:
    """A frame's `thumbnail_of`, and the network's output for that."""
    assert model.small_network and model.thumbnail_size
    rgb = to_rgb(planes, format, thumbnail_rows(format))
    thumbnail = thumbnail_of(rgb, rgb.max(0), matrices(format, model.thumbnail_size), format.bits, np.stack)
    return thumbnail, model.small_network(thumbnail[:6])


def smoothed_maps(recent: Sequence[tuple[np.ndarray, np.ndarray]], strength: float) -> Maps[np.ndarray]:
    """The maps of the last of some frames, each as `read` gives it."""
    thumbnails, fields = (np.stack(each[::-1]) for each in zip(*recent, strict=True))
    change = np.abs(thumbnails[:, (1, 3)] - thumbnails[0, (1, 3), ...]).max(1)
    same_shot = (2 - 2 * change.mean((1, 2), keepdims=True) / CUT_AT).clip(0, 1)
    padded = np.pad(change, ((0, 0), (1, 1), (1, 1)), "edge")
    nearby = np.lib.stride_tricks.sliding_window_view(padded, change.shape[1:], (1, 2)).max((1, 2))
    fading = 1 - np.arange(len(recent), dtype=np.float32)[:, None, None] / (2 * HISTORY_FRAMES)
    weights = fading * same_shot * (1 - nearby / FORGET_AT).clip(0, 1)
    gain, offset = np.einsum("nhw,nchw->chw", weights, fields, order="C") / weights.sum(0)
    one = np.ones((1, 1), np.float32)
    return Maps(gain, offset, one, thumbnails[0, 6], strength * thumbnails[0, 7], one)
