"""Taking each file through its steps: begin, its chunks, finish, judge. The pool decides where each runs."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

from hdrtv.batch import tasks
from hdrtv.batch.items import REPORTS, Item
from hdrtv.batch.receipts import Receipt
from hdrtv.batch.results import BatchProgress, FileProgress, FileResult
from hdrtv.errors import HdrtvError, InputError, SettingError
from hdrtv.files.staging import WorkFolder, writing
from hdrtv.kinds.catalog import model_digest
from hdrtv.notices import notices_from_json

MAX_TRIES = 3
_TICK_SECONDS = 0.5
_STAGES = {
    tasks.begin: "reading",
    tasks.convert_chunk: "converting",
    tasks.digest_source: "converting",
    tasks.finish: "finishing",
    tasks.judge: "checking",
}


class TaskFuture(Protocol):
    """The methods that a future from `concurrent.futures` and one from Dask have in common."""

    def result(self) -> object: ...

    def add_done_callback(self, callback: Callable[[object], None], /) -> None: ...


class Pool(Protocol):
    """Workers that run tasks, on this machine or on a cluster."""

    threads: int | None

    @property
    def software(self) -> dict[str, str] | None:
        """The versions that every worker must have, or None if the workers cannot differ from this process."""

    def capacity(self) -> int:
        """Give the number of tasks that may be unfinished at once."""

    def submit(self, function: Callable[..., object], arguments: tuple[object, ...], needs_gpu: bool) -> TaskFuture:
        """Start a task, and give its future."""

    def close(self) -> None: ...


class _Step(NamedTuple):
    function: Callable[..., object]
    arguments: tuple[object, ...] = ()
    tries: int = 0


@dataclass(eq=False)
class _ActiveFile:
    item: Item
    folder: WorkFolder
    digest: str = ""
    started: float = field(default_factory=time.monotonic)
    ready: deque[_Step] = field(default_factory=lambda: deque([_Step(tasks.begin)]))
    running: dict[TaskFuture, tuple[_Step, Path]] = field(default_factory=dict)  # Each step and its progress file.
    begun: tasks.BeginResult = field(default_factory=tasks.BeginResult)
    frames_done: int = 0
    receipt: Receipt | None = None
    error: str | None = None


class Coordinator:
    """A scheduler that submits the files' tasks in order, and opens only enough files to keep the workers busy."""

    def __init__(self, pool: Pool, on_progress: Callable[[BatchProgress], None]) -> None:
        self._pool = pool
        self._on_progress = on_progress
        self._waiting: deque[Item] = deque()
        self._active: list[_ActiveFile] = []
        self._ended: SimpleQueue[tuple[_ActiveFile, TaskFuture]] = SimpleQueue()
        self._numbers = count()
        self._next_tick = 0.0
        self.results: dict[Path, FileResult] = {}  # By source, in the order given.
        self.ended_count = 0

    @property
    def busy(self) -> set[Path]:
        return {item.source for item in (*self._waiting, *(file.item for file in self._active))}

    @property
    def is_idle(self) -> bool:
        return not (self._waiting or self._active)

    def add(self, items: Iterable[Item]) -> None:
        for item in items:
            self._waiting.append(item)
            self.results[item.source] = FileResult(str(item.source), str(item.output), "unfinished")

    def turn(self) -> None:
        """Submit the tasks that can run, and collect one result if any arrives within a tick."""
        self._submit_ready_steps()
        with suppress(Empty):
            self._collect(*self._ended.get(timeout=_TICK_SECONDS))
        if time.monotonic() > self._next_tick:
            self._next_tick = time.monotonic() + _TICK_SECONDS
            self._report_progress()

    def abandon(self) -> list[Path]:
        """Unlock the unfinished files, and give the paths of their work folders, which are kept."""
        for file in self._active:
            file.folder.release(keep=True)
        return [file.folder.path for file in self._active]

    def _submit_ready_steps(self) -> None:
        room = self._pool.capacity() - sum(len(file.running) for file in self._active)
        while room > 0 and (file := next((file for file in self._active if file.ready), None) or self._open_next()):
            step = file.ready.popleft()
            plan = file.begun.plan
            progress_file = file.folder.path / f"progress-{next(self._numbers)}"
            order = tasks.TaskContext(file.item, file.digest, self._pool.software, self._pool.threads, progress_file)
            engine = plan.engine_kind if plan else file.item.options.engine
            needs_gpu = step.function not in (tasks.judge, tasks.digest_source) and file.item.options.uses_gpu(engine)
            future = self._pool.submit(step.function, (order, *step.arguments), needs_gpu)
            file.running[future] = step, progress_file
            future.add_done_callback(partial(self._queue_ended, file, future))
            room -= 1

    def _queue_ended(self, file: _ActiveFile, future: TaskFuture, _: object) -> None:
        self._ended.put((file, future))

    def _open_next(self) -> _ActiveFile | None:
        while self._waiting:
            item = self._waiting.popleft()
            file = _ActiveFile(item, WorkFolder(item.output))
            try:
                file.digest = model_digest(*item.options.model_files)
                with writing(item.output):
                    item.output.parent.mkdir(parents=True, exist_ok=True)
                file.folder.acquire()
            except HdrtvError as error:
                file.error = str(error)
                self._record(file)
                continue
            self._active.append(file)
            return file
        return None

    def _collect(self, file: _ActiveFile, future: TaskFuture) -> None:
        step, progress_file = file.running.pop(future)
        with suppress(OSError):
            progress_file.unlink()
        try:
            self._advance(file, step, future.result())
        except Exception as error:
            is_permanent = isinstance(error, HdrtvError if step.function is tasks.begin else InputError | SettingError)
            if not is_permanent and step.tries + 1 < MAX_TRIES:
                file.ready.appendleft(step._replace(tries=step.tries + 1))
            else:
                file.error = file.error or _describe(error, file.item)
        if file.error:
            file.ready.clear()
        if not (file.ready or file.running):
            if keep := bool(file.error and not file.receipt and file.folder.holds_work):
                file.error = f"{file.error}; {file.folder.advice}"
            file.folder.release(keep or (file.item.options.keep_chunks and file.folder.holds_work))
            self._active.remove(file)
            self._record(file)

    def _advance(self, file: _ActiveFile, step: _Step, result: Any) -> None:
        """Record a step's result, whose type depends on the step, and queue the steps that follow it."""
        made = None
        if step.function is tasks.begin:
            file.begun = result
            file.receipt = result.receipt
            file.frames_done = result.frames_done
            file.ready += [_Step(tasks.digest_source, (result.plan,))] if result.plan else []
            file.ready += [_Step(tasks.convert_chunk, (result.plan, index)) for index in result.chunks]
        elif step.function is tasks.convert_chunk:
            file.frames_done += result
        elif step.function is not tasks.digest_source:
            made = result
            file.receipt = result.receipt
        if file.ready or file.running or step.function is tasks.judge:
            return
        if file.receipt is None:
            file.ready.append(_Step(tasks.finish, (file.begun,)))
        elif (criteria := tasks.criteria(file.item)) is None:
            file.receipt.judgement = {}
        elif criteria != file.receipt.criteria:
            file.receipt.judgement = {}
            file.ready.append(_Step(tasks.judge, (made or tasks.Finished(file.receipt),)))

    def _record(self, file: _ActiveFile) -> None:
        item = file.item
        made = file.receipt.result if file.receipt else {}
        judgement = file.receipt.judgement if file.receipt else {}
        pages = {kind: item.report(f"{kind}.html") for kind in ("convert", "check", "audit") if file.receipt}
        self.results[item.source] = result = FileResult(
            source=str(item.source),
            output=str(item.written if file.receipt else item.output),
            status="failed" if file.error else "skipped" if file.begun.receipt else "converted",
            error=file.error,
            verdict=judgement.get("verdict"),
            faults=tuple(judgement.get("faults", ())),
            warnings=tuple(judgement.get("warnings", ())),
            seconds=round(time.monotonic() - file.started, 3),
            scores=judgement.get("scores", {}),
            notices=notices_from_json(made),
            reports={
                kind: page.relative_to(item.folder / REPORTS).as_posix()
                for kind, page in pages.items()
                if page.exists()
            },
            **{key: made.get(key) for key in ("frames", "max_cll", "max_fall", "route")},
        )
        self.ended_count += 1
        self._report_progress(result)

    def _report_progress(self, just_ended: FileResult | None = None) -> None:
        done = len(self.results) - len(self._waiting) - len(self._active)
        self._on_progress(BatchProgress(done, len(self.results), tuple(map(_progress, self._active)), just_ended))


def _progress(file: _ActiveFile) -> FileProgress:
    function = next(iter([*(step for step, _ in file.running.values()), *file.ready])).function
    frames_reported = 0
    for _, path in file.running.values():
        with suppress(OSError, ValueError):
            frames_reported += int(path.read_text())
    expected = file.begun.plan.info.frames_expected if file.begun.plan else None
    if function is tasks.judge:
        return FileProgress(file.item.name, _STAGES[function], frames_reported, expected)
    done = max(file.frames_done, frames_reported) if function is tasks.finish else file.frames_done + frames_reported
    still_converting = function is tasks.finish and not file.begun.chunks
    return FileProgress(file.item.name, _STAGES[tasks.convert_chunk if still_converting else function], done, expected)


def _describe(error: Exception, item: Item) -> str:
    if isinstance(error, HdrtvError):
        return str(error)
    if isinstance(error, BrokenProcessPool) or type(error).__name__ == "KilledWorker":
        return f"{item.source}: a worker died on it {MAX_TRIES} times; it may be out of memory"
    return f"{item.source}: {'out of memory' if isinstance(error, MemoryError) else repr(error)}"
