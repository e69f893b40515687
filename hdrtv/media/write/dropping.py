"""What `--drop` names among a source's tracks, for a file and for a live stream."""

from collections.abc import Collection, Iterable
from pathlib import Path

from av.stream import Disposition, Stream

from hdrtv.errors import SettingError
from hdrtv.media.write.census import TELETEXT
from hdrtv.notices import Notice, NoticeKind

MUST_TRAVEL = ("audio", "subtitles", "captions")  # A job stops if it cannot keep one of these, unless it is dropped.
_SUBTITLES_AS_DATA = (TELETEXT, "ttml", "wvtt", "stpp")


def kind_of(stream: Stream, coding: str) -> str:
    """Name a track's kind, as --drop and notices do."""
    if coding == "eia_608":
        return "captions"
    if stream.type == "subtitle" or coding in _SUBTITLES_AS_DATA:
        return "subtitles"
    return "cover art" if stream.disposition & Disposition.attached_pic else stream.type


def refuse_unknown_numbers(drop: Collection[str], others: Iterable[Stream], source: Path) -> None:
    if unknown := {name for name in drop if name.isdigit()} - {str(stream.index) for stream in others}:
        raise SettingError(f"--drop {min(unknown)} names none of the other tracks of {source}")


def is_dropped(stream: Stream, kind: str, drop: Collection[str]) -> bool:
    return kind in drop or str(stream.index) in drop


def dropped_notice(name: str) -> Notice:
    return Notice(NoticeKind.LEFT_OUT, f"dropped {name}, as asked")


CAPTIONS_DROPPED = dropped_notice("the captions inside the video")
