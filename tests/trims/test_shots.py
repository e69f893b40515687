"""`hdrtv shots`: cuts that are found, and cuts from an editor's list."""

import csv
import json

import pytest

import hdrtv
from tests.clips import CUT_EVERY, make_clip
from tests.conftest import ROOM_SDR, SAMPLE
from tests.tools import ffmpeg, run_hdrtv

EDL = """TITLE: Episode 1
FCM: NON-DROP FRAME

001  A001C003 V     C        03:10:00:00 03:10:01:00 10:00:00:00 10:00:01:00
* FROM CLIP NAME: =Kitchen
002  MUSIC    AA    C        00:00:00:00 00:00:01:00 10:00:00:10 10:00:01:10
003  A001C003 V     C        03:10:01:00 03:10:01:00 10:00:01:00 10:00:01:00
003  B002C001 V     D    010 05:00:00:00 05:00:01:12 10:00:01:00 10:00:02:12
004  BL       B     C        00:00:00:00 00:00:02:13 10:00:02:12 10:00:05:00
"""
AS_SAVED = {
    "clean": EDL,
    "windows": "\ufeff" + EDL.replace("\n", "\r\n") + "\x1a",
    "classic mac": EDL.replace("\n", "\r"),
    "typed": "\n".join("\t".join(line.lower().split()) if line[:1] == "0" else line for line in EDL.split("\n")),
    "long reels": EDL.replace("A001C003", "A001C003_230101_R1AB_graded_v02 ").replace("\n00", "\n00000"),
    "no header": EDL.split("\n", 3)[3],
    "speed change": EDL + "M2   B002C001       050.0                05:00:00:00\n*ASC_SAT 1.0\n",
}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("clip") / "clip.mov", "-timecode", "10:00:00:00", seconds=5)


def cuts(source, **options):
    return [shot.first_frame for shot in hdrtv.find_shots(source, model="direct", **options)][1:]


def test_the_cuts_of_real_footage_are_found_exactly(shared):
    assert cuts(shared / "data" / "clips" / "bikes.mp4") == [30, 76, 137, 187, 242]


@pytest.mark.parametrize(
    "effect",
    [
        "eq=brightness=0.7:enable='between(n,20,21)'",
        "lutyuv=y=235:enable='eq(n,20)'",
        "crop=iw/3:ih/2:'clip((n-15)/8,0,1)*(iw-ow)':ih/4",
        "fade=out:10:25",
    ],
    ids=["flash", "white frame", "fast pan", "fade"],
)
def test_what_is_no_cut_is_not_taken_for_one(tmp_path, effect):
    ffmpeg("-i", ROOM_SDR, "-vf", effect, "-c:v", "ffv1", tmp_path / "in.mkv")
    assert cuts(tmp_path / "in.mkv") == []


def test_shots_come_as_a_table_json_csv_and_an_edl_that_reads_back(clip, tmp_path, convert):
    done = run_hdrtv("shots", clip, "--json", "--csv", tmp_path / "a.csv", "--write-edl", tmp_path / "a.edl")
    shots = json.loads(done.stdout)["shots"]
    assert [(shot["start"], shot["frames"]) for shot in shots] == [
        ("10:00:00:00", CUT_EVERY),
        ("10:00:02:03", CUT_EVERY),
        ("10:00:04:06", 19),
    ]
    converted = convert(clip, model="kunet-fast")[1]
    assert max(shot["peak_nits"] for shot in shots) == pytest.approx(converted.max_cll, abs=1)
    rows = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert [row["end"] for row in rows] == [shot["end"] for shot in shots]
    table = run_hdrtv("shots", clip, "--model", "direct", "--edl", tmp_path / "a.edl").stdout.splitlines()
    assert [line.split()[1] for line in table[1:]] == [shot["start"] for shot in shots]


@pytest.mark.parametrize("form", AS_SAVED)
def test_an_editors_cuts_are_taken_however_the_list_was_saved(clip, tmp_path, form):
    (tmp_path / "cut.edl").write_bytes(AS_SAVED[form].encode())
    shots = hdrtv.find_shots(clip, model="direct", edl=tmp_path / "cut.edl", csv=tmp_path / "a.csv")
    assert [shot.first_frame for shot in shots] == [0, 25, 62] and shots[0].name == "=Kitchen"
    assert ",'=Kitchen," in (tmp_path / "a.csv").read_text("utf-8")


def test_a_source_with_no_timecode_starts_at_the_timelines_hour(tmp_path):
    (tmp_path / "cut.edl").write_text(EDL)
    assert cuts(make_clip(tmp_path / "in.mp4", seconds=3), edl=tmp_path / "cut.edl") == [25, 62]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (EDL.replace(" 10:00:0", " 01:00:0").encode(), "is outside .* runs from 10:00:00:00"),
        (EDL.replace("10:00:02:12", "10:00:02:28").encode(), "no timecode at the 25 fps"),
        (EDL.replace(" 10:00:05:00", "").encode(), "line 9 is no event"),
        (EDL.encode("utf-16"), "not a CMX 3600 EDL in UTF-8"),
        (SAMPLE.read_bytes()[:200], "not a CMX 3600 EDL"),
    ],
    ids=["another hour", "another rate", "cut short", "UTF-16", "a video"],
)
def test_a_wrong_list_is_refused_with_the_cause(clip, tmp_path, content, words):
    (tmp_path / "cut.edl").write_bytes(content)
    with pytest.raises(hdrtv.InputError, match=f"cut.edl.*{words}"):
        hdrtv.find_shots(clip, edl=tmp_path / "cut.edl", on_progress=pytest.fail)
