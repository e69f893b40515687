"""Opening the engine that `--engine` and `--device` ask for."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from hdrtv.engines.availability import ENGINES, has_nvidia_driver, require, tensorrt_module, torch_device
from hdrtv.engines.base import Engine
from hdrtv.errors import EngineError, OutputError
from hdrtv.frames import FrameFormat
from hdrtv.models.catalog import Model
from hdrtv.models.table import Baked


@dataclass(frozen=True)
class Task:
    """What an engine is opened for."""

    model: Model
    source: FrameFormat
    output: FrameFormat
    baked: Baked
    threads: int | None = None


def open_engine(name: str, device: str | None, half: bool, task: Task, notify: Callable[[str], None]) -> Engine:
    """A named engine runs or fails. `auto` takes the fastest that works, and tells why a GPU went unused."""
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
            notify(f"passed over an engine: {error}")
    return _OPENERS[candidates[-1]](device, half, task, notify)


def _open_cpu(device: str | None, half: bool, task: Task, notify: Callable[[str], None]) -> Engine:
    if task.model.network is None:
        from hdrtv.engines.cpu import CpuEngine

        return CpuEngine(task.model, task.output, task.threads)
    require(task.model.name, "torch", "onnx")
    from hdrtv.engines.graph_engine import GraphEngine
    from hdrtv.engines.onnx import OnnxRuntime

    return GraphEngine(task.model, OnnxRuntime(), task.source, task.output)


def _open_torch(device: str | None, half: bool, task: Task, notify: Callable[[str], None]) -> Engine:
    target = torch_device(device, "torch", "torch")
    from hdrtv.engines.graph_engine import GraphEngine
    from hdrtv.engines.pytorch import TorchRuntime

    if target.type == "cpu":
        return GraphEngine(task.model, TorchRuntime(target), task.source, task.output)
    if find_spec("triton"):
        try:
            return verified(TorchRuntime(target, half, "inductor"), task)
        except EngineError as error:
            notify(f"running PyTorch uncompiled, which is slower, because when compiled {error}")
    else:
        notify("running PyTorch uncompiled, which is slower, because Triton is not installed")
    return verified(TorchRuntime(target, half), task)


def _open_tensorrt(device: str | None, half: bool, task: Task, notify: Callable[[str], None]) -> Engine:
    module = tensorrt_module()
    target = torch_device(device, "tensorrt", "tensorrt")
    from hdrtv.engines.cache import EngineCache
    from hdrtv.engines.tensorrt import Library, TensorRtRuntime

    runtime = TensorRtRuntime(Library(module), target, half, EngineCache())
    try:
        return verified(runtime, task)
    except EngineError:
        runtime.forget()
        raise


def verified(runtime: Any, task: Task) -> Engine:
    """The only way that an engine on a GPU is opened."""
    from hdrtv.engines.graph_engine import GraphEngine
    from hdrtv.engines.verify import verify

    engine = GraphEngine(task.model, runtime, task.source, task.output)
    try:
        verify(engine, task.model, task.source, task.output, task.baked, runtime.device)
    except BaseException:
        engine.close()
        raise
    return engine


_OPENERS = {"tensorrt": _open_tensorrt, "torch": _open_torch, "cpu": _open_cpu}
