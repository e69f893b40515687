"""Speed and memory of `audit`, `compare` and `check` at 1080p.

    python -m benchmarks.quality [memory] [measures] [audit] [check]

Needs the dev extra and FFmpeg.
"""

import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import hdrtv
from benchmarks.speed import FFMPEG, FRAMES, HDRTV, describe_machine, excerpt, full_hd_clip, race, run
from hdrtv.qc.footage import Footage

with warnings.catch_warnings(action="ignore"):
    import colour

DECODE = """
import av, sys
with av.open(sys.argv[1]) as container:
    container.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in container.decode(video=0):
        pass
"""


def ours(first: np.ndarray, second: np.ndarray) -> tuple[float | None, ...]:
    scores = hdrtv.score(first, second)
    return scores["delta_e_itp"], scores["ssim"], scores["psnr"]


def theirs(first: np.ndarray, second: np.ndarray) -> tuple[float, ...]:
    ictcp = (colour.RGB_to_ICtCp(colour.models.eotf_ST2084(picture)) for picture in (first, second))
    return (
        colour.difference.delta_E_ITP(*ictcp).mean(),
        structural_similarity(first, second, data_range=1, channel_axis=-1),
        peak_signal_noise_ratio(first, second, data_range=1),
    )


def timed(function: Callable[..., tuple], pairs: list[list[np.ndarray]]) -> float:
    seconds = []
    for pair in pairs:
        started = time.perf_counter()
        scores = function(*pair)
        seconds.append(time.perf_counter() - started)
    print(
        f"  {function.__name__}: {1000 * statistics.median(seconds):.0f} ms a frame; last scores {np.round(scores, 5)}"
    )
    return statistics.median(seconds)


def memory(converted: Path, reference: Path) -> None:
    for frames in (75, 375):
        path = excerpt(converted, frames)
        audit = run([HDRTV, "audit", path, path])
        check = run([HDRTV, "check", path])
        print(f"Peak memory, {frames} frames: audit {audit.megabytes:.0f} MB, check {check.megabytes:.0f} MB")


def measures(converted: Path, reference: Path) -> None:
    stills = (islice(Footage(path, print).stills(), 0, 75, 15) for path in (converted, reference))
    pairs = [[np.moveaxis(still.signal.whole(), 0, -1).copy() for still in pair] for pair in zip(*stills, strict=True)]
    print("Delta E ITP, SSIM and PSNR on one thread, hdrtv against colour-science with scikit-image:")
    print(f"  {timed(theirs, pairs) / timed(ours, pairs):.1f} times as fast")


def audit(converted: Path, reference: Path) -> None:
    """The three candidates are one file, which is decoded for each."""
    one, truth = (excerpt(each, FRAMES).rename(each.with_suffix(".long.mp4")) for each in (converted, reference))
    alone, three = race(3, [HDRTV, "audit", one, truth], [HDRTV, "compare", truth, one, one, one])
    print(f"audit, {FRAMES} frames: {alone:.1f} s; compare with three candidates {three / alone:.2f} times that")


def check(converted: Path, reference: Path) -> None:
    long = excerpt(converted, 3 * FRAMES)
    commands = [HDRTV, "check", long], [sys.executable, "-c", DECODE, long], [*FFMPEG, "-i", long, "-f", "null", "-"]
    run(commands[0])
    checking, *decoding = race(3, *commands)
    print(f"check, {3 * FRAMES} frames: {checking:.1f} s")
    for name, seconds in zip(("PyAV", "FFmpeg"), decoding, strict=True):
        print(f"  {name} decoding alone {seconds:.1f} s; check takes {checking / seconds:.2f} times that")


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        clip = full_hd_clip(Path(folder))
        converted = Path(folder) / "a.mp4"
        reference = Path(folder) / "b.mp4"
        run([HDRTV, "convert", clip, converted])
        run([HDRTV, "convert", clip, reference, "--model", "direct", "--preset", "ultrafast"])
        # Memory comes first: Linux counts this process's own peak toward its children's.
        for part in (memory, measures, audit, check):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(converted, reference)


if __name__ == "__main__":
    main()
