"""`hdrtv convert - OUT`: Y4M from a pipe."""

import io
import signal
import subprocess
import sys
from functools import cache
from types import SimpleNamespace

import pytest

import hdrtv
from tests.clips import QUICK, QUICK_FLAGS, assert_same_video, chunks_in, wait_for
from tests.tools import HDRTV, ffmpeg, frame_times

FRAME_BYTES = len(b"FRAME\n") + 96 * 64 * 3 // 2


@cache
def y4m(*options):
    return ffmpeg("-f", "lavfi", "-i", "testsrc2=s=96x64:d=1.2", *options, "-strict", "-1", "-f", "yuv4mpegpipe", "-")


@pytest.fixture
def piped(monkeypatch, tmp_path):
    def run(data, name="out.mkv", **options):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(data), isatty=lambda: False))
        return hdrtv.convert("-", tmp_path / name, **QUICK | options)

    return run


def test_ffmpeg_feeds_the_command_and_reads_from_it(tmp_path):
    (tmp_path / "in.y4m").write_bytes(y4m())
    hdrtv.convert(tmp_path / "in.y4m", tmp_path / "plain.y4m")
    run = subprocess.run([HDRTV, "convert", "-", "-"], input=y4m(), capture_output=True, check=True)
    assert run.stdout == (tmp_path / "plain.y4m").read_bytes()


@pytest.mark.parametrize(
    ("coding", "options"),
    [
        ([], {"chunk_seconds": 0.3}),
        (["-pix_fmt", "yuv422p10le", "-r", "30000/1001", "-aspect", "16:9"], {"start": 0.5, "duration": 0.3}),
        (["-vf", "interlace", "-color_range", "pc"], {}),
    ],
)
def test_a_pipe_gives_what_the_same_file_does(piped, tmp_path, coding, options):
    (tmp_path / "in.y4m").write_bytes(data := y4m(*coding))
    plain = hdrtv.convert(tmp_path / "in.y4m", tmp_path / "plain.mkv", **QUICK | options)
    result = piped(data, report=tmp_path / "r.html", **options)
    assert_same_video(result.output, plain.output)
    assert (result.max_cll, result.max_fall, result.notices) == (plain.max_cll, plain.max_fall, plain.notices)


@pytest.mark.parametrize("name", ["out.mkv", "out.y4m"])
@pytest.mark.parametrize("missing", [1, FRAME_BYTES - 6, FRAME_BYTES - 3, 29 * FRAME_BYTES + 1])
def test_a_pipe_that_ends_inside_a_frame_is_an_error_and_leaves_nothing(piped, tmp_path, name, missing):
    with pytest.raises(hdrtv.InputError, match="standard input is cut short") as refusal:
        piped(y4m()[:-missing], name, chunk_seconds=0.2)
    assert not list(tmp_path.iterdir()) and not hasattr(refusal.value, "__notes__")


def test_salvage_takes_the_whole_frames(piped):
    result = piped(y4m()[:-9], salvage=True)
    assert len(frame_times(result.output)) == 29 and result.notices[-1].kind == "damage"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"\x1aE\xdf\xa3" + bytes(5000), "is not Y4M or a transport stream"),
        (b"YUV4MPEG2 W12000 H12000 F25:1 C420\nFRAME\n", "the limit is"),
        (b"YUV4MPEG2 W16 H16 F25:1 Cmono\n" + (b"FRAME\n" + bytes(256)) * 99 + b"a log line\n" * 99, "damaged"),
    ],
    ids=["empty", "matroska", "huge", "text after frames"],
)
def test_other_input_is_named(piped, data, words):
    with pytest.raises(hdrtv.InputError, match=f"standard input.* {words}"):
        piped(data)


@pytest.mark.parametrize("whole_frames", [True, False])
def test_a_stalled_writer_does_not_keep_a_stopped_job_alive(tmp_path, whole_frames):
    command = [HDRTV, "convert", "-", tmp_path / "out.mkv", *QUICK_FLAGS, "--chunk-seconds", "0.2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # Writing more than a pipe holds returns only once hdrtv is reading.
        process.stdin.write(y4m() if whole_frames else b"YUV4MPEG2 W2000 H2000 F25:1\nFRAME\n" + bytes(3 << 20))
        process.stdin.flush()
        wait_for(lambda: chunks_in(tmp_path) or not whole_frames)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
        assert process.stderr.read() == b"hdrtv: interrupted; unfinished output was removed\n"
    assert not list(tmp_path.iterdir())


def test_a_redirected_file_is_never_replaced(tmp_path):
    (path := tmp_path / "in.y4m").write_bytes(y4m())
    with path.open("rb") as file:
        run = subprocess.run([HDRTV, "convert", "-", path, "--overwrite"], stdin=file, capture_output=True, text=True)
    assert "source itself" in run.stderr and path.read_bytes() == y4m()
