"""False bright pixels from subsampling and coding: python -m benchmarks.overshoot CLIP...

Gives the highest 99.99th percentile of max(R, G, B) in any decoded frame, as a multiple of the declared MaxCLL.
The system's FFmpeg decodes, and its zscale filter upsamples the chroma.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import hdrtv
from benchmarks.speed import FFMPEG
from harness.decoded import decoded_peak_nits

TITLES = [("white", "black"), ("yellow", "black"), ("white", "navy"), ("white", "red"), ("white", "blue")]


def title(path: Path, ink: str, paper: str) -> Path:
    """Moving words, a fifteenth of the picture's height."""
    words = f"drawtext=text=Breaking News 42:fontcolor={ink}:fontsize=72:x=90+3*n:y=871"
    picture = f"color={paper}:s=1920x1080:d=0.2,format=yuv444p,{words},scale=out_color_matrix=bt709,format=yuv420p"
    subprocess.run([*FFMPEG, "-f", "lavfi", "-i", picture, "-c:v", "ffv1", path], check=True)
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        titles = [title(folder / f"{ink} on {paper}.mkv", ink, paper) for ink, paper in TITLES]
        for clip in (*map(Path, sys.argv[1:]), *titles):
            output, ratios = folder / "out.mkv", []
            for options in ({"lossless": True, "preset": "ultrafast"}, {}):
                max_cll = hdrtv.convert(clip, output, overwrite=True, **options).max_cll
                ratios.append(decoded_peak_nits(output) / max_cll)
            doubts = [each.name for each in hdrtv.check(output).findings if each.status != "pass"]
            print(
                f"{clip.stem}: lossless {ratios[0]:.2f}, default CRF {ratios[1]:.2f}; check: {doubts or 'pass'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
