"""The place where a clip was shot, and this machine's folders, stay out of what goes to others."""

import io

import av
import numpy as np
import pytest
from PIL import Image

import hdrtv
from tests.clips import QUICK, make_clip
from tests.tools import ffmpeg, ffprobe
from tests.workers import work_in_this_process

PLACE = "+12.3456-030.6543/"
TAGS = ["location", "com.apple.quicktime.location.ISO6709", "GPSCoordinates", "com.maker.shot.where"]


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".mov"])
@pytest.mark.parametrize("source", ["in.mov", "in.mkv"])
def test_the_place_is_left_out_unless_it_is_asked_for(convert, tmp_path, source, suffix):
    tags = [word for key in TAGS for flag in ("-metadata", "-metadata:s:v") for word in (flag, f"{key}={PLACE}")]
    keys = ["-movflags", "use_metadata_tags"] * (source == "in.mov")
    clip = make_clip(tmp_path / source, *tags, *keys, "-metadata", "title=Harbour", "-c:a", "aac", seconds=0.2)
    output, result = convert(clip, suffix)
    told = str(ffprobe(output, "-show_format", "-show_streams"))
    assert "30.65" not in told and b"30.6543" not in output.read_bytes() and b"loci" not in output.read_bytes()
    assert "Harbour" in told and any("--keep-location" in each for each in result.notices)
    assert "30.6543" in str(ffprobe(convert(clip, suffix, keep_location=True)[0], "-show_format"))


def cover_of(path):
    with av.open(str(path)) as container:
        return Image.open(io.BytesIO(bytes(next(container.demux(container.streams.video[1])))))


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
@pytest.mark.parametrize("kind", ["jpg", "png"])
def test_cover_art_loses_its_place_and_nothing_that_shows(convert, tmp_path, kind, suffix):
    exif = Image.Exif()
    exif[0x112], exif[0x8825] = 6, {1: "N", 2: (12.0, 20.0, 44.0)}
    pixels = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
    Image.fromarray(pixels).save(cover := tmp_path / f"cover.{kind}", exif=exif, xmp=b"GPSLatitude", progressive=True)
    clip, source = make_clip(tmp_path / "clip.mp4", seconds=0.2), tmp_path / "in.mp4"
    ffmpeg("-i", clip, "-i", cover, "-map", 0, "-map", 1, "-c", "copy", "-disposition:v:1", "attached_pic", source)
    output = convert(source, suffix)[0]
    found = cover_of(output)
    assert dict(found.getexif()) == ({0x112: 6} if kind == "jpg" else {}) and b"GPSLatitude" not in output.read_bytes()
    np.testing.assert_array_equal(found, Image.open(cover))
    assert cover_of(convert(source, suffix, keep_location=True)[0]).getexif().get_ifd(0x8825)


def test_a_drones_flight_log_is_left_out(convert, tmp_path):
    (tmp_path / "log.srt").write_text("1\n00:00:00,000 --> 00:00:00,200\nGPS (30.6543, 12.3456, 19)\n")
    log = ["-i", tmp_path / "log.srt", "-c:s", "mov_text", "-metadata:s:s", "handler_name=DJI.Subtitle"]
    source = make_clip(tmp_path / "in.mp4", *log, seconds=0.2)
    assert b"30.6543" not in convert(source)[0].read_bytes()
    assert b"30.6543" in convert(source, keep_location=True)[0].read_bytes()


def test_no_report_shows_an_absolute_path(tmp_path, monkeypatch):
    work_in_this_process(monkeypatch)
    (home := tmp_path / "secret client" / "in").mkdir(parents=True)
    source, output = make_clip(home / "a.mp4", seconds=0.2), tmp_path / "secret client" / "out"
    (home / "b.mp4").write_bytes(b"broken")
    (trims := home.parent / "a.toml").write_text("version = 1\n[[trims]]\nwhite = 150\n")
    (references := home.parent / "graded").mkdir()
    hdrtv.convert(source, references / "a.mkv", **QUICK)
    hdrtv.run_batch(home, output, check=True, references=references, trims=trims, workers=1, **QUICK)
    reports = [*output.rglob("*.html"), *output.rglob("a.*.json")]
    assert len(reports) == 7
    for report in reports:
        assert "secret client" not in report.read_text() and tmp_path.name not in report.read_text(), report
    assert "b.mp4 is not a video" in (output / "hdrtv-reports" / "summary.html").read_text()
