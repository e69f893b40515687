"""How the CPU kernels are compiled, and the two steps that Numba cannot express by itself.

Numba's cache watches only the file that a kernel is in. After changing what a kernel imports, delete `__pycache__`.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

# Before its first kernel, Numba would load all of SciPy's linear algebra just to see whether it is there. That takes
# a fifth of a short job. Only compiled np.convolve and np.correlate use the answer, and they work without it.
if (_BLAS := "scipy.linalg.cython_blas") not in sys.modules:
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        import_module("numba.np.arraymath")
    except ImportError:  # Another version has it elsewhere.
        pass
    finally:
        del sys.modules[_BLAS]

_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}

step = numba.njit(**_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=True)
# For steps that make no new array. Counting the references to each slice would take a good part of their time.
lean_step = numba.njit(**_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


def kernel(function: Callable[..., Any]) -> Any:
    """An entry point from Python. It releases the GIL, and its machine code is kept on disk."""
    try:
        return numba.njit(**_OPTIONS, cache=True)(function)
    except RuntimeError:  # Neither the installation nor the home folder can be written to.
        return numba.njit(**_OPTIONS)(function)


@intrinsic
def pointer_to(typing_context: Any, address: Any, like: Any) -> Any:
    """The integer `address` as a pointer to the element type of the array `like`."""
    pointer = numba.types.CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, like), generate


LANES = 16


@intrinsic
def blend_nodes(typing_context: Any, nodes: Any, corners: Any, weights: Any, stride: Any, at: Any, out: Any) -> Any:
    """Blend four nodes of four floats for each of the LANES pixels from `at` on, into the three planes of `out`.

    `corners` has each node's offset into `nodes`. It and `weights` hold four planes; all planes are `stride` apart.
    Numba vectorises across loop iterations only. Here that would need gathers, which cost several times as much.
    """
    node_type, vector_type = ir.VectorType(ir.FloatType(), 4), ir.VectorType(ir.FloatType(), LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(argument: int, index: Any, kind: Any) -> Any:
            data = context.make_array(signature.args[argument])(context, builder, arguments[argument]).data
            return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())

        def place(plane: int, pixel: int = 0) -> Any:
            stride, at = arguments[3:5]
            return builder.add(builder.add(at, builder.mul(stride, stride.type(plane))), at.type(pixel))

        def shuffled(first: Any, second: Any, lanes: Any) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))

        def joined(parts: list[Any]) -> Any:
            halves = parts if len(parts) == 2 else (joined(parts[:2]), joined(parts[2:]))
            return shuffled(halves[0], halves[1], range(2 * halves[0].type.count))

        def node(corner: int, pixel: int) -> Any:
            offset = builder.zext(builder.load(address(1, place(corner, pixel), ir.IntType(32))), ir.IntType(64))
            return builder.load(address(0, offset, node_type), align=4)

        shares = [builder.load(address(2, place(corner), vector_type), align=4) for corner in range(4)]
        quartets = []  # Each holds four pixels, channel by channel.
        for first in range(0, LANES, 4):
            total = None
            for corner, share in enumerate(shares):
                spread = shuffled(share, share, [first + lane // 4 for lane in range(LANES)])
                term = builder.fmul(
                    joined([node(corner, first + each) for each in range(4)]), spread, flags=["contract"]
                )
                total = term if total is None else builder.fadd(total, term, flags=["contract"])
            quartets.append(total)
        pixels = joined(quartets)
        for channel in range(3):
            plane = shuffled(pixels, pixels, range(channel, 4 * LANES, 4))
            builder.store(plane, address(5, place(channel), vector_type), align=4)
        return context.get_dummy_value()

    return numba.types.none(nodes, corners, weights, numba.intp, numba.intp, out), generate
