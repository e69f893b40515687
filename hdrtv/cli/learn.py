"""`hdrtv train`."""

import os
from typing import Annotated

from typer import Argument, Option

import hdrtv
from hdrtv.cli.terminal import progress_bar, say
from hdrtv.notices import TrainingProgress
from hdrtv.text import printable


def train(
    data: Annotated[str, Argument(metavar="DATA", help="HDR pictures or videos, paired folders, or a .pack file.")],
    output: Annotated[str, Argument(metavar="OUT", help="The weights to write, such as mine.npz; or a .pack file.")],
    sdr: Annotated[str | None, Option(help="The SDR version of DATA: a video, or a folder.")] = None,
    recipe: Annotated[
        str | None, Option(help="kunet-fast, kunet, color-map, hdrtv1k, ntire, or a TOML file of changes to one.")
    ] = None,
    steps: Annotated[int | None, Option(help="How many steps to train for, in place of the recipe's.")] = None,
    start_from: Annotated[
        list[str] | None, Option(metavar="WEIGHTS", help="Go on from a weights file, kunet-fast or kunet.")
    ] = None,
    device: Annotated[str | None, Option(help="cpu, cuda or cuda:N. A GPU, if there is one.")] = None,
    minutes: Annotated[float | None, Option(help="Stop after this long. The same command goes on.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Start again, and replace an existing file.")] = False,
) -> None:
    """Train weights on HDR pictures or videos."""
    latest = TrainingProgress("", 0, 0)
    is_first_rank = os.environ.get("RANK", "0") == "0"
    with progress_bar("a second", is_first_rank) as update:

        def show(progress: TrainingProgress) -> None:
            nonlocal latest
            latest = progress
            update(progress.stage, progress.done, progress.total)
            if progress.scores:
                say(progress.describe_scores())

        common: dict = {"sdr": sdr, "recipe": recipe, "steps": steps, "start_from": start_from, "overwrite": overwrite}
        if output.lower().endswith(".pack"):
            hdrtv.make_pack(data, output, on_progress=show, **common)
            outcome = "ready; give it to hdrtv train as DATA"
        else:
            hdrtv.train(data, output, device=device, minutes=minutes, on_progress=show, **common)
            outcome = latest.describe_end()
    if is_first_rank:
        print(printable(f"{output}: {outcome}"))
