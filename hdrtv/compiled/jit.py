"""How the CPU kernels are compiled and cached, and the two steps that Numba cannot express by itself."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.core.types.containers import BaseTuple
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

# Numba tells closures of one name apart by this counter, which starts at 1 in every process. Kernels that different
# processes had stored would then share symbols, and call each other's steps.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))

_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# An intrinsic's signature, and the function that emits its LLVM code.
_Intrinsic = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value]]

# For functions that only compiled code calls.
step = numba.njit(**_OPTIONS, no_cpython_wrapper=True, _nrt=True)
# For steps that make no new array. Counting the references to each slice would take a good part of their time.
lean_step = numba.njit(**_OPTIONS, no_cpython_wrapper=True, _nrt=False)


@cache
def _source_stamp() -> tuple[float, ...]:
    """Return the modification times of all the files that a kernel may take steps or constants from."""
    root = Path(__file__).parent.parent
    folders = ("analysis", "color", "compiled", "engines", "models")
    return tuple(path.stat().st_mtime for folder in folders for path in sorted((root / folder).glob("*.py")))


class _LabelledFiles(IndexDataCacheFile):
    """Cache files that each record their key and source stamp, which are checked on loading.

    Processes that compile at the same time can give one file name to two signatures.
    """

    def save(self, key: object, data: object) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: object) -> object:
        stored = super().load(key)
        return stored[2] if stored and stored[:2] == (self._source_stamp, key) else None


class _KernelCache(FunctionCache):
    """A cache of machine code that watches all of a kernel's sources, and loads quickly.

    Numba's own cache watches only the kernel's own file, so it would run stale code after an update. It also loads the
    whole compiler before it looks, which takes a fifth of a short job.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _source_stamp()
        self._cache_file = _LabelledFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: tuple[types.Type, ...], context: BaseContext) -> CompileResult | None:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., object]) -> Dispatcher:
    """Compile a function as an entry point from Python. It releases the GIL, and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the installation nor the home folder can be written to.
        compiled._cache = _KernelCache(function)
    return compiled


@intrinsic
def plane_row(typing_context: Context, plane: BaseTuple, y: types.Integer) -> _Intrinsic:
    """Return row y of a `Plane`. The row holds no reference, as counting those would take much of a kernel's time."""
    row_type = plane[0]

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        row = context.make_array(row_type)(context, builder, builder.extract_value(arguments[0], 0))
        offset = builder.mul(builder.extract_value(arguments[0], 1), arguments[1])
        row.data = cgutils.pointer_add(builder, row.data, offset)
        row.meminfo = row.meminfo.type(None)
        row.parent = row.parent.type(None)
        return row._getvalue()

    return row_type(plane, numba.intp), generate


LANES = 16  # The float32 values in one vector, and in one cache line.


@intrinsic
def blend_nodes(
    typing_context: Context,
    nodes: types.Array,
    corners: types.Array,
    weights: types.Array,
    stride: types.Integer,
    at: types.Integer,
    out: types.Array,
    out_stride: types.Integer,
) -> _Intrinsic:
    """Blend four nodes of four floats for each of the LANES pixels from `at` on, into the three planes of `out`.

    `corners` has each node's offset into `nodes`. It and `weights` hold four planes, which are `stride` apart.
    Numba vectorises across loop iterations only. Here that would need gathers, which cost several times as much.
    """
    node_type = ir.VectorType(ir.FloatType(), 4)
    vector_type = ir.VectorType(ir.FloatType(), LANES)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        def address(argument: int, index: ir.Value, kind: ir.Type) -> ir.Value:
            data = context.make_array(signature.args[argument])(context, builder, arguments[argument]).data
            return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())

        def place(plane: int, pixel: int = 0, stride: ir.Value = arguments[3]) -> ir.Value:
            at = arguments[4]
            return builder.add(builder.add(at, builder.mul(stride, stride.type(plane))), at.type(pixel))

        def shuffled(first: ir.Value, second: ir.Value, lanes: Sequence[int]) -> ir.Value:
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))

        def joined(parts: list[ir.Value]) -> ir.Value:
            halves = parts if len(parts) == 2 else (joined(parts[:2]), joined(parts[2:]))
            return shuffled(halves[0], halves[1], range(2 * halves[0].type.count))

        def node(corner: int, pixel: int) -> ir.Value:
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
            builder.store(plane, address(5, place(channel, 0, arguments[6]), vector_type), align=4)
        return context.get_dummy_value()

    return types.none(nodes, corners, weights, numba.intp, numba.intp, out, numba.intp), generate
