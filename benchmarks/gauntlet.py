"""The picture faults that a mastering house rejects: python -m benchmarks.gauntlet DATA

DATA holds eval/sdr/ with PNG pictures, photos/ with JPEG photographs, and clips/. It exits with 1 if a limit is missed.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.gauntlet import SCENES, Bench

CLIPS = ("ceiling", "coffee", "ferris", "dog")
PLAIN = (*CLIPS, "cups", "carphone_pristine")


def measured(
    scenes: list[str], data: Path, clips: list[Path] | None = None, plain: list[Path] | None = None, **settings
) -> Iterator[tuple[bool, str]]:
    """For each limit of some scenes: whether it holds, and a line that says so."""
    pictures = sorted(data.glob("eval/sdr/*.png"))
    photos = sorted(data.glob("photos/*.jpg"))
    clips = clips or [data / "clips" / f"{name}.mp4" for name in CLIPS]
    plain = plain or [data / "clips" / f"{name}.mp4" for name in PLAIN]
    for name in scenes:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), pictures, clips, plain, photos, data / "clips", **settings)
            for what, value, low, high in SCENES[name](bench):
                holds = bool(low <= value <= high)
                yield holds, f"{'ok' if holds else 'MISSED':7}{name:11}{what:58}{value:7.1f}   {low} to {high}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clips", type=Path, nargs="+", help="other footage to draw on")
    parser.add_argument("--plain", type=Path, nargs="+", help="other footage that has no graphics")
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--model", default="kunet-fast")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--font", help="a TrueType file; Pillow's own by default")
    given = parser.parse_args()
    settings = {"options": {"model": given.model}, "seed": given.seed, "font": given.font}
    missed = 0
    for holds, line in measured(given.scenes, given.data, given.clips, given.plain, **settings):
        missed += not holds
        print(line, flush=True)
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
