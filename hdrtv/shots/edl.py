"""Reading the picture events of a CMX 3600 edit decision list, and writing shots as one."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hdrtv.errors import InputError
from hdrtv.media.timecode import whole_frames
from hdrtv.shots.listing import ListedShot
from hdrtv.text import printable

MAX_BYTES = 16 << 20
_TIME = r"(\d\d[:;.,]?\d\d[:;.,]?\d\d[:;.,]?\d\d)[*#]?"
_EVENT = re.compile(
    r"[*#]?(?P<number>\d+)[A-Z*#]? .+? (?P<track>\S+) (?P<kind>C|D|W ?\d*?|K ?[BO]?)(?: ?\(F\))?(?: \d+)?(?: ?\(F\))?"
    rf" {_TIME} {_TIME} {_TIME} {_TIME}(?: .*)?"
)
_NAME = re.compile(r"\*?\s*(FROM|TO)\s+CLIP\s+NAME\s*:(.*)", re.IGNORECASE)
_MODE = re.compile(r"\*? ?FCM ?: ?(NON)?[- ]?DROP.*")
_RATE = re.compile(r"\*? ?FRAME ?RATE ?: ?(\d{1,3}(?:\.\d+)?).*")
_MAX_EVENT_CHARACTERS = 500


@dataclass
class Event:
    """One picture event of an EDL. Its in and out times are as 00:00:00:00, or 00:00:00;00 if marked drop-frame."""

    line: int
    source: tuple[str, str]
    record: tuple[str, str]
    name: str = ""
    has_other_speed: bool = False


@dataclass
class EditList:
    events: list[Event] = field(default_factory=list)
    drops: bool | None = None  # Whether its record times are drop-frame, if it says.
    rate: int | None = None  # The frames that it counts in a second, if it says.


def read_edit_list(path: Path) -> EditList:
    edits = EditList()
    number = ""
    pictures: list[Event] = []  # The picture events that have that number. A dissolve or a wipe has two.
    for line_number, line in enumerate(_text_of(path).replace("\x1a", "").splitlines(), 1):
        words = " ".join(line.upper().split())
        if len(words) < _MAX_EVENT_CHARACTERS and (found := _EVENT.fullmatch(words)):
            if found["number"] != number:
                number = found["number"]
                pictures = []
            # A key's foreground lies over the shot, which is its background.
            is_foreground = found["kind"].replace(" ", "") in ("K", "KO")
            if ("V" in found["track"] or found["track"] == "B") and not is_foreground:
                source_in, source_out, record_in, record_out = map(_normalised_timecode, found.groups()[-4:])
                pictures.append(Event(line_number, (source_in, source_out), (record_in, record_out)))
                edits.events.append(pictures[-1])
        elif re.match(r"\d+[A-Z*#]? ", words):
            raise InputError(
                f"{path}, line {line_number} is no event: it needs a reel, a track, a transition and four timecodes"
            )
        elif found := _NAME.fullmatch(line.strip()):
            named = pictures[-1:] if found[1].upper() == "TO" else [each for each in pictures if not each.name][:1]
            for event in named:
                event.name = found[2].strip()
        elif words.startswith("M2"):
            for event in pictures:
                event.has_other_speed = True
        elif (found := _MODE.fullmatch(words)) and edits.drops is None and not number:  # Later ones are for sources.
            edits.drops = not found[1]
        elif found := _RATE.fullmatch(words):
            edits.rate = round(float(found[1])) or None
    if not edits.events:
        raise InputError(f"{path} is not a CMX 3600 EDL, or it has no picture events")
    if any(time[8] in ";," for event in edits.events for time in event.record):
        edits.drops = True
    return edits


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for an EDL")
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not a CMX 3600 EDL in UTF-8 or UTF-16; save it as UTF-8") from error


def _normalised_timecode(time: str) -> str:
    hours, minutes, seconds, frames = re.findall(r"\d\d", time)
    return f"{hours}:{minutes}:{seconds}{';' if ';' in time or ',' in time else ':'}{frames}"


def edl_text(title: str, shots: Sequence[ListedShot], rate: float) -> str:
    """Write shots as the text of an EDL: one event for each, with its light levels as a comment."""
    lines = [f"TITLE: {printable(title)[:70]}", f"FCM: {'' if ';' in shots[0].start else 'NON-'}DROP FRAME"]
    lines.append(f"* FRAME RATE: {rate:.5g}")
    for shot in shots:
        span = f"{whole_frames(shot.start)} {whole_frames(shot.end)}"
        lines += ["", f"{shot.number:03}  AX       V     C        {span} {span}"]
        lines.append(f"* FROM CLIP NAME: {printable(shot.name or title)}")
        if shot.peak_nits is not None:
            lines.append(f"* COMMENT: PEAK {shot.peak_nits:.0f} NITS, AVERAGE {shot.average_nits:.0f}")
    return "\r\n".join([*lines, ""])
