import subprocess
import sys

KERNELS = """
import numpy as np
from hdrtv.analysis.windows import highest_nearby, lowest_nearby
from hdrtv.compiled.jit import kernel

PLANE = np.arange(9, dtype=np.float32).reshape(3, 3)

@kernel
def highest(plane):
    return highest_nearby(plane)[1, 1]

@kernel
def lowest(plane):
    return lowest_nearby(plane)[1, 1]

@kernel
def last(codes):
    return codes[-1]
"""


def printed(folder, values):
    """In a new process, which finds the kernels that earlier ones stored."""
    if not (folder / "kernels.py").exists():
        (folder / "kernels.py").write_text(KERNELS)
    code = f"from kernels import *; print({values})"
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip()


def test_kernels_that_different_processes_compiled_keep_their_own_steps(tmp_path):
    assert printed(tmp_path, "highest(PLANE)") == "8.0"
    assert printed(tmp_path, "lowest(PLANE)") == "0.0"
    assert printed(tmp_path, "highest(PLANE), lowest(PLANE)") == "8.0 0.0"


def test_a_stored_kernel_is_not_run_for_another_signature(tmp_path):
    both = "last(np.uint8([1, 2])), last(np.uint16([1, 300]))"
    assert printed(tmp_path, both) == "2 300"
    first, second = sorted(tmp_path.rglob("*.nbc"))
    second.write_bytes(first.read_bytes())  # As two processes that compile at once can leave it.
    assert printed(tmp_path, both) == "2 300"
