"""The picture faults that a mastering house rejects: python -m benchmarks.gauntlet PICTURES CLIP...

PICTURES is a folder of SDR PNGs, some with highlights. It exits with 1 if a limit is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness.gauntlet import SCENES, Bench


def measured(scenes: list[str], pictures: Path, clips: list[Path], **settings) -> list[tuple[bool, str]]:
    """For each limit of some scenes: whether it holds, and a line that says so."""
    lines = []
    for name in scenes:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), sorted(pictures.glob("*.png")), clips, **settings)
            for what, value, low, high in SCENES[name](bench):
                holds = bool(low <= value <= high)
                lines.append(
                    (holds, f"{'ok' if holds else 'MISSED':7}{name:11}{what:58}{value:7.1f}   {low} to {high}")
                )
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--model", default="kunet-fast")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--font", help="a TrueType file; Pillow's own by default")
    given = parser.parse_args()
    settings = {"options": {"model": given.model}, "seed": given.seed, "font": given.font}
    lines = measured(given.scenes, given.pictures, given.clips, **settings)
    print(*(line for _, line in lines), sep="\n")
    sys.exit(not all(holds for holds, _ in lines))


if __name__ == "__main__":
    main()
