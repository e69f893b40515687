"""Times as users give them and read them: the source's own timecode, or seconds from the start of the file."""

import math
from fractions import Fraction

from hdrtv.errors import SettingError
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.timecode import Counting, split_fraction, whole_frames
from hdrtv.options import Number, is_timecode, parse_seconds

TOLERANCE = Fraction(1, 1000)  # A frame this close before a time counts as at it, since clocks round by that much.
_MIDNIGHT = "00:00:00:00"


def _counting_and_start(info: VideoInfo, typed: str = _MIDNIGHT) -> tuple[Counting, int]:
    """Give a source's way of counting timecode, and the count of its first frame since midnight.

    A source with no timecode counts from zero, by drop-frame if that is how the user wrote `typed`.
    """
    own = Counting.of(info.timecode or "", info.stored_rate)
    if (count := own.frames(info.timecode or "")) is not None:
        return own, count
    return Counting.of(whole_frames(typed), info.stored_rate), 0


def _frames(counting: Counting, timecode: str, info: VideoInfo) -> Fraction:
    label, fraction = split_fraction(timecode)
    if not counting.has(label):
        kind = f"{float(info.stored_rate):.5g} fps{' drop-frame' * counting.drops}"
        raise SettingError(f"{timecode} is no timecode at the {kind} of {info.path}")
    return (counting.frames(label) or 0) + fraction


def seconds_at(info: VideoInfo, time: Number) -> Fraction:
    """How far into the file a time is. It is negative for a timecode from up to an hour before the first frame."""
    if not is_timecode(time):
        return parse_seconds(time) or Fraction(0)
    counting, first = _counting_and_start(info, str(time))
    day = counting.frames_a_day
    hour = counting.frames_a_day // 24
    frames = (_frames(counting, str(time), info) - first + hour) % day - hour
    return info.first_frame_seconds - info.start_seconds + frames / info.stored_rate


def seconds_of_length(info: VideoInfo, length: Number) -> Fraction:
    if not is_timecode(length):
        return parse_seconds(length) or Fraction(0)
    return _frames(_counting_and_start(info, str(length))[0], str(length), info) / info.stored_rate


def seconds_into(info: VideoInfo, pts: int) -> Fraction:
    """How far into the file a decoded frame is."""
    return pts * info.time_base - info.start_seconds


def source_timecode(info: VideoInfo, seconds: Fraction) -> str:
    """The timecode of so many seconds into the file. `seconds_at` gives that time back, or a hair before it."""
    counting, first = _counting_and_start(info)
    frames = max(Fraction(0), seconds + info.start_seconds - info.first_frame_seconds) * info.stored_rate
    if abs(frames - round(frames)) <= TOLERANCE * info.stored_rate:
        return counting.label(first + round(frames))
    whole, hundredths = divmod(math.floor(100 * frames + Fraction(1, 50)), 100)
    return counting.label(first + whole) + f".{hundredths:02}".rstrip("0").rstrip(".")


def timecode_at(info: VideoInfo, pts: int) -> str:
    """A decoded frame's label. It counts the source's own frames, whatever is done to the frame rate."""
    return source_timecode(info, seconds_into(info, pts))


def check_inside(info: VideoInfo, what: str, seconds: Fraction, length: Fraction | float | None) -> None:
    if seconds < -TOLERANCE or (length is not None and seconds > length):
        last = (
            "" if length is None else f" to {source_timecode(info, Fraction(length))}, which is {float(length):.2f} s"
        )
        raise SettingError(f"{what} is outside {info.path}, which runs from {source_timecode(info, Fraction(0))}{last}")
