"""HEVC's levels and tiers (ITU-T H.265, annex A), and the buffer model that tells whether a stream keeps to a rate."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

USUAL_LEVEL = 153  # 5.1, which decoders of UHD have. No ordinary footage comes near its High tier.
UNLIMITED = 255  # Level 8.5, which sets no limits. Lossless streams have it.


class Level(NamedTuple):
    code: int  # general_level_idc, which is 30 times the level's number.
    is_high_tier: bool
    samples_a_frame: int
    samples_a_second: int
    bits_a_second: int
    buffer_bits: int

    def __str__(self) -> str:
        return f"{self.code / 30:g} {'High' if self.is_high_tier else 'Main'}"

    def fits(self, width: int, height: int, rate: Fraction) -> bool:
        samples = width * height
        is_small_enough = max(samples, max(width, height) ** 2 / 8) <= self.samples_a_frame
        return is_small_enough and samples * rate <= self.samples_a_second


# The limits of Main 10: a level's code, luma samples a frame and a second, and kbit/s in the Main and High tiers.
# Above level 1, the buffer holds one second at that rate.
_LIMITS = (
    (30, 36_864, 552_960, (128,)),
    (60, 122_880, 3_686_400, (1_500,)),
    (63, 245_760, 7_372_800, (3_000,)),
    (90, 552_960, 16_588_800, (6_000,)),
    (93, 983_040, 33_177_600, (10_000,)),
    (120, 2_228_224, 66_846_720, (12_000, 30_000)),
    (123, 2_228_224, 133_693_440, (20_000, 50_000)),
    (150, 8_912_896, 267_386_880, (25_000, 100_000)),
    (153, 8_912_896, 534_773_760, (40_000, 160_000)),
    (156, 8_912_896, 1_069_547_520, (60_000, 240_000)),
    (180, 35_651_584, 1_069_547_520, (60_000, 240_000)),
    (183, 35_651_584, 2_139_095_040, (120_000, 480_000)),
    (186, 35_651_584, 4_278_190_080, (240_000, 800_000)),
)
LEVELS = [
    Level(code, bool(tier), frame, second, 1000 * kilobits, 1000 * max(350, kilobits))
    for code, frame, second, tiers in _LIMITS
    for tier, kilobits in enumerate(tiers)
]


def levels_for(width: int, height: int, rate: Fraction, least_code: int = 0) -> Iterator[Level]:
    """Yield the levels that allow this picture size and frame rate, lowest first."""
    return (level for level in LEVELS if level.code >= least_code and level.fits(width, height, rate))


def by_preference(levels: Sequence[Level], usual: int = USUAL_LEVEL) -> list[Level]:
    """Order levels with the Main tier first, as far as the `usual` level or the lowest given.

    DVB and CMAF allow only the Main tier.
    """
    highest = max([usual, *(level.code for level in levels[:1])])
    return sorted(levels, key=lambda level: level.is_high_tier or level.code > highest)


def busiest_rate(seconds: Sequence[float], nominal: Fraction) -> Fraction:
    """The frame rate over the second or so that has the most frames, or the nominal one if that is no lower."""
    count = round(nominal) or 1
    shortest = min((later - earlier for earlier, later in zip(seconds, seconds[count:], strict=False)), default=0)
    return Fraction(count / shortest) if shortest and count / shortest > 1.01 * nominal else nominal


def first_underflow(sizes: Iterable[int], seconds: Iterable[float], rate: float, buffer_bits: float) -> int | None:
    """The first packet that has not all arrived when it is due. The buffer starts full, and fills at `rate`."""
    held = buffer_bits
    last = None
    for number, (size, now) in enumerate(zip(sizes, seconds, strict=False)):
        held = min(buffer_bits, held + rate * (0 if last is None else now - last)) - 8 * size
        if held < 0:
            return number
        last = now
    return None


def first_level_without_underflow(
    levels: Iterable[Level], sizes: Sequence[int], seconds: Sequence[float]
) -> Level | None:
    """Find the first level whose buffer never underflows, for packets of these sizes in bytes at these times."""
    kept = (each for each in levels if first_underflow(sizes, seconds, each.bits_a_second, each.buffer_bits) is None)
    return next(kept, None)
