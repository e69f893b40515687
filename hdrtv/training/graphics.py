"""Drawn subtitles, credits, logos, straps and scoreboards. They are bright without being lights.

Sizes are in the pixels of a sketch, which has 480 to 720 rows, and a layer is a window on such a frame.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from hdrtv.training.fonts import Fonts

Colour = tuple[int, ...]
_CLEAR = (0, 0, 0, 0)


class Layer(NamedTuple):
    rgb: np.ndarray  # (H, W, 3)
    alpha: np.ndarray  # (H, W, 1)
    scrolls: bool

    def over(self, picture: np.ndarray) -> np.ndarray:
        return picture + (self.rgb - picture) * self.alpha

    def window(self, rows: slice, columns: slice) -> "Layer":
        return Layer(self.rgb[rows, columns], self.alpha[rows, columns], self.scrolls)


def layer(height: int, width: int, fonts: Fonts, rng: np.random.Generator) -> Layer:
    """Draw up to three graphics. Half of all layers are drawn at twice the size, as in a frame of 1080 rows."""
    canvas = _Canvas(height, width, int(rng.integers(1, 3)), fonts, rng)
    kinds = (canvas.subtitle, canvas.credits, canvas.title, canvas.logo, canvas.strap, canvas.scoreboard, canvas.boxes)
    chosen = rng.choice(len(kinds), rng.choice([1, 1, 2, 2, 3]), p=(0.12, 0.17, 0.17, 0.21, 0.22, 0.06, 0.05))
    for index in chosen:
        kinds[index]()
    is_title = kinds[chosen[0]] == canvas.title
    image = canvas.image.convert("RGBa").reduce(canvas.scale)
    if is_title and rng.random() < 0.5:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.6)))
    elif rng.random() < 0.15:  # Scaled up from a smaller master.
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
    drawn = np.asarray(image, np.float32) / 255
    rgb = (drawn[..., :3] / drawn[..., 3:].clip(1e-3, None)).clip(0, 1)
    if rng.random() < (0.5 if is_title else 0.1):
        rgb *= _shading(height, width, rng.uniform(6, 60) if is_title else 300, rng)
    alpha = drawn[..., 3:] * np.float32(rng.uniform(0.55, 1) if rng.random() < 0.12 else 1)
    alpha *= np.float32(rng.uniform(0.85, 1) if is_title and rng.random() < 0.3 else 1)
    return Layer(rgb, alpha, rng.random() < (0.75 if kinds[chosen[0]] == canvas.credits else 0.08))


def log_uniform(least: float, most: float, rng: np.random.Generator) -> float:
    """Draw a number between two positive limits, evenly on a logarithmic scale."""
    return least * (most / least) ** rng.random()


def _shading(height: int, width: int, grain: float, rng: np.random.Generator) -> np.ndarray:
    """Make a factor (H, W, 1) that mottles ink, or with a coarse `grain` gives it a gradient."""
    noise = rng.normal(1, rng.uniform(0.02, 0.15), (2 + int(height / grain), 2 + int(width / grain)))
    image = Image.fromarray(noise.astype(np.float32)).resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(image).clip(0.6, 1)[..., None]


def drawn_on(picture: np.ndarray, fonts: Fonts, rng: np.random.Generator) -> np.ndarray:
    return layer(len(picture), picture.shape[1], fonts, rng).over(picture)


def backdrop(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Make the background of a card: black, one colour, or a ramp. It is darker than any highlight."""
    above, below = rng.random(2) if rng.random() < 0.3 else (1, 1)
    ramp = np.linspace(above, below, height)[:, None, None]
    return (ramp * np.ones((width, 1)) * rng.random(3) * rng.choice([0, 0.3, 0.7])).astype(np.float32)


class _Canvas:
    def __init__(self, height: int, width: int, scale: int, fonts: Fonts, rng: np.random.Generator) -> None:
        self.scale = scale
        self._fonts = fonts
        self._rng = rng
        self._size = np.array([width, height]) * scale
        self.image = Image.new("RGBA", (width * scale, height * scale))
        self._draw = ImageDraw.Draw(self.image)

    def subtitle(self) -> None:
        rng = self._rng
        size = self._length(15, 52)
        self._lines(self._place(), size, int(rng.integers(1, 3)), rng.uniform(1.15, 1.4), self._ink(), edged=0.7)

    def credits(self) -> None:
        rng = self._rng
        size = self._length(10, 46)
        self._lines(self._place(), size, int(rng.integers(2, 9)), rng.uniform(1.1, 2.4), self._ink(), edged=0.15)

    def title(self) -> None:
        """Draw large lettering. Half of it is as heavy as a display face, with letters that touch."""
        rng = self._rng
        size = self._length(44, 200)
        centre = self._place()
        ink = self._ink()
        count = int(rng.integers(1, 3))
        pitch = rng.uniform(0.8, 1.3)
        if rng.random() < 0.5:
            self._lines(centre, size, count, pitch, ink, edged=0.3)
            return
        pen = self._fonts.pen(rng, "latin" if rng.random() < 0.7 else None)
        spread = size * rng.uniform(0.02, 0.065) * np.array([1, rng.uniform(0.6, 1)])
        letters = Image.new("L", self.image.size)
        for line in range(count):
            at = centre + np.array([0, (line - (count - 1) / 2) * pitch * size])
            ImageDraw.Draw(letters).text(tuple(at), pen.words(int(rng.integers(1, 4))), 255, pen.font(size), "mm")
        heavy = ndimage.maximum_filter(np.asarray(letters), (1 + 2 * spread[::-1]).round().astype(int))
        if rng.random() < 0.4:  # With round corners and dots.
            blurred = Image.fromarray(heavy).filter(ImageFilter.GaussianBlur(float(spread[0])))
            heavy = ((np.asarray(blurred, np.float32) - 128) * spread[0] + 128).clip(0, 255).astype(np.uint8)
        self.image.paste(ink, mask=Image.fromarray(heavy))

    def logo(self) -> None:
        """Draw a few letters or an icon: on their own, in a ring, or cut out of a shape."""
        rng = self._rng
        size = self._length(20, 90)
        centre = self._place()
        ink = self._ink()
        pen = self._fonts.pen(rng, "icons" if rng.random() < 0.15 else None)
        letters = pen.letters(int(rng.integers(1, 5))).upper()
        font = pen.font(size)
        style = rng.integers(6)
        if style < 2:
            reach = np.array([font.getlength(letters) / 2, 0]) + size * rng.uniform((0.15, 0.55), (0.6, 0.9))
            box = (*(centre - reach), *(centre + reach))
            radius = min(reach.min() * rng.random(), reach.min() - 2)  # Pillow fails if the corners all but meet.
            self._draw.rounded_rectangle(box, radius, ink if style else None, ink, max(1, round(size / 9)))
        colour = (_CLEAR if rng.random() < 0.5 else self._dark()) if style == 1 else ink
        self._draw.text(tuple(centre), letters, colour, font, "mm", stroke_width=self._bolder(size))

    def strap(self) -> None:
        """Draw a bright bar with a line or two of text, and blank ends. A tall one is a panel that text fills."""
        rng = self._rng
        pen = self._fonts.pen(self._rng)
        at = self._place()
        count = int(rng.choice([1, 2, 5], p=(0.76, 0.21, 0.03)))
        size = self._length(15, 48) if count == 1 else self._length(14, 36)
        font = pen.font(size)
        lines = [pen.words(int(rng.integers(2 if count > 2 else 1, 6))) for _ in range(count)]
        text_reach = np.array([max(map(font.getlength, lines)), count * size * 1.25]) / 2
        ends = size / 2 + self.scale * rng.uniform(0, 60 if count > 2 else 460, 2) * (rng.random(2) < 0.75)
        reach = text_reach + np.array([ends.mean(), size * rng.uniform(0, 0.55)])
        centre = at + np.array([(ends[1] - ends[0]) / 2, 0])
        if rng.random() < 0.15:  # A second tier.
            tier = reach * (rng.uniform(0.4, 1), rng.uniform(0.3, 0.6))
            self._panel(
                centre + (tier - reach) * (1, 0) + (tier + reach) * (0, rng.choice([-1, 1])), tier, self._dark()
            )
        paper = self._ink(vivid=0.12)
        self._panel(centre, reach, paper)
        ink = self._ink() if min(paper[:3]) < 120 and rng.random() < 0.5 else self._dark()
        for number, line in enumerate(lines):
            start = at - text_reach + (0, (number + 0.5) * size * 1.25)
            self._draw.text(tuple(start), line, ink, font, "lm", stroke_width=self._bolder(size) * (count == 1))

    def scoreboard(self) -> None:
        """Draw a row of boxes with text, bright on dark or dark on bright."""
        rng = self._rng
        half = self._length(9, 30)
        at = self._place()
        pen = self._fonts.pen(self._rng)
        font = pen.font(half * rng.uniform(0.9, 1.5))
        at[0] = at[0] - self._size[0] / 2
        for _ in range(rng.integers(2, 5)):
            text = pen.words(2).upper() if rng.random() < 0.6 else "{}{}{:02}".format(*self._score())
            ground, ink = (self._dark(), self._ink()) if rng.random() < 0.7 else (self._ink(), self._dark())
            reach = np.array([font.getlength(text) / 2 + half * rng.uniform(0.3, 1.5), half])
            self._panel(at + reach * (1, 0), reach, ground)
            self._draw.text(tuple(at + reach * (1, 0)), text, ink, font, "mm")
            at = at + reach * (2, 0)

    def boxes(self) -> None:
        """Draw plain boxes of flat colours, side by side or apart, as in a chart's key or behind a caption."""
        rng = self._rng
        size = np.array([self._length(16, 100), self._length(16, 100)])
        corner = self._place()
        pitch = size * (1 if rng.random() < 0.6 else rng.uniform(1.1, 2))
        for place in np.ndindex(*rng.integers(1, (6, 3))):
            colour = self._ink() if rng.random() < 0.4 or not any(place) else self._dark()
            self._draw.rectangle((*(corner + pitch * place), *(corner + pitch * place + size - 1)), colour)

    def _score(self) -> tuple[np.int64 | int, str, np.int64 | int]:
        return self._rng.integers(100), self._rng.choice([":", " - "]), self._rng.integers(60)

    def _panel(self, centre: np.ndarray, reach: np.ndarray, colour: Colour) -> None:
        left, top = (centre - reach).round()
        right, bottom = (centre + reach).round()
        style = self._rng.random()
        if style < 0.1:
            slant = reach[1] * self._rng.uniform(0.3, 1)
            self._draw.polygon([(left + slant, top), (right + slant, top), (right, bottom), (left, bottom)], colour)
        else:
            self._draw.rounded_rectangle((left, top, right, bottom), 0 if style < 0.75 else reach.min() / 3, colour)

    def _lines(self, centre: np.ndarray, size: float, count: int, pitch: float, ink: Colour, edged: float) -> None:
        """Draw lines of text. `edged` is the chance of an outline, a shadow or a box."""
        rng = self._rng
        pen = self._fonts.pen(self._rng)
        draw = self._draw
        font = pen.font(size)
        bolder = self._bolder(size)
        style = rng.random() / max(edged, 1e-9)
        edge = max(1, round(size * rng.uniform(0.03, 0.12)))
        dark = (*[int(rng.integers(40))] * 3, 255)
        for line in range(count):
            at = centre + np.array([0, (line - (count - 1) / 2) * pitch * size])
            text = pen.words(int(rng.integers(1, 7)))
            if not -size < at[1] < self._size[1] + size:
                continue
            if style < 0.6:
                draw.text(tuple(at), text, dark, font, "mm", stroke_width=bolder + edge)
            elif style < 0.85:
                draw.text(tuple(at + edge), text, dark, font, "mm", stroke_width=bolder)
            elif style < 1:
                draw.rectangle(draw.textbbox(tuple(at), text, font, "mm", stroke_width=3 * edge), (0, 0, 0, 200))
            draw.text(tuple(at), text, ink, font, "mm", stroke_width=bolder)

    def _place(self) -> np.ndarray:
        return self._size * self._rng.uniform(0.15, 0.85, 2)

    def _length(self, least: float, most: float) -> float:
        return self.scale * log_uniform(least, most, self._rng)

    def _bolder(self, size: float) -> int:
        return round(size * self._rng.uniform(0.01, 0.06)) * (self._rng.random() < 0.4)

    def _ink(self, vivid: float = 0.05) -> Colour:
        """Choose a bright RGBA colour, which is mostly white. `vivid` is the chance of a random hue."""
        rng = self._rng
        tint = (np.ones(3), rng.uniform(0.85, 1, 3), np.array([1, 1, 0]), rng.random(3))
        chosen = tint[3 if rng.random() < vivid else rng.choice(3, p=(0.8, 0.11, 0.09))]
        level = 1 if rng.random() < 0.6 else rng.uniform(0.84, 1)
        return (*(round(255 * level * channel / chosen.max()) for channel in chosen), 255)

    def _dark(self) -> Colour:
        rng = self._rng
        return (*(rng.integers(0, 170, 3).tolist() if rng.random() < 0.5 else [int(rng.integers(60))] * 3), 255)
