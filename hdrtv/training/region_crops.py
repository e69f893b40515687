"""Examples for the region network: two frames of a background, half the time under still or scrolling graphics."""

import numpy as np
from scipy import ndimage

from hdrtv.color.channels import bottom_of, top_of
from hdrtv.models.highlights import CELL, NETWORK_STEP, REGION_CELL, level_of, onset
from hdrtv.training import damage, graphics
from hdrtv.training.assets import Assets
from hdrtv.training.grounds import MARGIN, Size, ground_frames, window

ASPECT = 2.5  # Crops are wide, so that they hold both a strap's letters and its blank end.
GRAPHICS_SHARE = 0.5
STILL_SHARE = 0.4  # Pictures, and the first frame of a video, have no frame before them.
CODED_SHARE = 0.6
FAINT_STAKE = 0.01  # The weight of a place with no highlight near it, where a mistake hardly shows.


def region_example(
    graded: np.ndarray | None, height: int, assets: Assets, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Make one example, in uint8, as `hdrtv.training.regions` describes it. With no graded picture it is a card."""
    step = CELL * NETWORK_STEP
    size = (-(-height // step) * step, -(-round(ASPECT * height) // step) * step)
    is_still = rng.random() < STILL_SHARE
    if graded is None:
        grounds = np.stack([graphics.backdrop(*size, rng)] * 2)
    else:
        grounds = ground_frames(graded, size, is_still, assets, rng)
    frames = list(grounds)
    cover = contrast = np.zeros(size, np.float32)
    if graded is None or rng.random() < GRAPHICS_SHARE:
        frames, cover = _with_graphics(grounds, size, assets, rng)
        contrast = top_of(np.abs(frames[1] - grounds[1]))
    frames = damage.delivered_in_turn(frames[int(is_still) :], CODED_SHARE, rng, best_crf=10)
    now = top_of(frames[-1])
    before = top_of(frames[0])
    bottom = _squares(bottom_of(frames[-1]), CELL).mean(0)
    extremes = [extreme(_squares(top, CELL), 0) for top in (now, before) for extreme in (np.max, np.min)]
    region, stake = _labels(now, cover, contrast)
    parts = {"cells": np.stack([*extremes[:2], bottom, *extremes[2:]]), "region": region, "stake": stake}
    return {name: (255 * part + 0.5).astype(np.uint8) for name, part in parts.items()}


def _with_graphics(
    grounds: np.ndarray, size: Size, assets: Assets, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Draw graphics on two frames. Give those frames, and a mask of where the later one has bright ink."""
    whole = graphics.layer(size[0] + 2 * MARGIN, size[1] + 2 * MARGIN, assets.fonts, rng)
    scroll = rng.integers(1, MARGIN) * np.roll([1, 0], int(rng.random() < 0.25)) * whole.scrolls
    layer = whole.window(*window(size))
    has_just_appeared = rng.random() < 0.15
    earlier = grounds[0] if has_just_appeared else whole.window(*window(size, -scroll)).over(grounds[0])
    return [earlier, layer.over(grounds[1])], (layer.alpha[..., 0] > 0.3) & (top_of(layer.rgb) > 0.68)


def _squares(plane: np.ndarray, side: int) -> np.ndarray:
    return np.stack([plane[y::side, x::side] for y, x in np.ndindex(side, side)])


def _labels(top: np.ndarray, cover: np.ndarray, contrast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find which places are in a region, and how much a mistake would show in each.

    `contrast` is how much the graphics changed each pixel. White on white is no graphic that anyone could find.
    """
    highest, inked, contrast = (_squares(each, REGION_CELL).max(0) for each in (top, cover, contrast))
    # The gaps between letters are closed. Regions reach two places beyond the ink, since they are interpolated, and
    # since rolling credits move on between key frames.
    inked = ndimage.minimum_filter(ndimage.maximum_filter(inked > 0, 5), 5)
    heavy = ndimage.minimum_filter(inked, 5)  # Large letters are joined over wider gaps, and so take in their dots.
    inked |= ndimage.minimum_filter(ndimage.maximum_filter(heavy, (11, 45)), (7, 41))
    region = ndimage.maximum_filter(inked, 5)
    lift = ndimage.maximum_filter(onset(level_of(highest)), 3)
    legible = (ndimage.maximum_filter(contrast, (13, 5)) / 0.05 - 0.25).clip(0, 1)
    inside = np.maximum(lift, 0.4) * legible * np.where(ndimage.maximum_filter(inked, 3), 1, 0.5)
    # The flood fills a region that is a little too large, so its rim may go either way.
    outside = np.maximum(np.sqrt(lift), FAINT_STAKE) * ~ndimage.maximum_filter(region, 3)
    return region, np.where(region, inside, outside)
