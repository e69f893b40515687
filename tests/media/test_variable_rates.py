"""Sources whose frames do not come at their nominal rate."""

import av
import numpy as np
import pytest

import hdrtv
from tests.clips import make_clip
from tests.tools import ffprobe, frame_times, read_frames


def uneven(path, kept, **options):
    """Six seconds at 50 frames a second, of which only the frames that are `kept` stay."""
    filters = f"noise=alls=40:allf=t,select='{kept}'"
    return make_clip(path, "-an", "-vsync", "passthrough", "-crf", 10, seconds=6, rate=50, filters=filters, **options)


SLOWS_DOWN, SPEEDS_UP = "lt(t,1)+not(mod(n,5))", "gte(t,4)+not(mod(n,5))"


@pytest.mark.parametrize("name", ["out.y4m", "out.%04d.png"])
def test_outputs_with_no_times_repeat_frames_to_keep_them(convert, tmp_path, name):
    source = uneven(tmp_path / "in.mkv", SLOWS_DOWN, size="32x32")
    hdrtv.convert(source, tmp_path / name, model="direct")
    frames = [each[0] for each in read_frames(tmp_path / name)] if "y4m" in name else [
        np.frombuffer(path.read_bytes(), np.uint8) for path in sorted(tmp_path.glob("out.*.png"))
    ]  # fmt: skip
    changes = [number for number in range(1, len(frames)) if not np.array_equal(frames[number], frames[number - 1])]
    np.testing.assert_allclose(np.array(changes) / 50, frame_times(source)[1:], atol=1e-3)


@pytest.mark.parametrize("codec", ["hevc", "av1"])
@pytest.mark.parametrize("kept", [SLOWS_DOWN, SPEEDS_UP])
def test_the_bit_rate_is_for_real_seconds(convert, tmp_path, kept, codec):
    source = uneven(tmp_path / "in.mkv", kept, size="256x144")
    output, _ = convert(source, codec=codec, bitrate="600k", lossless=False)
    # At the nominal rate it would be under half. SVT-AV1 overshoots by up to a half in so short a film.
    assert 0.8 < 8 * output.stat().st_size / 6 / 600e3 < {"hevc": 1.25, "av1": 1.6}[codec]


@pytest.mark.parametrize("chunk_seconds", [0, 2])
def test_a_cap_holds_where_frames_come_faster_than_the_nominal_rate(convert, tmp_path, chunk_seconds):
    source = uneven(tmp_path / "in.mp4", SPEEDS_UP, size="256x144")
    output, _ = convert(source, max_bitrate="400k", chunk_seconds=chunk_seconds, lossless=False)
    held, last = 400e3, 0
    sizes = [int(each["size"]) for each in ffprobe(output, "-show_entries", "packet=size")["packets"]]
    for size, now in zip(sizes, frame_times(output), strict=True):
        held, last = min(400e3, held + 400e3 * (now - last)) - 8 * size, now
        assert held >= 0


@pytest.mark.parametrize("codec", ["hevc", "av1"])
@pytest.mark.parametrize("chunk_seconds", [0, 2])
def test_keyframes_are_real_seconds_apart(convert, tmp_path, codec, chunk_seconds):
    source = uneven(tmp_path / "in.mkv", SLOWS_DOWN)
    output, _ = convert(source, codec=codec, keyframe_seconds=1, chunk_seconds=chunk_seconds, lossless=False)
    with av.open(str(output)) as container:
        assert [round(each.time, 3) for each in container.decode() if each.key_frame] == list(range(6))
