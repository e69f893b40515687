"""The processes of one training run: one, or those that torchrun started."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from hdrtv.errors import EngineError, SettingError

_WAIT_LIMIT = timedelta(hours=2)  # The others wait while one process makes its crops.


@dataclass(frozen=True)
class Workers:
    """The processes of a training run, as one of them sees it: its own device and rank, and their number."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the first process, which scores and saves."""
        return self.rank == 0

    def any(self, flag: bool) -> bool:
        """Wait for all the processes, and tell whether any of them gave True."""
        if self.size == 1:
            return flag
        votes = torch.tensor(float(flag), device=self.device)
        distributed.all_reduce(votes)
        return bool(votes)


@contextmanager
def joined(device_name: str | None) -> Iterator[Workers]:
    """Join this process to the run's workers. With no device named, each takes a GPU of its own, if there are any."""
    size = int(os.environ.get("WORLD_SIZE", "1"))
    device = _device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if size > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_WAIT_LIMIT)
    try:
        yield Workers(device, int(os.environ.get("RANK", "0")) if size > 1 else 0, size)
    except torch.OutOfMemoryError as error:
        raise EngineError(f"{device} ran out of memory; lower the recipe's batch_size or crop_size") from error
    finally:
        if size > 1:
            distributed.destroy_process_group()


def _device(name: str | None) -> torch.device:
    if name == "cpu" or (name is None and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (found := re.fullmatch(r"cuda(?::([0-9]{1,3}))?", name or "cuda")):
        raise SettingError(f"--device must be cpu, cuda or cuda:N, not {name}")
    index = int(found[1] or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise EngineError(f"cannot train on cuda:{index}: PyTorch sees {torch.cuda.device_count()} GPUs")
    return torch.device("cuda", index)
