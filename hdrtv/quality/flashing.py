"""Finding flashing by the luminance rule of ITU-R BT.1702. It is a guide: red flashes and patterns are not tested."""

from functools import cache

import numpy as np

from hdrtv.color.gamut import luminance
from hdrtv.color.spec import ColorSpec, Transfer
from hdrtv.color.transfer import HLG_DISPLAY_NITS, hlg_to_nits, pq_to_nits, sdr_to_linear
from hdrtv.color.ycbcr import codes_to_rgb
from hdrtv.compiled.jit import kernel, lean_step
from hdrtv.compiled.rows import affine
from hdrtv.frames import FrameFormat

RULE = "more than three flashes in a second, over more than a quarter of the picture (ITU-R BT.1702, as a guide)"
FLASH_COLUMNS = ("source_flashes", "output_flashes")
_STEPS, _SDR_WHITE_NITS = 4096, 200
_SECOND, _LONG_AGO = 0.999, -1e12
_LEAST_NITS, _BRIGHT_FROM_NITS, _LEAST_CONTRAST = 20, 160, 1 / 17
_LEAST_AREA, _CHANGES_A_SECOND = 0.25, 6  # A flash is two opposing changes.
_TOGETHER_SECONDS = 0.07  # Changes this close in time count towards one area.


@cache
def _curve(color: ColorSpec, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """The matrix from codes to R'G'B', and the nits of each step of one channel. HLG's are those of a grey."""
    signal = np.linspace(0, 1, _STEPS)
    if color.transfer is Transfer.HLG:
        nits = hlg_to_nits(np.repeat(signal[:, None], 3, 1), HLG_DISPLAY_NITS)[:, 0]
    else:
        nits = (
            pq_to_nits(signal)
            if color.transfer is Transfer.PQ
            else _SDR_WHITE_NITS * sdr_to_linear(signal, color.transfer)
        )
    return codes_to_rgb(color, bits) * (_STEPS - 1), luminance(np.eye(3))[:, None] * nits


@lean_step
def _differ(darker: float, brighter: float) -> bool:
    gap = brighter - darker
    return gap >= _LEAST_NITS if darker < _BRIGHT_FROM_NITS else gap > _LEAST_CONTRAST * (brighter + darker)


@kernel
def _follow(codes: np.ndarray, matrix: np.ndarray, nits: np.ndarray, points: np.ndarray, now: float) -> tuple[int, ...]:
    """Count the points that have just brightened, that have just darkened, and that change too often.

    Each point has its highest and lowest level since it last turned, the way that it went, and when it last did.
    """
    brightened = darkened = restless = 0
    for index in range(len(points)):
        point, level = points[index], 0.0
        for channel in range(3):
            signal = affine(matrix[channel], codes[0, index], codes[1, index], codes[2, index])
            level += nits[channel, min(max(int(signal + 0.5), 0), _STEPS - 1)]
        high, low, way = max(point[0], level), level if point[1] < 0 else min(point[1], level), point[2]
        rises, falls = way <= 0 and _differ(low, level), way >= 0 and _differ(level, high)
        if rises or falls:
            high, low, way = level, level, 1.0 if rises else -1.0
            for at in range(3, len(point) - 1):
                point[at] = point[at + 1]
            point[-1] = now
        point[0], point[1], point[2] = high, low, way
        brightened += way > 0 and point[-1] > now - _TOGETHER_SECONDS
        darkened += way < 0 and point[-1] > now - _TOGETHER_SECONDS
        restless += point[3] > now - _SECOND
    return brightened, darkened, restless


class FlashFinder:
    """Follows a grid of points through a video's frames."""

    def __init__(self) -> None:
        self._points = np.zeros((0, 0))
        self._changes, self._way = [_LONG_AGO] * (_CHANGES_A_SECOND + 1), 0  # Of large areas at once.

    def is_flashing(self, grid: np.ndarray, format: FrameFormat, seconds: float) -> bool:
        """Whether the second that ends with this frame breaks the rule. `grid` is `grid_of` the frame."""
        codes = grid.astype(float)
        if len(self._points) != codes.shape[1]:
            self._points = np.tile([0, -1, 0, *[_LONG_AGO] * (_CHANGES_A_SECOND + 1)], (codes.shape[1], 1))
        brightened, darkened, restless = _follow(codes, *_curve(format.color, format.bits), self._points, seconds)
        # Where things only move, as many points darken as brighten.
        way, least = np.sign(brightened - darkened), _LEAST_AREA * len(self._points)
        if way not in (0, self._way) and max(brightened, darkened) > least:
            self._changes, self._way = [*self._changes[1:], seconds], way
        return self._changes[0] > seconds - _SECOND and restless > least


def stretches(is_flashing: np.ndarray, gap: int) -> list[tuple[int, int]]:
    """The first and last frames of each run. Runs up to `gap` frames apart are one."""
    frames = np.flatnonzero(is_flashing)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > gap) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]
