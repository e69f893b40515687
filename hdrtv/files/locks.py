"""Locks between processes, where the storage has them."""

import errno
from pathlib import Path

from filelock import BaseFileLock, FileLock

_NO_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP}


def take_lock(path: Path, wait: bool) -> BaseFileLock | None:
    """Lock a file until the lock is released or the process ends. Raises TimeoutError if it is taken and not `wait`.

    Gives None on storage with no locks, as some NFS and SMB mounts are. A marker file cannot stand in there: one left
    by a crash would shut out other hosts for ever.
    """
    lock = FileLock(path, blocking=wait, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno in _NO_LOCKS:
            return None
        raise
    return lock
