"""Opening the engine that `--engine` and `--device` ask for."""

import os
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from hdrtv.engines.availability import ENGINES, has_nvidia_driver, require, tensorrt_module, torch_device
from hdrtv.engines.base import Engine, Task
from hdrtv.errors import EngineError, OutputError
from hdrtv.notices import Notice, NoticeKind, Notify

if TYPE_CHECKING:
    from hdrtv.engines.graph_engine import Runtime


def open_engine(name: str, device: str | None, half: bool, task: Task, notify: Notify) -> Engine:
    """Open an engine. A named one runs or fails. `auto` takes the fastest that works, and says why a GPU is unused."""
    if name != "auto":
        return _OPENERS[name](device, half, task, notify)
    candidates: tuple[str, ...]
    if device is None:
        candidates = ENGINES if has_nvidia_driver() else ("cpu",)
    else:
        candidates = ("cpu",) if device == "cpu" else ENGINES[:-1]
    for candidate in candidates[:-1]:
        try:
            return _OPENERS[candidate](device, half, task, notify)
        except (EngineError, OutputError) as error:
            notify(Notice(NoticeKind.ENGINE, f"passed over an engine: {error}"))
    return _OPENERS[candidates[-1]](device, half, task, notify)


@cache
def _first_user_of_torch() -> int:
    return os.getpid()


def _claim_torch() -> None:
    """Record that this process uses PyTorch, and refuse if it was forked from one that had.

    Neither CUDA nor PyTorch's threads survive a fork, and using them then can hang.
    """
    if _first_user_of_torch() != os.getpid():
        raise EngineError("PyTorch cannot run in a process that was forked after it had run; start it with spawn")


def _open_cpu(device: str | None, half: bool, task: Task, notify: Notify) -> Engine:
    if task.model.is_all_stored:
        from hdrtv.engines.cpu import CpuEngine

        return CpuEngine(task)
    _claim_torch()
    require(task.model.name, "torch")
    from hdrtv.engines.graph_engine import GraphEngine
    from hdrtv.engines.onnx import OnnxRuntime

    return GraphEngine(task, OnnxRuntime())


def _open_torch(device: str | None, half: bool, task: Task, notify: Notify) -> Engine:
    _claim_torch()
    target = torch_device(device, "torch", "torch")
    require("the torch engine", "torch")
    from hdrtv.engines.graph_engine import GraphEngine
    from hdrtv.engines.pytorch import TorchRuntime, inductor

    if device == "cpu":
        return GraphEngine(task, TorchRuntime(target))
    try:
        if find_spec("triton"):
            return verified(TorchRuntime(target, half, inductor), task)
        reason = "Triton is not installed"
    except EngineError as error:
        reason = f"when compiled {error}"
    notify(Notice(NoticeKind.ENGINE, f"running PyTorch uncompiled, which is slower, because {reason}"))
    return verified(TorchRuntime(target, half), task)


def _open_tensorrt(device: str | None, half: bool, task: Task, notify: Notify) -> Engine:
    _claim_torch()
    module = tensorrt_module()
    target = torch_device(device, "tensorrt", "tensorrt")
    from hdrtv.engines.graph_engine import WrongResult
    from hdrtv.engines.tensorrt import EngineCache, Library, TensorRtRuntime

    runtime = TensorRtRuntime(Library(module), target, half, EngineCache())
    try:
        return verified(runtime, task)
    except WrongResult:  # Other failures, such as a full GPU, say nothing against the cached engines.
        runtime.forget()
        raise


def verified(runtime: "Runtime", task: Task) -> Engine:
    """Open an engine, and check it on a probe frame. No engine on a GPU is opened in any other way."""
    from hdrtv.engines.graph_engine import GraphEngine
    from hdrtv.engines.verify import verify

    engine = GraphEngine(task, runtime)
    try:
        verify(engine, runtime.device)
    except BaseException:
        engine.close()
        raise
    return engine


_OPENERS = {"tensorrt": _open_tensorrt, "torch": _open_torch, "cpu": _open_cpu}
