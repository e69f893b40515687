"""Building, caching and running graphs with TensorRT 10, TensorRT 11 or TensorRT-RTX.

PyTorch tensors are its buffers. Building is tested with TensorRT-RTX. Running has never been tried on a GPU.
"""

import functools
import hashlib
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, SupportsInt, TypeVar

import platformdirs
import torch
from torch import Tensor

from hdrtv.engines.graph_engine import Runner, Runtime
from hdrtv.engines.graphs import Graph
from hdrtv.engines.onnx import export_graph
from hdrtv.errors import EngineError
from hdrtv.files.locks import take_lock
from hdrtv.files.staging import publish, work_folder, writing
from hdrtv.notices import log

Started = TypeVar("Started")
_DIGEST_BYTES = hashlib.sha256().digest_size


class EngineCache:
    """Built engines on disk, shared between jobs. Each file starts with its SHA-256, so a damaged one is never run."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ.get("HDRTV_CACHE") or platformdirs.user_cache_dir("hdrtv")) / "engines"

    def path(self, graph: Graph, *target: object) -> Path:
        """Name an engine after all that it is made from."""
        digest = hashlib.sha256(repr((graph.digest(), torch.__version__, target)).encode() + _code_digest())
        return self.folder / f"{digest.hexdigest()}.engine"

    def fetch(self, path: Path, build: Callable[[], bytes]) -> bytes:
        """Return the cached engine. Of several jobs that want a missing one, one builds it and the others wait."""
        with writing(f"the engine cache {self.folder} (set HDRTV_CACHE to move it)"):
            if (engine := _read(path)) is not None:
                return engine
            self.folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                if lock := take_lock(path.with_suffix(".lock"), wait=True):
                    stack.callback(lock.release)
                if (engine := _read(path)) is None:
                    engine = build()
                    with work_folder(self.folder) as work:
                        (work / "engine").write_bytes(hashlib.sha256(engine).digest() + engine)
                        publish(work / "engine", path, overwrite=True)
            return engine


@functools.cache
def _code_digest() -> bytes:
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except FileNotFoundError:
        return None
    engine = stored[_DIGEST_BYTES:]
    return engine if hashlib.sha256(engine).digest() == stored[:_DIGEST_BYTES] else None


class Library:
    """One of the TensorRT modules, with the logger that all its objects share and that must outlive them."""

    def __init__(self, module: Any) -> None:
        self.trt = module
        self.title = f"{'TensorRT-RTX' if 'rtx' in module.__name__ else 'TensorRT'} {module.__version__}"
        errors: list[str] = []
        self._errors = errors

        class Logger(module.ILogger):
            def log(self, severity: SupportsInt, message: str) -> None:
                if int(severity) <= int(module.ILogger.Severity.ERROR):
                    errors.append(message)

        self.logger = Logger()

    def failure(self, action: str) -> EngineError:
        """Make an error from the last message that TensorRT logged.

        TensorRT reports most failures by returning None or False, and gives the reason to the logger.
        """
        reason = " ".join(self._errors[-1].split()) if self._errors else "it gave no reason"
        self._errors.clear()
        return EngineError(f"{self.title} could not {action}: {reason}")

    def start(self, kind: Callable[[object], Started]) -> Started:
        """Create a builder or a runtime. The bindings raise TypeError for either when CUDA cannot start."""
        try:
            return kind(self.logger)
        except TypeError as error:
            raise self.failure("start") from error

    def build(self, onnx: bytes, shapes: Mapping[str, tuple[int, ...]]) -> bytes:
        """Build a serialised engine from ONNX. `shapes` fixes the inputs that the graph leaves open."""
        trt = self.trt
        builder = self.start(trt.Builder)
        # Strong typing takes each layer's precision from the graph: FP16 convolutions, FP32 colour.
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, self.logger)
        if not parser.parse(onnx):
            self._errors.extend(str(parser.get_error(index)) for index in range(parser.num_errors))
            raise self.failure("parse the graph")
        config = builder.create_builder_config()
        config.clear_flag(trt.BuilderFlag.TF32)
        inputs = [network.get_input(index) for index in range(network.num_inputs)]
        if open_inputs := [tensor.name for tensor in inputs if -1 in tuple(tensor.shape)]:
            profile = builder.create_optimization_profile()
            for name in open_inputs:
                profile.set_shape(name, shapes[name], shapes[name], shapes[name])
            config.add_optimization_profile(profile)
        engine = builder.build_serialized_network(network, config)
        if engine is None:
            raise self.failure("build an engine")
        return bytes(engine)


def gpu_identity(device: torch.device) -> tuple[object, ...]:
    return torch.cuda.get_device_name(device), torch.cuda.get_device_capability(device), platform.system()


class TensorRtRuntime(Runtime):
    kind = "tensorrt"

    def __init__(self, library: Library, device: torch.device, half: bool, cache: EngineCache) -> None:
        self.label = f"tensorrt ({library.title}, {device})"
        self.device = device
        self.half = half
        self._library = library
        self._cache = cache
        self._used: list[Path] = []

    def load(self, graph: Graph) -> Runner:
        library = self._library
        path = self._cache.path(graph, library.title, *gpu_identity(self.device))
        self._used.append(path)

        def build() -> bytes:
            log.warning(f"building the {graph.name} engine for this GPU and size; later runs reuse it")
            return library.build(export_graph(graph), graph.inputs)

        with torch.cuda.device(self.device):
            return _LoadedEngine(library, self._cache.fetch(path, build), graph, self.device)

    def forget(self) -> None:
        """Drop the engines that this runtime loaded from the cache, after they proved wrong."""
        for path in self._used:
            with suppress(OSError):
                path.unlink()


class _LoadedEngine:
    def __init__(self, library: Library, serialised: bytes, graph: Graph, device: torch.device) -> None:
        self._library = library
        self._graph = graph
        self._device = device
        self._runtime = library.start(library.trt.Runtime)
        self._engine = self._runtime.deserialize_cuda_engine(serialised)
        self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise library.failure(f"load the {graph.name} engine")
        if not all(self._context.set_input_shape(name, shape) for name, shape in graph.inputs.items()):
            raise library.failure(f"size the {graph.name} engine")
        types = {library.trt.DataType.UINT8: torch.uint8, library.trt.DataType.FLOAT: torch.float32}
        self._outputs = [
            (tuple(self._context.get_tensor_shape(name)), types[self._engine.get_tensor_dtype(name)])
            for name in graph.outputs
        ]

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        context: Any = self._context
        outputs = [torch.empty(shape, dtype=dtype, device=self._device) for shape, dtype in self._outputs]
        tensors = [*(tensor.contiguous() for tensor in inputs), *outputs]
        names = [*self._graph.inputs, *self._graph.outputs]
        bound = all(context.set_tensor_address(n, tensor.data_ptr()) for n, tensor in zip(names, tensors, strict=True))
        if not (bound and context.execute_async_v3(torch.cuda.current_stream().cuda_stream)):
            raise self._library.failure(f"run the {self._graph.name} engine")
        return outputs
