import csv
import io
import json
import os
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import hdrtv
from harness.browser import browser, open_page
from hdrtv.reports.page import to_html
from hdrtv.reports.report import Highest, Series
from tests.clips import make_clip
from tests.conftest import ROOM_HDR, ROOM_SDR, SAMPLE, need
from tests.tools import call_hdrtv


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    files = [folder / f"report.{form}" for form in ("html", "json", "csv")]
    return folder, hdrtv.convert(ROOM_SDR, folder / "out.mkv", preset="ultrafast", report=files, reference=ROOM_HDR)


def test_a_conversions_report_records_the_job_and_the_audit(converted):
    folder, result = converted
    report = json.loads((folder / "report.json").read_text())
    assert (report["format"], report["version"], report["kind"], report["verdict"]) == (
        "hdrtv-report",
        1,
        "convert",
        "untested",
    )
    facts = report["facts"]
    assert (facts["model"], facts["engine"], facts["settings"]["preset"], facts["frames"]) == (
        "kunet-fast",
        "cpu",
        "ultrafast",
        50,
    )
    own = {"max_cll": result.max_cll, "max_fall": result.max_fall, "graphics_share": pytest.approx(0, abs=0.001)}
    assert report["summary"] == own | hdrtv.audit(folder / "out.mkv", ROOM_HDR).summary
    rows = list(csv.DictReader(io.StringIO((folder / "report.csv").read_text("utf-8-sig"))))
    assert (len(rows), rows[26]["at"]) == (50, "00:00:01:01")
    assert np.mean([float(row["ssim"]) for row in rows]) == pytest.approx(report["summary"]["ssim"])
    assert max(float(row["average_nits"]) for row in rows) == pytest.approx(result.max_fall, abs=1)


def test_a_report_with_no_reference_has_the_guesses(cases, convert, tmp_path):
    convert(cases / "colour_untagged_hd.mp4", report=tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["summary"] == {"max_cll": 203, "max_fall": 79} and "assumed bt709 matrix" in report["notices"][0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"report": "r.pdf"}, "must end in"),
        ({"report": "nowhere/r.html"}, "cannot write"),
        ({"report": "taken.html"}, "already exists"),
        ({"reference": "missing.mkv"}, "No such file"),
        ({"reference": ROOM_HDR}, "480x270 PQ, but the output is 1280x720"),
    ],
)
def test_what_would_fail_after_a_long_job_fails_before_it(convert, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.html").touch()
    with pytest.raises(hdrtv.HdrtvError, match=words):
        convert(SAMPLE, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.html"]


def test_the_page_opens_in_chromium_with_no_request_and_no_error(converted, tmp_path):
    need("chromium")
    page = converted[0] / "report.html"
    assert set(re.findall(r'(?:src|href)="(\w+):', page.read_text("utf-8"))) == {"data"}
    # The page's own policy turns any request into a console error, as this one shows.
    (tmp_path / "control.html").write_bytes(page.read_bytes() + b'<img src="other.png">')
    with browser() as chromium:
        errors = []
        open_page(chromium, page.as_uri(), errors, (1240, 2400)).screenshot(path=tmp_path / "page.png")
        assert not errors
        open_page(chromium, (tmp_path / "control.html").as_uri(), errors).title()
        assert errors
    assert len(np.unique(cv2.imread(str(tmp_path / "page.png")).reshape(-1, 3), axis=0)) > 5000  # Its pictures show.


def test_file_names_stay_text(tmp_path):
    names = ["=cmd|' calc'!A0.png", "<img src=x onerror=alert(1)>\x1b[2J.png", os.fsdecode(b"caf\xe9.png")]
    cv2.imwrite(str(tmp_path / "a.png"), np.full((8, 8, 3), 30000, np.uint16))
    (folder := tmp_path / "<b>").mkdir()
    for name in names:
        shutil.copy(tmp_path / "a.png", folder / name)
    run = call_hdrtv(
        "audit", folder, folder, "--html", tmp_path / "r.html", "--csv", tmp_path / "r.csv", "--max-delta-e", 1
    )
    page = (tmp_path / "r.html").read_text("utf-8")
    assert run.returncode == 0 and "\x1b" not in run.stdout + page
    assert "<img src=x" not in page and "&lt;img src=x" in page and "&lt;b&gt;" in page
    labels = [row[1] for row in csv.reader(io.StringIO((tmp_path / "r.csv").read_text("utf-8-sig")))]
    assert "'=cmd|' calc'!A0.png" in labels


def test_a_two_hour_films_page_is_small_and_keeps_its_worst_moment(converted):
    series, rng = Series(), np.random.default_rng(0)
    names = list(converted[1].report.series.columns)
    for frame, values in enumerate(rng.random((2 * 3600 * 24, len(names))).tolist()):
        series.add(
            frame,
            "01:00:00:00",
            dict(zip(names, values, strict=True)) | ({"flicker": 987.0} if frame == 99_999 else {}),
        )
    page = to_html(replace(converted[1].report, series=series))
    assert len(page.encode()) < 3_000_000 and ">1000<" in page  # The axis of flicker would otherwise end at 1.


def test_the_worst_frames_come_from_different_moments():
    worst = Highest(2, spacing=10)
    for frame, score in enumerate([1] * 20 + [5, 9, 8] + [1] * 20 + [4]):
        worst.add(score, frame, frame)
    assert worst.items() == [21, 43]


@pytest.mark.parametrize(
    "name", ["time_interlaced_tff.ts", "time_no_timestamps.h264", "time_one_frame.mp4", "time_video_late.mkv"]
)
def test_preview_takes_any_source(cases, tmp_path, name):
    notices = hdrtv.preview(cases / name, tmp_path / "sheet.png", frames=2)
    assert cv2.imread(str(tmp_path / "sheet.png")).shape[1] == 2280
    assert "time_no" in name or not any("no frame" in notice for notice in notices)


def test_preview_shows_the_look_that_was_asked_for(cases, tmp_path):
    colours = []
    for white in (203, 500):
        run = call_hdrtv(
            "preview", cases / "colour_709.mp4", tmp_path / f"{white}.png", "--model", "direct", "--white", white
        )
        sheet = cv2.imread(str(tmp_path / f"{white}.png"))[..., ::-1]
        assert run.returncode == 0 and sheet[120, 8 + 350].tolist() == [170] * 3  # The source's light grey.
        colours.append(bytes(sheet[120, 2 * 568 + 8 + 490]).hex())  # White, in false colour.
    assert colours == ["6cc05a", "f59a2e"]


def test_a_verdict_says_what_was_tested():
    unasked, asked = (hdrtv.audit(ROOM_HDR, ROOM_HDR, every=25, **limits) for limits in ({}, {"max_delta_e": 1}))
    assert [(each.verdict, each.tested) for each in (unasked, asked)] == [("untested", []), ("pass", ["ΔE ITP"])]


@pytest.mark.parametrize("options", [{"deinterlace": "on"}, {"deinterlace": "film"}])
def test_a_frame_has_the_sources_timecode_in_every_list(convert, tmp_path, options):
    source = make_clip(tmp_path / "in.mov", "-timecode", "10:00:59;00", seconds=2.4, rate="30000/1001")
    reference, _ = convert(source, **options)
    report = convert(source, reference=reference, **options)[1].report
    shots = hdrtv.find_shots(source, model="direct", **options)
    assert [report.series.labels[shot.first_frame] for shot in shots] == [shot.start for shot in shots]
    assert shots[-1].start.startswith("10:01:0") and {shot.at for shot in report.shots} <= set(report.series.labels)
