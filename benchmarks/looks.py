"""Looks from LUTs: their scores, round trips and speed. python -m benchmarks.looks SHARED"""

import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import colour
import numpy as np

from benchmarks.speed import HDRTV, describe_machine, excerpt, full_hd_clip, race
from harness import renderings
from hdrtv.color import down_mappings
from hdrtv.media.pictures import read_exr

to_nits = colour.models.eotf_ST2084


def main() -> None:
    data = Path(sys.argv[1]) / "data"
    describe_machine()
    for pairs, family, look in (("renderings", "youtube", "youtube"), ("eval", "cinema", "aces1")):
        scores = renderings.family_scores(data / pairs, family, look)
        print("{} on {}: Delta E ITP {:.2f}, PSNR {:.1f} dB, rank correlation {:.2f}".format(look, family, *scores))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with zipfile.ZipFile(data / "train" / "youtube_hdr10_to_sdr.zip") as archive:
            youtube = archive.extract(archive.namelist()[0], folder)
        table = colour.read_LUT(youtube)
        downs = {"youtube": partial(table.apply, interpolator=colour.algebra.table_interpolation_tetrahedral)}
        for look in ("bt2446a", "bt2446c", "bt2390"):
            downs[look] = lambda pq, look=look: getattr(down_mappings, look)(to_nits(pq))
        for look, down in downs.items():
            shares = [renderings.round_trip(clip, look, down) for clip in sorted((data / "clips").glob("*.mp4"))]
            print(
                f"{look}: {np.mean(shares):.1%} of pixels come back within 3 codes; {min(shares):.1%} in the worst clip"
            )
        other_makers(data, folder, youtube)
        convert = [HDRTV, "convert", excerpt(full_hd_clip(folder), 300), "-"]
        times = race(3, [*convert, "--look", "youtube"], [*convert, "--graphics", "off"])
        print("300 frames of 1080p: {:.1f} s with a look, {:.1f} s with --graphics off".format(*times))


def other_makers(data: Path, folder: Path, youtube: str) -> None:
    """The scenes are real, and the look never sees them. The LUTs stand in for other makers'."""
    cubes = [renderings.write_cube(folder / "down.cube", lambda pq: renderings.soft_clip(to_nits(pq)))]
    cubes += [
        renderings.write_cube(folder / f"{n}.cube", lambda c, n=n: renderings.camera_renderings(c)[n], 65)
        for n in (0, 1)
    ]
    ways = {"youtube": ["--down-lut", youtube], "down": ["--down-lut", cubes[0]]}
    ways["pair"] = ["--sdr-lut", cubes[1], "--hdr-lut", cubes[2]]
    for name, options in ways.items():
        print(f"fit, {name}: {race(1, [HDRTV, 'fit', *options, folder / f'{name}.look'])[0]:.1f} s")
    scene = np.concatenate(
        [read_exr(path, 1)[::16, ::16].reshape(-1, 3) for path in sorted(data.glob("train/scene/*"))]
    )
    sdr, pq = renderings.camera_renderings(renderings.camera_codes(scene.clip(0, 200)))
    for name, source in (("down", renderings.soft_clip(to_nits(pq))), ("pair", sdr)):
        errors = renderings.delta_e(renderings.through(folder / f"{name}.look", source), pq)
        print(f"{name}: Delta E ITP {errors.mean():.2f}")


if __name__ == "__main__":
    main()
