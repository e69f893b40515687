"""Finding where shots begin. A cut is a sudden change that lasts: a flash passes, and a fast pan is not sudden."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from hdrtv.analysis.measures import OUTLINE_SAMPLES
from hdrtv.color.spec import Matrix
from hdrtv.frames import FrameFormat

REACH = 8  # Each frame is compared with this many before it. A flash is shorter than that.
CHANGE_COLUMNS = tuple(f"change_{back}" for back in range(1, REACH + 1))
_LEAST_CHANGE, _PLAIN_CUT = 7, 14  # In eight-bit codes.
_SUDDENNESS = 2.2
_LEVEL_SHARE = 0.25  # How much a change of brightness alone counts.
_CAME_BACK = 0.55


def comparable(outline: np.ndarray, format: FrameFormat) -> np.ndarray:
    """An outline as sums of eight-bit codes, with brightness in the first plane."""
    first, second, third = codes = outline >> format.bits - 8
    if format.color.matrix is Matrix.RGB:
        return np.array([second, (third - second) // 2, (first - second) // 2])
    return codes


class CutGuesser:
    """Guesses at cuts with no look ahead, to split an encode at. It is in integers, so all machines agree."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._changes = (0, 0)

    def starts_a_shot(self, grid: np.ndarray) -> bool:
        change = 0 if self._last is None else int(np.abs(grid[0] - self._last[0]).sum())
        is_cut = change > max(_PLAIN_CUT * OUTLINE_SAMPLES**2 * len(grid[0]), 3 * max(self._changes))
        self._last, self._changes = grid, (self._changes[1], change)
        return is_cut


class Changes:
    """Takes the outlines of consecutive frames, and gives how far each is from the REACH before it."""

    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=REACH)

    def of(self, grid: np.ndarray) -> tuple[float, ...]:
        now = grid / np.float32(OUTLINE_SAMPLES**2)
        before = np.array([*self._recent, *[self._recent[-1] if self._recent else now] * REACH][:REACH])
        self._recent.appendleft(now)
        own, theirs = now[0] - now[0].mean(), before[:, 0] - before[:, 0].mean(1, keepdims=True)
        # Light that comes or goes scales the picture, and leaves its layout.
        sizes, their_sizes = np.abs(own).mean() + 1, np.abs(theirs).mean(1, keepdims=True) + 1
        layout = np.abs(own / sizes - theirs / their_sizes).mean(1) * np.maximum(sizes, their_sizes[:, 0])
        plain = np.abs(before - now).mean(2)
        changes = np.maximum(np.minimum(layout, plain[:, 0]), _LEVEL_SHARE * plain[:, 0]) + plain[:, 1:].sum(1)
        return tuple(changes.tolist())


def may_be_a_cut(steps: Sequence[float], frame: int) -> bool:
    """As far as can be told before the next frame comes."""
    return steps[frame] >= max(_LEAST_CHANGE, 1.3 * max(steps[max(1, frame - 2) : frame], default=0))


def cuts_in(changes: Sequence[Sequence[float]], first: int = 1, stop: int | None = None) -> list[int]:
    """The frames from `first` to `stop` that begin a shot, from the columns CHANGE_COLUMNS."""
    steps, cuts = changes[0], []
    for frame in range(max(first, 1), len(steps) if stop is None else stop):
        if not may_be_a_cut(steps, frame):
            continue
        change = steps[frame]
        # The higher of two steps on each side, since every second frame may be a repeat. The first frame has no step.
        sides = steps[max(1, frame - 2) : frame], steps[frame + 1 : frame + 3]
        usual = [max(side, default=0) for side in sides]
        if change < _SUDDENNESS * np.mean(usual) or change < 1.3 * max(usual):
            continue
        comes_back = (changes[ahead][frame + ahead] for ahead in range(1, min(REACH, len(steps) - frame)))
        was_there = (changes[back][frame] for back in range(1, min(REACH, frame)))
        if min([*comes_back, *was_there], default=change) > _CAME_BACK * change:
            cuts.append(frame)
    return cuts
