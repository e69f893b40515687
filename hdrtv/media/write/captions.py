"""CEA-608 and 708 captions, which travel as triplets of bytes beside each frame (ATSC A/53, part 4)."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from hdrtv.media.container import fraction

_MAX_TRIPLETS = 31
_PAIR_SECONDS = Fraction(1001, 30000)  # Line 21 carries one pair of bytes in each field.


def user_data(triplets: bytes) -> Iterator[bytes]:
    """The ITU-T T.35 payloads that hold one frame's captions."""
    for start in range(0, len(triplets), 3 * _MAX_TRIPLETS):
        part = triplets[start : start + 3 * _MAX_TRIPLETS]
        yield b"\xb5\x00\x31GA94\x03" + bytes([0x40 | len(part) // 3, 0xFF]) + part + b"\xff"


def spread_over_frames(packets: Iterable[Any], times: Sequence[int], time_base: Fraction) -> dict[int, bytes]:
    """A QuickTime caption track's triplets by frame number, at the pace of line 21. `times` is a `Segment`'s."""
    frames: dict[int, bytes] = defaultdict(bytes)
    free_from: dict[int, Fraction] = {}
    for packet in packets:
        data, sent = bytes(packet), packet.pts * fraction(packet.time_base)
        for triplet in (data[at : at + 3] for at in range(0, len(data) - 2, 3)):
            field = triplet[0] & 1
            due = max(sent, free_from.get(field, sent))
            free_from[field] = due + _PAIR_SECONDS
            ticks = (due - _PAIR_SECONDS / 4) / time_base
            if times[0] - _PAIR_SECONDS / time_base <= ticks < times[-1]:
                frames[min(bisect_left(times, ticks), len(times) - 2)] += triplet
    return frames
