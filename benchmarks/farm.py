"""The serial tail of a two-hour UHD film on a farm: python -m benchmarks.farm CLIP.

The tail is all that follows the last chunk: joining, the report, the receipt and the check. One chunk is really
converted, at 25 Mbit/s with HDR10+, and copies of it make two films of different lengths. A line through their two
times gives that of the long film. Needs Linux, FFmpeg, 5 GB of disk and a machine that is doing nothing else.
"""

import copy
import re
import shutil
import sys
import tempfile
import time
from array import array
from dataclasses import replace
from pathlib import Path

from benchmarks.speed import BT709, FFMPEG, describe_machine, run
from hdrtv.batch import tasks
from hdrtv.batch.items import Item
from hdrtv.conversion.chunk_store import ChunkStore
from hdrtv.conversion.chunks import Chunk
from hdrtv.files.staging import WorkFolder
from hdrtv.kinds.catalog import model_digest
from hdrtv.options import Options

RATE = 25
CHUNK_SECONDS = 8
FILM_SECONDS = 7200
CHUNK_COUNTS = (8, 68)
OPTIONS = {"bitrate": "25M", "preset": "ultrafast", "hdr10plus": True, "keyframe_seconds": 2, "chunk_seconds": 8}


def bytes_read() -> int:
    return int(re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())[0])


def begun_film(clip: Path, chunks: int) -> tuple[tasks.TaskContext, tasks.BeginResult]:
    source = clip.with_name(f"{chunks}.mov")
    output = clip.with_name(f"{chunks}.mkv")
    run([*FFMPEG, "-stream_loop", str(chunks - 1), "-i", clip, "-c", "copy", source])
    item = Item(source, clip.parent, output.name, Options.checked(OPTIONS), reference=None, check={}, audit={})
    (folder := WorkFolder(output)).acquire()
    order = tasks.TaskContext(item, model_digest(item.options.model), None, None, folder.path / "progress")
    begun = tasks.begin(order)
    tasks.digest_source(order, begun.plan)
    return order, begun


def fill_with_copies(store: ChunkStore, stored, count: int) -> None:
    video = stored.segment.path
    times = stored.segment.times
    for index in range(count):
        tally = copy.copy(stored.chunk.tally)
        spare = shutil.copy(video, store.path / "copy")
        shifted = array("q", (each + index * (times[-1] - times[0]) for each in times))
        tally.times = shifted[:-1]
        chunk = Chunk(index, str(index), str(index + 1) if index + 1 < count else None, tally)
        store.save(chunk, replace(stored.segment, path=spare, times=shifted), ())
        shutil.copy(video.with_suffix(".levels"), store.load(index).segment.path.with_suffix(".levels"))


def tail_seconds(clip: Path, stored, count: int) -> float:
    order, begun = begun_film(clip, count)
    fill_with_copies(ChunkStore(begun.plan), stored, count)
    started = time.perf_counter()
    read_before = bytes_read()
    finished = tasks.finish(order, begun)
    joined = time.perf_counter()
    receipt = tasks.judge(order, finished).receipt
    ended = time.perf_counter()
    size = order.item.written.stat().st_size
    read = bytes_read() - read_before
    print(
        f"{receipt.result['frames']} frames, {size / 1e9:.2f} GB: joined in {joined - started:.1f} s, "
        f"checked ({receipt.judgement['verdict']}) in {ended - joined:.1f} s; read {read / 1e9:.2f} GB"
    )
    return ended - started


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as name:
        clip = Path(name) / "clip.mov"
        inputs = [
            "-stream_loop",
            "-1",
            "-i",
            sys.argv[1],
            "-f",
            "lavfi",
            "-i",
            "sine=r=48000",
            "-map",
            "0:v",
            "-map",
            "1",
        ]
        coding = ["-c:v", "libx264", "-preset", "ultrafast", "-b:v", "40M", "-g", "50", *BT709, "-c:a", "pcm_s24le"]
        run([*FFMPEG, *inputs, "-t", str(CHUNK_SECONDS), "-vf", f"scale=3840:2160,fps={RATE}", *coding, clip])
        order, begun = begun_film(clip, 2)
        started = time.perf_counter()
        frames = tasks.convert_chunk(order, begun.plan, 0)
        print(f"A worker converts, encodes and measures {frames / (time.perf_counter() - started):.1f} frames a second")
        stored = ChunkStore(begun.plan).load(0)
        tail_seconds(clip, stored, 3)  # The first run compiles kernels.
        short, long = (tail_seconds(clip, stored, count) for count in CHUNK_COUNTS)
    each_chunk = (long - short) / (CHUNK_COUNTS[1] - CHUNK_COUNTS[0])
    print(f"The serial tail of two hours: {long + each_chunk * (FILM_SECONDS / CHUNK_SECONDS - CHUNK_COUNTS[1]):.0f} s")


if __name__ == "__main__":
    main()
