"""Reading camera pictures for de-rendering: their stored codes, their RAW values and their shutter times."""

import re
import warnings
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import ExifTags, Image, ImageOps

from hdrtv.color.channels import top_of
from hdrtv.engines.availability import require
from hdrtv.errors import InputError, SettingError
from hdrtv.files.csvfile import read_table
from hdrtv.media.container import MAX_PIXELS, is_picture
from hdrtv.media.pictures import is_exr, read_exr
from hdrtv.media.read.sequence import visible_entries
from hdrtv.qc.material import read_stored_codes

MAX_PICTURES = 256
SATURATED = 0.98
RAW_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw", ".3fr", ".iiq"}
)


def is_jpeg(path: Path) -> bool:
    return path.suffix.lower() in (".jpg", ".jpeg")


def read_codes(path: Path) -> np.ndarray:
    """Read a picture as upright R'G'B' (H, W, 3) in uint8 or uint16, whatever the file's colour tags say."""
    if not is_jpeg(path):
        if not is_picture(path):
            raise InputError(f"{path} is not a JPEG, PNG, TIFF or other picture of codes")
        return np.round(65535 * read_stored_codes(path)[0]).astype(np.uint16)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["JPEG"]) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise InputError(f"{path} is larger than 8192x8192, the limit for a picture")
            ImageOps.exif_transpose(picture, in_place=True)
            return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or 'it is no whole JPEG'}") from error


def as_unit(codes: np.ndarray) -> np.ndarray:
    return codes / np.float32(np.iinfo(codes.dtype).max)


def require_one_size(path: Path, shape: tuple[int, ...], first: Path, first_shape: tuple[int, ...]) -> None:
    if shape[:2] != first_shape[:2]:
        sizes = [f"{each[1]}x{each[0]}" for each in (shape, first_shape)]
        raise InputError(f"{path} is {sizes[0]}, but {first} is {sizes[1]}; they must have one size")


def read_raw(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Read linear camera RGB (H, W, 3) with no white balance, and a mask (H, W) of where the sensor was saturated."""
    if is_exr(path):
        linear = read_exr(path, 1.0)
        return linear, np.zeros(linear.shape[:2], bool)
    linear = as_unit(read_codes(path) if is_picture(path) else _developed(path))
    return linear, top_of(linear) >= SATURATED


def _developed(path: Path) -> np.ndarray:
    require(f"reading {path}", "raw", "rawpy")
    import rawpy

    plain = {"gamma": (1, 1), "no_auto_bright": True, "user_wb": [1, 1, 1, 1], "adjust_maximum_thr": 0}
    try:
        with path.open("rb") as file, rawpy.imread(file) as raw:
            return raw.postprocess(half_size=True, output_bps=16, output_color=rawpy.ColorSpace.raw, **plain)[..., :3]
    except (OSError, rawpy.LibRawError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or 'it is no whole RAW'}") from error


def pictures_in(folder: Path) -> list[Path]:
    """List a folder's pictures in the order that a file manager shows them, with 9 before 10."""

    def order(path: Path) -> list[str]:
        return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name.lower())]

    return sorted(filter(is_picture, visible_entries(folder)), key=order)


def listed_pictures(table: Path, names: Sequence[str], folder: Path) -> list[Path]:
    """Find the files that a table's `file` column names, in any letter case and with either slash."""
    if len(names) > MAX_PICTURES:
        raise InputError(f"{table} lists more than {MAX_PICTURES} pictures, which is the limit")
    paths = []
    for name in names:
        path = folder.joinpath(*PureWindowsPath(name).parts) if not Path(name).is_absolute() else Path(name)
        alike = (each for each in visible_entries(path.parent) if each.name.lower() == path.name.lower())
        if (found := path if path.is_file() else next(alike, None)) is None or found in paths:
            raise InputError(f"{table} names {name!r}" + (" twice" if found else f", which is not in {folder}"))
        paths.append(found)
    return paths


def exposures(folder: Path, times: str | Sequence[float] | None) -> dict[Path, float]:
    """Give each picture of a stack its seconds: from a list, a CSV file, the folder's times.csv, or else EXIF."""
    pictures = pictures_in(folder)
    if not 2 <= len(pictures) <= MAX_PICTURES:
        raise InputError(f"{folder} has {len(pictures)} pictures; a stack needs 2 to {MAX_PICTURES}")
    times = times or next((str(each) for each in visible_entries(folder) if each.name.lower() == "times.csv"), None)
    if times is None:
        exposed = [_exif_exposure(path) for path in pictures]
        return {path: time * gain / exposed[0][1] for path, (time, gain) in zip(pictures, exposed, strict=True)}
    if isinstance(times, str) and times.lower().endswith((".csv", ".tsv", ".txt")):
        table = read_table(Path(times), ("file", "seconds"))
        listed = listed_pictures(table.path, [row["file"] for row in table.rows], folder)
        if missing := [path for path in pictures if path not in listed]:
            raise InputError(f"{times} has no shutter time for {missing[0].name}")
        for line, row in zip(table.lines, table.rows, strict=True):
            if not _seconds(row["seconds"]):
                raise InputError(f"{times}, line {line}: seconds is {row['seconds']!r}, not a time such as 0.5 or 1/60")
        return {path: _seconds(row["seconds"]) for path, row in zip(listed, table.rows, strict=True)}
    typed = (
        re.split(r",?[;\s]+" if re.search(r"[;\s]", times.strip()) else ",", times.strip())
        if isinstance(times, str)
        else times
    )
    seconds = [_seconds(str(each)) for each in typed]
    if len(seconds) != len(pictures) or not all(seconds):
        raise SettingError(
            f"--times needs {len(pictures)} times above zero, one for each picture in {folder}, not {times}"
        )
    return dict(zip(pictures, seconds, strict=True))


def _seconds(text: str) -> float:
    """Read a shutter time such as 0.5 or 1/60. It gives 0 for anything else."""
    found = re.fullmatch(
        r'([0-9]*\.?[0-9]+(?:e[-+]?[0-9]{1,2})?)\s*(?:/\s*([0-9.]+))?\s*(?:s|sec|")?', text.lower().replace(",", ".")
    )
    try:
        seconds = float(Fraction(found[1]) / Fraction(found[2] or 1)) if found else 0.0
    except (ValueError, ZeroDivisionError, OverflowError):
        return 0.0
    return seconds if 1e-9 <= seconds <= 1e6 else 0.0


def _exif_exposure(path: Path) -> tuple[float, float]:
    """Read from EXIF the shutter time in seconds, and the gain of ISO and aperture."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as picture:
            tags = dict(picture.getexif()) | picture.getexif().get_ifd(ExifTags.IFD.Exif)
        seconds = float(tags[ExifTags.Base.ExposureTime])
        iso, stop = (
            float(np.ravel(tags.get(tag) or 1)[0]) for tag in (ExifTags.Base.ISOSpeedRatings, ExifTags.Base.FNumber)
        )
        if not (seconds > 0 and iso > 0 and stop > 0):
            raise ValueError(seconds)
    except (OSError, KeyError, ValueError, TypeError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} has no shutter time in its EXIF; pass --times") from error
    return seconds, iso / stop**2
