"""False bright pixels from subsampling and coding: python -m benchmarks.overshoot CLIP...

Gives the highest 99.99th percentile of max(R, G, B) in any decoded frame, as a multiple of the declared MaxCLL.
The system's FFmpeg decodes, and its zscale filter upsamples the chroma. For titles it also gives the Delta E ITP from
the picture before subsampling, on the strokes and around them.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import hdrtv
from benchmarks.speed import FFMPEG
from harness.decoded import decoded_peak_nits, stroke_errors

TITLES = [("white", "black"), ("yellow", "black"), ("white", "navy"), ("white", "red"), ("white", "blue")]
SIZES = (72, 30)


def title(path: Path, ink: str, paper: str, size: int) -> Path:
    """Moving words of a height in pixels."""
    words = f"drawtext=text=Breaking News 42:fontcolor={ink}:fontsize={size}:x=90+3*n:y=871"
    picture = f"color={paper}:s=1920x1080:d=0.2,format=yuv444p,{words},scale=out_color_matrix=bt709,format=yuv420p"
    subprocess.run([*FFMPEG, "-f", "lavfi", "-i", picture, "-c:v", "ffv1", path], check=True)
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        titles = [
            title(folder / f"{ink} on {paper}, {size}.mkv", ink, paper, size) for size in SIZES for ink, paper in TITLES
        ]
        for clip in (*map(Path, sys.argv[1:]), *titles):
            output = folder / "out.mkv"
            line = f"{clip.stem}:"
            for coding, options in (("lossless", {"lossless": True, "preset": "ultrafast"}), ("default CRF", {})):
                max_cll = hdrtv.convert(clip, output, overwrite=True, **options).max_cll
                line += f" {coding} {decoded_peak_nits(output) / max_cll:.2f}"
                line += " ({:.1f}, {:.1f});".format(*stroke_errors(clip, output)) if clip in titles else ";"
            doubts = [each.name for each in hdrtv.check(output).findings if each.status != "pass"]
            print(f"{line} check: {doubts or 'pass'}", flush=True)


if __name__ == "__main__":
    main()
