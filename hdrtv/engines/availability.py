"""Whether each engine can run here. A machine with no NVIDIA driver finds out without loading PyTorch."""

import ctypes
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, get_args

from hdrtv.errors import EngineError, install_hint
from hdrtv.options import EngineName

if TYPE_CHECKING:
    import torch

ENGINES: tuple[EngineName, ...] = get_args(EngineName)
_TENSORRT_MODULES = ("tensorrt", "tensorrt_rtx")
_OLDEST_TENSORRT = 10


def require(purpose: str, extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise EngineError(f"{purpose} needs {' and '.join(missing)}; {install_hint(extra)}")


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def has_nvidia_driver() -> bool:
    return _driver() is not None


def visible_gpus() -> list[str]:
    """List, for each GPU, the value of CUDA_VISIBLE_DEVICES that gives a process that GPU alone."""
    driver = _driver()
    count = ctypes.c_int()
    if driver is None or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[: count.value] if listed else [str(number) for number in range(count.value)]


def _cuda_hint(extra: str) -> str:
    """Say how to install PyTorch with CUDA. The build on PyPI has it on Linux only."""
    if sys.platform == "win32":
        return f"install the CUDA build of PyTorch that pytorch.org lists for Windows, and {install_hint(extra)}"
    return install_hint(extra)


def torch_device(name: str | None, engine: str, extra: str) -> "torch.device":
    """Return the device called `name`, or else the first GPU. Raise EngineError if it cannot be used."""
    if find_spec("torch") is None:
        raise EngineError(f"the {engine} engine needs torch; {(install_hint if name == 'cpu' else _cuda_hint)(extra)}")
    if name != "cpu" and not has_nvidia_driver():
        raise EngineError(
            f"the {engine} engine needs an NVIDIA GPU, and no driver was found; with one, {_cuda_hint(extra)}"
        )
    import torch

    if name == "cpu":
        return torch.device("cpu")
    if torch.version.cuda is None:
        raise EngineError(f"the {engine} engine needs PyTorch with CUDA; pip uninstall torch, then {_cuda_hint(extra)}")
    index = int((name or "").partition(":")[2] or 0)
    count = torch.cuda.device_count()
    if index >= count:
        raise EngineError(f"the {engine} engine cannot use cuda:{index}: PyTorch sees {count} GPUs")
    return torch.device("cuda", index)


def tensorrt_module() -> ModuleType:
    """Import TensorRT if it is installed, or else TensorRT-RTX."""
    name = next((name for name in _TENSORRT_MODULES if find_spec(name)), None)
    if name is None:
        raise EngineError(f"the tensorrt engine needs TensorRT; {install_hint('tensorrt')}, or '.[tensorrt-rtx]'")
    require("the tensorrt engine", name.replace("_", "-"), "torch", "platformdirs")
    try:
        module = import_module(name)
    except (ImportError, OSError) as error:
        raise EngineError(f"{name} is installed but does not load ({error}); {install_hint('tensorrt')}") from error
    if name == "tensorrt" and int(module.__version__.split(".")[0]) < _OLDEST_TENSORRT:
        raise EngineError(f"TensorRT {module.__version__} is older than {_OLDEST_TENSORRT}; {install_hint('tensorrt')}")
    return module
