"""Every input of make_cases.sh, and the real files in ../shared, with its right result."""

import csv
import os
import shutil

import numpy as np
import pytest

import hdrtv
from tests.tools import ffprobe, frame_times, patch_codes, read_frames, run_hdrtv

# Ten-bit Y'CbCr of the eight patches under BT.2408's direct mapping, for each set of source primaries.
GREYS = [(64, 512, 512), (353, 512, 512), (486, 512, 512), (573, 512, 512)]
BT709 = [*GREYS, (370, 466, 589), (464, 452, 477), (334, 597, 502), (470, 490, 538)]
PAL = [*GREYS, (373, 465, 590), (463, 455, 474), (333, 597, 501), (471, 489, 539)]
NTSC = [*GREYS, (374, 463, 583), (464, 451, 481), (341, 593, 502), (470, 489, 536)]
BT2020 = [*GREYS, (330, 474, 644), (427, 447, 400), (315, 612, 470), (470, 486, 554)]
BRIGHT_PATCHES = [3, 4, 7]

SAME = [
    *(f"colour_{name}" for name in ("709_10bit.mkv", "601_matrix_hd.mp4", "full_range.mp4", "full_range_10bit.mkv")),
    *(f"colour_untagged_{name}.mp4" for name in ("hd", "hd_scope", "sd576", "sd480")),
    *(
        f"colour_{name}"
        for name in ("mjpeg.avi", "rgb.mov", "alpha_prores4444.mov", "prores422_timecode.mov", "dnxhr.mxf")
    ),
    "geometry_odd.webm",
    "geometry_not_mod8.mp4",
    "name_wrong_extension.avi",
]
# Frames, size and a part of a notice.
CONVERTED = {
    "colour_untagged_hd.mp4": (5, (1280, 720), "assumed bt709 matrix"),
    "colour_untagged_sd576.mp4": (5, (720, 576), "assumed bt601 matrix"),
    "colour_alpha_prores4444.mov": (5, (256, 128), "alpha"),
    "time_interlaced_tff.ts": (24, (720, 576), "deinterlaced"),
    "time_interlaced_bff_dv.avi": (4, (720, 480), "bt601 matrix"),
    "time_vfr.mp4": (70, (128, 72), None),
    "time_audio_late.mkv": (50, (128, 72), None),
    "time_video_late.mkv": (40, (128, 72), None),
    "time_edit_list.mp4": (40, (128, 72), None),
    "time_clock_wrap.ts": (50, (128, 72), None),
    "time_23976.mkv": (48, (128, 72), None),
    "time_no_timestamps.h264": (25, (128, 72), None),
    "time_one_frame.mp4": (1, (128, 72), None),
    "geometry_rotated.mp4": (5, (128, 256), None),
    "geometry_anamorphic.mp4": (5, (720, 576), None),
    "geometry_anamorphic_container.mkv": (5, (256, 128), None),
    "geometry_odd.webm": (5, (162, 92), "padded"),
    "geometry_not_mod8.mp4": (5, (250, 134), None),
    "geometry_tiny.mp4": (5, (16, 16), "padded"),
    "geometry_size_change.ts": (20, (320, 180), "scaled"),
    "picture_saturated_edges.mkv": (5, (320, 180), None),
    "streams_everything.mkv": (50, (128, 72), None),
    "streams_mov_text.mp4": (50, (128, 72), "SRT"),
    "streams_pcm_surround.mov": (5, (128, 72), "cannot label"),
    "streams_cea608.mov": (60, (128, 72), "captions"),
    "streams_cover_first.mp4": (50, (128, 72), None),
}
REFUSED = {
    **dict.fromkeys(("hdr_pq.mkv", "hdr_hlg.mp4", "hdr_hlg_sei_only.ts", "hdr_pq_container_only.mkv"), "already HDR"),
    **dict.fromkeys(("bad_audio_only.mp4", "bad_audio_with_cover.m4a"), "no video stream"),
    **dict.fromkeys(("bad_not_a_video.mp4", "bad_text.txt"), "not a video"),
    "bad_empty.mp4": "is empty",
    "bad_directory.mp4": "no numbered pictures",
    "bad_truncated_no_index.mp4": "incomplete",
    "bad_truncated.mp4": r"2\d of 50 frames",
    "bad_truncated.mkv": r"about 0\.\d s of a declared 2\.0 s",
    "bad_corrupt_middle.mp4": r"damaged near (0\.[89]|1\.0)",
    "bad_corrupt_concealed.mov": r"frame 12\)",
}
REAL_REFUSED = {
    "iphone_dolby_vision.MOV": "already HDR",
    "hdr10_av1.mp4": "already HDR",
    "vp9_10bit_2020_no_transfer.webm": "--source-transfer",
    "audio_only_two_tracks.mp4": "no video stream",
}
REAL_NOTICES = {
    "phone_fullrange_rotated.mp4": "left out track 0",
    "odd_161x121.webm": "padded 161x121 to 162x122",
    "mpeg2_scte35.ts": "scte_35",
    "xdcam_ex_1080i50.mov": "deinterlaced",
    "starts_mid_gop.ts": "mid-GOP",
}

both_models = pytest.mark.parametrize("model", ["direct", "kunet-fast"])


def assert_converted(path, result, frames):
    stream = ffprobe(path, "-show_streams", "-select_streams", "V")["streams"][0]
    tags = [stream[key] for key in ("pix_fmt", "color_transfer", "color_primaries", "color_space", "chroma_location")]
    assert tags == ["yuv420p10le", "smpte2084", "bt2020", "bt2020nc", "topleft"]
    assert stream.get("field_order", "progressive") == "progressive"
    assert len(frame_times(path)) == result.frames == frames
    assert 0 < result.max_fall <= result.max_cll <= 1000
    return stream["width"], stream["height"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("colour_709.mp4", BT709),
        ("colour_601_pal.mp4", PAL),
        ("colour_601_ntsc.mp4", NTSC),
        ("colour_2020_sdr.mkv", BT2020),
    ],
)
def test_direct_gives_the_standards_patch_values(cases, convert, name, expected):
    path, result = convert(cases / name)
    assert np.abs(patch_codes(read_frames(path)[0]) - expected).max() <= 1
    assert result.mastering_primaries == ("bt2020" if expected is BT2020 else "p3-d65")
    assert expected is not BT709 or (result.max_cll, result.max_fall, result.notices) == (203, 79, ())


@both_models
@pytest.mark.parametrize("name", SAME)
def test_the_same_patches_stored_another_way_give_the_same_picture(cases, convert, model, name):
    baseline, found = (
        patch_codes(read_frames(convert(cases / each, model=model)[0])[0]) for each in ("colour_709.mp4", name)
    )
    limits = np.full((8, 1), 2)
    limits[BRIGHT_PATCHES] = 2 if model == "direct" else 12  # Their surroundings differ with the frame's shape.
    assert (np.abs(found - baseline) <= limits).all()


@both_models
@pytest.mark.parametrize("name", CONVERTED)
def test_converts(cases, convert, model, name):
    frames, size, notice = CONVERTED[name]
    path, result = convert(cases / name, model=model)
    assert assert_converted(path, result, frames) == size
    assert any(notice in each for each in result.notices) if notice else result.notices == ()


@pytest.mark.parametrize("name", REFUSED)
def test_refuses(cases, convert, tmp_path, name):
    with pytest.raises(hdrtv.InputError, match=f"{name}.*{REFUSED[name]}"):
        convert(cases / name)
    assert not list(tmp_path.iterdir())


def test_real_files(shared, convert):
    folder, model = shared / "cases" / "real", "kunet-fast"
    for row in csv.DictReader((folder / "manifest.csv").read_text().splitlines()):
        name, source = row["file"], folder / row["file"]
        if name in REAL_REFUSED:
            with pytest.raises(hdrtv.InputError, match=REAL_REFUSED[name]):
                convert(source, model=model)
            continue
        path, result = convert(source, model=model, lossless=False)
        fields = 2 if name == "xdcam_ex_1080i50.mov" else 1
        width, height = assert_converted(path, result, fields * int(row["frames"]))
        assert (height > width) == ("rotated" in name)
        assert REAL_NOTICES.get(name, "") in "".join(result.notices)
        times, source_times = frame_times(path)[::fields], frame_times(source)
        np.testing.assert_allclose(times - times[0], source_times - source_times[0], atol=1.01e-3, err_msg=name)


@both_models
def test_grey_stays_grey(cases, convert, model):
    luma, blue, red = read_frames(convert(cases / "colour_grey.mkv", model=model)[0])[0]
    assert (blue == 512).all() and (red == 512).all()
    assert model != "direct" or np.abs(patch_codes([luma, blue, red])[:4] - GREYS).max() <= 1


@both_models
@pytest.mark.parametrize(("name", "levels"), [("picture_ramp.mkv", 200), ("picture_ramp_10bit.mkv", 400)])
def test_ramps(cases, convert, model, name, levels):
    luma, blue, red = read_frames(convert(cases / name, model=model)[0])[0]
    assert np.diff(luma).min() >= 0
    assert (blue == 512).all() and (red == 512).all()
    assert luma.min() == 64 and luma.max() <= 723  # 1,000 nits.
    assert len(np.unique(luma)) > levels


@both_models
def test_bars_stay_black_a_fade_never_brightens_and_maxfall_skips_the_bars(cases, convert, model):
    path, result = convert(cases / "picture_letterbox_fade.mp4", model=model)
    luma = np.array([planes[0] for planes in read_frames(path)])
    assert (luma[:, :23] == 64).all() and (luma[:, -23:] == 64).all() and (luma[20:] == 64).all()
    assert np.diff([patch_codes([frame[24:-24]]) for frame in luma], axis=0).max() <= 0
    assert result.max_fall == 79 if model == "direct" else 79 <= result.max_fall < 110


@both_models
def test_a_caption_does_not_move_the_rest_of_the_picture(cases, convert, model):
    codes = np.array(
        [patch_codes(planes) for planes in read_frames(convert(cases / "picture_caption_pop.mkv", model=model)[0])]
    )
    movement = np.ptp(codes, axis=0).max(-1)
    assert movement[0] > 400
    assert movement[[1, 2, 5, 6]].max() <= 1
    # With no letters on it, the box is a highlight to the default model. It covers an eighth of the frame, so it takes
    # from the light budget of the other highlights. The gauntlet's `neighbours` holds those still under real captions.
    assert model != "direct" or movement[BRIGHT_PATCHES].max() <= 1


def test_five_minutes_keep_their_length(cases, convert):
    path, result = convert(cases / "time_long.mp4", ".mp4", lossless=False)
    assert (result.frames, float(ffprobe(path, "-show_format")["format"]["duration"])) == (9000, 300.3)


def test_odd_file_names(cases, convert, tmp_path, monkeypatch):
    expected = read_frames(convert(cases / "colour_709.mp4")[0])
    monkeypatch.chdir(tmp_path)
    for name in [path.name for path in cases.glob("*name*")] + [
        os.fsdecode(b"latin\xe9.mp4"),
        "pipe:0.mp4",
        "a\nb.mp4",
    ]:
        shutil.copy(cases / "colour_709.mp4", tmp_path / name)
        hdrtv.convert(name, f"{name}.mkv", model="direct", lossless=True, preset="ultrafast")
        np.testing.assert_equal(read_frames(tmp_path / f"{name}.mkv"), expected)
    for name in ("-name_leading_dash.mp4", "name_épisode_第1話.mp4"):
        plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        run = run_hdrtv("convert", "--model", "direct", "--", name, f"{name}.y4m", env=plain)
        assert (run.returncode, (tmp_path / f"{name}.y4m").exists()) == (0, True), run.stderr
