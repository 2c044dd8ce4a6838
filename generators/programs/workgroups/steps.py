"""The steps that a whole group takes together: claims, barriers, and uniform branches, loops and calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ....oracles import tree as t
from ....oracles.dtypes import BOOL, INT64, array_of
from ...choices import Weights
from ...features import vocabulary as feat
from ..delivery import checksum_starts, close_block, close_function
from ..expressions import remainder
from ..scope import Array, FunctionDraft, Scalar, Scope
from ..statements import declare, statements
from .accesses import access, commuting_claim, divergent_test, varying
from .claims import Claim, Commuting, Group, Owned, Pool, Readable, Spent
from .positions import named, open_group, permuted, position, some_test, subgroup_number, uniform_value
from .subgroups import subgroup_operations, subgroup_uniform
from .tickets import ticket

_ZERO, _ONE = t.Literal(0), t.Literal(1)
_DEEPEST = 3
_MOST_HELPERS = 2


@dataclass(frozen=True, slots=True)
class Plan:
    """One kernel's weights for the steps, and the group of each of its functions that takes steps."""

    steps: Weights[Step]
    groups: list[Group]


# A step returns None if it does not fit, and another is tried.
Step = Callable[[Plan, Scope, Group], Sequence[t.Stmt] | None]


def step(plan: Plan, scope: Scope, group: Group) -> Sequence[t.Stmt]:
    for _ in range(4):
        if made := scope.choices.part(lambda: scope.choices.weighted(plan.steps)(plan, scope, group)):
            return made
    return divergent_work(plan, scope, group)


def _steps(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt]:
    """A few steps, for an inner block."""
    most = 2 if scope.program.operations < scope.policy.size else 1
    return [statement for _ in range(scope.choices.between(1, most)) for statement in step(plan, scope, group)]


def divergent_work(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt]:
    """Claims one or two pools, and runs ordinary statements among which they are used."""
    choices, made = scope.choices, []
    pools = choices.sample(group.pools, choices.pick((1, 1, 2)))
    if group.is_whole:
        if any(isinstance(pool.claim, Spent) for pool in pools) or choices.chance(0.75):
            made += group.release(scope, pools)
        for pool in pools:
            if pool.claim is None:
                made += _claim(scope, group, pool)
    held = [pool for pool in pools if isinstance(pool.claim, Owned | Readable | Commuting)]
    guard = next(filter(None, map(_guard, held)), None)
    usable = [pool for pool in held if _guard(pool) in (None, guard)]
    if not (guard or choices.chance(0.25)):
        return made + _work(scope, group, usable)
    test, inner = guard or divergent_test(scope, group), scope.branch()
    return [*made, t.If(test, (*_work(inner, group, usable), *close_block(inner)) or (t.Pass(),))]


def _guard(pool: Pool) -> t.Expr | None:
    return pool.claim.guard if isinstance(pool.claim, Owned) else None


def _work(scope: Scope, group: Group, pools: list[Pool]) -> list[t.Stmt]:
    views = [view for pool in pools if (view := _view(scope, pool))]
    kept = list(scope.own_arrays)
    scope.own_arrays += views
    group.usable = pools
    made = [statement for pool in pools for statement in access(scope, group, pool)]
    start = scope.program.operations
    made += statements(scope, 0.6 if pools else 0.8, min(start + 10, scope.policy.size + 6))
    # Nothing that leads to a pool may outlast the claim on it. An array that needs an output is a local one.
    group.usable, scope.seen = [], []
    if views:
        scope.own_arrays = [array for array in scope.own_arrays if array in kept or array.needs_output]
    return made


def _view(scope: Scope, pool: Pool) -> Array | None:
    """The part of the pool that ordinary statements may treat as any other array."""
    array, claim = pool.array, pool.claim
    if isinstance(claim, Owned) and claim.index:
        view = replace(array, dims=array.dims[1:], row=(*array.row, claim.index))
    elif isinstance(claim, Owned | Readable) and pool.is_full:
        view = replace(array, writable=isinstance(claim, Owned))
    else:
        return None
    return view if view.dims and (not view.row or scope.allows(feat.Array.ROW)) else None


def _claim(scope: Scope, group: Group, pool: Pool) -> list[t.Stmt]:
    """Puts a free pool under a claim. Returns the statements that work out who owns what."""
    choices = scope.choices
    roll = choices.fraction()
    if roll > 0.65 or pool.is_exact:
        pool.claim = (commuting_claim(scope, pool) if choices.chance(0.7) else None) or Readable()
        return []
    if roll > 0.55:
        leader = remainder(scope, choices.pick(group.uniforms).node, group.size) if choices.chance(0.5) else _ZERO
        pool.claim = Owned(None, t.Compare(("==",), (group.me, leader)))
        return []
    tests: list[t.Expr] = []
    if roll > 0.47 and group.has_subgroups:
        row = subgroup_number(group)
        tests.append(t.Compare(("==",), (t.GpuCall("subgroup_lane"), _ZERO)))
    else:
        row = permuted(scope, group)
    made = []
    if row is not group.me and choices.chance(0.6):
        variable, statement = named(scope, "j", row)
        row, made = variable.node, [statement]
    if pool.rows < group.capacity:
        tests.append(t.Compare(("<",), (row, t.Literal(pool.rows))))
    pool.claim = Owned(row, t.Logical("and", tuple(tests)) if tests[1:] else next(iter(tests), None))
    return made


def lone_barrier(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt] | None:
    return [group.barrier(scope)] if group.is_whole else None


def subgroup_step(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt]:
    return subgroup_operations(scope, group)


def ticket_step(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt] | None:
    return ticket(scope, group)


def _agreed_value(scope: Scope, group: Group) -> tuple[t.Expr, list[t.Stmt], bool]:
    """A variable to branch on, the statements that set it, and whether the whole group agrees on it."""
    if group.has_subgroups and scope.choices.chance(0.3):
        variable, statement = named(scope, "w", subgroup_uniform(scope, group))
        return variable.node, [statement], False
    made = []
    pools = [pool for pool in group.pools if not pool.is_global]
    if group.is_whole and pools and scope.choices.chance(0.5):
        # The value is then read from what the group has just written.
        pool = scope.choices.pick(pools)
        made, pool.claim = group.release(scope, [pool]), Readable()
    value, setting = uniform_value(scope, group)
    return value, made + setting, group.is_whole


def _within(group: Group, is_whole: bool, write: Callable[[], Sequence[t.Stmt]]) -> t.Block:
    """The statements of an inner block, whose uniform variables are forgotten at its end."""
    outer = list(group.uniforms), group.is_whole
    group.is_whole = is_whole
    block = tuple(write())
    group.uniforms, group.is_whole = outer
    return block


def _may_nest(scope: Scope) -> bool:
    return scope.level < _DEEPEST and scope.program.operations < scope.policy.size


def uniform_branch(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt] | None:
    if not (_may_nest(scope) and scope.allows(feat.Gpu.BARRIER_IN_BRANCH)):
        return None
    value, made, is_whole = _agreed_value(scope, group)
    before, ends = group.claims(), []

    def arm(is_empty: bool) -> t.Block:
        inner = scope.branch()
        group.restore(before)
        block = () if is_empty else _within(group, is_whole, lambda: _filled(plan, inner, group) + close_block(inner))
        ends.append(group.claims())
        return block

    made.append(t.If(some_test(scope, value), arm(False), arm(not scope.choices.chance(0.4))))
    group.join(before, *ends)
    return made


def _filled(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt]:
    """Steps that are sure to need the agreement of those that take them, if anything can."""
    made = _steps(plan, scope, group)
    if not group.is_whole:
        return made + subgroup_operations(scope, group)
    has_barrier = any(node == t.GpuCall("barrier") for statement in made for node in t.walk(statement))
    return made if has_barrier else [*made, group.barrier(scope), *divergent_work(plan, scope, group)]


def uniform_return(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt] | None:
    """Some whole groups return, and so never reach the barriers that the others do."""
    if not (group.is_whole and not scope.function.call_depth and scope.allows(feat.Flow.EARLY_RETURN)):
        return None
    value, made = uniform_value(scope, group)
    return [*made, t.If(t.Compare(("==",), (remainder(scope, value, t.Literal(5)), _ONE)), (t.Return(),))]


def uniform_loop(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt] | None:
    """A loop that the whole group, or each whole subgroup, goes round equally often."""
    choices = scope.choices
    form = choices.below(5 if scope.allows(feat.Flow.WHILE) else 3)
    trips = group.capacity.bit_length() if form == 3 else 3
    if not (_may_nest(scope) and scope.affords(2 * trips) and scope.allows(feat.Gpu.BARRIER_IN_LOOP)):
        return None
    value, made, is_whole = _agreed_value(scope, group) if form else (t.Literal(trips), [], group.is_whole)
    count = remainder(scope, value, t.Literal(trips + 1)) if form else value
    counter = Scalar(scope.program.names.new("k"), INT64, assignable=False)
    inner = scope.loop(trips)
    inner.may_break = inner.may_continue = False
    inner.own_scalars.append(counter)
    # In a loop that subgroups leave apart, the counter is still the same in all that are in one iteration.
    body = _within(group, is_whole, lambda: _loop_body(plan, inner, group, counter, may_continue=form < 3))
    name, tally = counter.node, t.Name(scope.program.names.new("c"))
    made.append(t.Assign((tally,), _ZERO))
    body, shown = (_count(scope, group, tally), *body), declare(scope, INT64, tally)[1]
    if form < 3:
        bounds = (count,) if form < 2 else (count, _ZERO, t.Literal(-1))
        return [*made, t.ForRange(counter.name, bounds, body), shown]
    if form == 3:
        # The strides of a reduction tree.
        halving = t.Assign((name,), t.Binary("//", name, t.Literal(2)))
        loop = t.While(t.Compare((">",), (name, _ZERO)), (*body, halving))
        return [*made, t.Assign((name,), group.size), loop, shown]
    test: t.Expr = t.Compare(("<",), (name, count))
    if not is_whole and scope.allows(feat.subgroup("subgroup_any", BOOL)):
        own = remainder(scope, t.Binary("+", value, group.me), t.Literal(trips + 1))
        test = t.GpuCall("subgroup_any", (t.Compare(("<",), (name, own)),))
    return [*made, t.Assign((name,), _ZERO), t.While(test, (*body, t.AugAssign(name, "+", _ONE))), shown]


def _count(scope: Scope, group: Group, tally: t.Name) -> t.Stmt:
    """Adds to a variable that is the same in all invocations, or differs only through a branch, a loop or a call."""
    names, step = scope.program.names, t.AugAssign(tally, "+", _ONE)
    own = remainder(scope, group.me, t.Literal(3))
    match scope.choices.below(5):
        case 0:
            return t.If(t.Compare(("<",), (own, _ONE)), (step,))
        case 1:
            return t.ForRange(names.new("i"), (own,), (step,))
        case 2 | 3 as form if scope.allows(feat.Call.HELPER):
            given = t.Name(names.new("x"))
            result = position("local_id", 0) if form == 2 else given
            helper = t.Function(names.new("_helper"), (t.Param(given.name, INT64),), INT64, (t.Return(result),))
            scope.program.functions.append(helper)
            return t.AugAssign(tally, "+", t.Call(helper.name, (_ONE if form == 2 else own,)))
    return step


def _loop_body(plan: Plan, scope: Scope, group: Group, counter: Scalar, may_continue: bool) -> list[t.Stmt]:
    """Steps whose claims cannot meet those of the next iteration: a barrier opens the body, or else closes it."""
    choices, before = scope.choices, group.claims()
    if group.is_whole:
        group.uniforms.append(counter)
    opens_with_barrier = group.is_whole and choices.chance(0.35)
    made = [group.barrier(scope)] if opens_with_barrier else []
    made += _steps(plan, scope, group) if group.is_whole else _filled(plan, scope, group)
    exits: list[Sequence[Claim | None]] = [before]
    jump = t.Continue() if may_continue and opens_with_barrier and choices.chance(0.5) else t.Break()
    if choices.chance(0.3) and scope.allows(feat.Flow(type(jump).__name__.lower())):
        value, setting = uniform_value(scope, group)
        exits.append(group.claims())
        made += [*setting, t.If(some_test(scope, t.Binary("+", value, counter.node)), (jump,))]
        made += step(plan, scope, group)
    if group.is_whole and not opens_with_barrier:
        made.append(group.barrier(scope))
    group.join(before, *exits, group.claims())
    return made + close_block(scope)


def group_call(plan: Plan, scope: Scope, group: Group) -> list[t.Stmt] | None:
    """One or two calls of a new helper that is given some pools, and takes steps of its own."""
    choices, program = scope.choices, scope.program
    wanted = (feat.Call.HELPER, feat.Call.VIEW, feat.Gpu.BARRIER_IN_HELPER)
    if not (
        group.is_whole and _may_nest(scope) and len(plan.groups) <= _MOST_HELPERS and all(map(scope.allows, wanted))
    ):
        return None
    pools, dtype, calls = choices.sample(group.pools, 2), scope.some_type(), choices.between(1, 2)
    draft = FunctionDraft("plain", 0, call_depth=scope.function.call_depth + 1, returns=dtype, may_return=False)
    inner = Scope(program, draft, scope.trips * calls)
    own, body = open_group(inner, group.rank, group.capacity, group.has_subgroups)
    plan.groups.append(own)
    for pool in pools:
        array = Array(program.names.new("a"), pool.array.dtype, pool.array.dims, writable=True)
        own.pools.append(replace(pool, array=array, claim=pool.claim if pool.is_global else None))
    given, agreed = inner.new_input(dtype), inner.new_input(INT64)
    given.unread, agreed.assignable = True, False
    own.uniforms.append(agreed)
    body += _filled(plan, inner, own)
    body += close_function(inner)
    params = [t.Param(pool.array.name, array_of(pool.array.dtype, len(pool.array.dims))) for pool in own.pools]
    params += [t.Param(given.name, dtype), t.Param(agreed.name, INT64)]
    name = program.names.new("helper" if choices.chance(0.3) else "_helper")
    program.functions.append(t.Function(name, tuple(params), dtype, (*checksum_starts(inner), *body)))

    made = []
    for _ in range(calls):
        made += group.release(scope, pools)
        args = (*(pool.array.node for pool in pools), varying(scope, group, dtype), choices.pick(group.uniforms).node)
        made.append(declare(scope, dtype, t.Call(name, args))[1])
        for pool, inside in zip(pools, own.pools, strict=True):
            pool.claim = pool.claim if pool.is_global else inside.claim and Spent()
    return made
