"""What the engine suites share: a quick stand-in for the compiler, and skipping with no GPU."""

from importlib.util import find_spec

import pytest
import torch


def traced_only(traced, examples):
    """As strict as compiled code, which runs only on the shapes and strides that it was made for."""

    def layout(tensors):
        return [
            (each.shape, [step for step, size in zip(each.stride(), each.shape, strict=True) if size > 1])
            for each in tensors
        ]

    def checked(*inputs):
        assert layout(inputs) == layout(examples)
        return traced(*inputs)

    return checked


def skip_unless_runnable(name, request):
    if name == "gpu tensorrt" and not (find_spec("tensorrt") or find_spec("tensorrt_rtx")):
        pytest.skip("needs TensorRT")
    if name.startswith("gpu") and not torch.cuda.is_available():
        (pytest.fail if request.config.getoption("--require-gpu") else pytest.skip)("needs a GPU")
