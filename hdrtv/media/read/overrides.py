"""What the user has said about how a source is to be read."""

from dataclasses import dataclass
from fractions import Fraction

from hdrtv.color.spec import Matrix, Primaries, Transfer


@dataclass(frozen=True)
class Reading:
    """Colour values replace the source's tags. `start` counts seconds from the start of the file."""

    matrix: Matrix | None = None
    primaries: Primaries | None = None
    transfer: Transfer | None = None
    full_range: bool | None = None
    deinterlace: bool | None = None
    start: Fraction | None = None
    duration: Fraction | None = None
    fps: Fraction | None = None
    salvage: bool = False
    for_measuring: bool = False  # Accept HDR, and take untagged pictures of more than 8 bits as PQ BT.2020.

    @property
    def is_excerpt(self) -> bool:
        return bool(self.start or self.duration)
