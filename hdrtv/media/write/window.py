"""The part of a source that an output keeps, and moving packets to the output's clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
from av.container import OutputContainer

from hdrtv.media.container import fraction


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


def write_packets(packets: Iterator[av.Packet], origin: Fraction, output: OutputContainer) -> None:
    """Mux packets that are on the source's clock, with `origin` as the output's zero."""
    last: dict[int, int] = {}
    for packet in packets:
        assert packet.pts is not None and packet.dts is not None
        old = fraction(packet.time_base)
        new = fraction(packet.stream.time_base)
        pts, dts = (round((time * old - origin) / new) for time in (packet.pts, packet.dts))
        # Where recordings were joined, audio can overlap, and times may not fall. In Matroska they may repeat, as
        # they must for packets that are shorter than its millisecond.
        step = packet.stream.type != "subtitle" and output.format.name != "matroska"
        dts = last[packet.stream.index] = max(dts, last.get(packet.stream.index, dts - 1) + step)
        packet.pts = max(pts, dts)
        packet.dts = dts
        packet.duration = round((packet.duration or 0) * old / new)
        packet.time_base = new
        output.mux(packet)
