"""De-rendering and looks: python -m benchmarks.derender SHARED [scores] [trials] [look] [speed].

Needs the dev extra.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import hdrtv
from benchmarks.speed import HDRTV, describe_machine, excerpt, full_hd_clip, race, run
from harness import cameras
from harness.cinema import cinema_halves, look_scores
from hdrtv.derender.camera import calibrated
from hdrtv.derender.pairs import Pairs, read_pairs

CURVES = (10, 60, 110, 160, 190)  # Of the Database of Response Functions.


def scores(shared: Path, folder: Path) -> None:
    for name in ("nikon_d7000", "nikon_d40", "canon_g2"):
        path = shared / "data" / "derender" / "pairs" / f"{name}.csv"
        found = hdrtv.calibrate(path, folder / name)
        print(
            name,
            *(
                f"\n  {key} {value:.2g} (baseline {found['baseline'].get(key) or np.nan:.2g})"
                for key, value in found.items()
                if isinstance(value, float)
            ),
        )
        pairs = read_pairs(path)
        known = np.arange(len(pairs.codes)) % 5 > 0
        table = calibrated(Pairs(pairs.codes[known], pairs.raw[known]), {}, 2).derender(pairs.codes[~known]).mean
        print(f"  the baked table on the first fold: RMSE {np.sqrt(np.mean(np.square(table - pairs.raw[~known]))):.2g}")


def trials_with_truth(shared: Path, folder: Path) -> None:
    for label, matrix in (("curve alone", np.eye(3)), ("with a matrix", cameras.MATRIX)):
        rows = []
        for curve in (cameras.dorf_curve(shared, index) for index in CURVES):
            camera = cameras.camera_for(curve, matrix)
            rows.append(
                [
                    *cameras.fusion_errors(camera, curve, matrix),
                    *cameras.sphere_errors(shared, camera, curve, matrix, folder),
                ]
            )
        print(label, "\n  fusion: ours, Debevec; normals in degrees: weighted, baseline, codes\n", np.round(rows, 3))
        print("  mean", np.mean(rows, 0).round(3))


def look(shared: Path, folder: Path) -> None:
    halves = cinema_halves(shared, folder)
    for index, (known, tested) in enumerate((halves, halves[::-1])):
        error, rank = look_scores(known, tested, folder / str(index))
        default = hdrtv.convert(tested / "sdr", folder / f"plain{index}", reference=tested / "hdr").report.summary[
            "delta_e_itp"
        ]
        print(f"Fitted to half {index}: Delta E ITP {error:.2f}, default {default:.2f}; ranks {np.round(rank, 2)}")


def speed(shared: Path, folder: Path) -> None:
    lines = (shared / "data" / "derender" / "pairs" / "canon_g2.csv").read_text().splitlines()
    (folder / "5000.csv").write_text("\n".join(lines[:1] + lines[1:10001:2]))
    photo = Image.open(shared / "data" / "derender" / "stacks" / "room" / "2.jpg").resize((4000, 3000))
    grain = np.random.default_rng(0).integers(-3, 4, (3000, 4000, 1))
    Image.fromarray(np.uint8((np.asarray(photo) + grain).clip(0, 255))).save(folder / "12.jpg", quality=92)
    clip = excerpt(full_hd_clip(folder), 300)
    hdr = folder / "hdr.mkv"
    half = cinema_halves(shared, folder / "speed")[0]
    run([HDRTV, "convert", clip, hdr, "--model", "bt2446a", "--preset", "ultrafast"])
    commands = {
        "calibrate 5,000 pairs": ["derender", "calibrate", folder / "5000.csv", folder / "camera"],
        "apply to 12 megapixels": ["derender", "apply", folder / "camera", folder / "12.jpg", folder / "12.exr"],
        "fit to 19 pictures": ["fit", half / "sdr", half / "hdr", folder / "show.look"],
        "fit to 300 frames of 1080p": ["fit", clip, hdr, folder / "clip.look"],
    }
    for label, command in commands.items():
        print(f"{label}: {race(3 if 'apply' in label else 1, [HDRTV, *command, '--overwrite'])[0]:.1f} s")
    plain, with_look = race(
        3, [HDRTV, "convert", clip, "-"], [HDRTV, "convert", clip, "-", "--look", folder / "show.look"]
    )
    print(f"300 frames of 1080p to Y4M: {plain:.1f} s, and {with_look:.1f} s with a look")


if __name__ == "__main__":
    describe_machine()
    np.set_printoptions(suppress=True)
    with tempfile.TemporaryDirectory() as temporary:
        for part_name, part in {"scores": scores, "trials": trials_with_truth, "look": look, "speed": speed}.items():
            if part_name in sys.argv[2:] or not sys.argv[2:]:
                part(Path(sys.argv[1]).absolute(), Path(temporary))
