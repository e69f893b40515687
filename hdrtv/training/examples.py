"""Making a round of examples from the sources, in the form that a task's objective takes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from hdrtv.color.channels import top_of
from hdrtv.color.transfer import nits_to_pq
from hdrtv.errors import InputError
from hdrtv.training.assets import Assets
from hdrtv.training.clips import CROPS_PER_CLIP, clip_crops
from hdrtv.training.grading import MIN_SIDE, SOURCE_KINDS, Graded, LoadedSource, graded, undamaged, usable_mix
from hdrtv.training.kunet_fast import PIXELS_ANYWHERE, PIXELS_IN_HIGHLIGHTS
from hdrtv.training.objective import STEPS, Examples
from hdrtv.training.recipe import Recipe
from hdrtv.training.region_crops import region_example
from hdrtv.training.sources import Source

HIGHLIGHT_THRESHOLD = 0.9
CROPS_PER_GRADING = 4  # A graded picture is much larger than a crop, and takes much longer to make.
CLIPS_PER_GRADING = 2
_CROPS_PER_PICTURE = {
    "kunet-fast": CROPS_PER_GRADING,
    "regions": 3 * CROPS_PER_GRADING,  # Most of this task's backgrounds are not the graded picture.
    "kunet": CLIPS_PER_GRADING * CROPS_PER_CLIP,
}
_PAPER_KINDS = {"hdrtv1k": "pairs", "ntire": "ntire"}

GradingJob = tuple[str, np.random.Generator]  # A grader's name, and the random numbers of one picture.


def can_supply(sources: Sequence[Source], recipe: Recipe, assets: Assets) -> bool:
    if recipe.task in _PAPER_KINDS:
        return any(source.kind == _PAPER_KINDS[recipe.task] for source in sources)
    return bool(usable_mix(recipe.mix, sources, assets))


def make_examples(
    sources: Sequence[Source],
    recipe: Recipe,
    assets: Assets,
    count: int,
    seed: Sequence[int],
    on_each: Callable[[int], None],
) -> Examples:
    """Make at least `count` shuffled examples, which depend on the seed alone.

    Each source is read once, in a pool with as many threads as PyTorch uses.
    """
    per_picture = _CROPS_PER_PICTURE.get(recipe.task, 1)
    pictures = -(-count // per_picture)
    rng = np.random.default_rng(seed)
    jobs = _jobs_by_source(sources, recipe, assets, pictures, rng)

    def fill(job: tuple[int | None, list[GradingJob]]) -> list[Examples]:
        loaded = None if job[0] is None else _load(sources[job[0]], recipe)
        return [example for grader, own_rng in job[1] for example in _examples(grader, loaded, recipe, assets, own_rng)]

    examples: Examples = {}
    places = rng.permutation(pictures * per_picture)
    done = 0
    pool = ThreadPoolExecutor(torch.get_num_threads(), "hdrtv-grade")
    try:
        for example in (example for made in pool.map(fill, jobs.items()) for example in made):
            examples = examples or {name: part.new_empty(len(places), *part.shape) for name, part in example.items()}
            for name, part in example.items():
                examples[name][places[done]] = part
            done += 1
            on_each(min(done, count))
    finally:
        pool.shutdown(cancel_futures=True)
    return examples


def _jobs_by_source(
    sources: Sequence[Source], recipe: Recipe, assets: Assets, count: int, rng: np.random.Generator
) -> dict[int | None, list[GradingJob]]:
    """Choose a grader and a source for each of `count` pictures, and group them by the source's index."""
    paper_kind = _PAPER_KINDS.get(recipe.task)
    mix, kinds = (
        ({"as is": 1.0}, {"as is": (paper_kind,)})
        if paper_kind
        else (usable_mix(recipe.mix, sources, assets), SOURCE_KINDS)
    )
    fitting = {name: [i for i, each in enumerate(sources) if each.kind in kinds.get(name, ())] for name in mix}
    jobs: dict[int | None, list[GradingJob]] = defaultdict(list)
    for grader, own_rng in zip(rng.choice(list(mix), count, p=list(mix.values())), rng.spawn(count), strict=True):
        candidates = fitting[grader]
        jobs[candidates[rng.integers(len(candidates))] if candidates else None].append((str(grader), own_rng))
    return jobs


def _load(source: Source, recipe: Recipe) -> LoadedSource:
    sdr, hdr = source.shot.read()
    least = recipe.crop_size if recipe.task in _PAPER_KINDS else MIN_SIDE
    if min(hdr.shape[:2]) < least:
        raise InputError(f"{source.shot.name} is too small to train on; each side needs {least} pixels")
    return LoadedSource(source.kind, sdr, hdr)


def _examples(
    grader: str, loaded: LoadedSource | None, recipe: Recipe, assets: Assets, rng: np.random.Generator
) -> Iterator[Examples]:
    if recipe.task in _PAPER_KINDS:
        assert loaded
        yield _paper_crop(loaded, recipe, rng)
        return
    if recipe.task == "kunet":
        clean = undamaged(grader, loaded, assets, rng)[0].astype(np.float32)
        for _ in range(CLIPS_PER_GRADING):
            for arrived, truth in clip_crops(clean, recipe.crop_size, recipe.coded, assets.fonts, rng):
                yield {"sdr": _codes(arrived), "clean": _codes(truth)}
        return
    picture = graded(grader, loaded, recipe, assets, rng)
    [drawing] = rng.spawn(1)  # A separate generator, so that the curves learn the same with or without a network.
    for _ in range(_CROPS_PER_PICTURE[recipe.task]):
        example = _pixels(picture, rng) if recipe.task == "kunet-fast" else {}
        if recipe.trains_regions:
            drawn = region_example(picture.clean if loaded else None, recipe.crop_size, assets, drawing)
            example |= {name: torch.from_numpy(part) for name, part in drawn.items()}
        yield example


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32, order="C"))


def _codes(picture: np.ndarray) -> Tensor:
    return (_tensor(picture) * STEPS).round().short()


def _window(shape: tuple[int, ...], size: int, rng: np.random.Generator) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start in rng.integers(np.subtract(shape[:2], size) + 1))


def _paper_crop(loaded: LoadedSource, recipe: Recipe, rng: np.random.Generator) -> Examples:
    assert loaded.sdr is not None
    window = _window(loaded.hdr.shape, recipe.crop_size, rng)
    turns = rng.integers(4)
    step = rng.choice([1, -1])
    sdr, hdr = (np.rot90(picture[window], int(turns))[::step] for picture in (loaded.sdr, loaded.hdr))
    return {"sdr": _codes(sdr), "hdr": _tensor(hdr if recipe.task == "ntire" else nits_to_pq(hdr)).half()}


def _pixels(picture: Graded, rng: np.random.Generator) -> Examples:
    sdr = picture.sdr.reshape(-1, 3)
    nits = picture.nits.reshape(-1, 3)
    bright = np.flatnonzero(top_of(sdr) > HIGHLIGHT_THRESHOLD)
    has_highlights = bright.size >= 30
    anywhere = rng.integers(len(sdr), size=PIXELS_ANYWHERE)
    chosen = np.concatenate([anywhere, rng.choice(bright if has_highlights else anywhere, PIXELS_IN_HIGHLIGHTS)])
    return {
        "sdr": _tensor(sdr[chosen]).half(),
        "hdr": _tensor(nits_to_pq(nits[chosen])).half(),
        "has_highlights": torch.tensor(has_highlights),
    }
