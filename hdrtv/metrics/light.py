"""MaxCLL and MaxFALL, gathered frame by frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hdrtv.analysis.measures import Bars
from hdrtv.color.hdr10 import Hdr10Metadata, MasteringDisplay
from hdrtv.color.spec import Transfer
from hdrtv.frames import FrameFormat, FrameLight

# Bars that would leave less of a side than this are a dark picture around something small, such as a title.
MIN_ACTIVE_SHARE = 0.3
# Coding smears the picture into its bars, and bars are seldom centred exactly.
MAX_BAR_DIFFERENCE = 0.02


@dataclass
class LightMeter:
    """A light meter gathers MaxCLL and MaxFALL over frames.

    CTA-861.3 averages over the active picture, so it also keeps the black bars that every frame has.
    """

    frames: int = 0
    peak_nits: float = 0.0
    sum_nits: float = 0.0  # The highest of the frames' sums of max(R, G, B).
    shape: Sequence[int] = (1, 1)
    bars: list[list[int]] = field(default_factory=list)  # Top and bottom; left and right.

    def merge(self, other: "LightMeter") -> None:
        """Take in another meter's measurements, as if this one had seen its frames too."""
        if other.frames:
            self.bars = np.minimum(self.bars or other.bars, other.bars).tolist()
            self.frames = self.frames + other.frames
            self.shape = other.shape
            self.peak_nits = max(self.peak_nits, other.peak_nits)
            self.sum_nits = max(self.sum_nits, other.sum_nits)

    def add(self, format: FrameFormat, light: FrameLight, bars: Bars) -> None:
        own = [list(bars[:2]), list(bars[2:])]
        if own != self.bars:
            self.bars = np.minimum(self.bars or own, own).tolist()
        self.frames += 1
        self.shape = (format.height, format.width)
        self.peak_nits = max(self.peak_nits, light.peak_nits)
        self.sum_nits = max(self.sum_nits, light.sum_nits)

    @property
    def true_bars(self) -> list[list[int]]:
        """The `bars`, less any pair that is only a dark picture."""
        return [
            [first, second]
            if 1 - (first + second) / side >= MIN_ACTIVE_SHARE and abs(first - second) <= MAX_BAR_DIFFERENCE * side
            else [0, 0]
            for side, (first, second) in zip(self.shape, self.bars, strict=True)
        ]

    @property
    def active_share(self) -> float:
        """The part of the frame that is inside the bars."""
        return math.prod(1 - sum(pair) / side for side, pair in zip(self.shape, self.true_bars, strict=True))

    def metadata(self, display: MasteringDisplay, transfer: Transfer = Transfer.PQ) -> Hdr10Metadata:
        average = self.sum_nits / (math.prod(self.shape) * self.active_share)
        # Interpolating the table can pass the display by a tenth of a code. HLG is not measured on that display.
        peak = min(self.peak_nits, display.peak_nits) if transfer is Transfer.PQ else self.peak_nits
        return Hdr10Metadata(display, _whole_nits(peak), _whole_nits(min(peak, average)))


def _whole_nits(nits: float) -> int:
    """Round a light level up, since it is a bound, but ignore float error. It is never 0, which means "unknown"."""
    return max(1, math.ceil(nits - min(0.25, nits / 1000)))
