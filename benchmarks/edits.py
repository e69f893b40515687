"""How many known edits `hdrtv shots` finds among real clips: python -m benchmarks.edits FOLDER_OF_CLIPS."""

import sys
import tempfile
from pathlib import Path

import hdrtv
from harness.edits import read_takes, tally, write_programme

SEEDS, SHOTS = range(100, 106), 61  # The finder's limits were set on seeds 0 to 5.


def main() -> None:
    takes = read_takes(Path(sys.argv[1]))
    known = []
    missed = []
    found = []
    false = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            own = write_programme(path := Path(folder) / "programme.mp4", takes, seed, SHOTS)
            starts = [shot.first_frame for shot in hdrtv.find_shots(path, model="direct")[1:]]
            own_missed, own_false = tally(own, starts)
            known += own
            missed += own_missed
            found += starts
            false += own_false
    for name, is_dissolve in (("cuts", False), ("dissolves", True)):
        count, lost = (sum(bool(edit.frames) == is_dissolve for edit in each) for each in (known, missed))
        print(f"{name}: {count - lost} of {count} found")
    print(f"{1 - len(missed) / len(known):.1%} of the edits are found")
    print(f"{1 - len(false) / len(found):.1%} of the finds are real")


if __name__ == "__main__":
    main()
