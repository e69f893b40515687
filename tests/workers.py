"""A batch's pool of workers, for tests whose subject is not the processes."""

import pickle
from concurrent.futures import ThreadPoolExecutor


class PoolInThisProcess:
    """One worker that sees this process's stand-ins. Tasks and results are pickled, as between real workers."""

    threads, software = None, None

    def __init__(self, *arguments):
        self._executor = ThreadPoolExecutor(1)
        self.close = self._executor.shutdown

    def capacity(self):
        return 1

    def submit(self, function, arguments, needs_gpu):
        def copied(value):
            return pickle.loads(pickle.dumps(value))

        return self._executor.submit(lambda: copied(function(*copied(arguments))))


def work_in_this_process(monkeypatch):
    monkeypatch.setattr("hdrtv.batch.api.LocalPool", PoolInThisProcess)
