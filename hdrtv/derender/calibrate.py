"""`hdrtv.calibrate`: colour pairs to a camera file."""

from pathlib import Path
from typing import Any

from hdrtv.derender.camera import calibrated
from hdrtv.derender.pairs import MIN_PAIRS, Blocks, Pairs, pairs_from_blocks, read_pairs, to_blocks
from hdrtv.derender.photographs import RAW_SUFFIXES, as_unit, is_jpeg, pictures_in, read_codes, read_raw
from hdrtv.derender.scoring import folds_of, held_out_scores
from hdrtv.errors import InputError, SettingError
from hdrtv.files.csvfile import column_name
from hdrtv.files.inputs import spare_inputs, with_members
from hdrtv.files.staging import Name, staged_file
from hdrtv.media.container import is_picture
from hdrtv.media.pictures import is_exr
from hdrtv.media.read.sequence import visible_entries
from hdrtv.threads import usable_cores

RESULT_VERSION = 1


def calibrate(
    pairs: Name, camera: Name, *, raw: Name | None = None, hold_out: str | None = None, overwrite: bool = False
) -> dict[str, Any]:
    """Fit a camera to a CSV file of pairs, or to a folder of JPEG and RAW pictures, and give its held-out scores.

    `raw` is a folder of the RAW pictures, if they are apart, as those of a second camera are.
    """
    source = Path(pairs)
    if raw and not source.is_dir():
        raise SettingError(f"--raw goes with a folder of pictures, and {source} is none")
    spare_inputs([camera], with_members(source, raw))
    with staged_file(Path(camera), overwrite) as staged:
        found = pairs_from_pictures(source, Path(raw) if raw else None) if source.is_dir() else read_pairs(source)
        if (count := len(found.codes)) < MIN_PAIRS:
            raise InputError(f"{source} gives only {count} colour pairs; a calibration needs at least {MIN_PAIRS}")
        if not (found.codes.std(0).min() > 0 and found.raw.std(0).min() > 0 and abs(found.raw).max() < 1e15):
            raise InputError(f"{source} has a channel that never varies, or RAW values that are absurdly large")
        folds = folds_of(found, hold_out and column_name(hold_out))
        scores: dict[str, object] = {"version": RESULT_VERSION, "pairs": count, "hold_out": hold_out}
        scores |= held_out_scores(found, folds, usable_cores())
        with staged.open("wb") as file:
            calibrated(found, scores, usable_cores()).write(file)
    return scores


def pairs_from_pictures(folder: Path, raw_folder: Path | None) -> Pairs:
    """Take colour pairs from JPEGs and their RAWs. Each subfolder is one scene under one light."""
    exposures: list[Blocks] = []
    for scene in (folder, *(each for each in visible_entries(folder) if each.is_dir() and each != raw_folder)):
        if not (pictures := [path for path in pictures_in(scene) if raw_folder or is_jpeg(path)]):
            continue
        raw_scene = raw_folder / scene.relative_to(folder) if raw_folder else scene
        linear = [
            each for each in visible_entries(raw_scene) if is_exr(each) or (is_picture(each) and not is_jpeg(each))
        ]
        sensed = [each for each in visible_entries(raw_scene) if each.suffix.lower() in RAW_SUFFIXES]
        raws = {path.stem.lower(): path for path in (*linear, *sensed)}
        for path in pictures:
            if path.stem.lower() not in raws:
                raise InputError(f"{path} has no RAW of the same name in {raw_scene}")
            exposures.append(
                to_blocks(str(path), scene.name, as_unit(read_codes(path)), *read_raw(raws[path.stem.lower()]))
            )
    if not exposures:
        raise InputError(f"{folder} has no JPEG pictures in it")
    return pairs_from_blocks(exposures)
