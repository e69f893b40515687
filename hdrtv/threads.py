"""Running the stages of a pipeline at the same time, in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from queue import Empty, Queue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_END = object()
_MOST_USUAL_THREADS = 8  # Each holds a frame, and one thread decodes for them all.


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def in_thread(
    items: Generator[Item, None, None], name: str, depth: int = 1, on_error: Callable[[], None] = lambda: None
) -> Iterator[Iterator[Item]]:
    """Run a generator in a thread of its own, at most `depth` items ahead of the reader.

    Its errors are raised in the reader. On leaving the block, the thread has ended and the generator is closed.
    If the block fails, `on_error` is called first, to cut short whatever the thread is busy with.
    """
    queue: Queue[tuple[Any, BaseException | None]] = Queue(depth)
    stopping = threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    queue.put((item, None))
                    if stopping.is_set():
                        return
            queue.put((_END, None))
        except BaseException as error:
            queue.put((_END, error))

    def consume() -> Iterator[Item]:
        while True:
            try:
                item, error = queue.get(timeout=0.2)  # On Windows, Ctrl-C cannot break a wait that has no time limit.
            except Empty:
                continue
            if error:
                raise error
            if item is _END:
                return
            yield item

    thread = threading.Thread(target=produce, name=f"hdrtv-{name}", daemon=True)
    thread.start()
    try:
        yield consume()
    except BaseException:
        on_error()
        raise
    finally:
        stopping.set()
        while thread.is_alive():
            with suppress(Empty):
                queue.get_nowait()  # Makes room for a producer that is waiting.
            thread.join(0.01)


@contextmanager
def in_background(steps: Generator[object, None, None], name: str) -> Iterator[Callable[[], None]]:
    """Run a generator for its errors alone. Gives a function that raises the error, if there has been one."""
    stopping = threading.Event()

    def run() -> None:
        with closing(steps):
            for _ in steps:
                if stopping.is_set():
                    return

    with ThreadPoolExecutor(1, f"hdrtv-{name}") as pool:
        future = pool.submit(run)
        try:
            yield lambda: future.result() if future.done() else None
        finally:
            stopping.set()


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, computed on threads. Unlike `Executor.map`, this reads only a little ahead."""
    threads = threads or min(usable_cores(), _MOST_USUAL_THREADS)
    pending: deque[tuple[Item, Future[Result]]] = deque()
    with ThreadPoolExecutor(threads, "hdrtv-measure") as pool:
        for item in items:
            pending.append((item, pool.submit(function, item)))
            if len(pending) > threads:
                yield pending[0][0], pending.popleft()[1].result()
        yield from ((item, future.result()) for item, future in pending)
