"""Settings for a process that is hdrtv's own: the command, or a batch's worker. The library never makes them."""

import ctypes
import gc
import os
import platform
import threading

_LOADING_SECONDS = 3

# glibc's numbers for `mallopt`.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8


def _collect_garbage_later() -> None:
    """Spare a short job the search of Numba's many lasting objects, which would take a fifth of its time."""

    def resume() -> None:
        gc.freeze()
        gc.enable()

    gc.disable()
    timer = threading.Timer(_LOADING_SECONDS, resume)
    timer.daemon = True
    timer.start()


def tune_process() -> None:
    _collect_garbage_later()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # NumPy's idle threads would spin on the decoder's cores.
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        # Frames are made in one thread and freed in another. By default each thread would hoard its own memory, and
        # the system would clear new pages for every frame.
        for setting, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 32 << 20), (_TRIM_THRESHOLD, 128 << 20)):
            ctypes.CDLL(None).mallopt(setting, value)
