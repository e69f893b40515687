"""Workers on this machine: processes joined to ours by pipes, so that nothing listens on any socket."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection

from hdrtv.engines.availability import visible_gpus
from hdrtv.options import Options
from hdrtv.process import tune_process

_CORES_PER_GPU_WORKER = 8
_MAX_WORKERS_PER_GPU = 3
_BYTES_PER_WORKER = 3 << 30  # x265 at UHD needs about this much.


class LocalPool:
    """Worker processes. Each has its own executor, so that a crash loses only that worker's task."""

    software = None  # The workers run the same installation as this process.

    def __init__(self, cores: int, workers: int | None, threads: int | None, gpus: list[str | None]) -> None:
        self._gpus = gpus
        count = workers or _usual_workers(cores, len(self._gpus))
        # A worker gets twice its share of cores, so that the last chunks, or a lone short file, still use the machine.
        self.threads: int | None = threads or min(cores, math.ceil(2 * cores / count))
        self._context = multiprocessing.get_context("spawn")
        self._watched, self._alive = self._context.Pipe(duplex=False)
        self._executors = [self._start(number) for number in range(count)]
        self._tasks: list[Future[object] | None] = [None] * count

    def capacity(self) -> int:
        return len(self._executors)

    def submit(self, function: Callable[..., object], arguments: tuple[object, ...], needs_gpu: bool) -> Future[object]:
        number = next(number for number, task in enumerate(self._tasks) if task is None or task.done())
        try:
            task = self._executors[number].submit(function, *arguments)
        except BrokenProcessPool:
            self._executors[number] = self._start(number)
            task = self._executors[number].submit(function, *arguments)
        self._tasks[number] = task
        return task

    def close(self) -> None:
        for executor, task in zip(self._executors, self._tasks, strict=True):
            if task is None or task.done():
                executor.shutdown()
        self._alive.close()
        for executor in self._executors:
            executor.shutdown()
        self._watched.close()

    def _start(self, number: int) -> ProcessPoolExecutor:
        gpu = self._gpus[number % len(self._gpus)] if self._gpus else None
        executor = ProcessPoolExecutor(1, self._context, _prepare_worker, (self._watched, gpu))
        executor.submit(_warm_up)  # The worker loads its modules while the first file is being planned.
        return executor


def plan_gpus(option_sets: list[Options]) -> list[str | None]:
    """List the CUDA_VISIBLE_DEVICES of each GPU that the workers share, or [None] if they must see all the GPUs."""
    has_engine = find_spec("torch") is not None
    users = [each for each in option_sets if each.uses_gpu(each.engine if has_engine else "cpu")]
    gpus = visible_gpus() if users else []
    # Every worker may land on a GPU that is named by its number, so there must be no more than one GPU can take.
    return [None] if gpus and any(each.gpu is not None for each in users) else [*gpus]


def _usual_workers(cores: int, gpus: int) -> int:
    if gpus:  # With several workers, a GPU stays busy while some of them encode.
        return gpus * max(1, min(_MAX_WORKERS_PER_GPU, cores // gpus // _CORES_PER_GPU_WORKER))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 16 << 30
    return max(1, min(max(cores // 2, min(cores, 2)), memory // _BYTES_PER_WORKER))


def _warm_up() -> None:
    for module in ("hdrtv.batch.tasks", "hdrtv.engines.cpu", "hdrtv.models.runtime"):
        import_module(module)


def _prepare_worker(watched: Connection, gpu: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tune_process()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu

    def end_with_the_job() -> None:
        with suppress(EOFError, OSError):  # The pipe closes when the job does, even if that is killed.
            watched.recv()
        os._exit(1)

    threading.Thread(target=end_with_the_job, daemon=True).start()
