"""All of the TensorRT engine that can be tested with no GPU. The contract suite runs it on one."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from harness.engine_tasks import LAYOUTS, frames, make_task, run
from hdrtv import EngineError
from hdrtv.color.spec import ColorSpec
from hdrtv.engines import select, tensorrt
from hdrtv.engines.cache import EngineCache
from hdrtv.engines.graphs import build_graphs
from hdrtv.engines.onnx import export_graph
from hdrtv.frames import FrameFormat
from tests.conftest import need, unavailable
from tests.engines.tensorrt_double import Double, IExecutionContext


@pytest.fixture
def rtx():
    return import_module("tensorrt_rtx") if find_spec("tensorrt_rtx") else unavailable("TensorRT-RTX")


@pytest.fixture
def double(rtx, monkeypatch, tmp_path):
    double = Double(rtx)
    monkeypatch.setenv("HDRTV_CACHE", str(tmp_path))
    monkeypatch.setattr(select, "tensorrt_module", lambda: double.module)
    monkeypatch.setattr(select, "torch_device", lambda *arguments: torch.device("cpu"))
    monkeypatch.setattr(tensorrt, "gpu_identity", lambda device: ("a GPU",))
    monkeypatch.setattr(tensorrt.Library, "build", double.remember(tensorrt.Library.build))
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=1))
    return double


def open_tensorrt(task):
    return select.open_engine("tensorrt", None, True, task, pytest.fail)


@pytest.mark.parametrize("half", [True, False], ids=["fp16", "fp32"])
@pytest.mark.parametrize(
    ("model", "source"),
    [
        *(
            (model, FrameFormat(1920, 1080, 8, ColorSpec(), (2, 2), (0.0, 0.5)))
            for model in ("kunet-fast", "direct", "video")
        ),
        ("kunet-fast", LAYOUTS["10-bit 4:2:2"]),
        ("bt2446a", LAYOUTS["16-bit RGB"]),
        ("kunet", LAYOUTS["16-bit RGB"]),
    ],
)
def test_tensorrt_rtx_parses_and_builds_every_graph(rtx, model, source, half):
    task, library = make_task(model, source), tensorrt.Library(rtx)
    for graph in build_graphs(task.model, source, task.output, half, 8, (1080, 1920)).values():
        if half or graph.name in ("fields", "network"):  # The others have one precision.
            assert len(library.build(export_graph(graph), graph.inputs)) > 1000


def test_a_graph_that_does_not_parse_is_an_error_with_the_reason(rtx):
    with pytest.raises(EngineError, match=r"TensorRT-RTX .* could not parse the graph: .*[Ff]ailed"):
        tensorrt.Library(rtx).build(b"no graph", {})


def test_engines_are_built_once_and_verified_every_time(double, monkeypatch, tmp_path):
    task = make_task("kunet-fast", LAYOUTS["8-bit 4:2:0"])
    run(open_tensorrt(task), task, frames(task.source, 3))
    open_tensorrt(make_task("kunet-fast", task.source, peak=600.0))
    assert double.builds == len(list(tmp_path.rglob("*.engine"))) == 3

    monkeypatch.setattr(IExecutionContext, "execute_async_v3", lambda self, stream: True)  # It computes nothing.
    with pytest.raises(EngineError):
        open_tensorrt(task)
    assert not list(tmp_path.rglob("*.engine"))


def test_another_gpu_size_or_version_gets_its_own_engine(double, monkeypatch):
    task = make_task("direct", LAYOUTS["8-bit 4:2:0"])
    open_tensorrt(task)
    open_tensorrt(make_task("direct", LAYOUTS["10-bit 4:2:2"]))
    monkeypatch.setattr(tensorrt, "gpu_identity", lambda device: ("another GPU",))
    open_tensorrt(task)
    double.__version__ = "99"
    open_tensorrt(task)
    assert double.builds == 4


def test_concurrent_jobs_build_once_and_a_damaged_engine_is_rebuilt(tmp_path):
    builds, together = [], threading.Barrier(4)
    path = EngineCache(tmp_path).path(b"graph")

    def build():
        builds.append(time.sleep(0.2))
        return b"engine" * 100

    def job(_):
        together.wait()
        return EngineCache(tmp_path).fetch(path, build)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(job, range(4))) == {b"engine" * 100}
    assert len(builds) == 1
    path.write_bytes(path.read_bytes()[:-1])
    assert (EngineCache(tmp_path).fetch(path, build), len(builds)) == (b"engine" * 100, 2)


def bindings_environment(major, folder):
    """TensorRT's bindings import against empty libraries, which is enough to read their signatures."""
    bindings = Path(os.environ.get("HDRTV_TENSORRT_BINDINGS", "missing")) / major
    if not bindings.is_dir():
        unavailable(f"TensorRT {major}'s bindings; .ci/run shows how to fetch them")
    need("gcc", "objdump")
    dump = subprocess.run(
        ["objdump", "-pT", next(bindings.rglob("tensorrt*.so"))], capture_output=True, text=True
    ).stdout
    symbols = re.findall(r"\*UND\*.*\s(\w*(?:Infer|Nv|Plugin|Onnx|Logger)\w*)$", dump, re.MULTILINE)
    source = "".join(f"void *{symbol}() {{ return 0; }}\n" for symbol in symbols)
    for library in re.findall(r"NEEDED\s+(libnv\S+)", dump):
        subprocess.run(
            ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / library], input=source.encode(), check=True
        )
    return {"PYTHONPATH": str(bindings), "LD_LIBRARY_PATH": str(folder)}


@pytest.mark.parametrize("version", ["rtx", "10", "11"])
def test_every_call_exists_in_the_real_bindings(double, tmp_path, version):
    environment = {} if version == "rtx" else bindings_environment(version, tmp_path)
    open_tensorrt(make_task("narrow", LAYOUTS["16-bit RGB"]))
    with pytest.raises(EngineError):
        tensorrt.Library(double.module).build(b"no graph", {})
    used = {attribute for _, attribute, _ in double.uses}
    in_source = re.findall(
        r"\b(?:trt|builder|network|parser|config|profile|_?context|_engine|_runtime)\.(\w+)",
        Path(tensorrt.__file__).read_text(),
    )
    assert set(in_source) <= used

    planted = [("Builder", "create_network", ("str",)), ("Builder", "build_cuda_engine", None)]
    command = [
        sys.executable,
        Path(__file__).with_name("check_bindings.py"),
        "tensorrt_rtx" if version == "rtx" else "tensorrt_bindings",
    ]
    check = subprocess.run(
        command,
        input=json.dumps([*double.uses, *planted]),
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert check.returncode == 0, check.stderr
    found_version, *missing = check.stdout.splitlines()
    assert found_version.startswith("1." if version == "rtx" else version)
    assert missing == ["Builder create_network ['str']", "Builder build_cuda_engine None"]
