"""A pack: a recipe, its starting weights and ready-made examples in one small file, to train on another machine."""

import io
import json
import zlib
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from hdrtv.errors import SettingError
from hdrtv.files.archive import reading_archive, to_member, write_archive
from hdrtv.models.checkpoint import Checkpoint, from_archive
from hdrtv.training.objective import Examples, count_of
from hdrtv.training.recipe import Recipe, recipe_from

FORMAT = "hdrtv-training-pack"
FORMAT_VERSION = 1
SUFFIX = ".pack"
MAX_BYTES = 50 << 20
MAX_UNPACKED_BYTES = 2 << 30


def packed(recipe: Recipe, start: Checkpoint | None, examples: Examples, held_out: Examples | None) -> bytes:
    """Build the bytes of a pack, with as many of the examples as fit in `MAX_BYTES`."""
    fixed = {}
    if start:
        start.write(weights := io.BytesIO())
        fixed["start"] = to_member(weights.getvalue())
    sets = {"examples": examples, "held_out": held_out or {}}
    share = min(1.0, 0.97 * MAX_BYTES / sum(map(_estimated_bytes, sets.values())))
    while share * count_of(examples) >= 1:
        arrays = {
            f"{kind}/{name}": _differences(tensor[: max(1, int(share * len(tensor)))].numpy())
            for kind, each in sets.items()
            for name, tensor in each.items()
        }
        write_archive(file := io.BytesIO(), FORMAT, FORMAT_VERSION, {"recipe": asdict(recipe)}, fixed | arrays)
        if file.tell() < MAX_BYTES:
            return file.getvalue()
        share *= 0.97 * MAX_BYTES / file.tell()
    raise SettingError(f"not even one example fits in a pack of {MAX_BYTES >> 20} MiB; lower the recipe's sizes")


def read_pack(path: Path) -> tuple[Recipe, Checkpoint | None, Examples, Examples | None]:
    with reading_archive(path, "a training pack", FORMAT, FORMAT_VERSION, MAX_UNPACKED_BYTES) as (description, archive):
        examples, held_out = (
            {name[len(kind) :]: torch.from_numpy(_sums(archive[name])) for name in archive if name.startswith(kind)}
            for kind in ("examples/", "held_out/")
        )
        start = None
        if "start" in archive:
            weights = np.load(io.BytesIO(archive["start"].tobytes()))
            start = from_archive(json.loads(weights["description"].tobytes()), weights)
        if not count_of(examples):
            raise ValueError(description)
        return recipe_from(description["recipe"], path), start, examples, held_out or None


def _estimated_bytes(examples: Examples) -> float:
    samples = [(tensor[:16], len(tensor)) for tensor in examples.values()]
    return sum(len(zlib.compress(_differences(some.numpy()).tobytes())) * count / len(some) for some, count in samples)


def _differences(array: np.ndarray) -> np.ndarray:
    """Store int16 pictures as differences along their rows, which deflate much better since neighbours are alike."""
    return np.diff(array, axis=2, prepend=np.int16(0)) if array.dtype == np.int16 else array


def _sums(array: np.ndarray) -> np.ndarray:
    return array.cumsum(2, dtype=np.int16) if array.dtype == np.int16 else array
