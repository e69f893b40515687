"""False bright pixels from subsampling and coding: python -m benchmarks.overshoot CLIP...

Gives the highest 99.99th percentile of max(R, G, B) in any decoded frame, as a multiple of the declared MaxCLL.
The system's FFmpeg decodes, and its zscale filter upsamples the chroma.
"""

import sys
import tempfile
from pathlib import Path

import hdrtv
from harness.decoded import decoded_peak_nits


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "out.mkv"
        for clip in map(Path, sys.argv[1:]):
            for model in ("kunet-fast", "direct"):
                ratios = []
                for options in ({"lossless": True, "preset": "ultrafast"}, {}):
                    max_cll = hdrtv.convert(clip, output, model=model, overwrite=True, **options).max_cll
                    ratios.append(decoded_peak_nits(output) / max_cll)
                print(
                    f"{clip.name} {model}: MaxCLL {max_cll}; lossless {ratios[0]:.2f}, default CRF {ratios[1]:.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
