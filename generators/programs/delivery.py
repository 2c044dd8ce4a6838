"""Getting every computed value to an output, with as few of its bits lost as may be.

The best way is an output of the value's own type, to itself. Where a function has none to spare, integers go into a
checksum, and an input picks among the floats, because a sum would let one NaN or huge term hide all the others.
"""

from __future__ import annotations

from ...oracles import tree as t
from ...oracles.dtypes import BOOL, INT64, UINT8, UINT64, DType
from ..features import vocabulary as feat
from .constants import literal
from .expressions import convert, element, has_element, length, operation, remainder, subscript
from .scope import Array, Dim, Scalar, Scope

Value = tuple[t.Expr, DType]

_MOST_ALTERNATIVES = 5
_OUTPUTS_IN_RESERVE = 3
_CHECKSUM_GROUP = 100


def new_output(scope: Scope, dtype: DType, dims: tuple[Dim, ...], spare: int = 1) -> Array | None:
    """A new output, if that leaves room for `spare` more."""
    function = scope.function
    if function.output_room <= spare or not all(dim.name for dim in dims) or not scope.allows(feat.store(dtype)):
        return None
    function.output_room -= 1
    return _add_output(scope, dtype, dims)


def _add_output(scope: Scope, dtype: DType, dims: tuple[Dim, ...]) -> Array:
    function = scope.function
    function.outputs.append(Array(scope.program.names.new("out"), dtype, dims, writable=True, row=function.output_row))
    return function.outputs[-1]


def store_to_output(scope: Scope, value: t.Expr, dtype: DType, spare: int = 1) -> t.Stmt | None:
    """A store of the value to a new output with an element for each iteration of the enclosing loops, or None."""
    counters = [counter for counter in scope.loops if counter]
    if len(counters) < len(scope.loops):
        return None
    output = new_output(scope, dtype, tuple(counter.dim for counter in counters), spare)
    if output is None:
        return None
    scope.function.is_observed |= scope.level == 0
    indices: list[t.Expr] = [*output.row, *(t.Name(counter.name) for counter in counters)] or [t.Literal(0)]
    return t.Assign((subscript(scope, t.Name(output.name), indices),), value)


def _checksum_type(scope: Scope) -> DType:
    return INT64 if scope.constraints.may_wrap else UINT64


def _mixed_in(checksum: t.Expr, value: t.Expr, dtype: DType, kept: DType) -> t.Expr:
    return t.Binary("+", t.Binary("*", checksum, literal(31, kept)), convert(value, dtype, kept))


def _checksum(values: list[Value], kept: DType) -> Value:
    """Mixes the values into one checksum, in groups: each adds parentheses, and Python reads at most 200 deep."""
    if len(values) > _CHECKSUM_GROUP:
        runs = [values[at : at + _CHECKSUM_GROUP] for at in range(0, len(values), _CHECKSUM_GROUP)]
        return _checksum([_checksum(run, kept) for run in runs], kept)
    checksum = convert(*values[0], kept)
    for value, dtype in values[1:]:
        checksum = _mixed_in(checksum, value, dtype, kept)
    return checksum, kept


def deliver(scope: Scope, value: t.Expr, dtype: DType) -> t.Stmt:
    """A statement that makes an inner block's value observable: a store to an output, or a checksum update."""
    if stored := store_to_output(scope, value, dtype, spare=2):
        return stored
    checksums, kept = scope.function.checksums, dtype if dtype.level > 1 else _checksum_type(scope)
    if kept not in checksums:
        checksums[kept] = Scalar(scope.program.names.new("sum"), kept)
    scope.spend()
    total = checksums[kept].node
    return (
        t.AugAssign(total, "+", value) if dtype.level > 1 else t.Assign((total,), _mixed_in(total, value, dtype, kept))
    )


def _deliver_array(scope: Scope, array: Array) -> t.Stmt:
    counter = scope.program.names.new("i")
    (dim,) = array.dims
    body = deliver(scope.loop(dim.longest), t.Index(array.node, (t.Name(counter),)), array.dtype)
    return t.ForRange(counter, (length(scope, dim),), (body,))


def close_block(scope: Scope) -> list[t.Stmt]:
    """Statements that send an inner block's variables to an output, if they need one, before the block ends."""
    statements = [deliver(scope, item.node, item.dtype) for item in scope.own_scalars if item.needs_output]
    return statements + [_deliver_array(scope, array) for array in scope.own_arrays if array.needs_output]


def merge(scope: Scope, values: list[Value]) -> Value:
    """One expression that depends on all these values, with its type."""
    whole = [(value, dtype) for value, dtype in values if dtype.level < 2]
    others = [(value, dtype) for value, dtype in values if dtype.level > 1]
    scope.spend(len(values) - 1)
    if len(whole) > 1:
        whole = [_checksum(whole, _checksum_type(scope))]
    if not others:
        return whole[0]

    common = max((dtype for _, dtype in others), key=lambda dtype: (dtype.level, dtype.part.size))
    terms = [convert(value, dtype, common) for value, dtype in others]
    for value, dtype in whole:
        # A float would lose a wide integer's low bits. Every bit affects this remainder.
        small = value if dtype.size < 4 else remainder(scope, convert(value, dtype, INT64), t.Literal(1000003))
        terms.append(convert(small, dtype, common))
    may_pick = scope.function.call_depth == 0 and scope.allows(feat.Flow.CONDITIONAL)
    count = min(len(terms), _MOST_ALTERNATIVES) if may_pick else 1
    for number, term in enumerate(terms[count:]):
        terms[number % count] = t.Binary("+", terms[number % count], term)
    merged = terms[0]
    if count > 1:
        which = remainder(scope, convert(scope.new_input(UINT8).node, UINT8, INT64), t.Literal(count))
        for number in range(1, count):
            merged = t.Conditional(t.Compare(("==",), (which, t.Literal(number))), terms[number], merged)
    return merged, common


def close_function(scope: Scope, extra: tuple[Value, ...] = ()) -> list[t.Stmt]:
    """The last statements of a function, which send `extra` and every value that needs an output to its results."""
    function = scope.function
    statements = [_deliver_array(scope, array) for array in scope.own_arrays if array.needs_output]
    needs_output = [item for item in scope.scalars() if item.needs_output] + [*function.checksums.values()]
    values: list[Value] = [*extra, *((item.node, item.dtype) for item in needs_output)]
    if not values and (function.returns or not function.is_observed):
        dtype = function.returns or scope.some_type()
        values.append((operation(scope, dtype, min(scope.policy.depth, scope.policy.size)), dtype))

    if function.stores_results and function.call_depth == 0:
        function.output_room += _OUTPUTS_IN_RESERVE
    # The last output, or the return value, is kept for whatever does not fit.
    returns = function.returns is not None or (not function.stores_results and function.call_depth == 0)
    while len(values) > 1 and (stored := store_to_output(scope, *values[-1], spare=0 if returns else 1)):
        statements.append(stored)
        values.pop()
    return statements + (_store_result(scope, *merge(scope, values)) if values else [])


def _store_result(scope: Scope, value: t.Expr, dtype: DType) -> list[t.Stmt]:
    function = scope.function
    if function.returns is None and function.call_depth > 0 and function.kind == "plain":
        array = next(array for array in function.arrays if array.writable and has_element(scope, array))
        return [t.Assign((element(scope, array),), _as_result(value, dtype, array.dtype))]
    if function.stores_results:
        output = _add_output(scope, dtype, ())
        return [t.Assign((t.Index(t.Name(output.name), output.row or (t.Literal(0),)),), value)]
    function.returns = function.returns or dtype
    return [t.Return(_as_result(value, dtype, function.returns))]


def _as_result(value: t.Expr, source: DType, target: DType) -> t.Expr:
    if source.level <= target.level:
        return value
    if target is BOOL and not source.is_complex:
        return t.Compare((">",), (value, literal(3, source)))
    return convert(value, source, target)


def checksum_starts(scope: Scope) -> list[t.Stmt]:
    """Statements that initialize the checksums. A float sum starts at -0.0, which keeps the sign of a zero."""
    starts = scope.function.checksums.values()
    return [t.Assign((item.node,), literal(-0.0 if item.dtype.level > 1 else 1, item.dtype)) for item in starts]
