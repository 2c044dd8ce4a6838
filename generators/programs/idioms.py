"""Shapes of code that optimizers look for, and that statements chosen one at a time would seldom make."""

from __future__ import annotations

from functools import partial

from ...oracles import tree as t
from ...oracles.dtypes import BOOL, INT64
from ..features import vocabulary as feat
from .calls import helper_call, procedure_call
from .constants import constant, recorded_literal, some_number
from .delivery import close_block, deliver, store_to_output
from .expressions import (
    condition,
    convertible,
    element,
    expression,
    has_element,
    integer,
    length,
    operation,
    remainder,
    some_array,
    variable,
)
from .loops import affordable, counting, some_dim, sweep
from .operations import COSTLY_ON_FLOATS, binary, cancelling_terms, costly_function, identity, round_trip, unary_chain
from .scope import Array, Scope
from .statements import array_value, combined, declare, inner_block, local_dim, new_local_array, observe, store, update
from .sweeps import current_element, simple_body, term_with


def peepholes(scope: Scope) -> list[t.Stmt] | None:
    """A few expressions that look as if they could be simplified, each straight from the parameters to an output."""
    choices, dtype = scope.choices, max(scope.some_type(), scope.some_type(), key=lambda dtype: dtype.level)
    if dtype.level not in (1, 2):
        return None
    made = []
    for _ in range(choices.between(1, 4)):
        form = choices.pick((identity, identity, identity, cancelling_terms, unary_chain, round_trip))
        scope.spend()
        if value := form(scope.of_parameters(), dtype, 0):
            made.append(observe(scope, value, dtype))
    return made


def integer_test(scope: Scope) -> list[t.Stmt] | None:
    """Whether an integer is a multiple of a constant, or is one of a few. Neither needs to be done as it is written."""
    choices, dtype = scope.choices, scope.some_type()
    if not (dtype.is_integer and scope.allows(feat.binary("%", dtype)) and scope.allows(feat.binary("==", dtype))):
        return None
    value = variable(scope.of_parameters(), dtype)
    scope.spend(3)

    def equals(left: t.Expr, number: int) -> t.Expr:
        return t.Compare(("==",), (left, recorded_literal(scope, number, dtype)))

    if choices.chance(0.5):
        divisor = recorded_literal(scope, choices.pick((3, 5, 6, 10, 12, 100)), dtype)
        return [observe(scope, equals(t.Binary("%", value, divisor), 0), BOOL)]
    members = choices.sample(range(choices.pick((8, 64, 70))), choices.between(3, 4))
    return [observe(scope, t.Logical("or", tuple(equals(value, each) for each in members)), BOOL)]


def library_call(scope: Scope) -> list[t.Stmt] | None:
    """A math function or a costly operator, straight from the parameters to an output."""
    floats = [dtype for dtype in scope.policy.types if dtype.is_float]
    if not (floats and scope.program.costly_left):
        return None
    dtype = scope.choices.pick(floats)
    form = partial(binary, scope.choices.pick(COSTLY_ON_FLOATS)) if scope.choices.chance(0.25) else costly_function
    value = form(scope.of_parameters(), dtype, scope.choices.below(2))
    return [observe(scope, value, dtype)] if value else None


def search(scope: Scope) -> list[t.Stmt] | None:
    """A loop that is left at the first match, with its variable read afterwards."""
    dim = some_dim(scope)
    if dim is None:
        return None
    size = length(scope, dim)
    name, inner = counting(scope, dim)
    body = simple_body(inner, t.If(condition(inner), (t.Break(),)))
    orelse = (t.Assign((t.Name(name),), t.Unary("-", size)),) if scope.allows(feat.Flow.LOOP_ELSE) else ()
    loop = t.ForRange(name, (size,), body, orelse if scope.choices.chance(0.5) else ())
    return [t.Assign((t.Name(name),), t.Literal(-1)), loop, declare(scope, INT64, t.Name(name), always_output=True)[1]]


def _clobber(scope: Scope) -> list[t.Stmt]:
    """Something that may change memory or a variable, on some paths or on all."""
    inner = scope.branch() if scope.choices.chance(0.3) else scope
    made = (procedure_call(inner) if scope.choices.chance(0.25) else None) or store(inner) or update(inner) or []
    return made if inner is scope or not made else [t.If(condition(scope, 1), tuple(made))]


def reload(scope: Scope) -> list[t.Stmt] | None:
    """The same load, before and after a store that may or may not reach it."""
    made: list[t.Stmt] = []
    array = some_array(scope, writable=scope.function.kind != "plain")
    if array is None and scope.allows(feat.Array.LOCAL) and (dim := local_dim(scope)):
        array, first = new_local_array(scope, scope.some_type(), dim)
        made.append(first)
    if array is None:
        return None
    inner = scope if has_element(scope, array) else scope.branch()
    inner.known_lengths |= {dim: max(scope.least(dim), 1) for dim in array.dims}
    place = element(inner, array)
    body = [declare(inner, array.dtype, place)[1]]
    if array.writable and scope.choices.chance(0.4):
        body.append(t.Assign((place,), convertible(inner, array.dtype, 1)))
    body += [*_clobber(inner), declare(inner, array.dtype, place, always_output=True)[1]]
    if inner is scope:
        return made + body
    tests = tuple(t.Compare((">",), (length(scope, dim), t.Literal(0))) for dim in array.dims)
    return [*made, t.If(t.Logical("and", tests) if tests[1:] else tests[0], (*body, *close_block(inner)))]


def recompute(scope: Scope) -> list[t.Stmt]:
    """The same expression twice, with a chance for its operands to change in between."""
    dtype = scope.some_type()
    value = (helper_call(scope, dtype, 1) if scope.choices.chance(0.15) else None) or operation(scope, dtype, 2)
    return [declare(scope, dtype, value)[1], *_clobber(scope), declare(scope, dtype, value, always_output=True)[1]]


def invariant(scope: Scope) -> list[t.Stmt] | None:
    """A loop that uses an expression from outside it. Something in the loop may change that expression's operands."""
    dim, dtype = some_dim(scope), scope.some_type()
    if dim is None or not affordable(scope, (dim,)):
        return None
    value = operation(scope, dtype, 2)

    def body(inner: Scope) -> t.Block:
        changes = _clobber(inner) if scope.choices.chance(0.6) else []
        return simple_body(inner, deliver(inner, term_with(inner, value, dtype), dtype), *changes)

    return [sweep(scope, (dim,), body)]


def guarded_load(scope: Scope) -> list[t.Stmt] | None:
    """An array access at an arbitrary index, guarded by a bounds test."""
    arrays = [array for array in (some_array(scope), *scope.arrays()) if array and len(array.dims) == 1]
    if not arrays:
        return None
    array, size = arrays[0], length(scope, arrays[0].dims[0])
    if scope.choices.chance(0.4) and scope.allows(feat.Array.NEGATIVE_INDEX):
        return _load_on_both_sides_of_zero(scope, array)
    first = integer(scope)
    position = scope.new_scalar(INT64, "j", assignable=False).node
    low = t.Unary("-", size) if scope.choices.chance(0.4) and scope.allows(feat.Array.NEGATIVE_INDEX) else t.Literal(0)
    test: t.Expr = t.Compare(("<=", "<"), (low, position, size))
    if scope.choices.chance(0.5):
        test = t.Logical("and", (t.Compare((">=",), (position, low)), t.Compare(("<",), (position, size))))
    place = t.Index(array.node, (position,))
    scope.spend(4)
    if array.writable and scope.choices.chance(0.4):
        return [t.Assign((position,), first), t.If(test, (combined(scope, place, array.dtype),))]
    value = t.Conditional(test, place, variable(scope, array.dtype))
    return [t.Assign((position,), first), declare(scope, array.dtype, value)[1]]


def _load_on_both_sides_of_zero(scope: Scope, array: Array) -> list[t.Stmt]:
    """A load in both arms of a test of its index against about 0. Only one arm may rely on the index's sign."""
    choices, size, inner = scope.choices, length(scope, array.dims[0]), scope.branch()
    value = t.Binary("-", remainder(inner, integer(inner), t.Binary("+", size, size)), size)
    position = inner.new_scalar(INT64, "j", assignable=False).node
    test = t.Compare(
        (choices.pick(t.COMPARISONS),), tuple(choices.sample((position, t.Literal(choices.between(-1, 1))), 2))
    )
    place = t.Index(array.node, (position,))
    inner.spend(6)
    chosen = t.Conditional(test, *choices.sample((place, term_with(inner, place, array.dtype)), 2))
    body = t.Assign((position,), value), deliver(inner, chosen, array.dtype)
    return [t.If(t.Compare((">",), (size, t.Literal(0))), body)]


def guarded_store(scope: Scope) -> list[t.Stmt] | None:
    """A branch that does nothing but store, which tempts a compiler to do it on both paths."""
    dtype = scope.some_type()
    first = store_to_output(scope, constant(scope, dtype), dtype)
    if not isinstance(first, t.Assign):
        return None
    return [first, t.If(condition(scope, 1), (t.Assign(first.targets, variable(scope, dtype)),))]


def rotation(scope: Scope) -> list[t.Stmt] | None:
    """A loop that rotates values among variables on each iteration, which provokes lost-copy and swap bugs."""
    choices, dim, dtype = scope.choices, some_dim(scope), scope.some_type()
    if dim is None or not affordable(scope, (dim,)):
        return None
    declared = [
        declare(scope, dtype, expression(scope, dtype, 0), always_output=True) for _ in range(choices.between(2, 4))
    ]
    # Handed the other way, each value overwrites one that is still needed.
    names = [item.node for item, _ in declared][:: choices.pick((1, -1))]

    def body(inner: Scope) -> t.Block:
        incoming = names[0] if choices.chance(0.4) else term_with(inner, names[0], dtype)
        if choices.chance(0.6) and scope.allows(feat.Flow.TUPLE_ASSIGNMENT):
            return simple_body(inner, t.Assign((t.TupleOf(tuple(names)),), t.TupleOf((*names[1:], incoming))))
        spare = t.Name(scope.program.names.new("t"))
        moves = zip((spare, *names), (incoming, *names[1:], spare), strict=True)
        return simple_body(inner, *(t.Assign((target,), value) for target, value in moves))

    return [*(start for _, start in declared), sweep(scope, (dim,), body)]


def register_pressure(scope: Scope) -> list[t.Stmt] | None:
    """More live values than there are registers, across a call or round a loop."""
    choices = scope.choices
    if scope.level or scope.function.call_depth or scope.policy.size < 30:
        return None
    count = choices.between(8, 18) if scope.policy.size < 100 else choices.pick((20, 34, 70))
    types = [scope.some_type() for _ in range(2)]
    declared = [declare(scope, dtype, operation(scope, dtype, 1), always_output=True) for dtype in types * (count // 2)]
    made = [start for _, start in declared]
    if choices.chance(0.5) and (call := helper_call(scope, types[0], 0)):
        return [*made, declare(scope, types[0], call)[1]]

    def body(inner: Scope) -> t.Block:
        pairs = zip(declared, declared[2:] + declared[:2], strict=True)
        return tuple(combined(inner, item.node, item.dtype, other.node) for (item, _), (other, _) in pairs)

    dim = some_dim(scope)
    return [*made, sweep(scope, (dim,), body)] if dim and dim.longest < 10 and affordable(scope, (dim,)) else made


def set_in_branches(scope: Scope) -> list[t.Stmt] | None:
    """A local that is first assigned in the arms of an `if`, or by a walrus that a short circuit may skip."""
    if scope.level > 3:
        return None
    dtype, target = scope.some_type(), t.Name(scope.program.names.new("v"))
    test, then, otherwise = condition(scope), scope.branch(), scope.branch()
    if scope.choices.chance(0.3) and scope.allows(feat.Flow.WALRUS):
        test = t.Logical("and", (test, t.Walrus(target.name, operation(scope, dtype, 1))))
        then.adopt(target.name, dtype)
        return [t.If(test, inner_block(then))]
    arms = [
        inner_block(arm, [t.Assign((target,), expression(arm, dtype, 2))], filled=False) for arm in (then, otherwise)
    ]
    scope.adopt(target.name, dtype)
    return [t.If(test, *arms)]


def nested_bounds(scope: Scope) -> list[t.Stmt] | None:
    """A test inside another on the same variable and nearly the same constant, which range analysis may decide."""
    choices, dtype = scope.choices, scope.some_type()
    if dtype.level not in (1, 2) or scope.level > 2:
        return None
    value, bound = variable(scope, dtype), some_number(scope, dtype)

    def test(step: int) -> t.Expr:
        scope.spend()
        return t.Compare(
            (choices.pick(("<", "<=", ">", ">=", "==", "!=")),), (value, recorded_literal(scope, bound + step, dtype))
        )

    def arm() -> t.Block:
        inner = scope.branch()
        chosen = t.Conditional(
            test(choices.pick((0, 0, 1, -1))), term_with(inner, value, dtype), constant(inner, dtype)
        )
        return (deliver(inner, chosen, dtype),)

    return [t.If(test(0), arm(), arm())]


def double_buffer(scope: Scope) -> list[t.Stmt] | None:
    """Two local arrays that are swapped on each iteration, or an array that outlives the iteration that made it."""
    choices, dtype, dim = scope.choices, scope.some_type(), local_dim(scope)
    iterations = some_dim(scope)
    if not (dim and iterations and affordable(scope, (dim, iterations))):
        return None
    (old, first), (new, second) = new_local_array(scope, dtype, dim), new_local_array(scope, dtype, dim)

    def refill(inner: Scope) -> t.Block:
        return (t.Assign((current_element(inner, new),), term_with(inner, element(inner, old), dtype)),)

    def body(inner: Scope) -> t.Block:
        if choices.chance(0.5) and scope.allows(feat.Flow.TUPLE_ASSIGNMENT):
            swap = t.Assign((t.TupleOf((old.node, new.node)),), t.TupleOf((new.node, old.node)))
            return simple_body(inner, sweep(inner, (dim,), refill), swap)
        handover = t.Assign((old.node,), new.node), t.Assign((new.node,), array_value(inner, dtype, dim.longest))
        return simple_body(inner, *handover, combined(inner, element(inner, new), dtype, element(inner, old)))

    return [first, second, sweep(scope, (iterations,), body)]
