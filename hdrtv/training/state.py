"""The two files of a training run: its weights, and beside them the state that lets the same command go on."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

import torch

from hdrtv.errors import InputError, OutputError
from hdrtv.files.staging import check_destination, staged_file
from hdrtv.models.checkpoint import BUNDLED, Checkpoint, read_checkpoint
from hdrtv.models.freeze import load_into
from hdrtv.training.recipe import Recipe, recipe_from

STATE_VERSION = 4
_UNCHANGED_SINCE = {"kunet-fast": 4, "kunet": 3}  # Before these versions, a task had another loss and optimiser state.


@dataclass
class State:
    step: int = 0
    best_loss: float = math.inf


class RunFiles:
    """The weights file of a run, and the state file beside it.

    `identity` stands for the recipe, the data and the starting weights. Another run's state is never resumed.
    """

    def __init__(self, weights: Path, identity: str, recipe: Recipe, overwrite: bool) -> None:
        self._weights = weights
        self._identity = identity
        self._recipe = recipe
        self._state = _state_beside(weights)
        self._stored = None if overwrite or not self._state.exists() else self._read_state()
        self.has_weights = self._stored is not None and weights.is_file()
        check_destination(weights, overwrite or self.has_weights)
        if not weights.parent.is_dir():
            raise OutputError(f"cannot write {weights}: there is no folder {weights.parent}")

    def resume(self, model: torch.nn.Module, optimiser: torch.optim.Optimizer) -> State:
        if self._stored is None:
            return State()
        if self._recipe.trains_regions and self._stored["version"] < _UNCHANGED_SINCE["kunet-fast"]:
            self._load_bundled_network(model)
        load_into(model, self._stored["model"])
        state = State(**self._stored["state"])
        if self._stored["version"] < _UNCHANGED_SINCE.get(self._recipe.task, 1):
            return State(state.step)
        optimiser.load_state_dict(self._stored["optimiser"])
        return state

    def save_weights(self, checkpoint: Checkpoint) -> None:
        _replace(self._weights, checkpoint.write)
        self.has_weights = True

    def save_state(self, state: State, model: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
        stored = {"version": STATE_VERSION, "identity": self._identity, "state": asdict(state)}
        stored |= {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
        _replace(self._state, lambda file: torch.save(stored, file))

    def finish(self, complete: bool) -> Checkpoint:
        if complete:
            self._state.unlink(missing_ok=True)
        return read_checkpoint(self._weights)

    def _load_bundled_network(self, model: torch.nn.Module) -> None:
        """Load the bundled region network into a run that had an earlier kind.

        Such a run may have too few steps left to train a new network from nothing.
        """
        bundled = read_checkpoint(BUNDLED["kunet-fast"]).fast
        if bundled and bundled.kunet_width == self._recipe.kunet_width:
            own = {name: tensor for name, tensor in bundled.tensors.items() if name.startswith("regions.")}
            load_into(model, {f"model.{name}": torch.from_numpy(tensor) for name, tensor in own.items()})

    def _read_state(self) -> dict:
        try:
            stored = torch.load(self._state, map_location="cpu", weights_only=True)
            version = int(stored["version"])
            identity = stored["identity"]
        except Exception as error:  # A wrong file can make the unpickler raise nearly anything.
            raise InputError(f"{self._state} is damaged; pass --overwrite to start again") from error
        if version > STATE_VERSION:
            raise InputError(f"{self._state} has format version {version}; upgrade hdrtv to go on from it")
        if not (identity == self._identity if version == STATE_VERSION else self._has_the_same_recipe(version)):
            raise OutputError(
                f"{self._state} is from a run with another recipe, other data or other starting weights; "
                "repeat that command to finish it, or pass --overwrite to start again"
            )
        return stored

    def _has_the_same_recipe(self, version: int) -> bool:
        """Compare the recipe with the one that the weights hold, for a state of an earlier version.

        Its identity is of no use, since that hashed defaults and bundled weights that have changed.
        """
        stored = read_checkpoint(self._weights).training["recipe"] if self._weights.is_file() else {}
        keys = ["task", "seed"]
        if version > 1 or self._recipe.task != "kunet-fast":
            keys += ["kunet_width", "steps", "batch_size", "learning_rate"]
        if version > 1:
            keys += ["map_width"]
        return all(stored.get(key) == getattr(self._recipe, key) for key in keys)


def stopped_paper_restorer(weights: Path) -> Recipe | None:
    """Read the recipe of a stopped run with the `kunet` network of format 2, which the bundled recipe does not fit."""
    if not (weights.is_file() and _state_beside(weights).is_file()):
        return None
    stopped = read_checkpoint(weights)
    return recipe_from(stopped.training["recipe"], weights) if stopped.has_paper_restorer else None


def _state_beside(weights: Path) -> Path:
    return weights.with_name(weights.name + ".state")


def _replace(path: Path, write: Callable[[BinaryIO], None]) -> None:
    with staged_file(path, True, path.parent) as staged, staged.open("wb") as file:
        write(file)
