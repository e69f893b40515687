"""Making a round of examples from the sources, in the form that a task's objective takes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from hdrtv.color.transfer import nits_to_pq
from hdrtv.errors import InputError
from hdrtv.models.kunet_fast import FastConverter, thumbnail
from hdrtv.training.grading import MIN_SIDE, SOURCE_KINDS, Graded, Loaded, graded, usable_mix
from hdrtv.training.kunet_fast import PIXELS_ANYWHERE, PIXELS_IN_HIGHLIGHTS
from hdrtv.training.objective import STEPS, Examples
from hdrtv.training.recipe import Recipe
from hdrtv.training.sources import Source

HIGHLIGHT_THRESHOLD = 0.9
FADE_LEVELS = (0.88, 0.99)
CROPS_PER_GRADING = 4  # For `kunet`, whose crops are much smaller than a graded picture.
MAP_STEP = 4
_PAPER_KINDS = {"hdrtv1k": "pairs", "ntire": "ntire"}

Order = tuple[str, np.random.Generator]  # A grader's name, and the random numbers of one picture.


def can_supply(sources: Sequence[Source], recipe: Recipe) -> bool:
    if recipe.task in _PAPER_KINDS:
        return any(source.kind == _PAPER_KINDS[recipe.task] for source in sources)
    return bool(usable_mix(recipe.mix, sources))


def make_examples(
    sources: Sequence[Source],
    recipe: Recipe,
    base: FastConverter | None,
    count: int,
    seed: Sequence[int],
    on_each: Callable[[int], None],
) -> Examples:
    """Each source is read once, on one of PyTorch's number of threads. The result depends on the seed alone."""
    pictures = -(-count // CROPS_PER_GRADING) if recipe.task == "kunet" else count
    rng = np.random.default_rng(seed)
    orders = _orders(sources, recipe, pictures, rng)

    def fill(job: tuple[int | None, list[Order]]) -> list[Examples]:
        loaded = None if job[0] is None else _load(sources[job[0]], recipe)
        return [example for grader, own_rng in job[1] for example in _examples(grader, loaded, recipe, base, own_rng)]

    examples: Examples = {}
    places, done = rng.permutation(pictures * (CROPS_PER_GRADING if recipe.task == "kunet" else 1)), 0
    pool = ThreadPoolExecutor(torch.get_num_threads(), "hdrtv-grade")
    try:
        for example in (example for made in pool.map(fill, orders.items()) for example in made):
            examples = examples or {name: part.new_empty(len(places), *part.shape) for name, part in example.items()}
            for name, part in example.items():
                examples[name][places[done]] = part
            done += 1
            on_each(min(done, count))
    finally:
        pool.shutdown(cancel_futures=True)
    return examples


def _orders(
    sources: Sequence[Source], recipe: Recipe, count: int, rng: np.random.Generator
) -> dict[int | None, list[Order]]:
    """What to make, by the index of the source that it is made from."""
    paper_kind = _PAPER_KINDS.get(recipe.task)
    mix, kinds = (
        ({"as is": 1.0}, {"as is": (paper_kind,)}) if paper_kind else (usable_mix(recipe.mix, sources), SOURCE_KINDS)
    )
    fitting = {name: [i for i, each in enumerate(sources) if each.kind in kinds.get(name, ())] for name in mix}
    orders: dict[int | None, list[Order]] = defaultdict(list)
    for grader, own_rng in zip(rng.choice(list(mix), count, p=list(mix.values())), rng.spawn(count), strict=True):
        candidates = fitting[grader]
        orders[candidates[rng.integers(len(candidates))] if candidates else None].append((str(grader), own_rng))
    return orders


def _load(source: Source, recipe: Recipe) -> Loaded:
    sdr, hdr = source.shot.read()
    least = recipe.crop_size if recipe.task in _PAPER_KINDS else MIN_SIDE
    if min(hdr.shape[:2]) < least:
        raise InputError(f"{source.shot.name} is too small to train on; each side needs {least} pixels")
    return Loaded(source.kind, sdr, hdr)


def _examples(
    grader: str, loaded: Loaded | None, recipe: Recipe, base: FastConverter | None, rng: np.random.Generator
) -> Iterator[Examples]:
    if recipe.task in _PAPER_KINDS:
        assert loaded
        yield _paper_crop(loaded, recipe, rng)
    elif base:
        yield from _crops(graded(grader, loaded, recipe, rng), base, recipe.crop_size, rng)
    else:
        yield _sample(graded(grader, loaded, recipe, rng), recipe, rng)


def _tensor(array: Any) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32, order="C"))


def _codes(picture: np.ndarray) -> Tensor:
    return (_tensor(picture) * STEPS).round().short()


def _window(shape: tuple[int, ...], size: int, rng: np.random.Generator) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start in rng.integers(np.subtract(shape[:2], size) + 1))


def _paper_crop(loaded: Loaded, recipe: Recipe, rng: np.random.Generator) -> Examples:
    assert loaded.sdr is not None
    window, turns, step = _window(loaded.hdr.shape, recipe.crop_size, rng), rng.integers(4), rng.choice([1, -1])
    sdr, hdr = (np.rot90(picture[window], int(turns))[::step] for picture in (loaded.sdr, loaded.hdr))
    return {"sdr": _codes(sdr), "hdr": _tensor(hdr if recipe.task == "ntire" else nits_to_pq(hdr)).half()}


@torch.no_grad()
def _crops(picture: Graded, base: FastConverter, size: int, rng: np.random.Generator) -> Iterator[Examples]:
    fields = base.maps_at_full_size(_tensor(picture.sdr)[None])[0].numpy()
    margins = [(0, max(0, size - side)) for side in picture.drawn.shape]
    sdr, clean, nits, drawn, fields = (
        np.pad(part, margins + [(0, 0)] * (part.ndim - 2), "symmetric") for part in (*picture, fields)
    )
    for _ in range(CROPS_PER_GRADING):
        window = _window(drawn.shape, size, rng)
        yield {
            "sdr": _codes(sdr[window]),
            "clean": _codes(clean[window]),
            "hdr": _codes(nits_to_pq(nits[window])),
            "drawn": _tensor(drawn[window]).bool(),
            "fields": avg_pool2d(_tensor(fields[window]).permute(2, 0, 1), MAP_STEP).half(),
        }


def _sample(picture: Graded, recipe: Recipe, rng: np.random.Generator) -> Examples:
    sdr, (height, width) = _tensor(picture.sdr), picture.drawn.shape
    bright = np.flatnonzero(sdr.amax(-1) > HIGHLIGHT_THRESHOLD)
    has_highlights = bright.size >= 30
    anywhere = rng.integers(height * width, size=PIXELS_ANYWHERE)
    chosen = np.concatenate([anywhere, rng.choice(bright if has_highlights else anywhere, PIXELS_IN_HIGHLIGHTS)])
    rows, columns = np.divmod(chosen, width)
    example = {
        "sdr": sdr[rows, columns].half(),
        "hdr": _tensor(nits_to_pq(picture.nits[rows, columns])).half(),
        "drawn": torch.tensor(picture.drawn[rows, columns]),
        "has_highlights": torch.tensor(has_highlights),
    }
    if not recipe.kunet_width:
        return example
    fade = torch.tensor([[rng.uniform(*FADE_LEVELS)]]).half()
    return example | {
        "thumbnails": thumbnail(sdr[None], recipe.thumbnail_size)[0],
        "faded_thumbnails": thumbnail(sdr[None] * fade.float(), recipe.thumbnail_size)[0],
        "fade": fade,
        "positions": _tensor(np.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], -1)).half(),
    }
