"""The trims file that the page edits, and the drafts that keep unsaved work beside it."""

import glob
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hdrtv.errors import HdrtvError, SettingError
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import write_whole, writing
from hdrtv.files.tomlfile import naming
from hdrtv.looks.names import BUNDLED_LOOKS, NO_LOOK
from hdrtv.media.read.info import VideoInfo
from hdrtv.options import ReviewOptions
from hdrtv.shots.trims.file import TrimEntry, TrimTable, read_trims
from hdrtv.shots.trims.saving import trims_text
from hdrtv.shots.trims.timeline import Timeline, make_timeline

DRAFT_NAME = "[0-9a-f]{8}"
_DRAFT_HEAD = "# Unsaved work of hdrtv review, begun from revision {}.\n"


@dataclass(frozen=True)
class Version:
    """Trims as a file has them, each with its start and its end in seconds. A file's revision is its SHA-256."""

    trims: list[TrimTable]
    spans: list[tuple[float, float]]
    revision: str  # A draft has the revision of the file that it was begun from. It is empty if there was no file.
    name: str = ""  # Only a draft has a name.


class Conflict(Exception):
    """The file is no longer the one that the page loaded."""


class Document:
    """The trims file of one source, and its drafts."""

    def __init__(self, options: ReviewOptions, info: VideoInfo) -> None:
        self._options = options
        self._info = info
        self.path = Path(options.trims or f"{info.path.stem.replace('%', '')}.trims.toml")
        if self.path.suffix.lower() != ".toml":
            raise SettingError(f"--trims must end in .toml, unlike {self.path}")
        spare_inputs([self.path], [info.path, options.edl, options.model, options.look])
        # The page may name no file but those that the user has named.
        self.looks = [NO_LOOK, *BUNDLED_LOOKS]
        self.load()

    def load(self) -> Version:
        return self._version(self.path, self._revision()) if self.path.exists() else Version([], [], "")

    def timeline(self, trims: object) -> Timeline:
        if not (isinstance(trims, list) and all(isinstance(each, dict) for each in trims)):
            raise SettingError("the trims must be a list of tables")
        if unknown := [each["look"] for each in trims if each.get("look", NO_LOOK) not in self.looks]:
            raise SettingError(f"the page cannot bring in the look {unknown[0]!r}; name it in {self.path}")
        return make_timeline(trims, self.path.parent, self._options, self._info)

    def save(self, trims: list[TrimTable], revision: str) -> str:
        """Replace the file in one step, unless someone else has changed it. Give the new revision."""
        self.timeline(trims)
        if revision != self._revision():
            raise Conflict
        with writing(self.path):
            text = trims_text(trims, self.path.read_bytes().decode("utf-8-sig")) if revision else trims_text(trims)
        write_whole(self.path, text.encode(errors="replace"), overwrite=True)
        return self._revision()

    def draft_path(self, name: str) -> Path:
        """Give the path of a draft. Each browser tab has its own draft, which is a valid trims file."""
        return self.path.with_name(f".{self.path.stem}.draft-{name}.toml")

    def keep_draft(self, name: str, trims: list[TrimTable], revision: str) -> None:
        text = _DRAFT_HEAD.format(revision) + trims_text(trims)
        write_whole(self.draft_path(name), text.encode(errors="replace"), overwrite=True)

    def drop_draft(self, name: str) -> None:
        with writing(self.draft_path(name)):
            self.draft_path(name).unlink(missing_ok=True)

    def newest_draft(self) -> Version | None:
        """Load the newest draft that can be used with this source. Drafts that cannot are left where they are."""
        paths = self.path.parent.glob(f".{glob.escape(self.path.stem)}.draft-*.toml")
        for path in sorted(paths, key=lambda each: each.stat().st_mtime_ns, reverse=True):
            with suppress(HdrtvError, OSError):
                name = re.search(f"({DRAFT_NAME}).toml$", path.name)
                head = re.match(_DRAFT_HEAD.format("([0-9a-f]*)").encode(), path.read_bytes())
                if name and head:
                    return self._version(path, head[1].decode(), name[1])
        return None

    def _version(self, path: Path, revision: str, name: str = "") -> Version:
        written = read_trims(path)
        with naming(path):
            timeline = make_timeline(written, path.parent, self._options, self._info)
        trims = [TrimEntry.checked(each, str).given() for each in written]
        self.looks += sorted({each["look"] for each in trims if each.get("look")} - set(self.looks))
        return Version(trims, [(float(trim.start), float(trim.end)) for trim in timeline.trims], revision, name)

    def _revision(self) -> str:
        with suppress(FileNotFoundError):
            return hashlib.sha256(self.path.read_bytes()).hexdigest()
        return ""
