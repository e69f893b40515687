"""Storage with no locks, machines with GPUs, and what differs on Windows, as far as Linux can play them."""

import errno
import ntpath
import os
import sys
from types import SimpleNamespace

import pytest

import hdrtv
from hdrtv.batch import local
from hdrtv.conversion.chunk_store import work_path
from hdrtv.engines import availability
from hdrtv.engines.tensorrt import EngineCache
from hdrtv.files import staging
from hdrtv.options import Options
from tests.conftest import ROOM_SDR
from tests.tools import run_hdrtv


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def test_storage_with_no_locks_converts_past_another_hosts_marker(convert, tmp_path, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    (folder := work_path(tmp_path / "out.mkv")).mkdir()
    (folder / "lock").write_text("4242\nanother-host\n")
    assert hdrtv.convert(ROOM_SDR, tmp_path / "out.mkv", duration=0.08).frames == 2
    assert [path.name for path in tmp_path.iterdir()] == ["out.mkv"]
    assert EngineCache(tmp_path).fetch(tmp_path / "a.engine", lambda: b"built") == b"built"


@pytest.mark.parametrize(
    ("every", "has_torch", "gpus", "workers"),
    [
        ([{}], True, ["0", "1"], 6),
        ([{}, {"device": "cpu"}], True, ["0", "1"], 6),
        ([{"device": "cuda:1"}], True, [None], 3),
        ([{"engine": "cpu", "encoder": "nvenc"}], True, ["0", "1"], 6),
        ([{"encoder": "nvenc"}], False, ["0", "1"], 6),
        ([{"engine": "cpu"}], True, [], 32),
        ([{}], False, [], 32),
    ],
)
def test_whatever_uses_a_gpu_limits_the_workers(monkeypatch, every, has_torch, gpus, workers):
    monkeypatch.setattr(local, "visible_gpus", lambda: ["0", "1"])
    monkeypatch.setattr(local, "find_spec", lambda name: has_torch or None)
    monkeypatch.setattr(local, "_BYTES_PER_WORKER", 1)
    assert local.plan_gpus(list(map(Options.checked, every))) == gpus
    assert local._usual_workers(64, len(gpus)) == workers


def test_a_name_that_standard_output_cannot_encode_is_escaped(tmp_path):
    output, windows = tmp_path / "第1話.y4m", os.environ | {"PYTHONIOENCODING": "cp1252"}
    run = run_hdrtv("convert", ROOM_SDR, output, "--duration", 0.04, "--model", "direct", env=windows)
    assert run.returncode == 0 and r"\u7b2c1\u8a71.y4m" in run.stdout, run.stderr


@pytest.mark.parametrize(
    ("given", "expected"),
    [(r"D:\out", r"\\?\D:\out"), (r"\\nas\films\a\..\b", r"\\?\UNC\nas\films\b"), (r"\\?\D:\out", r"\\?\D:\out")],
)
def test_windows_work_folders_have_no_limit_on_their_length(monkeypatch, given, expected):
    monkeypatch.setattr(staging, "os", SimpleNamespace(name="nt", path=ntpath))
    assert str(staging.unlimited(given)) == expected


def test_windows_is_told_where_pytorch_with_cuda_is(monkeypatch):
    monkeypatch.setattr(availability, "has_nvidia_driver", lambda: False)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(hdrtv.EngineError, match="CUDA build of PyTorch"):
        availability.torch_device(None, "torch", "torch")
