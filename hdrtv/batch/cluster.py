"""Workers on a Dask cluster, which sees the same storage under the same paths."""

import ipaddress
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict
from urllib.parse import urlsplit

from hdrtv.batch.coordinator import TaskFuture
from hdrtv.batch.tasks import worker_mismatch
from hdrtv.conversion.plan import software
from hdrtv.engines.availability import require
from hdrtv.errors import EngineError, InputError, SettingError
from hdrtv.options import ModelFiles

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
GPU = "GPU"

Tls = tuple[Path | None, Path | None, Path | None]  # The authority's certificate, ours, and our key.


class _WorkerInfo(TypedDict):
    """The keys that we read from the scheduler's description of a worker."""

    nthreads: int
    resources: dict[str, float]


class ClusterPool:
    """A connection to a Dask scheduler, which places the tasks and reruns a dead worker's. It opens no port."""

    def __init__(self, address: str, tls: Tls, threads: int | None, models: dict[ModelFiles, str]) -> None:
        self._address = check_address(address, tls)
        self.threads = threads
        self.software = software()
        require("--scheduler", "farm", "distributed")
        from distributed import Client, Security

        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Dask's errors arrive as exceptions.
        files = dict(zip(("tls_ca_file", "tls_client_cert", "tls_client_key"), map(_readable, tls), strict=True))
        try:
            security = Security(require_encryption=True, **files) if any(tls) else None
            self._client = Client(self._address, timeout=CONNECT_SECONDS, security=security, set_as_default=False)
        except Exception as error:  # Dask's and the TLS library's errors have no narrower base.
            raise EngineError(f"cannot reach the scheduler at {address}: {error.__cause__ or error}") from error
        try:
            self._check_workers(models)
        except BaseException:
            self.close()
            raise

    def _check_workers(self, models: dict[ModelFiles, str]) -> None:
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise EngineError(f"the scheduler at {self._address} had no workers for {WORKER_SECONDS} s") from error
        for worker, problem in self._client.run(worker_mismatch, self.software, models, on_error="return").items():
            if isinstance(problem, BaseException):
                problem = f"lacks this version of hdrtv ({problem})"
            if problem:
                raise EngineError(f"the worker at {worker} {problem}; all must have the same")

    def _workers(self) -> list[_WorkerInfo]:
        if self._client.status != "running":
            raise EngineError(f"lost the scheduler at {self._address}")
        return list(self._client.scheduler_info(n_workers=-1)["workers"].values())

    def capacity(self) -> int:
        """Allow a few more tasks than can run at once, so that no worker waits for us."""
        return 1 + 5 * sum(worker["nthreads"] for worker in self._workers()) // 4

    def submit(self, function: Callable[..., object], arguments: tuple[object, ...], needs_gpu: bool) -> TaskFuture:
        has_gpus = needs_gpu and any(worker["resources"].get(GPU) for worker in self._workers())
        # _Call hides the arguments from Dask, which would take them apart to look for other tasks.
        return self._client.submit(_Call(function, arguments), pure=False, resources={GPU: 1} if has_gpus else None)

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=5)


class _Call:
    def __init__(self, function: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self.__name__ = f"hdrtv-{function.__name__}"
        self._function = function
        self._arguments = arguments

    def __call__(self) -> object:
        return self._function(*self._arguments)


def check_address(address: str, tls: Tls) -> str:
    """Refuse a remote scheduler without TLS. Dask has no authentication, so whoever reaches it can run code."""
    full = address if "://" in address else f"{'tls' if any(tls) else 'tcp'}://{address}"
    try:
        parts = urlsplit(full)
        if parts.scheme not in ("tcp", "tls") or not (parts.hostname and parts.port):
            raise ValueError(address)
    except ValueError as error:
        raise SettingError(f"--scheduler takes tcp://HOST:PORT or tls://HOST:PORT, not {address}") from error
    if (parts.scheme == "tls" or any(tls)) and not (parts.scheme == "tls" and all(tls)):
        raise SettingError("TLS needs a tls:// address, and all of --tls-ca, --tls-cert and --tls-key")
    if parts.scheme == "tcp" and not _is_loopback(parts.hostname):
        raise SettingError(f"--scheduler {address} is beyond this machine, so it needs TLS; see docs/batch.md")
    return full


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _readable(path: Path | None) -> str | None:
    if path and not path.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    return str(path) if path else None
