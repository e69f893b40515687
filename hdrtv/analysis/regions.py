"""Where graphics are, roughly: which frames the network is run on, and how its verdicts are steadied in time.

Regions change slowly, so the network is run only on key frames. Those are the first frame of every beat of the clock,
and any frame in which something like a graphic has come or gone. So a job may start anywhere, and from its first
beat on it has the same key frames as a whole one.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hdrtv.analysis.maps import rise
from hdrtv.analysis.sizes import padded
from hdrtv.analysis.sketch import BOTTOM, HIGHEST, LOWEST, PEAK, Sketch
from hdrtv.analysis.windows import highest_nearby, lowest_nearby, mean_nearby
from hdrtv.color.transfer import Array
from hdrtv.compiled.jit import kernel, lean_step, step
from hdrtv.compiled.rows import ONE, ZERO, f32, lift_of
from hdrtv.models.highlights import CHANGE_SCALE, HIGHLIGHT_START, NETWORK_PLANES, NETWORK_STEP

BEATS_A_SECOND = 5
MAX_GAP_SECONDS = 0.33  # The network compares a key frame with the one before, unless that is older than this.
KEY_FRAMES = 4  # The verdicts of up to so many are averaged.
FORGETTING_SECONDS = (0.7, 0.5)  # A verdict counts for nothing at the first age, and in full up to the second.
REACH_SECONDS = 2 / BEATS_A_SECOND + MAX_GAP_SECONDS + FORGETTING_SECONDS[0]  # Regions depend on nothing older.

# A place is new if it has a highlight, and a hard edge that nothing in the 3x3 places of the other frame explains.
NEW_FROM = 0.8  # Its highest pixel is above this.
NEW_LEVEL = 0.15  # It is this much brighter than those places in signal level.
NEW_LIFT = 0.3  # Or it is this much brighter in lift.
NEW_SHADOW = 0.4  # Or it is this much darker, as letters on a strap or an outline on the sky are.
HARD_EDGE = 0.75  # This share of the difference lies inside the place.
NEW_DENSITY = 0.25  # Such a share of about 5x5 places makes a key frame. A word has more, and glints have less.

SAME_PEAK = (0.06, 0.03)  # A place whose peak has changed by the first holds something else.
SAME_SURROUNDINGS = (0.12, 0.06)
VERDICT_RANGE = (0.3, 0.75)  # Regions run from 0 to 1 over these, so that the odd frame's mistake leaves no trace.
CLOSING_STEPS = 3  # Gaps of up to twice so many places are closed, since a graphic's own lift would flood in by them.
# The network's outline of large lettering misses dots and tips. So what is thicker than twice the first number of
# places gets a margin of the second.
THICK_STEPS = 7
MARGIN_STEPS = 4

RunNetwork = Callable[[np.ndarray], np.ndarray]  # It takes planes (C, H, W). Several threads call it at once.


class Extremes(NamedTuple):
    """The highest pixel of the frame and the lowest pixel of the sketch, in each place of the regions."""

    high: np.ndarray
    low: np.ndarray


class KeyFrame(NamedTuple):
    seconds: Fraction
    cells: np.ndarray
    extremes: Extremes
    nearby: Extremes  # The extremes over the 3x3 places around each.


# It takes a key frame, the one before it and its sketch, and gives the chance that each place is in a region.
Verdict = Callable[[KeyFrame, KeyFrame | None, Sketch], np.ndarray]


def beat_of(seconds: Fraction) -> int:
    return math.floor(seconds * BEATS_A_SECOND)


def extremes_of(cells: np.ndarray) -> tuple[Extremes, Extremes]:
    """The extremes of each place, and those of the 3x3 places around it."""
    own = Extremes(*_extremes(cells))
    return own, Extremes(*_nearby(*own))


def key_frame(seconds: Fraction, cells: np.ndarray, last: KeyFrame | None) -> KeyFrame | None:
    """Make a key frame of a frame, or give None if the last key frame still describes it."""
    extremes, nearby = extremes_of(cells)
    is_due = last is None or beat_of(seconds) != beat_of(last.seconds)
    if last and not is_due and _change_density(extremes, nearby, last.extremes, last.nearby).max() <= NEW_DENSITY:
        return None
    return KeyFrame(seconds, cells, extremes, nearby)


def verdict_of(network: RunNetwork, now: KeyFrame, before: KeyFrame | None, sketch: Sketch) -> np.ndarray:
    """Run the region network on a key frame. With `network` bound, this is a `Verdict`."""
    if now.extremes.high.max() <= HIGHLIGHT_START:
        return np.zeros_like(now.extremes.high)
    earlier = before if before and now.seconds - before.seconds < MAX_GAP_SECONDS else now
    planes = np.empty((NETWORK_PLANES, *padded(now.cells.shape[1:], NETWORK_STEP)), f32)
    _fill_planes(now.cells, earlier.cells, planes)
    rows, columns = now.extremes.high.shape
    return chances(network(planes)[0, :rows, :columns])


def steadied(frames: Sequence[KeyFrame], verdicts: Sequence[np.ndarray]) -> np.ndarray:
    """Give the regions of the last key frame: in each place, the mean verdict of those that showed the same there."""
    now = frames[-1]
    if max(each.max() for each in verdicts) <= VERDICT_RANGE[0]:
        return np.zeros_like(verdicts[-1])
    total = verdicts[-1].copy()
    mass = np.ones_like(total)
    for earlier, verdict in zip(frames[:-1], verdicts[:-1], strict=True):
        change = abs(now.extremes.high - earlier.extremes.high)
        around = _highest_in_5x5(np.maximum(change, abs(now.extremes.low - earlier.extremes.low)))
        weight = vote_weight(np.array(float(now.seconds - earlier.seconds), f32), change, around, verdict)
        total += weight * verdict
        mass += weight
    return _rounded_off(rise(total / mass, VERDICT_RANGE))


def vote_weight(age: Array, change: Array, change_around: Array, verdict: Array) -> Array:
    """How much an earlier verdict counts, given the change of each place's peak, and the largest within 5x5 places.

    Graphics hold still while the picture behind them moves or cuts. But a vote for picture counts only among the same
    surroundings, since a white logo that was lost on a white wall shows again after a cut.
    """
    trust = verdict + (1 - verdict) * rise(change_around, SAME_SURROUNDINGS)
    return rise(age, FORGETTING_SECONDS) * rise(change, SAME_PEAK) * trust


def chances(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


@kernel
def _fill_planes(cells: np.ndarray, earlier: np.ndarray, planes: np.ndarray) -> None:
    """Fill the region network's input, as `models.regions.network_planes` does.

    In the padding, the last column repeats, and the rows below the cells are black, like a letterbox.
    """
    _, height, width = cells.shape
    for y in range(height):
        for index, plane in enumerate((HIGHEST, LOWEST, BOTTOM)):
            now = cells[plane, y]
            darkness = planes[index, y]
            for x in range(width):
                darkness[x] = ONE - now[x]
        for index, plane in enumerate((HIGHEST, LOWEST)):
            now = cells[plane, y]
            before = earlier[plane, y]
            level = planes[3 + index, y]
            change = planes[5 + index, y]
            for x in range(width):
                level[x] = max((now[x] - f32(HIGHLIGHT_START)) * f32(1 / (1 - HIGHLIGHT_START)), ZERO)
                change[x] = min(max(f32(CHANGE_SCALE) * (now[x] - before[x]), -ONE), ONE)
    for index in range(len(planes)):
        planes[index, height:] = index < 3
        for y in range(height):
            planes[index, y, width:] = planes[index, y, width - 1]


@kernel
def _extremes(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, height, width = cells.shape
    high = np.empty((-(-height // 2), -(-width // 2)), f32)
    low = np.empty_like(high)
    for y in range(len(high)):
        below = min(2 * y + 1, height - 1)
        upper = cells[PEAK, 2 * y]
        lower = cells[PEAK, below]
        out = high[y]
        out[-1] = max(upper[-1], lower[-1])
        for x in range(width // 2):
            out[x] = max(upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1])
        upper = cells[LOWEST, 2 * y]
        lower = cells[LOWEST, below]
        out = low[y]
        out[-1] = min(upper[-1], lower[-1])
        for x in range(width // 2):
            out[x] = min(upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1])
    return high, low


@kernel
def _nearby(high: np.ndarray, low: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return highest_nearby(high), lowest_nearby(low)


@step
def _grown(regions: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        regions = highest_nearby(regions)
    return regions


@step
def _shrunk(regions: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        regions = lowest_nearby(regions)
    return regions


@kernel
def _rounded_off(regions: np.ndarray) -> np.ndarray:
    """Close the gaps in regions, and give the thick ones a margin."""
    closed = _shrunk(_grown(regions, CLOSING_STEPS), CLOSING_STEPS)
    return np.maximum(closed, _grown(_shrunk(closed, THICK_STEPS), THICK_STEPS + MARGIN_STEPS))


@kernel
def _highest_in_5x5(plane: np.ndarray) -> np.ndarray:
    return highest_nearby(highest_nearby(plane))


@lean_step
def _is_new(high: f32, low: f32, high_nearby: f32, low_nearby: f32) -> bool:
    """Whether a place of one frame is new beside the extremes of its 3x3 places in another."""
    brighter = (high - high_nearby > f32(NEW_LEVEL)) | (lift_of(high) - lift_of(high_nearby) > f32(NEW_LIFT))
    brighter &= high - low > f32(HARD_EDGE) * (high - high_nearby)
    darker = (low_nearby - low > f32(NEW_SHADOW)) & (high - low > f32(HARD_EDGE) * (low_nearby - low))
    return (high > f32(NEW_FROM)) & (brighter | darker)


@kernel
def _change_density(now: Extremes, nearby: Extremes, last: Extremes, last_nearby: Extremes) -> np.ndarray:
    changed = np.empty_like(now.high)
    for y in range(len(changed)):
        for x in range(changed.shape[1]):
            came = _is_new(now.high[y, x], now.low[y, x], last_nearby.high[y, x], last_nearby.low[y, x])
            went = _is_new(last.high[y, x], last.low[y, x], nearby.high[y, x], nearby.low[y, x])
            changed[y, x] = came | went
    return mean_nearby(mean_nearby(changed))
