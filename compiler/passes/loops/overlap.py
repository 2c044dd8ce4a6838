"""Run-time tests of whether the memory that a loop stores to is apart from the rest that it touches."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.nodes import Op
from ...ir.operations import OPERATIONS, Effect
from ...ir.types import I64, U64, Operand, const, zero
from .affine import Forms, Polynomial, line_in

_MOST_PAIRS = 16


class Access(NamedTuple):
    address: Polynomial
    size: int
    is_stored: bool


class Extent(NamedTuple):
    low: Operand
    length: Operand  # in bytes


def accesses_of(ops: Iterable[Op], forms: Forms) -> list[Access] | None:
    """One `Access` for each address and size that `ops` touch, or None if any is not plain or has no polynomial."""
    found: dict[object, Access] = {}
    for op in ops:
        if (row := OPERATIONS[op.name]).touches_memory:
            if not row.plain_access or (address := forms.of(op.args[0])) is None:
                return None
            key = frozenset(address.items()), op.attr.size
            is_stored = row.effect is Effect.WRITES or (key in found and found[key].is_stored)
            found[key] = Access(address, op.attr.size, is_stored)
    return list(found.values())


def conflicts(accesses: Sequence[Access]) -> list[tuple[int, int]] | None:
    """The pairs that must be tested, by position. None if they are too many."""
    pairs = [(a, b) for b in range(len(accesses)) for a in range(b) if accesses[a].is_stored or accesses[b].is_stored]
    return pairs if len(pairs) <= _MOST_PAIRS else None


def extent_of(builder: Builder, forms: Forms, access: Access, counts: Mapping[int, Operand]) -> Extent:
    """Emit the range of bytes that `access` covers. `counts` has the trip count of each loop, by its symbol."""
    first, axes = access.address, []
    for symbol, count in counts.items():
        line = line_in(first, symbol)
        assert line
        if line.step:
            first = line.first
            axes.append((forms.emit(builder, line.step), count))
    return extent_along(builder, Extent(forms.emit(builder, first), const(I64, access.size)), axes)


def extent_along(builder: Builder, first: Extent, axes: Iterable[tuple[Operand, Operand]]) -> Extent:
    """Emit the range of bytes that `first` covers when it is repeated along `axes`, each a step and a count."""
    binary, (low, length) = builder.binary, first
    for step, count in axes:
        span = binary("mul", step, binary("sub", count, 1))
        low = builder.offset(low, builder.select(binary("lt", span, 0), span, zero(I64)))
        length = binary("add", length, _magnitude(builder, span))
    return Extent(low, length)


def moves_clear(builder: Builder, forms: Forms, access: Access) -> Operand:
    """Emit a test that the elements of different iterations do not overlap."""
    line = line_in(access.address)
    assert line
    return is_clear(builder, const(I64, access.size), forms.emit(builder, line.step))


def is_clear(builder: Builder, length: Operand, step: Operand) -> Operand:
    """Emit a test that ranges of `length` bytes do not overlap when they are `step` apart."""
    return builder.binary("le", length, _magnitude(builder, step))


def _magnitude(builder: Builder, value: Operand) -> Operand:
    return builder.select(builder.binary("lt", value, 0), builder.binary("sub", zero(I64), value), value)


def are_apart(builder: Builder, a: Extent, b: Extent, unless_same: bool = False) -> Operand:
    """Emit a test that two extents do not overlap or, with `unless_same`, start at the same address."""
    binary, distance = builder.binary, builder.op("distance", a.length.type, a.low, b.low)
    reach = binary("sub", a.length, 1)
    place, width = (builder.op("cast", U64, binary("add", each, reach)) for each in (distance, b.length))
    apart = binary("le", width, place)
    return binary("or", apart, binary("eq", distance, 0)) if unless_same else apart
