"""A tile of 8 to 64 doubles as one value, for the innermost loops of the kernel.

Loops this short spend most of their time on being loops, so the kernel says what it means
instead: ``load(table, a, lanes) * load(table, b, lanes)``. LLVM keeps such a value in whatever
vector registers the processor has. ``lanes`` is a tuple whose length, which numba knows when it
compiles, gives the width in eights.
"""

import operator
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from polybayes.arrays import Floats
from polybayes.compiled import kernel

type Lanes = tuple[int, ...]


def lanes_for(n_classes: int) -> Lanes:
    """The narrowest tile that holds the classes, or else the widest."""
    return (0,) * (1 if n_classes <= 8 else 4 if n_classes <= 32 else 8)


@kernel
def new_table(rows: int, lanes: Lanes) -> Floats:
    """Zeros, a tile per row, starting at a cache line."""
    width = 8 * len(lanes)
    buffer = np.zeros(rows * width + 8)
    start = -(np.intp(buffer.ctypes.data) // 8) % 8
    return buffer[start : start + rows * width].reshape(rows, width)


class _Tile(types.Type):
    def __init__(self, eights: int) -> None:
        self.vector = ir.VectorType(ir.DoubleType(), 8 * eights)
        self.eights = eights
        super().__init__(name=f"Tile{8 * eights}")

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return _Tile, (self.eights,)


@register_model(_Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: _Tile) -> None:
        super().__init__(manager, tile, tile.vector)


@intrinsic
def load(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    """``table[row]``"""
    tile = _Tile(len(lanes))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, table, args, tile), align=8)

    return tile(table, types.intp, lanes), emit


@intrinsic
def store(_: Any, table: Any, row: Any, tile: Any) -> Any:
    """``table[row] = tile``"""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, table, args, tile), align=8)

    return types.none(table, types.intp, tile), emit


@intrinsic
def full(_: Any, number: Any, lanes: Any) -> Any:
    """``np.full(width, number)``"""
    tile = _Tile(len(lanes))
    return tile(types.float64, lanes), lambda _, b, __, args: _repeat(b, args[0], 8 * tile.eights)


@intrinsic
def total(_: Any, tile: Any) -> Any:
    """``tile.sum()``"""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        sums = reduce(builder.fadd, _eights(builder, args[0]))
        return builder.extract_element(_cumsum(builder, sums), ir.IntType(32)(7))

    return types.float64(tile), emit


@intrinsic
def choose(_: Any, tile: Any, uniform: Any) -> Any:
    """A position, with probability proportional to its value, by inverting a running sum.

    The sum runs down the columns of the tile seen as rows of eight, which needs no branch.
    """

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        running = list(accumulate(_eights(builder, args[0]), builder.fadd))
        after = _cumsum(builder, running[-1])
        before = _shuffle(builder, after, [8, *range(7)])
        target = builder.fmul(_shuffle(builder, after, [7] * 8), _repeat(builder, args[1], 8))
        passed = ir.IntType(64)(0)
        for sums in running:
            below = builder.fcmp_ordered("<=", builder.fadd(before, sums), target)
            bits = builder.zext(builder.bitcast(below, ir.IntType(8)), passed.type)
            passed = builder.add(passed, builder.ctpop(bits))
        height = passed.type(tile.eights)
        row, column = builder.urem(passed, height), builder.udiv(passed, height)
        return builder.add(builder.mul(row, passed.type(8)), column)

    return types.int64(tile, types.float64), emit


def _address(context: Any, builder: Any, table: Any, args: Any, tile: _Tile) -> Any:
    data = context.make_array(table)(context, builder, args[0]).data
    first = builder.gep(data, [builder.mul(args[1], args[1].type(8 * tile.eights))])
    return builder.bitcast(first, tile.vector.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    """Positions past the end of the vector give zero."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), mask)


def _repeat(builder: Any, number: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(ir.DoubleType(), 8), None)
    return _shuffle(builder, builder.insert_element(empty, number, ir.IntType(32)(0)), [0] * width)


def _eights(builder: Any, vector: Any) -> list[Any]:
    starts = range(0, vector.type.count, 8)
    return [_shuffle(builder, vector, list(range(start, start + 8))) for start in starts]


def _cumsum(builder: Any, eight: Any) -> Any:
    for lag in (1, 2, 4):
        eight = builder.fadd(eight, _shuffle(builder, eight, [8] * lag + list(range(8 - lag))))
    return eight


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return left(left, right), lambda _, builder, __, args: getattr(builder, instruction)(*args)

    @overload(symbol, strict=False)
    def on_tiles(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(left, _Tile) else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
