"""What `kunet` gives and costs: python -m benchmarks.restorer PART [PATH...]. Needs FFmpeg with libx264 and libx265.

video CLIP...   Damage and flicker after inter-frame coding, and the grain that is kept
speed           Time, memory and operations for a 1080p frame. The machine must be doing nothing else
training DATA   Pixels a second, on one thread
crops PNG       Draw the manual's figure
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

import hdrtv
from benchmarks.speed import HDRTV, SAMPLE, describe_machine, excerpt, full_hd_clip, run
from harness.restoration import CODINGS, LOSSLESS, coded, converted, damage, grain_kept, shrunk
from hdrtv.engines.tiling import MAX_CPU_TILE_PIXELS, plan_tiles
from hdrtv.kinds.restorer import StoredRestorer
from hdrtv.models.checkpoint import BUNDLED, read_checkpoint
from hdrtv.models.networks import thaw_network
from hdrtv.qc.footage import Footage
from hdrtv.reports import views
from hdrtv.training.recipe import read_recipe

MODELS = ("kunet-fast", "kunet")
FRAMES = 16
# A sample, its coding, and the left and top of a crop.
CROPS = [
    (SAMPLE, "MPEG-2, quantiser 6", 180, 110),
    (SAMPLE, "H.264, CRF 28", 180, 110),
    (SAMPLE.with_name("room_sdr.mp4"), "MPEG-2, quantiser 6", 100, 40),
]
CROP_SIZE = (96, 64)
ENLARGEMENT = 4


def video(folder: Path, *clips: Path) -> None:
    rows = defaultdict(list)
    for clip in clips:
        clean = shrunk(clip, folder / "clean.mkv", FRAMES)
        truth = converted(clean, "kunet-fast")
        for name, coding in CODINGS.items():
            source = coded(clean, folder / "coded.mkv", coding)
            rows[name].append([damage(converted(source, model), truth) for model in MODELS])
        for name, coding in (("lossless", LOSSLESS), ("CRF 12", "-c:v libx264 -crf 12 -pix_fmt yuv420p")):
            rows[f"Grain kept, {name}"].append([grain_kept(clean, "kunet", strength, coding) for strength in (3, 8)])
    for name, values in rows.items():
        if name not in CODINGS:
            print(f"{name}: faint and strong, mean {np.mean(values, 0).round(3)}, least {np.min(values, 0).round(3)}")
            continue
        (before, after) = np.mean(values, 0)
        worst = np.max([np.divide(ours, fast) for fast, ours in values], 0)
        print(f"{name:22}Delta E {before[0]:.2f} to {after[0]:.2f}; flicker {before[1]:.2f} to {after[1]:.2f}", end="")
        print(f"; the worst clip keeps {worst[0]:.1%} and {worst[1]:.1%}")


def speed(folder: Path) -> None:
    describe_machine()
    clip = full_hd_clip(folder)
    commands = [[HDRTV, "convert", excerpt(clip, frames), "-", "--model", "kunet"] for frames in (5, 35)]
    run(commands[0])
    short, long = map(run, commands)
    print(
        f"{(long.seconds - short.seconds) / 30:.2f} s a frame; {long.seconds:.1f} s and {long.megabytes:.0f} MB for 35"
    )
    weights = read_checkpoint(BUNDLED["kunet"]).network
    with FlopCounterMode(display=False) as counter:
        thaw_network(weights).to("meta")(torch.empty(1, 3, 1088, 1920, device="meta"))
    overlap = plan_tiles(1080, 1920, MAX_CPU_TILE_PIXELS, StoredRestorer.receptive_field).pixels / (1088 * 1920)
    print(f"{counter.get_total_flops() / 1e9:.0f} GFLOP in convolutions, and {overlap:.2f} times that in a CPU's tiles")
    print(f"{sum(tensor.size for tensor in weights.tensors.values()):,} parameters")


def training(folder: Path, data: Path, steps: int = 100) -> None:
    torch.set_num_threads(1)
    recipe = read_recipe("kunet")
    times = defaultdict(list)
    hdrtv.train(
        data,
        folder / "kunet.npz",
        recipe="kunet",
        steps=steps,
        on_progress=lambda progress: times[progress.stage].append(time.perf_counter()),
    )
    for stage, crops in (("Making crops", 1), ("Training", recipe.batch_size)):
        rate = (len(steady := times[stage][4:-1]) - 1) / (steady[-1] - steady[0])
        print(f"{stage}: {crops * recipe.crop_size**2 * rate:,.0f} pixels a second")


def crops(folder: Path, figure: Path) -> None:
    rows = []
    for sample, coding, left, top in CROPS:
        clean = shrunk(sample, folder / "clean.mkv", FRAMES)
        source = coded(clean, folder / "coded.mkv", CODINGS[coding])
        panels = []
        for clip, model in ((source, "kunet-fast"), (source, "kunet"), (clean, "kunet-fast")):
            *_, still = Footage(converted(clip, model), lambda notice: None).stills()
            view = Image.fromarray(views.tone_mapped(still.signal.whole())).crop(
                (left, top, *np.add((left, top), CROP_SIZE))
            )
            panels.append(np.asarray(view.resize(np.multiply(CROP_SIZE, ENLARGEMENT).tolist(), Image.NEAREST)))
        rows.append((f"{sample.name}: {coding}", panels))
    views.contact_sheet(["kunet-fast", "kunet", "Before coding"], rows, []).save(figure, optimize=True)


def main() -> None:
    parts = {part.__name__: part for part in (video, speed, training, crops)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("paths", nargs="*", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[given.part](Path(folder), *given.paths)


if __name__ == "__main__":
    main()
