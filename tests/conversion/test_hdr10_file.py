"""The finished file, as other people's tools read it."""

import subprocess

import colour
import numpy as np
import pytest

import hdrtv
from tests.conftest import SAMPLE, need
from tests.tools import ffmpeg, ffprobe, frame_times, grey_frame, mediainfo, packets, read_frames, write_clip


@pytest.fixture(scope="module", params=[".mkv", ".mp4"])
def converted(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("hdr10") / f"out{request.param}"
    return path, hdrtv.convert(SAMPLE, path, preset="ultrafast", peak=1200)


def assert_hdr10(side_data, result, peak):
    found = {entry["side_data_type"]: entry for entry in side_data}
    light, display = found["Content light level metadata"], found["Mastering display metadata"]
    assert (light["max_content"], light["max_average"]) == (result.max_cll, result.max_fall)
    names = [f"{point}_{axis}" for point in ("red", "green", "blue", "white_point") for axis in "xy"]
    values = [np.divide(*map(int, display[name].split("/"))) for name in [*names, "max_luminance", "min_luminance"]]
    assert values == pytest.approx(
        [0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329, peak, 0.0001], abs=3e-5
    )  # AV1's steps.


def test_ffprobe_finds_the_metadata_in_the_container(converted):
    path, result = converted
    stream = ffprobe(path, "-show_streams")["streams"][0]
    expected = {
        "codec_name": "hevc",
        "profile": "Main 10",
        "pix_fmt": "yuv420p10le",
        "color_primaries": "bt2020",
        "color_transfer": "smpte2084",
        "color_space": "bt2020nc",
        "color_range": "tv",
        "chroma_location": "topleft",
        "r_frame_rate": "25/1",
    }
    assert {key: stream[key] for key in expected} == expected
    assert_hdr10(stream["side_data_list"], result, 1200)
    assert path.suffix == ".mkv" or stream["codec_tag_string"] == "hvc1"


def test_every_keyframe_of_the_bare_bitstream_has_the_same_metadata(tmp_path):
    clip = write_clip(tmp_path / "in.mkv", [grey_frame(np.full((64, 64), 100 + index // 3)) for index in range(260)])
    result = hdrtv.convert(clip, tmp_path / "out.mkv", preset="ultrafast")
    ffmpeg("-i", tmp_path / "out.mkv", "-c", "copy", tmp_path / "bare.hevc")
    keyframes = [frame for frame in ffprobe(tmp_path / "bare.hevc", "-show_frames")["frames"] if frame["key_frame"]]
    assert len(keyframes) > 1
    for frame in keyframes:
        assert_hdr10(frame["side_data_list"], result, 1000)


def test_mediainfo_calls_it_hdr10(converted):
    path, result = converted
    video = mediainfo(path)["Video"]
    assert video["HDR_Format_Compatibility"].startswith("HDR10")
    assert video["ChromaSubsampling_Position"] == "Type 2"
    assert video["MasteringDisplay_ColorPrimaries"] == "Display P3"
    assert video["FrameRate_Mode"] == "CFR"
    # Where container and bitstream are listed apart, the bitstream's is the "original".
    for name, level in (("MaxCLL", result.max_cll), ("MaxFALL", result.max_fall)):
        assert {int(video.get(key, video[name]).split()[0]) for key in (name, f"{name}_Original")} == {level}


@pytest.mark.parametrize("converted", [".mkv"], indirect=True)
def test_mkvinfo_finds_the_matroska_elements(converted):
    need("mkvinfo")
    path, result = converted
    report = subprocess.run(["mkvinfo", "--ui-language", "en_US", path], capture_output=True, text=True).stdout
    for line in (
        f"Maximum content light: {result.max_cll}",
        f"Maximum frame light: {result.max_fall}",
        "Maximum luminance: 1200",
        "transfer: 16",
        "primaries: 9",
        "Horizontal chroma siting: 1",
        "Vertical chroma siting: 1",
    ):
        assert f"{line}\n" in report


def test_every_frame_keeps_its_time_and_the_sound_is_copied(converted):
    path, result = converted
    assert result.frames == 75
    times, source_times = frame_times(path), frame_times(SAMPLE)
    np.testing.assert_allclose(times - times[0], source_times, atol=1e-3)
    assert packets(path) == packets(SAMPLE) != []


def test_light_levels_are_those_of_the_decoded_picture(tmp_path):
    rng = np.random.default_rng(0)
    frames = [grey_frame(rng.integers(16, top, (64, 96))) for top in (120, 236, 180)]
    result = hdrtv.convert(write_clip(tmp_path / "in.mkv", frames), tmp_path / "out.mkv", lossless=True)
    nits = np.array([colour.models.eotf_ST2084((planes[0] - 64) / 876) for planes in read_frames(tmp_path / "out.mkv")])
    assert result.max_cll == pytest.approx(nits.max(), rel=0.01)  # One code is about 1%.
    assert result.max_fall == pytest.approx(nits.mean((1, 2)).max(), abs=1)


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_the_shortest_clips_keep_their_length(tmp_path, count, suffix):
    clip = write_clip(tmp_path / "in.mkv", [grey_frame(np.full((32, 32), 128))] * count)
    hdrtv.convert(clip, tmp_path / f"out{suffix}")
    assert frame_times(tmp_path / f"out{suffix}") == pytest.approx(np.arange(count) / 25)
    assert float(ffprobe(tmp_path / f"out{suffix}", "-show_format")["format"]["duration"]) == pytest.approx(count / 25)


def test_direct_agrees_with_zimg_on_real_footage(tmp_path):
    ffmpeg("-i", SAMPLE, "-frames:v", "2", "-an", "-c", "copy", tmp_path / "in.mp4")
    scale = "zscale=p=bt2020:t=smpte2084:m=bt2020nc:r=tv:npl=203:c=topleft:agamma=0,format=yuv420p10le"
    ffmpeg("-i", tmp_path / "in.mp4", "-frames:v", "1", "-vf", scale, "-strict", "-1", tmp_path / "zimg.y4m")
    hdrtv.convert(tmp_path / "in.mp4", tmp_path / "ours.y4m", model="direct")
    for ours, theirs in zip(*(read_frames(tmp_path / name)[0] for name in ("ours.y4m", "zimg.y4m")), strict=True):
        # They part only where the source leaves the RGB cube, which zimg does not clip.
        assert np.quantile(np.abs(ours - theirs), 0.98) <= 1
