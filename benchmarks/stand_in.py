"""A small stand-in for the paper's HDRTV1K result and its ablation: python -m benchmarks.stand_in DATA FOLDER [ROW...].

DATA is training data with YouTube's table in it. FOLDER keeps the pairs and the weights, so a run can be resumed.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import hdrtv
from benchmarks.picture import write_pair
from hdrtv.training.assets import find_assets
from hdrtv.training.clips import arrived
from hdrtv.training.grading import LoadedSource, graded_by
from hdrtv.training.recipe import read_recipe
from hdrtv.training.sources import find_sources, split

RECIPE = {
    "task": "hdrtv1k",
    "kunet_width": 16,
    "crop_size": 32,
    "crops": 24000,
    "steps": 4000,
    "halve_every": 800,
    "learning_rate": 1e-3,
}
ROWS = {
    "all": {},
    "no-mask-loss": {"mask_loss": False},
    "no-x": {"mask_loss": False, "x": False},
    "no-y": {"mask_loss": False, "y": False},
    "no-x-no-y": {"mask_loss": False, "x": False, "y": False},
    "no-mask-loss-again": {"mask_loss": False, "seed": 4},
}
CODECS = {"h264": (1.0, 16, 26)}  # Its share, and the range of its CRF.
BUNDLED_ROWS = {"look": {"look": "youtube"}, "kunet-look": {"model": "kunet", "look": "youtube"}}
SCORES = ("delta_e_itp", "psnr")


def make_pairs(data: Path, folder: Path, each: int = 5) -> None:
    """In HDRTV1K's layout. The test pictures are the scenes that `kunet` holds out too."""
    recipe = read_recipe("kunet")
    rng = np.random.default_rng(0)
    assets = find_assets(data, recipe)
    for side, sources in zip(("train", "test"), split(find_sources(data), recipe.held_out), strict=True):
        for source in sources:
            loaded = LoadedSource(source.kind, *source.shot.read())
            for name in (f"{source.shot.name}-{index}.png" for index in range(each)):
                sdr, nits = graded_by("cube", loaded, assets, rng)
                [coded] = arrived([np.moveaxis(np.float32(sdr), -1, 0)], True, rng, CODECS)
                write_pair(
                    folder / f"{side}_sdr" / name, np.moveaxis(coded, 0, -1), folder / f"{side}_hdr" / name, nits
                )


def trained(row: str, folder: Path) -> Path:
    weights = folder / f"{row}.npz"
    recipe = folder / f"{row}.toml"
    if not weights.exists() or weights.with_suffix(".npz.state").exists():
        recipe.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in (RECIPE | ROWS[row]).items()))
        hdrtv.train(folder / "pairs", weights, recipe=recipe)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", help=", ".join(BUNDLED_ROWS | ROWS))
    given = parser.parse_args()
    pairs = given.folder / "pairs"
    output = given.folder / "converted"
    if not pairs.exists():
        make_pairs(given.data, pairs)
    print(f"{'':20}{'Delta E':>9}{'PSNR':>9}")
    for row in given.rows or BUNDLED_ROWS | ROWS:
        options = BUNDLED_ROWS.get(row) or {"model": trained(row, given.folder)}
        hdrtv.convert(pairs / "test_sdr", output, overwrite=True, peak=10000, gamut="bt2020", **options)
        columns = hdrtv.audit(output, pairs / "test_hdr").series.columns
        print(f"{row:20}" + "".join(f"{np.mean(columns[name]):9.2f}" for name in SCORES), flush=True)


if __name__ == "__main__":
    main()
