"""Telling whether a conversion differs from its reference mostly by one mapping of colours, which a look could undo."""

from itertools import combinations_with_replacement

import numpy as np

from hdrtv.color.ictcp import pq_to_itp

_SAMPLES_A_SIDE = 32
_MOST_FRAMES = 128
_LEAST_SAMPLES = 200
_KNOTS = np.linspace(0, 0.8, 13)
_WORTH_A_LOOK = 3.0  # Delta E ITP.


def sample_step(pixels: int) -> int:
    """Give the distance between the pixels that are sampled from a frame, across and down."""
    return max(1, round(pixels**0.5 / _SAMPLES_A_SIDE))


class MappingTest:
    """This test fits one colour mapping to the same pixels (2, N, 3) of a video's frames and of their reference.

    It keeps a bounded number of frames, evenly spread, however long the video is.
    """

    def __init__(self) -> None:
        self._frames: list[np.ndarray] = []
        self._seen = 0
        self._every = 1

    def add(self, samples: np.ndarray) -> None:
        if self._seen % self._every == 0:
            self._frames.append(samples)
        self._seen += 1
        if len(self._frames) == _MOST_FRAMES:
            self._frames = self._frames[::2]
            self._every = 2 * self._every

    def errors(self) -> tuple[float, float] | None:
        """Give the mean Delta E ITP before and after one mapping, or None unless it is large and the mapping halves it.

        The mapping is scored on frames that it was not fitted to, or else on the other half of a lone picture.
        """
        frames = self._frames if len(self._frames) > 1 else np.array_split(self._frames[0], 8, 1)
        known, tested = (np.concatenate(frames[first::2], 1).astype(float) for first in (0, 1))
        if min(known.shape[1], tested.shape[1]) < _LEAST_SAMPLES:
            return None
        terms = _terms(known[0])
        ridge = 1e-7 * len(terms) * np.eye(terms.shape[1])
        mapped = tested[0] + _terms(tested[0]) @ np.linalg.solve(
            terms.T @ terms + ridge, terms.T @ (known[1] - known[0])
        )
        before, after = (
            float(np.linalg.norm(pq_to_itp(each) - pq_to_itp(tested[1]), axis=1).mean()) for each in (tested[0], mapped)
        )
        return (before, after) if before > _WORTH_A_LOOK and after < before / 2 else None


def _terms(pq: np.ndarray) -> np.ndarray:
    """Give the mapping's terms for colours (N, 3): a cubic in the channels, and a tone curve on their maximum."""
    channels = [np.ones(len(pq)), *pq.T]
    cubic = [a * b * c for a, b, c in combinations_with_replacement(channels, 3)]
    return np.stack([*cubic, *(pq.max(1) - _KNOTS[:, None]).clip(0, None)], 1)
