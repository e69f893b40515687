"""Small clips that are long enough to be sought in, with motion, highlights and scene cuts."""

import subprocess
import time

import numpy as np

from tests.tools import HDRTV, ffmpeg, frame_times, read_frames

QUICK = {"lossless": True, "preset": "ultrafast"}
QUICK_FLAGS = ["--lossless", "--preset", "ultrafast"]
CUT_EVERY = 53  # Frames.
_CLIPS = {}


def make_clip(path, *options, seconds=10, rate=25, filters="null", size="96x64"):
    """Many tests ask for the same clip, which is coded only once."""
    picture = f"testsrc2=s={size}:r={rate}:d={seconds},negate=enable='mod(floor(n/{CUT_EVERY}),2)',{filters}"
    inputs = "-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", f"sine=d={seconds}"
    if (key := (path.suffix, *inputs, *options)) not in _CLIPS:
        ffmpeg(*inputs, *options, "-pix_fmt", "yuv420p", path)
        _CLIPS[key] = path.read_bytes()
    path.write_bytes(_CLIPS[key])
    return path


def assert_same_video(found, expected):
    np.testing.assert_array_equal(frame_times(found), frame_times(expected))
    for one, other in zip(read_frames(found), read_frames(expected), strict=True):
        assert all(map(np.array_equal, one, other))


def start(*arguments, **options):
    return subprocess.Popen(
        [HDRTV, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def chunks_in(folder):
    return sorted(folder.glob(".hdrtv-*/*/*.chunk"))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if found := condition():
                return found
        except FileNotFoundError:  # A work folder went away while it was listed.
            pass
        assert time.monotonic() < deadline
        time.sleep(0.01)
