"""HDR in: to another transfer, and to SDR. Expected values come from colour-science and the standards."""

import json

import av
import colour
import numpy as np
import pytest

import hdrtv
from harness import broadcaster
from tests.clips import QUICK
from tests.conftest import ROOM_HDR, ROOM_SDR
from tests.tools import call_hdrtv, captions, ffmpeg, ffprobe, mediainfo, packets, read_frames, write_clip
from tests.workers import work_in_this_process

PATCH = 16
TAGS = {"pq": 16, "hlg": 18}
TO_SIGNAL = {"pq": colour.models.eotf_inverse_ST2084, "hlg": colour.models.eotf_inverse_BT2100_HLG}
TO_NITS = {"pq": colour.models.eotf_ST2084, "hlg": colour.models.eotf_BT2100_HLG}
EXACT = {"codec": "ffv1", "allow_hdr": True, "model": "kunet-fast"}


def codes_of(rgb, standard="ITU-R BT.2020"):
    weights = colour.WEIGHTS_YCBCR[standard]
    return 1023 * colour.RGB_to_YCbCr(rgb, weights, out_bits=10, out_legal=True, clamp_int=False)


def rgb_of(codes, standard="ITU-R BT.2020"):
    return colour.YCbCr_to_RGB(codes / 1023, colour.WEIGHTS_YCBCR[standard], in_bits=10, in_legal=True)


def greys(*nits):
    return np.outer(nits, np.ones(3))


def write_patches(path, signals, transfer):
    """Gives the path, and the R'G'B' that its rounded codes stand for."""
    codes = codes_of(signals).round()
    planes = [
        np.tile(np.repeat(codes[:, index], PATCH // step), (32 // step, 1)) for index, step in enumerate((1, 2, 2))
    ]
    return write_clip(path, [planes] * 2, "yuv420p10le", tags=(9, TAGS[transfer], 9)), rgb_of(codes)


def read_patches(path):
    planes = read_frames(path)[0]
    steps = [PATCH * plane.shape[1] // planes[0].shape[1] for plane in planes]
    return np.stack([plane[4, step // 2 :: step] for plane, step in zip(planes, steps, strict=True)], -1)


def some_hlg():
    rng = np.random.default_rng(0)
    bars = np.array([(r, g, b) for r in (0, 1) for g in (0, 1) for b in (0, 1)])[1:]
    return np.vstack([greys(*np.linspace(0.01, 1, 24)), 0.75 * bars, bars, rng.uniform(0.03, 1, (100, 3))]).clip(1e-4)


@pytest.mark.parametrize("engine", [{}, {"engine": "torch", "device": "cpu"}], ids=["cpu", "torch"])
@pytest.mark.parametrize(("source", "output"), [("hlg", "pq"), ("pq", "hlg"), ("pq", "pq"), ("hlg", "hlg")])
def test_patches_agree_with_colour_science(source, output, engine):
    nits = TO_NITS["hlg"](some_hlg())
    converter = hdrtv.Converter(allow_hdr=True, source_transfer=source, transfer=output, **engine)
    [frame] = converter.stream([TO_SIGNAL[source](nits)[None]])
    assert np.abs(codes_of(frame.rgb[0]) - codes_of(TO_SIGNAL[output](nits))).max() <= 1
    assert (frame.peak_nits, frame.average_nits) == pytest.approx((1000, nits.max(1).mean()), rel=0.003)


def test_a_file_goes_to_pq_and_back(tmp_path, convert):
    source, hlg = write_patches(tmp_path / "hlg.mkv", some_hlg()[some_hlg().min(1) > 0.1], "hlg")
    pq, result = convert(source, **EXACT)
    assert np.abs(read_patches(pq) - codes_of(TO_SIGNAL["pq"](TO_NITS["hlg"](hlg)))).max() <= 1
    assert (result.route, result.model, result.max_cll) == ("HLG to PQ", "none", 1000)
    back, result = convert(pq, transfer="hlg", **EXACT)
    assert np.abs(read_patches(back) - read_patches(source)).max() <= 2
    assert result.route == "PQ to HLG" and not result.notices


def eetf(nits, source_peak, peak):
    """ITU-R BT.2390, section 5.4.1, for a black of zero."""
    top, signal = (TO_SIGNAL["pq"](each) / TO_SIGNAL["pq"](source_peak) for each in (peak, nits))
    knee = 1.5 * top - 0.5
    t = (signal - knee) / (1 - knee)
    spline = (2 * t**3 - 3 * t**2 + 1) * knee + (t**3 - 2 * t**2 + t) * (1 - knee) + (-2 * t**3 + 3 * t**2) * top
    return np.where(t < 0, signal, spline) * TO_SIGNAL["pq"](source_peak)


@pytest.mark.parametrize(
    ("highest", "stated", "options", "rolled_from"),
    [
        (1000, None, {}, None),
        (990, "4000,400", {}, None),
        (4000, None, {}, 4000),
        (3000, "4000,400", {}, 4000),
        (4000, None, {"peak": 4000}, None),
        (1000, "1000,400", {"peak": 600}, 1000),
        (990, None, {"source_peak": 2000}, 2000),
    ],
)
def test_highlights_are_rolled_off_only_if_the_source_exceeds_the_peak(
    tmp_path, convert, highest, stated, options, rolled_from
):
    source, pq = write_patches(tmp_path / "in.mkv", TO_SIGNAL["pq"](greys(5, 203, 500, 800, highest)), "pq")
    if stated:
        ffmpeg("-i", source, "-c:v", "libx265", "-x265-params", f"lossless=1:max-cll={stated}", tmp_path / "in.mp4")
        source = tmp_path / "in.mp4"
    path, result = convert(source, **EXACT | options)
    expected = eetf(TO_NITS["pq"](pq), rolled_from, options.get("peak", 1000)) if rolled_from else pq
    assert np.abs(read_patches(path) - codes_of(expected)).max() <= 1
    assert result.max_cll == pytest.approx(TO_NITS["pq"](expected).max(), rel=0.01)
    assert ("rolled" in "".join(result.notices)) == bool(rolled_from)


def test_a_stream_of_frames_is_rolled_off_from_its_brightest_so_far():
    dim, bright = (TO_SIGNAL["pq"](greys(900, each))[None] for each in (900, 4000))
    frames = hdrtv.Converter(allow_hdr=True, source_transfer="pq").stream([dim, bright, dim])
    rolled = eetf(900, 4000, 1000)
    assert [frame.rgb[0, 0, 0] for frame in frames] == pytest.approx([dim[0, 0, 0], rolled, rolled], abs=1 / 876)


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
def test_sdr_has_broadcasters_greys_and_keeps_hues_and_r_103(tmp_path, convert, transfer):
    in_709 = np.random.default_rng(0).uniform(0.1, 1, (40, 3)) * np.geomspace(20, 900, 40)[:, None]
    colours = colour.RGB_to_RGB(in_709, "ITU-R BT.709", "ITU-R BT.2020")
    nits = np.vstack([greys(26, 100, 203, 1000), colours, 700 * np.eye(3) + 0.01])
    source, signal = write_patches(tmp_path / "in.mkv", TO_SIGNAL[transfer](nits), transfer)
    codes = read_patches(convert(source, codec="ffv1", transfer="sdr")[0])
    rgb = rgb_of(codes, "ITU-R BT.709")
    assert 100 * rgb[:4, 0] == pytest.approx([42, 74, 94, 107], abs=1.5) and (codes[:4, 1:] == 512).all()
    shown = colour.RGB_to_RGB(TO_NITS[transfer](signal[4:-3]), "ITU-R BT.2020", "ITU-R BT.709") ** (1 / 2.4)
    np.testing.assert_allclose(rgb[4:-3] / rgb[4:-3].max(1)[:, None], shown / shown.max(1)[:, None], atol=0.006)
    assert rgb[4:].min() > -0.05 and rgb[4:].max() < 1.05
    assert read_patches(convert(source, codec="ffv1", transfer="sdr", peak=750)[0]).max() <= 984


@pytest.mark.parametrize(
    ("look", "nits", "signals"),
    [
        ("bt2446a", (1000,), (1,)),
        ("bt2446c", (69.8, 203, 1000), (0.8, 0.96, 1.073)),
        ("bt2390", (20, 1000), (0.381, 1)),
    ],
)
def test_the_standards_mappings_give_their_own_levels(look, nits, signals):
    converter = hdrtv.Converter(transfer="sdr", source_transfer="pq", look=look)
    assert converter.convert(TO_SIGNAL["pq"](greys(*nits))[None])[0, :, 1] == pytest.approx(signals, abs=0.003)


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
@pytest.mark.parametrize("engine", [{}, {"engine": "torch", "device": "cpu"}], ids=["cpu", "torch"])
def test_a_house_lut_makes_the_sdr(tmp_path, convert, transfer, engine):
    hlg = np.vstack([greys(0.2, 0.5, 0.75, 0.9, 1), [(0.6, 0.5, 0.4), (0.3, 0.4, 0.5), (0.8, 0.78, 0.7)]])
    source, signal = write_patches(tmp_path / "in.mkv", TO_SIGNAL[transfer](TO_NITS["hlg"](hlg)), transfer)
    hlg = TO_SIGNAL["hlg"](TO_NITS[transfer](signal))
    lut = {"down_lut": broadcaster.write_lut(tmp_path / "house.cube"), "lut_range": "legal", "lut_transfer": "hlg"}
    path, result = convert(source, codec="ffv1", transfer="sdr", **lut, **engine)
    # The LUT's own 33 points cost up to two codes against the function that it was sampled from.
    assert np.abs(read_patches(path) - codes_of(broadcaster.hlg_to_sdr(hlg), "ITU-R BT.709")).max() <= 3
    assert result.model == "house.cube"


@pytest.mark.parametrize(
    ("codec", "suffix", "bits"),
    [
        ("h264", ".mp4", 8),
        ("h264", ".ts", 8),
        ("h264", ".mkv", 8),
        ("hevc", ".mp4", 10),
        ("av1", ".mkv", 10),
        ("prores", ".mov", 10),
        ("dnxhr", ".mxf", 10),
    ],
)
def test_sdr_is_tagged_as_bt709_and_has_no_hdr_metadata(convert, codec, suffix, bits):
    options = {"transfer": "sdr", "duration": 0.6, "chunk_seconds": 0.2}
    path, result = convert(ROOM_HDR, suffix, codec=codec, preset="veryfast", lossless=False, **options)
    probed = ffprobe(path, "-select_streams", "v", "-show_streams", "-show_frames")
    assert "astering" not in json.dumps(probed) and "light level" not in json.dumps(probed)
    video = mediainfo(path)["Video"]
    assert {video[key] for key in ("colour_primaries", "transfer_characteristics", "matrix_coefficients")} == {"BT.709"}
    assert not video.keys() & {"HDR_Format", "MaxCLL"} and probed["streams"][0]["pix_fmt"].count("10") == (bits == 10)
    assert (result.max_cll, result.mastering_peak, result.route) == (None, None, "PQ to SDR")
    assert hdrtv.check(path, sdr=True).verdict != "fail" and hdrtv.check(path).verdict == "fail"
    exact = read_frames(convert(ROOM_HDR, codec="ffv1", **options)[0])
    for found, expected in zip(read_frames(path), exact, strict=True):
        assert np.abs((found[0] << 10 - bits) - expected[0]).mean() < 8  # The frames are in order, and at their levels.


def test_h264_keeps_captions_and_sound(shared, convert):
    source = shared / "cases" / "real" / "cea608_in_sei.ts"
    path, result = convert(source, ".mp4", codec="h264", transfer="sdr")
    assert captions(path) == captions(source) and len(packets(path)[0]) == len(packets(source)[0])
    assert result.route == "SDR to SDR"


def test_h264_keeps_to_keyframes_and_a_cap(convert):
    path, _ = convert(ROOM_HDR, ".mp4", codec="h264", transfer="sdr", crf=1, keyframe_seconds=0.6, max_bitrate="1M")
    with av.open(path) as container:
        assert [n for n, frame in enumerate(container.decode(video=0)) if frame.key_frame] == [0, 15, 30, 45]
    assert 1e6 < 8 * path.stat().st_size < 3e6  # Two seconds, and a buffer of one.


def test_sdr_to_sdr_changes_no_luma(tmp_path, convert):
    ramp = np.tile(np.arange(64, 1018), (16, 1))
    source = write_clip(tmp_path / "in.mkv", [(ramp, 512 + 0 * ramp[::2, ::2], 512)], "yuv420p10le")
    np.testing.assert_array_equal(read_frames(convert(source, codec="ffv1", transfer="sdr")[0])[0][0], ramp)


def test_sdr_chroma_sits_between_two_rows(tmp_path, convert):
    signal = 0.45 + np.linspace(-0.04, 0.04, 16)[:, None, None] * [1, 0, -1] + np.zeros((16, 16, 3))
    source = write_clip(
        tmp_path / "in.mkv", [np.moveaxis(codes_of(signal).round(), -1, 0)], "yuv444p10le", tags=(9, 16, 9)
    )
    whole = read_frames(convert(source, codec="ffv1", transfer="sdr")[0])[0][1]
    for engine in ({}, {"engine": "torch", "device": "cpu"}):
        path, _ = convert(source, transfer="sdr", **engine)
        assert np.abs(read_frames(path)[0][1] - (whole[::2, ::2] + whole[1::2, ::2]) / 2).max() <= 1
    assert ffprobe(path, "-show_streams")["streams"][0]["chroma_location"] == "left"


@pytest.mark.parametrize("transfer", ["pq", "hlg", "sdr"])
@pytest.mark.parametrize("name", ["iphone_dolby_vision.MOV", "hdr10_av1.mp4"])
def test_real_hdr_files_convert(shared, convert, name, transfer):
    source = shared / "cases" / "real" / name
    path, result = convert(source, allow_hdr=True, transfer=transfer, lossless=False, duration=0.1)
    assert hdrtv.check(path, sdr=transfer == "sdr").verdict != "fail"
    assert transfer != "sdr" or hdrtv.check(path, sdr=True).summary["r103_share"] < 0.01
    assert len(packets(path)) == len(packets(source))
    assert ("left out the source's Dolby Vision metadata" in result.notices) == ("dolby" in name)
    assert "Dolby" not in mediainfo(path)["Video"].get("HDR_Format", "")


def test_dolby_vision_with_no_base_layer_is_refused(shared, convert, tmp_path):
    data = bytearray((shared / "cases" / "real" / "iphone_dolby_vision.MOV").read_bytes())
    at = data.index(b"dvvC") + 4
    data[at + 2] = 5 << 1 | data[at + 2] & 1
    data[at + 4] = 0
    (tmp_path / "five.mov").write_bytes(data)
    for options in ({"allow_hdr": True}, {"transfer": "sdr"}):
        with pytest.raises(hdrtv.InputError, match=r"five\.mov .*Dolby Vision.* no HDR10 or HLG base layer"):
            convert(tmp_path / "five.mov", **options)


def test_hdr_that_only_a_container_or_an_sei_names_is_not_expanded(cases, convert):
    expected = read_frames(convert(cases / "hdr_pq.mkv", **EXACT)[0])[0][0]
    for name in ("hdr_hlg.mp4", "hdr_hlg_sei_only.ts", "hdr_pq_container_only.mkv"):
        assert np.median(np.abs(read_frames(convert(cases / name, **EXACT)[0])[0][0] - expected)) <= 1, name


def test_a_source_that_turns_from_sdr_to_hdr_is_refused(cases, convert, tmp_path):
    ffmpeg("-i", cases / "colour_709_10bit.mkv", "-c", "copy", tmp_path / "sdr.ts")
    (tmp_path / "both.ts").write_bytes(
        (tmp_path / "sdr.ts").read_bytes() + (cases / "hdr_hlg_sei_only.ts").read_bytes()
    )
    with pytest.raises(hdrtv.InputError, match="changes between SDR and HDR"):
        convert(tmp_path / "both.ts", **EXACT)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("", 1, "--allow-hdr"),
        ("--allow-hdr --codec h264", 2, "is for --transfer sdr"),
        ("--transfer sdr --look youtube", 2, "broadcast, bt2446a"),
        ("--transfer sdr --look bt2390 --down-lut a.cube", 2, "give one of them"),
        ("--transfer sdr --down-lut gone.cube", 1, "gone.cube"),
        ("--transfer sdr --round-trip", 2, "for HDR output"),
        ("--allow-hdr --down-lut a.cube", 2, "needs --transfer sdr or --round-trip"),
        ("--source-transfer pq", 2, "needs --allow-hdr"),
    ],
)
def test_wrong_usage_is_named(tmp_path, flags, status, words):
    run = call_hdrtv("convert", ROOM_HDR, tmp_path / "out.mkv", *flags.split())
    assert (run.returncode, words in run.stderr, list(tmp_path.iterdir())) == (status, True, [])


def test_options_for_expanding_leave_hdr_alone_and_say_so(convert):
    plain, _ = convert(ROOM_HDR, duration=0.08, **EXACT)
    path, result = convert(ROOM_HDR, duration=0.08, **EXACT, look="youtube", midtones=1, white=100)
    np.testing.assert_equal(read_frames(path), read_frames(plain))
    assert any("--white, --look, --midtones" in notice for notice in result.notices)


def test_pictures_a_preview_and_a_report_take_hdr(tmp_path):
    (folder := tmp_path / "in").mkdir()
    ffmpeg("-i", ROOM_SDR, "-frames:v", 1, folder / "b.png")
    hdrtv.convert(folder / "b.png", folder / "a.png")
    result = hdrtv.convert(folder, tmp_path / "out", allow_hdr=True, look="broadcast", round_trip=True)
    assert result.route == "PQ and SDR to PQ" and result.report.summary["round_trip_luma"] < 1
    result = hdrtv.convert(folder / "a.png", tmp_path / "sdr.png", transfer="sdr", report=tmp_path / "sdr.html")
    assert ffprobe(result.output, "-show_streams")["streams"][0]["pix_fmt"] == "rgb48be"
    assert hdrtv.preview(ROOM_HDR, tmp_path / "sheet.png", frames=1, transfer="sdr", look=["none", "bt2446a"]) == []


def test_hlg_has_the_nits_that_pq_has(convert, tmp_path):
    found = {}
    for transfer in ("pq", "hlg"):
        report = tmp_path / f"{transfer}.html"
        path, result = convert(ROOM_SDR, model="kunet-fast", duration=0.2, transfer=transfer, report=report)
        [shot] = result.report.facts["shot_list"]
        checked = hdrtv.check(path).summary
        found[transfer] = result.max_cll, result.max_fall, shot["peak_nits"], shot["mean_nits"], checked["max_fall"]
        assert "Light levels, nits" in report.read_text()
    assert found["hlg"] == pytest.approx(found["pq"], rel=0.02)


def test_the_single_master_job_takes_a_mixed_folder(cases, tmp_path, monkeypatch):
    work_in_this_process(monkeypatch)
    (folder := tmp_path / "in").mkdir()
    for name, source in (("sdr", ROOM_SDR), ("pq", ROOM_HDR), ("hlg", cases / "hdr_hlg.mp4")):
        ffmpeg("-i", source, "-c", "copy", "-frames:v", 5, folder / f"{name}.mkv")
    result = hdrtv.run_batch(folder, tmp_path / "out", job="single-master", workers=1)
    assert [file.route for file in result.files] == ["HLG to HLG", "PQ to HLG", "SDR to HLG"] and not result.failed
    assert {mediainfo(file.output)["Video"]["transfer_characteristics"] for file in result.files} == {"HLG"}
    assert "PQ to HLG" in (tmp_path / "out" / "hdrtv-reports" / "summary.html").read_text()


def test_a_batch_of_sdr_versions_is_checked_as_sdr_and_follows_its_lut(tmp_path, monkeypatch):
    work_in_this_process(monkeypatch)
    lut = broadcaster.write_lut(tmp_path / "house.cube")
    (tmp_path / "job.toml").write_text(
        f'inputs = "{ROOM_HDR.as_posix()}"\noutput = "out"\ncheck = true\n[defaults]\n'
        'transfer = "sdr"\ncodec = "h264"\ndown_lut = "house.cube"\nlut_range = "legal"\nlut_transfer = "hlg"\n'
    )
    options = {"job": tmp_path / "job.toml", "workers": 1, "chunk_seconds": 1, "preset": QUICK["preset"]}
    assert hdrtv.run_batch(**options).verdict in ("pass", "warn")
    lut.write_text("# Version 2\n" + lut.read_text())
    assert "other settings or weights" in hdrtv.run_batch(**options, dry_run=True).files[0].error
