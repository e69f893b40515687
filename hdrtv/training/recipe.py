"""A training recipe: a TOML file whose keys replace those of the bundled one for its task."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar

from hdrtv.errors import InputError
from hdrtv.files.tomlfile import naming, read_toml
from hdrtv.models.checkpoint import NETWORK_TASKS, Parts

RECIPES = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}
RECIPE_VERSION = 3

GRADERS = (
    "aces1",
    "aces2",
    "filmic",
    "pair",
    "clip",
    "knee",
    "cube",
    "hdrtv1k",
    "bt2446a",
    "bt2446c",
    "bt2390",
    "card",
)
# Keys of version 2 that tuned the thumbnail network. A recipe may still have them, and they have no effect.
RETIRED_KEYS = ("thumbnail_size", "graphics_weight", "max_white_nits", "titles")

Value = TypeVar("Value")


def _within(low: float, high: float) -> Any:
    return field(metadata={"within": (low, high)})


def _such_as(wanted: str, fits: Callable[[Any], bool] = lambda value: True) -> Any:
    return field(metadata={"wanted": wanted, "fits": fits})


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of a training run. Each field's metadata is for `schema.key`.

    It is a plain dataclass, so that a pack can train where pydantic is not installed.
    """

    version: int = _within(1, RECIPE_VERSION)
    task: Literal["kunet-fast", "regions", "kunet", "hdrtv1k", "ntire"]
    seed: int = _within(0, 2**32 - 1)
    map_width: int = _within(1, 256)
    kunet_width: int = _within(0, 64)
    crop_size: int = _such_as("a multiple of 8 from 16 to 1024", lambda side: side in range(16, 1025, 8))
    crops: int = _within(1, 200_000)
    reuse: int = _within(1, 10**6)
    steps: int = _within(1, 10**8)
    batch_size: int = _within(1, 1024)
    learning_rate: float = _within(1e-8, 1)
    halve_every: int = _within(0, 10**8)
    highlight_weight: float = _within(0, 100)
    fonts: tuple[str, ...] = _such_as("a list of font files, folders or patterns")
    coded: float = _within(0, 1)
    held_out: tuple[str, ...] = _such_as("a list of scene names")
    held_out_crops: int = _within(1, 20_000)
    keep: Literal["best", "last"]
    x: bool
    y: bool
    plain_skip: bool
    kic_dm: bool
    kic_f: bool
    mask_loss: bool
    mix: dict[str, float] = _such_as(  # noqa: RUF009
        f"a table of shares, not all zero, for some of {', '.join(GRADERS)}",
        lambda mix: mix.keys() <= set(GRADERS) and any(mix.values()) and min(mix.values()) >= 0,
    )

    @property
    def parts(self) -> Parts:
        return Parts(**{part.name: getattr(self, part.name) for part in fields(Parts)})

    @property
    def trains_regions(self) -> bool:
        return self.task in ("kunet-fast", "regions") and self.kunet_width > 0

    @property
    def steps_per_round(self) -> int:
        """The number of steps for which one set of crops is trained on, before fresh ones are made."""
        return max(1, self.crops * self.reuse // self.batch_size)


def read_recipe(name: str, only_pairs: bool = False) -> Recipe:
    """Read a bundled recipe by name, or a file. Data that is all pairs is used as it is, unless a file has a mix."""
    path = RECIPES.get(name.lower(), Path(name))
    given = _without_retired_keys(read_toml(path))
    with naming(path):
        given |= _checked_words(given)
    values = read_toml(RECIPES["kunet-fast"]) | read_toml(RECIPES[given.get("task", "kunet-fast")]) | given
    if only_pairs and (name.lower() in RECIPES or "mix" not in given):
        values["mix"] = {"pair": 100}
    if "held_out_crops" not in given:
        values["held_out_crops"] = min(values["held_out_crops"], 1 + values["crops"] // 4)
    return recipe_from(values, path)


def recipe_from(values: dict[str, Any], path: Path) -> Recipe:
    lists: dict[str, Any] = {key: tuple(values.get(key, ())) for key in ("fonts", "held_out")}
    recipe = Recipe(**_without_retired_keys(values) | lists)
    if recipe.task not in NETWORK_TASKS and recipe.parts != Parts():
        raise InputError(f"{path}: x, y, plain_skip, kic_dm and kic_f are for the tasks {', '.join(NETWORK_TASKS)}")
    if recipe.task != "kunet-fast" and not recipe.kunet_width:
        raise InputError(f"{path}: kunet_width must be at least 1 for the task {recipe.task}")
    return recipe


def _without_retired_keys(values: dict[str, Value]) -> dict[str, Value]:
    return {key: value for key, value in values.items() if key not in RETIRED_KEYS}


def _checked_words(given: dict[str, object]) -> dict[str, str]:
    """Check every key, and give the words in lower case. Numbers stay as typed: a run's saved state hashes them."""
    from pydantic import create_model

    from hdrtv.schema import Table, key

    as_toml_has_them: dict[object, object] = {tuple[str, ...]: list[str]}
    keys: dict[str, Any] = {
        each.name: (as_toml_has_them.get(each.type, each.type), key(None, **each.metadata)) for each in fields(Recipe)
    }
    table = create_model("Recipe", __base__=Table, **keys).checked(given, str)
    return {name: value for name, value in table.given().items() if isinstance(value, str)}
