"""The training loop: the same for every task, on one device or on several, and resumable."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

import torch
from torch.nn.parallel import DistributedDataParallel

from hdrtv.errors import HdrtvError
from hdrtv.models.checkpoint import Checkpoint
from hdrtv.notices import TrainingProgress
from hdrtv.training.kunet import KunetObjective
from hdrtv.training.kunet_fast import FastObjective
from hdrtv.training.objective import Examples, Objective, count_of, take
from hdrtv.training.paper import PaperObjective
from hdrtv.training.recipe import Recipe
from hdrtv.training.regions import RegionObjective
from hdrtv.training.state import RunFiles
from hdrtv.training.workers import Workers

STEPS_PER_CHECKPOINT = 500
_OBJECTIVES = {
    "kunet-fast": FastObjective,
    "regions": RegionObjective,
    "kunet": KunetObjective,
    "hdrtv1k": PaperObjective,
    "ntire": PaperObjective,
}


@dataclass(frozen=True)
class TrainingTask:
    """The inputs of a training run: its recipe, its starting weights, and its examples to train and score on."""

    recipe: Recipe
    start: Checkpoint | None
    examples: Callable[[int], Examples]  # Makes the examples of the round with this number.
    held_out: Callable[[], Examples | None]
    identity: str  # Tells this data from other data, so that only the same run is resumed.


def fit(
    task: TrainingTask,
    files: RunFiles,
    workers: Workers,
    deadline: float,
    on_progress: Callable[[TrainingProgress], None],
) -> Checkpoint:
    """Train until the recipe's last step or until `time.monotonic` passes the deadline, and give the weights kept."""
    recipe = task.recipe
    torch.manual_seed(recipe.seed)
    objective = _OBJECTIVES[recipe.task](recipe, task.start).to(workers.device)
    optimiser = objective.optimiser()
    state = files.resume(objective, optimiser)
    loss_of = DistributedDataParallel(objective, find_unused_parameters=True) if workers.size > 1 else objective
    held_out = task.held_out() if workers.leads else None
    examples: Examples = {}
    stopping = False
    while state.step < recipe.steps and not stopping:
        round_number, place = divmod(state.step, recipe.steps_per_round)
        if not (place and examples):
            examples = {}  # Frees the last round's memory first.
            examples = task.examples(round_number)
        count = count_of(examples)
        # Seeded by the step, so that a resumed run repeats an unbroken one.
        torch.manual_seed(hash((recipe.seed, round_number, place * recipe.batch_size // count)))
        order = torch.randperm(count).repeat(2 + recipe.batch_size // count)
        indices = order[place * recipe.batch_size % count :][: recipe.batch_size]
        torch.manual_seed(hash((recipe.seed, state.step, workers.rank, 1)))
        state.step += 1
        for group in optimiser.param_groups:
            group["lr"] = learning_rate(recipe, state.step)
        optimiser.zero_grad()
        loss = loss_of(take(examples, indices, workers.device))
        loss.backward()
        norms = [torch.nn.utils.clip_grad_norm_(part, objective.max_gradient) for part in objective.clipped_apart()]
        if not all(norm.isfinite() for norm in norms):
            raise HdrtvError(f"training diverged at step {state.step}; lower the recipe's learning_rate")
        optimiser.step()
        stopping = workers.any(time.monotonic() > deadline)
        scores = None
        if workers.leads and (state.step % STEPS_PER_CHECKPOINT == 0 or state.step == recipe.steps or stopping):
            scores = score(objective, held_out, recipe.batch_size, workers.device) if held_out else None
            if scores is None or recipe.keep == "last" or scores["loss"] <= state.best_loss or not files.has_weights:
                state.best_loss = scores["loss"] if scores else math.inf
                files.save_weights(objective.checkpoint(_record(task, state.step, scores)))
            files.save_state(state, objective, optimiser)
        on_progress(TrainingProgress("Training", state.step, recipe.steps, scores))
    workers.any(False)  # The others wait for the leader's last save.
    return files.finish(state.step >= recipe.steps and workers.leads)


def learning_rate(recipe: Recipe, step: int) -> float:
    if recipe.halve_every:
        return recipe.learning_rate / 2 ** ((step - 1) // recipe.halve_every)
    return recipe.learning_rate * min(1, step / 100) * math.cos(math.pi / 2 * (step - 1) / recipe.steps) ** 2


@torch.no_grad()
def score(objective: Objective, examples: Examples, batch_size: int, device: torch.device) -> dict[str, float]:
    """Average the task's measures over the examples, and the whole loss, by which checkpoints are chosen."""
    torch.manual_seed(0)
    batches = (take(examples, indices, device) for indices in torch.arange(count_of(examples)).split(batch_size))
    objective.eval()
    rows = [objective.measures(batch) | {"loss": objective(batch)[None]} for batch in batches]
    objective.train()
    means = {name: float(torch.cat([row[name] for row in rows]).nanmean()) for name in rows[0]}
    return {name: float(f"{mean:.5g}") for name, mean in means.items() if name == "loss" or math.isfinite(mean)}


def _record(task: TrainingTask, step: int, scores: dict[str, float] | None) -> dict[str, object]:
    history: dict[str, object] = {"started_from": task.start.training} if task.start else {}
    return {"recipe": asdict(task.recipe), "steps": step, "held_out_scores": scores} | history
