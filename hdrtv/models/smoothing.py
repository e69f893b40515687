"""Smoothing the gain maps over time. The network sees each frame alone, which would let highlights flicker."""

from collections import deque

import numpy as np

from hdrtv.models.highlights import MAP_CHANNELS

HISTORY_FRAMES = 9  # A frame depends on this many before it, so a job that starts that much early matches a whole one.
GUIDE_CHANNELS = [1, 3]  # Of the thumbnail: G', and the highlight level.
_FORGET_AT = 0.3  # A cell that has changed by this much holds something else, and its past counts for nothing.
_CUT_AT = 0.1  # So does a whole frame whose cells have changed by this much on average.


class Smoother:
    """Averages each cell of the gain maps with its last few frames, for as long as that cell has looked the same."""

    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=HISTORY_FRAMES + 1)

    def __call__(self, analyses: np.ndarray) -> np.ndarray:
        """Takes what `Engine.analyse` gives for the next frames, and gives their gain maps (N, 4, h, w)."""
        return np.stack([self._next(analysis) for analysis in analyses])

    def _next(self, analysis: np.ndarray) -> np.ndarray:
        self._recent.appendleft(analysis)
        recent = np.stack(self._recent)
        change = np.abs(recent[:, MAP_CHANNELS:] - analysis[MAP_CHANNELS:]).max(1)
        same_shot = (2 - 2 * change.mean((1, 2), keepdims=True) / _CUT_AT).clip(0, 1)
        # A pixel's gain maps come from the cells around it, so a change resets those too.
        padded = np.pad(change, ((0, 0), (1, 1), (1, 1)), "edge")
        rows = np.maximum(np.maximum(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
        nearby = np.maximum(np.maximum(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])
        fading = 1 - np.arange(len(recent), dtype=np.float32)[:, None, None] / (2 * HISTORY_FRAMES)
        weights = fading * same_shot * (1 - nearby / _FORGET_AT).clip(0, 1)
        smoothed = np.einsum("nhw,nchw->chw", weights, recent[:, :2]) / weights.sum(0)
        return np.concatenate([smoothed, analysis[2:MAP_CHANNELS]])
