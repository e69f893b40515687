"""What hdrtv tells its caller while it works: progress, and notices of what it assumed, changed or left out."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

log = logging.getLogger("hdrtv")
_DAMAGE_PREFIX = "damage: "


class NoticeKind(StrEnum):
    ASSUMED = "assumed"  # A colour tag was missing.
    CHANGED = "changed"  # The picture, its timing or a track was adapted to the output.
    RESIZED = "resized"  # The frame size changes part of the way through the source.
    MID_GOP = "mid_gop"  # The source starts with frames that cannot be decoded.
    DAMAGE = "damage"  # Part of the source is missing or corrupt.
    LEFT_OUT = "left_out"  # A track, a channel or a file did not reach the output.
    ENGINE = "engine"  # A faster engine or decoder could not be used.
    BEHIND = "behind"  # A live job is slower than its feed.
    INFO = "info"


class Notice(str):
    """A line of text that also has a `kind`. Programs should test the kind, since the wording may change."""

    kind: NoticeKind
    detail: str  # The text, without the prefix that marks damage.

    def __new__(cls, kind: NoticeKind, detail: str) -> Self:
        notice = super().__new__(cls, _DAMAGE_PREFIX * (kind is NoticeKind.DAMAGE) + detail)
        notice.kind = kind
        notice.detail = detail
        return notice

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.kind, self.detail


Notify = Callable[[Notice], None]


def ignore(anything: object) -> None:
    """A callback for notices or progress that nobody needs to see."""


class Notices(list[Notice]):
    """The notices of one piece of work, each once and in order. A new one also goes to the `hdrtv` logger."""

    _level = logging.INFO

    def tell_at(self, level: int) -> None:
        """Log these notices, and all later ones, at another level."""
        self._level = level
        for notice in self:
            log.log(level, notice)

    def add(self, *notices: Notice) -> None:
        for notice in notices:
            if notice not in self:
                self.append(notice)
                log.log(self._level, notice)


def notices_to_json(notices: Collection[Notice]) -> dict[str, list[str]]:
    return {"notices": list(notices), "notice_kinds": [notice.kind for notice in notices]}


def notices_from_json(stored: Mapping[str, Any]) -> tuple[Notice, ...]:
    """Read what `notices_to_json` stored. Release 0.2.0 stored no kinds, and marked only damage, by its prefix."""
    texts = stored.get("notices", ())
    kinds = stored.get("notice_kinds") or ["damage" if text.startswith(_DAMAGE_PREFIX) else "info" for text in texts]
    pairs = zip(kinds, texts, strict=True)
    return tuple(Notice(NoticeKind(kind), text.removeprefix(_DAMAGE_PREFIX)) for kind, text in pairs)


class Progress(NamedTuple):
    frames_done: int
    frames_expected: int | None


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class TrainingProgress:
    stage: str
    done: int
    total: int
    scores: dict[str, float] | None = None  # On the held-out scenes, when they have just been measured.

    def describe_scores(self) -> str:
        listed = ", ".join(f"{name} {value:.4g}" for name, value in (self.scores or {}).items())
        return f"step {self.done} of {self.total}, held out: {listed}"

    def describe_end(self) -> str:
        if self.done < self.total:
            return f"stopped at step {self.done} of {self.total}; the same command goes on from there"
        return f"trained for {self.done} steps; pass it to hdrtv convert --model"
