"""The titles of an audit or a comparison: files that were named, or those of one name in several folders."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hdrtv.errors import InputError, SettingError
from hdrtv.media.container import is_video
from hdrtv.media.read.sequence import files_by_name, require_same_names
from hdrtv.qc.material import is_material


class Title(NamedTuple):
    name: str
    reference: Path
    converted: Sequence[Path]
    source: Path | None
    is_in_a_folder: bool = False
    lack: InputError | None = None  # It is set if a folder has no file of this name.

    @property
    def label_prefix(self) -> str:
        """What tells this title's frames from those of its folder's others. A picture's label is its name already."""
        return f"{self.name} " if self.is_in_a_folder and is_video(self.reference) else ""


def titles_of(reference: Path, converted: Sequence[Path], source: Path | None, offset: int | None) -> list[Title]:
    paths = [reference, *converted, *filter(None, [source])]
    if not any(path.is_dir() for path in paths):
        return [Title(reference.name, reference, converted, source)]
    listings = [files_by_name(folder, is_material) for folder in paths]
    if not any(is_video(path) for listing in listings for path in listing.values()):
        require_same_names(paths, listings)  # Pictures are one set, whose score means nothing with some missing.
        if offset:
            raise SettingError("--offset is for videos; folders of pictures are paired by name")
    titles = []
    for key in sorted(set().union(*listings)):
        known = next(listing[key] for listing in listings if key in listing)
        files = [listing.get(key, known) for listing in listings]
        lacking = next((folder for folder, listing in zip(paths, listings, strict=True) if key not in listing), None)
        lack = InputError(f"{lacking} has no file named {known.stem}") if lacking else None
        own_source = files[-1] if source else None
        titles.append(Title(known.name, files[0], files[1 : len(converted) + 1], own_source, True, lack))
    return titles
