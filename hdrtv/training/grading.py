"""One training picture: a crop of a source, graded into SDR and HDR, and damaged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.gamut import luminance
from hdrtv.color.spec import ColorSpec
from hdrtv.models import itu
from hdrtv.models.highlights import NOMINAL_PEAK_NITS
from hdrtv.training import damage, graders, graphics, lighting
from hdrtv.training.assets import Assets
from hdrtv.training.recipe import Recipe
from hdrtv.training.sources import Source

MIN_SIDE = 64

# The kinds of source that each entry of a recipe's mix can start from. A card needs none.
SOURCE_KINDS = {
    **dict.fromkeys(("aces1", "aces2", "filmic"), ("scene",)),
    "pair": ("pairs",),
    **dict.fromkeys((*graders.DOWN_MAPPINGS, "cube"), ("scene", "display", "pairs")),
}


class Graded(NamedTuple):
    """One training picture in its three versions, each of shape (H, W, 3)."""

    sdr: np.ndarray  # BT.709 R'G'B', as it arrives.
    clean: np.ndarray  # The same, before it was rounded, subsampled and coded.
    nits: np.ndarray  # Linear BT.2020, with mid-tones at the direct mapping's level.


class LoadedSource(NamedTuple):
    kind: str
    sdr: np.ndarray | None
    hdr: np.ndarray


def usable_mix(mix: dict[str, float], sources: Sequence[Source], assets: Assets) -> dict[str, float]:
    """Keep the entries of a mix that these sources can supply, and scale their shares to add up to 1."""
    kinds = {source.kind for source in sources} - {"ntire"}
    shares = {
        name: share
        for name, share in mix.items()
        if share and kinds & set(SOURCE_KINDS.get(name, kinds)) and (name != "cube" or assets.cubes)
    }
    return {name: share / sum(shares.values()) for name, share in shares.items()}


def graded(
    grader: str, source: LoadedSource | None, recipe: Recipe, assets: Assets, rng: np.random.Generator
) -> Graded:
    clean, nits = undamaged(grader, source, assets, rng)
    return Graded(damage.delivered(clean, recipe.coded, rng), clean, nits)


def undamaged(
    grader: str, source: LoadedSource | None, assets: Assets, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Make the `clean` and `nits` pictures of a `Graded`. With no source, they show a card of drawn graphics."""
    if source:
        return _photograph(grader, source, assets, rng)
    card = graphics.drawn_on(graphics.backdrop(216, 384, rng), assets.fonts, rng)
    return card, _direct(card)


def _photograph(
    grader: str, source: LoadedSource, assets: Assets, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    sdr, nits = graded_by(grader, source, assets, rng)
    if rng.random() < 0.3:
        sdr = damage.grainy(sdr, rng)
    if rng.random() < 0.1:
        bar = round(len(sdr) * rng.uniform(0.05, 0.15))
        sdr, nits = (np.pad(picture, ((bar, bar), (0, 0), (0, 0))) for picture in (sdr, nits))
    return sdr.astype(np.float32), nits.astype(np.float32) * np.float32(_midtone_gain(sdr, nits))


def graded_by(
    grader: str, source: LoadedSource, assets: Assets, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Grade a random crop, and give it as SDR R'G'B' and as nits at the level that the grader gave it."""
    window = _window(source.hdr.shape[0], source.hdr.shape[1], rng)
    linear = np.array(source.hdr[window], np.float32, order="C")
    if grader == "pair":
        assert source.sdr is not None
        return source.sdr[window], linear
    linear = lighting.recoloured(linear, rng)
    if source.kind == "scene":
        # Expose partly for the crop, as a camera operator would.
        average = np.exp(np.log(luminance(linear) + 1e-3).mean())
        linear *= (0.18 / average) ** 0.6 * 2 ** rng.uniform(-2.0, 1.0)
        linear = lighting.with_lamps(linear, rng) if rng.random() < 0.12 else linear
    if grader == "filmic":
        return graders.filmic(linear, rng)
    if grader.startswith("aces"):
        return graders.aces_sdr(linear, grader), graders.aces_hdr(linear, grader)
    nits = graders.hdr_master(linear, rng) if source.kind == "scene" else linear * 2 ** rng.uniform(-1.0, 0.5)
    nits = nits.clip(0, 1.3 * NOMINAL_PEAK_NITS)
    if grader == "cube":
        return graders.through_cube(nits, assets.cubes[rng.integers(len(assets.cubes))]), nits
    return graders.DOWN_MAPPINGS[grader](nits, rng), nits


def _window(height: int, width: int, rng: np.random.Generator) -> tuple[slice, slice]:
    """Choose a crop with a usual aspect and even sides, at times mirrored. Large ones skip pixels, for speed."""
    if width == 2 * height:  # A panorama, whose poles are stretched.
        margin = height // 7
        widest = width // 2
    else:
        margin = 0
        widest = width
    crop_width = max(MIN_SIDE, round(widest * rng.uniform(0.4, 1)))
    crop_height = min(height - 2 * margin, round(crop_width / rng.uniform(1.2, 2.0)))
    top = rng.integers(margin, height - margin - crop_height + 1)
    left = rng.integers(width - crop_width + 1)
    step = max(1, min(round(crop_width / 400), crop_height // MIN_SIDE))
    rows, columns = (side // (2 * step) * 2 * step for side in (crop_height, crop_width))
    mirrored = slice(left + columns - 1, left - 1 if left else None, -step)
    return slice(top, top + rows, step), mirrored if rng.random() < 0.5 else slice(left, left + columns, step)


def _direct(sdr: np.ndarray) -> np.ndarray:
    return itu.direct(sdr, ColorSpec())


def _midtone_gain(sdr: np.ndarray, nits: np.ndarray) -> float:
    """Find the factor that brings the mid-tones of `nits` to the direct mapping's level.

    Graders put mid-tones at very different levels, which SDR does not reveal. The model learns shape alone.
    """
    sdr = sdr[::4, ::4]
    nits = nits[::4, ::4]
    top = top_of(sdr)
    middle = (top > 0.2) & (top < 0.7)
    if not middle.any():
        return 1.0
    return float(np.median((luminance(_direct(sdr[middle])) + 1e-3) / (luminance(nits[middle]) + 1e-3)))
