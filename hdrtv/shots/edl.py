"""CMX 3600 edit decision lists: taking an editor's cuts from one, and writing shots as one."""

import io
import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import pycmx

from hdrtv.conversion.shot_list import ListedShot
from hdrtv.errors import InputError, SettingError
from hdrtv.files.tomlfile import naming
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import TOLERANCE, check_inside, seconds_at, seconds_of_length, source_timecode
from hdrtv.text import printable

MAX_BYTES = 16 << 20
_TIME = r"\d\d[:;.]\d\d[:;.]\d\d[:;.,]\d\d"
_EVENT = re.compile(rf"(\d+) (.+?) (\S+) (C|D|W\d*|K ?[BO]?)(?: (\d+))? ({_TIME}) ({_TIME}) ({_TIME}) ({_TIME})")
_HOUR = 3600


def _event_line(number: str, reel: str, channels: str, transition: str, length: str | None, *times: str) -> str:
    return f"{number:0>3}  {reel:8} {channels:5} {transition:4} {length or '':3} {' '.join(times)}"


def _in_columns(path: Path, text: str) -> str:
    """Editors and people space events in many ways, and pycmx goes by the standard's columns."""
    lines = ["TITLE: "]  # pycmx takes the first line for the title, whatever it is.
    for number, line in enumerate(text.splitlines(), 1):
        words = " ".join(line.upper().split())
        if found := _EVENT.fullmatch(words):
            event, reel, channels, transition, length, *times = found.groups()
            line = _event_line(
                event,
                reel,
                "V" if "V" in channels or channels == "B" else "A",
                transition.replace(" ", ""),
                length and length[-3:],
                *times,
            )
        elif re.match(r"\d+ ", words):
            raise InputError(
                f"{path}, line {number} is no event: it needs a reel, a track, a transition and four timecodes"
            )
        lines.append(line)
    return "\n".join(lines)


def read_cuts(path: Path, info: VideoInfo) -> dict[Fraction, str]:
    """The times at which an EDL's picture events start and end, as seconds into the source, with their clips' names."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for an EDL")
        text = path.read_text("utf-8-sig", "replace")  # Only the clips' names can be other than ASCII.
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    events = pycmx.parse_cmx3600(io.StringIO(_in_columns(path, text))).events
    edits = [edit for event in events for edit in event.edits if edit.channels.video and edit.transition.kind[0] != "K"]
    if not edits:
        raise InputError(f"{path} is not a CMX 3600 EDL in UTF-8, or it has no picture events")
    drops = bool(re.search(r"^\s*FCM:\s*DROP", text, re.IGNORECASE | re.MULTILINE))
    with naming(path):
        spans = [
            [f"{time[:8]}{';' if drops else time[8]}{time[9:]}" for time in (edit.record_in, edit.record_out)]
            for edit in edits
        ]
        first = min(start for start, _ in spans)
        # A file with no timecode of its own starts where the timeline does: at the whole hour, or at its first event.
        origin = (
            Fraction(0)
            if info.timecode
            else seconds_of_length(info, first if first[3:5] == "59" else f"{first[:2]}:00:00{first[8]}00")
        )
        if info.timecode:
            times = [[seconds_at(info, time) for time in span] for span in spans]
        else:
            times = [
                [seconds_at(info, "00:00:00:00") + seconds_of_length(info, time) - origin for time in span]
                for span in spans
            ]
        length = info.seconds_in_header or 24 * _HOUR
        if not any(end > 0 and start < length for start, end in times):
            check_inside(info, f"its first event, at {first},", min(times)[0] - TOLERANCE * 2, length)
            raise SettingError(
                f"none of its events is inside {info.path}, which starts at {source_timecode(info, Fraction(0))}"
            )
    named = {start: edit.clip_name or "" for (start, end), edit in zip(times, edits, strict=True) if end > start}
    return {end: "" for _, end in times} | named


def edl_text(title: str, shots: Sequence[ListedShot]) -> str:
    """One event for each shot, with its light levels as a comment."""
    lines = [f"TITLE: {printable(title)[:70]}", f"FCM: {'' if ';' in shots[0].start else 'NON-'}DROP FRAME"]
    for shot in shots:
        lines += ["", _event_line(str(shot.number), "AX", "V", "C", None, *(shot.start, shot.end) * 2)]
        lines.append(f"* FROM CLIP NAME: {printable(shot.name or title)}")
        if shot.peak_nits is not None:
            lines.append(f"* COMMENT: PEAK {shot.peak_nits:.0f} NITS, AVERAGE {shot.average_nits:.0f}")
    return "\r\n".join([*lines, ""])
