"""Drawn subtitles, credits, logos, straps and scoreboards. They are bright without being lights.

Sizes are in the pixels of a sketch, which has about 540 rows, and a layer is a window on such a frame.
"""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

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
    """One or two graphics. Half are drawn at twice the size, as a frame of 1080 rows has them."""
    canvas = _Canvas(height, width, int(rng.integers(1, 3)), fonts, rng)
    kinds = (canvas.subtitle, canvas.credits, canvas.title, canvas.logo, canvas.strap, canvas.scoreboard)
    chosen = rng.choice(len(kinds), 1 + (rng.random() < 0.25), p=(0.15, 0.22, 0.08, 0.25, 0.21, 0.09))
    for index in chosen:
        kinds[index]()
    image = canvas.image.convert("RGBa").reduce(canvas.scale)
    if rng.random() < 0.15:  # Scaled up from a smaller master.
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.75)))
    drawn = np.asarray(image, np.float32) / 255
    alpha = drawn[..., 3:] * np.float32(rng.uniform(0.65, 1) if rng.random() < 0.12 else 1)
    scrolls = rng.random() < (0.75 if kinds[chosen[0]] == canvas.credits else 0.08)
    return Layer((drawn[..., :3] / drawn[..., 3:].clip(1e-3, None)).clip(0, 1), alpha, scrolls)


def drawn_on(picture: np.ndarray, fonts: Fonts, rng: np.random.Generator) -> np.ndarray:
    return layer(len(picture), picture.shape[1], fonts, rng).over(picture)


def with_sign(picture: np.ndarray, fonts: Fonts, rng: np.random.Generator) -> np.ndarray:
    """The picture with lettering or a chart that a camera saw: askew or soft, unevenly lit, and at times glowing.

    Signs and neon are picture. Without them the network would take all bright lettering for graphics.
    """
    height, width = picture.shape[:2]
    canvas, askew = _Canvas(height, width, 1, fonts, rng, vivid=0.45), rng.random() < 0.6
    kinds = (canvas.credits, canvas.title, canvas.logo, canvas.strap, canvas.scoreboard, canvas.chart)
    for index in rng.integers(len(kinds), size=rng.integers(1, 4)):
        kinds[index]()
    image = canvas.image.convert("RGBa")
    corners = np.array([(0, 0), (0, height), (width, height), (width, 0)]) + rng.normal(
        0, height * (0.08 if askew else 0.008), (4, 2)
    )
    image = image.transform(image.size, Image.Transform.QUAD, corners.ravel().tolist(), Image.Resampling.BILINEAR)
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4 if askew else 0.9, 1.9)))
    lighting = Image.fromarray(rng.normal(rng.uniform(0.9, 1.35), 0.07, (4, 4)).astype(np.float32))
    light = np.asarray(lighting.resize(image.size, Image.Resampling.BILINEAR))[..., None] / 255
    seen = np.asarray(image, np.float32)
    picture = picture * (1 - seen[..., 3:] / 255) + seen[..., :3] * light
    if rng.random() < 0.45:
        glow = np.asarray(image.filter(ImageFilter.BoxBlur(rng.uniform(2, 9))), np.float32)[..., :3]
        picture = picture * rng.uniform(0.6, 1) + glow * light * (
            rng.uniform(0.2, 0.9) * rng.random(3, np.float32) ** 0.7
        )
    return picture.clip(0, 1)


def backdrop(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """What is behind the text of a card: black, one colour, or a ramp. It is below the highlights."""
    above, below = rng.random(2) if rng.random() < 0.3 else (1, 1)
    ramp = np.linspace(above, below, height)[:, None, None]
    return (ramp * np.ones((width, 1)) * rng.random(3) * rng.choice([0, 0.3, 0.7])).astype(np.float32)


class _Canvas:
    def __init__(
        self, height: int, width: int, scale: int, fonts: Fonts, rng: np.random.Generator, vivid: float = 0.1
    ) -> None:
        self.scale, self._fonts, self._rng, self._vivid = scale, fonts, rng, vivid
        self._size = np.array([width, height]) * scale
        self.image = Image.new("RGBA", (width * scale, height * scale))
        self._draw = ImageDraw.Draw(self.image)

    def subtitle(self) -> None:
        rng, size = self._rng, self._length(16, 48)
        self._lines(self._place(), size, int(rng.integers(1, 3)), rng.uniform(1.15, 1.4), self._ink(), edged=0.7)

    def credits(self) -> None:
        rng, size = self._rng, self._length(9, 40)
        self._lines(self._place(), size, int(rng.integers(2, 9)), rng.uniform(1.1, 2.4), self._ink(), edged=0.15)

    def title(self) -> None:
        self._lines(self._place(), self._length(40, 160), 1, 1, self._ink(), edged=0.25)

    def logo(self) -> None:
        """A few letters or an icon: on their own, in a ring, or cut out of a shape."""
        rng, size, centre, ink = self._rng, self._length(18, 80), self._place(), self._ink()
        pen = self._fonts.pen(rng, "icons" if rng.random() < 0.15 else None)
        letters, font, style = pen.letters(int(rng.integers(1, 5))).upper(), pen.font(size), rng.integers(6)
        if style < 2:
            reach = np.array([font.getlength(letters) / 2, 0]) + size * rng.uniform((0.15, 0.55), (0.6, 0.9))
            box, radius = (*(centre - reach), *(centre + reach)), reach.min() * rng.random()
            self._draw.rounded_rectangle(box, radius, ink if style else None, ink, max(1, round(size / 9)))
        colour = (_CLEAR if rng.random() < 0.5 else self._dark()) if style == 1 else ink
        self._draw.text(tuple(centre), letters, colour, font, "mm", stroke_width=self._bolder(size))

    def strap(self) -> None:
        """A bright bar or panel, mostly with dark text on it. A large one is a slide."""
        rng, large = self._rng, self._rng.random() < 0.15
        reach = np.array([self._length(60, 500), self._length(70, 250) if large else self._length(10, 50)])
        centre = self._place() + reach * rng.uniform(-1, 1, 2) * (1, large)
        self._panel(centre, reach, self._ink())
        if large or rng.random() < 0.75:
            size = self._length(14, 40) if large else reach[1] * rng.uniform(0.7, 1.4)
            at = centre + reach * rng.uniform(-0.7, 0.7, 2) * (1, large)
            self._lines(at, size, 6 if large else 1, rng.uniform(1.3, 2.2), self._dark(), edged=0)

    def scoreboard(self) -> None:
        """A row of boxes, bright on dark or dark on bright."""
        rng, half, at, pen = self._rng, self._length(9, 30), self._place(), self._fonts.pen(self._rng)
        font, at[0] = pen.font(half * rng.uniform(0.9, 1.5)), at[0] - self._size[0] / 2
        for _ in range(rng.integers(2, 5)):
            text = pen.words(2).upper() if rng.random() < 0.6 else "{}{}{:02}".format(*self._score())
            ground, ink = (self._dark(), self._ink()) if rng.random() < 0.7 else (self._ink(), self._dark())
            reach = np.array([font.getlength(text) / 2 + half * rng.uniform(0.3, 1.5), half])
            self._panel(at + reach * (1, 0), reach, ground)
            self._draw.text(tuple(at + reach * (1, 0)), text, ink, font, "mm")
            at = at + reach * (2, 0)

    def chart(self) -> None:
        """A grid of patches, like a test chart or a wall of windows."""
        rng, reach, centre = self._rng, np.array([self._length(4, 24), self._length(4, 24)]), self._place()
        wall, pitch, alike = (
            self._dark() if rng.random() < 0.6 else self._ink(),
            2 * reach * rng.uniform(1, 1.8),
            rng.random() < 0.5,
        )
        self._panel(centre, 3.5 * pitch, wall)
        usual = self._ink() if max(wall[:3]) < 200 else self._dark()
        for place in np.ndindex(6, 6):
            colour = usual if alike else (self._ink, self._dark)[rng.integers(2)]()
            at = centre + pitch * (np.array(place) - 2.5)
            self._draw.rectangle((*(at - reach), *(at + reach)), colour)

    def _score(self) -> tuple[Any, ...]:
        return self._rng.integers(100), self._rng.choice([":", " - "]), self._rng.integers(60)

    def _panel(self, centre: np.ndarray, reach: np.ndarray, colour: Colour) -> None:
        (left, top), (right, bottom), style = (centre - reach).round(), (centre + reach).round(), self._rng.random()
        if style < 0.1:
            slant = reach[1] * self._rng.uniform(0.3, 1)
            self._draw.polygon([(left + slant, top), (right + slant, top), (right, bottom), (left, bottom)], colour)
        else:
            self._draw.rounded_rectangle((left, top, right, bottom), 0 if style < 0.75 else reach.min() / 3, colour)

    def _lines(self, centre: np.ndarray, size: float, count: int, pitch: float, ink: Colour, edged: float) -> None:
        """Lines of text. `edged` is the chance of an outline, a shadow or a box."""
        rng, pen, draw = self._rng, self._fonts.pen(self._rng), self._draw
        font, bolder, style = pen.font(size), self._bolder(size), rng.random() / max(edged, 1e-9)
        edge, dark = max(1, round(size * rng.uniform(0.03, 0.12))), (*[int(rng.integers(40))] * 3, 255)
        for line in range(count):
            at, text = (
                centre + np.array([0, (line - (count - 1) / 2) * pitch * size]),
                pen.words(int(rng.integers(1, 5))),
            )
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
        return self.scale * least * (most / least) ** self._rng.random()

    def _bolder(self, size: float) -> int:
        return round(size * self._rng.uniform(0.01, 0.045)) * (self._rng.random() < 0.35)

    def _ink(self) -> Colour:
        """Mostly white, and at times a bright colour."""
        rng = self._rng
        tint = (np.ones(3), rng.uniform(0.85, 1, 3), np.array([1, 1, 0]), rng.random(3))
        chosen = tint[3 if rng.random() < self._vivid else rng.choice(3, p=(0.8, 0.11, 0.09))]
        level = 1 if rng.random() < 0.6 else rng.uniform(0.84, 1)
        return (*(round(255 * level * channel / chosen.max()) for channel in chosen), 255)

    def _dark(self) -> Colour:
        rng = self._rng
        return (*(rng.integers(0, 170, 3).tolist() if rng.random() < 0.5 else [int(rng.integers(60))] * 3), 255)
