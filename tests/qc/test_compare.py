"""`compare`, `score`, and folders of videos."""

import csv
import json
import pickle
import shutil

import cv2
import numpy as np
import pytest
from scipy import stats

import hdrtv
from harness.pictures import real_picture
from hdrtv.metrics.bootstrap import intervals
from hdrtv.qc import footage
from tests.clips import QUICK, make_clip
from tests.tools import call_hdrtv, ffmpeg

HOSTILE = "=<img src=x onerror=alert(1)>\x1b[31m.mkv"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A source of six shots, a reference, and conversions by two models."""
    folder = tmp_path_factory.mktemp("compare")
    source = make_clip(
        folder / "sdr.mp4", "-an", seconds=4, filters="hue=h=60*floor(n/17),vflip=enable='mod(floor(n/17),2)'"
    )
    for name, options in {"truth": {"white": 190}, "direct": {}, "bt2446a": {"model": "bt2446a"}}.items():
        hdrtv.convert(source, folder / f"{name}.mkv", **QUICK | {"model": "direct"} | options)
    return folder


def test_candidates_get_an_audits_scores_from_one_reading_of_the_reference(made, monkeypatch):
    decode, decoded = footage.decode, []
    monkeypatch.setattr(footage, "decode", lambda info, *more: decoded.append(info.path.name) or decode(info, *more))
    truth, source = made / "truth.mkv", made / "sdr.mp4"
    found = hdrtv.compare(
        truth, made / "bt2446a.mkv", made / "direct.mkv", source=source, model="direct", look="bt2446a"
    )
    assert decoded.count("truth.mkv") == 1
    assert [(each.rank, each.name) for each in found.candidates][:2] == [(1, "direct.mkv"), (1, "direct")]
    by_name = {each.name: each for each in found.candidates}
    for name, file in {"direct": "direct.mkv", "direct.mkv": "direct.mkv", "bt2446a.mkv": "bt2446a.mkv"}.items():
        assert by_name[name].summary == hdrtv.audit(made / file, truth, source=source).summary
    difference = by_name["bt2446a.mkv"].differences["delta_e_itp"]
    assert 0 < difference.interval[0] < difference.value < difference.interval[1] and by_name["bt2446a"].rank > 2
    assert "shots" in found.facts["intervals"] and "stretches" not in found.facts["intervals"]


def test_every_form_has_the_ranking_and_keeps_a_name_as_text(made, tmp_path):
    shutil.copy(made / "direct.mkv", tmp_path / HOSTILE)
    files = ["--html", tmp_path / "r.html", "--csv", tmp_path / "r.csv"]
    command = [
        "compare",
        made / "truth.mkv",
        made / "bt2446a.mkv",
        tmp_path / HOSTILE,
        made / "direct.mkv",
        "--every",
        9,
    ]
    run = call_hdrtv(*command, *files)
    assert run.returncode == 0 and "a tie" in run.stdout and "\x1b" not in run.stdout
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["rank"], row["name"][:2]) for row in rows] == [("1", "'="), ("1", "di"), ("3", "bt")]
    page = (tmp_path / "r.html").read_text()
    assert "<img src=x" not in page and str(tmp_path) not in page and page.count("data:image/jpeg") == 16
    report = json.loads(call_hdrtv(*command, "--json", "--rank-by", "psnr").stdout)
    assert [each["name"] for each in report["candidates"]] == [HOSTILE, "direct.mkv", "bt2446a.mkv"]
    assert report["candidates"][2]["differences"]["psnr"]["value"] < 0


def test_intervals_are_scipys_and_noise_is_a_tie():
    scores = np.random.default_rng(1).normal(0, 1, (2, 40)) + np.linspace(0, 50, 40)
    expected = stats.bootstrap(
        [scores[1] - scores[0]], np.mean, method="percentile", random_state=0
    ).confidence_interval
    low, high = intervals(scores[:, None], np.ones((2, 1, 40)))[1, 0]
    assert (low, high) == pytest.approx(tuple(expected), abs=0.04) and low < 0 < high


def test_folders_of_pictures_are_ranked_and_arrays_score_as_their_files(tmp_path):
    (tmp_path / "sdr").mkdir()
    pictures = [np.uint8(255 * real_picture()[:96, 80 * number :][:, :128]) for number in range(4)]
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(tmp_path / "sdr" / f"{number}.png"), picture[..., ::-1])
    hdrtv.convert(tmp_path / "sdr", tmp_path / "truth", model="bt2446a")
    found = hdrtv.compare(tmp_path / "truth", source=tmp_path / "sdr", model=["direct", "bt2446a"])
    assert [each.name for each in found.candidates] == ["bt2446a", "direct"] and found.summary["delta_e_itp"] == 0
    scores = hdrtv.score(*(hdrtv.Converter(model=name).convert(pictures[2]) for name in ("direct", "bt2446a")))
    for key in ("delta_e_itp", "ssim", "psnr", "sr_sim", "pu21_psnr"):
        assert scores[key] == pytest.approx(found.candidates[1].titles["2.png"][key], rel=1e-4)


@pytest.mark.parametrize(
    "wrong", [np.zeros((3, 8, 8)), np.zeros((8, 9, 3)), np.full((8, 8, 3), 203.0), np.full((8, 8, 3), np.nan)]
)
def test_score_refuses_what_is_not_a_like_pq_picture(wrong):
    with pytest.raises(hdrtv.InputError, match="converted picture"):
        hdrtv.score(wrong, np.zeros((8, 8, 3)))


def test_one_bad_file_does_not_stop_a_folder(made, tmp_path):
    ours, truth = tmp_path / "ours", tmp_path / "truth"
    for folder in ours, truth:
        folder.mkdir()
    for name in ("a", "broken", "Late", "missing", "z"):
        shutil.copy(made / "truth.mkv", truth / f"{name}.mkv")
    ffmpeg("-i", made / "direct.mkv", "-c", "copy", ours / "A.mp4")
    ffmpeg("-i", made / "direct.mkv", "-vf", "tpad=start=2,trim=end_frame=100", "-c:v", "ffv1", ours / "late.mkv")
    (ours / "broken.mkv").write_bytes(b"not a video")
    shutil.copy(made / "bt2446a.mkv", ours / "z.mkv")
    alone = [hdrtv.audit(made / f"{name}.mkv", made / "truth.mkv").summary for name in ("direct", "bt2446a")]
    report = hdrtv.audit(ours, truth, max_delta_e=alone[0]["delta_e_itp"] + 0.1)
    assert [each.finding.status for each in report.files] == ["pass", "fail", "fail", "fail", "fail"]
    assert [each.summary for each in report.files if each.summary] == alone and report.facts["frames"] == 200
    assert "2 frames behind" in report.files[2].finding.detail
    assert pickle.loads(pickle.dumps(report)).shots[0].at.startswith("z.mkv 00:")
    compared = hdrtv.compare(truth, ours, truth, every=10)
    assert (compared.verdict, list(compared.candidates[0].titles)) == ("fail", ["a.mkv", "z.mkv"])
    run = call_hdrtv("check", ours, "--json", "--html", tmp_path / "check.html")
    verdicts = {each["name"]: each["verdict"] for each in json.loads(run.stdout)["files"]}
    assert (run.returncode, verdicts["broken.mkv"], verdicts["z.mkv"]) == (
        3,
        "fail",
        hdrtv.check(ours / "z.mkv").verdict,
    )
