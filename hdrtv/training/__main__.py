"""Training from a pack where only PyTorch and NumPy are installed: python -m hdrtv.training PACK OUT."""

import argparse
import sys

from hdrtv.errors import HdrtvError
from hdrtv.notices import TrainingProgress
from hdrtv.text import printable
from hdrtv.training.api import train

parser = argparse.ArgumentParser("python -m hdrtv.training", description="Train from a pack. Repeat it to go on.")
parser.add_argument("data", metavar="PACK")
parser.add_argument("output", metavar="OUT", help="The weights file to write.")
parser.add_argument("--minutes", type=float, default=9.0, help="Stop after this long. The default is 9.")
parser.add_argument("--steps", type=int, help="In place of the recipe's.")
parser.add_argument("--start-from", help="Weights to go on from, in place of the pack's.")
parser.add_argument("--device", help="cpu, cuda or cuda:N.")
parser.add_argument("--overwrite", action="store_true", help="Start again.")
latest = [TrainingProgress("", 0, 0)]


def show(progress: TrainingProgress) -> None:
    latest[0] = progress
    if progress.scores:
        print(progress.describe_scores(), file=sys.stderr, flush=True)


try:
    train(**vars(parser.parse_args()), on_progress=show)
except HdrtvError as error:
    sys.exit(printable(f"hdrtv: {error}"))
print(latest[0].describe_end())
