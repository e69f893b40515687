"""How the CPU kernels are compiled, and the two steps that Numba cannot express by itself.

Numba's cache watches only the file that a kernel is in. After changing what a kernel imports, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}

step = numba.njit(**_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True)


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


@intrinsic
def blend_nodes(typing_context: Any, nodes: Any, indices: Any, weights: Any, out: Any, at: Any) -> Any:
    """out[at:at + 4] = the sum of weight * nodes[index:index + 4], on float32 arrays, in SIMD registers.

    Numba vectorises across loop iterations only. Here that would need gathers, which cost several times as much.
    """
    vector = ir.VectorType(ir.FloatType(), 4)
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), 4), [0] * 4)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(argument: int, index: Any) -> Any:
            data = context.make_array(signature.args[argument])(context, builder, arguments[argument]).data
            return builder.bitcast(builder.gep(data, [builder.zext(index, ir.IntType(64))]), vector.as_pointer())

        total = None
        for corner in range(len(indices)):
            node = builder.load(address(0, builder.extract_value(arguments[1], corner)), align=4)
            weight = builder.insert_element(
                vector(None), builder.extract_value(arguments[2], corner), ir.IntType(32)(0)
            )
            term = builder.fmul(node, builder.shuffle_vector(weight, weight, lanes), flags=["contract"])
            total = term if total is None else builder.fadd(total, term, flags=["contract"])
        builder.store(total, address(3, arguments[4]), align=4)
        return context.get_dummy_value()

    return numba.types.none(nodes, indices, weights, out, at), generate
