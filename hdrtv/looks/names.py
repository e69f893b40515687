"""The looks that `--look` can name. This module loads nothing heavy."""

from os import PathLike, fspath
from pathlib import Path

NO_LOOK = "none"
BUNDLED_LOOKS = {
    "youtube": "SDR that YouTube made from an HDR10 upload, as in the HDRTV1K set.",
    "aces1": "A grade that was rendered by the ACES 1 output transform to Rec.709.",
    "aces2": "A grade that was rendered by the ACES 2 output transform to Rec.709.",
    "bt2446a": "A down-conversion of 1,000-nit HDR by ITU-R BT.2446 method A, which suits graded programmes.",
    "bt2446c": "A down-conversion by ITU-R BT.2446 method C, which suits live television.",
    "bt2390": "HDR that a player or a transcoder tone-mapped with the curve of ITU-R BT.2390, to a white of 203 nits.",
    "broadcast": "SDR that must come back as it went in, through the down-mapping of --transfer sdr.",
}


def bundled_path(name: str) -> Path:
    return Path(__file__).parent / "bundled" / f"{name}.look"


def is_look_name(name: str | PathLike[str], folder: Path = Path()) -> bool:
    """Tell whether `name` stands for a bundled look, or for no look. A file of that name in `folder` comes first."""
    return fspath(name).lower() in (*BUNDLED_LOOKS, NO_LOOK) and not (folder / name).is_file()


def look_path(name: str | PathLike[str] | None) -> Path | None:
    if not (name and is_look_name(name)):
        return Path(name) if name else None
    return None if fspath(name).lower() == NO_LOOK else bundled_path(fspath(name).lower())
