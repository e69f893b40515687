"""What training needs beside HDR pictures: fonts to draw with, SDR pictures to draw on, and measured down-mappings."""

import tempfile
import zipfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PyOpenColorIO as ocio
from PIL import Image

from hdrtv.errors import InputError
from hdrtv.media.container import is_picture, is_video
from hdrtv.media.read.sequence import visible_entries
from hdrtv.notices import log
from hdrtv.qc.material import read_sdr_picture, sdr_frame_pairs
from hdrtv.training.fonts import Fonts
from hdrtv.training.graders import read_cube
from hdrtv.training.recipe import Recipe

FOOTAGE_PIXELS = 240_000_000  # The most that is kept in memory, for all the videos together.
FRAMES_APART = 3  # About as far as the region network's two frames are in a conversion.
MAX_PHOTO_SIDE = 1280  # A larger photograph is reduced to this.
PHOTOS_IN_MEMORY = 400
PHOTOS_FOR_EACH_HELD_OUT = 12
MAX_CUBE_BYTES = 256 << 20


class Assets(NamedTuple):
    """The fonts, SDR footage, SDR photographs and down-mapping LUTs that examples are made with."""

    fonts: Fonts
    footage: list[list[tuple[np.ndarray, np.ndarray]]]  # For each video, pairs of an earlier and a later frame.
    photos: list[Callable[[], np.ndarray]]  # Each gives 8-bit R'G'B' (H, W, 3).
    cubes: list[ocio.CPUProcessor]

    def split(self) -> tuple["Assets", "Assets"]:
        """Divide the photographs, and give the assets to train on and the assets to score on."""
        held_out = self.photos[PHOTOS_FOR_EACH_HELD_OUT - 1 :: PHOTOS_FOR_EACH_HELD_OUT]
        trained_on = [each for number, each in enumerate(self.photos, 1) if number % PHOTOS_FOR_EACH_HELD_OUT]
        return self._replace(photos=trained_on), self._replace(photos=held_out)


def find_assets(data: Path, recipe: Recipe) -> Assets:
    """Take the videos in DATA/footage, the pictures in DATA/photos, and the .cube files in DATA, zipped or not."""
    entries = visible_entries(data) if data.is_dir() else []

    def files_in(name: str) -> list[Path]:
        folders = (entry for entry in entries if entry.name.lower() == name and entry.is_dir())
        return [path for folder in folders for path in visible_entries(folder)] if recipe.trains_regions else []

    videos = list(filter(is_video, files_in("footage")))
    footage = [sdr_frame_pairs(path, FRAMES_APART, FOOTAGE_PIXELS // len(videos)) for path in videos]
    read = lru_cache(PHOTOS_IN_MEMORY)(_read_photo)
    photos: list[Callable[[], np.ndarray]] = [partial(read, path) for path in filter(is_picture, files_in("photos"))]
    fonts = Fonts(recipe.fonts if recipe.trains_regions or recipe.task == "kunet" else ())
    if recipe.trains_regions and not fonts.files:
        log.warning("none of the recipe's fonts is installed, so all text is drawn in one; see docs/training.md")
    cubes = [cube for path in entries if recipe.mix.get("cube") for cube in _cubes_in(path)]
    return Assets(fonts, list(filter(None, footage)), photos, cubes)


def _read_photo(path: Path) -> np.ndarray:
    image = Image.fromarray((255 * read_sdr_picture(path) + 0.5).astype(np.uint8))
    image.thumbnail((MAX_PHOTO_SIDE, MAX_PHOTO_SIDE))
    return np.asarray(image)


def _cubes_in(path: Path) -> list[ocio.CPUProcessor]:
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
