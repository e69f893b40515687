"""Installed fonts, and made-up text in the scripts that each of them has."""

import glob
import string
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ImageFont


def _characters(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


# Each script's share of the text, and its letters. `icons` are Font Awesome's pictures, which stand in for logos.
SCRIPTS = {
    "latin": (64, "eeeeetttaaaooiinnsshhrrdllcumwfgypb" + string.ascii_lowercase + string.digits + ":-.,'?"),
    "cyrillic": (5, _characters(0x430, 0x44F)),
    "greek": (2, _characters(0x3B1, 0x3C9)),
    "arabic": (5, _characters(0x627, 0x63A) + _characters(0x641, 0x64A)),
    "hebrew": (2, _characters(0x5D0, 0x5EA)),
    "devanagari": (3, _characters(0x915, 0x939)),
    "bengali": (1, _characters(0x995, 0x9A8)),
    "thai": (2, _characters(0xE01, 0xE2E)),
    "han": (8, _characters(0x4E00, 0x6FFF)),
    "kana": (3, _characters(0x3042, 0x3093) + _characters(0x30A2, 0x30F3)),
    "hangul": (3, _characters(0xAC00, 0xCFFF)),
    "icons": (2, _characters(0xF000, 0xF00E) + _characters(0xF040, 0xF04E) + _characters(0xF0C0, 0xF0CE)),
}


class Fonts:
    """The font files that some glob patterns match. With none, all text is Latin, in Pillow's own font."""

    def __init__(self, patterns: Sequence[str]) -> None:
        named = sorted({Path(name) for pattern in patterns for name in glob.glob(pattern)})  # noqa: PTH207
        found = [file for path in named for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
        self.files = [file for file in found if file.suffix.lower() in (".ttf", ".otf", ".ttc")]
        self._families: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for file in self.files:
            with suppress(OSError):  # Some fonts have only bitmaps, of other sizes.
                font = ImageFont.truetype(file, 16)
                missing = bytes(font.getmask("\U0010fffd"))
                for script, (_, letters) in SCRIPTS.items():
                    if all(bytes(font.getmask(letter)) != missing for letter in letters[:: len(letters) // 3]):
                        self._families[script][(font.getname()[0] or "").split(" ")[0]].append(file)

    def pen(self, rng: np.random.Generator, script: str | None = None) -> "Pen":
        """Choose a script, and then a family, so that one with many styles counts no more than one with few."""
        if not self._families:
            return Pen(None, SCRIPTS["latin"][1], rng)
        if script not in self._families:
            shares = np.array([SCRIPTS[name][0] for name in self._families])
            script = str(rng.choice(list(self._families), p=shares / shares.sum()))
        families = list(self._families[script].values())
        files = families[rng.integers(len(families))]
        return Pen(files[rng.integers(len(files))], SCRIPTS[script][1], rng)


class Pen:
    """A source of random text for one graphic, in one font, one script and one letter case."""

    def __init__(self, file: Path | None, letters: str, rng: np.random.Generator) -> None:
        self._file = file
        self._letters = letters
        self._rng = rng
        self._case = (str.lower, str.title, str.upper)[rng.integers(3)]

    def font(self, size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
        return ImageFont.truetype(self._file, round(size)) if self._file else ImageFont.load_default(round(size))

    def letters(self, count: int) -> str:
        return self._case("".join(self._letters[index] for index in self._rng.integers(len(self._letters), size=count)))

    def words(self, count: int) -> str:
        return " ".join(self.letters(int(self._rng.integers(1, 9))) for _ in range(count))
