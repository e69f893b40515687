"""What each part of kunet-fast is for: python -m benchmarks.ablation --pairs PAIRS... --clips CLIP...

With each part taken out in turn, it prints the scores on the pairs, and the gauntlet's scenes that concern that part.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.gauntlet import measured
from benchmarks.picture import mean_scores, scored
from hdrtv.analysis.mask import opinion_of, steadied
from hdrtv.analysis.sketch import BOTTOM, add_change


def unpooled(cells: np.ndarray, logits: np.ndarray | None):
    """With stripes in a plane that only pooling reads, nothing is a smooth surface."""
    striped = cells.copy()
    striped[BOTTOM, ::2] += 1
    return opinion_of(striped, logits)


# For each part: options, what to replace in the analyser, and the scenes that it is there for.
PARTS = {
    "nothing": ({}, {}, []),
    "the network and the graphics curve": ({"graphics": "off"}, {}, ["graphics"]),
    "pooling": ({}, {"opinion_of": unpooled}, ["whites", "graphics"]),
    "time": (
        {},
        {"add_change": lambda planes, _: add_change(planes, planes), "steadied": lambda past: steadied(past[-1:])},
        ["graphics", "pans"],
    ),
    "the light budget": ({}, {"budget_share": lambda *_: 1.0}, ["whites", "fades"]),
    "the grain guard": ({}, {"guard_maps": lambda cells, share, *_: (0 * share, 0 * share)}, ["grain"]),
    "line-up": ({}, {"line_up.is_line_up": lambda *_: False}, ["bars"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=Path, nargs="+", required=True, help="the gauntlet takes the first's pictures")
    parser.add_argument("--clips", type=Path, nargs="+", required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    given = parser.parse_args()
    for part in given.parts:
        options, replaced, scenes = PARTS[part]
        with ExitStack() as stack:
            for name, stand_in in replaced.items():
                stack.enter_context(patch(f"hdrtv.analysis.analyser.{name}", stand_in))
            print(f"Without {part}")
            for pairs in given.pairs:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                scores = mean_scores(scored(pairs, pairs / "sdr", folder / "out", **options))
                print(f"  {pairs.name:12}", *(f"{score:7.2f}" for score in scores))
            for _, line in measured(scenes, given.pairs[0] / "sdr", given.clips, options=options):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
