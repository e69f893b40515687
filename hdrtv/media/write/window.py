"""The part of a source that an output keeps."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Window:
    """The span that an output keeps, in seconds on the source's clock. `origin` becomes the output's zero."""

    origin: Fraction
    cuts_start: bool
    stop: Fraction | None
    exact_end: Fraction | None = None  # Set if all sound must run from the origin to exactly here.

    def overlaps(self, start: Fraction, end: Fraction) -> bool:
        has_begun = not self.cuts_start or end > self.origin or start >= self.origin
        return has_begun and (self.stop is None or start < self.stop)

    def clamp(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction]:
        return max(start, self.origin), end if self.stop is None else min(end, self.stop)
