"""Swarm testing: each kernel gets its own few types, and its own weights for the forms, many of them zero.

One fixed mix would make every kernel a thin spread of everything. A fault tends to need a few things, densely.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...oracles.dtypes import BOOL, COMPLEXES, DTYPES, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, INTEGERS, DType
from ...oracles.tree import BITWISE, SHIFTS, Kind
from ..choices import Choices, RandomChoices, Weights
from ..features import vocabulary as feat
from ..features.steering import Bans
from . import calls, idioms, loops, operations, slices, statements, straining, sweeps
from .primitives import is_rare, primitives
from .scope import ExpressionForm, FormFeature, Policy, StatementForm

_StatementWeights = list[tuple[tuple[StatementForm, feat.Feature | None], float]]


class _Form(NamedTuple):
    """A form of expression, with its weight. `kinds` are NumPy's letters (b, i, u, f, c) for the types it can have."""

    make: ExpressionForm
    kinds: str
    weight: float
    feature: FormFeature = None
    costly: bool = False


def _binary(op: str, kinds: str, weight: float, costly: bool = False) -> _Form:
    return _Form(partial(operations.binary, op), kinds, weight, partial(feat.binary, op), costly)


_EXPRESSIONS = (
    *(_binary(op, "iufc", 5) for op in "+-*"),
    _binary("/", "fc", 4),
    *(_binary(op, "iu", 2.5) for op in ("//", "%", *SHIFTS)),
    *(_binary(op, "iu", 2) for op in BITWISE),
    _binary("**", "iuc", 1),
    _Form(operations.comparison, "b", 30),
    *(_binary(op, "b", 1) for op in BITWISE),
    _Form(operations.negation, "b", 2, feat.op("not", feat.NoDType.ANY)),
    _Form(operations.predicate, "b", 2.5),
    _Form(operations.cast, "biufc", 7),
    _Form(operations.round_trip, "iuf", 2),
    _Form(operations.rounding, "iuf", 1.2),
    _Form(partial(operations.unary, "-"), "iufc", 1.5, partial(feat.op, "neg")),
    _Form(partial(operations.unary, "+"), "iufc", 0.3, partial(feat.op, "pos")),
    _Form(partial(operations.unary, "~"), "iu", 1.2, partial(feat.op, "invert")),
    _Form(partial(operations.unary, "abs"), "iuf", 1.5, partial(feat.op, "abs")),
    *(
        _Form(partial(operations.unary, name), "f", 1, partial(feat.math, name))
        for name in ("sqrt", "floor", "ceil", "fabs")
    ),
    _Form(operations.copy_sign, "f", 1.2, partial(feat.math, "copysign")),
    *(_Form(partial(operations.extremum, name), "biuf", 1.3, partial(feat.op, name)) for name in ("min", "max")),
    _Form(operations.conditional, "biufc", 2, feat.Flow.CONDITIONAL),
    _Form(operations.logical, "biufc", 1, feat.Flow.SHORT_CIRCUIT),
    _Form(operations.identity, "iuc", 4),
    _Form(operations.identity, "f", 7),
    _Form(operations.cancelling_terms, "iuf", 3),
    _Form(operations.unary_chain, "iuf", 1.8),
    _Form(operations.small_arithmetic, "biu", 2.5, feat.of_type(INT64)),
    _Form(operations.multiply_add, "fi", 1.5),
    _Form(operations.selection, "iuf", 1, feat.Flow.CONDITIONAL),
    _Form(operations.guarded_division, "iu", 0.6, feat.Flow.CONDITIONAL),
    _Form(operations.repetition, "biufc", 2),
    _Form(operations.walrus, "biufc", 0.7, feat.Flow.WALRUS),
    _Form(operations.named_constant, "biufc", 0.7, feat.Flow.CONSTANT),
    _Form(operations.array_property, "iuf", 0.5, feat.Array.SHAPE),
    _Form(operations.from_parts, "c", 4),
    _Form(operations.conjugate, "c", 2),
    _Form(operations.from_complex, "f", 5),
    _Form(calls.helper_call, "biufc", 1.2, feat.Call.HELPER),
    _Form(calls.recursive_call, "biufc", 0.15, feat.Call.RECURSIVE),
    _Form(operations.costly_function, "f", 28, costly=True),
    *(_binary(op, "f", 5, costly=True) for op in ("//", "%", "**")),
)

_STRAIGHT = (
    (statements.define, 8, None),
    (statements.observed_operation, 8, None),
    (idioms.peepholes, 7, None),
    (statements.update, 3, None),
    (statements.define_converted, 1.5, None),
    (statements.tuple_assignment, 1, feat.Flow.TUPLE_ASSIGNMENT),
    (statements.chained_assignment, 0.4, feat.Flow.CHAINED_ASSIGNMENT),
    (statements.assertion, 0.4, feat.Flow.ASSERT),
    (statements.discarded, 0.2, feat.Flow.EXPRESSION_STATEMENT),
    (idioms.recompute, 1, None),
    (idioms.register_pressure, 0.3, None),
)
_BRANCHING = (
    (statements.branch, 4, feat.Flow.IF),
    (statements.early_return, 1, feat.Flow.EARLY_RETURN),
    (idioms.set_in_branches, 1.5, feat.Flow.IF),
    (idioms.guarded_store, 1, feat.Flow.IF),
    (idioms.nested_bounds, 0.8, feat.Flow.IF),
)
_LOOPING = (
    (loops.axis_loop, 3, feat.Flow.FOR_RANGE),
    (loops.range_loop, 1.5, feat.Flow.FOR_RANGE),
    (loops.while_loop, 1.5, feat.Flow.WHILE),
    (loops.indexed_while, 0.5, feat.Flow.WHILE),
    (loops.element_loop, 1, feat.Flow.FOR_EACH),
    (statements.conditional_break, 3, feat.Flow.BREAK),
    (statements.conditional_continue, 4, feat.Flow.CONTINUE),
    (sweeps.reduction, 3, feat.Flow.FOR_RANGE),
    (sweeps.elementwise, 3, feat.Flow.FOR_RANGE),
    (sweeps.stencil, 1.5, feat.Flow.FOR_RANGE),
    (sweeps.matrix_product, 1.5, feat.Flow.FOR_RANGE),
    (idioms.search, 0.7, feat.Flow.BREAK),
    (idioms.invariant, 1, feat.Flow.FOR_RANGE),
    (idioms.rotation, 2, feat.Flow.FOR_RANGE),
    (idioms.double_buffer, 0.6, feat.Array.LOCAL),
)
_MEMORY = (
    (statements.store, 3, None),
    (statements.local_array, 1, feat.Array.LOCAL),
    (statements.view, 1.2, feat.Array.VIEW),
    (idioms.reload, 1.5, None),
    (idioms.guarded_load, 0.8, None),
    (calls.procedure_call, 1, feat.Call.VIEW),
    (calls.gufunc_call, 0.25, feat.Call.KERNEL),
)
_SLICING = (
    (slices.bound_slice, 8, feat.Array.VIEW),
    (slices.unnamed_slice, 4, None),
    (slices.sliding_window, 3, feat.Array.VIEW),
    (slices.rebound_slice, 4, feat.Array.VIEW),
    (slices.overlapping_slices, 4, feat.Array.VIEW),
    (slices.kept_slice, 2, feat.Array.LOCAL),
)
_STRAINING = (
    (idioms.integer_test, 12, None),
    (straining.crowded_loop, 14, feat.Flow.FOR_RANGE),
    (straining.edge_immediates, 20, None),
    (straining.far_elements, 8, feat.Array.LOCAL),
    (straining.long_branch, 8, feat.Flow.IF),
)

_COMMON_TYPES = (INT64, FLOAT64, FLOAT32, INT32, *(dtype for dtype in INTEGERS if dtype not in (INT64, INT32)), BOOL)
_TYPE_WEIGHTS = {INT64: 2, FLOAT64: 3.5, FLOAT32: 3, INT32: 1.5, BOOL: 0.7}
_RARE_TYPES = Weights((((), 95), ((FLOAT16,), 2.5), (COMPLEXES, 1.25), (COMPLEXES[::-1], 1.25)))
_KINDS: tuple[tuple[Kind, float], ...] = (("vectorize", 25), ("guvectorize", 60), ("plain", 15))
# Ranges of the number of operations that are asked for. Indexing and delivery add about half as many again.
_SIZES = Weights((((1, 3), 5), ((4, 15), 12), ((16, 30), 66), ((31, 70), 15), ((71, 200), 1.8), ((400, 1000), 0.2)))
_COSTLY_OPERATIONS = Weights(enumerate((58, 8, 13, 12, 9)))
_RANKS = Weights(enumerate((12, 7, 3, 1, 0.5), start=1))
_LONGEST_TABLE = 32
_SLICING_SHARE, _STRAINING_SHARE = 0.3, 0.2
_WEIGHT_FACTORS = (0, 0, 0, 0.3, 1, 1, 1, 1, 1.5, 4)


def choose_policy(choices: Choices, bans: Bans, largest: int, kind: Kind | None = None) -> Policy:
    kinds = tuple(pair for pair in _KINDS if bans.allows(feat.Kind(pair[0])))
    kind = kind or choices.weighted(Weights[Kind](kinds or _KINDS))
    # Each choice is made whatever the others were, so that a shrinker can change one without shifting the rest.
    low, high = choices.weighted(_SIZES)
    size = min(low + int(choices.fraction() * (high - low + 1)), largest)
    types, partners = _types(choices, bans)
    costly = choices.weighted(_COSTLY_OPERATIONS) * any(dtype.level > 1 for dtype in types)
    wide = choices.chance(0.04) and size > 15 and kind != "plain"
    rank = min(choices.weighted(_RANKS), 5 if size > 15 else 2)
    is_table = choices.chance(0.7 if is_rare(types[0]) else 0.36) and kind == "guvectorize" and 15 < size <= 70
    # The remaining settings are only probabilities, so they all come from one choice, which is used as a seed.
    seed = choices.below(2**16)
    tuning = RandomChoices(seed)
    may_slice = bans.allows(feat.Array.SLICE)
    slicing = _occasional(_SLICING, _SLICING_SHARE, RandomChoices(f"{seed} slices")) if may_slice else []
    is_strained = size > 15 and not bans.constraints.has_dialect
    strain = _occasional(_STRAINING, _STRAINING_SHARE, RandomChoices(f"{seed} strain")) if is_strained else []
    policy = Policy(
        kind=kind,
        size=size,
        types=types,
        partners=partners,
        expressions=_expression_weights(tuning, costly > 0),
        statements=Weights(_statement_weights(tuning, kind, costly > 0) + slicing + strain),
        depth=tuning.pick((2, 2, 3, 3, 4)),
        constant_share=tuning.pick((0.05, 0.1, 0.15, 0.2, 0.2, 0.3, 0.6)),
        mixed_share=tuning.pick((0.02, 0.1, 0.1, 0.25, 0.5)),
        costly_operations=costly,
        inputs=tuning.between(18, 28) if wide else tuning.between(2, 5 if kind == "plain" else 7),
        outputs={"vectorize": 0, "plain": tuning.below(3)}.get(kind, 20 if wide else tuning.between(3, 9)),
        rank=rank,
        longest=(tuning.pick((9, 9, 9, 9, 20, 40, 72)), 4, 3, 3, 2)[rank - 1],
        awkward_names=tuning.chance(0.25 if bans.constraints.has_dialect else 0.08),
        has_slices=bool(slicing),
        bans=bans,
    )
    return _table_of_primitives(policy) if is_table else policy


def _table_of_primitives(policy: Policy) -> Policy:
    size = min(policy.size + 10, _LONGEST_TABLE)
    statements = Weights[tuple[StatementForm, feat.Feature | None]]([((primitives, None), 1)])
    return replace(policy, size=size, statements=statements, inputs=2, outputs=size + 1)


def _types(choices: Choices, bans: Bans) -> tuple[tuple[DType, ...], tuple[DType, ...]]:
    """The types that a kernel is mostly about, and all those that it may mention."""
    allowed = [dtype for dtype in DTYPES if bans.allows(feat.of_type(dtype))]
    common = [dtype for dtype in _COMMON_TYPES if dtype in allowed] or [INT64]
    weights = Weights((dtype, _TYPE_WEIGHTS.get(dtype, 1)) for dtype in common)
    count = choices.pick((1, 2, 2, 2, 3, 3, 4, 6))
    types = [choices.weighted(weights) for _ in range(6)][:count]
    # Some backends lack these, and every backend must judge nearly all kernels.
    if rare := [dtype for dtype in choices.weighted(_RARE_TYPES) if dtype in allowed]:
        types = [rare[0], rare[0], rare[0].part, *types[:2]]
    return tuple(types), (*common, *rare)


def _expression_weights(tuning: Choices, costly: bool) -> dict[str, Weights[tuple[ExpressionForm, FormFeature]]]:
    # The first form of each kind stays, so that there always is one.
    always_kept = (_EXPRESSIONS[0].make, operations.comparison)
    weighed = [
        (
            form,
            form.weight * (costly if form.costly else tuning.pick(_WEIGHT_FACTORS) or 0.2 * (form.make in always_kept)),
        )
        for form in _EXPRESSIONS
    ]
    return {
        kind: Weights(((form.make, form.feature), weight) for form, weight in weighed if kind in form.kinds)
        for kind in "biufc"
    }


def _statement_weights(tuning: Choices, kind: Kind, costly: bool) -> _StatementWeights:
    always_kept = (statements.define, idioms.peepholes, idioms.library_call)
    groups = (
        (_STRAIGHT, 1),
        (((idioms.library_call, 25, None),), costly),
        (_BRANCHING, tuning.pick((0, 0.5, 1, 1, 2))),
        (_LOOPING, tuning.pick((0, 0, 0.5, 1, 2) if kind == "vectorize" else (0, 0.5, 1, 1, 2))),
        (_MEMORY, tuning.pick((2, 4) if kind == "plain" else (0, 0.5, 1, 2))),
    )
    return [
        ((form, feature), weight * factor * (tuning.pick(_WEIGHT_FACTORS) or 0.3 * (form in always_kept)))
        for group, factor in groups
        for form, weight, feature in group
    ]


def _occasional(
    forms: Sequence[tuple[StatementForm, float, feat.Feature | None]], share: float, tuning: Choices
) -> _StatementWeights:
    """The weights of forms that only a `share` of kernels get, since they are large and crowd out the rest."""
    if not tuning.chance(share):
        return []
    return [((form, feature), weight * (tuning.pick(_WEIGHT_FACTORS) or 0.3)) for form, weight, feature in forms]
