"""Nothing of a user's is replaced, opened up or left half done."""

import json
import os
import shutil
import stat
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hdrtv
from hdrtv.files.staging import work_path
from tests.clips import QUICK
from tests.conftest import RELEASED
from tests.tools import HDRTV, ffmpeg

DIRECT = {"model": "direct", "overwrite": True}


@pytest.fixture
def shot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("shot", "links"):
        Path(folder).mkdir()
    for number in (1, 2, 3):
        Image.new("RGB", (32, 32), (60 * number,) * 3).save(f"shot/f{number}.png")
    Path("links/f2.png").symlink_to("../shot/f2.png")
    for name in ("room.look", "weights.npz", "gamma.camera", "room.pack"):
        shutil.copy(RELEASED / name, name)
    shutil.copy("room.look", "look.png")
    shutil.copy("gamma.camera", "camera.exr")
    shutil.copy("room.look", "look.cube")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        lambda: hdrtv.convert("links", "shot", **DIRECT),
        lambda: hdrtv.convert("shot", "links", **DIRECT),
        lambda: hdrtv.convert("shot/f1.png", "look.png", look="look.png", overwrite=True),
        lambda: hdrtv.preview("shot", "shot/f2.png", fps=25, **DIRECT),
        lambda: hdrtv.preview("shot/f%d.png", "links/f2.png", fps=25, **DIRECT),
        lambda: hdrtv.fit("links", "shot", "shot/f3.png", overwrite=True),
        lambda: hdrtv.calibrate("shot", "shot/f3.png", overwrite=True),
        lambda: hdrtv.derender_picture("camera.exr", "shot/f1.png", "camera.exr", overwrite=True),
        lambda: hdrtv.export("look.cube", "look.cube", overwrite=True),
        lambda: hdrtv.train("room.pack", "weights.npz", start_from="weights.npz", overwrite=True),
        lambda: hdrtv.make_pack("room.pack", "room.pack", overwrite=True),
    ],
)
def test_no_command_replaces_an_input(shot, command):
    before = contents()
    with pytest.raises(hdrtv.OutputError, match="is the source itself"):
        command()
    assert contents() == before


def test_a_batch_replaces_no_file_that_it_skips(shot):
    job = 'version = 1\ninputs = ["shot"]\noutput = "shot"\nname = "f3.png"\n[[files]]\nmatch = "f2.png"\nskip = true\n'
    Path("job.toml").write_text(job + '[[files]]\nmatch = "f3.png"\nskip = true\n')
    with pytest.raises(hdrtv.InputError, match="one of the job's inputs"):
        hdrtv.run_batch(job="job.toml", overwrite=True)


@pytest.mark.parametrize("name", ["out.mkv", "out.y4m", "out.png"])
def test_a_replaced_output_keeps_its_permissions(shot, name):
    Path(name).touch(0o600)
    hdrtv.convert("shot/f1.png", name, **DIRECT)
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600 and Path(name).stat().st_size


@pytest.mark.parametrize("exists", [False, True])
def test_a_folder_of_pictures_appears_whole_or_not_at_all(shot, monkeypatch, exists):
    if exists:
        shutil.copytree("shot", "out")
    before, replace = contents(), Path.replace

    def fail_on_the_last(path, target):
        if Path(target).name in ("f3.png", "out") and "new" in path.parts:
            raise OSError(28, "No space left on device")
        return replace(path, target)

    for name in ("replace", "rename"):
        monkeypatch.setattr(Path, name, fail_on_the_last)
    with pytest.raises(hdrtv.OutputError, match="No space"):
        hdrtv.convert("shot", "out", **DIRECT)
    assert contents() == before and Path("out").exists() == exists


@pytest.mark.parametrize(("source", "name"), [("shot/f1.png", "out.y4m"), ("shot/f1.png", "out.png"), ("shot", "out")])
def test_a_rerun_clears_what_a_killed_run_left(shot, source, name):
    def copy_the_work(progress):
        shutil.copytree(work_path(Path(name)), "left", dirs_exist_ok=True)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hdrtv.convert(source, name, on_progress=copy_the_work, **DIRECT)
    assert list(Path("left").rename(work_path(Path(name))).glob(".hdrtv-*"))
    hdrtv.convert(source, name, **DIRECT)
    assert not list(Path().rglob(".hdrtv-*"))


def test_a_source_that_is_replaced_in_mid_run_is_named(tmp_path):
    picture = ["-f", "lavfi", "-i", "testsrc2=s=32x32:d=0.4"]
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.4", *picture, "-map", 0, "-map", 1, "-map", 0, tmp_path / "in.mp4")
    ffmpeg(*picture, other := tmp_path / "other.mp4")
    with pytest.raises(hdrtv.InputError, match=r"in\.mp4 changed while"):
        hdrtv.convert(
            tmp_path / "in.mp4",
            tmp_path / "out.mp4",
            on_progress=lambda _: other.exists() and other.replace(tmp_path / "in.mp4"),
            **QUICK,
        )


def test_a_look_with_any_bit_of_its_directory_flipped_opens_or_is_refused(tmp_path):
    from hdrtv.looks.look import read_look

    whole = (RELEASED / "room.look").read_bytes()
    start, refused = whole.index(b"PK\1\2"), 0
    for bit in range(8 * 4, 8 * 46, 3):
        data = bytearray(whole)
        data[start + bit // 8] ^= 1 << bit % 8
        (tmp_path / "x.look").write_bytes(data)
        try:
            read_look(tmp_path / "x.look")
        except hdrtv.InputError as error:
            refused += "x.look" in str(error)
    assert refused > 20


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["--version"], ["convert", "--help"]])
def test_a_full_standard_output_is_one_line_of_error(arguments):
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([HDRTV, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (1, "hdrtv: cannot write standard output: No space left on device\n")


def test_a_report_never_holds_a_whole_frame_as_floats(tmp_path):
    Image.fromarray(np.full((1440, 2560, 3), 120, np.uint8)).save(tmp_path / "in.bmp")
    hdrtv.convert(RELEASED / "in.mkv", tmp_path / "warm.y4m", duration=0.04, report=tmp_path / "warm.json", **DIRECT)
    tracemalloc.start()
    hdrtv.convert(tmp_path / "in.bmp", tmp_path / "out.y4m", report=tmp_path / "out.json", **DIRECT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert json.loads((tmp_path / "out.json").read_text())["shots"] and peak < 1440 * 2560 * 3 * 8
