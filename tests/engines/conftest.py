from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch

from hdrtv.engines import select
from tests.conftest import unavailable
from tests.engines.tensorrt_double import Double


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
    monkeypatch.setattr(tensorrt, "gpu_identity", lambda device: ("a GPU",))
    monkeypatch.setattr(tensorrt.Library, "build", double.remember(tensorrt.Library.build))
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=1))
    return double
