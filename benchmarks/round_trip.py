"""How closely SDR comes back through a look and its down-mapping: python -m benchmarks.round_trip CLIP..."""

import argparse
import tempfile
from pathlib import Path

import av
import numpy as np

import hdrtv
from harness import broadcaster

SECONDS = 0.2
LEGAL_HLG = {"lut_range": "legal", "lut_transfer": "hlg"}


def lumas(path: Path) -> list[np.ndarray]:
    with av.open(str(path)) as container:
        planes = (frame.planes[0] for frame in container.decode(video=0))
        return [np.frombuffer(each, np.uint16).reshape(each.height, -1)[:, : each.width].astype(int) for each in planes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path)
    clips = parser.parse_args().clips
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lut = broadcaster.write_lut(folder / "house.cube")
        hdrtv.fit_rendering(folder / "house.look", down_lut=lut, **LEGAL_HLG)
        ways = {"broadcast": ("broadcast", {}), "house LUT": (folder / "house.look", {"down_lut": lut, **LEGAL_HLG})}
        source, hdr, back = (folder / f"{stem}.mkv" for stem in ("source", "hdr", "back"))
        exactly = {"codec": "ffv1", "overwrite": True}
        errors: dict[tuple[str, str], list[float]] = {}
        for clip in clips:
            hdrtv.convert(clip, source, transfer="sdr", duration=SECONDS, **exactly)  # As ten bits of BT.709.
            for way, (look, down) in ways.items():
                for transfer in ("pq", "hlg"):
                    hdrtv.convert(source, hdr, look=look, transfer=transfer, **exactly)
                    hdrtv.convert(hdr, back, transfer="sdr", **down, **exactly)
                    errors.setdefault((way, transfer), []).append(
                        np.abs(np.subtract(lumas(back), lumas(source))).mean()
                    )
    for (way, transfer), means in errors.items():
        print(f"{way} in {transfer}: {np.mean(means):.2f} codes of luma, and {max(means):.2f} in the worst clip")


if __name__ == "__main__":
    main()
