"""Shapes of code that strain a code generator: its registers, the fields of its instructions, and its branches."""

from __future__ import annotations

from ...oracles import tree as t
from ...oracles.dtypes import BOOL, INT64, DType
from ..edges import Number
from ..features import vocabulary as feat
from .calls import helper_call, recursive_call
from .constants import recorded_literal
from .delivery import close_block
from .expressions import bounded, condition, expression, operation, variable
from .loops import affordable, some_dim, sweep
from .operations import costly_function, operators, predicate
from .scope import Scalar, Scope
from .statements import combined, declare, observe

# The widths that machines give to a shift count, an immediate or a displacement, with its sign and without.
_FIELD_WIDTHS = (5, 6, 7, 7, 8, 9, 11, 12, 12, 15, 16, 24, 31, 31, 32, 32)
_MOVE_WIDTHS = (16, 31, 32, 48)
_DISPLACEMENT_WIDTHS = (7, 7, 7, 8, 8, 12)
# A kernel has a copy of a local array for each element that a device runs at once.
_LONGEST_LOCAL = 520


def _real_type(scope: Scope) -> DType:
    return scope.choices.pick([dtype for dtype in scope.policy.types if dtype.level in (1, 2)] or [INT64])


def _live_values(scope: Scope, count: int) -> tuple[list[Scalar], list[t.Stmt]]:
    """New variables of one or two types, which differ and are all needed at the end; and their first assignments."""
    types = (_real_type(scope), _real_type(scope))[: scope.choices.pick((1, 1, 2))]
    declared = []
    for number in range(count):
        dtype = types[number % len(types)]
        value = t.Binary("+", variable(scope, dtype), recorded_literal(scope, number, dtype))
        declared.append(declare(scope, dtype, value, always_output=True))
    scope.spend(count)
    return [item for item, _ in declared], [start for _, start in declared]


def _some_call(scope: Scope, dtype: DType) -> t.Expr | None:
    """A call, mostly of a kind that no compiler can inline."""
    if dtype.is_float and (call := costly_function(scope, dtype, 0)):
        return call
    recursive = scope.choices.chance(0.7) and scope.allows(feat.Call.RECURSIVE) and recursive_call(scope, dtype, 0)
    return recursive or (helper_call(scope, dtype, 0) if scope.allows(feat.Call.HELPER) else None)


def _shuffle(scope: Scope, values: list[Scalar]) -> t.Stmt:
    """Hands values of one type round in any permutation, so with cycles of all lengths."""
    names = [item.node for item in values if item.dtype is values[0].dtype]
    pairs = [names[index ^ 1] if index ^ 1 < len(names) else name for index, name in enumerate(names)]
    sources = pairs if scope.choices.chance(0.4) else scope.choices.sample(names, len(names))
    return t.Assign((t.TupleOf(tuple(names)),), t.TupleOf(tuple(sources)))


def crowded_loop(scope: Scope) -> list[t.Stmt] | None:
    """A loop that carries about as many values as some machine has registers, or more, and may shuffle them or call."""
    choices, dim = scope.choices, some_dim(scope)
    if scope.level > 1 or scope.function.call_depth or dim is None or not affordable(scope, (dim,)):
        return None
    values, starts = _live_values(scope, choices.pick((6, 10, 14, 16, 18, 20, 24, 30, 36)))

    def body(inner: Scope) -> t.Block:
        made = [combined(inner, item.node, item.dtype) for item in choices.sample(values, choices.below(3))]
        if choices.chance(0.4) and (call := _some_call(inner, (item := choices.pick(values)).dtype)):
            made.append(combined(inner, item.node, item.dtype, call))
        if not made or (choices.chance(0.6) and scope.allows(feat.Flow.TUPLE_ASSIGNMENT)):
            made.insert(choices.below(len(made) + 1), _shuffle(inner, values))
        return (*made, *close_block(inner))

    return [*starts, sweep(scope, (dim,), body)]


def _field_edges(scope: Scope, dtype: DType) -> list[Number]:
    """Neighbouring constants, of which some just fit a field of an instruction and some just fail to."""
    choices = scope.choices
    sign = choices.pick((1, 1, -1))
    if dtype.is_float:  # a few bits of fraction and of exponent
        scale = sign * 2.0 ** choices.pick((-4, -3, 0, 4, 5))
        return [(1 + fraction / 32) * scale for fraction in choices.pick(((0, 1, 2), (30, 31, 32)))]
    width, form = choices.pick([each for each in _FIELD_WIDTHS if each <= dtype.bits]), choices.below(8)
    edge, step = sign * 2**width, 1
    if form == 0:  # a field that is shifted
        step <<= choices.pick((12, 16, 32, 48)) % dtype.bits
        edge *= step
    elif form == 1:  # a run of ones, perhaps repeated, as a mask has
        period = choices.pick([each for each in (4, 8, 16, 32, 64) if each <= dtype.bits])
        run = (1 << choices.between(1, period - 1)) - 1 << choices.below(period)
        edge = sum(run << at for at in range(0, dtype.bits, period))
    return [dtype.wrap(each) for each in (edge - step, edge, edge + step)]


def _use_of(scope: Scope, constant: t.Expr, dtype: DType) -> t.Stmt:
    """Sends a constant to an output, in one of the ways that an instruction may take it."""
    choices, form = scope.choices, scope.choices.below(10)
    other = variable(scope.of_parameters(), dtype)
    left, right = (other, constant)[:: choices.pick((1, 1, -1))]
    scope.spend()
    if form < 2 and scope.allows(feat.binary(op := choices.pick(t.COMPARISONS), dtype)):
        return observe(scope, t.Compare((op,), (left, right)), BOOL)
    if form < 5 and scope.allows(feat.Flow.CONDITIONAL):
        return observe(scope, t.Conditional(condition(scope.of_parameters(), 1), left, right), dtype)
    if form < 7:  # an instruction may scale one operand, by a power of two
        scaled = t.Binary("*", other, recorded_literal(scope, choices.between(2, 12), dtype))
        return observe(scope, t.Binary(choices.pick("++-"), scaled, constant), dtype)
    return observe(scope, t.Binary(choices.pick(operators(scope, dtype)[:6]), left, right), dtype)


def edge_immediates(scope: Scope) -> list[t.Stmt]:
    """Operations on a parameter and a constant, with constants from both sides of the edge of a field."""
    made = []
    for _ in range(scope.choices.between(1, 3)):
        # Only 64 bits are wider than every field.
        dtype = INT64 if scope.choices.chance(0.5) and INT64 in scope.policy.partners else _real_type(scope)
        made += [_use_of(scope, recorded_literal(scope, each, dtype), dtype) for each in _field_edges(scope, dtype)]
    if INT64 in scope.policy.partners and scope.allows(feat.Flow.CONDITIONAL) and scope.choices.chance(0.5):
        made += _edges_in_registers(scope)
    return made


def _edges_in_registers(scope: Scope) -> list[t.Stmt]:
    """Choices between two constants. One must be put in a register, by instructions with fields of their own."""
    choices, made = scope.choices, []
    for width in choices.sample(_MOVE_WIDTHS, 2):
        edge = choices.pick((1, 1, -1)) * 2**width
        constants = [recorded_literal(scope, edge + step, INT64) for step in (-1, 0, 1)]
        for pair in zip(constants, constants[1:] + constants[:1], strict=True):
            made.append(observe(scope, t.Conditional(condition(scope.of_parameters(), 0), *pair), INT64))
    scope.spend(len(made))
    return made


def far_elements(scope: Scope) -> list[t.Stmt] | None:
    """Loads and stores in a local array, at about the offsets where a displacement needs a longer form."""
    choices, dtype = scope.choices, _real_type(scope)
    if scope.loops or scope.function.call_depth or not scope.allows(feat.Array.LOCAL):
        return None
    edge = min(2 ** choices.pick(_DISPLACEMENT_WIDTHS) // dtype.size, _LONGEST_LOCAL - 4)
    array = t.Name(scope.program.names.new("b"))
    start = t.Assign((array,), t.ArrayRepeat(expression(scope, dtype, 0), t.Literal(edge + 4)))

    def place() -> t.Expr:
        scope.spend()
        near = t.Literal(edge - choices.below(3))
        return t.Index(array, (t.Binary("+", bounded(scope, 4), near) if choices.chance(0.3) else near,))

    made: list[t.Stmt] = [start, *(t.Assign((place(),), variable(scope, dtype)) for _ in range(choices.between(1, 3)))]
    # The load is used only after a store that may change its element.
    earlier, load = declare(scope, dtype, place())
    made += [load, t.Assign((place(),), operation(scope, dtype, 1))]
    value = t.Binary(choices.pick(operators(scope, dtype)[:4]), place(), scope.read(earlier))
    return [*made, observe(scope, value, dtype)]


def long_branch(scope: Scope) -> list[t.Stmt] | None:
    """A branch over straight code that is about as long as a short branch reaches, or much longer."""
    choices = scope.choices
    if scope.level > 2:
        return None
    values, starts = _live_values(scope, 3)
    test = (choices.chance(0.3) and predicate(scope, BOOL, 0)) or condition(scope, 1)

    def term(inner: Scope, dtype: DType) -> t.Expr:
        return (
            recorded_literal(inner, choices.between(3, 300), dtype) if choices.chance(0.7) else variable(inner, dtype)
        )

    arms = []
    for _ in range(choices.between(1, 2)):
        inner, count = scope.branch(), choices.between(10, 24) if choices.chance(0.8) else 40
        updates = [combined(inner, item.node, item.dtype, term(inner, item.dtype)) for item in (values * count)[:count]]
        arms.append((*updates, *close_block(inner)))
    return [*starts, t.If(test, *arms)]
