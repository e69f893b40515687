"""Levels, banding, steadiness, halos and hue: python -m benchmarks.contract CLIP... [--model MODEL].

Pictures are four frames of each clip. Needs the dev extra.
"""

import argparse
import warnings

import av
import numpy as np

with warnings.catch_warnings(action="ignore"):
    from harness import contract
    from harness.pictures import lamp_picture, nits, to_pq


def frames_of(path: str, width: int, height: int) -> list[np.ndarray]:
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    chosen = [frames[(2 * index + 1) * len(frames) // 8] for index in range(4)]
    return [frame.to_ndarray(format="rgb24", width=width, height=height) / 255 for frame in chosen]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+")
    parser.add_argument("--model", default="kunet-fast")
    given = parser.parse_args()
    model, pictures = given.model, [each for clip in given.clips for each in frames_of(clip, 640, 360)]
    white = nits(to_pq(np.ones((90, 160, 3)), model)).max()
    full_hd = [each for clip in given.clips for each in frames_of(clip, 1920, 1080)[::2]]
    print(f"White frame {white:.0f} nits; lamp {contract.lamp_nits(model):.0f}")
    print(f"Subtitles, at worst: {max(contract.subtitle_nits(each, model) for each in pictures + full_hd):.0f}")
    ramps = [(start, width) for start in (180, 205, 228) for width in (640, 1920, 3840)]
    print(f"Banding, largest step: {max(contract.banding(model, *ramp) for ramp in ramps):.2f} codes")
    steepest = max(contract.banding(model, *ramp, maps=(3, -2)) for ramp in ramps)
    print(f"  under the steepest maps that the network can give: {steepest:.2f}")
    others = pictures[5:] + pictures[:5]
    moved = np.array([contract.quarter_replaced(*pair, model) for pair in zip(pictures, others, strict=True)])
    print(f"A quarter replaced: the rest moves {moved[:, 0].mean():.3f} codes, at worst {moved[:, 0].max():.2f}")
    print(f"  over highlights alone {np.nanmean(moved[:, 1]):.2f}, at worst {np.nanmax(moved[:, 1]):.2f}")
    print(
        f"Fades, largest rise: {max(contract.pumping(each, model) for each in [*pictures, lamp_picture()]):.2f} codes"
    )
    for label, name, smoothed in (("", model, True), (", unsmoothed", model, False), (", direct", "direct", False)):
        changes = [contract.boiling(each, name, smoothed) for each in pictures[::2]]
        print(f"Grain{label}: highlight blocks change by {np.nanmean(changes):.2f} codes a frame")
    print(f"Halo: {max(contract.halo(model, sky) for sky in (0.5, 0.8, 0.85, 0.9, 0.95)):.2f} codes")
    print(f"Skin hue, largest shift: {contract.skin_hue_shift(model):.2f} degrees")


if __name__ == "__main__":
    main()
