"""Measures of the picture contract, in ten-bit codes. The tests limit them, and a benchmark prints them."""

import colour
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from harness.pictures import CODE, direct_pq, in_codes, nits, real_picture, to_pq
from hdrtv.engines.base import Memory


def subtitled(picture, outlined):
    """The picture with two lines of white text, and the mask of their insides."""
    height, width = picture.shape[:2]
    drawn = Image.fromarray(np.uint8(255 * picture + 0.5))
    mask = Image.new("L", (width, height))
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


def banding(model, first_code, width=1920):
    """The largest step between the means of neighbouring 8x8 blocks, on a ramp that rises a code every 64 pixels."""
    ramp = ((first_code + np.arange(width) // 64).clip(0, 255) / 255)[None, :, None].repeat(1080, 0).repeat(3, 2)
    ramp[:400] = 0.3
    ramp[680:] = 0.3  # So that the light budget lets the ramp expand.
    blocks = np.round(to_pq(ramp, model, bits=8)[504:576, :, 1] / CODE).reshape(9, 8, -1, 8).mean((1, 3))
    return max(np.abs(np.diff(blocks, axis=axis)).max() for axis in (0, 1))


def pumping(picture, model):
    """The most that any pixel rises from one step of a fade to black to the next."""
    memory = Memory()
    steps = np.stack([in_codes(to_pq(picture * level, model, memory=memory)) for level in np.linspace(1, 0.7, 16)])
    return np.diff(steps, axis=0).max()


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


def skin_hue_shift(model):
    """In degrees of ICtCp from the direct mapping: the worst over skin up to a luma of 0.65, with any lift."""
    hsv = np.random.default_rng(2).uniform((8 / 360, 0.15, 0.15), (42 / 360, 0.65, 1), (50, 200, 3))
    rgb = colour.HSV_to_RGB(hsv)
    rgb = rgb[rgb @ (0.2126, 0.7152, 0.0722) <= 0.65]
    rgb = rgb[rgb.max(-1) <= 0.85][None]
    ours, lifted, direct = (
        colour.RGB_to_ICtCp(nits(pq)) @ (0, 1, 1j)
        for pq in (to_pq(rgb, model, 0), to_pq(rgb, model, 1), direct_pq(rgb))
    )
    return np.abs(np.angle([ours / direct, lifted / direct], deg=True)).max()
