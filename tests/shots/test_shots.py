"""`hdrtv shots`: cuts that are found, and cuts from an editor's list."""

import csv
import json
from itertools import pairwise

import pytest

import hdrtv
from harness import edits
from tests.clips import CUT_EVERY, make_clip
from tests.conftest import ROOM_SDR, SAMPLE
from tests.tools import call_hdrtv, ffmpeg, read_frames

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
    "marks": EDL.replace("001  A", "001* A").replace("10:00:05:00", "10.00.05.00#").replace("D    010", "W001 010"),
    "other lines": EDL.replace("002 ", "SPLIT: AUDIO DELAY= 00:00:00:10\nAUD 3 4\n>>> SOURCE AX x\nGPI 1\n002 "),
    "a key": EDL.replace("BL       B     C  ", "BL       V     K B (F)")
    + "004  TITLE V K 010 00:00:00:00 00:00:01:00 10:00:03:00 10:00:04:00\n",
    "an event recorded over": EDL.replace(
        "001  A", "000  X V C 00:00:00:00 00:00:02:00 10:00:00:00 10:00:02:00\n001  A"
    ),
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
    done = call_hdrtv("shots", clip, "--json", "--csv", tmp_path / "a.csv", "--write-edl", tmp_path / "a.edl")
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
    table = call_hdrtv("shots", clip, "--model", "direct", "--edl", tmp_path / "a.edl").stdout.splitlines()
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
        (EDL.replace("Kitchen", "Küche").encode("cp1252"), "save it as UTF-8"),
        (EDL.replace("NON-DROP", "DROP").encode(), "it is drop-frame, so it cannot count the 25 fps"),
        (b"1 A V C 00:00:00:20 00:00:01:06 10:00:00:00 10:00:00:10", "it counts 24 frames a second"),
        (EDL.replace("10:00:05:00", "10:00:01:00").encode(), "line 9 ends before it starts"),
        (SAMPLE.read_bytes()[:200], "not a CMX 3600 EDL"),
    ],
    ids=["another hour", "another rate", "cut short", "cp1252", "drop-frame", "24 fps", "backwards", "a video"],
)
def test_a_wrong_list_is_refused_with_the_cause(clip, tmp_path, content, words):
    (tmp_path / "cut.edl").write_bytes(content)
    with pytest.raises(hdrtv.InputError, match=f"cut.edl.*{words}"):
        hdrtv.find_shots(clip, edl=tmp_path / "cut.edl", on_progress=pytest.fail)


def listed(*times, head=""):
    spans = pairwise(times)
    return head + "".join(f"{n} AX V C {a} {b} {a} {b}\n" for n, (a, b) in enumerate(spans, 1))


def test_a_list_that_may_count_pairs_of_frames_must_say_so(tmp_path):
    source, path = make_clip(tmp_path / "in.mp4", seconds=2, rate=50), tmp_path / "cut.edl"
    times = "01:00:00:00", "01:00:00:07", "01:00:01:03", "01:00:01:20"
    path.write_text(listed(*times), "utf-16")
    with pytest.raises(hdrtv.InputError, match="FRAME RATE: 25"):
        cuts(source, edl=path)
    for rate, expected in ((25, [14, 56, 90]), (50, [7, 53, 70])):
        path.write_text(listed(*times, head=f"* FRAME RATE: {rate}\n"))
        assert cuts(source, edl=path) == expected


def test_a_non_drop_list_is_counted_from_the_start_of_a_drop_frame_video(tmp_path):
    source = make_clip(tmp_path / "in.mov", "-timecode", "00:00:59;00", seconds=3, rate="30000/1001")
    (path := tmp_path / "cut.edl").write_text(listed("00:00:59:00", "00:01:01:00", head="FCM: NON-DROP FRAME\n"))
    assert cuts(source, edl=path) == [60]
    path.write_text(listed("00:00:59:10", "00:01:01:00", head="FCM: NON-DROP FRAME\n"))
    with pytest.raises(hdrtv.InputError, match="no event starts at 00:00:59;00"):
        cuts(source, edl=path)


def test_edits_among_real_clips_are_found(shared, tmp_path):
    known = edits.write_programme(tmp_path / "in.mp4", edits.read_takes(shared / "data" / "clips"), 100, 41)
    found = cuts(tmp_path / "in.mp4")
    missed, false = edits.tally(known, found)
    assert len(missed) <= 0.05 * len(known) and len(false) <= 0.05 * len(found)


@pytest.mark.parametrize(
    ("join", "expected"),
    [
        ("xfade=fade:1:1", [37]),
        ("xfade=fade:0.24:1", [28]),
        ("xfade=fadeblack:1:1", [37]),
        ("concat,lutyuv=y=16+(val-16)/12:u=128:v=128", [50]),
        ("concat,fps=25/3,fps=25", [51]),
    ],
    ids=["dissolve", "short dissolve", "dip to black", "dark", "on threes"],
)
def test_an_edit_of_each_kind_is_one_edit(tmp_path, join, expected):
    alike = "scale=160:90,setsar=1,format=yuv420p,setpts=N/25/TB,fps=25,trim=0:2"
    graph = f"[0]{alike}[a];[1]{alike}[b];[a][b]{join}"
    ffmpeg("-i", ROOM_SDR, "-i", SAMPLE, "-filter_complex", graph, "-an", "-c:v", "ffv1", tmp_path / "in.mkv")
    assert cuts(tmp_path / "in.mkv") == pytest.approx(expected, abs=4 * ("xfade" in join))


@pytest.mark.parametrize(
    "filters",
    ["tinterlace=interleave_top,setfield=tff", "settb=1/9000,setpts=N*180-27*mod(N\\,4)"],
    ids=["a second field", "uneven times"],
)
def test_a_listed_start_names_its_very_frame_in_a_trim(convert, tmp_path, filters):
    coding = ["-an", "-qp", 0, "-flags", "+ildct" if "tff" in filters else "-ildct", "-vsync", "passthrough"]
    source = make_clip(tmp_path / "in.mp4", *coding, "-enc_time_base", "1:9000", seconds=1.6, rate=50, filters=filters)
    shot = hdrtv.find_shots(source, model="direct")[1]
    (tmp_path / "a.toml").write_text(f'[[trims]]\nstart = "{shot.start}"\nwhite = 50\n')
    dimmed = [each[0].max() < 500 for each in read_frames(convert(source, trims=tmp_path / "a.toml")[0])]
    assert shot.first_frame == dimmed.index(True) == CUT_EVERY and "." in shot.start
