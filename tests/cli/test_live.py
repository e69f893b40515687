"""`hdrtv convert - - --format ts`: a transport stream that is converted as it arrives."""

import io
import itertools
import subprocess
import sys
from functools import cache
from types import SimpleNamespace

import av
import numpy as np
import pytest

import hdrtv
from hdrtv.conversion import live
from tests.clips import QUICK, QUICK_FLAGS, assert_same_video
from tests.tools import HDRTV, captions, ffmpeg, ffprobe, flash_and_beep, frame_times, packets, read_frames, sounds

CLOCK = 2**33 / 90_000


@cache
def feed(*options, seconds=3, size="128x72", codec="libx264"):
    """A stream with a flash and a beep 0.8 s before its end."""
    at = seconds - 0.8
    picture = f"testsrc2=s={size}:d={seconds},drawbox=c=white:t=fill:enable='between(t,{at - 0.01},{at + 0.1})'"
    beep = f"aevalsrc='0.5*sin(2000*PI*t)*between(t,{at},{at + 0.1})':s=48000:d={seconds}"
    inputs = ["-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", beep]
    return ffmpeg(*inputs, "-c:v", codec, "-g", 10, *options, "-f", "mpegts", "-")


@pytest.fixture
def aired(monkeypatch, tmp_path):
    def run(data, **options):
        (tmp_path / "in.ts").write_bytes(data)
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(data), isatty=lambda: False))
        with (tmp_path / "out.ts").open("wb") as file, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", SimpleNamespace(buffer=file))
            result = hdrtv.convert("-", "-", **{"format": "ts", "preset": "ultrafast", "model": "direct"} | options)
        return tmp_path / "in.ts", tmp_path / "out.ts", result

    return run


def assert_in_sync(path):
    flash, beep, _ = flash_and_beep(path)
    assert beep == pytest.approx(flash, abs=0.003)


def test_a_feed_gives_the_pictures_of_a_file_with_its_own_sound_and_times(aired, tmp_path):
    source, output, _ = aired(feed("-output_ts_offset", 500), model="kunet-fast", **QUICK)
    hdrtv.convert(source, tmp_path / "file.mkv", **QUICK)
    assert np.array_equal(*([planes[0] for planes in read_frames(each)] for each in (output, tmp_path / "file.mkv")))
    np.testing.assert_array_equal(frame_times(output), frame_times(source))
    assert packets(output) == packets(source) and sounds(output)[0].first == sounds(source)[0].first


def test_pq_has_a_display_and_no_light_levels_at_regular_keyframes(aired):
    _, output, _ = aired(feed(), keyframe_seconds=0.4, audio="aac", max_bitrate="100k", crf=5)
    frames = ffprobe(output, "-select_streams", "v", "-show_frames")["frames"]
    assert [number for number, frame in enumerate(frames) if frame["key_frame"]] == list(range(0, 75, 10))
    assert "Mastering display" in str(frames[70]) and "Content light" not in str(frames)
    assert 8 * sum(map(len, packets(output, "video")[0])) < 100_000 * (3 + 1)  # Its buffer holds a second.
    assert hdrtv.check(output).verdict != "fail"
    assert_in_sync(output)


@pytest.mark.parametrize("options", [{"transfer": "hlg"}, {"transfer": "sdr", "codec": "h264"}])
def test_captions_stay_with_their_frames(aired, cases, convert, options):
    with_captions, _ = convert(cases / "streams_cea608.mov", ".ts", transfer="hlg")
    source, output, _ = aired(with_captions.read_bytes(), allow_hdr=True, **options)
    assert any(captions(source)) and captions(output) == captions(source)


@pytest.mark.parametrize("audio", ["copy", "ac3"])
@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_lost_packets_and_a_late_start_are_survived(aired, audio, codec):
    data = feed(codec=codec, seconds=6)
    cells = len(data) // 188
    _, output, result = aired(data[3000 : cells // 2 * 188] + data[cells * 6 // 10 * 188 :], audio=audio)
    assert "damage" in [notice.kind for notice in result.notices]
    assert_in_sync(output)


@pytest.mark.parametrize("before", [2.5, 62.5])
def test_the_clock_wraps_with_the_feeds(aired, before):
    data = feed("-output_ts_offset", CLOCK - before, "-vf", "fps=5", seconds=int(before) + 1.8, size="64x64")
    source, output, result = aired(data, audio="aac")
    np.testing.assert_allclose(frame_times(output) % CLOCK, frame_times(source) % CLOCK, atol=1e-4)
    assert any("clock wrapped" in notice for notice in result.notices)
    assert_in_sync(output)


def test_a_change_of_size_and_a_clock_that_starts_again_are_survived(aired):
    _, output, result = aired(feed("-an", seconds=1) + feed("-an", seconds=1, size="256x144"))
    assert {planes[0].shape for planes in read_frames(output)} == {(72, 128)}
    assert np.diff(frame_times(output)) == pytest.approx([0.04] * 49)
    assert any("scaled frames" in notice for notice in result.notices)


def test_it_says_when_it_falls_behind(aired, monkeypatch):
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=itertools.count(0, 0.2).__next__))
    monkeypatch.setattr(live.Pipe, "has_backlog", True)
    behind = [notice for notice in aired(feed())[2].notices if notice.kind == "behind"]
    assert [notice.split("by ")[1][0] for notice in behind] == ["2", "4", "8"]


def test_frames_leave_while_the_feed_is_open():
    command = [HDRTV, "convert", "-", "-", "--format", "ts", *QUICK_FLAGS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(feed("-crf", 50, "-an", seconds=4))
        with av.open(SimpleNamespace(read=process.stdout.read), "r", "mpegts", {"analyzeduration": "1"}) as container:
            assert len(list(itertools.islice(container.demux(), 62))) == 62  # That is all but 1.5 s.
        process.stdin.close()
        process.stdout.read()
    assert process.returncode == 0


@pytest.mark.parametrize("name", ["out.mkv", "out.y4m"])
def test_a_transport_stream_on_standard_input_becomes_a_file_too(aired, monkeypatch, tmp_path, name):
    (source := tmp_path / "in.ts").write_bytes(data := feed(seconds=1))
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(data), isatty=lambda: False))
    piped, plain = (
        hdrtv.convert(*each, **QUICK).output for each in (("-", tmp_path / name), (source, tmp_path / f"2{name}"))
    )
    assert_same_video(piped, plain)
    assert packets(piped) == packets(plain)


@pytest.mark.parametrize("options", [{"hdr10plus": True}, {"audio": "aac", "loudness": -23}, {"report": "r.html"}])
def test_options_that_need_the_whole_programme_are_refused(aired, options):
    with pytest.raises(hdrtv.SettingError, match="needs the whole programme"):
        aired(b"", **options)
