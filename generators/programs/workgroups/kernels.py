"""Whole workgroup kernels: their pools, their steps, and what they ask of a launch."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ....oracles import tree as t
from ....oracles.dtypes import FLOAT32, FLOAT64, INT64, ArrayType, DType, array_of
from ....oracles.reach import prune, uses_subgroups
from ...choices import Choices, RandomChoices, Weights
from ...features import vocabulary as feat
from ...features.steering import Bans
from ...inputs.calls import Signature, Slot
from ...inputs.launches import GROUPS, INVOCATIONS, Grid
from ...names import Names
from ..delivery import checksum_starts, close_function
from ..expressions import convert, remainder
from ..kernels import ENTRY, Kernel, finished_program, lengths_to_try
from ..policy import choose_policy
from ..scope import Array, Dim, FunctionDraft, Policy, ProgramDraft, Scalar, Scope
from ..statements import declare, early_return, observe
from . import accesses, steps
from .claims import Group, Pool, Spent
from .positions import global_number, named, numbering, open_group, permuted, place
from .steps import Plan, Step

# The most invocations that a group may have. Vulkan promises 128, and every device that we know of has 256.
_CAPACITIES = Weights(((4, 1), (8, 1), (12, 3), (16, 3), (18, 3), (24, 3), (33, 2), (64, 1.5), (70, 1), (256, 0.3)))
_RANKS = Weights(((1, 6), (2, 3), (3, 1.5)))
_STEPS: tuple[tuple[Step, float], ...] = (
    (steps.lone_barrier, 0.5),
    (steps.uniform_branch, 2),
    (steps.uniform_loop, 2.5),
    (steps.group_call, 1.2),
    (steps.ticket_step, 2.5),
    (steps.uniform_return, 0.8),
)
_WEIGHT_FACTORS = (0, 0.5, 1, 1, 3)
_SUBGROUP_SHARE, _PRINTING_SHARE = 0.5, 0.25
_SUBGROUP_BASICS = (feat.Gpu.SUBGROUP_LANE, feat.Gpu.SUBGROUP_SIZE)
# Operations in the steps. Each barrier is slow to compile, for a CPU and on lavapipe, so most kernels are small.
_SIZES = Weights(((12, 3), (18, 4), (26, 2.5), (40, 0.8), (70, 0.2)))
# A kernel is run on as many invocations as this many operations pay for, up to the most.
_WORK_ALLOWED, _MOST_INVOCATIONS = 20_000, 300


def write_workgroup_kernel(choices: Choices, bans: Bans, largest: int) -> Kernel:
    """A workgroup kernel with one right result on every input, at every launch that its grid allows."""
    tuning = RandomChoices(choices.below(2**16))
    has_subgroups = tuning.chance(_SUBGROUP_SHARE) and all(map(bans.allows, _SUBGROUP_BASICS))
    plan = Plan(_step_weights(tuning, has_subgroups), [])
    size = min(choices.weighted(_SIZES), largest)
    policy = _with_accesses(tuning, replace(choose_policy(choices, bans, size, "workgroup"), size=size), plan)
    program = ProgramDraft(choices, policy, Names(choices, policy.awkward_names), policy.costly_operations)
    draft = FunctionDraft("workgroup", policy.inputs, policy.outputs, may_return=False)
    rank, capacity = choices.weighted(_RANKS), choices.weighted(_CAPACITIES)
    # The oracle runs every invocation, so a large group gets fewer loops.
    scope = Scope(program, draft, trips=max(capacity // 16, 1))
    group, body = open_group(scope, rank, capacity, has_subgroups)
    plan.groups.append(group)
    number, statement = named(scope, "g", global_number(scope, group))
    draft.output_row = (number.node,)
    body.append(statement)
    body.append(declare(scope, policy.types[0], accesses.varying(scope, group, policy.types[0]))[1])
    for _ in range(choices.pick((1, 1, 2, 2, 3) if size > 12 else (1, 1, 2))):
        body += _new_pool(scope, group)
    program.operations = 0
    body += steps.step(plan, scope, group)
    while program.operations < size and choices.chance(0.97):
        body += steps.step(plan, scope, group)
    body += _shown_pools(scope, group)
    draft.may_return = True
    if choices.chance(0.15) and scope.allows(feat.Flow.EARLY_RETURN):
        body += early_return(scope) or ()
    body += close_function(scope)
    return _kernel(scope, group, (*checksum_starts(scope), *body))


def _step_weights(tuning: Choices, has_subgroups: bool) -> Weights[Step]:
    weights = [(step, weight * tuning.pick(_WEIGHT_FACTORS)) for step, weight in _STEPS]
    weights.append((steps.subgroup_step, tuning.pick((2, 5, 12)) * has_subgroups))
    return Weights([(steps.divergent_work, 5), *weights])


def _with_accesses(tuning: Choices, policy: Policy, plan: Plan) -> Policy:
    """The policy, with the forms of a workgroup kernel among its own."""
    values = [
        ((partial(accesses.pool_value, plan.groups), None), 0.4),
        ((partial(accesses.position_value, plan.groups), None), 0.05),
    ]
    statements = [
        ((partial(accesses.pool_statement, plan.groups), None), 0.4),
        ((partial(accesses.printing, plan.groups), feat.Gpu.PRINT), 0.6 * tuning.chance(_PRINTING_SHARE)),
    ]
    return replace(
        policy,
        expressions={kind: weights.with_more(values) for kind, weights in policy.expressions.items()},
        statements=policy.statements.with_more(statements),
        inputs=tuning.between(1, 3),
        outputs=tuning.between(2, 5),
        longest=min(policy.longest, 5),
    )


def _new_pool(scope: Scope, group: Group) -> list[t.Stmt]:
    """Adds a pool to the group. Returns the statements that make a shared one, and write its cells."""
    choices, names = scope.choices, scope.program.names
    dtype = scope.some_type() if choices.chance(0.6) else choices.pick(scope.policy.partners)
    rows = choices.pick((1, 2, 3, 5, 8)) if choices.chance(0.25) else group.capacity + choices.pick((0, 0, 0, 1))
    extents = (rows, choices.between(1, 3)) if choices.chance(0.2) else (rows,)
    array = Array(names.new("b"), dtype, tuple(Dim(extent, extent) for extent in extents), writable=True)
    roll = choices.fraction()
    is_shared = roll < 0.62 and scope.allows(feat.shared(dtype))
    pool = Pool(array, is_shared, is_exact=dtype in (FLOAT32, FLOAT64) and choices.chance(0.25))
    group.pools.append(pool)
    if is_shared:
        pool.is_full, pool.claim = rows < group.capacity or choices.chance(0.5), Spent()
        return [_declaration(scope, array), _first_stores(scope, group, pool)]
    scope.function.params.append(array)
    if roll > 0.8 and (claim := accesses.commuting_claim(scope, pool)):
        pool.is_global, pool.claim = True, claim
        return []
    number, statement = named(scope, "n", numbering("group_id", "num_groups", range(group.rank)))
    array.row = (number.node,)
    group.uniforms.append(number)
    return [statement]


def _declaration(scope: Scope, array: Array) -> t.Stmt:
    choices, shape = scope.choices, [t.Literal(dim.longest) for dim in array.dims]
    first: t.Expr = shape[0]
    if choices.chance(0.25) and scope.allows(feat.Flow.CONSTANT):
        first = t.Name(scope.program.names.new("N"))
        scope.program.constants.append((t.Constant(first.name, shape[0]), INT64))
    value = t.Shared(array.dtype, (first, *shape[1:]))
    if choices.chance(0.5):
        return t.Assign((array.node,), value)
    return t.Declare(array.name, ArrayType(array.dtype) if len(shape) == 1 else array_of(array.dtype, 2), value)


def _first_stores(scope: Scope, group: Group, pool: Pool) -> t.Stmt:
    """Writes a row for each invocation, or else all rows, with the group striding over them."""
    array, names = pool.array, scope.program.names
    counters = [t.Name(names.new("i")) for _ in array.dims]
    indices: list[t.Expr] = [*counters] if pool.is_full else [permuted(scope, group), *counters[1:]]
    if pool.is_exact:
        value = t.Cast(array.dtype, t.Binary("-", indices[0], t.Literal(3)))
    else:
        value = accesses.varying(scope, group, array.dtype)
        if indices[-1] in counters and not array.dtype.is_bool:
            value = t.Binary("+", value, convert(indices[-1], INT64, array.dtype))
    made: t.Stmt = t.Assign((place(scope, pool, indices),), value)
    if array.dims[1:]:
        made = t.ForRange(counters[1].name, (t.Literal(array.dims[1].longest),), (made,))
    return t.ForRange(counters[0].name, (group.me, t.Literal(pool.rows), group.size), (made,)) if pool.is_full else made


def _shown_pools(scope: Scope, group: Group) -> list[t.Stmt]:
    """Sends a row of each shared array to the outputs of each invocation. The others are results as they are."""
    pools = [pool for pool in group.pools if pool.is_shared]
    made = group.release(scope, pools)
    for pool in pools:
        row = permuted(scope, group)
        row = row if pool.rows >= group.capacity else remainder(scope, row, t.Literal(pool.rows))
        rests = [[t.Literal(column)] for dim in pool.array.dims[1:] for column in range(dim.longest)] or [[]]
        made += [observe(scope, place(scope, pool, [row, *rest]), pool.array.dtype) for rest in rests]
    return made


def _kernel(scope: Scope, group: Group, body: t.Block) -> Kernel:
    draft = scope.function
    items = (*draft.params, *draft.outputs)
    dims = {dim: dim.name or f"{dim.longest} cells" for item in items if isinstance(item, Array) for dim in item.dims}
    slots = tuple(_slot(item, draft, dims) for item in items)
    params = tuple(t.Param(item.name, _annotation(slot)) for item, slot in zip(items, slots, strict=True))
    # A helper may have been written for an expression that was then dropped.
    program = prune(finished_program(scope.program, t.Function(ENTRY, params, None, body, "workgroup")), ENTRY)
    sizes = scope.constraints.subgroup_sizes if uses_subgroups(program, ENTRY) else ()
    exact = frozenset(items.index(pool.array) for pool in group.pools if pool.is_exact and not pool.is_shared)
    return Kernel(
        program,
        Signature(False, slots, (), {name: lengths_to_try(dim) for dim, name in dims.items()}),
        tuple(scope.program.numbers),
        min(_WORK_ALLOWED // max(scope.program.work, 1), _MOST_INVOCATIONS),
        Grid(group.rank, group.capacity, sizes, exact, is_tame=scope.constraints.has_dialect),
    )


def _slot(item: Scalar | Array, draft: FunctionDraft, names: dict[Dim, str]) -> Slot:
    if isinstance(item, Scalar):
        return Slot(item.dtype)
    rows = () if not item.row else (INVOCATIONS,) if item.row == draft.output_row else (GROUPS,)
    return Slot(item.dtype, (*rows, *map(names.__getitem__, item.dims)), item.writable, is_disjoint=item.writable)


def _annotation(slot: Slot) -> DType | ArrayType:
    if not slot.dims:
        return slot.dtype
    return array_of(slot.dtype, len(slot.dims)) if slot.dims[1:] else ArrayType(slot.dtype)
