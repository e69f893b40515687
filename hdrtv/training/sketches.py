"""Examples for the graphics network: two frames of a moving picture, with still or scrolling graphics on it."""

import numpy as np
from PIL import Image
from scipy import ndimage

from hdrtv.models.highlights import CELL, SKETCH_STEP, level_of
from hdrtv.training import damage, graphics
from hdrtv.training.props import Props

MARGIN = 16  # Around a crop, for things to move in.
GRAPHICS_SHARE = 0.58
FOOTAGE_SHARE = 0.2
SIGN_SHARE = 0.3
STILL_SHARE = 0.35  # Pictures, and the first frames of a video, have no frame before them.
CODED_SHARE = 0.65

Pair = tuple[np.ndarray, np.ndarray]  # An earlier and a later frame, as R'G'B' (H, W, 3).


def sketch_example(
    photograph: np.ndarray | None, side: int, props: Props, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """One example, in uint8, as `hdrtv.training.kunet_fast` describes it. With no photograph it is a card."""
    side = -(-side // SKETCH_STEP) * SKETCH_STEP
    earlier, ground = _grounds(photograph, side, props, rng)
    later, alpha, ink = ground, np.zeros((side, side), np.float32), np.zeros((side, side), np.float32)
    if photograph is None or rng.random() < GRAPHICS_SHARE:
        whole = graphics.layer(side + 2 * MARGIN, side + 2 * MARGIN, props.fonts, rng)
        scroll = (rng.integers(1, MARGIN) * np.roll([1, 0], int(rng.random() < 0.25))) * whole.scrolls
        layer = whole.window(*_window(side, (0, 0)))
        if rng.random() > 0.08:  # Or else it has just appeared.
            earlier = whole.window(*_window(side, -scroll)).over(earlier)
        later, alpha, ink = layer.over(ground), layer.alpha[..., 0], _top(layer.rgb)
    frames = [later] if rng.random() < STILL_SHARE else [earlier, later]
    frames = damage.delivered_in_turn(frames, CODED_SHARE, rng, best_crf=10)
    top, bottom = _top(frames[-1]), -_top(-frames[-1])
    drawn, stake = _labels(top, alpha * (ink > 0.7), _top(np.abs(later - ground)))
    parts = {"sketch": np.stack([top, bottom, _top(frames[0])]), "drawn": drawn, "stake": stake}
    return {name: (255 * part + 0.5).astype(np.uint8) for name, part in parts.items()}


def _labels(top: np.ndarray, cover: np.ndarray, contrast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are graphics, and what is at stake in each. `cover` is the alpha of bright ink.

    `contrast` is how much the graphics changed each pixel. White on white is no graphic that anyone could find.
    """

    def cells(plane: np.ndarray) -> np.ndarray:
        return np.maximum.reduce([plane[y::CELL, x::CELL] for y, x in np.ndindex(CELL, CELL)])

    level, inked = level_of(cells(top)).clip(0, 1), cells(cover) > 0.3
    # Maps are interpolated, so the dark cells beside a stroke must agree with it.
    rim = ndimage.maximum_filter(inked, 3) & ~inked & (level == 0)
    rough = ndimage.maximum_filter(top, 5) - ndimage.minimum_filter(top, 5) > 0.08
    # The inside of a large, flat highlight shows nothing. Pooling gives it the value of its edge.
    stake = level * np.where(ndimage.maximum_filter(cells(rough), 3), 1, 0.1)
    stake = np.maximum(stake, np.where(rim | inked, 0.1, 0.03 * (cells(top) > 0.6)))
    legible = (ndimage.maximum_filter(cells(contrast), 3) / 0.15 - 0.25).clip(0, 1)
    return inked | rim, stake * np.where(inked | rim, legible, 1)


def _grounds(photograph: np.ndarray | None, side: int, props: Props, rng: np.random.Generator) -> Pair:
    if photograph is None:
        return (graphics.backdrop(side, side, rng),) * 2
    if props.footage and rng.random() < FOOTAGE_SHARE:
        video = props.footage[rng.integers(len(props.footage))]
        pair = video[rng.integers(len(video))]
        earlier, later = _magnified(pair, side, rng.uniform(0.7, 2), rng)
    else:
        earlier, later = _moved(photograph, side, props, rng)
    if rng.random() < 0.3:  # Overexposed, so that more of it is clipped.
        gain = np.float32(rng.uniform(1, 1.7))
        earlier, later = (earlier * gain).clip(0, 1), (later * gain).clip(0, 1)
    if (chance := rng.random()) < 0.1:  # On the way to or from white.
        shares = (rng.random() ** 0.6 + rng.uniform(-0.15, 0.15) * np.array([1, 0])).clip(0, 1).tolist()
        earlier, later = (each + share * (1 - each) for each, share in zip((earlier, later), shares, strict=True))
    elif chance < 0.14:  # Something near and out of focus moves in.
        across, blur, level = (
            np.arange(side, dtype=np.float32) - rng.uniform(0, side),
            rng.uniform(8, 50),
            rng.uniform(0.85, 1),
        )
        covers = (((across + shift) / blur).clip(0, 1)[:, None] for shift in (rng.uniform(-40, 40), 0))
        earlier, later = (each + cover * (level - each) for each, cover in zip((earlier, later), covers, strict=True))
        turns = int(rng.integers(4))
        earlier, later = np.rot90(earlier, turns), np.rot90(later, turns)
    if rng.random() < 0.3:
        earlier, later = damage.grainy(earlier, rng), damage.grainy(later, rng)
    if rng.random() < 0.12:  # A black bar gives any highlight a straight, sharp edge.
        inside = np.rot90(np.arange(side)[:, None].repeat(side, 1) > rng.uniform(0, side / 2), int(rng.integers(4)))
        earlier, later = earlier * inside[..., None], later * inside[..., None]
    return earlier, later


def _moved(photograph: np.ndarray, side: int, props: Props, rng: np.random.Generator) -> Pair:
    """Two frames made from one picture: a locked shot, a pan, a part that moves, or a cut."""
    [wide] = _magnified([photograph], side + 2 * MARGIN, 3.2 ** rng.random(), rng)
    if rng.random() < SIGN_SHARE:
        wide = graphics.with_sign(wide, props.fonts, rng)
    if rng.random() < 0.25:  # Cameras sharpen.
        wide = (wide + rng.uniform(0.3, 1.2) * (wide - ndimage.uniform_filter(wide, (3, 3, 1)))).clip(0, 1)
    shift = (rng.uniform(-1, 1, 2) * MARGIN * rng.random()).round().astype(int)
    later, earlier, chance = wide[_window(side, (0, 0))], wide[_window(side, shift)], rng.random()
    if chance < 0.12:
        return later, later
    if chance < 0.25:
        return _magnified([photograph], side, 2, rng)[0][::-1], later
    if chance < 0.47:
        moving = ndimage.zoom(rng.normal(0, 3, (3, 3)).astype(np.float32), side / 3, order=1).clip(0, 1)[..., None]
        return later + moving * (earlier - later), later
    return earlier + np.float32(rng.choice([0, rng.uniform(0, 0.9)])) * (later - earlier) * (
        abs(shift).max() < 3
    ), later


def _magnified(
    pictures: list[np.ndarray] | Pair, side: int, factor: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """The same square of each picture, mostly one with a highlight in it."""
    size = np.array(pictures[-1].shape[:2])
    seen, unit = min(side / factor, size.min()), 255 if pictures[0].dtype == np.uint8 else 1
    bright = np.argwhere(_top(pictures[-1][::4, ::4]) > 0.88 * unit) * 4
    centre = bright[rng.integers(len(bright))] if len(bright) and rng.random() < 0.85 else rng.uniform(0, size)
    top, left = (centre - seen * rng.uniform(0.1, 0.9, 2)).clip(0, size - seen).tolist()
    box, step = (left, top, min(left + seen, size[1]), min(top + seen, size[0])), rng.choice([1, -1])
    images = (Image.fromarray(each if unit == 255 else (255 * each + 0.5).astype(np.uint8)) for each in pictures)
    return [
        np.asarray(each.resize((side, side), Image.Resampling.BICUBIC, box), np.float32)[:, ::step] / 255
        for each in images
    ]


def _window(side: int, shift: tuple[int, int] | np.ndarray) -> tuple[slice, slice]:
    return slice(MARGIN + shift[0], MARGIN + shift[0] + side), slice(MARGIN + shift[1], MARGIN + shift[1] + side)


def _top(rgb: np.ndarray) -> np.ndarray:
    """NumPy's own maximum over so short an axis takes ten times as long."""
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
