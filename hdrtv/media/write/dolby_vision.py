"""A programme's Dolby Vision: each frame's RPU, and the level that its stream keeps to."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.color.spec import Primaries
from hdrtv.errors import OutputError
from hdrtv.frames import FrameFormat
from hdrtv.media.hevc_levels import first_underflow
from hdrtv.media.syntax import dolby

_rpu = lru_cache(4)(dolby.rpu)
_CAPTION_BYTES = 120  # The most that captions add to a frame.


class DolbyVision:
    """`shots` has each shot's L1 by its first frame. `bars` and the rest are as for `dolby.rpu`."""

    def __init__(
        self, shots: Mapping[int, dolby.Light], bars: Sequence[int], primaries: Primaries, static: Hdr10Metadata | None
    ) -> None:
        self._shots = shots
        self._starts = sorted(shots)
        self._programme = tuple(bars), primaries, static

    def rpu_of(self, frame: int) -> bytes:
        start = self._starts[bisect_right(self._starts, frame) - 1]
        return _rpu(self._shots[start], frame == start, *self._programme)


def level_of(format: FrameFormat, rate: Fraction, sizes: Sequence[int], seconds: Sequence[float]) -> dolby.Level:
    """Find the first level that allows these pictures and, in its High tier, these packets and any captions."""
    for level in dolby.levels_for(format.width, format.height, rate):
        limit = level.bits_a_second(is_high_tier=True)
        if first_underflow((size + _CAPTION_BYTES for size in sizes), seconds, limit, limit) is None:
            return level
    raise OutputError("no level of Dolby Vision allows this bit rate; pass --max-bitrate")
