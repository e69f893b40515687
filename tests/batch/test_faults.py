"""Real processes, killed and starved."""

import json
import os
import random
import resource
import signal
import time

import psutil
import pytest

import hdrtv
from tests.clips import QUICK, QUICK_FLAGS, assert_same_video, chunks_in, make_clip, start, wait_for
from tests.tools import run_hdrtv

FLAGS = [*QUICK_FLAGS, "--chunk-seconds", "0.5"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "in").mkdir()
    clip = make_clip(folder / "in" / "a.mp4", "-c:v", "libx264", "-g", "25", seconds=8)
    hdrtv.convert(clip, folder / "plain.mkv", chunk_seconds=0, **QUICK)
    return clip


def plain(source):
    return source.parent.parent / "plain.mkv"


@pytest.mark.parametrize("command", ["convert", "batch"])
def test_killed_at_seeded_moments_the_same_command_goes_on(source, tmp_path, command):
    paths = (source, tmp_path / "a.mkv") if command == "convert" else (source.parent, tmp_path)
    moments, done = random.Random(7), {}
    for _ in range(2):
        wanted = len(done) + moments.randint(1, 4)
        with start(command, *paths, *FLAGS) as process:
            wait_for(lambda wanted=wanted: len(chunks_in(tmp_path)) >= wanted)
            workers = psutil.Process(process.pid).children(recursive=True)
            time.sleep(moments.uniform(0, 0.05))
            process.kill()
        wait_for(lambda workers=workers: not any(each.is_running() and each.status() != "zombie" for each in workers))
        now = {path: path.stat().st_mtime_ns for path in chunks_in(tmp_path)}
        assert done.items() <= now.items() and not (tmp_path / "a.mkv").exists()
        done = now
    assert run_hdrtv(command, *paths, *FLAGS).returncode == 0
    assert_same_video(tmp_path / "a.mkv", plain(source))
    assert not list(tmp_path.glob(".hdrtv-*"))


def test_a_killed_worker_costs_only_its_chunk_and_nothing_listens(source, tmp_path):
    with start("batch", source.parent, tmp_path, *FLAGS, "--json") as process:
        wait_for(lambda: chunks_in(tmp_path))
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        assert not [each for member in family for each in member.net_connections("inet")]
        next(each for each in family if "spawn_main" in " ".join(each.cmdline())).kill()
        summary, log = process.communicate()
    assert (process.returncode, json.loads(summary)["counts"]) == (0, {"converted": 1})
    assert "[1/1] a.mp4: converted" in log and "\x1b" not in log
    assert_same_video(tmp_path / "a.mkv", plain(source))


def test_an_interrupted_batch_names_its_work_folder(source, tmp_path):
    with start("batch", source.parent, tmp_path, *FLAGS, "--workers", 1, start_new_session=True) as process:
        [first, *_] = wait_for(lambda: chunks_in(tmp_path))
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        log = process.communicate()[1]
    assert process.returncode == 130 and str(first.parent.parent) in log.splitlines()[-1] and "Traceback" not in log
    assert first.exists()
    assert json.loads((tmp_path / "hdrtv-reports" / "summary.json").read_text())["counts"] == {"unfinished": 1}


def test_a_full_disk_and_damage_fail_their_files_and_lose_nothing(source, tmp_path):
    def limit():  # Room for chunks and reports, but not for the whole file.
        resource.setrlimit(resource.RLIMIT_FSIZE, (plain(source).stat().st_size * 3 // 4,) * 2)

    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    (folder / "a.mp4").write_bytes(source.read_bytes())
    holed = bytearray(make_clip(folder / "holed.mkv", "-c:v", "libx264", "-g", "25", seconds=4).read_bytes())
    holed[len(holed) // 2 : len(holed) // 2 + 8000] = bytes(8000)
    (folder / "holed.mkv").write_bytes(holed)
    run = run_hdrtv("batch", folder, out, *FLAGS, "--workers", 1, "--json", preexec_fn=limit)
    full, damaged = json.loads(run.stdout)["files"]
    assert run.returncode == 1 and not list(out.glob("*.mkv"))
    assert "too large" in full["error"] and str(chunks_in(out)[0].parent.parent) in full["error"]
    assert "holed.mkv is damaged" in damaged["error"]
    told = []
    hdrtv.convert(folder / "a.mp4", out / "a.mkv", chunk_seconds=0.5, on_progress=told.append, **QUICK)
    assert not told  # Every chunk was there.
    assert_same_video(out / "a.mkv", plain(source))
