import gc
import os
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import pytest
from filelock import FileLock

from hdrtv.process import tune_process

tune_process()
gc.set_threshold(1_000_000)  # Tracing a graph makes many objects, and few of them are garbage.
ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "samples" / "bunny.mp4"
RELEASED = ROOT / "tests" / "released" / "0.2.0"
RELEASED_0_5 = RELEASED.with_name("0.5.0")
ROOM_SDR, ROOM_HDR = ROOT / "samples" / "room_sdr.mp4", ROOT / "samples" / "room_hdr.mkv"


def unavailable(what):
    """Outside CI, a test whose independent tool is missing skips. In CI it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        unavailable(", ".join(missing))


def has_nvenc():
    context = av.CodecContext.create("hevc_nvenc", "w")
    context.width, context.height, context.pix_fmt, context.time_base = 640, 360, "p010le", Fraction(1, 25)
    try:
        context.open()
    except av.FFmpegError:
        return False
    return True


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, and do not skip, the tests that need a GPU")


@pytest.fixture(scope="session", autouse=True)
def programs_start_as_for_users():
    """CI gives the test processes another allocator, which the programs that they start must not inherit."""
    os.environ.pop("LD_PRELOAD", None)


@pytest.fixture(autouse=True)
def private_engine_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HDRTV_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def shared():
    """Other people's data, which is kept beside the repository and not in it."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the data in ../shared")
    return folder


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives the path of a file or a folder that `make(path)` writes. All the test processes share it."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def path_of(name, make):
        with FileLock(folder / f"{name}.lock"):
            if not (folder / name).exists():
                make(folder / f"{name}.partial")
                (folder / f"{name}.partial").rename(folder / name)
        return folder / name

    return path_of


@pytest.fixture(scope="session")
def cases(made_once):
    """Awkward inputs, written by the system's FFmpeg."""
    need("ffmpeg", "mkvmerge")
    script = ROOT / "tests" / "make_cases.sh"
    return made_once("cases", lambda path: subprocess.run(["bash", script, path], check=True, capture_output=True))


@pytest.fixture
def exports_once(made_once, monkeypatch):
    """Export each graph only once. Full-size networks are left out, since tests tamper with their code."""
    from hdrtv.deploy import onnx_file
    from hdrtv.engines import onnx

    export = onnx.export_graph

    def exported(graph):
        if graph.name == "network":
            return export(graph)
        return made_once(f"{graph.digest()}.onnx", lambda path: path.write_bytes(export(graph))).read_bytes()

    for module in (onnx, onnx_file):
        monkeypatch.setattr(module, "export_graph", exported)


@pytest.fixture
def convert(tmp_path):
    """Converts quickly and exactly, and gives the output's path and the result."""
    import hdrtv

    def run(source, suffix=".mkv", **options):
        output = tmp_path / f"converted{len(list(tmp_path.glob('converted*')))}{suffix}"
        quick = {"model": "direct", "preset": "ultrafast", "lossless": options.get("codec", "hevc") == "hevc"}
        return output, hdrtv.convert(source, output, **quick | options)

    return run
