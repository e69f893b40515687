"""Finding where shots begin, in the small outlines of a programme's frames.

A cut is a sudden change that lasts: a flash passes, and a fast pan is not sudden. A dissolve is a stretch whose
frames are mixes of its two unlike ends.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hdrtv.analysis.measures import OUTLINE_CELLS
from hdrtv.shots.finding.outlines import LUMA_CELLS

_FLASH_FRAMES = 8  # A flash is shorter than this.
_LEAST_CHANGE = 7  # The smallest change that can be a cut, in eight-bit codes.
_DARK_SHARE = 0.7  # Between dark pictures, a change of this share of their contrast is enough.
_LEAST_DARK_CHANGE = 1.5  # The floor of that lower threshold, in eight-bit codes.
_LEVEL_SHARE = 0.25  # How much a change of brightness alone counts.
_SUDDENNESS = 2.2
_ABOVE_NEIGHBOURS = 1.3
_CAME_BACK = 0.55
_HELD_FRAMES = 8  # Animation holds a drawing for up to this many frames.
_HELD_BELOW = 0.05  # While it is held, changes stay below this share of the change to the next drawing.
_HALF_LENGTHS = (3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 26, 30, 38, 48)  # Of the dissolves that are tried, in frames.
_SHARES = (0.2, 0.35, 0.5, 0.65, 0.8)  # How far through a dissolve the tested frames are.
_REDRAWN_FROM = 0.45  # The correlation of one drawing with the next.
_ALIKE_FROM = 0.65  # The correlation of two frames of one shot.
_BLANK_BELOW = 1.0  # The variance of a frame that shows nothing.
_FADED_FRAMES = 3  # This many frames from a blank one, a fading picture can be made out.
_MOST_MISFIT = 0.33
_CONTRAST_WEIGHT = 0.75
_LEAST_UNMOVED = 0.5  # The least share of a dissolve's change that a shift of the picture must not explain.
_BLOCK_FRAMES = 4000
REACH = 3 * _HALF_LENGTHS[-1]  # Whether a shot begins at a frame depends on no frame that is further away.


def edits_in(outlines: np.ndarray, first: int = 1, stop: int | None = None) -> list[int]:
    """Find the frames in [first, stop) that begin a shot. After a dissolve, the new shot begins at its middle."""
    stop = len(outlines) if stop is None else stop
    edits = []
    for start in range(max(first, 1), stop, _BLOCK_FRAMES):
        end = min(start + _BLOCK_FRAMES, stop)
        offset = max(0, start - REACH)
        frames = _Outlines(outlines[offset : end + REACH])
        cuts = list(_cuts(frames))
        found = [*cuts, *_dissolves(frames, cuts)]
        found += _dips(frames, found)
        edits += sorted(offset + each for each in found if start <= offset + each < end)
    return edits


class _Outlines:
    def __init__(self, outlines: np.ndarray) -> None:
        self.cells = outlines.astype(np.float32)
        luma = self.cells[:, :LUMA_CELLS]
        self.layout = luma - luma.mean(1, keepdims=True)
        self.contrast = np.abs(self.layout).mean(1)
        self.variance = np.square(self.layout).mean(1)
        self.unmoved = _without_shifts(luma)

    def change(self, one: np.ndarray | int, other: np.ndarray | int) -> np.ndarray:
        """Measure how much frames differ, in eight-bit codes.

        Light that comes or goes scales a picture and leaves its layout, so it counts little.
        """
        gaps = np.abs(self.cells[one] - self.cells[other])
        luma = gaps[..., :LUMA_CELLS].mean(-1)
        chroma = 2 * gaps[..., LUMA_CELLS:].mean(-1)
        size = self.contrast[one, None] + 1
        other_size = self.contrast[other, None] + 1
        layout = np.abs(self.layout[one] / size - self.layout[other] / other_size) * np.maximum(size, other_size)
        return np.maximum(np.minimum(layout.mean(-1), luma), _LEVEL_SHARE * luma) + chroma

    def correlation(self, one: np.ndarray | int, other: np.ndarray | int) -> np.ndarray:
        spreads = np.sqrt(self.variance[one] * self.variance[other])
        return (self.layout[one] * self.layout[other]).mean(-1) / (spreads + 1e-6)


def _without_shifts(luma: np.ndarray) -> np.ndarray:
    """The running sum of each cell's changes, less those that a small shift of the whole picture explains."""
    steps = np.diff(luma, axis=0, prepend=luma[:1])
    halfway = (luma - steps / 2).reshape(-1, *OUTLINE_CELLS)
    slopes = np.stack(np.gradient(halfway, axis=(1, 2)), -1).reshape(len(luma), LUMA_CELLS, 2)
    shifts = np.linalg.solve(slopes.mT @ slopes + np.eye(2), slopes.mT @ steps[..., None])
    return (steps - (slopes @ shifts)[..., 0]).cumsum(0, np.float32)


def _cuts(frames: _Outlines) -> Iterator[int]:
    count = len(frames.cells)
    later = np.arange(1, count)
    steps = np.concatenate([[0], frames.change(later - 1, later)])
    # Two dark pictures differ little. A step to or from a blank frame must be a large one, or it may end a fade.
    contrasts = np.where(frames.variance > _BLANK_BELOW, frames.contrast, np.inf)
    contrasts = np.maximum(contrasts, np.roll(contrasts, 1))
    for frame in np.flatnonzero(steps >= (_DARK_SHARE * contrasts).clip(_LEAST_DARK_CHANGE, _LEAST_CHANGE)).tolist():
        if _is_sudden(steps, frame, frames) and _lasts(frames, frame, steps[frame]):
            yield frame


def _is_sudden(steps: np.ndarray, frame: int, frames: _Outlines) -> bool:
    """Compare a step with the two on each side of it or, if it may be from one drawing to the next, with more."""
    step = steps[frame]
    around = steps[max(1, frame - _HELD_FRAMES) : frame][::-1], steps[frame + 1 :][:_HELD_FRAMES]
    beside, near, far = (np.array([side[:count].max(initial=0) for side in around]) for count in (1, 2, _HELD_FRAMES))
    is_held = beside.max() < _HELD_BELOW * step and far.min() > step / _SUDDENNESS
    sides = far if is_held or frames.correlation(frame - 1, frame) > _REDRAWN_FROM else near
    return bool(step >= _SUDDENNESS * sides.mean() and step >= _ABOVE_NEIGHBOURS * sides.max())


def _lasts(frames: _Outlines, frame: int, step: float) -> bool:
    after = np.arange(frame + 1, min(frame + _FLASH_FRAMES, len(frames.cells)))
    before = np.arange(max(0, frame - _FLASH_FRAMES), frame - 1)
    changes = np.concatenate([frames.change(frame - 1, after), frames.change(before, frame)])
    return bool(changes.min(initial=step) > _CAME_BACK * step)


def _dips(frames: _Outlines, others: list[int]) -> list[int]:
    """Find the middles of dips, where one shot fades out and another fades in. A lone fade begins no shot."""
    shown = np.flatnonzero(frames.variance > _BLANK_BELOW)
    gaps = np.diff(shown)
    dips = list[int]()
    for index in np.flatnonzero((gaps > 1) & (gaps < _HALF_LENGTHS[-1])).tolist():
        before = shown[max(0, index - _FADED_FRAMES)]
        after = shown[min(index + 1 + _FADED_FRAMES, len(shown) - 1)]
        if frames.correlation(before, after) < _ALIKE_FROM and not any(
            before < each <= after for each in (*others, *dips)
        ):
            dips.append(int(shown[index] + shown[index + 1] + 1) // 2)
    return dips


class _Dissolve(NamedTuple):
    misfit: float
    middle: int
    half_length: int


def _dissolves(frames: _Outlines, cuts: list[int]) -> Iterator[int]:
    """Yield the middle frame of each dissolve.

    Many stretches fit one dissolve. The best stands for all that hold its middle, and for any that reach those.
    """
    found = sorted(each for half in _HALF_LENGTHS for each in _dissolve_candidates(frames, cuts, half))
    _, middles, halves = np.array(found, int).reshape(-1, 3).T
    is_taken = np.zeros(len(frames.cells), bool)
    for _, middle, half in found:
        if not is_taken[middle - half // 2 : middle + half // 2 + 1].any():
            is_own = abs(middles - middle) < halves / 2
            is_taken[(middles - halves)[is_own].min() : (middles + halves)[is_own].max() + 1] = True
            yield middle


def _dissolve_candidates(frames: _Outlines, cuts: list[int], half: int) -> Iterator[_Dissolve]:
    """Yield the stretches of 2 * `half` frames that look like a dissolve from their first frame to their last.

    A mix of unlike pictures has less contrast than they have, and a picture that only moves keeps its own.
    """
    starts = np.arange(len(frames.cells) - 2 * half)
    ends = starts + 2 * half
    has_no_cut = np.searchsorted(cuts, starts, "right") == np.searchsorted(cuts, ends, "right")
    shows_something = np.minimum(frames.variance[starts], frames.variance[ends]) > _BLANK_BELOW
    starts = starts[has_no_cut & shows_something & (frames.correlation(starts, ends) < _ALIKE_FROM)]
    ends = starts + 2 * half
    way = frames.cells[ends] - frames.cells[starts]
    layout_way = frames.layout[ends] - frames.layout[starts]
    length = np.square(way).mean(1)
    deepest_dip = np.square(layout_way).mean(1) / 4
    misfits = np.zeros(len(starts))
    for step in (round(2 * half * share) for share in _SHARES):
        share = step / (2 * half)
        mixed = frames.layout[starts] + share * layout_way
        off_the_way = np.square(frames.cells[starts + step] - frames.cells[starts] - share * way).mean(1) / length
        off_in_contrast = np.abs(frames.variance[starts + step] - np.square(mixed).mean(1)) / deepest_dip
        misfits += off_the_way + _CONTRAST_WEIGHT * off_in_contrast
    misfits /= len(_SHARES)
    before = np.maximum(starts - _FADED_FRAMES, 0)
    after = np.minimum(ends + _FADED_FRAMES, len(frames.cells) - 1)
    misfits[np.minimum(frames.variance[before], frames.variance[after]) <= _BLANK_BELOW] = np.inf  # It is a fade.
    luma_way = way[:, :LUMA_CELLS]
    unmoved = ((frames.unmoved[ends] - frames.unmoved[starts]) * luma_way).sum(1) / np.square(luma_way).sum(1)
    misfits[unmoved < _LEAST_UNMOVED] = np.inf  # A smooth picture that is panned over looks like a mix.
    for start, misfit in zip(starts.tolist(), misfits.tolist(), strict=True):
        if misfit < _MOST_MISFIT:
            yield _Dissolve(misfit, start + half, half)
