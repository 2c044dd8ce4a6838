"""The forms of expression: one for each operator, cast and function, and some aimed at optimizers' rules."""

from __future__ import annotations

from functools import cache

from ...oracles import tree as t
from ...oracles.dtypes import BOOL, FLOAT64, INT64, UINT64, DType
from ...oracles.mathnames import CONSTANTS, EXACT, FUNCTIONS, PREDICATES
from ...oracles.promotion import binary_type, casts, compare_allowed, literal_value, promote
from ..edges import Number
from ..features import constant_class
from ..features import vocabulary as feat
from .constants import constant, constant_operand, identity_like, literal, recorded_literal, some_number
from .expressions import bounded, condition, convert, expression, length, operand, variable, weak_operand
from .scope import FunctionDraft, Scope

# On a GPU each of these is hundreds of inlined operations, so a kernel has an allowance of them.
_COSTLY_FUNCTIONS = (*sorted(set(FUNCTIONS["postpyc.math"]) - set(EXACT) - set(PREDICATES)), "fmod")
COSTLY_ON_FLOATS = ("//", "%", "**")
_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*", "//": "*", "<<": ">>", ">>": "<<", "&": "|", "|": "&"}


@cache
def _operand_types(op: str, dtype: DType, partners: tuple[DType, ...]) -> tuple[tuple[DType, DType], ...]:
    """The pairs of types for which `op` gives `dtype`. The empty operator stands for promotion alone."""
    types = (dtype, *(other for other in partners if other is not dtype))
    pairs = ((left, right) for left in types for right in types)
    return tuple(pair for pair in pairs if (binary_type(op, *pair) if op else promote(*pair)) is dtype)


def _pair(scope: Scope, op: str, dtype: DType) -> tuple[DType, DType]:
    pairs = _operand_types(op, dtype, scope.policy.partners)
    if scope.choices.chance(scope.policy.mixed_share):
        pair = scope.choices.pick(pairs)
        if all(source is dtype or scope.allows(feat.cast(source, dtype)) for source in pair):
            return pair
    return pairs[0]


def operators(scope: Scope, dtype: DType) -> list[str]:
    """The cheap operators that take two values of this type and give another."""
    choices = ("&", "|", "^") if dtype.is_bool else ("+", "-", "*", "/")
    if dtype.is_integer:
        choices = ("+", "-", "*", "^", "&", "|", "//", "%", "<<", ">>")
    return [op for op in choices if scope.allows(feat.binary(op, dtype))] or [choices[0]]


def _spend_costly(scope: Scope) -> bool:
    """Takes one costly operation from the kernel's allowance. False if none may be used here."""
    if scope.program.costly_left <= 0 or scope.trips > 12 or scope.program.weak_depth:
        return False
    scope.program.costly_left -= 1
    return True


def binary(op: str, scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    choices = scope.choices
    if dtype.is_float and op in COSTLY_ON_FLOATS and not _spend_costly(scope):
        return None
    left_type, right_type = _pair(scope, op, dtype)
    left = operand(scope, left_type, depth)
    # A count or an exponent taken from the whole range nearly always gives 0.
    if (op in t.SHIFTS or op == "**") and right_type.is_integer and not dtype.is_float and choices.chance(0.8):
        most = dtype.bits if op in t.SHIFTS else 4
        small = bounded(scope, most) if choices.chance(0.5) else t.Literal(choices.between(1, most))
        return t.Binary(op, left, convert(small, INT64, right_type))
    if op in ("//", "%") and right_type.is_integer and choices.chance(0.35):
        return t.Binary(op, left, with_constant(scope, op, dtype, "right", some_number(scope, right_type), right_type))
    right = expression(scope, right_type, depth if choices.chance(0.5) else 0)
    side = "left" if left_type is right_type and choices.chance(0.3) else "right"
    value = literal_value(right.value if isinstance(right, t.Cast) else right)
    if value is not None and not _allowed(scope, op, dtype, side, value):
        right = variable(scope, right_type)
    return t.Binary(op, left, right) if side == "right" else t.Binary(op, right, left)


def _allowed(scope: Scope, op: str, dtype: DType, side: str, value: Number | complex) -> bool:
    if not scope.policy.bans:
        return True
    return scope.allows(feat.const(op, dtype, side, constant_class(value, dtype)))


def with_constant(scope: Scope, op: str, dtype: DType, side: str, value: Number, own_type: DType) -> t.Expr:
    """The constant as an operand of `op`, or a variable if steering bans that constant there."""
    return (
        recorded_literal(scope, value, own_type)
        if _allowed(scope, op, dtype, side, value)
        else variable(scope, own_type)
    )


def identity(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    """An operation with a constant that invites simplification: `x + 0.0`, `1 * x`, `x // -1` and their like."""
    choices = scope.choices
    op, value = choices.pick(operators(scope, dtype)), identity_like(scope, dtype)
    other = variable(scope, dtype) if depth < 1 or not choices.chance(0.4) else expression(scope, dtype, depth)
    if choices.chance(0.35):
        return t.Binary(op, with_constant(scope, op, dtype, "left", value, dtype), other)
    if not _allowed(scope, op, dtype, "right", value):
        return other
    return t.Binary(op, other, constant_operand(scope, value, dtype))


def cancelling_terms(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    """Two or three operations on the same few operands, which algebra would simplify: `(x + y) - x`, `x * c / c`."""
    choices, ops = scope.choices, operators(scope, dtype)
    first = variable(scope, dtype)
    pool = (
        first,
        variable(scope, dtype),
        recorded_literal(scope, choices.between(2, 7), dtype),
        constant(scope, dtype),
    )
    op, other = choices.pick(ops), choices.pick(pool)
    made = t.Binary(op, first, other)
    for _ in range(choices.pick((1, 1, 2, 0))):
        scope.spend()
        undo = _INVERSES.get(op, op)
        op = undo if undo in ops and choices.chance(0.5) else choices.pick((op, *ops))
        other = other if choices.chance(0.4) else choices.pick(pool)
        made = t.Binary(op, other, made) if choices.chance(0.25) else t.Binary(op, made, other)
    return made


def small_arithmetic(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    """Arithmetic on values of known range, then a test, `//` or `%` that range analysis may take to be redundant."""
    choices = scope.choices

    def ranged() -> t.Expr:
        count = choices.pick((2, 4, 7, 16, 200))
        return t.Binary("-", bounded(scope, count), t.Literal(choices.pick((0, 1, count // 2, count))))

    value = t.Binary(choices.pick(("+", "-", "*", "*", "&", "|", "^", "%", "//")), ranged(), ranged())
    scope.spend(3)
    if dtype.is_bool:
        return t.Compare((choices.pick(t.COMPARISONS),), (value, t.Literal(choices.pick((0, 0, 0, 1, -1, 3, 15)))))
    return convert(t.Binary(choices.pick(("//", "%")), value, t.Literal(choices.pick((3, 5, -3)))), INT64, dtype)


def multiply_add(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    scope.spend()
    product = t.Binary("*", expression(scope, dtype, depth - 1), variable(scope, dtype))
    op, other = scope.choices.pick("+-"), expression(scope, dtype, depth - 1)
    return t.Binary(op, other, product) if scope.choices.chance(0.5) else t.Binary(op, product, other)


def _apply(scope: Scope, name: str, value: t.Expr) -> t.Expr:
    if name == "abs":
        return t.Builtin(name, (value,))
    if name.isalpha():
        return _math_call(scope, name, (value,))
    # A minus sign would become part of a literal, and could change its type.
    if isinstance(value, t.Literal) and type(value.value) is int:
        value = t.Cast(UINT64 if value.value > INT64.max else INT64, value)
    return t.Unary(name, value)


def _math_call(scope: Scope, name: str, args: tuple[t.Expr, ...]) -> t.Expr:
    # The two modules differ in what `floor` and `ceil` return.
    in_both = name in FUNCTIONS["math"] and name not in ("floor", "ceil")
    return t.MathCall(name, args, "math" if in_both and scope.choices.chance(0.3) else "postpyc.math")


def unary(name: str, scope: Scope, dtype: DType, depth: int) -> t.Expr:
    on_bool = dtype is INT64 and scope.choices.chance(0.1)
    value = operand(scope, BOOL if on_bool else dtype, depth)
    if name == "sqrt" and scope.choices.chance(0.4):
        value = t.Builtin("abs", (value,))
    return _apply(scope, name, value)


def unary_chain(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    """One function of one argument applied to another, for which optimizers have a rule for nearly every pair."""
    names = ("-", "abs", "sqrt", "sqrt", "fabs", "floor", "ceil") if dtype.is_float else ("-", "abs", "~")
    made = variable(scope, dtype)
    for _ in range(2):
        name = scope.choices.pick(names)
        feature = feat.math(name, dtype) if name in FUNCTIONS["math"] else feat.op(t.UNARY_NAMES.get(name, name), dtype)
        made = _apply(scope, name, made) if scope.allows(feature) else made
    scope.spend()
    return made


def _promoted_operands(scope: Scope, dtype: DType, depth: int, most: int) -> tuple[t.Expr, ...]:
    more = scope.choices.between(1, most - 2) if most > 2 and scope.choices.chance(0.2) else 0
    first, *others = _pair(scope, "", dtype) + (dtype,) * more
    made = (operand(scope, first, depth), *(expression(scope, item, depth - 1) for item in others))
    return made[::-1] if not more and scope.choices.chance(0.3) else made


def extremum(name: str, scope: Scope, dtype: DType, depth: int) -> t.Expr:
    return t.Builtin(name, _promoted_operands(scope, dtype, depth, 4))


def logical(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    return t.Logical(scope.choices.pick(("and", "or")), _promoted_operands(scope, dtype, depth, 3))


def conditional(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    return t.Conditional(condition(scope, min(depth, 1)), *_promoted_operands(scope, dtype, depth, 2))


def selection(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    """`x if x < y else y`, or `-x if x < 0 else x`: nearly `min`, `max` or `abs`."""
    choices = scope.choices
    first = variable(scope, dtype)
    second = other = variable(scope, dtype)
    if choices.chance(0.3):
        second, other = literal(0, dtype), _apply(scope, "-", first)
    scope.spend()
    return t.Conditional(t.Compare((choices.pick(t.COMPARISONS),), (first, second)), *choices.sample((first, other), 2))


def guarded_division(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    """A division that would trap on most processors if it were moved above its test."""
    divisor = variable(scope, dtype)
    test = t.Compare((scope.choices.pick(("!=", ">")),), (divisor, literal(0, dtype)))
    quotient = t.Binary(scope.choices.pick(("//", "%")), expression(scope, dtype, depth), divisor)
    scope.spend(2)
    if scope.constraints.has_dialect and scope.choices.chance(0.7):
        chain = t.Compare(("<", "<="), (literal(0, dtype), divisor, quotient))
        return t.Cast(
            dtype, scope.choices.pick((chain, t.Logical("and", (test, t.Compare((">",), (quotient, divisor))))))
        )
    return t.Conditional(test, quotient, expression(scope, dtype, 0))


def _cast_partner(scope: Scope, dtype: DType) -> DType | None:
    pool = scope.policy.partners if scope.choices.chance(0.6) else scope.policy.types
    other = scope.choices.pick(pool)
    return other if casts(other, dtype) and scope.allows(feat.cast(other, dtype)) else None


def cast(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    source = _cast_partner(scope, dtype)
    if source is None:
        return None
    narrows = source.level > dtype.level or source.size > dtype.size
    return t.Cast(dtype, (weak_operand if narrows else operand)(scope, source, depth))


def round_trip(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    """A cast to another type and back, which changes some values."""
    alike = [other for other in scope.policy.partners if other.level == dtype.level and other is not dtype]
    middle = scope.choices.pick(alike) if alike and scope.choices.chance(0.5) else _cast_partner(scope, dtype)
    if not (middle and casts(dtype, middle) and scope.allows(feat.cast(dtype, middle))):
        return None
    scope.spend()
    return t.Cast(dtype, t.Cast(middle, weak_operand(scope, dtype, min(depth, 1))))


def _some_float(scope: Scope) -> DType | None:
    floats = [dtype for dtype in scope.policy.partners if dtype.is_float]
    return scope.choices.pick(floats) if floats else None


def rounding(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    """`round`, or `floor`, `ceil` or `trunc` from `math`."""
    source = scope.some_type() if scope.choices.chance(0.1) else _some_float(scope)
    name = scope.choices.pick(("round", "trunc", "floor", "ceil"))
    if not source or source.is_complex or not scope.allows(feat.math(name, source)):
        return None
    args = (weak_operand(scope, source, depth),)
    return convert(t.Builtin(name, args) if name == "round" else t.MathCall(name, args, "math"), INT64, dtype)


def _math_arguments(scope: Scope, dtype: DType, depth: int, count: int) -> tuple[t.Expr, ...]:
    types = [dtype] * count
    if scope.choices.chance(scope.policy.mixed_share):
        narrower = [
            item for item in scope.policy.partners if item.level < 2 or (item.is_float and item.size < dtype.size)
        ]
        other = scope.choices.pick(narrower or [dtype])
        if count > 1 or (dtype is FLOAT64 and not other.is_float):
            types[scope.choices.below(count)] = other
    return tuple(operand(scope, item, depth) for item in types)


def copy_sign(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    return _math_call(scope, "copysign", _math_arguments(scope, dtype, depth, 2))


def costly_function(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    name = scope.choices.pick(_COSTLY_FUNCTIONS)
    if not (scope.allows(feat.math(name, dtype)) and _spend_costly(scope)):
        return None
    return _math_call(scope, name, _math_arguments(scope, dtype, min(depth, 1), FUNCTIONS["postpyc.math"][name]))


def predicate(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    source, name = _some_float(scope), scope.choices.pick(sorted(PREDICATES))
    if not source or not scope.allows(feat.math(name, source)):
        return None
    return _math_call(scope, name, (weak_operand(scope, source, depth),))


def negation(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    return t.Unary("not", condition(scope, depth))


def comparison(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    choices, policy = scope.choices, scope.policy
    types, ops = [scope.some_type()], []
    for _ in range(2 if choices.chance(0.15) and scope.allows(feat.Flow.CHAIN) else 1):
        ops.append(choices.pick(t.COMPARISONS))
        types.append(choices.pick(policy.partners) if choices.chance(policy.mixed_share) else types[-1])
        left, right = types[-2:]
        feature = feat.binary(ops[-1], promote(left, right))
        if not (compare_allowed(ops[-1], left, right) and scope.allows(feature)):
            return None
    first = weak_operand(scope, types[0], depth)
    if len(ops) == 1 and types[0].level in (1, 2) and choices.chance(0.35):
        return t.Compare((ops[0],), (first, _close_to(scope, first, types[0])))
    return t.Compare(tuple(ops), (first, *(weak_operand(scope, item, depth - 1) for item in types[1:])))


def _close_to(scope: Scope, value: t.Expr, dtype: DType) -> t.Expr:
    """An expression that `value` will often equal or nearly equal."""
    choices = scope.choices
    if not isinstance(value, t.Name) or not choices.chance(0.3):
        return constant_operand(
            scope, identity_like(scope, dtype) if choices.chance(0.4) else some_number(scope, dtype), dtype
        )
    return t.Binary(choices.pick("+-"), value, literal(1, dtype)) if choices.chance(0.6) else value


def walrus(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    targets = [item for item in scope.scalars() if item.dtype is dtype and item.assignable]
    if not targets:
        return None
    target = scope.choices.pick(targets)
    value = expression(scope, dtype, depth)
    value = t.Binary(operators(scope, dtype)[0], target.node, value) if target.needs_output else value
    scope.wrote(target)
    assignment = t.Walrus(target.name, value)
    # With the variable on its left, the result shows whether that was read first.
    return t.Binary(operators(scope, dtype)[0], target.node, assignment) if scope.choices.chance(0.5) else assignment


def repetition(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    """An expression that was written before. Its operands may have changed since."""
    earlier = [made for made, own in scope.seen[-12:] if own is dtype]
    if not earlier:
        return None
    made = scope.choices.pick(earlier)
    scope.spend(2)
    if isinstance(made, t.Binary) and made.op in ("+", "-", "*", "&") and scope.choices.chance(0.3):
        return t.Binary(made.op, made.right, made.left)
    return made


def constant_expression(scope: Scope, dtype: DType) -> t.Expr:
    """A random expression of constants alone, fit for a module's constant or a default argument."""
    closed = FunctionDraft("plain", input_room=0, call_depth=9)
    return expression(Scope(scope.program, closed), dtype, scope.choices.below(3))


def named_constant(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    choices, program = scope.choices, scope.program
    if dtype is FLOAT64 and choices.chance(0.3):
        module = choices.pick(sorted(CONSTANTS))
        return t.MathConstant(choices.pick(sorted(CONSTANTS[module])), module)
    known = [item.name for item, own in program.constants if own is dtype]
    if known and (len(program.constants) > 5 or choices.chance(0.5)):
        return t.Name(choices.pick(known))
    value = constant_expression(scope, dtype)
    program.constants.append((t.Constant(program.names.new("K"), value, dtype if choices.chance(0.5) else None), dtype))
    return t.Name(program.constants[-1][0].name)


def array_property(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    if not scope.arrays():
        return None
    array = scope.choices.pick(scope.arrays())
    value = (
        t.Attribute(array.node, "ndim") if scope.choices.chance(0.2) else length(scope, scope.choices.pick(array.dims))
    )
    return convert(value, INT64, dtype)


def from_parts(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    return t.MakeComplex(dtype, expression(scope, dtype.part, depth), expression(scope, dtype.part, depth))


def conjugate(scope: Scope, dtype: DType, depth: int) -> t.Expr:
    return t.Attribute(expression(scope, dtype, depth), "conjugate")


def from_complex(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    whole = [item for item in scope.policy.types if item.is_complex and item.part is dtype]
    if not whole:
        return None
    name, value = scope.choices.pick(("real", "imag", "abs")), operand(scope, whole[0], depth)
    if name == "abs":
        return t.Builtin(name, (value,)) if _spend_costly(scope) else None
    return t.Attribute(value, name)
