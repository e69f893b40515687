"""The trims file that the page edits."""

import hashlib
import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from hdrtv.errors import OutputError, SettingError
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import write_whole
from hdrtv.files.tomlfile import naming
from hdrtv.media.read.info import VideoInfo
from hdrtv.models.look_names import BUNDLED_LOOKS, NO_LOOK
from hdrtv.options import FileOptions, ReviewOptions
from hdrtv.schema import as_flag
from hdrtv.trims.file import TrimEntry, Written, read_trims, trims_text
from hdrtv.trims.timeline import Timeline, make_timeline


class Document:
    def __init__(self, options: ReviewOptions, info: VideoInfo) -> None:
        self._options, self._info = options, info
        self.path = Path(options.trims or f"{info.path.stem.replace('%', '')}.trims.toml")
        if self.path.suffix.lower() != ".toml":
            raise SettingError(f"--trims must end in .toml, unlike {self.path}")
        spare_inputs([self.path], [info.path, options.edl, options.model, options.look])
        # The page may name no file but those that the user has named.
        self.looks = [NO_LOOK, *BUNDLED_LOOKS]
        self.load()

    def load(self) -> dict[str, Any]:
        """The trims as they are on disk, each with its times in seconds, and the revision to save them over."""
        revision, written = self._revision(), read_trims(self.path) if self.path.exists() else []
        with naming(self.path):
            timeline = make_timeline(written, self.path.parent, self._options, self._info)
        trims = [TrimEntry.checked(each, str).given() for each in written]
        self.looks += sorted({each["look"] for each in trims if each.get("look")} - set(self.looks))
        for own, trim in zip(trims, timeline.trims, strict=True):
            own |= {"protect": list(map(list, trim.protect))} if trim.protect else {}
        spans = [[float(trim.start), float(trim.end)] for trim in timeline.trims]
        return {"trims": trims, "spans": spans, "revision": revision}

    def timeline(self, trims: Any) -> Timeline:
        if not (isinstance(trims, list) and all(isinstance(each, dict) for each in trims)):
            raise SettingError("the trims must be a list of tables")
        if unknown := [each["look"] for each in trims if each.get("look", NO_LOOK) not in self.looks]:
            raise SettingError(f"the page cannot bring in the look {unknown[0]!r}; name it in {self.path}")
        return make_timeline(trims, self.path.parent, self._options, self._info)

    def save(self, trims: list[Written], revision: str) -> str:
        """Replace the file in one step, unless someone else has changed it. Gives the new revision."""
        self.timeline(trims)
        if revision != self._revision():
            raise OutputError(f"{self.path} was changed outside this page, so it was not saved; reload to see it")
        content = trims_text(trims).encode(errors="replace")
        if revision and (old := self.path.read_bytes()) != trims_text(read_trims(self.path)).encode() and b"#" in old:
            # Comments cannot be kept in place, so the file that has them is.
            spares = (self.path.with_name(f"{self.path.name}.{number}.bak") for number in range(1, 10**6))
            write_whole(next(each for each in spares if not os.path.lexists(each)), old, overwrite=False)
        write_whole(self.path, content, overwrite=True)
        return self._revision()

    def command(self) -> str:
        """The command that converts with these trims, for this system's shell."""
        source, words = os.fspath(self._info.path), []
        for name, value in self._options.given().items():
            if name in FileOptions.model_fields and name != "trims" and value is not False:
                words.append(as_flag(name) if value is True else f"{as_flag(name)}={value}")
        paths = [source, f"{self._info.path.stem.replace('%', '')}_hdr10.mkv", os.fspath(self.path)]
        source, output, trims = (f".{os.sep}{each}" if each.startswith("-") else each for each in paths)
        whole = ["hdrtv", "convert", source, output, "--trims", trims, *words]
        return subprocess.list2cmdline(whole) if os.name == "nt" else shlex.join(whole)

    def _revision(self) -> str:
        with suppress(FileNotFoundError):
            return hashlib.sha256(self.path.read_bytes()).hexdigest()
        return ""
