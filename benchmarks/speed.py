"""Speed and memory at 1080p, beside FFmpeg's zscale in the same run: python -m benchmarks.speed [PART...].

Needs Linux, an FFmpeg with zscale, libx264 and libx265, and a machine that is doing nothing else.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SAMPLE = Path(__file__).parent.parent / "samples" / "bunny.mp4"
HDRTV = str(Path(sys.executable).with_name("hdrtv"))
FFMPEG = ["ffmpeg", "-v", "error", "-nostdin", "-y"]
ZSCALE = ["-vf", "zscale=p=bt2020:t=smpte2084:m=bt2020nc:r=tv:npl=203:c=topleft,format=yuv420p10le"]
BT709 = ["-color_primaries", "bt709", "-color_trc", "bt709", "-colorspace", "bt709", "-color_range", "tv"]
FRAMES = 300
ENCODED_FRAMES = 60
CRF = "18"
REPEATS = 3

# The encoder alone, with the options that hdrtv gives it.
ENCODE_Y4M = """
import av, fractions, sys
from hdrtv.options import Options
from hdrtv.frames import output_video_format
from hdrtv.media.write.codecs import Encoding
with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as output:
    stream = output.add_stream("libx265", 25)
    encoding = Encoding(Options(crf=float(sys.argv[3])))
    encoding.configure(stream.codec_context, output_video_format(1920, 1080), fractions.Fraction(25))
    for frame in source.decode(video=0):
        frame.pict_type = 0
        output.mux(stream.encode(frame))
    output.mux(stream.encode(None))
"""
WITH_NO_ADJUSTMENT = """
import hdrtv.cli.main, hdrtv.engines.cpu
hdrtv.engines.cpu.limit_luma = lambda *arguments: None
hdrtv.cli.main.main()
"""
PYAV_X265_BANNER = """
import av, fractions
context = av.CodecContext.create("libx265", "w")
context.width, context.height, context.pix_fmt = 64, 64, "yuv420p10le"
context.time_base = fractions.Fraction(1, 25)
context.open()
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float


def run(command: list[str | Path]) -> Run:
    """Wall time and peak resident memory of a whole process."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Run(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6)


def race(repeats: int, *commands: list[str | Path]) -> list[float]:
    """Each command's median wall time. They take turns, so that a slow spell of the machine hits all alike."""
    rounds = [[run(command).seconds for command in commands] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def excerpt(clip: Path, frames: int) -> Path:
    path = clip.with_name(f"{frames}.mp4")
    run([*FFMPEG, "-stream_loop", "-1", "-i", clip, "-frames:v", str(frames), "-c", "copy", path])
    return path


def ffmpeg_y4m(clip: Path, output: str | Path) -> list[str | Path]:
    return [*FFMPEG, "-i", clip, *ZSCALE, "-strict", "-1", "-f", "yuv4mpegpipe", output]


def y4m(clip: Path) -> None:
    source = excerpt(clip, FRAMES)
    ours = [HDRTV, "convert", source, "-"]
    variants = {"kunet-fast": [], "--graphics off": ["--graphics", "off"], "direct": ["--model", "direct"]}
    theirs, *times = race(REPEATS, ffmpeg_y4m(source, "-"), *([*ours, *each] for each in variants.values()))
    print(f"Y4M to standard output, {FRAMES} frames: FFmpeg {theirs:.2f} s")
    for model, seconds in zip(variants, times, strict=True):
        print(f"  {model} {seconds:.2f} s, {FRAMES / seconds:.0f} fps, {seconds / theirs:.2f} times FFmpeg's")


def deep(clip: Path) -> None:
    """Both are uncompressed, so that the decoder's own cost does not count."""
    sources = [clip.with_name(f"{layout}.y4m") for layout in ("yuv420p", "yuv422p10le")]
    for source in sources:
        run([*FFMPEG, "-i", excerpt(clip, FRAMES), "-pix_fmt", source.stem, "-strict", "-1", source])
    run([HDRTV, "convert", sources[1], "-", "--duration", "0.04"])
    plain, wide = race(REPEATS, *([HDRTV, "convert", source, "-"] for source in sources))
    print(f"From Y4M: 8-bit 4:2:0 {plain:.2f} s; 10-bit 4:2:2 {wide:.2f} s, {wide / plain:.2f} times that")
    for source in sources:
        source.unlink()


def x265(clip: Path) -> None:
    source = excerpt(clip, ENCODED_FRAMES)
    raw = clip.with_name("out.y4m")
    output = clip.with_name("out.mkv")
    run([HDRTV, "convert", source, raw, "--overwrite"])
    options = ["-c:v", "libx265", "-preset", "medium", "-crf", CRF]
    theirs, ours, alone = race(
        REPEATS,
        [*FFMPEG, "-i", source, *ZSCALE, *options, output],
        [HDRTV, "convert", source, output, "--overwrite", "--preset", "medium", "--crf", CRF],
        [sys.executable, "-c", ENCODE_Y4M, raw, output, CRF],
    )
    banners = [*FFMPEG, "-i", source, "-frames:v", "1", *options, output], [sys.executable, "-c", PYAV_X265_BANNER]
    logs = (subprocess.run(command, capture_output=True, text=True).stderr for command in banners)
    their_version, our_version = (re.findall(r"encoder version (\S+)", log)[0] for log in logs)
    print(f"x265 medium, CRF {CRF}, {ENCODED_FRAMES} frames: FFmpeg with x265 {their_version} {theirs:.1f} s")
    print(f"  hdrtv with x265 {our_version} {ours:.1f} s, {ours / theirs:.2f} times FFmpeg's")
    print(f"  PyAV's x265 alone on our Y4M {alone:.1f} s; hdrtv takes {ours / alone:.2f} times that")


def additions(clip: Path) -> None:
    """What HDR10+ and the luma adjustment add to an x265 job."""
    job: list[str | Path] = ["convert", excerpt(clip, ENCODED_FRAMES), clip.with_name("out.mkv"), "--overwrite"]
    bare, whole = race(REPEATS, [sys.executable, "-c", WITH_NO_ADJUSTMENT, *job], [HDRTV, *job, "--hdr10plus"])
    print(f"x265 with no luma adjustment {bare:.2f} s; with it and HDR10+ {whole:.2f} s, {whole / bare - 1:+.1%}")


def dolby_vision(clip: Path) -> None:
    job: list[str | Path] = [HDRTV, "convert", excerpt(clip, ENCODED_FRAMES), clip.with_name("out.mkv"), "--overwrite"]
    plain, whole = race(2 * REPEATS + 1, job, [*job, "--dolby-vision"])
    print(f"x265 {plain:.2f} s; with Dolby Vision {whole:.2f} s, {whole / plain - 1:+.1%}")


def routes(clip: Path) -> None:
    """HDR sources, made by zscale. They have no metadata, so the PQ one is read twice where its peak matters."""
    curves = {"pq": "smpte2084", "hlg": "arib-std-b67"}
    for name, curve in curves.items():
        up = f"zscale=p=bt2020:t={curve}:m=bt2020nc:r=tv:npl=203,format=yuv420p10le"
        encoding = ["-c:v", "libx265", "-preset", "ultrafast", "-crf", CRF]
        run([*FFMPEG, "-i", excerpt(clip, ENCODED_FRAMES), "-vf", up, *encoding, clip.with_name(f"{name}.mp4")])
    down = "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,tonemap=hable,zscale=t=bt709:m=bt709:r=tv"
    for source, output in (("hlg", "pq"), ("pq", "hlg"), ("hlg", "sdr"), ("pq", "sdr")):
        video = excerpt(clip.with_name(f"{source}.mp4"), FRAMES)
        filters = f"zscale=t={curves[output]}:npl=1000" if output in curves else down
        command = [HDRTV, "convert", video, "-", "--allow-hdr", "--transfer", output]
        run([*command, "--duration", "0.04"])
        y4m_out = ["-pix_fmt", "yuv420p10le", "-strict", "-1", "-f", "yuv4mpegpipe", "-"]
        theirs, ours = race(REPEATS, [*FFMPEG, "-i", video, "-vf", filters, *y4m_out], command)
        print(
            f"{source} to {output}: FFmpeg {theirs:.2f} s, hdrtv {ours:.2f} s, {ours / theirs:.2f} times that",
            flush=True,
        )


def start(clip: Path) -> None:
    help_seconds, first = race(7, [HDRTV, "--help"], [HDRTV, "convert", excerpt(clip, 1), "-"])
    print(f"hdrtv --help {help_seconds:.2f} s; a one-frame conversion, whole process, {first:.2f} s")


def memory(clip: Path) -> None:
    for frames in (FRAMES, 10 * FRAMES):
        print(f"Peak memory, {frames} frames: {run([HDRTV, 'convert', excerpt(clip, frames), '-']).megabytes:.0f} MB")


def describe_machine() -> None:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["unknown processor"]
    print(f"{processor[0]}, {len(os.sched_getaffinity(0))} cores")
    print(subprocess.run(["ffmpeg", "-version"], capture_output=True, text=True).stdout.split(" Copyright")[0])


def full_hd_clip(folder: Path) -> Path:
    clip = folder / "1080p.mp4"
    run([*FFMPEG, "-i", SAMPLE, "-an", "-vf", "scale=1920:1080", "-c:v", "libx264", "-crf", "18", *BT709, clip])
    run([HDRTV, "convert", excerpt(clip, 1), "-"])  # The first run ever compiles the kernels.
    return clip


def main() -> None:
    parts = {part.__name__: part for part in (y4m, deep, x265, additions, dolby_vision, routes, start, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(parts)}; all by default")
    chosen = parser.parse_args().parts or list(parts)
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        clip = full_hd_clip(Path(folder))
        for name in chosen:
            parts[name](clip)


if __name__ == "__main__":
    main()
