"""The three controls of taste: mid-tones, highlights and saturation. Each is smooth and keeps the order of brightness.

They work on luminance, so that no hue shifts, and none moves black or white.
"""

from typing import NamedTuple

import numpy as np

from hdrtv.color.gamut import luminance

MID_GREY = 26 / 203  # The mid grey of ITU-R BT.2408, relative to white.
# This far above white, the highlights control has two thirds of its effect. With less, the curve would fold at -2.
_HIGHLIGHT_STOPS = 1.8


class Controls(NamedTuple):
    midtones: float = 0.0  # Stops at mid grey.
    highlights: float = 0.0  # Stops, well above white.
    saturation: float = 1.0

    def apply(self, nits: np.ndarray, white_nits: float, peak_nits: float) -> np.ndarray:
        """Apply the controls to linear BT.2020 (..., 3) in nits. The result may be outside the display."""
        level = luminance(nits)[..., None].clip(1e-9, None)
        below = (1 - level / white_nits).clip(0, None) / (1 - MID_GREY)
        above = np.log2(level / white_nits).clip(0, None)
        moved = self.highlights * -np.expm1(-((above / _HIGHLIGHT_STOPS) ** 2))
        if self.highlights > 0:  # Raised highlights approach the peak, and do not clip at it.
            room = np.log2(peak_nits / level).clip(1e-9, None)
            moved = room * -np.expm1(-moved / room)
        ratios = nits.clip(0, None) / level
        if self.saturation <= 1:
            ratios = 1 + self.saturation * (ratios - 1)
        else:  # A power never takes a channel below zero.
            ratios = ratios**self.saturation
            ratios /= luminance(ratios)[..., None].clip(1e-9, None)
        return ratios * np.where(level > 1e-9, level, 0) * np.exp2(self.midtones * below**2 + moved)
