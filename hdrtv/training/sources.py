"""Finding the pictures in a user's training data, and holding some of them out."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from hdrtv.errors import InputError
from hdrtv.files.csvfile import read_table
from hdrtv.media.pictures import is_exr, read_exr
from hdrtv.media.read.sequence import visible_entries
from hdrtv.qc.material import Shot, is_material, paired_shots, read_sdr_picture, read_stored_codes, shots_of

FRAMES_PER_VIDEO = 200
_TEST_FOLDER = re.compile(r"(test|val).*")


@dataclass(frozen=True)
class Source:
    """One picture or frame to train on, and the kind of data that it is.

    The shot's `hdr` is scene light around 0.18 for the kind `scene`, and nits for `display` and `pairs`.
    For `ntire` it is as that challenge stores it: gamma-coded, with 1 at the white of the 8-bit picture.
    """

    shot: Shot
    kind: str
    for_testing: bool = False


def find_sources(data: Path, sdr: Path | None = None) -> list[Source]:
    if sdr:
        return [Source(shot, "pairs") for shot in paired_shots(sdr, data, FRAMES_PER_VIDEO)]
    if not data.is_dir():
        return [Source(shot, "display") for shot in shots_of(data, None, FRAMES_PER_VIDEO)]
    folders = [data, *_folders(data)]
    sources = (
        [source for folder in folders[1:] for source in _exr_folder(folder)]
        + [source for folder in folders for source in _paired_folders(folder)]
        + [source for folder in folders for source in _ntire_folder(folder, folder != data)]
    ) or [
        Source(shot, "display")
        for path in filter(is_material, visible_entries(data))
        for shot in shots_of(path, None, FRAMES_PER_VIDEO)
    ]
    if not sources:
        raise InputError(f"{data} has no HDR pictures or videos, nor any of the folders that docs/training.md lists")
    groups = _groups(data / "manifest.csv")
    return [
        replace(each, shot=replace(each.shot, group=groups.get(each.shot.name, each.shot.group))) for each in sources
    ]


def split(sources: list[Source], held_out: Collection[str]) -> tuple[list[Source], list[Source]]:
    """Divide sources into those to train on and those to score on.

    The second are a test folder, the groups of the names given, or else every tenth group.
    """
    groups = {each.shot.group for each in sources if each.shot.name in held_out or each.shot.group in held_out}
    if held_out and not groups and not any(each.for_testing for each in sources):
        groups = set(sorted({each.shot.group for each in sources})[4::10])
    held = [each.for_testing or each.shot.group in groups for each in sources]
    first, second = ([each for each, out in zip(sources, held, strict=True) if out == side] for side in (False, True))
    return first, second


def _folders(parent: Path) -> list[Path]:
    return [entry for entry in visible_entries(parent) if entry.is_dir()]


def _exr_folder(folder: Path) -> list[Source]:
    kind = folder.name.lower()
    if kind not in ("scene", "display", "pairs"):
        return []
    sources = []
    for path in filter(is_exr, visible_entries(folder)):
        sdr = path.with_suffix(".png") if kind == "pairs" else None
        if sdr and not sdr.is_file():
            raise InputError(f"{sdr}, the SDR half of a pair, is missing")
        sources.append(
            Source(
                Shot(path.stem, path.stem, partial(_linear, path), partial(read_sdr_picture, sdr) if sdr else None),
                kind,
            )
        )
    return sources


def _linear(path: Path) -> np.ndarray:
    return read_exr(path, 1.0).clip(0, None)


def _paired_folders(parent: Path) -> list[Source]:
    """Find pairs in sdr/ beside hdr/, or in HDRTV1K's train_sdr/ beside train_hdr/ and test_sdr/ beside test_hdr/."""
    folders = {folder.name.lower(): folder for folder in _folders(parent)}
    sources = []
    for name, folder in folders.items():
        if name == "sdr" or name.endswith("_sdr"):
            prefix = name.removesuffix("sdr")
            if prefix + "hdr" not in folders:
                raise InputError(f"{folder} has no {prefix}hdr folder beside it")
            for shot in paired_shots(folder, folders[prefix + "hdr"], FRAMES_PER_VIDEO):
                # Both halves of HDRTV1K number their pictures from 1.
                named = replace(shot, name=prefix + shot.name, group=prefix + shot.group)
                sources.append(Source(named, "pairs", bool(_TEST_FOLDER.fullmatch(prefix))))
    return sources


def _ntire_folder(folder: Path, may_be_test: bool) -> list[Source]:
    sources = []
    for_testing = may_be_test and bool(_TEST_FOLDER.fullmatch(folder.name.lower()))
    for truth in (entry for entry in visible_entries(folder) if entry.name.endswith("_gt.png")):
        number = truth.name.removesuffix("_gt.png")
        medium = folder / f"{number}_medium.png"
        ratio = folder / f"{number}_alignratio.npy"
        if missing := next((path for path in (medium, ratio) if not path.is_file()), None):
            raise InputError(f"{missing} is missing; {truth.name} needs it")
        name = f"{folder.name}/{number}" if may_be_test else number
        shot = Shot(name, name, partial(_aligned, truth, ratio), partial(read_sdr_picture, medium))
        sources.append(Source(shot, "ntire", for_testing))
    return sources


def _aligned(truth: Path, ratio_path: Path) -> np.ndarray:
    try:
        ratio = float(np.load(ratio_path).item())
    except (OSError, ValueError, TypeError, EOFError, AttributeError) as error:
        raise InputError(f"{ratio_path} does not hold one number") from error
    if not 0 < ratio < np.inf:
        raise InputError(f"{ratio_path} holds {ratio}, which is no alignment ratio")
    codes, bits = read_stored_codes(truth)
    return codes * ((2**bits - 1) / ratio)


def _groups(manifest: Path) -> dict[str, str]:
    """Read each picture's group, by the picture's name, from a manifest if there is one."""
    if not manifest.is_file():
        return {}
    table = read_table(manifest, ("file", "group"))
    return {PureWindowsPath(row["file"]).stem: row["group"] for row in table.rows if row["group"]}
