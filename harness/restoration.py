"""What a model does to coding damage, flicker and grain, measured on finished files. Needs FFmpeg.

The truth is always what `kunet-fast` makes of the undamaged clip, under the same options.
"""

import subprocess
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

import hdrtv

_X265_ALONE = "log-level=none:pools=none:frame-threads=1"
LOSSLESS = "-c:v ffv1 -pix_fmt yuv420p"
CODINGS = {
    "Lossless 4:2:0": LOSSLESS,
    "H.264, CRF 20": "-c:v libx264 -crf 20 -pix_fmt yuv420p",
    "H.264, CRF 28": "-c:v libx264 -crf 28 -pix_fmt yuv420p",
    "HEVC, CRF 28": f"-c:v libx265 -crf 28 -pix_fmt yuv420p -x265-params {_X265_ALONE}",
    "MPEG-2, quantiser 6": "-c:v mpeg2video -q:v 6 -bf 2 -pix_fmt yuv420p",
}


class Damage(NamedTuple):
    delta_e: float
    flicker: float  # The mean change of the error from one frame to the next, in ten-bit codes of Y'CbCr.


def coded(source: Path, path: Path, options: str) -> Path:
    reading = ["ffmpeg", "-v", "error", "-nostdin", "-y", "-i", source]
    command = [*reading, "-an", "-threads", "1", "-colorspace", "bt709", *options.split(), path]
    subprocess.run(command, check=True)
    return path


def shrunk(source: Path, path: Path, frames: int) -> Path:
    """A clip to stand for an undamaged one. At half its size it has full chroma, and its own damage is mostly gone."""
    halved = "scale=trunc(iw/4)*2:trunc(ih/4)*2:flags=area,format=yuv444p"
    return coded(source, path, f"-frames:v {frames} -vf {halved} -c:v ffv1")


def converted(clip: Path, model: str, **options) -> Path:
    return Path(
        hdrtv.convert(clip, clip.with_suffix(f".{Path(model).stem}.y4m"), model=model, overwrite=True, **options).output
    )


def codes(path: Path) -> np.ndarray:
    """Each frame's Y', Cb and Cr samples in one row."""
    with av.open(str(path)) as container:
        frames = [
            [np.frombuffer(plane, "<u2").reshape(plane.height, -1)[:, : plane.width].ravel() for plane in frame.planes]
            for frame in container.decode(video=0)
        ]
    return np.array([np.concatenate(planes) for planes in frames], np.float32)


def damage(result: Path, truth: Path) -> Damage:
    flicker = np.abs(np.diff(codes(result) - codes(truth), axis=0)).mean()
    return Damage(hdrtv.audit(result, truth).summary["delta_e_itp"], float(flicker))


def grain_kept(clean: Path, model: str, strength: int, coding: str = LOSSLESS) -> float:
    """How much of the grain that `kunet-fast` shows is also in a model's picture. `strength` is FFmpeg's, for noise."""
    plain = coded(clean, clean.with_name("plain.mkv"), LOSSLESS)
    grainy = coded(clean, clean.with_name("grainy.mkv"), f"-vf noise=c0s={strength}:c0f=t {coding}")
    ours, fast = (codes(converted(grainy, each)) - codes(converted(plain, each)) for each in (model, "kunet-fast"))
    return float((ours * fast).mean() / (fast * fast).mean())
