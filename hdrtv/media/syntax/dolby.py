"""Dolby Vision profiles 8.1 and 8.4: the RPU that ends each frame, and the container's `dvvC` record.

Dolby does not publish the syntax. This is the layout that FFmpeg and dovi_tool read and write.
"""

import zlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import nits_to_pq
from hdrtv.media.syntax.bits import BitReader, BitWriter, with_bits_reversed
from hdrtv.media.syntax.nal import escaped, unescaped

RECORD_KINDS = (b"dvvC", b"dvcC")
FULL_SCALE = 4095  # L1 is PQ in twelve bits.
HIGHEST_MINIMUM = 12  # Dolby's tools keep L1 inside these three.
LEAST_MAXIMUM = 2081
LEAST_AVERAGE = 1229
PROFILE = 8
COMPATIBILITY = {"pq": 1, "hlg": 4}

_PREFIX = b"\x7c\x01\x19"  # The header of a NAL unit of type 62, and the RPU's own first byte.
_FRACTION_BITS = 23
_YCC_TO_RGB = (9574, 0, 13802, 9574, -1540, -5348, 9574, 17610, 0)
_RGB_TO_LMS = (7222, 8771, 390, 2654, 12430, 1300, 0, 422, 15962)
_BLOCK_BYTES = {1: 5, 3: 5, 5: 7, 6: 8, 9: 1, 11: 4, 254: 2}  # By the block's level.
_HLG_DISPLAY = (62, 3079)
_WHOLE_RANGE = (0, 1023)

# Profile 8.4's curves take HLG to PQ. These are the ones that an iPhone writes, and libdovi after it.
_HLG_PIVOTS = (63, 132, 362, 618, 874, 911, 927, 935, 942)
_HLG_LUMA = (
    (-409680, 16721463, -20276640), (-119056, 13575212, -12867889), (1317527, 5338528, -948122),
    (2119979, 2065496, 2288524), (7982780, -11367226, 9973944), (53792084, -114243184, 67724328),
    (112973872, -244837568, 139764480), (236828416, -518849056, 291306944),
)  # fmt: skip
_HLG_CHROMA = (
    (
        9538791, -8301253, -10548230, -41300540, 17800512, 48512552, 80625688, -96346000, -88703, -2568677, 27489948,
        -1115062, -40380556, -96983816, 157352304, -215627, 3261951, -10807161, 927142, 20303056, 63830604, -153146704,
    ),
    (
        -10511104, 33747536, 5369128, 44496156, -8767568, -64336844, -5266155, 11350189, -26784644, -5823003, -42467152,
        13165896, 101312912, 7036536, -31888026, 8794873, 2901521, 19457440, -8242268, -66100812, -4021798, 38635284,
    ),
)  # fmt: skip


class Light(NamedTuple):
    """A shot's L1: the lowest, the highest and the mean PQ of its pixels' max(R, G, B), from 0 to FULL_SCALE."""

    minimum: int
    maximum: int
    average: int

    @classmethod
    def of(cls, minimum: float, maximum: float, average: float) -> "Light":
        """Make it from PQ signals, within the limits of Dolby's tools."""
        low, high, mean = (round(FULL_SCALE * each) for each in (minimum, maximum, average))
        high = max(high, LEAST_MAXIMUM)
        return cls(min(low, HIGHEST_MINIMUM), high, min(max(mean, LEAST_AVERAGE), high - 1))


class Level(NamedTuple):
    number: int
    pixels_a_second: int
    width: int
    main_megabits: int
    high_megabits: int

    def bits_a_second(self, is_high_tier: bool) -> int:
        return 10**6 * (self.high_megabits if is_high_tier else self.main_megabits)


_HD = 1920 * 1080
_UHD = 4 * _HD
LEVELS = [
    Level(number, *limits)
    for number, limits in enumerate((
        (1280 * 720 * 24, 1280, 20, 50), (1280 * 720 * 30, 1280, 20, 50),
        (_HD * 24, 1920, 20, 70), (_HD * 30, 2560, 20, 70), (_HD * 60, 3840, 20, 70),
        (_UHD * 24, 3840, 25, 130), (_UHD * 30, 3840, 25, 130), (_UHD * 48, 3840, 40, 130), (_UHD * 60, 3840, 40, 130),
        (_UHD * 120, 3840, 60, 240), (_UHD * 120, 7680, 60, 240),
        (4 * _UHD * 60, 7680, 120, 450), (4 * _UHD * 120, 7680, 240, 800),
    ), 1)
]  # fmt: skip


def levels_for(width: int, height: int, rate: Fraction) -> Iterator[Level]:
    return (each for each in LEVELS if width <= each.width and width * height * rate <= each.pixels_a_second)


class Record(NamedTuple):
    """What the container says of a track's Dolby Vision. A `compatibility` of 0 means that it has no base layer."""

    profile: int
    level: int
    compatibility: int
    has_rpu: bool = True

    def __bytes__(self) -> bytes:
        fields = self.profile << 9 | self.level << 3 | self.has_rpu << 2 | 1
        return (b"\x01\x00" + fields.to_bytes(2) + bytes([self.compatibility << 4])).ljust(24, b"\0")

    @classmethod
    def read(cls, data: bytes) -> "Record":
        data = data.ljust(5, b"\0")
        fields = int.from_bytes(data[2:4])
        return cls(fields >> 9, fields >> 3 & 63, data[4] >> 4, bool(fields & 4))


def rpu(
    light: Light, starts_shot: bool, bars: Sequence[int], primaries: Primaries, static: Hdr10Metadata | None
) -> bytes:
    """Write one frame's RPU as a NAL unit: profile 8.1 with `static` metadata, and 8.4 without.

    `bars` has the black bars' pixels on the left, the right, the top and the bottom.
    """
    bits = BitWriter()
    _write_header(bits)
    _write_curves(bits, is_hlg=static is None)
    _write_colour(bits, starts_shot, static)
    blocks: dict[int, tuple[int, Sequence[int]]] = {1: (12, light), 5: (13, bars)}
    if static:
        display = static.display
        blocks[6] = 16, (round(display.peak_nits), round(display.black_nits * 10_000), static.max_cll, static.max_fall)
    _write_blocks(bits, blocks)
    gamut = 2 if primaries is Primaries.BT2020 else 0
    _write_blocks(bits, {3: (12, [2048] * 3), 9: (8, [gamut]), 254: (8, (0, 2)), 11: (8, (1, 0, 0, 0))})  # CM 4.0.
    body = bytes(bits)
    return escaped(_PREFIX + body + _crc(body) + b"\x80")


def _write_header(bits: BitWriter) -> None:
    for width, value in ((6, 2), (11, 18), (4, 1), (4, 0), (1, 1), (1, 0), (2, 0)):  # Its type, format and profile.
        bits.fixed(width, value)
    bits.unsigned(_FRACTION_BITS)
    bits.fixed(3, 0b010)  # Normalised, and limited range.
    bits.unsigned(2, 2, 4)  # Ten bits in both layers, and twelve out.
    bits.fixed(8, 0b00000110)  # No resampling and no residual; display metadata follows.


def _write_curves(bits: BitWriter, is_hlg: bool) -> None:
    def coefficients(values: Sequence[int]) -> None:
        for value in values:
            bits.signed(value >> _FRACTION_BITS)
            bits.fixed(_FRACTION_BITS, value)

    bits.unsigned(0, 0, 0)
    for pivots in (_HLG_PIVOTS if is_hlg else _WHOLE_RANGE, _WHOLE_RANGE, _WHOLE_RANGE):
        bits.unsigned(len(pivots) - 2)
        bits.fixed(10, *np.diff(pivots, prepend=0).tolist())
    bits.unsigned(0, 0)
    if is_hlg:
        for piece in _HLG_LUMA:  # Parabolas.
            bits.unsigned(0, 1)
            coefficients(piece)
        for regression in _HLG_CHROMA:  # Multiple regressions of the third order.
            bits.unsigned(1)
            bits.fixed(2, 2)
            coefficients(regression)
    else:
        for _ in range(3):  # Straight lines, which change nothing.
            bits.unsigned(0, 0)
            bits.fixed(1, 0)
            coefficients((0, 1 << _FRACTION_BITS))


def _write_colour(bits: BitWriter, starts_shot: bool, static: Hdr10Metadata | None) -> None:
    bits.unsigned(0, 0, starts_shot)
    bits.fixed(16, *_YCC_TO_RGB)
    bits.fixed(32, 1 << 24, 1 << 27, 1 << 27)
    bits.fixed(16, *_RGB_TO_LMS)
    bits.fixed(16, 65535, 0, 0, 0, 0)  # PQ, which has no parameters.
    bits.fixed(5, 12)
    bits.fixed(2, 0, 0, 1)
    range_nits = np.array([static.display.black_nits, static.display.peak_nits]) if static else None
    bits.fixed(12, *(_HLG_DISPLAY if range_nits is None else map(round, FULL_SCALE * nits_to_pq(range_nits))))
    bits.fixed(10, 42)  # The display's diagonal, in inches.


def _write_blocks(bits: BitWriter, blocks: dict[int, tuple[int, Sequence[int]]]) -> None:
    """Write extension blocks, which are given by level as the width of their fields and the values."""
    bits.unsigned(len(blocks))
    bits.pad()
    for level, (width, values) in blocks.items():
        bits.unsigned(_BLOCK_BYTES[level])
        bits.fixed(8, level)
        bits.fixed(width, *values)
        bits.fixed(8 * _BLOCK_BYTES[level] - width * len(values), 0)


def _crc(data: bytes) -> bytes:
    """CRC-32/MPEG-2. It is zlib's CRC with the bits of each byte, and of the result, reversed and not inverted."""
    return with_bits_reversed((zlib.crc32(with_bits_reversed(data)) ^ 0xFFFFFFFF).to_bytes(4, "little"))


def is_rpu(unit: bytes) -> bool:
    return unit.startswith(_PREFIX)


def has_right_crc(unit: bytes) -> bool:
    data = unescaped(unit).rstrip(b"\0")[len(_PREFIX) :]
    return _crc(data[:-5]) == data[-5:-1]


def light_in(unit: bytes) -> Light | None:
    """Read an RPU's L1. It gives None if there is none, or if the RPU is of a kind that profile 8 does not have."""
    bits = BitReader(unescaped(unit)[len(_PREFIX) :])
    try:
        if not _skip_to_blocks(bits):
            return None
        count = bits.unsigned()
        bits.skip_padding()
        for _ in range(count):
            length = bits.unsigned()
            if bits.fixed(8) == 1:
                return Light(bits.fixed(12), bits.fixed(12), bits.fixed(12))
            bits.fixed(8 * length)
    except (ValueError, OverflowError):
        pass
    return None


def _skip_to_blocks(bits: BitReader) -> bool:
    kind, layout, _, has_sequence, _, coefficient_type = (bits.fixed(width) for width in (6, 11, 8, 1, 1, 2))
    if (kind, layout >> 8, has_sequence, coefficient_type) != (2, 0, 1, 0):
        return False
    fraction_bits = bits.unsigned()
    bits.fixed(3)
    depth, _, _ = (8 + bits.unsigned() for _ in range(3))
    _, compression, _, has_no_residual, has_blocks, repeats = (bits.fixed(width) for width in (1, 3, 1, 1, 1, 1))
    if compression or not (has_no_residual and has_blocks):
        return False
    bits.unsigned()
    if not repeats:
        _skip_curves(bits, depth, fraction_bits)
    for _ in range(3):
        bits.unsigned()
    bits.fixed(16 * (len(_YCC_TO_RGB) + len(_RGB_TO_LMS) + 5) + 3 * 32 + 5 + 6 + 24 + 10)
    return True


def _skip_curves(bits: BitReader, depth: int, fraction_bits: int) -> None:
    for _ in range(2):
        bits.unsigned()
    pieces = 0
    for _ in range(3):
        pivots = bits.unsigned() + 2
        bits.fixed(depth * pivots)
        pieces += pivots - 1
    for _ in range(2):
        bits.unsigned()
    for _ in range(pieces):
        if bits.unsigned():
            count = 1 + 7 * (bits.fixed(2) + 1)
        else:
            count = bits.unsigned() + 2
            bits.fixed(count == 2)
        for _ in range(count):
            bits.unsigned()
            bits.fixed(fraction_bits)
