"""Built TensorRT engines, kept on disk and shared between jobs."""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import platformdirs
import torch

from hdrtv.engines.graphs import Graph
from hdrtv.files.locks import take_lock
from hdrtv.files.staging import publish, work_folder, writing

_DIGEST_BYTES = hashlib.sha256().digest_size


class EngineCache:
    """Each file is a SHA-256 digest and then the engine, so that a damaged one is rebuilt and never run."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ.get("HDRTV_CACHE") or platformdirs.user_cache_dir("hdrtv")) / "engines"

    def path(self, graph: Graph, *platform: object) -> Path:
        """Name an engine after all that it is made from. Exporting the graph to hash it would take seconds and GBs."""
        digest = hashlib.sha256(repr((graph.name, graph.inputs, graph.settings, torch.__version__, platform)).encode())
        for source in sorted(Path(__file__).parent.parent.rglob("*.py")):
            digest.update(source.read_bytes())
        for name, tensor in graph.module.state_dict().items():
            digest.update(name.encode() + tensor.numpy().tobytes())
        return self.folder / f"{digest.hexdigest()}.engine"

    def fetch(self, path: Path, build: Callable[[], bytes]) -> bytes:
        """The cached engine. Of several jobs that want a missing one, one builds it and the others wait."""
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


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except FileNotFoundError:
        return None
    engine = stored[_DIGEST_BYTES:]
    return engine if hashlib.sha256(engine).digest() == stored[:_DIGEST_BYTES] else None
