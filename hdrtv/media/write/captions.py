"""Moving CEA-608 and 708 captions into the video, as triplets of bytes beside each frame (ATSC A/53, part 4)."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

_MAX_TRIPLETS = 31
_PAIR_SECONDS = Fraction(1001, 30000)  # Line 21 carries one pair of bytes in each field.

TimedTriplets = tuple[Fraction, bytes]  # A time in seconds, and the caption triplets sent at that time.


def has_caption_data(triplets: bytes) -> bool:
    """Tell whether any triplet is more than padding."""
    whole = zip(triplets[::3], triplets[1::3], triplets[2::3], strict=False)
    return any(kind & 4 and (first | second) & 0x7F for kind, first, second in whole)


def user_data(triplets: bytes) -> Iterator[bytes]:
    """Yield the ITU-T T.35 payloads that hold one frame's captions."""
    for start in range(0, len(triplets), 3 * _MAX_TRIPLETS):
        part = triplets[start : start + 3 * _MAX_TRIPLETS]
        yield b"\xb5\x00\x31GA94\x03" + bytes([0x40 | len(part) // 3, 0xFF]) + part + b"\xff"


def paced(track: Iterable[TimedTriplets]) -> Iterator[TimedTriplets]:
    """Yield the triplets one by one at the pace of line 21. A QuickTime caption track holds a whole line at once."""
    free_from: dict[int, Fraction] = {}
    for sent, data in track:
        for triplet in (data[at : at + 3] for at in range(0, len(data) - 2, 3)):
            due = max(sent, free_from.get(triplet[0] & 1, sent))
            free_from[triplet[0] & 1] = due + _PAIR_SECONDS
            yield due, triplet


def by_frame(track: Iterable[TimedTriplets], times: Sequence[int], time_base: Fraction) -> dict[int, bytes]:
    """Group the triplets by frame number. Those that are due after the last frame go with that frame.

    `times` has each frame's time and then the last one's end, in ticks of `time_base`.
    """
    frames: dict[int, bytes] = defaultdict(bytes)
    for due, triplets in track:
        ticks = (due - _PAIR_SECONDS / 4) / time_base
        if ticks >= times[0] - _PAIR_SECONDS / time_base:
            frames[min(bisect_left(times, ticks), len(times) - 2)] += triplets
    return frames
