"""Opening statements for a kernel. Each tests one rule of the language, and sends its result straight to an output.

Forms chosen one at a time come to some rules once in a thousand kernels. That is soon enough for our backends, but
another compiler may take a second for each. So some of its kernels open with a template, on a rule not known to be
broken.
"""

from __future__ import annotations

from functools import partial
from itertools import pairwise

from ...oracles import tree as t
from ...oracles.dtypes import BOOL, COMPLEX128, COMPLEXES, FLOAT64, INT64, SIGNED, UINT64, UNSIGNED, DType
from ...oracles.mathnames import CONSTANTS, EXACT, FUNCTIONS, PREDICATES
from ...oracles.promotion import binary_type, converts, promote
from ..choices import Choices
from ..features import vocabulary as feat
from ..features.steering import Bans
from ..features.vocabulary import Rule
from .calls import call_on
from .constants import constant
from .delivery import store_to_output
from .expressions import bounded, new_array_input
from .loops import range_loop
from .scope import Dim, Scalar, Scope, StatementForm
from .slices import bound_slice
from .statements import declare, observe, view

_NAMES_AT_ONCE = 4


def _input(scope: Scope, dtype: DType) -> t.Name:
    return scope.new_input(dtype).node


def _among(scope: Scope, dtypes: tuple[DType, ...]) -> DType:
    return scope.choices.pick([dtype for dtype in dtypes if scope.allows(feat.of_type(dtype))] or dtypes)


def _real(scope: Scope) -> DType:
    return scope.some_type().part


def _test(scope: Scope, *operands: t.Expr) -> t.Expr:
    return t.Compare(tuple(scope.choices.pick(t.COMPARISONS) for _ in operands[1:]), operands)


def _counter(scope: Scope) -> tuple[Scalar, t.Stmt]:
    return declare(scope, INT64, t.Literal(0), always_output=True)


def _skipped_walrus(rule: Rule, scope: Scope) -> list[t.Stmt]:
    """A walrus in an operand that is at times skipped. A division would not do: a C compiler may move it."""
    dtype = _real(scope)
    first, second, third = (_input(scope, dtype) for _ in range(3))
    mark, start = declare(scope, dtype, first, always_output=True)
    effect = t.Walrus(mark.name, third)
    if rule is Rule.LAZY_ARM:
        arms = scope.choices.sample((effect, second), 2)
        return [start, observe(scope, t.Conditional(_test(scope, first, second), *arms), dtype)]
    if rule is Rule.LAZY_LINK:
        return [start, observe(scope, _test(scope, first, second, effect), BOOL)]
    tests = _test(scope, first, second), _test(scope, second, effect)
    return [start, observe(scope, t.Logical(scope.choices.pick(("and", "or")), tests), BOOL)]


def _index_with_effect(scope: Scope) -> list[t.Stmt] | None:
    dtype = _among(scope, (INT64, FLOAT64))
    store = store_to_output(scope, _input(scope, dtype), dtype, spare=0 if scope.function.kind == "plain" else 1)
    if not isinstance(store, t.Assign) or not isinstance(place := store.targets[0], t.Index):
        return None
    count, start = _counter(scope)
    position = t.Binary("*", t.Walrus(count.name, t.Binary("+", count.node, t.Literal(1))), t.Literal(0))
    return [store, start, t.AugAssign(t.Index(place.array, (position,)), "+", _input(scope, dtype))]


def _far_range(scope: Scope) -> list[t.Stmt]:
    """A `range` loop whose value after the last overflows Int64, with a long step or a short one."""
    choices = scope.choices
    sign = choices.pick((1, 1, -1)) if scope.allows(Rule.RANGE_DOWN) else 1
    end = t.Literal(INT64.max if sign > 0 else INT64.min)
    if choices.chance(0.5):
        start, step = t.Binary("-" if sign > 0 else "+", end, bounded(scope, 8)), choices.between(2, 5)
    else:
        start, step = _input(scope, INT64), choices.pick((2**62, 2**62 + 1, INT64.max))
    stop = end if step < 8 or choices.chance(0.5) else _input(scope, INT64)
    (count, first), name = _counter(scope), scope.program.names.new("i")
    body = choices.pick((t.AugAssign(count.node, "+", t.Literal(1)), t.Assign((count.node,), t.Name(name))))
    return [first, t.ForRange(name, (start, stop, t.Literal(sign * step)), (body,))]


def _function_names(scope: Scope) -> list[t.Stmt]:
    dtype = _real(scope)
    value: t.Expr = _input(scope, dtype)
    for _ in range(_NAMES_AT_ONCE):
        name, param = scope.program.names.awkward("helper"), scope.program.names.new("x")
        scope.program.functions.append(t.Function(name, (t.Param(param, dtype),), dtype, (t.Return(t.Name(param)),)))
        value = t.Call(name, (value,))
    return [observe(scope, value, dtype)]


def _variable_names(scope: Scope) -> list[t.Stmt]:
    dtype = _real(scope)
    for _ in range(_NAMES_AT_ONCE):
        scope.function.add(Scalar(scope.program.names.awkward("x"), dtype))
    names = [
        scope.function.scalars[-1].node,
        *(t.Name(scope.program.names.awkward("v")) for _ in range(_NAMES_AT_ONCE)),
    ]
    copies = [t.Assign((new,), old) for old, new in pairwise(names)]
    return [*copies, observe(scope, names[-1], dtype)]


def _mixed_signs(is_comparison: bool, scope: Scope) -> list[t.Stmt] | None:
    signed, unsigned = _among(scope, SIGNED), _among(scope, UNSIGNED)
    left, right = scope.choices.sample((_input(scope, signed), _input(scope, unsigned)), 2)
    if is_comparison:
        return [observe(scope, _test(scope, left, right), BOOL)]
    dtype = promote(signed, unsigned)
    if unsigned is UINT64 or dtype is None:
        return None
    return [observe(scope, t.Binary(scope.choices.pick(("+", "-", "*", "//")), left, right), dtype)]


def _bool_arithmetic(scope: Scope) -> list[t.Stmt] | None:
    op, first = scope.choices.pick(("+", "-", "*", "")), _input(scope, BOOL)
    dtype = binary_type(op or "-", BOOL, BOOL)
    return dtype and [observe(scope, t.Binary(op, first, _input(scope, BOOL)) if op else t.Unary("-", first), dtype)]


def _math_of_integer(scope: Scope) -> list[t.Stmt]:
    names = sorted(name for name, arity in FUNCTIONS["postpyc.math"].items() if arity == 1)
    name = scope.choices.pick([name for name in names if name == "sqrt" or name not in (*EXACT, *PREDICATES)])
    return [observe(scope, t.MathCall(name, (_input(scope, _among(scope, SIGNED + UNSIGNED)),)), FLOAT64)]


def _bare_annotation(scope: Scope) -> list[t.Stmt]:
    dtype = scope.some_type()
    source = scope.choices.pick([other for other in scope.policy.partners if converts(other, dtype)] or [dtype])
    value, target = _input(scope, source), scope.new_scalar(dtype, always_output=True)
    return [t.Declare(target.name, dtype), t.Assign((target.node,), value)]


def _non_finite_constant(scope: Scope) -> list[t.Stmt]:
    module = scope.choices.pick(sorted(CONSTANTS))
    name = scope.choices.pick([name for name in CONSTANTS[module] if name.lower() in ("inf", "nan")])
    return [observe(scope, t.MathConstant(name, module), FLOAT64)]


def _complex_from_parts(scope: Scope) -> list[t.Stmt] | None:
    dtype = scope.choices.pick(COMPLEXES)
    if not (scope.allows(feat.of_type(dtype)) and scope.allows(feat.op("complex", dtype))):
        return None
    return [observe(scope, t.MakeComplex(dtype, _input(scope, dtype.part), _input(scope, dtype.part)), dtype)]


def _bound_deep_inside(scope: Scope) -> list[t.Stmt]:
    """A local that is first assigned in a nested branch, and then on every other path."""
    dtype = _real(scope)
    first, second = _input(scope, dtype), _input(scope, dtype)
    target = scope.new_scalar(dtype, always_output=True).node
    one, other = t.Assign((target,), first), t.Assign((target,), second)
    outer, inner = _test(scope, first, second), _test(scope, second, first)
    if scope.choices.chance(0.5):
        return [t.If(outer, (t.If(inner, (one,), (other,)),), (other,))]
    return [t.If(outer, (t.If(inner, (one,)),)), other]


def _arguments(feature: feat.Call, scope: Scope) -> list[t.Stmt]:
    """A helper whose result shows which value came to which parameter."""
    dtype, names = _real(scope), scope.program.names
    first, second = _input(scope, dtype), _input(scope, dtype)
    default = constant(scope, dtype) if feature is feat.Call.DEFAULT else None
    params = t.Param(names.new("x"), dtype), t.Param(names.new("x"), dtype, default=default)
    helper = t.Function(names.new("helper"), params, dtype, (t.Return(t.Name(scope.choices.pick(params).name)),))
    scope.program.functions.append(helper)
    keywords = t.Keyword(params[1].name, second), t.Keyword(params[0].name, first)
    return [observe(scope, t.Call(helper.name, (first,)) if default else t.Call(helper.name, (), keywords), dtype)]


def _passed_array(rank: int, scope: Scope) -> list[t.Stmt] | None:
    scope.function.dims += [Dim(2, min(scope.policy.longest, 3), name) for name in "nm"[:rank]]
    array = new_array_input(scope, scope.some_type(), tuple(scope.function.dims))
    if array is None:
        scope.function.dims.clear()
    return array and [observe(scope, call_on(scope, array), array.dtype)]


# Each template with the feature that it tests. It is not used while that feature is banned.
TEMPLATES: tuple[tuple[feat.Feature, StatementForm], ...] = (
    *((rule, partial(_skipped_walrus, rule)) for rule in (Rule.LAZY_LINK, Rule.LAZY_ARM, Rule.SHORT_CIRCUIT)),
    (Rule.INDEX_ONCE, _index_with_effect),
    (Rule.RANGE_LIMIT, _far_range),
    *((rule, range_loop) for rule in (Rule.RANGE_DOWN, Rule.RANGE_READ_ONCE)),
    *((rule, range_loop) for rule in (Rule.LOOP_VARIABLE_AFTER, Rule.LOOP_VARIABLE_ASSIGNED)),
    (Rule.AWKWARD_NAME_FUNCTION, _function_names),
    (Rule.AWKWARD_NAME_VARIABLE, _variable_names),
    (Rule.MIXED_SIGN_COMPARISON, partial(_mixed_signs, True)),
    (Rule.MIXED_SIGN_ARITHMETIC, partial(_mixed_signs, False)),
    (Rule.BOOL_ARITHMETIC, _bool_arithmetic),
    (Rule.INTEGER_MATH, _math_of_integer),
    (Rule.BARE_ANNOTATION, _bare_annotation),
    (Rule.NON_FINITE_CONSTANT, _non_finite_constant),
    (Rule.BOUND_IN_BLOCK, _bound_deep_inside),
    (feat.op("complex", COMPLEX128), _complex_from_parts),
    (feat.Array.VIEW, view),
    (feat.Array.SLICE, bound_slice),
    *((feature, partial(_arguments, feature)) for feature in (feat.Call.DEFAULT, feat.Call.KEYWORD)),
    (feat.Call.VIEW, partial(_passed_array, 1)),
    (Rule.ROW_VIEW, partial(_passed_array, 2)),
)


def choose_template(choices: Choices, bans: Bans) -> StatementForm | None:
    forms = [form for feature, form in TEMPLATES if bans.allows(feature)]
    return choices.pick(forms) if forms else None
