"""The installed command, run as a user runs it."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.conftest import SAMPLE
from tests.tools import HDRTV, call_hdrtv, grey_frame, read_frames, run_hdrtv, write_clip


@pytest.fixture
def clip(tmp_path):
    rng = np.random.default_rng(0)
    return write_clip(tmp_path / "in.mkv", [grey_frame(rng.integers(16, 236, (96, 128))) for _ in range(20)])


def assert_refused(run, status, *words):
    assert run.returncode == status
    assert len(run.stderr.splitlines()) == 1, run.stderr
    assert all(word in run.stderr for word in words), run.stderr


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_json_is_all_that_goes_to_stdout(clip, tmp_path):
    run = run_hdrtv("convert", clip, tmp_path / "out.mkv", "--json", "--model", "direct", "--white", "100")
    summary = json.loads(run.stdout)
    assert (summary["frames"], summary["max_cll"], summary["model"], summary["version"]) == (20, 100, "direct", 1)
    assert (run.returncode, run.stderr) == (0, "")
    assert names(tmp_path) == ["in.mkv", "out.mkv"]


def test_a_pipe_a_y4m_file_and_a_lossless_file_hold_the_same_frames(clip, tmp_path):
    piped = subprocess.run([HDRTV, "convert", clip, "-"], capture_output=True, check=True)
    assert "20 frames" in call_hdrtv("convert", clip, tmp_path / "out.y4m").stdout
    call_hdrtv("convert", clip, tmp_path / "out.mp4", "--lossless")
    assert piped.stdout == (tmp_path / "out.y4m").read_bytes()
    np.testing.assert_equal(read_frames(tmp_path / "out.y4m"), read_frames(tmp_path / "out.mp4"))


def test_converting_needs_no_pytorch_and_no_other_program(clip, tmp_path):
    code = "import sys; sys.modules['torch'] = sys.modules['onnx'] = None; from hdrtv.cli.main import main; main()"
    command = [sys.executable, "-c", code, "convert", clip, tmp_path / "out.mkv"]
    subprocess.run(command, env=os.environ | {"PATH": ""}, check=True)
    assert len(read_frames(tmp_path / "out.mkv")) == 20


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    command = [HDRTV, "convert", SAMPLE, tmp_path / "out.y4m"]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"}):
        os.close(theirs)
        with pytest.raises(OSError), os.fdopen(ours, "rb", 0) as terminal:  # Linux's way to say that it has closed.
            while chunk := terminal.read(4096):
                shown += chunk
    assert all(part in shown for part in (b"75/75", b"fps", b"left"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"<html>404</html>", "not a video"),
        (SAMPLE.read_bytes()[:400_000], "cut short"),
    ],
    ids=["missing", "empty", "html", "cut"],
)
def test_bad_input_gives_one_line_and_harms_nothing(tmp_path, content, cause):
    source, output = tmp_path / "in [1].mp4", tmp_path / "out.mkv"
    if content is not None:
        source.write_bytes(content)
    output.write_text("yesterday's master")
    before = names(tmp_path)
    assert_refused(run_hdrtv("convert", source, output, "--overwrite"), 1, "in [1].mp4", cause)
    assert (names(tmp_path), output.read_text()) == (before, "yesterday's master")


def test_an_existing_output_is_replaced_only_when_asked(clip, tmp_path):
    output = tmp_path / "out.mkv"
    output.write_text("yesterday's master")
    assert_refused(call_hdrtv("convert", clip, output), 1, "out.mkv", "--overwrite")
    assert output.read_text() == "yesterday's master"
    assert call_hdrtv("convert", clip, output, "--overwrite").returncode == 0
    assert_refused(call_hdrtv("convert", output, tmp_path / "again.mkv"), 1, "out.mkv", "already HDR")
    assert_refused(call_hdrtv("convert", clip, clip, "--overwrite"), 1, "source itself")


@pytest.mark.parametrize(
    ("output", "options", "status", "words"),
    [
        ("out.avi", [], 2, ".mkv"),
        ("out.mkv", ["--peak", "nan"], 2, "--peak"),
        ("out.mkv", ["--white", "500", "--peak", "400"], 2, "--white"),
        ("out.mkv", ["--preset", "quick"], 2, "veryfast"),
        ("out.mkv", ["--model", "best"], 2, "kunet-fast"),
        ("nowhere/out.mkv", [], 1, "nowhere/out.mkv"),
    ],
)
def test_wrong_usage_is_named(clip, tmp_path, output, options, status, words):
    assert_refused(call_hdrtv("convert", clip, tmp_path / output, *options), status, words)
    assert names(tmp_path) == ["in.mkv"]


@pytest.mark.parametrize("name", ["out.mkv", "out.mp4", "out.y4m"])
def test_running_out_of_room_leaves_nothing(clip, tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    run_hdrtv(
        "convert", clip, tmp_path / name, "--preset", "ultrafast"
    )  # Also compiles the kernels, outside the limit.
    before = (tmp_path / name).read_bytes()
    run = run_hdrtv("convert", clip, tmp_path / name, "--lossless", "--overwrite", preexec_fn=limit)
    assert_refused(run, 1, f"cannot write {tmp_path / name}", "too large")
    assert (names(tmp_path), (tmp_path / name).read_bytes()) == (["in.mkv", name], before)


def test_a_full_disk_or_a_closed_pipe_behind_stdout_is_one_line(clip):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        run = subprocess.run([HDRTV, "convert", clip, "-"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert_refused(run, 1, "standard output", "No space left")
    with subprocess.Popen([HDRTV, "convert", clip, "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b"hdrtv: cannot write standard output: Broken pipe\n"
    assert process.returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_only_the_work_folder_and_names_it(tmp_path, number):
    command = [HDRTV, "convert", SAMPLE, tmp_path / "out.mkv", "--preset", "medium", "--lossless"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.glob("*/*/plan.json")):
            time.sleep(0.05)
        process.send_signal(number)
        message = process.stderr.read()
    [folder] = tmp_path.iterdir()
    assert (process.returncode, message.count("\n")) == (128 + number, 1)
    assert folder.name.startswith(".hdrtv-") and message.startswith(
        f"hdrtv: interrupted; the work so far is in {folder}"
    )


@pytest.mark.parametrize(("output", "closed", "code"), [("-", "1", 1), ("out.y4m", "1", 0), ("out.y4m", "2", 0)])
def test_a_closed_standard_stream_gives_no_traceback(tmp_path, output, closed, code):
    command = f'"$0" convert "$1" {output} --duration 0.04 {closed}>&-'
    run = subprocess.run(["sh", "-c", command, HDRTV, SAMPLE], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == code and "Traceback" not in run.stderr
    assert "standard output: it is closed" in run.stderr if code else len(read_frames(tmp_path / output)) == 1
