"""Finding flashing by ITU-R BT.1702, in luminance and in saturated red. It is a guide: patterns are not tested.

BT.1702 puts no numbers on red. Those here are ISO 9241-391's, which WCAG 2.2 also uses.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hdrtv.color.gamut import gamut_matrix, rgb_to_xyz
from hdrtv.color.spec import HLG_DISPLAY_NITS, ColorSpec, Primaries, Transfer
from hdrtv.color.transfer import hlg_system_gamma, hlg_to_nits, pq_to_nits, sdr_to_linear
from hdrtv.color.ycbcr import codes_to_rgb
from hdrtv.compiled.jit import kernel, lean_step
from hdrtv.compiled.rows import affine, dot
from hdrtv.frames import FrameFormat, Planes, cell_middles

RULE = "more than three flashes in a second, over more than a quarter of the picture (ITU-R BT.1702, as a guide)"
FLASH_COLUMNS = ("source_flashes", "output_flashes")
_PLACES_ACROSS = 192
_STEPS = 4096
_SDR_WHITE_NITS = 200
_SECOND = 0.999
_LONG_AGO = -1e12
_LEAST_NITS = 20
_BRIGHT_FROM_NITS = 160
_LEAST_CONTRAST = 1 / 17
_LEAST_RED_SHARE = 0.8
_LEAST_UV_CHANGE = 0.2
_LEAST_RED_NITS = 1
_RED_U, _RED_V = 0.4507, 0.5229  # CIE 1976 u' and v'.
_WHITE_U, _WHITE_V = 0.1978, 0.4683  # Black is given this chromaticity too.
_BLACK_BELOW_NITS = 0.05
_LEAST_AREA = 0.25  # As a share of the picture.
_CHANGES_A_SECOND = 6  # A flash is two opposing changes.
_TOGETHER_SECONDS = 0.045  # Changes this close in time count towards one area.
_FINEST_PATCH = 1 / 32  # As a share of the picture's longer side.
_DOMINANT_RATIO = 3  # One direction of change dominates if it has over this many times the other's places.


class _Display(NamedTuple):
    to_steps: np.ndarray  # From codes to R'G'B', in steps of `light`.
    light: np.ndarray  # One channel's light at each step of its signal, before HLG's system gamma.
    to_xyz: np.ndarray
    to_bt709: np.ndarray
    gamma: float


@cache
def _display(color: ColorSpec, bits: int) -> _Display:
    signal = np.linspace(0, 1, _STEPS)
    gamma = 1.0
    if color.transfer is Transfer.HLG:
        gamma = hlg_system_gamma(HLG_DISPLAY_NITS)
        light = hlg_to_nits(np.repeat(signal[:, None], 3, 1), HLG_DISPLAY_NITS)[:, 0] ** (1 / gamma)
    elif color.transfer is Transfer.PQ:
        light = pq_to_nits(signal)
    else:
        light = _SDR_WHITE_NITS * sdr_to_linear(signal, color.transfer)
    to_steps = codes_to_rgb(color, bits) * (_STEPS - 1)
    to_bt709 = gamut_matrix(color.primaries, Primaries.BT709)
    return _Display(to_steps, light.astype(float), rgb_to_xyz(color.primaries), to_bt709, gamma)


def places_of(planes: Planes, format: FrameFormat) -> np.ndarray:
    """Sample a frame's codes at the middles of equal cells, the "places", as (3, rows, columns)."""
    scale = min(1, _PLACES_ACROSS / max(format.width, format.height))
    rows, columns = (cell_middles(side, max(1, round(scale * side))) for side in (format.height, format.width))
    return format.codes_at(planes, rows, columns)


@lean_step
def _light(display: _Display, channel: int, codes: np.ndarray, index: int) -> float:
    signal = affine(display.to_steps[channel], codes[0, index], codes[1, index], codes[2, index])
    return display.light[min(max(int(signal + 0.5), 0), _STEPS - 1)]


@kernel
def _as_seen(codes: np.ndarray, display: _Display, seen: np.ndarray) -> None:
    """Give each place its luminance, its u' and v', and 1 if it is a saturated red."""
    for index in range(codes.shape[1]):
        rgb = _light(display, 0, codes, index), _light(display, 1, codes, index), _light(display, 2, codes, index)
        x = dot(display.to_xyz[0], rgb)
        y = dot(display.to_xyz[1], rgb)
        z = dot(display.to_xyz[2], rgb)
        gain = 1.0 if display.gamma == 1 else y ** (display.gamma - 1)
        red = dot(display.to_bt709[0], rgb)
        rest = max(dot(display.to_bt709[1], rgb), 0) + max(dot(display.to_bt709[2], rgb), 0)
        is_black = gain * y < _BLACK_BELOW_NITS
        below = x + 15 * y + 3 * z + 1e-9
        seen[index, 0] = gain * y
        seen[index, 1] = _WHITE_U if is_black else 4 * x / below
        seen[index, 2] = _WHITE_V if is_black else 9 * y / below
        seen[index, 3] = gain * red >= _LEAST_RED_NITS and red >= _LEAST_RED_SHARE * (red + rest)


@lean_step
def _differ(darker: float, brighter: float) -> bool:
    gap = brighter - darker
    return gap >= _LEAST_NITS if darker < _BRIGHT_FROM_NITS else gap > _LEAST_CONTRAST * (brighter + darker)


@kernel
def _follow_luminance(seen: np.ndarray, extremes: np.ndarray, ways: np.ndarray, times: np.ndarray, now: float) -> None:
    """Record the direction and time of each place's change, where its luminance turns far enough.

    `extremes` has each place's highest and lowest level in nits since its last turn, or -1 at first.
    """
    for index in range(len(seen)):
        level = seen[index, 0]
        high = extremes[index, 0]
        low = extremes[index, 1]
        high = max(high, level)
        low = level if low < 0 else min(low, level)
        rises = ways[index] <= 0 and _differ(low, level)
        falls = ways[index] >= 0 and _differ(level, high)
        if rises or falls:
            high = level
            low = level
            ways[index] = 1 if rises else -1
            times[index] = now
        extremes[index, 0] = high
        extremes[index, 1] = low


@lean_step
def _apart(u: float, v: float, other_u: float, other_v: float) -> float:
    """Give the squared distance between two chromaticities in u'v'."""
    return (u - other_u) ** 2 + (v - other_v) ** 2


@kernel
def _follow_red(seen: np.ndarray, extremes: np.ndarray, ways: np.ndarray, times: np.ndarray, now: float) -> None:
    """Record the direction and time of each place's change, where it turns to or from saturated red.

    `extremes` has u' and v' of each place's purest red, and then of its colour furthest from red.
    """
    for index in range(len(seen)):
        u = seen[index, 1]
        v = seen[index, 2]
        is_red = seen[index, 3] > 0
        own = extremes[index]
        from_red = _apart(u, v, _RED_U, _RED_V)
        if is_red and (own[0] < 0 or from_red < _apart(own[0], own[1], _RED_U, _RED_V)):
            own[0] = u
            own[1] = v
        if own[2] < 0 or from_red > _apart(own[2], own[3], _RED_U, _RED_V):
            own[2] = u
            own[3] = v
        if ways[index] <= 0 and is_red and _apart(u, v, own[2], own[3]) > _LEAST_UV_CHANGE**2:
            own[0] = u
            own[1] = v
            ways[index] = 1
            times[index] = now
        elif ways[index] >= 0 and own[0] >= 0 and _apart(u, v, own[0], own[1]) > _LEAST_UV_CHANGE**2:
            own[2] = u
            own[3] = v
            ways[index] = -1
            times[index] = now


class _Changes:
    """One kind of change, at each place. A change counts only if it is part of a large area that changes at once."""

    def __init__(self, shape: tuple[int, ...], extremes: int) -> None:
        self._shape = shape
        count = int(np.prod(shape))
        self.extremes = np.full((count, extremes), -1.0)
        self.ways = np.zeros(count, np.int8)  # The direction of each place's last change: 1, -1, or 0 for none.
        self.times = np.full(count, _LONG_AGO)  # The time of that change, in seconds.
        self._counted_ways = np.zeros(count, np.int8)
        self._counted = np.full((count, _CHANGES_A_SECOND + 1), _LONG_AGO)

    def are_too_many(self, now: float) -> bool:
        least = _LEAST_AREA * len(self.times)
        is_recent = self.times > now - _TOGETHER_SECONDS
        if np.count_nonzero(is_recent) <= least or np.count_nonzero(together := self._in_patches(is_recent)) <= least:
            return False
        is_new = together & (self.ways != self._counted_ways)
        self._counted[is_new] = np.column_stack([self._counted[is_new, 1:], self.times[is_new]])
        self._counted_ways[is_new] = self.ways[is_new]
        is_restless = self._counted[:, 0] > self.times - _SECOND
        return bool(np.count_nonzero(together & is_restless) > least)

    def _in_patches(self, is_recent: np.ndarray) -> np.ndarray:
        """Leave out texture that only moves, in which brightening and darkening places are finely mixed."""
        fewer, more = sorted((is_recent & (self.ways == way) for way in (1, -1)), key=np.count_nonzero)
        if np.count_nonzero(more) > _DOMINANT_RATIO * np.count_nonzero(fewer):
            return more | self._without_fine_patches(fewer)
        return self._without_fine_patches(more) | self._without_fine_patches(fewer)

    def _without_fine_patches(self, places: np.ndarray) -> np.ndarray:
        from scipy.ndimage import grey_opening

        return grey_opening(places.reshape(self._shape), max(2, round(_FINEST_PATCH * max(self._shape)))).ravel()


class FlashFinder:
    """A flash finder follows each place of a picture through a video's frames, which it takes in order."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._kinds: tuple[_Changes, ...] = ()

    def is_flashing(self, places: np.ndarray, format: FrameFormat, seconds: float) -> bool:
        """Tell whether the second that ends with this frame breaks the rule. `places` is (3, rows, columns) codes."""
        if self._shape != places.shape[1:]:
            self._shape = places.shape[1:]
            self._kinds = _Changes(self._shape, 2), _Changes(self._shape, 4)
        seen = np.empty((places[0].size, 4))
        _as_seen(places.reshape(3, -1).astype(float), _display(format.color, format.bits), seen)
        for follow, changes in zip((_follow_luminance, _follow_red), self._kinds, strict=True):
            follow(seen, changes.extremes, changes.ways, changes.times, seconds)
        verdicts = [changes.are_too_many(seconds) for changes in self._kinds]
        return any(verdicts)


def stretches(is_flashing: np.ndarray, seconds: Sequence[float]) -> list[tuple[int, int]]:
    """Give the first and last frame of each run of flashing. Runs up to a second apart count as one."""
    frames = np.flatnonzero(is_flashing)
    runs = np.split(frames, np.flatnonzero(np.diff(np.asarray(seconds)[frames]) > 1) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]
