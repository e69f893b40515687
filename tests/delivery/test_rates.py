"""Levels, caps and keyframes, as ffprobe and MediaInfo read them, with a buffer model of the test's own."""

import av
import numpy as np
import pytest

import hdrtv
from hdrtv.media.hevc_levels import first_underflow
from tests.clips import make_clip
from tests.tools import ffmpeg, ffprobe, mediainfo, packets

KILOBITS = {"1@Main": 128, "2@Main": 1500, "2.1@Main": 3000, "3@Main": 6000, "3.1@Main": 10_000, "4@Main": 12_000}
LOSSY = {"lossless": False}


@pytest.fixture(scope="module")
def grainy(tmp_path_factory):
    path = tmp_path_factory.mktemp("grain") / "grain.mkv"
    return make_clip(path, "-c:v", "ffv1", "-c:a", "aac", seconds=5, size="256x144", filters="noise=alls=40:allf=t")


def lowest_fullness(path, rate):
    """Of a buffer of one second, as a share."""
    held, lowest = rate, 1
    for packet in ffprobe(path, "-select_streams", "v", "-show_entries", "packet=size")["packets"]:
        held -= 8 * int(packet["size"])
        held, lowest = min(rate, held + rate / 25), min(lowest, held / rate)
    return lowest


def statuses(path):
    return {finding.name: finding.status for finding in hdrtv.check(path).findings}


def test_by_default_the_level_is_the_lowest_that_is_true(grainy, convert):
    output, _ = convert(grainy, ".mp4", chunk_seconds=1, crf=10, **LOSSY)
    video = mediainfo(output)["Video"]
    label = f"{video['Format_Level']}@{video['Format_Tier']}"
    below = list(KILOBITS.values())[list(KILOBITS).index(label) - 1]
    assert lowest_fullness(output, 1000 * below) < 0 <= lowest_fullness(output, 1000 * KILOBITS[label])
    assert below >= 1500  # By its size alone, it would be level 2.
    assert ffprobe(output, "-show_streams")["streams"][0]["level"] == round(30 * float(video["Format_Level"]))
    assert statuses(output)["HEVC level"] == "pass"


@pytest.mark.parametrize(
    "options",
    [{"max_bitrate": "600k", "chunk_seconds": 1}, {"encoder_params": "vbv-maxrate=600"}],
    ids=["in chunks", "half of x265's own cap"],
)
def test_a_cap_holds(grainy, convert, options):
    output, _ = convert(grainy, **options, **LOSSY)
    assert lowest_fullness(output, 600_000) >= 0
    assert sum(map(len, packets(output, "video")[0])) * 8 / 5 > 350_000  # Nor is the picture starved.


# SVT-AV1 takes longer than these chunks to settle on a rate. Over 24 s of this grain it is 4% high.
@pytest.mark.parametrize(("codec", "within"), [("hevc", 0.3), ("av1", 0.5)])
def test_an_average_rate_and_even_keyframes_hold_across_chunks(grainy, convert, codec, within):
    output, _ = convert(
        grainy, ".mp4", codec=codec, bitrate=1, keyframe_seconds=0.8, chunk_seconds=2, start=0.13, **LOSSY
    )
    with av.open(str(output)) as container:
        keyframes = [number for number, frame in enumerate(container.decode(video=0)) if frame.key_frame]
    assert keyframes == list(range(0, 121, 20))
    assert sum(map(len, packets(output, "video")[0])) * 8 / 4.84 == pytest.approx(1e6, rel=within)


@pytest.mark.parametrize(("size", "options"), [("32x16", {}), ("16x200", {}), ("64x64", {"encoder_params": "ctu=16"})])
def test_the_default_cap_allows_small_blocks(tmp_path, convert, size, options):
    assert convert(make_clip(tmp_path / "in.mp4", seconds=0.2, size=size), **options, **LOSSY)[1].frames == 5


def test_hvc1_samples_have_no_parameter_sets(grainy, convert):
    output, _ = convert(grainy, ".mov", duration=0.2, **LOSSY)
    kinds, sample = [], packets(output, "video")[0][0]
    while sample:
        kinds, sample = [*kinds, sample[4] >> 1], sample[4 + int.from_bytes(sample[:4]) :]
    assert not {32, 33, 34} & set(kinds) and "Samples" not in statuses(output)


@pytest.mark.parametrize("name", ["other.mp4", "other.ts"])
def test_check_finds_an_untrue_level_and_repeated_parameter_sets_in_ffmpegs_file(grainy, tmp_path, name):
    x265 = ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "crf=10:repeat-headers=1:log-level=none"]
    ffmpeg("-i", grainy, "-t", 2, *x265, *["-tag:v", "hvc1"] * name.endswith("mp4"), tmp_path / name)
    found = statuses(tmp_path / name)
    assert (found["HEVC level"], found.get("Samples")) == ("fail", "fail" if name.endswith("mp4") else None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_bitrate": 25_000}, "plain number is in Mbit/s"),
        ({"max_bitrate": 5, "bitrate": "6M"}, "is above"),
        ({"max_bitrate": 5, "codec": "av1"}, "is for hevc"),
        ({"bitrate": 5, "lossless": True}, "cannot go with"),
        ({"encoder_params": "vbv-bufsize=600"}, "does nothing without"),
        ({"hdr10plus": True, "transfer": "hlg"}, "is for PQ"),
    ],
)
def test_what_would_not_hold_is_refused(grainy, convert, options, words):
    with pytest.raises(hdrtv.SettingError, match=words):
        convert(grainy, **LOSSY | options)


def test_the_buffer_model_agrees_with_the_sums_over_every_stretch():
    for seed in range(50):
        sizes = np.random.default_rng(seed).integers(0, 30, 40)
        breaks = any(8 * sizes[a : b + 1].sum() > 300 + 125 * (b - a) for b in range(40) for a in range(b + 1))
        assert (first_underflow(sizes, range(40), 125, 300) is not None) == breaks
