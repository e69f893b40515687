from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch
import torch.fx.config

from hdrtv.engines import onnx, select
from hdrtv.engines.pytorch import TorchRuntime
from tests.conftest import unavailable
from tests.engines.runtimes import traced_only
from tests.engines.tensorrt_double import Double, session_of

TRACED = {}
torch.fx.config.do_not_emit_stack_traces = True  # Recording pytest's deep stack takes a quarter of a trace's time.


@pytest.fixture(autouse=True)
def trace_each_graph_once(monkeypatch, exports_once):
    """Full-size networks are left out, as in `exports_once`."""
    load = TorchRuntime.load

    def load_once(runtime, graph):
        if runtime._compiler is not traced_only or graph.name == "network":
            return load(runtime, graph)
        if (key := graph.digest()) not in TRACED:
            TRACED[key] = load(runtime, graph)
        return TRACED[key]

    monkeypatch.setattr(TorchRuntime, "load", load_once)
    monkeypatch.setattr(onnx, "cpu_session", session_of)


@pytest.fixture
def rtx():
    return import_module("tensorrt_rtx") if find_spec("tensorrt_rtx") else unavailable("TensorRT-RTX")


@pytest.fixture
def double(rtx, monkeypatch, tmp_path):
    from hdrtv.engines import tensorrt  # It needs an extra that the GPU tests do not.

    double = Double(rtx)
    monkeypatch.setenv("HDRTV_CACHE", str(tmp_path))
    monkeypatch.setattr(select, "tensorrt_module", lambda: double.module)
    monkeypatch.setattr(select, "torch_device", lambda *arguments: torch.device("cpu"))
    monkeypatch.setattr(tensorrt, "export_graph", onnx.export_graph)
    monkeypatch.setattr(tensorrt, "gpu_identity", lambda device: ("a GPU",))
    monkeypatch.setattr(tensorrt.Library, "build", double.remember(tensorrt.Library.build))
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=1))
    return double


@pytest.fixture
def unbuilt_double(monkeypatch, request):
    """The same, for tests whose subject is not building. Its engines are the graphs themselves."""
    monkeypatch.setattr("hdrtv.engines.tensorrt.Library.build", lambda library, onnx, shapes: onnx)
    return request.getfixturevalue("double")
