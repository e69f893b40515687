"""Every kind of job, beside FFmpeg or plain decoding: python -m benchmarks.survey CLIP [WORD...].

Only the rows with one of the words in their name are run. Needs Linux, an FFmpeg with zscale, libx264, libx265 and
libsvtav1, and a machine that is doing nothing else.
"""

import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import av
import numpy as np

import hdrtv
from benchmarks.speed import BT709, FFMPEG, HDRTV, ZSCALE, describe_machine, ffmpeg_y4m, race, run

REPEATS = 3
H264 = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "18", "-g", "50"]
PRORES = ["-c:v", "prores_ks", "-profile:v", "hq"]
MPEG2 = ["-c:v", "mpeg2video", "-b:v", "50M", "-flags", "+ildct+ilme", "-top", "1", "-pix_fmt", "yuv422p"]
# Each source's frames, filters and coding.
SOURCES = {
    "sd.mp4": (1500, "scale=720:576", H264),
    "hd.mp4": (300, "scale=1920:1080", H264),
    "short.mp4": (75, "scale=1920:1080", H264),
    "uhd.mp4": (100, "scale=3840:2160", H264),
    "prores.mov": (200, "scale=1920:1080", PRORES),
    "1080i.mov": (150, "scale=1920:1080,interlace=lowpass=0", MPEG2),
}
Race = Callable[[], list[float]]  # Gives our seconds, and then the peer's.


def rows(clip: Path, folder: Path) -> Iterator[tuple[str, str, Race]]:
    """Each job's name, its peer's, and their race."""

    @cache
    def source(name: str) -> Path:
        frames, filters, coding = SOURCES[name]
        looped = ["-stream_loop", "-1", "-i", clip, "-an", "-frames:v", str(frames)]
        run([*FFMPEG, *looped, "-vf", filters, *coding, *BT709, folder / name])
        return folder / name

    @cache
    def made(name: str, *options: str) -> Path:
        run([HDRTV, "convert", source("hd.mp4"), folder / name, "--preset", "ultrafast", *options])
        return folder / name

    def against(ours: list, theirs: list) -> list[float]:
        run([HDRTV, *ours])  # The first run ever compiles kernels.
        return race(REPEATS, [HDRTV, *ours], theirs)

    def to_y4m(name: str, before: str = "") -> list[float]:
        theirs = [before + each if each == ZSCALE[1] else each for each in ffmpeg_y4m(source(name), "-")]
        return against(["convert", source(name), "-"], theirs)

    def to_codec(codec: str, layout: str, *coding: str) -> list[float]:
        output = folder / ("out.mkv" if codec == "av1" else "out.mov")
        theirs = [*FFMPEG, "-i", source("short.mp4"), "-vf", ZSCALE[1].replace("yuv420p10le", layout), *coding, output]
        return against(["convert", source("short.mp4"), output, "--codec", codec, "--overwrite"], theirs)

    def decoding(*files: Path) -> list:
        outputs = [each for number in range(len(files)) for each in ("-map", f"{number}:v", "-f", "null", "-")]
        return [*FFMPEG, *(each for file in files for each in ("-i", file)), *outputs]

    def stills(size: str, count: int) -> list[float]:
        (pictures := folder / size).mkdir()
        run([*FFMPEG, "-i", clip, "-frames:v", str(count), "-s", size, pictures / "%03d.png"])
        mapping = "zscale=pin=bt709:tin=bt709:p=bt2020:t=smpte2084:npl=203,format=gbrp16le"
        theirs = [*FFMPEG, "-i", pictures / "%03d.png", "-vf", f"format=gbrp,{mapping}", folder / "%03d.png"]
        return against(["convert", pictures, folder / "stills", "--overwrite"], theirs)

    def preview() -> list[float]:
        theirs = [*FFMPEG, "-i", source("hd.mp4"), "-vf", "framestep=75,scale=480:-2,tile=1x4", folder / "sheet.png"]
        return against(["preview", source("hd.mp4"), folder / "sheet.png", "--overwrite"], theirs)

    def audit() -> list[float]:
        pair = made("a.mkv", "--duration", "3"), made("b.mkv", "--duration", "3", "--model", "direct")
        theirs = [*FFMPEG, "-i", pair[0], "-i", pair[1], "-lavfi", "[0][1]ssim;[0][1]psnr", "-f", "null", "-"]
        return against(["audit", *pair], theirs)

    def shots() -> list[float]:
        return against(
            ["shots", source("hd.mp4")], [*FFMPEG, "-i", source("hd.mp4"), "-vf", "scdet", "-f", "null", "-"]
        )

    yield "SD to Y4M, 1,500 frames", "zscale", partial(to_y4m, "sd.mp4")
    yield "UHD to Y4M, 100 frames", "zscale", partial(to_y4m, "uhd.mp4")
    yield "10-bit 4:2:2 ProRes in, 200 frames", "zscale", partial(to_y4m, "prores.mov")
    yield "1080i MPEG-2 in, 300 fields", "bwdif and zscale", partial(to_y4m, "1080i.mov", "bwdif,")
    yield "ProRes out, 75 frames", "zscale", partial(to_codec, "prores", "yuv422p10le", *PRORES)
    dnxhr = "-c:v", "dnxhd", "-profile:v", "dnxhr_hqx"
    yield "DNxHR out, 75 frames", "zscale", partial(to_codec, "dnxhr", "yuv422p10le", *dnxhr)
    av1 = "-c:v", "libsvtav1", "-preset", "6", "-crf", "18"
    yield "AV1 out, 75 frames", "zscale", partial(to_codec, "av1", "yuv420p10le", *av1)
    for width, height in ((64, 64), (640, 360), (3840, 2160)):
        yield f"Converter.convert, {width}x{height}", "swscale to floats", partial(in_memory, clip, width, height)
    yield "20 stills of 1080p", "zscale", partial(stills, "1920x1080", 20)
    yield "One still of 24 megapixels", "zscale", partial(stills, "6000x4000", 1)
    yield "shots, 300 frames", "scdet", shots
    yield "preview, 4 of 300 frames", "a sheet of 4", preview
    yield "check, 300 frames", "decoding", lambda: against(["check", made("c.mkv")], decoding(made("c.mkv")))
    yield "audit, 3 seconds", "ssim and psnr", audit


def in_memory(clip: Path, width: int, height: int) -> list[float]:
    """The peer only makes an array of the result's type and size, through FFmpeg's scaler."""
    with av.open(str(clip)) as container:
        rgb = np.ascontiguousarray(
            next(container.decode(video=0)).to_ndarray(format="rgb24", width=width, height=height)
        )

    def plain() -> np.ndarray:
        return av.VideoFrame.from_ndarray(rgb, "rgb24").to_ndarray(format="gbrpf32le")

    with hdrtv.Converter() as converter:
        calls = partial(converter.convert, rgb), plain
        return [statistics.median(timeit.repeat(call, number=1, repeat=15)) for call in calls]


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        for name, peer, timed in rows(Path(sys.argv[1]), Path(folder)):
            if not sys.argv[2:] or any(word in name for word in sys.argv[2:]):
                ours, theirs = timed()
                print(f"| {name} | {ours:.3g} s | {peer}: {theirs:.3g} s | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
