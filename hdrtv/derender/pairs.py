"""Colour pairs, which a camera is calibrated from: out of a table, or out of registered pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hdrtv.errors import InputError
from hdrtv.files.csvfile import read_table

MIN_PAIRS = 50
BLOCKS_ALONG = 160  # The most blocks along the longer side of a picture.
_CODES = ("r", "g", "b")
_RAW = ("raw_r", "raw_g", "raw_b")
_MAX_BLOCK_DEVIATION = 10 / 255
_CLIPPED_APART = 0.15
_MAX_RATIO_SPREAD = 0.05


@dataclass(frozen=True)
class Pairs:
    """Rendered colours `codes` (N, 3) in 0..1, and linear `raw` colours. `labels` are further columns, by name."""

    codes: np.ndarray
    raw: np.ndarray
    labels: dict[str, np.ndarray] = field(default_factory=dict)


def gp_inputs(codes: np.ndarray) -> np.ndarray:
    """Move clipped codes away from the others. Any brighter scene gives those, so they say little of the rest."""
    return codes + _CLIPPED_APART * ((255 * codes - 253.5) / 1.5).clip(0)


def read_pairs(path: Path) -> Pairs:
    table = read_table(path, (*_CODES, *_RAW))
    codes, raw = (np.array([table.numbers(name) for name in names]).T for names in (_CODES, _RAW))
    for line, colour in zip(table.lines, codes.tolist(), strict=True):
        if not 0 <= min(colour) <= max(colour) <= 255:
            raise InputError(f"{path}, line {line}: r, g and b must be codes from 0 to 255")
    if len(codes) and codes.max() <= 1:
        raise InputError(f"{path}: r, g and b must be codes from 0 to 255, but none is above 1")
    others = (name for name in table.columns if name not in (*_CODES, *_RAW))
    return Pairs(codes / 255, raw, {name: np.array([row[name] for row in table.rows]) for name in others})


@dataclass(frozen=True)
class Blocks:
    """One RAW and JPEG exposure, as means (rows, columns, 3) and masks (rows, columns) over a common grid."""

    name: str
    scene: str
    codes: np.ndarray
    raw: np.ndarray
    flat: np.ndarray
    saturated: np.ndarray


def to_blocks(name: str, scene: str, codes: np.ndarray, raw: np.ndarray, saturated: np.ndarray) -> Blocks:
    """Average a picture and its RAW over a common grid, which hides noise and demosaicking.

    Both are (H, W, 3) and must show the same frame, at any sizes.
    """
    aspects = [each.shape[1] / each.shape[0] for each in (codes, raw)]
    if abs(aspects[0] / aspects[1] - 1) > 0.02:
        sizes = [f"{each.shape[1]}x{each.shape[0]}" for each in (codes, raw)]
        raise InputError(f"{name} is {sizes[0]}, but its RAW is {sizes[1]}; register them to the same frame")
    side = max(4, max(min(codes.shape[0], raw.shape[0]), min(codes.shape[1], raw.shape[1])) / BLOCKS_ALONG)
    shape = tuple(
        max(1, int(min(one, other) / side)) for one, other in zip(codes.shape[:2], raw.shape[:2], strict=True)
    )
    means = _block_means(codes, shape)
    linear = _block_means(raw, shape)
    deviation = np.sqrt((_block_means(codes * codes, shape) - means**2).clip(0).max(-1))
    blocks = Blocks(name, scene, means, linear, deviation < _MAX_BLOCK_DEVIATION, _block_means(saturated, shape) > 0)
    rendered = means.mean(-1)
    sensed = linear.mean(-1).clip(0) ** (1 / 2.2)
    if rendered.std() > 0.05 and np.corrcoef(rendered.ravel(), sensed.ravel() + 1e-12)[0, 1] < 0.8:
        raise InputError(f"{name} and its RAW do not show the same picture; register them first")
    return blocks


def _block_means(picture: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    for axis, cells in enumerate(shape):
        starts = np.arange(cells) * picture.shape[axis] // cells
        counts = np.diff(starts, append=picture.shape[axis]).reshape(-1, *[1] * (picture.ndim - 1 - axis))
        picture = np.add.reduceat(picture, starts, axis, dtype=np.float32) / counts
    return picture


def pairs_from_blocks(exposures: Sequence[Blocks]) -> Pairs:
    """Take a colour pair from each flat block.

    A saturated RAW value is extrapolated from a shorter exposure of its scene (section 4), or else left out.
    """
    parts = []
    for blocks in exposures:
        raw = blocks.raw.copy()
        lost = blocks.saturated.copy()
        same_scene = (each for each in exposures if each.scene == blocks.scene and each.raw.shape == raw.shape)
        for other in sorted(same_scene, key=lambda each: -each.raw.mean()):
            mended = lost & ~other.saturated
            if mended.any() and (ratio := _exposure_ratio(raw, ~lost, other)) > 1:
                raw[mended] = ratio * other.raw[mended]
                lost[mended] = False
        rows, columns = np.nonzero(blocks.flat & ~lost)
        names = {"picture": blocks.name, "scene": blocks.scene}
        labels = {key: np.full(len(rows), name) for key, name in names.items()} | {"row": rows, "col": columns}
        parts.append(Pairs(blocks.codes[rows, columns], raw[rows, columns], labels))
    labels = {key: np.concatenate([each.labels[key] for each in parts]) for key in parts[0].labels}
    return Pairs(np.concatenate([each.codes for each in parts]), np.concatenate([each.raw for each in parts]), labels)


def _exposure_ratio(raw: np.ndarray, known: np.ndarray, other: Blocks) -> float:
    """Measure how many times brighter `raw` is than `other`, since marked shutter times are only nominal.

    The result is 0 unless the two differ by one factor throughout.
    """
    usable = known & ~other.saturated & (other.raw.min(-1) > 0.005)
    if usable.sum() < 20:
        return 0.0
    ratios = raw[usable] / other.raw[usable]
    ratio = float(np.median(ratios))
    return ratio if np.median(np.abs(ratios - ratio)) < _MAX_RATIO_SPREAD * ratio else 0.0
