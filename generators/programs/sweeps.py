"""Loops over whole arrays, as numeric kernels have them: reductions, maps, stencils, scans and products."""

from __future__ import annotations

from ...oracles.dtypes import DType
from ...oracles.tree import Assign, AugAssign, Binary, Block, Builtin, Expr, If, Literal, Name, Stmt
from ..features import vocabulary as feat
from .constants import literal
from .delivery import close_block, new_output
from .expressions import (
    condition,
    convertible,
    expression,
    new_array_input,
    new_dim,
    some_array,
    subscript,
)
from .loops import affordable, sweep
from .operations import operators
from .scope import Array, Dim, Scope
from .statements import combined, declare, inner_block


def current_element(scope: Scope, array: Array, shift: int = 0) -> Expr:
    """The element that the innermost loops have come to, or its neighbour along the last axis."""
    indices: list[Expr] = [Name(counter.name) for counter in scope.loops[-len(array.dims) :] if counter]
    if shift:
        indices[-1] = Binary("+" if shift > 0 else "-", indices[-1], Literal(abs(shift)))
    scope.spend()
    return subscript(scope, array.node, indices)


def _array_to_sweep(scope: Scope, array: Array | None = None) -> Array | None:
    array = array or some_array(scope)
    return array if array and affordable(scope, array.dims) else None


def term_with(scope: Scope, first: Expr, dtype: DType) -> Expr:
    """Returns `first`, or more often an operator applied to it and a new expression."""
    if not scope.choices.chance(0.7):
        return first
    scope.spend()
    return Binary(scope.choices.pick(operators(scope, dtype)[:4]), first, expression(scope, dtype, 1))


def simple_body(scope: Scope, *first: Stmt) -> Block:
    """A loop body that is often just `first`, since only a simple loop is vectorized or unrolled."""
    return inner_block(scope, first, filled=False) if scope.choices.chance(0.35) else (*first, *close_block(scope))


def reduction(scope: Scope, array: Array | None = None) -> list[Stmt] | None:
    choices, array = scope.choices, _array_to_sweep(scope, array)
    if array is None:
        return None
    dtype = array.dtype
    first = expression(scope, dtype, 0) if choices.chance(0.4) else literal(choices.below(2), dtype)
    total, start = declare(scope, dtype, first)
    total.always_output = True

    def body(inner: Scope) -> Block:
        term, name = term_with(inner, current_element(inner, array), dtype), choices.pick(("min", "max"))
        if dtype.is_complex or not choices.chance(0.25) or not scope.allows(feat.op(name, dtype)):
            step = combined(inner, total.node, dtype, term)
        else:
            step = Assign((total.node,), Builtin(name, tuple(choices.sample((total.node, term), 2))))
        return simple_body(inner, If(condition(inner, 1), (step,)) if choices.chance(0.2) else step)

    return [start, sweep(scope, array.dims, body)]


def _result_array(scope: Scope, dtype: DType, dims: tuple[Dim, ...]) -> Array | None:
    """A new output, or else an array that is there already and may be the very one being read."""
    new = None if scope.loops or scope.choices.chance(0.2) else new_output(scope, dtype, dims)
    old = [array for array in scope.arrays() if array.writable and array.dims == dims]
    return new or (scope.choices.pick(old) if old else None)


def elementwise(scope: Scope) -> list[Stmt] | None:
    """Fills an array, which the rest of the kernel may then read and change."""
    source = _array_to_sweep(scope)
    result = source and _result_array(scope, scope.some_type(), source.dims)
    if not (source and result):
        return None

    def body(inner: Scope) -> Block:
        first, load = declare(inner, source.dtype, current_element(inner, source))
        value = convertible(inner, result.dtype, scope.policy.depth)
        if first.unread and first.dtype is result.dtype:
            value = term_with(inner, inner.read(first), first.dtype)
        return (load, Assign((current_element(inner, result),), value), *close_block(inner))

    loop = sweep(scope, source.dims, body)
    if result not in scope.arrays():
        scope.own_arrays.append(result)
    return [loop]


def stencil(scope: Scope) -> list[Stmt] | None:
    """A loop that computes each element from its neighbours. Done in place, that is a scan."""
    choices, source = scope.choices, _array_to_sweep(scope)
    result = source and _result_array(scope, source.dtype, source.dims)
    if not (source and result) or result.dtype is not source.dtype:
        return None
    low, slack = choices.pick(((1, 0), (1, 1), (0, 1), (2, 0), (2, 1)) if len(source.dims) == 1 else ((1, 0), (0, 1)))

    def body(inner: Scope) -> Block:
        value = current_element(inner, source, -low)
        for shift in range(1 - low, slack + 1):
            term = term_with(inner, current_element(inner, source, shift), source.dtype)
            value = Binary(choices.pick(operators(scope, source.dtype)[:2]), value, term)
        return simple_body(inner, Assign((current_element(inner, result),), value))

    return [sweep(scope, source.dims, body, low, slack)]


def matrix_product(scope: Scope) -> list[Stmt] | None:
    dtype = scope.some_type()
    if scope.loops or scope.policy.rank != 2 or not scope.function.takes_new_arrays or dtype.is_bool:
        return None
    rows, shared, columns = (new_dim(scope) for _ in range(3))
    left = new_array_input(scope, dtype, (rows, shared), needed=True)
    right = new_array_input(scope, dtype, (shared, columns), needed=True)
    fits = left and right and affordable(scope, (rows, shared, columns))
    result = new_output(scope, dtype, (rows, columns)) if fits else None
    if not (left and right and result):
        return None

    def cell(outer: Scope) -> Block:
        total, start = declare(outer, dtype, literal(0, dtype))

        def step(inner: Scope) -> Block:
            row, column, position = (Name(counter.name) for counter in inner.loops if counter)
            factors = subscript(inner, left.node, [row, position]), subscript(inner, right.node, [position, column])
            inner.spend(4)
            return (AugAssign(total.node, "+", term_with(inner, Binary("*", *factors), dtype)),)

        return start, sweep(outer, (shared,), step), Assign((current_element(outer, result),), total.node)

    loop = sweep(scope, (rows, columns), cell)
    scope.own_arrays.append(result)
    return [loop]
