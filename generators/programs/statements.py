"""Blocks, and the statements that are not loops."""

from __future__ import annotations

from collections.abc import Iterable

from ...oracles import tree as t
from ...oracles.dtypes import BOOL, INT64, ArrayType, DType
from ...oracles.promotion import binary_type, converts
from ..features import vocabulary as feat
from .delivery import close_block, store_to_output
from .expressions import (
    condition,
    convertible,
    element,
    expression,
    has_element,
    index,
    length,
    operation,
    some_array,
    subscript,
    weak_operand,
    widest,
)
from .operations import operators
from .scope import Array, Dim, Scalar, Scope
from .spans import some_slice

_MESSAGES = (None, None, "holds", 'a "quoted" 100%s \\ */ message\n', "größer")


def statement(scope: Scope) -> list[t.Stmt]:
    for _ in range(6):
        form, feature = scope.choices.weighted(scope.policy.statements)
        if scope.allows(feature) and (made := form(scope)):
            return made
    return define(scope)


def statements(scope: Scope, go_on: float, until: int) -> list[t.Stmt]:
    """Statements until the program has `until` operations, or a choice ends them."""
    made: list[t.Stmt] = []

    def another() -> list[t.Stmt]:
        return statement(scope) if scope.choices.chance(go_on) else []

    while scope.program.operations < until and (more := scope.choices.part(another)):
        made += more
        scope.spend()
    return made


def inner_block(scope: Scope, first: Iterable[t.Stmt] = (), *, filled: bool = True) -> t.Block:
    """The body of a branch or loop, which starts with `first` and, if it is to be `filled`, does something more."""
    size = scope.policy.size
    made = [*first, *(effect(scope) if filled else ())]
    made += statements(scope, 0.6 - 0.1 * scope.level, size + size // 4)
    return (*made, *close_block(scope))


def effect(scope: Scope) -> list[t.Stmt]:
    """A statement that changes something outside its block, if it can."""
    return (store(scope) if scope.choices.chance(0.3) else None) or update(scope) or define(scope)


def declare(scope: Scope, dtype: DType, value: t.Expr, *, always_output: bool = False) -> tuple[Scalar, t.Stmt]:
    """A new variable, from a value of exactly its type."""
    target = scope.new_scalar(dtype, always_output=always_output)
    return target, t.Declare(target.name, dtype, value) if scope.choices.chance(0.3) else t.Assign(
        (target.node,), value
    )


def define(scope: Scope) -> list[t.Stmt]:
    dtype = scope.some_type()
    return [declare(scope, dtype, operation(scope, dtype, scope.policy.depth))[1]]


def define_converted(scope: Scope) -> list[t.Stmt]:
    """Defines a variable whose annotation converts its value, either on the assignment or alone before it."""
    dtype = scope.some_type()
    value = convertible(scope, dtype, scope.policy.depth)
    target = scope.new_scalar(dtype)
    if scope.choices.chance(0.2):
        return [t.Declare(target.name, dtype), t.Assign((target.node,), value)]
    return [t.Declare(target.name, dtype, value)]


def observed_operation(scope: Scope) -> list[t.Stmt]:
    """An operation or two that go straight to an output, so that nothing can mask a wrong result."""
    dtype = BOOL if scope.choices.chance(0.15) and scope.allows(feat.of_type(BOOL)) else scope.some_type()
    source = scope.of_parameters() if scope.choices.chance(0.6) else scope
    return [observe(scope, operation(source, dtype, scope.choices.pick((1, 1, 2))), dtype)]


def observe(scope: Scope, value: t.Expr, dtype: DType) -> t.Stmt:
    """A store to an output, or else to a variable that will reach one unchanged."""
    return store_to_output(scope, value, dtype) or t.Assign(
        (scope.new_scalar(dtype, assignable=False, always_output=True).node,), value
    )


def some_target(scope: Scope) -> Scalar | None:
    targets = [item for item in scope.scalars() if item.assignable]
    outer = [item for item in targets if item not in scope.own_scalars]
    return scope.choices.pick((outer if scope.level and outer else targets)[::-1]) if targets else None


def update(scope: Scope, target: Scalar | None = None) -> list[t.Stmt] | None:
    target = target or some_target(scope)
    if target is None:
        return None
    keeps_old = target.needs_output or not scope.choices.chance(0.3)
    scope.read(target)
    if keeps_old:
        made = combined(scope, target.node, target.dtype)
    else:
        made = t.Assign((target.node,), convertible(scope, target.dtype, scope.policy.depth - 1))
    scope.wrote(target)
    return [made]


def combined(scope: Scope, target: t.Expr, dtype: DType, value: t.Expr | None = None) -> t.Stmt:
    """`target op= value`, mostly by an operator that keeps something of both."""
    choices, ops = scope.choices, operators(scope, dtype)
    op = choices.pick(ops if choices.chance(0.15) else ops[:4])
    if value is None:
        # The operation may be wider than the target, and its result is then narrowed.
        other = choices.pick(scope.policy.partners) if choices.chance(scope.policy.mixed_share) else dtype
        result = binary_type(op, dtype, other)
        fits = result and converts(result, dtype) and (result is dtype or not scope.policy.bans)
        value = expression(scope, other if fits else dtype, scope.policy.depth - 1)
    scope.spend()
    if scope.allows(feat.Flow.AUGMENTED) and not choices.chance(0.3):
        return t.AugAssign(target, op, value)
    return t.Assign((target,), t.Binary(op, target, value))


def store(scope: Scope, array: Array | None = None) -> list[t.Stmt] | None:
    array = array or some_array(scope, writable=True)
    if not (array and has_element(scope, array) and scope.allows(feat.store(array.dtype))):
        return None
    place = element(scope, array)
    if scope.choices.chance(0.4):
        return [combined(scope, place, array.dtype)]
    return [t.Assign((place,), convertible(scope, array.dtype, scope.policy.depth - 1))]


def _places(scope: Scope, dtype: DType, count: int) -> list[t.Expr]:
    """Variables and elements that are about to be overwritten. The same one may come twice."""
    scalars = [item for item in scope.scalars() if item.assignable and item.dtype is dtype]
    arrays = [item for item in scope.arrays() if item.writable and item.dtype is dtype and has_element(scope, item)]
    places = []
    for holder in scope.choices.sample(scalars + arrays * 2, count):
        if isinstance(holder, Scalar):
            scope.wrote(holder)
        places.append(holder.node if isinstance(holder, Scalar) else element(scope, holder))
    return places


def tuple_assignment(scope: Scope) -> list[t.Stmt] | None:
    """A tuple assignment in which each target takes the next one's value, so all must be read before any is written."""
    dtype = scope.some_type()
    places = _places(scope, dtype, scope.choices.between(2, 4))
    if len(places) < 2:
        return None
    last = t.Binary(operators(scope, dtype)[0], places[0], expression(scope, dtype, 1))
    values = (*places[1:], last if scope.choices.chance(0.6) else places[0])
    return [t.Assign((t.TupleOf(tuple(places)),), t.TupleOf(values))]


def chained_assignment(scope: Scope) -> list[t.Stmt]:
    dtype = scope.some_type()
    value = operation(scope, dtype, 2)
    places = _places(scope, dtype, scope.choices.between(1, 2))
    for place in places:
        value = t.Binary(operators(scope, dtype)[0], value, place)
    return [t.Assign((scope.new_scalar(dtype, always_output=True).node, *places), value)]


def branch(scope: Scope) -> list[t.Stmt] | None:
    if scope.level > 3:
        return None
    test, body = condition(scope), inner_block(scope.branch())
    roll = scope.choices.fraction()
    if roll > 0.8 and scope.program.operations < scope.policy.size:
        return [t.If(test, body, tuple(branch(scope) or ()))]
    return [t.If(test, body, inner_block(scope.branch()) if roll > 0.45 else ())]


def _conditional_jump(scope: Scope, jump: t.Stmt, inner: Scope) -> list[t.Stmt]:
    before = [*effect(inner), *close_block(inner)] if scope.choices.chance(0.3) else []
    unreachable = [t.Pass()] if scope.choices.chance(0.05) else []
    test, body = condition(scope), (*before, jump, *unreachable)
    if scope.choices.chance(0.15):
        return [t.If(test, inner_block(scope.branch()), body)]
    # A jump that is mostly taken would hide the code after it.
    if scope.choices.chance(0.4) and scope.allows(feat.Flow.SHORT_CIRCUIT):
        test = t.Logical("and", (test, condition(scope, 1)))
    return [t.If(test, body)]


def conditional_break(scope: Scope) -> list[t.Stmt] | None:
    return _conditional_jump(scope, t.Break(), scope.branch()) if scope.may_break else None


def conditional_continue(scope: Scope) -> list[t.Stmt] | None:
    return _conditional_jump(scope, t.Continue(), scope.branch()) if scope.may_continue else None


def early_return(scope: Scope) -> list[t.Stmt] | None:
    function = scope.function
    if not function.may_return:
        return None
    if function.stores_results or (function.call_depth and not function.returns):
        # Before any output is written, it would leave nothing to compare.
        return (
            _conditional_jump(scope, t.Return(), scope.branch())
            if function.is_observed or function.kind == "plain"
            else None
        )
    function.returns = function.returns or widest(scope)
    return _conditional_jump(scope, t.Return(convertible(scope, function.returns, 2)), scope.branch())


def assertion(scope: Scope) -> list[t.Stmt]:
    """An `assert` whose test always holds, though its side effects must still happen."""
    choices = scope.choices
    test = t.Logical("or", (condition(scope), t.Literal(True)))
    if choices.chance(0.5) and (visible := scope.scalars()):
        name = choices.pick(visible).node
        test = t.Logical("or", (t.Compare(("==",), (name, name)), t.Unary("not", t.Compare(("==",), (name, name)))))
    if choices.chance(0.4) and (arrays := scope.arrays()):
        dim = choices.pick(choices.pick(arrays).dims)
        test = t.Compare((">=",), (length(scope, dim), t.Literal(scope.least(dim))))
    return [t.Assert(test, choices.pick(_MESSAGES))]


def discarded(scope: Scope) -> list[t.Stmt]:
    return [t.Evaluate(weak_operand(scope, scope.some_type(), 2)) if scope.choices.chance(0.7) else t.Pass()]


def array_value(scope: Scope, dtype: DType, size: int) -> t.Expr:
    """A new local array, whose elements promote to exactly this type."""
    choices, program = scope.choices, scope.program
    scope.spend()
    if size <= 4 and choices.chance(0.6):
        return t.ArrayDisplay(tuple(expression(scope, dtype, 1) for _ in range(size)))
    count: t.Expr = t.Literal(size)
    if choices.chance(0.2) and scope.allows(feat.Flow.CONSTANT):
        count = t.Name(program.names.new("N"))
        program.constants.append((t.Constant(count.name, t.Literal(size)), INT64))
    return t.ArrayRepeat(expression(scope, dtype, 1), count, count_first=choices.chance(0.2))


def new_local_array(scope: Scope, dtype: DType, dim: Dim) -> tuple[Array, t.Stmt]:
    annotated = scope.choices.chance(0.4)
    converted = annotated and dim.longest < 5 and scope.choices.chance(0.5)
    if converted:
        value = t.ArrayDisplay(tuple(convertible(scope, dtype, 1) for _ in range(dim.longest)))
    else:
        value = array_value(scope, dtype, dim.longest)
    array = scope.new_array(dtype, (dim,), writable=True, needs_output=True)
    return array, t.Declare(array.name, ArrayType(dtype), value) if annotated else t.Assign((array.node,), value)


def local_dim(scope: Scope) -> Dim | None:
    size = scope.choices.pick((2, 1, 3, 3, 4, 4, 5, 8, 17))
    return Dim(size, size) if scope.affords(size) else None


def local_array(scope: Scope) -> list[t.Stmt] | None:
    dim = local_dim(scope)
    if dim is None:
        return None
    array, made = new_local_array(scope, scope.some_type(), dim)
    return [made, *(store(scope, array) or ())]


def some_view(scope: Scope, array: Array) -> tuple[t.Expr, tuple[Dim, ...], bool]:
    """The array, a slice or row of it, or a choice of it and a like one, as (expression, axes, whether writable)."""
    choices = scope.choices
    if scope.policy.has_slices and choices.chance(0.5):
        return *some_slice(scope, array), array.writable
    if (
        len(array.dims) > 1
        and choices.chance(0.7)
        and scope.allows(feat.Array.ROW)
        and scope.allows(feat.Rule.ROW_VIEW)
    ):
        taken = choices.between(1, len(array.dims) - 1)
        if all(scope.least(dim) for dim in array.dims[:taken]):
            row = subscript(scope, array.node, [index(scope, dim) for dim in array.dims[:taken]])
            return row, array.dims[taken:], array.writable
    alike = [
        item for item in scope.arrays() if (item.dtype, item.dims) == (array.dtype, array.dims) and item is not array
    ]
    if alike and choices.chance(0.5) and scope.allows(feat.Rule.ARRAY_CHOICE):
        other = choices.pick(alike)
        return t.Conditional(condition(scope, 1), array.node, other.node), array.dims, array.writable and other.writable
    return array.node, array.dims, array.writable


def view(scope: Scope) -> list[t.Stmt] | None:
    array = some_array(scope)
    if array is None:
        return None
    value, dims, writable = some_view(scope, array)
    alias = scope.new_array(array.dtype, dims, writable=writable)
    made: list[t.Stmt] = [t.Assign((alias.node,), value), *((store(scope, alias) or ()) if writable else ())]
    if has_element(scope, alias):
        made.append(declare(scope, alias.dtype, element(scope, alias))[1])
    return made
