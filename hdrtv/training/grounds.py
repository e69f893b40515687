"""Backgrounds for drawn graphics: two frames of a picture that has none. Most are real photographs and footage.

Sizes are in the pixels of a sketch. Everything that is made here is picture, however bright and sharp it is.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from hdrtv.color.channels import top_of
from hdrtv.training import damage, graphics
from hdrtv.training.assets import Assets
from hdrtv.training.graphics import log_uniform

MARGIN = 24  # Pixels on each side of a crop, for things to move in.
PHOTO_SHARE = 0.6
FOOTAGE_SHARE = 0.13
LEAST_SURFACE = 150  # A blank surface is at least this tall and wide, which tells it from the end of a strap.

Size = tuple[int, int]  # A height and a width.


def ground_frames(
    graded: np.ndarray, size: Size, is_still: bool, assets: Assets, rng: np.random.Generator
) -> np.ndarray:
    """Make an earlier and a later frame, as R'G'B' (2, H, W, 3). `graded` serves if no real picture is chosen."""
    chance = rng.random()
    if assets.footage and chance < FOOTAGE_SHARE:
        video = assets.footage[rng.integers(len(assets.footage))]
        frames = _cropped(video[rng.integers(len(video))], size, log_uniform(0.7, 2.5, rng), rng)
        return _with_editing_effects(_regraded(frames, rng), rng)
    if assets.photos and chance > 1 - PHOTO_SHARE:
        picture = assets.photos[rng.integers(len(assets.photos))]()
        zoom = log_uniform(0.6, 1.6, rng) if rng.random() < 0.7 else log_uniform(1.6, 5, rng)
    else:
        picture = (255 * graded + 0.5).astype(np.uint8)
        zoom = log_uniform(0.8, 4, rng)
    wide = _augmented(_cropped((picture,), (size[0] + 2 * MARGIN, size[1] + 2 * MARGIN), zoom, rng), rng)
    if is_still:
        return _with_editing_effects(np.stack([wide[window(size)]] * 2), rng)
    if rng.random() < 0.12:  # A cut.
        return _with_editing_effects(np.stack([_cropped((picture,), size, 2, rng)[0, ::-1], wide[window(size)]]), rng)
    return _with_editing_effects(_in_motion(wide, size, assets, rng), rng)


def window(size: Size, shift: np.ndarray | tuple[int, int] = (0, 0)) -> tuple[slice, slice]:
    """Give the rows and columns that crop the margin off a picture, moved by `shift`."""
    top = MARGIN + shift[0]
    left = MARGIN + shift[1]
    return slice(top, top + size[0]), slice(left, left + size[1])


def _cropped(pictures: tuple[np.ndarray, ...], size: Size, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """Crop the same part of each 8-bit picture, mostly around a highlight. Past its edges a picture is mirrored."""
    turns = int(rng.integers(4)) if rng.random() < 0.3 else 0
    pictures = tuple(np.rot90(each, turns) for each in pictures)
    sides = np.array(pictures[-1].shape[:2])
    seen = np.ceil(np.array(size) / zoom * (1, log_uniform(0.8, 1.25, rng))).astype(int)
    coarse = top_of(pictures[-1][::4, ::4])
    bright = 4 * np.argwhere(coarse >= min(0.88 * 255, np.quantile(coarse, 0.99)))
    centre = bright[rng.integers(len(bright))] if rng.random() < 0.85 else rng.uniform(0, sides)
    spare = sides - seen
    start = (centre - seen * rng.uniform(0.1, 0.9, 2)).clip(np.minimum(spare, 0), np.maximum(spare, 0)).astype(int)
    places = (first + np.arange(count) for first, count in zip(start, seen, strict=True))
    rows, columns = (_mirrored(each, side) for each, side in zip(places, sides, strict=True))
    resampling = Image.Resampling.LANCZOS if rng.random() < 0.5 else Image.Resampling.BICUBIC
    images = (Image.fromarray(each[rows].take(columns, 1)).resize(size[::-1], resampling) for each in pictures)
    return np.stack(list(map(np.asarray, images))) * np.float32(1 / 255)


def _mirrored(places: np.ndarray, side: int) -> np.ndarray:
    folded = places % (2 * side)
    return np.minimum(folded, 2 * side - 1 - folded)


def _regraded(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Vary colours, contrast and exposure, so that a few hundred pictures give highlights of every shape."""
    if rng.random() < 0.06:
        frames = 1 - frames
    if rng.random() < 0.35:
        tint = np.diag(log_uniform(0.7, 1.4, rng) ** rng.uniform(-1, 1, 3))
        saturation = rng.uniform(0, 1.5)
        mixing = tint @ (saturation * np.eye(3) + (1 - saturation) * rng.dirichlet((2, 2, 2))[:, None])
        frames = (frames @ mixing.astype(np.float32)).clip(0, 1)
    if rng.random() < 0.3:
        frames = frames ** np.float32(log_uniform(0.7, 2.2, rng))
    chance = rng.random()
    if chance < 0.3:
        frames = frames * np.float32(rng.uniform(1, 1.7))
    elif chance < 0.65:  # Exposed so that its brightest parts clip, however dark it was.
        level = np.quantile(top_of(frames[-1, ::4, ::4]), 1 - log_uniform(0.002, 0.2, rng))
        frames = frames * np.float32(1 / max(level, 0.3))
    return frames.clip(0, rng.uniform(0.88, 1) if rng.random() < 0.15 else 1)


def _augmented(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Regrade a crop (1, H, W, 3) to one picture, at times adding bright things that the training pictures lack."""
    [wide] = _regraded(crop, rng)
    if rng.random() < 0.06:
        wide = _as_cartoon(wide, rng)
    if rng.random() < 0.14:
        wide = _with_lights(wide, rng)
    if rng.random() < 0.2:  # Cameras sharpen.
        wide = (wide + np.float32(rng.uniform(0.3, 1.2)) * (wide - ndimage.uniform_filter(wide, (3, 3, 1)))).clip(0, 1)
    if rng.random() < 0.08:
        wide = _with_blank_surface(wide, rng)
    return wide


def _in_motion(wide: np.ndarray, size: Size, assets: Assets, rng: np.random.Generator) -> np.ndarray:
    """Make two frames from a picture with a margin: a locked shot, parts that move, or a pan."""
    shift = (rng.uniform(-1, 1, 2) * MARGIN * rng.random() ** 2).round().astype(int)
    chance = rng.random()
    if chance > 0.8 and abs(shift).max() >= 2 and wide[::8, ::8].std() > 0.06:
        # What moves with the picture is part of it, whatever it looks like. Otherwise lettering would flicker in a pan.
        wide = graphics.drawn_on(wide, assets.fonts, rng)
        return np.stack([wide[window(size, shift)], wide[window(size)]])
    later = wide[window(size)]
    earlier = wide[window(size, shift)]
    if chance < 0.12:
        earlier = later
    elif chance < 0.4:
        patches = Image.fromarray(rng.normal(0, 3, (3, 5)).astype(np.float32))
        moving = np.asarray(patches.resize(size[::-1], Image.Resampling.BILINEAR)).clip(0, 1)
        earlier = later + moving[..., None] * (earlier - later)
    elif abs(shift).max() < 3:  # A drift of less than a pixel.
        earlier = earlier + np.float32(rng.uniform(0, 0.9)) * (later - earlier)
    return np.stack([earlier, later])


def _as_cartoon(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Reduce a picture to a few flat colours, mostly with dark lines between them."""
    image = Image.fromarray((255 * picture).astype(np.uint8)).filter(ImageFilter.GaussianBlur(rng.uniform(2, 7)))
    indexed = image.quantize(int(rng.integers(3, 9)), Image.Quantize.FASTOCTREE)
    flat = np.asarray(indexed.convert("RGB"), np.float32)
    flat *= rng.uniform(1, 1.2) / max(flat.max(), 1)
    if rng.random() < 0.7:
        flat[ndimage.morphological_gradient(np.asarray(indexed), int(rng.integers(2, 4))) > 0] = 0.1
    return ndimage.uniform_filter(flat.clip(0, 1), (2, 2, 1))


def _with_lights(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add a row of lamps or lit windows that recede into the picture, or bent tubes, with their glow."""
    height, width = picture.shape[:2]
    image = Image.new("L", (2 * width, 2 * height))
    draw = ImageDraw.Draw(image)
    at = 2 * rng.uniform(0, (width, height))
    reach = log_uniform(3, 36, rng) * np.array([log_uniform(0.7, 6, rng), log_uniform(0.5, 1.2, rng)])
    pitch = reach.max() * rng.uniform(2.4, 7) * rng.normal(0, (1, 0.4))
    shape = draw.ellipse if rng.random() < 0.6 else draw.rectangle
    recession = rng.uniform(0.8, 1)
    tube = int(rng.integers(3, 14)) * (rng.random() < 0.35)
    for _ in range(rng.integers(1, 9)):
        if tube:
            turns = rng.uniform(0, 7) + np.convolve(rng.normal(0, 0.12, 60), np.ones(6), "same").cumsum()
            path = at + reach.max() / 12 * np.stack([np.cos(turns), np.sin(turns)], 1).cumsum(0)
            draw.line(path.ravel().tolist(), 255, tube, "curve")
        else:
            shape((*(at - reach), *(at + reach)), 255)
        at = at + pitch
        reach = reach * recession
        pitch = pitch * recession
    image = image.rotate(rng.normal(0, 15), Image.Resampling.BILINEAR).reduce(2)
    core = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 2))), np.float32)
    glow = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(3, 14))), np.float32)
    light = (core * rng.uniform(1, 3) + glow * rng.uniform(0.1, 1)) / 255
    colour = (rng.random(3, np.float32) ** np.float32(rng.choice([0, 0.2, 1])))[None, None]
    return (picture * np.float32(rng.uniform(0.4, 1)) + light[..., None] * (colour / colour.max())).clip(0, 1)


def _with_blank_surface(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add a large, flat, sharp-edged highlight, like a burnt-out window or the backdrop behind a cut-out."""
    height, width = picture.shape[:2]
    image = Image.new("L", (width, height))
    draw = ImageDraw.Draw(image)
    centre = rng.uniform(0, (width, height))
    reach = rng.uniform(LEAST_SURFACE / 2, 300, 2)
    centre[1] = np.clip(centre[1], LEAST_SURFACE - reach[1], height - LEAST_SURFACE + reach[1])
    (draw.rectangle if rng.random() < 0.65 else draw.ellipse)((*(centre - reach), *(centre + reach)), 255)
    if rng.random() < 0.4:
        image = image.rotate(rng.normal(0, 8), Image.Resampling.BILINEAR)
    cover = np.asarray(image.filter(ImageFilter.GaussianBlur(max(0, rng.uniform(-1.5, 1.5)))), np.float32) / 255
    cover = 1 - cover if rng.random() < 0.25 else cover
    return picture + cover[..., None] * (np.float32(min(1, rng.uniform(0.86, 1.12))) - picture)


def _with_editing_effects(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At times add a fade to white, grain, or black bars to two frames."""
    if rng.random() < 0.06:
        shares = (rng.random() + rng.uniform(-0.2, 0.2) * np.array([1, 0])).clip(0, 1).astype(np.float32)
        frames = frames + shares[:, None, None, None] * (1 - frames)
    if rng.random() < 0.25:
        frames = np.stack([damage.grainy(each, rng) for each in frames])
    for axis, share in ((1, 0.15), (2, 0.12)):  # A bar gives any highlight a straight, sharp edge.
        if rng.random() < share:
            lines = np.moveaxis(frames, axis, 0)[:: rng.choice([1, -1])]
            lines[: rng.integers(len(lines) // 2)] = 0
    return frames
