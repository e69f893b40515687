"""Built TensorRT engines, kept on disk and shared between jobs."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs

from hdrtv.files.staging import publish, work_folder, writing

_DIGEST_BYTES = hashlib.sha256().digest_size


class EngineCache:
    """Each file is a SHA-256 digest and then the engine, so that a damaged one is rebuilt and never run."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ.get("HDRTV_CACHE") or platformdirs.user_cache_dir("hdrtv")) / "engines"

    def path(self, graph: bytes, *facts: object) -> Path:
        """The ONNX graph covers weights and precision; `facts` are all else that an engine depends on."""
        return self.folder / f"{hashlib.sha256(graph + repr(facts).encode()).hexdigest()}.engine"

    def fetch(self, path: Path, build: Callable[[], bytes]) -> bytes:
        """The cached engine. Of several jobs that want a missing one, one builds it and the others wait."""
        with writing(f"the engine cache {self.folder} (set HDRTV_CACHE to move it)"):
            if (engine := _read(path)) is not None:
                return engine
            self.folder.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(path.with_suffix(".lock")):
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
