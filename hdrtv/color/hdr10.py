"""HDR10's static metadata: the mastering display (SMPTE ST 2086) and the light levels (CTA-861.3)."""

import struct
from dataclasses import dataclass

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.gamut import CHROMATICITIES, D65, convert_gamut, desaturate_into_gamut
from hdrtv.color.spec import Primaries


@dataclass(frozen=True)
class MasteringDisplay:
    primaries: Primaries
    peak_nits: float
    black_nits: float = 0.0001

    def drive(self, nits_2020: np.ndarray) -> np.ndarray:
        """The level in nits of this display's most driven channel, for colours along the last axis."""
        return top_of(convert_gamut(nits_2020, Primaries.BT2020, self.primaries))[..., None]

    def limit(self, nits_2020: np.ndarray) -> np.ndarray:
        """Bring colours inside this display: desaturate into its gamut, then dim to its peak."""
        own = desaturate_into_gamut(convert_gamut(nits_2020, Primaries.BT2020, self.primaries), self.primaries)
        own *= self.peak_nits / top_of(own)[..., None].clip(self.peak_nits, None)
        # P3's red lies a hair outside BT.2020.
        return convert_gamut(own, self.primaries, Primaries.BT2020).clip(0, None)

    def payload(self) -> bytes:
        """The 24 bytes of HEVC's SEI message 137, which are also those of MP4's `mdcv` box."""
        red, green, blue = CHROMATICITIES[self.primaries]
        points = [round(value * 50_000) for point in (green, blue, red, D65) for value in point]
        return struct.pack(">8H2I", *points, round(self.peak_nits * 10_000), round(self.black_nits * 10_000))


@dataclass(frozen=True)
class Hdr10Metadata:
    """HDR10's static metadata.

    `max_cll` is the highest max(R, G, B) of any pixel, and `max_fall` its highest frame average, in nits.
    """

    display: MasteringDisplay
    max_cll: int
    max_fall: int

    def light_payload(self) -> bytes:
        """The 4 bytes of HEVC's SEI message 144, which are also those of MP4's `clli` box."""
        return struct.pack(">2H", self.max_cll, self.max_fall)
