"""What a picture's samples mean."""

from dataclasses import dataclass
from enum import StrEnum

PQ_PEAK_NITS = 10_000.0
HLG_DISPLAY_NITS = 1000.0  # The display on which HLG is taken to be shown.


class Primaries(StrEnum):
    BT709 = "bt709"
    BT601_625 = "bt601-625"
    BT601_525 = "bt601-525"
    P3_D65 = "p3-d65"
    ADOBE_RGB = "adobe-rgb"
    BT2020 = "bt2020"


class Transfer(StrEnum):
    BT1886 = "bt1886"
    SRGB = "srgb"
    GAMMA22 = "gamma22"
    PQ = "pq"
    HLG = "hlg"

    @property
    def is_hdr(self) -> bool:
        return self in (Transfer.PQ, Transfer.HLG)

    @property
    def label(self) -> str:
        """What people call a picture of this transfer function: PQ, HLG or SDR."""
        return self.upper() if self.is_hdr else "SDR"


class Matrix(StrEnum):
    RGB = "rgb"
    BT601 = "bt601"
    BT709 = "bt709"
    SMPTE240 = "smpte240"
    BT2020 = "bt2020"


@dataclass(frozen=True)
class ColorSpec:
    primaries: Primaries = Primaries.BT709
    transfer: Transfer = Transfer.BT1886
    matrix: Matrix = Matrix.BT709
    full_range: bool = False
    peak_nits: float | None = None  # How bright a PQ source gets, once that is known.

    @property
    def is_hdr(self) -> bool:
        return self.transfer.is_hdr
