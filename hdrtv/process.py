"""Settings for a process that is hdrtv's own: the command, or a batch's worker. The library never makes them."""

import ctypes
import gc
import os
import platform

# glibc's numbers for `mallopt`.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8


def collect_garbage_seldom() -> None:
    """Spare a short job the search of Numba's many lasting objects, which takes a fifth of its time.

    This is not for a batch's worker, where what each finished file leaves behind would pile up.
    """
    gc.set_threshold(1_000_000)


def tune_process() -> None:
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # NumPy's idle threads would spin on the decoder's cores.
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        # Frames are made in one thread and freed in another. By default each thread would hoard its own memory, and
        # the system would clear new pages for every frame.
        for setting, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 32 << 20), (_TRIM_THRESHOLD, 128 << 20)):
            ctypes.CDLL(None).mallopt(setting, value)
