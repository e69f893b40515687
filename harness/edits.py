"""Programmes that are cut together from real clips, with known edits, and how many of those a list of shots finds."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

WIDTH = 320
HEIGHT = 180
RATE = 25
OWN_CUTS = {"bikes": [30, 76, 137, 187, 242]}
DISSOLVE_FRAMES = (6, 50)
NEAR_A_DISSOLVE = 2  # Frames.
_PAN_ZOOM = 2
_LEAST_FRAMES = 25


class Edit(NamedTuple):
    first: int  # The first frame that shows any of the next shot.
    frames: int  # Those that show both shots: 0 for a cut.

    def is_found_by(self, frame: int) -> bool:
        spare = NEAR_A_DISSOLVE * bool(self.frames)
        return self.first - spare <= frame <= self.first + self.frames + spare


class Take(NamedTuple):
    clip: str
    frames: np.ndarray  # RGB, at _PAN_ZOOM times the programme's size.


def read_takes(folder: Path) -> list[Take]:
    takes = []
    for path in sorted(folder.glob("*.mp4")):
        with av.open(str(path)) as container:
            size = {"width": _PAN_ZOOM * WIDTH, "height": _PAN_ZOOM * HEIGHT}
            scaled = partial(VideoReformatter().reformat, format="rgb24", **size)
            frames = np.array([scaled(frame).to_ndarray() for frame in container.decode(video=0)])
        edges = pairwise([0, *OWN_CUTS.get(path.stem, []), len(frames)])
        takes += [Take(path.stem, frames[first:stop]) for first, stop in edges if stop - first >= _LEAST_FRAMES]
    return takes


def _shot(take: Take, count: int, rng: np.random.Generator) -> np.ndarray:
    """The take runs forwards and backwards for as long as it must. It may be panned over, dark, or held on threes."""
    last = len(take.frames) - 1
    hold = 3 if rng.random() < 0.1 else 1
    steps = np.arange(count) // hold * hold
    numbers = last - abs((steps + rng.integers(last)) % (2 * last) - last)
    if rng.random() < 0.25:
        lefts = WIDTH - abs((rng.integers(WIDTH) + steps * rng.uniform(1, 10)) % (2 * WIDTH) - WIDTH).astype(int)
        top = rng.integers(HEIGHT)
        frames = [
            take.frames[n, top : top + HEIGHT, left : left + WIDTH] for n, left in zip(numbers, lefts, strict=True)
        ]
    else:
        frames = [np.asarray(Image.fromarray(take.frames[number]).reduce(_PAN_ZOOM)) for number in numbers]
    return np.float32(frames)


def programme(takes: list[Take], seed: int, shots: int, edits: list[Edit]) -> Iterator[np.ndarray]:
    """Yield RGB frames, and add each edit to `edits`. Half are cuts, and a quarter of the shots have a flash."""
    rng = np.random.default_rng(seed)
    done = 0
    clip = ""
    gain = 1.0
    tail = np.zeros((0, HEIGHT, WIDTH, 3), np.float32)
    for number in range(shots):
        others = [each for each in takes if each.clip != clip]
        take = others[rng.integers(len(others))]
        alone = int(rng.integers(20, 80))
        out = int(rng.integers(DISSOLVE_FRAMES[0], DISSOLVE_FRAMES[1] + 1)) * (
            rng.random() < 0.5 and number < shots - 1
        )
        gain = 0.12 if rng.random() < (0.6 if gain < 1 else 0.07) else 1.0  # Dark shots come in runs.
        frames = gain * _shot(take, len(tail) + alone + out, rng)
        clip = take.clip
        if rng.random() < 0.25:
            at = len(tail) + rng.integers(5, alone - 8)
            frames[at : at + rng.integers(1, 4)] += rng.uniform(60, 220)
        share = (np.arange(1, len(tail) + 1, dtype=np.float32) / (len(tail) + 1))[:, None, None, None]
        frames[: len(tail)] = share * frames[: len(tail)] + (1 - share) * tail
        edits += [Edit(done, len(tail))] * bool(number)
        done = done + len(frames) - out
        tail = frames[len(frames) - out :]
        yield from np.rint(frames[: len(frames) - out]).clip(0, 255).astype(np.uint8)


def write_programme(path: Path, takes: list[Take], seed: int, shots: int) -> list[Edit]:
    edits: list[Edit] = []
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "crf": "20"}, width=WIDTH, height=HEIGHT)
        for picture in programme(takes, seed, shots, edits):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode(None))
    return edits


def tally(edits: list[Edit], found: list[int]) -> tuple[list[Edit], list[int]]:
    """The edits that were missed, and the finds that are false. A second find in one dissolve is false."""
    matches = [next((frame for frame in found if edit.is_found_by(frame)), None) for edit in edits]
    missed = [edit for edit, frame in zip(edits, matches, strict=True) if frame is None]
    return missed, [frame for frame in found if frame not in matches]
