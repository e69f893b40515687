"""Drawn subtitles, captions and cards. They are bright without being lights, which photographs cannot teach."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_LETTERS = list(string.ascii_lowercase * 2 + string.ascii_uppercase + " " * 16)


def overlay(sdr: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The picture (H, W, 3) with text or a box drawn on it, and the mask (H, W) of the pixels drawn on."""
    height, width = sdr.shape[:2]
    layer = Image.new("RGBA", (width, height))
    draw = ImageDraw.Draw(layer)
    ink = _ink(rng)
    if (chance := rng.random()) < 0.15:
        _logo(draw, width, height, ink, rng)
    elif chance < 0.3:
        left, top = rng.uniform(-0.1, 0.8, 2) * (width, height)
        draw.rectangle((left, top, left + rng.uniform(0.15, 0.8) * width, top + rng.uniform(0.1, 0.4) * height), ink)
    else:
        subtitle = rng.random() < 0.6
        size = max(8, height * (rng.uniform(0.035, 0.07) if subtitle else rng.uniform(0.04, 0.3)))
        centre = (0.5, rng.uniform(0.8, 0.93)) if subtitle else rng.uniform(0.1, 0.9, 2)
        lines = ("".join(rng.choice(_LETTERS, rng.integers(4, 45))) for _ in range(rng.integers(1, 4)))
        edge = (0, 0, 0, 255) if rng.random() < 0.6 else ink  # An outline, or bold.
        draw.multiline_text(
            (centre[0] * width, centre[1] * height),
            "\n".join(lines),
            ink,
            ImageFont.load_default(size),
            anchor="mm",
            align="center",
            stroke_width=round(size * rng.uniform(0, 0.06)),
            stroke_fill=edge,
        )
    return _composite(sdr, layer)


def _logo(draw: ImageDraw.ImageDraw, width: int, height: int, ink: tuple[int, ...], rng: np.random.Generator) -> None:
    """A channel's mark in a corner: a few bold letters, on their own, in a ring, or cut out of a shape."""
    size = max(8, height * rng.uniform(0.05, 0.12))
    x, y = np.abs(rng.integers(2, size=2) - rng.uniform(0.06, 0.14, 2)) * (width, height)
    box, style = (x - size, y - 0.8 * size, x + size, y + 0.8 * size), rng.integers(3)
    if style:
        draw.rounded_rectangle(box, size * rng.uniform(0, 0.8), ink if style == 2 else None, ink, round(size / 8))
    letters = "".join(rng.choice(list(string.ascii_uppercase + string.digits), rng.integers(1, 3 if style else 5)))
    colour = (0, 0, 0, 0) if style == 2 else ink
    draw.text((x, y), letters, colour, ImageFont.load_default(size), anchor="mm", stroke_width=round(size / 20))


def title(sdr: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """As `overlay`, with large plain letters, or a bright strap that may have dark text on it."""
    height, width = sdr.shape[:2]
    layer = Image.new(
        "RGBA", (3 * width, 3 * height)
    )  # Drawn large, so that edges fall between pixels as real ones do.
    draw, ink = ImageDraw.Draw(layer), _ink(rng)
    words = "".join(rng.choice(_LETTERS, rng.integers(3, 24)))
    if rng.random() < 0.5:
        size, centre = max(8, layer.height * rng.uniform(0.06, 0.28)), tuple(rng.uniform(0.2, 0.8, 2) * layer.size)
        words, weight = words.upper() if rng.random() < 0.6 else words, round(size * rng.uniform(0, 0.04))
        draw.text(centre, words, ink, ImageFont.load_default(size), anchor="mm", stroke_width=weight)
    else:
        left, top = rng.uniform((-0.05, 0), (0.6, 0.9)) * layer.size
        across, down = rng.uniform((0.15, 0.05), (0.9, 0.25)) * layer.size
        draw.rounded_rectangle((left, top, left + across, top + down), rng.choice([0, 0, down / 5]), ink)
        if rng.random() < 0.7:
            font, dark = (
                ImageFont.load_default(max(8, down * rng.uniform(0.25, 0.6))),
                (*rng.integers(0, 70, 3).tolist(), 255),
            )
            draw.text((left + across * rng.uniform(0.02, 0.3), top + down / 2), words, dark, font, anchor="lm")
    return _composite(sdr, layer.reduce(3))


def _composite(sdr: np.ndarray, layer: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    drawn = np.asarray(layer, np.float32) / 255
    return sdr + (drawn[..., :3] - sdr) * drawn[..., 3:], drawn[..., 3] > 0.25


def card(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """A wholly drawn picture: a flat ground, a grid of patches or a ramp, often with text."""
    style = rng.choice(3, p=(0.3, 0.3, 0.4))
    if style == 0:
        ground = np.array(_ink(rng)[:3]) / 255 * rng.choice([0, rng.random(), 1])
        picture = np.broadcast_to(ground, (height, width, 3))
    elif style == 1:
        rows, columns = rng.integers(1, 5), rng.integers(2, 9)
        patches = np.array([[_patch(rng) for _ in range(columns)] for _ in range(rows)])
        picture = patches[np.arange(height) * rows // height][:, np.arange(width) * columns // width]
    else:
        angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
        along = np.add.outer(np.linspace(0, np.sin(angle), height), np.linspace(0, np.cos(angle), width))
        ends = rng.permutation([rng.choice([0, rng.uniform(-0.1, 0.9)]), rng.choice([1, rng.uniform(0.9, 1.2)])])
        ramp = np.interp(along, (along.min(), along.max()), ends).clip(0, 1)
        picture = ramp[..., None] * _ink(rng)[:3] / 255
    for _ in range(rng.integers(4) if style == 0 else int(rng.random() < 0.25)):
        picture = overlay(picture, rng)[0]
    return picture


def _ink(rng: np.random.Generator) -> tuple[int, ...]:
    """Mostly white, at times a bright colour, as 8-bit RGBA."""
    tint = rng.random(3) if rng.random() < 0.25 else np.ones(3)
    level = rng.choice([1, rng.uniform(0.8, 1)])
    return (*(round(255 * level * channel / tint.max()) for channel in tint), 255)


def _patch(rng: np.random.Generator) -> np.ndarray:
    return rng.random(3) if rng.random() < 0.4 else np.array(_ink(rng)[:3]) / 255 * rng.choice([0, rng.random(), 1, 1])
