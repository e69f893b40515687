"""A trim changes its own frames as the same options would change a whole conversion, and no others."""

import hashlib
import json

import numpy as np
import pytest

import hdrtv
from hdrtv.shots.trims.saving import trims_text
from tests.clips import QUICK, assert_same_video, chunks_in, make_clip
from tests.conftest import ROOM_SDR
from tests.tools import ffmpeg, grey_frame, read_frames, write_clip

SETTINGS = {"midtones": 0.5, "highlights": -1, "saturation": 1.3, "strength": 0.8}
X264 = ["-c:v", "libx264", "-preset", "veryfast", "-g", "20"]
FIELDS = ["-c:v", "mpeg2video", "-flags", "+ildct+ilme", "-top", "1", "-timecode", "10:00:00:00"]


def write_trims(folder, *trims):
    (path := folder / "trims.toml").write_text(trims_text(trims))
    return path


def frames_of(source, output, **options):
    hdrtv.convert(source, output, overwrite=True, **QUICK | options)
    return np.array([np.concatenate([plane.ravel() for plane in frame]) for frame in read_frames(output)])


def like(found, expected):
    """The numbers of the frames that are within one code."""
    return np.flatnonzero(np.abs(found - expected).max(1) <= 1).tolist()


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("clip") / "clip.mov", *X264, "-timecode", "10:00:00:00", seconds=3)


@pytest.mark.parametrize(
    ("coding", "rate", "options", "start", "end", "inside"),
    [
        # The labels ;00 and ;01 of minute 1 do not exist, so ;02 is frame 30.
        ([*X264, "-timecode", "10:00:59;00"], "30000/1001", {}, "10:00:59;20", "10:01:00;12", range(20, 40)),
        ([*X264, "-timecode", "23:59:59:00"], "24000/1001", {}, "23:59:59:10", "00:00:00:05", range(10, 29)),
        (FIELDS, 25, {"deinterlace": "on"}, "10:00:00:10", "10:00:01:00", range(20, 50)),
        ([*X264, "-timecode", "10:00:00:00"], 25, {"start": "10:00:00:15"}, "10:00:01:00", 1.4, range(10, 20)),
        (X264, 25, {"chunk_seconds": 0.4}, 0.52, "00:00:01:07", range(13, 32)),
    ],
    ids=["drop-frame", "midnight", "deinterlaced", "excerpt", "chunks"],
)
def test_a_trim_is_exact_to_the_frame(tmp_path, coding, rate, options, start, end, inside):
    source, output = make_clip(tmp_path / "in.mov", *coding, seconds=2, rate=rate), tmp_path / "out.mkv"
    trims = write_trims(tmp_path, {"start": start, "end": end, **SETTINGS})
    found = frames_of(source, output, trims=trims, **options)
    assert like(found, frames_of(source, output, **options, **SETTINGS)) == list(inside)
    assert like(found, frames_of(source, output, **options)) == [n for n in range(len(found)) if n not in inside]


def test_a_later_trim_wins_and_can_bring_a_look(clip, tmp_path):
    output = tmp_path / "out.mkv"
    trims = write_trims(tmp_path, {"midtones": 1}, {"start": 1, "end": 2, "look": "bt2446c", "midtones": -1})
    found = frames_of(clip, output, trims=trims, gamut="p3")
    assert like(found, frames_of(clip, output, look="bt2446c", midtones=-1, gamut="p3")) == list(range(25, 50))
    assert like(found, frames_of(clip, output, midtones=1)) == [*range(25), *range(50, 75)]


def test_a_ramp_rises_and_falls_evenly(tmp_path):
    source = write_clip(tmp_path / "grey.mkv", [grey_frame(np.full((32, 32), 100))] * 50)
    trims = write_trims(tmp_path, {"start": 0.2, "end": 1.8, "ramp": [0.4, "00:00:00:20"], "midtones": 1})
    codes = frames_of(source, tmp_path / "out.mkv", trims=trims)[:, 0]
    expected = np.interp(np.arange(50), [5, 15, 25, 45], [codes[0], codes[20], codes[20], codes[0]])
    assert codes[20] > codes[0] + 40 and np.abs(codes - expected).max() <= 2


@pytest.mark.parametrize("rectangle", [[[0, 0, 0.5, 0.5]], [0, 0, 128, 64]], ids=["shares", "pixels"])
@pytest.mark.parametrize("options", [{}, {"graphics": "off"}, {"look": "bt2446a"}])
def test_a_protected_rectangle_is_at_graphics_white(tmp_path, rectangle, options):
    y, x = np.mgrid[:128, :256]
    lamps = np.clip(400 - 14 * np.hypot(x % 128 - 64, y - 32), 40, 235)
    source = write_clip(tmp_path / "lamps.mkv", [grey_frame(lamps)] * 2)
    trims = write_trims(tmp_path, {"protect": rectangle})
    luma = frames_of(source, tmp_path / "out.mkv", trims=trims, **options)[0, : 128 * 256].reshape(128, 256)
    assert abs(luma[32, 64] - 573) <= 1 and luma[32, 192] > 620  # 203 nits is code 573.


@pytest.mark.parametrize(
    ("trim", "words"),
    [
        ({"start": "10:00:03:00", "strength": 0}, "start 10:00:03:00 is outside .* runs from 10:00:00:00"),
        ({"start": "09:59:59:24", "strength": 0}, "is outside"),
        ({"start": "00:00:01:00", "strength": 0}, "is outside"),
        ({"end": 3.2, "strength": 0}, "end 3.2 is outside"),
        ({"start": 2, "end": 1}, "must come after"),
        ({"start": "10:00:01:25"}, "no timecode at the 25 fps"),
        ({"strenght": 0}, "strenght.*strength"),
        ({"saturation": 3}, "saturation must be"),
        ({"transfer": "hlg"}, "cannot change"),
        ({"look": "gone.look"}, "there is no file"),
        ({"protect": [[0.5, 0.5, 0.6, 0.1]]}, "outside the 96x64 picture"),
        ({"start": 1, "end": 2, "ramp": 3}, "ramp is longer"),
    ],
)
def test_a_wrong_trim_is_refused_before_any_work(clip, tmp_path, trim, words):
    trims = write_trims(tmp_path, {"end": "10:00:03:00", "midtones": 1}, trim)
    with pytest.raises(hdrtv.HdrtvError, match=f"trims.toml: trim 2: .*{words}"):
        hdrtv.convert(clip, tmp_path / "out.mkv", trims=trims, on_progress=pytest.fail)
    assert list(tmp_path.iterdir()) == [trims]


def test_an_empty_file_is_not_taken_for_no_trims(clip, tmp_path):
    (tmp_path / "trims.toml").touch()
    with pytest.raises(hdrtv.InputError, match=r"trims\.toml: it is empty"):
        hdrtv.convert(clip, tmp_path / "out.mkv", trims=tmp_path / "trims.toml")


def test_a_file_as_notepad_saves_it_means_the_same(clip, tmp_path):
    typed = "\ufeff# Notes\r\n\r\n[[Trims]]\r\nStart = ' 10.00.01.00'\r\nEND = '0:02'\r\nStrength = 0 # Too hot\r\n"
    (tmp_path / "typed.toml").write_bytes(typed.encode())
    clean = write_trims(tmp_path, {"start": 1, "end": 2, "strength": 0})
    one, other = (frames_of(clip, tmp_path / "out.mkv", trims=each) for each in (clean, tmp_path / "typed.toml"))
    np.testing.assert_array_equal(one, other)


def test_a_changed_trim_costs_only_its_own_chunks(clip, tmp_path):
    def kept_after(*trims):
        hdrtv.convert(clip, output, trims=write_trims(tmp_path, *trims), keep_chunks=True, **options)
        return {(path.name, path.stat().st_mtime_ns) for path in chunks_in(tmp_path)}

    output, options = tmp_path / "out.mkv", {"chunk_seconds": 0.6, "overwrite": True, **QUICK}
    stays = {"start": 0.1, "end": 0.3, "saturation": 0}
    first = kept_after(stays, {"start": 1.4, "end": 1.6, "midtones": 1})
    second = kept_after(stays | {"note": "Grey"}, {"start": 1.4, "end": 1.6, "midtones": -1})
    assert len(first) == len(second) >= 4 and len(second - first) == 1
    hdrtv.convert(clip, tmp_path / "fresh.mkv", trims=tmp_path / "trims.toml", chunk_seconds=0, **QUICK)
    assert_same_video(output, tmp_path / "fresh.mkv")

    assert len(kept_after(stays) - second) == 1  # A trim that is taken out leaves nothing behind.
    hdrtv.convert(clip, output, **options)
    hdrtv.convert(clip, tmp_path / "plain.mkv", chunk_seconds=0, **QUICK)
    assert_same_video(output, tmp_path / "plain.mkv")
    assert not chunks_in(tmp_path)


def test_preview_shows_the_frame_at_a_timecode_with_its_trim(clip, tmp_path):
    def sheet(name, **options):
        hdrtv.preview(clip, tmp_path / name, **options)
        return ffmpeg("-i", tmp_path / name, "-f", "rawvideo", "-")

    trims = write_trims(tmp_path, {"start": "10:00:01:05", "end": "10:00:01:06", "midtones": 1})
    assert sheet("a.png", at="10:00:01:05", trims=trims) == sheet("b.png", at=1.2, midtones=1) != sheet("c.png", at=1.2)
    with pytest.raises(hdrtv.HdrtvError, match="is outside"):
        sheet("d.png", at="10:00:04:00")


def test_a_report_has_what_a_client_needs(clip, tmp_path):
    trims = write_trims(tmp_path, {"start": "10:00:02:03", "highlights": -1, "note": "<b>Window</b>"})
    reports, output = [tmp_path / "report.json", tmp_path / "report.html"], tmp_path / "out.mov"
    hdrtv.convert(clip, output, trims=trims, report=reports, title="Episode <1>", codec="prores")
    report, page = json.loads(reports[0].read_text())["facts"], reports[1].read_text("utf-8")
    digest = ffmpeg("-f", "data", "-i", output, "-map", "0", "-c", "copy", "-f", "hash", "-").decode()[7:].strip()
    assert report["sha256"] == digest and digest in page
    assert [track["kind"] for track in report["tracks"]][:2] == ["video", "audio"]
    assert [(shot["start"], shot["trims"]) for shot in report["shot_list"]] == [
        ("10:00:00:00", []),
        ("10:00:02:03", ["highlights -1 (<b>Window</b>)"]),
    ]
    assert "Episode &lt;1&gt;" in page and "&lt;b&gt;Window" in page
    assert report["settings"]["codec"] == "prores" and not {"crf", "preset", "midtones"} & report["settings"].keys()


def test_the_trims_are_never_replaced_by_an_output(tmp_path):
    trims = write_trims(tmp_path, {"midtones": 1})
    with pytest.raises(hdrtv.HdrtvError, match="choose another name"):
        hdrtv.find_shots(ROOM_SDR, trims=trims, csv=trims, overwrite=True)


@pytest.mark.parametrize(("leaves", "comes"), [(1, 1), (1, 0.4), (0.3, 1.5)])
def test_overlapping_ramps_go_straight_from_one_trim_to_the_next(tmp_path, leaves, comes):
    source = write_clip(tmp_path / "in.mkv", [grey_frame(np.full((16, 16), 160))] * 75)
    first, second = {"end": 2, "ramp": [0, leaves], "white": 80}, {"start": 1.2, "ramp": [comes, 0], "white": 100}
    levels = frames_of(source, tmp_path / "out.mkv", trims=write_trims(tmp_path, first, second))[:, 0]
    assert set(np.diff(levels)) <= {0, 1, 2} and levels[30] == levels[0] < levels[50] == levels[-1]


@pytest.mark.parametrize("rectangle", [[172, 4, 56, 32], [0.672, 0.028, 0.219, 0.222]])
@pytest.mark.parametrize("size", ["512x288", "256x256", "512x144"])
def test_a_rectangle_stays_on_its_part_of_the_picture_at_any_size(tmp_path, size, rectangle):
    luma = np.full((144, 256), 70)
    luma[8:32, 176:224] = 235
    source, options = write_clip(tmp_path / "in.mkv", [grey_frame(luma)]), {"size": size, "graphics": "off"}
    free, held = (
        hdrtv.convert(
            source, tmp_path / "out.y4m", trims=write_trims(tmp_path, trim), overwrite=True, **options
        ).max_cll
        for trim in ({}, {"protect": rectangle})
    )
    assert held < 300 and free > 500


def test_a_look_in_a_ramped_trim_is_read_once(clip, tmp_path, monkeypatch):
    (tmp_path / "half.cube").write_text(
        "LUT_3D_SIZE 2\n" + "".join(f"{n % 2 / 2} {n // 2 % 2 / 2} {n // 4 / 2}\n" for n in range(8))
    )
    read, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda file, kind: read.append(str(file.name)) or digest(file, kind))
    hdrtv.convert(
        clip, tmp_path / "out.y4m", trims=write_trims(tmp_path, {"start": 0, "end": 2, "ramp": 1, "look": "half.cube"})
    )
    assert read.count(str(tmp_path / "half.cube")) == 1
