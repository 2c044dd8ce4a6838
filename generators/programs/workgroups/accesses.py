"""The forms that a workgroup kernel adds to the ordinary ones. They may stand in code that diverges."""

from __future__ import annotations

from ....oracles import tree as t
from ....oracles.dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType, array_of
from ....oracles.gpunames import ATOMICS, BITWISE_ATOMICS
from ...features import vocabulary as feat
from ..constants import constant, literal
from ..expressions import bounded, condition, convert, convertible, expression, integer, remainder, variable
from ..operations import operators
from ..scope import Array, Scope
from ..statements import combined, declare
from .claims import Commuting, Group, Owned, Pool, Readable
from .positions import cell, permuted, place, some_position

# An op that commutes and has no atomic of its own, so that it takes a loop of compare-and-exchange.
PRODUCT = "product"
_OPERATORS = {"add": "+", "and": "&", "or": "|", "xor": "^", PRODUCT: "*"}
_LABELS = ("value", "", "at", 'a "quoted" 100%s {} \\', "größer", "two\nlines")
_MOST_OWN_INPUTS = 4


def atomics_on(scope: Scope, pool: Pool) -> list[str]:
    """The atomics that the pool's type has, less those that are being steered round."""
    dtype = pool.array.dtype
    memory = feat.Gpu.SHARED_ATOMIC if pool.is_shared else feat.Gpu.DEVICE_ATOMIC
    if not (dtype.is_integer or dtype in (FLOAT32, FLOAT64)) or not scope.allows(memory):
        return []
    ops = (op for op in ATOMICS if dtype.is_integer or op not in BITWISE_ATOMICS)
    return [op for op in ops if scope.allows(feat.atomic(op, dtype))]


def commuting_claim(scope: Scope, pool: Pool) -> Commuting | None:
    choices, dtype, ops = scope.choices, pool.array.dtype, atomics_on(scope, pool)
    if pool.is_exact or not ops:
        return Commuting("add") if "add" in ops else None
    op = choices.pick(ops + [op for op in ops if op == "add"])
    if op == "compare_exchange":
        may_loop = dtype.is_integer and scope.allows(feat.Gpu.ATOMIC_RESULT) and scope.allows(feat.Flow.WHILE)
        return Commuting(PRODUCT) if may_loop else None
    is_fixed = op == "exchange" or (op == "add" and dtype.is_float)
    return Commuting(op, constant(scope, dtype) if is_fixed else None)


def own_input(scope: Scope, dtype: DType) -> t.Expr | None:
    """The invocation's own element of an input. Edge values come in through these, as through a ufunc's arguments."""
    function = scope.function
    if not (function.output_row and scope.allows(feat.load(dtype))):
        return None
    own = [item for item in function.params if isinstance(item, Array) and item.row and not item.writable]
    alike = [item for item in own if item.dtype is dtype]
    if not alike or (len(own) < _MOST_OWN_INPUTS and scope.choices.chance(0.3)):
        alike = [Array(scope.program.names.new("a"), dtype, (), writable=False, row=function.output_row)]
        function.params.append(alike[0])
    scope.spend()
    return scope.choices.pick(alike).node


def varying(scope: Scope, group: Group, dtype: DType) -> t.Expr:
    """A value that is likely to differ from one invocation to the next."""
    choices = scope.choices
    own = own_input(scope, dtype) if choices.chance(0.8) else None
    if own and choices.chance(0.45):
        return own
    if own is None and dtype.is_bool:
        return t.Compare(("==",), (bounded(scope, 3), remainder(scope, group.me, t.Literal(3))))
    scope.spend()
    other = variable(scope, dtype) if choices.chance(0.5) else expression(scope, dtype, 2)
    # The other operand may well be `me` too, and must not cancel it.
    ops = operators(scope, dtype)[: 4 if own else 1]
    return t.Binary(choices.pick(ops), own or convert(group.me, INT64, dtype), other)


def divergent_test(scope: Scope, group: Group) -> t.Expr:
    choices = scope.choices
    if choices.chance(0.5):
        return t.Compare(("<",), (permuted(scope, group, 1), t.Literal(choices.pick((1, 2, 3, 5, 9, 20)))))
    dtype = choices.pick([each for each in scope.policy.types if each.level in (1, 2)] or [INT64])
    return t.Compare((choices.pick("<>"),), (varying(scope, group, dtype), literal(choices.pick((3, 20)), dtype)))


def any_row(scope: Scope, group: Group, pool: Pool) -> t.Expr:
    """The index of a written row. Invocations may all pick one, each pick another, or collide by chance."""
    choices, extent = scope.choices, group.extent(pool)
    form = choices.below(6)
    if form == 0:
        return t.Literal(choices.between(-pool.rows, pool.rows - 1) if _may_count_back(scope, pool) else 0)
    if form < 3:
        row = permuted(scope, group)
        return row if pool.rows >= group.capacity else remainder(scope, row, extent)
    crowded = t.Binary("//", group.me, t.Literal(choices.pick((2, 3, 8))))
    return remainder(scope, crowded if form == 3 else t.Binary("+", integer(scope), group.me), extent)


def _may_count_back(scope: Scope, pool: Pool) -> bool:
    return pool.is_full and scope.allows(feat.Array.NEGATIVE_INDEX)


def _own_cell(scope: Scope, group: Group, pool: Pool, claim: Owned) -> list[t.Expr]:
    return cell(scope, pool, claim.index or any_row(scope, group, pool))


def atomic(scope: Scope, op: str, pool: Pool, indices: list[t.Expr], *args: t.Expr) -> t.Expr:
    """An atomic on the cell at `indices`: given the whole array or a row of it, and at times made by a helper."""
    choices, dtype = scope.choices, pool.array.dtype
    scope.spend()
    if choices.chance(0.1) and scope.allows(feat.Call.HELPER) and scope.allows(feat.Call.VIEW):
        whole, rank = t.Name(pool.array.name), len(indices)
        names = [t.Name(scope.program.names.new("x")) for _ in range(1 + rank + len(args))]
        types = (array_of(dtype, rank), *(INT64,) * rank, *(dtype,) * len(args))
        params = tuple(t.Param(name.name, type_) for name, type_ in zip(names, types, strict=True))
        body = t.Return(t.Atomic(op, names[0], tuple(names[1 : 1 + rank]), tuple(names[1 + rank :])))
        scope.program.functions.append(t.Function(scope.program.names.new("_helper"), params, dtype, (body,)))
        return t.Call(scope.program.functions[-1].name, (whole, *indices, *args))
    taken = choices.below(len(indices)) if scope.allows(feat.Array.ROW) and scope.allows(feat.Rule.ROW_VIEW) else 0
    return t.Atomic(op, place(scope, pool, indices[:taken]), tuple(indices[taken:]), args)


def _own_atomic(scope: Scope, group: Group, pool: Pool, claim: Owned) -> t.Expr | None:
    """Any atomic on a cell that no other invocation touches, so that its old value may be used."""
    ops, dtype = atomics_on(scope, pool), pool.array.dtype
    if not (ops and scope.allows(feat.Gpu.ATOMIC_RESULT)):
        return None
    op, indices = scope.choices.pick(ops), _own_cell(scope, group, pool, claim)
    value = varying(scope, group, dtype) if scope.choices.chance(0.6) else convertible(scope, dtype, 1)
    if op != "compare_exchange":
        return atomic(scope, op, pool, indices, value)
    expected = place(scope, pool, indices) if scope.choices.chance(0.6) else variable(scope, dtype)
    if dtype.is_float:
        # Bits are compared, and the language does not fix those of a NaN. `max` keeps its first argument over one.
        expected = t.Builtin("max", (literal(-1e30, dtype), expected))
    return atomic(scope, op, pool, indices, expected, value)


def _commuting_value(scope: Scope, group: Group, pool: Pool, claim: Commuting) -> t.Expr:
    dtype = pool.array.dtype
    if claim.value:
        return claim.value
    if pool.is_exact:
        small = t.Binary("-", remainder(scope, varying(scope, group, INT64), t.Literal(16)), t.Literal(7))
        return t.Binary("*", t.Cast(dtype, small), literal(0.5, dtype))
    if dtype.is_float:
        # A minimum depends on the order if both zeros come up, and an integer gives only the positive one.
        return t.Cast(dtype, varying(scope, group, scope.choices.pick([INT64, *_integer_types(scope)])))
    value = varying(scope, group, dtype)
    if claim.op in (PRODUCT, "and", "or"):
        # Many values at random would leave all bits clear, or all set.
        bit = t.Binary("<<", literal(1, dtype), t.Binary("&", value, literal(dtype.bits - 1, dtype)))
        return {PRODUCT: t.Binary("|", value, literal(1, dtype)), "and": t.Unary("~", bit), "or": bit}[claim.op]
    return value


def _integer_types(scope: Scope) -> list[DType]:
    return [dtype for dtype in scope.policy.types if dtype.is_integer]


def _commuting_update(scope: Scope, group: Group, pool: Pool, claim: Commuting) -> list[t.Stmt]:
    dtype, indices = pool.array.dtype, cell(scope, pool, any_row(scope, group, pool))
    value = _commuting_value(scope, group, pool, claim)
    may_loop = dtype.is_integer and claim.op != "exchange" and "compare_exchange" in atomics_on(scope, pool)
    if claim.op != PRODUCT and not (may_loop and scope.choices.chance(0.1) and scope.allows(feat.Flow.WHILE)):
        return [t.Evaluate(atomic(scope, claim.op, pool, indices, value))]
    # What each attempt sees depends on the order, so these variables stay out of the scope.
    operand, old, seen = (t.Name(scope.program.names.new(stem)) for stem in ("v", "old", "seen"))
    fixed = [t.Name(scope.program.names.new("j")) for _ in indices]
    op = _OPERATORS.get(claim.op)
    new = t.Binary(op, old, operand) if op else t.Builtin(claim.op, (old, operand))
    attempt = t.Assign((seen,), atomic(scope, "compare_exchange", pool, list(fixed), old, new))
    done = t.If(t.Compare(("==",), (seen, old)), (t.Break(),))
    scope.spend(8)
    return [
        *(t.Assign((name,), t.Cast(INT64, index)) for name, index in zip(fixed, indices, strict=True)),
        t.Assign((operand,), value),
        t.Assign((old,), literal(0, dtype)),
        t.While(t.Literal(True), (attempt, done, t.Assign((old,), seen))),
    ]


def access(scope: Scope, group: Group, pool: Pool) -> list[t.Stmt]:
    """Statements that act on the pool as its claim allows."""
    choices, dtype, claim = scope.choices, pool.array.dtype, pool.claim
    if isinstance(claim, Commuting):
        return _commuting_update(scope, group, pool, claim)
    if not isinstance(claim, Owned):
        return [declare(scope, dtype, place(scope, pool, cell(scope, pool, any_row(scope, group, pool))))[1]]
    if choices.chance(0.35) and (old := _own_atomic(scope, group, pool, claim)):
        return [declare(scope, dtype, old)[1]]
    target = place(scope, pool, _own_cell(scope, group, pool, claim))
    if choices.chance(0.5):
        return [combined(scope, target, dtype, varying(scope, group, dtype))]
    return [declare(scope, dtype, target)[1], t.Assign((target,), varying(scope, group, dtype))]


def pool_statement(groups: list[Group], scope: Scope) -> list[t.Stmt] | None:
    group = _current(groups, scope)
    return access(scope, group, scope.choices.pick(group.usable)) if group and group.usable else None


def pool_value(groups: list[Group], scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    """A load from a pool, the old value of an atomic, or else the invocation's own input."""
    if (group := _current(groups, scope)) is None:
        return None
    pools = [pool for pool in group.usable if pool.array.dtype is dtype and isinstance(pool.claim, Owned | Readable)]
    if not pools or scope.program.weak_depth > 1:
        return own_input(scope, dtype)
    pool = scope.choices.pick(pools)
    if not isinstance(claim := pool.claim, Owned):
        return place(scope, pool, cell(scope, pool, any_row(scope, group, pool)))
    old = _own_atomic(scope, group, pool, claim) if depth > 0 and scope.choices.chance(0.3) else None
    return old or place(scope, pool, _own_cell(scope, group, pool, claim))


def position_value(groups: list[Group], scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    group = _current(groups, scope)
    return convert(some_position(scope, group), INT64, dtype) if group and dtype is not BOOL else None


def printing(groups: list[Group], scope: Scope) -> list[t.Stmt] | None:
    choices, group = scope.choices, _current(groups, scope)
    if group is None or scope.trips > 8:
        return None
    dtypes = [dtype for _ in range(choices.below(4)) if scope.allows(feat.printed(dtype := scope.some_type()))]
    args: list[t.Expr | t.Text] = [varying(scope, group, dtype) for dtype in dtypes]
    for _ in range(choices.below(3)):
        args.insert(choices.below(len(args) + 1), t.Text(choices.pick(_LABELS)))
    line = t.Print(tuple(args))
    scope.spend(4)
    test = divergent_test(scope, group) if choices.chance(0.7) else condition(scope, 1)
    return [t.If(test, (line,)) if choices.chance(0.7) else line]


def _current(groups: list[Group], scope: Scope) -> Group | None:
    """The group of the function being written. None in an ordinary helper, which a ufunc may come to call."""
    return next((group for group in groups if group.function is scope.function), None)
