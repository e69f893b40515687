"""Measures of the picture contract, in ten-bit codes. The tests limit them, and a benchmark prints them."""

import colour
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from harness.pictures import CODE, direct_pq, in_codes, lamp_picture, nits, real_picture, to_pq
from hdrtv.models.smoothing import Smoother


def subtitled(picture, outlined):
    """The picture with two lines of white text, and the mask of their insides."""
    height, width = picture.shape[:2]
    drawn, mask = Image.fromarray(np.uint8(255 * picture + 0.5)), Image.new("L", (width, height))
    for image, ink in ((drawn, "white"), (mask, 255)):
        ImageDraw.Draw(image).multiline_text(
            (width / 2, 0.88 * height),
            "I never said that she took it.\nWell, who did?",
            ink,
            ImageFont.load_default(height / 19),
            anchor="mm",
            align="center",
            stroke_width=round(height / 300) * outlined,
            stroke_fill="black",
        )
    return np.asarray(drawn) / 255, np.asarray(mask) > 200


def subtitle_nits(picture, model):
    """The 99th percentile over the letters, with or without an outline."""
    captioned = (subtitled(picture, outlined) for outlined in (False, True))
    return max(np.percentile(nits(to_pq(each, model, bits=8))[mask].max(-1), 99) for each, mask in captioned)


def banding(model, first_code, width=1920, maps=None):
    """The largest step between the means of neighbouring 8x8 blocks, on a ramp that rises a code every 64 pixels."""
    ramp = ((first_code + np.arange(width) // 64).clip(0, 255) / 255)[None, :, None].repeat(72, 0).repeat(3, 2)
    blocks = np.round(to_pq(ramp, model, maps, bits=8)[..., 1] / CODE).reshape(9, 8, -1, 8).mean((1, 3))
    return max(np.abs(np.diff(blocks, axis=axis)).max() for axis in (0, 1))


def quarter_replaced(picture, other, model):
    """How far the rest of the picture moves: on average, and over its highlights, which is NaN if it has few."""
    height, width = (side // 2 for side in picture.shape[:2])
    changed, rest = picture.copy(), np.ones(picture.shape[:2], bool)
    changed[:height, :width], rest[:height, :width] = other[:height, :width], False
    moved = np.abs(to_pq(picture, model, bits=8) - to_pq(changed, model, bits=8)).mean(-1) / CODE
    bright = rest & (picture.max(-1) > 0.9)
    return moved[rest].mean(), moved[bright].mean() if bright.sum() >= 200 else np.nan


def pumping(picture, model):
    """The most that any pixel rises from one step of a fade to black to the next."""
    steps = np.stack([in_codes(to_pq(picture * level, model)) for level in np.linspace(1, 0.7, 16)])
    return np.diff(steps, axis=0).max()


def boiling(picture, model, smoothed=True, frames=16):
    """Under fresh grain of 2.5 codes in each frame: the RMS change of 8x8 block means in highlights."""
    rng, smoother = np.random.default_rng(0), Smoother() if smoothed else None
    height, width = (side // 8 * 8 for side in picture.shape[:2])

    def blocks(plane):
        return plane[:height, :width].reshape(height // 8, 8, -1, 8).mean((1, 3))

    grainy = ((picture + rng.normal(0, 0.01, (*picture.shape[:2], 1))).clip(0, 1) for _ in range(frames))
    means = np.stack([blocks(to_pq(each, model, bits=8, smoother=smoother)[..., 1]) for each in grainy]) / CODE
    bright = blocks(picture.max(-1)) > 0.9
    return np.sqrt(np.mean(np.diff(means[frames // 2 :], axis=0)[:, bright] ** 2)) if bright.any() else np.nan


def halo(model, sky):
    """Around a sun whose glow fades into a sky of this level: the most that a ring is brighter than one inside it."""
    picture = real_picture() * 0.6
    y, x = np.ogrid[:230, :640]
    radius = np.hypot(x - 320, y - 115)
    picture[:230] = (sky**2.4 + 30 / (1 + radius**2 / 16) ** 1.5).clip(0, 1)[..., None] ** (1 / 2.4)
    light = in_codes(to_pq(picture, model))[:230]
    rings = np.array([light[(radius >= start) & (radius < start + 3)].mean() for start in range(0, 110, 3)])
    outside = rings[np.argmax([picture[115, 320 + start, 1] < 1 for start in range(0, 110, 3)]) :]
    return (outside - np.minimum.accumulate(outside)).max()


def lamp_nits(model):
    return nits(to_pq(lamp_picture(), model))[100, 400].max()


def skin_hue_shift(model):
    """In degrees of ICtCp from the direct mapping: the worst over dark to bright skin, with no lift and with all."""
    hsv = np.random.default_rng(2).uniform((8 / 360, 0.15, 0.15), (42 / 360, 0.65, 1), (50, 200, 3))
    rgb = colour.HSV_to_RGB(hsv)
    ours, lifted, direct = (
        colour.RGB_to_ICtCp(nits(pq)) @ (0, 1, 1j)
        for pq in (to_pq(rgb, model, (0, 0)), to_pq(rgb, model, (0, 1)), direct_pq(rgb))
    )
    return np.abs(np.angle([ours / direct, lifted / direct], deg=True)).max()
