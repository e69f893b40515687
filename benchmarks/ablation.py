"""What each part of kunet-fast is for: python -m benchmarks.ablation DATA

With each part taken out in turn, it prints the scores on DATA/eval and DATA/renderings, and the scenes of the
gauntlet that concern that part.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from benchmarks.gauntlet import measured
from benchmarks.picture import mean_scores, scored

# For each part: options, what to replace in `hdrtv.analysis`, and the scenes that it is there for.
PARTS = {
    "nothing": ({}, {}, []),
    "the network and the graphics curve": ({"graphics": "off"}, {}, ["graphics"]),
    "the flood and the fill": ({}, {"ceiling.FILL_GAIN": 0.0}, ["harm", "straps"]),
    "the fill": ({}, {"ceiling._fill": lambda top, regions: 1 + 0 * regions}, ["straps", "graphics"]),
    "time": ({}, {"regions.KEY_FRAMES": 1, "regions.MAX_GAP_SECONDS": 0}, ["graphics", "pans"]),
    "the light budget": ({}, {"budget.budget_share": lambda *_: 1.0}, ["whites", "fades"]),
    "its memory": ({}, {"budget.FORGETTING_SECONDS": (1e-3, 0)}, ["pumping"]),
    "the grain guard": ({}, {"analyser.guard_maps": lambda cells, share, *_: (0 * share, 0 * share)}, ["grain"]),
    "line-up": ({}, {"line_up.shows_bars": lambda *_: False}, ["bars"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    given = parser.parse_args()
    for part in given.parts:
        options, replaced, scenes = PARTS[part]
        with ExitStack() as stack:
            for name, stand_in in replaced.items():
                stack.enter_context(patch(f"hdrtv.analysis.{name}", stand_in))
            print(f"Without {part}")
            for pairs in (given.data / "eval", given.data / "renderings"):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                scores = mean_scores(scored(pairs, pairs / "sdr", folder / "out", **options))
                print(f"  {pairs.name:12}", *(f"{score:7.2f}" for score in scores))
            for _, line in measured(scenes, given.data, options=options):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
