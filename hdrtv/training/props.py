"""What training needs beside HDR pictures: fonts to draw with, SDR footage to draw on, and measured down-mappings."""

import tempfile
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PyOpenColorIO as ocio

from hdrtv.errors import InputError
from hdrtv.measure.material import sdr_frame_pairs
from hdrtv.media.container import is_video
from hdrtv.media.read.sequence import visible_entries
from hdrtv.models.highlights import CHANGE_FRAMES
from hdrtv.notices import log
from hdrtv.training.fonts import Fonts
from hdrtv.training.graders import read_cube
from hdrtv.training.recipe import Recipe

FOOTAGE_PIXELS = 240_000_000  # In memory, of all the videos together.
MAX_CUBE_BYTES = 256 << 20


class Props(NamedTuple):
    fonts: Fonts
    footage: list[list[tuple[np.ndarray, np.ndarray]]]  # For each video, pairs of an earlier and a later frame.
    cubes: list[Any]


def find_props(data: Path, recipe: Recipe) -> Props:
    """Take the videos in DATA/footage, and the .cube files in DATA, which may be zipped."""
    entries = visible_entries(data) if data.is_dir() else []
    finds_graphics = recipe.task == "kunet-fast" and recipe.kunet_width > 0
    folders = [entry for entry in entries if finds_graphics and entry.name.lower() == "footage" and entry.is_dir()]
    videos = [path for folder in folders for path in filter(is_video, visible_entries(folder))]
    footage = [sdr_frame_pairs(path, CHANGE_FRAMES, FOOTAGE_PIXELS // len(videos)) for path in videos]
    fonts = Fonts(recipe.fonts if finds_graphics or recipe.task == "kunet" else ())
    if finds_graphics and not fonts.files:
        log.warning("none of the recipe's fonts is installed, so all text is drawn in one; see docs/training.md")
    cubes = [cube for path in entries if recipe.mix.get("cube") for cube in _cubes_in(path)]
    return Props(fonts, list(filter(None, footage)), cubes)


def _cubes_in(path: Path) -> list[Any]:
    try:
        if path.suffix.lower() != ".zip":
            return [read_cube(path)] if path.suffix.lower() == ".cube" else []
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            members = [each for each in archive.infolist() if each.filename.lower().endswith(".cube")]
            if sum(member.file_size for member in members) > MAX_CUBE_BYTES:
                raise InputError(f"{path} unpacks to more than {MAX_CUBE_BYTES >> 20} MiB, the limit for cubes")
            return [read_cube(Path(archive.extract(member, folder))) for member in members]
    except (OSError, zipfile.BadZipFile, ocio.Exception) as error:
        raise InputError(f"{path} is damaged, or holds a .cube that cannot be read") from error
