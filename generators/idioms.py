"""Shapes of code that optimizers look for, and that statements chosen one at a time would seldom make."""

from __future__ import annotations

from ..oracles.dtypes import INT64, DType
from ..oracles.tree import (
    Assign,
    AugAssign,
    Binary,
    Block,
    Break,
    Builtin,
    Compare,
    Conditional,
    Expr,
    ForRange,
    If,
    Index,
    Literal,
    Logical,
    Name,
    Stmt,
    TupleOf,
    Unary,
    Walrus,
)
from .calls import helper_call, procedure_call
from .constants import constant, literal, noted, some_number
from .delivery import close_block, deliver, new_output
from .expressions import (
    condition,
    convertible,
    element,
    expression,
    integer,
    length,
    new_array_input,
    new_dim,
    operation,
    reachable,
    some_array,
    subscript,
    variable,
)
from .loops import affordable, counting, some_dim, sweep
from .operations import operators
from .scope import Array, Dim, Scope
from .statements import array_value, combined, declare, inner_block, local_dim, new_local_array, store, update


def _here(scope: Scope, array: Array, shift: int = 0) -> Expr:
    """The element that the innermost loops have come to, or its neighbour along the last axis."""
    indices: list[Expr] = [Name(counter.name) for counter in scope.loops[-len(array.dims) :] if counter]
    if shift:
        indices[-1] = Binary("+" if shift > 0 else "-", indices[-1], Literal(abs(shift)))
    scope.spend()
    return subscript(scope, array.node, indices)


def _sweepable(scope: Scope) -> Array | None:
    array = some_array(scope)
    return array if array and affordable(scope, array.dims) else None


def _term(scope: Scope, first: Expr, dtype: DType) -> Expr:
    """`first`, perhaps combined with something else."""
    if not scope.choices.chance(0.7):
        return first
    scope.spend()
    return Binary(scope.choices.pick(operators(scope, dtype)[:4]), first, expression(scope, dtype, 1))


def _rest(scope: Scope, *first: Stmt) -> Block:
    """A loop body that is often nothing more, since only a simple loop is vectorized or unrolled."""
    return inner_block(scope, first, filled=False) if scope.choices.chance(0.35) else (*first, *close_block(scope))


def reduction(scope: Scope) -> list[Stmt] | None:
    choices, array = scope.choices, _sweepable(scope)
    if array is None:
        return None
    dtype = array.dtype
    total, start = declare(scope, dtype, expression(scope, dtype, 0) if choices.chance(0.4) else literal(1, dtype))
    total.pinned = True

    def body(inner: Scope) -> Block:
        term, name = _term(inner, _here(inner, array), dtype), choices.pick(("min", "max"))
        if dtype.is_complex or not choices.chance(0.25) or not scope.allows(f"op:{name}:{dtype}"):
            step = combined(inner, total.node, dtype, term)
        else:
            step = Assign((total.node,), Builtin(name, tuple(choices.sample((total.node, term), 2))))
        return _rest(inner, If(condition(inner, 1), (step,)) if choices.chance(0.2) else step)

    return [start, sweep(scope, array.dims, body)]


def _result_array(scope: Scope, dtype: DType, dims: tuple[Dim, ...]) -> Array | None:
    """A new output, or else an array that is there already and may be the very one being read."""
    new = None if scope.loops or scope.choices.chance(0.2) else new_output(scope, dtype, dims)
    old = [array for array in scope.arrays() if array.writable and array.dims == dims]
    return new or (scope.choices.pick(old) if old else None)


def elementwise(scope: Scope) -> list[Stmt] | None:
    """Fills an array, which the rest of the kernel may then read and change."""
    source = _sweepable(scope)
    result = source and _result_array(scope, scope.some_type(), source.dims)
    if not (source and result):
        return None

    def body(inner: Scope) -> Block:
        first, load = declare(inner, source.dtype, _here(inner, source))
        value = convertible(inner, result.dtype, scope.policy.depth)
        if first.unread and first.dtype is result.dtype:
            value = _term(inner, inner.read(first), first.dtype)
        return (load, Assign((_here(inner, result),), value), *close_block(inner))

    loop = sweep(scope, source.dims, body)
    if result not in scope.arrays():
        scope.own_arrays.append(result)
    return [loop]


def stencil(scope: Scope) -> list[Stmt] | None:
    """Each element from its neighbours. Done in place, that is a scan."""
    choices, source = scope.choices, _sweepable(scope)
    result = source and _result_array(scope, source.dtype, source.dims)
    if not (source and result) or result.dtype is not source.dtype:
        return None
    low, slack = choices.pick(((1, 0), (1, 1), (0, 1), (2, 0), (2, 1)) if len(source.dims) == 1 else ((1, 0), (0, 1)))

    def body(inner: Scope) -> Block:
        value = _here(inner, source, -low)
        for shift in range(1 - low, slack + 1):
            term = _term(inner, _here(inner, source, shift), source.dtype)
            value = Binary(choices.pick(operators(scope, source.dtype)[:2]), value, term)
        return _rest(inner, Assign((_here(inner, result),), value))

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
            return (AugAssign(total.node, "+", _term(inner, Binary("*", *factors), dtype)),)

        return start, sweep(outer, (shared,), step), Assign((_here(outer, result),), total.node)

    loop = sweep(scope, (rows, columns), cell)
    scope.own_arrays.append(result)
    return [loop]


def search(scope: Scope) -> list[Stmt] | None:
    """A loop that is left at the first match, with its variable read afterwards."""
    dim = some_dim(scope)
    if dim is None:
        return None
    size = length(scope, dim)
    name, inner = counting(scope, dim)
    body = _rest(inner, If(condition(inner), (Break(),)))
    orelse = (Assign((Name(name),), Unary("-", size)),) if scope.allows("flow:loop-else") else ()
    loop = ForRange(name, (size,), body, orelse if scope.choices.chance(0.5) else ())
    return [Assign((Name(name),), Literal(-1)), loop, declare(scope, INT64, Name(name), pinned=True)[1]]


def _disturbance(scope: Scope) -> list[Stmt]:
    """Something that may change memory or a variable, on some paths or on all."""
    inner = scope.branch() if scope.choices.chance(0.3) else scope
    made = (procedure_call(inner) if scope.choices.chance(0.25) else None) or store(inner) or update(inner) or []
    return made if inner is scope or not made else [If(condition(scope, 1), tuple(made))]


def reload(scope: Scope) -> list[Stmt] | None:
    """The same load, before and after a store that may or may not reach it."""
    made: list[Stmt] = []
    array = some_array(scope, writable=scope.function.kind != "plain")
    if array is None and scope.allows("array:local") and (dim := local_dim(scope)):
        array, first = new_local_array(scope, scope.some_type(), dim)
        made.append(first)
    if array is None:
        return None
    inner = scope if reachable(scope, array) else scope.branch()
    inner.known_lengths |= {dim: max(scope.least(dim), 1) for dim in array.dims}
    place = element(inner, array)
    body = [declare(inner, array.dtype, place)[1]]
    if array.writable and scope.choices.chance(0.4):
        body.append(Assign((place,), convertible(inner, array.dtype, 1)))
    body += [*_disturbance(inner), declare(inner, array.dtype, place, pinned=True)[1]]
    if inner is scope:
        return made + body
    tests = tuple(Compare((">",), (length(scope, dim), Literal(0))) for dim in array.dims)
    return [*made, If(Logical("and", tests) if tests[1:] else tests[0], (*body, *close_block(inner)))]


def recompute(scope: Scope) -> list[Stmt]:
    """The same expression twice, with a chance for its operands to change in between."""
    dtype = scope.some_type()
    value = (helper_call(scope, dtype, 1) if scope.choices.chance(0.15) else None) or operation(scope, dtype, 2)
    return [declare(scope, dtype, value)[1], *_disturbance(scope), declare(scope, dtype, value, pinned=True)[1]]


def invariant(scope: Scope) -> list[Stmt] | None:
    """A loop that uses an expression from outside it. Something in the loop may change that expression's operands."""
    dim, dtype = some_dim(scope), scope.some_type()
    if dim is None or not affordable(scope, (dim,)):
        return None
    value = operation(scope, dtype, 2)

    def body(inner: Scope) -> Block:
        changes = _disturbance(inner) if scope.choices.chance(0.6) else []
        return _rest(inner, deliver(inner, _term(inner, value, dtype), dtype), *changes)

    return [sweep(scope, (dim,), body)]


def guarded_load(scope: Scope) -> list[Stmt] | None:
    """An index that may be anything, and is used only once it has been tested."""
    arrays = [array for array in (some_array(scope), *scope.arrays()) if array and len(array.dims) == 1]
    if not arrays:
        return None
    array, size = arrays[0], length(scope, arrays[0].dims[0])
    first = integer(scope)
    position = scope.new_scalar(INT64, "j", assignable=False).node
    low = Unary("-", size) if scope.choices.chance(0.4) and scope.allows("array:negative-index") else Literal(0)
    test: Expr = Compare(("<=", "<"), (low, position, size))
    if scope.choices.chance(0.5):
        test = Logical("and", (Compare((">=",), (position, low)), Compare(("<",), (position, size))))
    place = Index(array.node, (position,))
    scope.spend(4)
    if array.writable and scope.choices.chance(0.4):
        return [Assign((position,), first), If(test, (combined(scope, place, array.dtype),))]
    value = Conditional(test, place, variable(scope, array.dtype))
    return [Assign((position,), first), declare(scope, array.dtype, value)[1]]


def rotation(scope: Scope) -> list[Stmt] | None:
    """Values handed from one variable to the next on each pass, which is where copies get lost or swapped."""
    choices, dim, dtype = scope.choices, some_dim(scope), scope.some_type()
    if dim is None or not affordable(scope, (dim,)):
        return None
    declared = [declare(scope, dtype, expression(scope, dtype, 0), pinned=True) for _ in range(choices.between(2, 4))]
    names = [item.node for item, _ in declared]

    def body(inner: Scope) -> Block:
        incoming = _term(inner, names[0], dtype)
        if choices.chance(0.6) and scope.allows("flow:tuple-assignment"):
            return _rest(inner, Assign((TupleOf(tuple(names)),), TupleOf((*names[1:], incoming))))
        spare = Name(scope.program.names.new("t"))
        moves = zip((spare, *names), (incoming, *names[1:], spare), strict=True)
        return _rest(inner, *(Assign((target,), value) for target, value in moves))

    return [*(start for _, start in declared), sweep(scope, (dim,), body)]


def register_pressure(scope: Scope) -> list[Stmt] | None:
    """More live values than there are registers, across a call or round a loop."""
    choices = scope.choices
    if scope.level or scope.function.call_depth or scope.policy.size < 30:
        return None
    count = choices.between(8, 18) if scope.policy.size < 100 else choices.pick((20, 34, 70))
    types = [scope.some_type() for _ in range(2)]
    declared = [declare(scope, dtype, operation(scope, dtype, 1), pinned=True) for dtype in types * (count // 2)]
    made = [start for _, start in declared]
    if choices.chance(0.5) and (call := helper_call(scope, types[0], 0)):
        return [*made, declare(scope, types[0], call)[1]]

    def body(inner: Scope) -> Block:
        pairs = zip(declared, declared[2:] + declared[:2], strict=True)
        return tuple(combined(inner, item.node, item.dtype, other.node) for (item, _), (other, _) in pairs)

    dim = some_dim(scope)
    return [*made, sweep(scope, (dim,), body)] if dim and dim.longest < 10 and affordable(scope, (dim,)) else made


def set_in_branches(scope: Scope) -> list[Stmt] | None:
    """A local that is first assigned in the arms of an `if`, or by a walrus that a short circuit may skip."""
    if scope.level > 3:
        return None
    dtype, target = scope.some_type(), Name(scope.program.names.new("v"))
    test, then, otherwise = condition(scope), scope.branch(), scope.branch()
    if scope.choices.chance(0.3) and scope.allows("flow:walrus"):
        test = Logical("and", (test, Walrus(target.name, operation(scope, dtype, 1))))
        then.adopt(target.name, dtype)
        return [If(test, inner_block(then))]
    arms = [inner_block(arm, [Assign((target,), expression(arm, dtype, 2))], filled=False) for arm in (then, otherwise)]
    scope.adopt(target.name, dtype)
    return [If(test, *arms)]


def nested_bounds(scope: Scope) -> list[Stmt] | None:
    """A test inside another on the same variable and nearly the same constant, which range analysis may decide."""
    choices, dtype = scope.choices, scope.some_type()
    if dtype.level not in (1, 2) or scope.level > 2:
        return None
    value, bound = variable(scope, dtype), some_number(scope, dtype)

    def test(step: int) -> Expr:
        scope.spend()
        return Compare((choices.pick(("<", "<=", ">", ">=", "==", "!=")),), (value, noted(scope, bound + step, dtype)))

    def arm() -> Block:
        inner = scope.branch()
        chosen = Conditional(test(choices.pick((0, 0, 1, -1))), _term(inner, value, dtype), constant(inner, dtype))
        return (deliver(inner, chosen, dtype),)

    return [If(test(0), arm(), arm())]


def double_buffer(scope: Scope) -> list[Stmt] | None:
    """Two local arrays that change places on each pass, or an array made in a loop that outlives its pass."""
    choices, dtype, dim = scope.choices, scope.some_type(), local_dim(scope)
    passes = some_dim(scope)
    if not (dim and passes and affordable(scope, (dim, passes))):
        return None
    (old, first), (new, second) = new_local_array(scope, dtype, dim), new_local_array(scope, dtype, dim)

    def refill(inner: Scope) -> Block:
        return (Assign((_here(inner, new),), _term(inner, element(inner, old), dtype)),)

    def body(inner: Scope) -> Block:
        if choices.chance(0.5) and scope.allows("flow:tuple-assignment"):
            swap = Assign((TupleOf((old.node, new.node)),), TupleOf((new.node, old.node)))
            return _rest(inner, sweep(inner, (dim,), refill), swap)
        handover = Assign((old.node,), new.node), Assign((new.node,), array_value(inner, dtype, dim.longest))
        return _rest(inner, *handover, combined(inner, element(inner, new), dtype, element(inner, old)))

    return [first, second, sweep(scope, (passes,), body)]
