"""Telling quickly whether files have changed, without reading them."""

import ctypes
import hashlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from hdrtv.errors import InputError


def stamp(paths: Iterable[Path], with_status: bool = True) -> str:
    """A hash of the files' sizes and dates. `with_status` also catches edits that keep both, but varies by machine."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = path.stat()
            changed = _status_time(path, status) if with_status else 0
            digest.update(b"%d %d %d," % (status.st_size, status.st_mtime_ns, changed))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
    return digest.hexdigest()[:24]


def _status_time(path: Path, status: os.stat_result) -> int:
    """When anything about the file last changed. On Windows, `st_ctime` is instead when it was created."""
    if sys.platform == "win32":
        import msvcrt

        basic_info = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO, whose fourth member is ChangeTime.
        with path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, basic_info, ctypes.sizeof(basic_info))
        return basic_info[3]
    return status.st_ctime_ns
