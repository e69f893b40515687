"""The cost of chunks, scaling, and many small files: python -m benchmarks.batch CLIP [chunks] [workers] [files].

CLIP is looped to 100 s at a height of 240. Needs Linux, FFmpeg, the dev extra, and two cores doing nothing else.
"""

import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import psutil

import hdrtv
from benchmarks.speed import BT709, FFMPEG, HDRTV, describe_machine, run
from hdrtv.batch.local import LocalPool
from hdrtv.kinds import catalog

SECONDS = 100
FILES = 1000


def chunks(clip: Path) -> None:
    results = []
    for seconds in ("0", "30", "30", "0"):  # In this order, a drift in the machine's speed cancels.
        output = clip.parent.with_name("out.mkv")
        results.append(
            (
                run([HDRTV, "convert", clip, output, "--chunk-seconds", seconds, "--overwrite"]).seconds,
                output.stat().st_size,
            )
        )
    whole, split = ((results[a][0] + results[b][0]) / 2 for a, b in ((0, 3), (1, 2)))
    print(
        f"One chunk {whole:.1f} s; chunks of 30 s {split:.1f} s, {split / whole - 1:+.1%}; "
        f"size {results[1][1] / results[0][1] - 1:+.2%}"
    )


def workers(clip: Path) -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    seconds = []
    for count in (1, 2):
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cores[:count])), HDRTV, "batch", clip.parent]
        options = ["--workers", str(count), "--threads", "1", "--chunk-seconds", "5"]
        seconds.append(run([*pinned, clip.parent.with_name(f"by{count}"), *options]).seconds)
    print(
        f"One one-core worker {seconds[0]:.1f} s; two {seconds[1]:.1f} s, {seconds[0] / seconds[1]:.2f} times as fast"
    )

    def alone(core: int) -> float:
        output = clip.parent.with_name(f"{core}.mkv")
        return run(
            ["taskset", "--cpu-list", str(core), HDRTV, "convert", clip, output, "--duration", "15", "--overwrite"]
        ).seconds

    with ThreadPoolExecutor() as pool:
        print(f"  two unrelated conversions: {2 * alone(cores[0]) / max(pool.map(alone, cores)):.2f} times")


def models_loaded() -> int:
    return catalog._load.cache_info().misses


def files(clip: Path) -> None:
    folder = clip.parent.with_name("many")
    megabytes = {}
    folder.mkdir()
    run([*FFMPEG, "-i", clip, "-frames:v", "3", "-s", "64x64", *BT709, folder / "0.mp4"])
    for number in range(1, FILES):
        shutil.copy(folder / "0.mp4", folder / f"{number}.mp4")

    def measure(progress) -> None:
        if progress.just_ended and progress.files_done in (FILES // 10, FILES):
            family = (
                psutil.Process(),
                *(each for each in psutil.Process().children() if "spawn_main" in str(each.cmdline())),
            )
            megabytes[progress.files_done] = [round(each.memory_info().rss / 1e6) for each in family]

    class CountingPool(LocalPool):
        def close(self) -> None:
            print("  models loaded by each worker:", [each.submit(models_loaded).result() for each in self._executors])
            super().close()

    started = time.perf_counter()
    with patch("hdrtv.batch.api.LocalPool", CountingPool):
        result = hdrtv.run_batch(
            folder, folder.with_name("many_out"), workers=2, preset="ultrafast", on_progress=measure
        )
    print(f"{result.counts} in {time.perf_counter() - started:.0f} s; MB a process, by files done: {megabytes}")


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as name:
        (clip := Path(name) / "in" / "clip.mp4").parent.mkdir()
        looped = ["-stream_loop", "-1", "-i", sys.argv[1], "-t", str(SECONDS), "-vf", "scale=-2:240"]
        run([*FFMPEG, *looped, "-c:v", "libx264", "-preset", "veryfast", "-crf", "16", "-g", "50", *BT709, clip])
        for part in (chunks, workers, files):
            if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                part(clip)


if __name__ == "__main__":
    main()
