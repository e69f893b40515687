"""Finding flashing by the luminance rule of ITU-R BT.1702. It is a guide: red flashes and patterns are not tested."""

import numpy as np

from hdrtv.color.gamut import luminance
from hdrtv.color.spec import Transfer
from hdrtv.color.transfer import HLG_DISPLAY_NITS, hlg_to_nits, pq_to_nits, sdr_to_linear
from hdrtv.frames import FrameFormat, Planes

RULE = "more than three flashes in a second, over more than a quarter of the picture (ITU-R BT.1702, as a guide)"
FLASH_COLUMNS = ("source_flashes", "output_flashes")
_SAMPLES, _SDR_WHITE_NITS = 48, 200
_LEAST_NITS, _BRIGHT_FROM_NITS, _LEAST_CONTRAST = 20, 160, 1 / 17
_LEAST_AREA, _CHANGES_A_SECOND = 0.25, 6  # A flash is two opposing changes.
_TOGETHER_SECONDS = 0.07  # Changes this close in time count towards one area.


def _nits(planes: Planes, format: FrameFormat) -> np.ndarray:
    signal, transfer = format.sampled_rgb(planes, _SAMPLES), format.color.transfer
    if transfer in (Transfer.PQ, Transfer.HLG):
        light = pq_to_nits(signal) if transfer is Transfer.PQ else hlg_to_nits(signal, HLG_DISPLAY_NITS)
    else:
        light = _SDR_WHITE_NITS * sdr_to_linear(signal, transfer)
    return luminance(light).ravel()


class FlashFinder:
    """Follows a grid of points through a video's frames."""

    def __init__(self) -> None:
        self._start(np.zeros(0))

    def _start(self, nits: np.ndarray) -> None:
        self._high, self._low, self._way = nits, nits, np.zeros(len(nits), int)
        self._changed = np.full((_CHANGES_A_SECOND + 1, len(nits)), -np.inf)  # When each point last did, latest last.
        self._whole, self._whole_way = [-np.inf] * (_CHANGES_A_SECOND + 1), 0  # The same for large areas at once.

    def is_flashing(self, planes: Planes, format: FrameFormat, seconds: float) -> bool:
        """Whether the second that ends with this frame breaks the rule."""
        if len(nits := _nits(planes, format)) != len(self._way):
            self._start(nits)
        rises, falls = (self._way <= 0) & _differ(self._low, nits), (self._way >= 0) & _differ(nits, self._high)
        turns = rises | falls
        self._way = np.where(rises, 1, np.where(falls, -1, self._way))
        self._high = np.where(turns, nits, np.maximum(self._high, nits))
        self._low = np.where(turns, nits, np.minimum(self._low, nits))
        self._changed[:-1, turns], self._changed[-1, turns] = self._changed[1:, turns], seconds

        # Where things only move, as many points darken as brighten.
        recent = self._way[self._changed[-1] > seconds - _TOGETHER_SECONDS]
        for way in (1, -1):
            if way != self._whole_way and way * recent.sum() > 0 and (recent == way).sum() > _LEAST_AREA * len(nits):
                self._whole, self._whole_way = [*self._whole[1:], seconds], way
        since = seconds - 0.999
        return bool(self._whole[0] > since and (self._changed[0] > since).mean() > _LEAST_AREA)


def _differ(darker: np.ndarray, brighter: np.ndarray) -> np.ndarray:
    gap = brighter - darker
    return np.where(darker < _BRIGHT_FROM_NITS, gap >= _LEAST_NITS, gap > _LEAST_CONTRAST * (brighter + darker))


def stretches(is_flashing: np.ndarray, gap: int) -> list[tuple[int, int]]:
    """The first and last frames of each run. Runs up to `gap` frames apart are one."""
    frames = np.flatnonzero(is_flashing)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > gap) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]
