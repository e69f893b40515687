"""MaxCLL and MaxFALL, gathered frame by frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hdrtv.color.hdr10 import Hdr10Metadata, MasteringDisplay
from hdrtv.color.spec import Matrix
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.frames import FrameBatch, FrameLight

BLACK_TOLERANCE = 4 / 255  # Coding noise in bars stays under this.
# Bars that would leave less of a side than this are a dark picture around something small, such as a title.
MIN_ACTIVE_SHARE = 0.3
# Coding smears the picture into its bars, and bars are seldom centred exactly.
MAX_BAR_DIFFERENCE = 0.02


@dataclass
class LightMeter:
    """CTA-861.3 averages over the active picture, so this also finds the black bars that every frame has."""

    frames: int = 0
    peak_nits: float = 0.0
    sum_nits: float = 0.0  # Of the brightest frame.
    shape: Sequence[int] = (1, 1)
    bars: list[list[int]] = field(default_factory=list)  # Top and bottom; left and right.

    def merge(self, other: "LightMeter") -> None:
        """As if this had also seen the other's frames."""
        if other.frames:
            self.bars = np.minimum(self.bars or other.bars, other.bars).tolist()
            self.frames, self.shape = self.frames + other.frames, other.shape
            self.peak_nits, self.sum_nits = max(self.peak_nits, other.peak_nits), max(self.sum_nits, other.sum_nits)

    def add(self, source: FrameBatch, lights: list[FrameLight]) -> None:
        format = source.format
        if not self.frames:
            self.shape = (format.height, format.width)
            self.bars = [[side, side] for side in self.shape]
        has_bars = any(map(any, self.bars))
        black = rgb_to_codes(format.color, format.bits)[0] @ (*[BLACK_TOLERANCE] * 3, 1) if has_bars else 0
        for frame, light in zip(source.frames, lights, strict=True):
            self.frames += 1
            self.peak_nits = max(self.peak_nits, light.peak_nits)
            self.sum_nits = max(self.sum_nits, light.sum_nits)
            for plane in frame.planes[: (3 if format.color.matrix is Matrix.RGB else 1) * has_bars]:
                for bars, lines in zip(self.bars, (plane, plane.T), strict=True):
                    bars[:] = _dark_lines(lines, bars[0], black), _dark_lines(lines[::-1], bars[1], black)

    @property
    def active_share(self) -> float:
        """The part of the frame that is inside the bars."""
        share = 1.0
        for side, (first, second) in zip(self.shape, self.bars, strict=True):
            active = 1 - (first + second) / side
            if active >= MIN_ACTIVE_SHARE and abs(first - second) <= MAX_BAR_DIFFERENCE * side:
                share *= active
        return share

    def metadata(self, display: MasteringDisplay) -> Hdr10Metadata:
        average = self.sum_nits / (math.prod(self.shape) * self.active_share)
        peak = min(self.peak_nits, display.peak_nits)  # Interpolating the table can pass it by a tenth of a code.
        return Hdr10Metadata(display, _whole_nits(peak), _whole_nits(min(peak, average)))


def _whole_nits(nits: float) -> int:
    """Rounded up, since these are bounds, but not for the sake of float error. Zero would mean "unknown"."""
    return max(1, math.ceil(nits - min(0.25, nits / 1000)))


def _dark_lines(lines: np.ndarray, at_most: int, black: float) -> int:
    """How many leading lines are black. Only those that have been black so far are read."""
    lit = np.flatnonzero(lines[:at_most].max(1, initial=0) > black)
    return int(lit[0]) if lit.size else at_most
