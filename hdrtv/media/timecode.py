"""SMPTE ST 12 timecode: counting frames by it, and carrying it to another first frame or another frame rate."""

import re
from fractions import Fraction
from typing import NamedTuple

_TIMECODE = re.compile(r"(\d\d?)[:;.](\d\d)[:;.](\d\d)([:;.,])(\d{2,3})")


class Counting(NamedTuple):
    """A way of labelling frames with timecode: a whole frame rate, with or without drop-frame counting."""

    labels_a_second: int
    drops: bool

    @classmethod
    def of(cls, timecode: str, rate: Fraction) -> "Counting":
        found = _TIMECODE.fullmatch(timecode.strip())
        return cls(max(1, round(rate)), bool(found and found[4] != ":" and round(rate) in (30, 60, 120)))

    @property
    def _skipped(self) -> int:
        """Drop-frame counting skips this many labels at the start of each minute, except every tenth."""
        return self.labels_a_second // 15 * self.drops

    @property
    def frames_a_day(self) -> int:
        return 144 * (600 * self.labels_a_second - 9 * self._skipped)

    def frames(self, timecode: str, frames_of: int | None = None) -> int | None:
        """Count the frames from midnight to a timecode, or give None if the text is no timecode.

        `frames_of` is the frame rate that the last field of the timecode counts in.
        """
        if not (found := _TIMECODE.fullmatch(timecode.strip())):
            return None
        hours, minutes, seconds, frames = map(int, found.group(1, 2, 3, 5))
        rate = self.labels_a_second
        minutes = minutes + 60 * hours
        return (
            (60 * minutes + seconds) * rate
            + frames * rate // (frames_of or rate)
            - self._skipped * (minutes - minutes // 10)
        )

    def has(self, timecode: str) -> bool:
        """Whether some frame gets this label."""
        numbers = (
            list(map(int, re.findall(r"\d+", each))) for each in (timecode, self.label(self.frames(timecode) or 0))
        )
        return next(numbers) == next(numbers)

    def label(self, count: int) -> str:
        rate = self.labels_a_second
        skipped = self._skipped
        tens, within = divmod(count, 600 * rate - 9 * skipped)
        count += skipped * (9 * tens + max(0, within - skipped) // (60 * rate - skipped))
        seconds, frames = divmod(count, rate)
        return (
            f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{';' if skipped else ':'}{frames:02}"
        )


def split_fraction(timecode: str) -> tuple[str, Fraction]:
    """Split a timecode such as 10:00:01:12.5 into its label and its fraction of a frame.

    A frame has a fraction if it falls between two labels, as a second field does.
    """
    found = re.fullmatch(r"(.*[:;]\d+)(\.\d+)", timecode.strip())
    return (
        (found[1], Fraction(found[2]))
        if found and timecode.count(":") + timecode.count(";") == 3
        else (timecode, Fraction(0))
    )


def whole_frames(timecode: str) -> str:
    return split_fraction(timecode)[0]


def retime(timecode: str, old_rate: Fraction, new_rate: Fraction, later_by: Fraction) -> str | None:
    """Give the timecode, at the new rate, of the frame `later_by` seconds after the one named. None if invalid."""
    counting = Counting.of(timecode, new_rate)
    count = counting.frames(timecode, round(old_rate)) if round(old_rate) and round(new_rate) else None
    return None if count is None else counting.label(count + round(later_by * new_rate))
