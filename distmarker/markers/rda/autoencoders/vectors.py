"""Short vectors of float32 that compiled code keeps in registers. LLVM maps them to any processor's.

Numba vectorises a loop over arrays, but will not keep a tile of sums in registers from one pass to the next.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_INT = ir.IntType(32)
_ALIGNMENT = 4
_primitive: Any = intrinsic
"""Turns a function of types into one that compiled code calls with values, less the first argument."""


class Vector(types.Type):
    """Numba's type for a vector of `lanes` numbers."""

    def __init__(self, lanes: int) -> None:
        self.lanes, self.llvm = lanes, ir.VectorType(ir.FloatType(), lanes)
        super().__init__(f"float32x{lanes}")


register_model(Vector)(lambda manager, vector: models.PrimitiveModel(manager, vector, vector.llvm))


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _spread(builder: Any, number: Any, lanes: int) -> Any:
    """The number in every lane."""
    single = builder.insert_element(ir.VectorType(number.type, lanes)(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, lanes)(None))


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    numbers = ir.VectorType(_INT, lanes)([_INT(lane) for lane in range(lanes)])
    return builder.icmp_signed("<", numbers, _spread(builder, builder.trunc(count, _INT), lanes))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Vector) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, vector.llvm.as_pointer())


def loading(lanes: int) -> Callable[..., Any]:
    """`load(array, start, count)`: `count` numbers from that flat index, and zeros in the other lanes."""
    vector = Vector(lanes)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address = _address(context, builder, signature.args[0], given[0], given[1], vector)
        mask, zeros = _first_lanes(builder, given[2], lanes), vector.llvm(None)
        name = f"llvm.masked.load.v{lanes}f32"
        return _call(builder, name, vector.llvm, address, _INT(_ALIGNMENT), mask, zeros)

    return _primitive(lambda _, array, start, count: (vector(array, types.intp, types.intp), generate))


@_primitive
def store(_: Any, array: Any, start: Any, count: Any, vector: Any) -> Any:
    """Write the first `count` lanes at that flat index."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        address = _address(context, builder, array, given[0], given[1], vector)
        mask, name = _first_lanes(builder, given[2], vector.lanes), f"llvm.masked.store.v{vector.lanes}f32"
        _call(builder, name, ir.VoidType(), given[3], address, _INT(_ALIGNMENT), mask)

    return types.none(array, types.intp, types.intp, vector), generate


@_primitive
def multiply_add(_: Any, number: Any, vector: Any, total: Any) -> Any:
    """number × vector + total."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        spread = _spread(builder, given[0], vector.lanes)
        return _call(builder, f"llvm.fmuladd.v{vector.lanes}f32", vector.llvm, spread, *given[1:])

    return vector(types.float32, vector, vector), generate


@_primitive
def pack(_: Any, numbers: Any) -> Any:
    """A tuple of numbers as a vector."""
    vector = Vector(len(numbers))

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        packed = vector.llvm(ir.Undefined)
        for lane, number in enumerate(cgutils.unpack_tuple(builder, given[0])):
            packed = builder.insert_element(packed, number, _INT(lane))
        return packed

    return vector(numbers), generate
