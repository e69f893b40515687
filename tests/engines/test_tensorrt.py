"""All of the TensorRT engine that can be tested with no GPU. The contract suite runs it on one."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from harness.engine_tasks import EVERYTHING, LAYOUTS, frames, make_task, model_named, run
from hdrtv import EngineError
from hdrtv.analysis.measures import Needs
from hdrtv.color.spec import ColorSpec, Transfer
from hdrtv.engines import onnx, select, tensorrt
from hdrtv.engines.graphs import build_graphs
from hdrtv.engines.tensorrt import EngineCache
from hdrtv.frames import output_video_format
from hdrtv.kinds.paper_graph import PaperNetwork
from hdrtv.models.checkpoint import Parts
from tests.conftest import RELEASED, RELEASED_0_5, need, unavailable
from tests.engines.tensorrt_double import ICudaEngine, IExecutionContext
from tests.models.test_onnx_files import exported, small


def open_tensorrt(task):
    return select.open_engine("tensorrt", None, True, task, pytest.fail)


@pytest.mark.parametrize(
    ("model", "layout", "needs"),
    [
        ("kunet-fast", "8-bit 4:2:0", EVERYTHING),
        ("kunet-fast", "10-bit 4:2:2", {"graphics": "never"}),
        ("direct", "8-bit 4:2:0", {}),
        ("video", "8-bit 4:2:0", {}),
        ("bt2446a", "16-bit RGB", EVERYTHING),
        ("kunet", "16-bit RGB", {"graphics": "never", "protect": True}),
        (str(RELEASED / "kunet.npz"), "8-bit 4:2:0", {}),
        (str(RELEASED_0_5 / "kunet-fast.npz"), "8-bit 4:2:0", {}),
    ],
    ids=["default", "no graphics", "P010", "paper", "RGB", "kunet", "format 2", "format 3"],
)
def test_tensorrt_rtx_parses_and_builds_every_graph(rtx, model, layout, needs):
    task, library = make_task(model, LAYOUTS[layout], **needs), tensorrt.Library(rtx)
    task = task._replace(output=replace(task.output, p010=model == "direct"))
    in_fp16, in_fp32 = (build_graphs(task, half, (1088, 1920)) for half in (True, False))
    # Only the network has two precisions.
    for graph in [*in_fp16.values(), *filter(None, [in_fp32.get("network")])]:
        assert len(library.build(onnx.export_graph(graph), graph.inputs)) > 1000


def test_tensorrt_rtx_builds_someone_elses_graph_as_it_is(rtx, tmp_path):
    task = make_task(str(exported(small(torch.nn.Softplus()), tmp_path / "a.onnx")), LAYOUTS["8-bit 4:2:0"])
    graph = build_graphs(task, True, (1088, 1920))["network"]
    assert len(tensorrt.Library(rtx).build(onnx.export_graph(graph), graph.inputs)) > 1000


def test_a_graph_that_does_not_parse_is_an_error_with_the_reason(rtx):
    with pytest.raises(EngineError, match=r"TensorRT-RTX .* could not parse the graph: .*[Ff]ailed"):
        tensorrt.Library(rtx).build(b"no graph", {})


def test_engines_are_built_once_and_verified_every_time(unbuilt_double, monkeypatch, tmp_path):
    task = make_task("kunet-fast", LAYOUTS["8-bit 4:2:0"])
    run(open_tensorrt(task), frames(task.source, 3))
    monkeypatch.setattr(tensorrt, "export_graph", pytest.fail)  # Tracing a UHD frame takes seconds and gigabytes.
    open_tensorrt(make_task("kunet-fast", replace(task.source, color=ColorSpec(full_range=True))))
    assert unbuilt_double.builds == len(list(tmp_path.rglob("*.engine"))) == 2

    with monkeypatch.context() as full_gpu:
        full_gpu.setattr(ICudaEngine, "create_execution_context", lambda self: None)
        with pytest.raises(EngineError, match="could not load"):
            open_tensorrt(task)
    with monkeypatch.context() as full_gpu:
        full_gpu.setattr(IExecutionContext, "execute_async_v3", Mock(side_effect=torch.OutOfMemoryError("no memory")))
        with pytest.raises(EngineError, match="no memory"):
            open_tensorrt(task)
    assert len(list(tmp_path.rglob("*.engine"))) == 2

    monkeypatch.setattr(IExecutionContext, "execute_async_v3", lambda self, stream: True)  # It computes nothing.
    with pytest.raises(EngineError):
        open_tensorrt(task)
    assert not list(tmp_path.rglob("*.engine"))


def test_another_gpu_size_or_version_gets_its_own_engine(unbuilt_double, monkeypatch):
    task = make_task("direct", LAYOUTS["8-bit 4:2:0"])
    open_tensorrt(task)
    open_tensorrt(make_task("direct", LAYOUTS["10-bit 4:2:2"]))
    monkeypatch.setattr(tensorrt, "gpu_identity", lambda device: ("another GPU",))
    open_tensorrt(task)
    unbuilt_double.__version__ = "99"
    open_tensorrt(task)
    assert unbuilt_double.builds == 4 * 2


def test_a_runtime_that_cannot_start_cuda_is_an_engine_error(double):
    double.Runtime = Mock(side_effect=TypeError("pybind11::init(): factory function returned nullptr"))
    with pytest.raises(EngineError, match="could not start"):
        open_tensorrt(make_task("direct", LAYOUTS["8-bit 4:2:0"]))


def test_all_that_shapes_a_graph_is_in_its_cache_key():
    task, cache = make_task("narrow", LAYOUTS["8-bit 4:2:0"]), EngineCache()
    retrained, ablated = (model_named.__wrapped__("narrow") for _ in range(2))
    retrained.network.network.kunet.last.bias.data += 0.01
    ablated.network.network.kunet.parts = Parts(x=False)
    ablated = replace(ablated, network=PaperNetwork(ablated.network.network))

    def key(name, half=True, **changes):
        return cache.path(build_graphs(task._replace(**changes), half, (64, 64))[name])

    networks = [key("network"), key("network", False), key("network", model=retrained), key("network", model=ablated)]
    outputs = [task.output, replace(task.output, p010=True), output_video_format(182, 102, Transfer.HLG)]
    keys = [*networks, *(key("apply", output=output) for output in outputs), key("apply", needs=Needs(spread=True))]
    assert len(set(keys)) == len(keys) and key("network") == keys[0]


def test_concurrent_jobs_build_once_and_a_damaged_engine_is_rebuilt(tmp_path):
    builds, together = [], threading.Barrier(4)
    path = tmp_path / "graph.engine"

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


def test_every_call_exists_in_the_real_bindings(double, tmp_path):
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
    for version in ("rtx", "10", "11"):
        environment = {} if version == "rtx" else bindings_environment(version, tmp_path)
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
