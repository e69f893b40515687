import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

import hdrtv
from harness.pictures import real_picture
from tests.conftest import ROOM_HDR, ROOM_SDR
from tests.tools import call_hdrtv, ffmpeg


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    path = tmp_path_factory.mktemp("room") / "out.mkv"
    hdrtv.convert(ROOM_SDR, path, codec="ffv1")
    return path


def edited(source, path, filters):
    ffmpeg("-i", source, "-vf", filters, "-c:v", "ffv1", "-chroma_sample_location", "topleft", path)
    return path


def test_a_direct_mapping_matches_an_independent_one(cases, convert):
    for transfer, truth in (("pq", "hdr_pq.mkv"), ("hlg", "hdr_hlg.mp4")):
        summary = hdrtv.audit(convert(cases / "colour_709.mp4", transfer=transfer)[0], cases / truth).summary
        assert summary["delta_e_itp"] < 1.5 and summary["ssim"] > 0.98 and summary["flicker"] < 0.01


def test_thresholds_set_the_exit_code(room):
    run = call_hdrtv("audit", room, ROOM_HDR, "--json", "--every", 10, "--max-delta-e", 12, "--min-ssim", 0.9)
    report = json.loads(run.stdout)
    assert (run.returncode, report["verdict"], report["facts"]["frames"]) == (0, "pass", 5)
    assert {"delta_e_itp", "ssim", "psnr", "sr_sim", "pu21_psnr", "flicker"} <= report["summary"].keys()
    run = call_hdrtv("audit", room, ROOM_HDR, "--every", 10, "--min-ssim", 0.9999)
    assert (run.returncode, run.stdout[:4]) == (3, "FAIL")


def test_sampling_scores_the_same_frames_the_same(room):
    whole, sampled = (hdrtv.audit(room, ROOM_HDR, every=every).series for every in (1, 7))
    for name, column in whole.columns.items():
        np.testing.assert_array_equal(sampled.columns[name], column[::7])


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ("scale=240:136", r"is 240x136 but .* is 480x270"),
        ("trim=end_frame=45", r"has 45 frames but .* has 50"),
        ("setparams=color_trc=arib-std-b67", r"is HLG but .* is PQ"),
        ("setparams=color_trc=bt709", r"is SDR but .* is PQ"),
    ],
)
def test_pairs_that_differ_are_refused_saying_how(room, tmp_path, filters, words):
    with pytest.raises(hdrtv.InputError, match=words):
        hdrtv.audit(edited(room, tmp_path / "other.mkv", filters), ROOM_HDR)


@pytest.mark.parametrize(
    ("filters", "offset"),
    [("tpad=start=3:start_mode=clone,trim=end_frame=50", 3), ("trim=start_frame=1,setpts=PTS-STARTPTS", -1)],
)
def test_an_offset_is_detected_and_can_be_applied(room, tmp_path, filters, offset):
    shifted = edited(room, tmp_path / "shifted.mkv", filters)
    with pytest.raises(hdrtv.InputError, match=f"--offset {offset} "):
        hdrtv.audit(shifted, ROOM_HDR)
    report = hdrtv.audit(shifted, room, offset=offset)
    assert (report.summary["delta_e_itp"], report.facts["frames"]) == (0, 50 - abs(offset))


def test_the_worst_frame_is_found_and_flicker_is_seen(room, tmp_path):
    report = hdrtv.audit(
        edited(room, tmp_path / "flash.mkv", "lutyuv=y=val+40:enable='eq(n,31)'"), room, max_flicker=0.1
    )
    assert (report.shots[0].at, report.verdict) == ("00:00:01:06", "fail")


def test_folders_pair_by_name(tmp_path):
    for name, level in (("a/One.png", 30000), ("a/two.png", 20000), ("b/one.tif", 30000), ("b/two.png", 20100)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), np.full((16, 16, 3), level, np.uint16))
    series = hdrtv.audit(tmp_path / "a", tmp_path / "b").series
    assert list(series.columns["delta_e_itp"]) == pytest.approx([0, 720 * 100 / 65535], abs=0.01)
    (tmp_path / "b" / "two.png").unlink()
    with pytest.raises(hdrtv.InputError, match="lacks 1 of the 2 pictures, such as two"):
        hdrtv.audit(tmp_path / "a", tmp_path / "b")


def test_linear_pictures_get_the_linear_scores(convert, tmp_path):
    cv2.imwrite(str(tmp_path / "in.png"), np.uint8(255 * real_picture()))
    bright, dim = (convert(tmp_path / "in.png", ".exr", white=white)[0] for white in (200, 100))
    plain, matched = (hdrtv.audit(dim, bright, match_exposure=match).summary for match in (False, True))
    assert plain["psnr_linear"] < 25 and plain["psnr_mu"] < 25
    assert matched["exposure_gain"] == pytest.approx(2, rel=0.002) and matched["psnr_mu"] > 55
    with pytest.raises(hdrtv.InputError, match=r"is linear but .* is PQ"):
        hdrtv.audit(dim, convert(tmp_path / "in.png", ".png")[0])


def test_matching_exposure_does_what_the_scoring_script_does(shared, tmp_path):
    for kind in ("sdr", "hdr"):
        (tmp_path / kind).mkdir()
        for path in sorted((shared / "data" / "eval" / kind).glob("photo-*"))[:4]:
            shutil.copy(path, tmp_path / kind)
    hdrtv.convert(tmp_path / "sdr", tmp_path / "out")
    table = subprocess.run(
        [sys.executable, shared / "score.py", tmp_path, tmp_path / "out"], capture_output=True, check=True
    )
    expected = list(map(float, table.stdout.splitlines()[-1].split()[1:4]))
    summary = hdrtv.audit(tmp_path / "out", tmp_path / "hdr", match_exposure=True, source=tmp_path / "sdr").summary
    assert [summary[name] for name in ("delta_e_itp", "delta_e_itp_highlights", "psnr")] == pytest.approx(
        expected, abs=0.011
    )
    unaided = hdrtv.audit(tmp_path / "out", tmp_path / "hdr", match_exposure=True).summary
    # With no source, mid-tones are picked as if from a direct mapping. The default curve is up to 20% above that at
    # their upper end, so fewer of those count.
    assert unaided["delta_e_itp"] == pytest.approx(expected[0], abs=0.3)


def test_a_threshold_that_cannot_be_measured_fails(tmp_path):
    hdrtv.convert(ROOM_SDR, tmp_path / "dim.mkv", model="direct", white=20, duration=0.04, codec="ffv1")
    report = hdrtv.audit(tmp_path / "dim.mkv", tmp_path / "dim.mkv", max_delta_e_highlights=100)
    assert (report.verdict, report.summary.get("delta_e_itp_highlights")) == ("fail", None)
