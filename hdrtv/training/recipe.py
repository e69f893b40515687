"""A training recipe: a TOML file whose keys replace those of the bundled one for its task."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hdrtv.errors import InputError
from hdrtv.files.tomlfile import read_toml
from hdrtv.models.checkpoint import MAX_THUMBNAIL_SIDE, NETWORK_TASKS, Parts

RECIPES = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}
RECIPE_VERSION = 2

_RANGES: dict[str, tuple[float, float]] = {
    "version": (1, RECIPE_VERSION),
    "seed": (0, 2**32 - 1),
    "map_width": (1, 256),
    "kunet_width": (0, 64),
    "crops": (1, 200_000),
    "reuse": (1, 10**6),
    "steps": (1, 10**8),
    "batch_size": (1, 1024),
    "learning_rate": (1e-8, 1.0),
    "halve_every": (0, 10**8),
    "highlight_weight": (0.0, 100.0),
    "graphics_weight": (0.0, 1000.0),
    "max_white_nits": (203.0, 1000.0),
    "titles": (0.0, 0.8),
    "coded": (0.0, 1.0),
    "held_out_crops": (1, 20_000),
}
_WORDS = {"task": ("kunet-fast", *NETWORK_TASKS), "keep": ("best", "last")}


@dataclass(frozen=True)
class Recipe:
    version: int
    task: str
    seed: int
    map_width: int
    kunet_width: int
    thumbnail_size: tuple[int, int]
    crop_size: int
    crops: int
    reuse: int
    steps: int
    batch_size: int
    learning_rate: float
    halve_every: int
    highlight_weight: float
    graphics_weight: float
    max_white_nits: float
    titles: float
    coded: float
    held_out: tuple[str, ...]
    held_out_crops: int
    keep: str
    x: bool
    y: bool
    plain_skip: bool
    kic_dm: bool
    kic_f: bool
    mask_loss: bool
    mix: dict[str, float]

    @property
    def parts(self) -> Parts:
        return Parts(**{field.name: getattr(self, field.name) for field in fields(Parts)})

    @property
    def steps_per_round(self) -> int:
        """How long one set of crops is trained on, before fresh ones are made."""
        return max(1, self.crops * self.reuse // self.batch_size)


def read_recipe(name: str, only_pairs: bool = False) -> Recipe:
    """A bundled recipe by its name, or a file. Data that is all pairs is used as it is, unless a file gives a mix."""
    path = RECIPES.get(name.lower(), Path(name))
    defaults = read_toml(RECIPES["kunet-fast"])
    given = read_toml(path, keys=defaults)
    _check(path, given, defaults)
    values = defaults | read_toml(RECIPES[given.get("task", "kunet-fast")]) | given
    if only_pairs and (name.lower() in RECIPES or "mix" not in given):
        values["mix"] = {"pair": 90, "card": 10}
    if "held_out_crops" not in given:
        values["held_out_crops"] = min(values["held_out_crops"], 1 + values["crops"] // 4)
    return recipe_from(values, path)


def recipe_from(values: dict[str, Any], path: Path) -> Recipe:
    _check(path, values, read_toml(RECIPES["kunet-fast"]))
    lists: dict[str, Any] = {key: tuple(values[key]) for key in ("thumbnail_size", "held_out")}
    recipe = Recipe(**values | lists)
    if recipe.task == "kunet-fast" and recipe.parts != Parts():
        raise InputError(f"{path}: x, y, plain_skip, kic_dm and kic_f are for the tasks {', '.join(NETWORK_TASKS)}")
    if recipe.task != "kunet-fast" and not recipe.kunet_width:
        raise InputError(f"{path}: kunet_width must be at least 1 for the task {recipe.task}")
    return recipe


def _check(path: Path, values: dict[str, Any], defaults: dict[str, Any]) -> None:
    for key, value in values.items():
        if wanted := _wanted_instead(key, value, defaults[key]):
            raise InputError(f"{path}: {key} must be {wanted}, not {value!r}")


def _wanted_instead(key: str, value: Any, default: Any) -> str | None:
    """What the key takes, if `value` is not that."""
    if key in _RANGES:
        low, high = _RANGES[key]
        whole = isinstance(default, int)
        fits = type(value) in ((int,) if whole else (int, float)) and low <= value <= high
        wanted = f"a {'whole ' if whole else ''}number from {low} to {high}"
    elif key in _WORDS:
        fits, wanted = value in _WORDS[key], f"one of {', '.join(_WORDS[key])}"
    elif isinstance(default, bool):
        fits, wanted = isinstance(value, bool), "true or false"
    elif key == "crop_size":
        fits, wanted = type(value) is int and value in range(16, 1025, 8), "a multiple of 8 from 16 to 1024"
    elif key == "thumbnail_size":
        sides = range(4, MAX_THUMBNAIL_SIDE + 1, 4)
        fits = isinstance(value, list) and len(value) == 2 and all(type(n) is int and n in sides for n in value)
        wanted = f"a height and a width, each a multiple of 4 up to {MAX_THUMBNAIL_SIDE}"
    elif key == "held_out":
        fits = isinstance(value, list) and all(isinstance(name, str) for name in value)
        wanted = "a list of scene names"
    else:
        fits = (
            isinstance(value, dict)
            and value.keys() <= default.keys()
            and all(type(share) in (int, float) and 0 <= share < math.inf for share in value.values())
            and any(value.values())
        )
        wanted = f"a table of shares, not all zero, for some of {', '.join(default)}"
    return None if fits else wanted
