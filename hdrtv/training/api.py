"""`hdrtv.train` and `hdrtv.make_pack`, which turn a user's pictures into a weights file or a training pack."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from hdrtv.errors import HdrtvError, InputError, SettingError, install_hint
from hdrtv.files.inputs import spare_inputs, with_members
from hdrtv.files.staging import Name, staged_file
from hdrtv.models.checkpoint import BUNDLED, Checkpoint, read_checkpoint
from hdrtv.notices import TrainingProgress, ignore, log
from hdrtv.training.recipe import Recipe, read_recipe

if TYPE_CHECKING:
    from hdrtv.training.loop import TrainingTask

Names = Name | Sequence[Name] | None
OnProgress = Callable[[TrainingProgress], None]


def train(
    data: Name,
    output: Name,
    *,
    sdr: Name | None = None,
    recipe: Name | None = None,
    steps: int | None = None,
    start_from: Names = None,
    device: str | None = None,
    minutes: float | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore,
) -> Checkpoint:
    """Train weights on `data`, and write them to `output`. docs/training.md lists what `data` may be.

    `recipe` is a bundled recipe's name or a file, and `steps` replaces its length. `start_from` is a weights file or a
    bundled model's name. A run that is stopped, or that runs out of `minutes`, goes on when it is called again.
    """
    if minutes is not None and not minutes > 0:
        raise SettingError(f"--minutes must be more than zero, not {minutes:g}")
    deadline = time.monotonic() + 60 * (minutes or math.inf)
    spare_inputs([output], with_members(data, sdr, recipe, *_listed(start_from)))
    with _requiring_train_extra():
        from hdrtv.training.loop import fit
        from hdrtv.training.pack import SUFFIX
        from hdrtv.training.state import RunFiles, stopped_paper_restorer
        from hdrtv.training.workers import joined

        earlier = None if overwrite else stopped_paper_restorer(Path(output))
        start_from = output if earlier else start_from
        with joined(device) as workers:
            if Path(data).suffix.lower() != SUFFIX:
                task = _from_pictures(data, sdr, recipe, steps, start_from, workers.rank, on_progress, earlier)
            elif sdr or recipe:
                raise SettingError(f"{fspath(data)} holds its own examples and recipe; leave out --sdr and --recipe")
            else:
                task = _from_pack(Path(data), steps, start_from, workers.rank, workers.size)
            start = task.start and (task.start.training, task.start.fast and task.start.fast.network_onnx)
            if task.recipe.task == "kunet" and task.start and task.start.has_paper_restorer:
                start = None  # Such a run resumes from its own weights, which change as it trains.
            identity = hashlib.sha256(repr((task.recipe, task.identity, start)).encode()).hexdigest()
            files = RunFiles(Path(output), identity, task.recipe, overwrite)
            try:
                return fit(task, files, workers, deadline, on_progress)
            except BaseException as error:
                if files.has_weights and not isinstance(error, Exception):
                    error.add_note(f"{fspath(output)} holds the weights so far, and the same command goes on")
                raise


def make_pack(
    data: Name,
    output: Name,
    *,
    sdr: Name | None = None,
    recipe: Name | None = None,
    steps: int | None = None,
    start_from: Names = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore,
) -> None:
    """Write a .pack file of under 50 MiB, which `train` takes as its data and which needs only PyTorch and NumPy."""
    spare_inputs([output], with_members(data, sdr, recipe, *_listed(start_from)))
    with _requiring_train_extra():
        from hdrtv.training.pack import SUFFIX, packed

        if Path(output).suffix.lower() != SUFFIX:
            raise SettingError(f"a pack's name must end in {SUFFIX}, unlike {fspath(output)}")
        with staged_file(Path(output), overwrite) as staged:
            task = _from_pictures(data, sdr, recipe, steps, start_from, 0, on_progress)
            staged.write_bytes(packed(task.recipe, task.start, task.examples(0), task.held_out()))


@contextmanager
def _requiring_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise HdrtvError(f"training needs {error.name}; {install_hint('train')}") from error


def _with_steps(recipe: Recipe, steps: int | None) -> Recipe:
    if steps is not None and steps < 1:
        raise SettingError(f"--steps must be at least 1, not {steps}")
    return replace(recipe, steps=steps or recipe.steps)


def _listed(names: Names) -> list[Name]:
    return [names] if isinstance(names, str | PathLike) else list(names or ())


def _starting_point(recipe: Recipe, names: Names) -> tuple[Recipe, Checkpoint | None]:
    """Read the starting weights, and give them with a recipe that has their sizes.

    The tasks `kunet` and `regions` build on a kunet-fast, which is the bundled one unless another is named.
    """
    listed = _listed(names) or (["kunet-fast"] if recipe.task in ("kunet", "regions") else [])
    start = None
    for name in listed:  # A later one replaces the parts that it has, as when kunet moves to another kunet-fast.
        later = read_checkpoint(BUNDLED.get(fspath(name).lower(), Path(name)))
        start = (
            replace(start, fast=later.fast or start.fast, network=later.network or start.network) if start else later
        )
    if start is None:
        return recipe, None
    fast = start.fast
    network = start.network
    if recipe.task == "regions" and fast and not _listed(names):
        return recipe, _curves_alone(start)
    if recipe.task in ("kunet-fast", "regions") and fast:
        if recipe.kunet_width and fast.kunet_width and not fast.has_region_network:
            return _with_bundled_network(recipe, start)
        width = recipe.kunet_width and (fast.kunet_width or recipe.kunet_width)
        return replace(recipe, map_width=fast.map_width, kunet_width=width), start
    if network and network.task == recipe.task:
        return replace(recipe, kunet_width=network.width), start
    if recipe.task == "kunet" and fast and fast.kunet_width:
        return recipe, start
    raise SettingError(f"--start-from {fspath(name)} holds no weights that the task {recipe.task} can go on from")


def _curves_alone(bundled: Checkpoint) -> Checkpoint:
    """Strip the bundled weights down to their curves, with the record of the run that trained those."""
    assert bundled.fast
    return Checkpoint(bundled.fast.without_network(), None, bundled.training.get("started_from", bundled.training))


def _with_bundled_network(recipe: Recipe, start: Checkpoint | None) -> tuple[Recipe, Checkpoint]:
    """Put the bundled region network in place of an earlier kind, which cannot be trained further.

    The curves of `start` are kept.
    """
    bundled = read_checkpoint(BUNDLED["kunet-fast"])
    assert bundled.fast
    curves = (start.fast if start and start.fast else bundled.fast).without_network()
    fast = replace(bundled.fast, map_width=curves.map_width, tensors=bundled.fast.tensors | curves.tensors)
    return replace(recipe, map_width=fast.map_width, kunet_width=fast.kunet_width), replace(start or bundled, fast=fast)


def _from_pictures(
    data: Name,
    sdr: Name | None,
    recipe_name: Name | None,
    steps: int | None,
    start_from: Names,
    rank: int,
    on_progress: OnProgress,
    earlier: Recipe | None = None,
) -> "TrainingTask":
    from hdrtv.training.assets import Assets, find_assets
    from hdrtv.training.examples import can_supply, make_examples
    from hdrtv.training.loop import TrainingTask
    from hdrtv.training.objective import Examples
    from hdrtv.training.sources import Source, find_sources, split

    sources = find_sources(Path(data), Path(sdr) if sdr else None)
    given = read_recipe(fspath(recipe_name or "kunet-fast"), only_pairs=all(each.kind == "pairs" for each in sources))
    given = earlier if earlier and earlier.task == given.task else given
    recipe, start = _starting_point(_with_steps(given, steps), start_from)
    trained_on, held_out = split(sources, recipe.held_out)
    assets = find_assets(Path(data), recipe)
    assets, held_out_assets = assets.split() if held_out else (assets, assets)
    if not can_supply(trained_on, recipe, assets):
        raise InputError(
            f"{fspath(data)} has nothing that this recipe can train on; see its task ({recipe.task}), held_out and mix"
        )

    def examples_from(stage: str, chosen: list[Source], own_assets: Assets, count: int, *seed: int) -> Examples:
        def on_each(done: int) -> None:
            on_progress(TrainingProgress(stage, done, count))

        return make_examples(chosen, recipe, own_assets, count, (recipe.seed, *seed), on_each)

    crops = min(recipe.crops, recipe.steps * recipe.batch_size)  # A short run would not see them all.
    scored = min(recipe.held_out_crops, 1 + crops // 2)
    can_score = can_supply(held_out, recipe, assets)
    return TrainingTask(
        recipe,
        start,
        lambda number: examples_from("Making crops", trained_on, assets, crops, 1 + number, rank),
        lambda: examples_from("Making held-out crops", held_out, held_out_assets, scored) if can_score else None,
        repr([each.shot.name for each in sources]),
    )


def _from_pack(path: Path, steps: int | None, start_from: Names, rank: int, size: int) -> "TrainingTask":
    from hdrtv.training.loop import TrainingTask
    from hdrtv.training.pack import read_pack

    recipe, start, examples, held_out = read_pack(path)
    if start_from:
        recipe, start = _starting_point(recipe, start_from)
    if recipe.trains_regions and "cells" not in examples:
        log.warning(
            f"{path} has no examples of regions, so it trains the curves, and the network stays the bundled one"
        )
        recipe, start = _with_bundled_network(recipe, start)
    own = {name: tensor[rank % len(tensor) :: size] for name, tensor in examples.items()}
    with path.open("rb") as file:
        identity = hashlib.file_digest(file, "sha256").hexdigest()
    return TrainingTask(_with_steps(recipe, steps), start, lambda number: own, lambda: held_out, identity)
