"""SMPTE ST 12 timecode, carried to another first frame or another frame rate."""

import re
from fractions import Fraction

_TIMECODE = re.compile(r"(\d\d):(\d\d):(\d\d)([:;.])(\d{2,3})")


def retime(timecode: str, old_rate: Fraction, new_rate: Fraction, later_by: Fraction) -> str | None:
    """Give the timecode, at the new rate, of the frame `later_by` seconds after the one named. None if invalid."""
    found, old, new = _TIMECODE.fullmatch(timecode.strip()), round(old_rate), round(new_rate)
    if not (found and old and new):
        return None
    hours, minutes, seconds, frames = map(int, found.group(1, 2, 3, 5))
    # Drop-frame counting skips this many labels at the start of each minute, except every tenth.
    skipped = new // 15 if found[4] != ":" and new % 30 == 0 else 0
    minutes += 60 * hours
    count = (60 * minutes + seconds) * new + frames * new // old - skipped * (minutes - minutes // 10)
    count += round(later_by * new_rate)

    tens, within = divmod(count, 600 * new - 9 * skipped)
    count += skipped * (9 * tens + max(0, within - skipped) // (60 * new - skipped))
    seconds, frames = divmod(count, new)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{';' if skipped else ':'}{frames:02}"
