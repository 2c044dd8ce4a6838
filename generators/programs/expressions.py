"""Expressions of an exact type: the choice of a form, the leaves, and elements of arrays."""

from __future__ import annotations

from ...oracles.dtypes import BOOL, FLOAT64, INT64, INTEGERS, SIGNED, UINT64, DType
from ...oracles.promotion import converts
from ...oracles.tree import Attribute, Binary, Builtin, Cast, Expr, Extent, Index, Literal, Logical, Name, Unary
from ..features import vocabulary as feat
from .constants import constant
from .scope import MOST_TRIPS, Array, Counter, Dim, Scope


def expression(scope: Scope, dtype: DType, depth: int) -> Expr:
    """An expression of this type, at most about `depth` operations deep."""
    return scope.choices.part(lambda: _operation_or_leaf(scope, dtype, depth, scope.policy.constant_share))


def operand(scope: Scope, dtype: DType, depth: int) -> Expr:
    """Like `expression`, but seldom a constant, for where that would leave nothing to compute at run time."""
    return scope.choices.part(lambda: _operation_or_leaf(scope, dtype, depth, scope.policy.constant_share**2))


def _operation_or_leaf(scope: Scope, dtype: DType, depth: int, constant_share: float) -> Expr:
    # The choice is made even at depth 0, so that a shrinker can lift a part to any depth.
    if scope.choices.chance(0.8) and depth > 0:
        return operation(scope, dtype, depth)
    return constant(scope, dtype) if scope.choices.chance(constant_share) else variable(scope, dtype)


def operation(scope: Scope, dtype: DType, depth: int) -> Expr:
    """Like `expression`, but a leaf only if no form fits."""
    program, forms = scope.program, scope.policy.expressions[dtype.kind]
    for _ in range(6):
        form, feature = scope.choices.weighted(forms)
        if scope.policy.bans and not scope.allows(feature(dtype) if callable(feature) else feature):
            continue
        before = program.costly_left, program.calls
        made = form(scope, dtype, depth - 1)
        if made is not None:
            scope.spend()
            if before == (program.costly_left, program.calls):
                scope.seen.append((made, dtype))
            return made
    return variable(scope, dtype)


def weak_operand(scope: Scope, dtype: DType, depth: int) -> Expr:
    """An operand that barely affects the result, as in a comparison. A variable that it reads still needs an output."""
    scope.program.weak_depth += 1
    made = operand(scope, dtype, depth)
    scope.program.weak_depth -= 1
    return made


def convertible(scope: Scope, dtype: DType, depth: int) -> Expr:
    """An expression that converts to this type without a cast, and mostly has it."""
    if scope.choices.chance(scope.policy.mixed_share):
        source = scope.choices.pick([other for other in scope.policy.partners if converts(other, dtype)] or [dtype])
        if scope.allows(feat.cast(source, dtype)):
            return expression(scope, source, depth)
    return expression(scope, dtype, depth)


def condition(scope: Scope, depth: int = 2) -> Expr:
    """An expression for use as a test. Only its truth is asked for, so it may have any type."""
    choices = scope.choices
    roll = choices.fraction()
    if roll < 0.7 or depth < 1:
        return operation(scope, BOOL, max(depth, 1))
    if roll < 0.8:
        return weak_operand(scope, scope.some_type(), depth - 1)
    scope.spend()
    if roll < 0.85:
        return Unary("not", condition(scope, depth - 1))
    operands = tuple(condition(scope, depth - 1) for _ in range(choices.pick((2, 2, 2, 3))))
    return Logical(choices.pick(("and", "or")), operands)


def convert(value: Expr, source: DType, target: DType) -> Expr:
    if source is target:
        return value
    if source.is_complex and not target.is_complex:
        real = Attribute(value, "real")
        # Only a name is cheap to write twice.
        both = Binary("-", real, Attribute(value, "imag")) if isinstance(value, Name) else real
        return convert(both, source.part, target)
    return Cast(target, value)


def variable(scope: Scope, dtype: DType) -> Expr:
    """A value that is not known until run time, if there is any."""
    choices = scope.choices
    # `x - x` and `x < x` have forms of their own. By accident they would only hide things.
    latest = scope.program.latest
    visible = [item for item in scope.scalars() if item is not latest or (item.unread and not scope.program.weak_depth)]
    scope.program.latest = None
    alike = [item for item in visible if item.dtype is dtype]
    unread = [item for item in alike if item.unread and not item.always_output]
    if unread and not choices.chance(0.3):
        return scope.read(choices.pick(unread))
    if choices.chance(0.6 if scope.loops else 0.25) and (loaded := load(scope, dtype)):
        return loaded
    if scope.function.input_room > 0 and (not alike or choices.chance(max(0.8 / len(alike), scope.policy.inputs / 40))):
        return scope.new_input(dtype).node
    if alike:
        return scope.read(choices.pick(alike))
    # A cast from another type has few of this one's edge values, so the kernel may go a little past its room.
    function = scope.function
    if function.call_depth == 0 and function.input_room > -3 and all(x.dtype is not dtype for x in function.scalars):
        return scope.new_input(dtype).node
    others = [item for item in visible if scope.allows(feat.cast(item.dtype, dtype))]
    if others:
        other = choices.pick(others)
        scope.program.latest = other
        return convert(other.node, other.dtype, dtype)
    last = [item for item in scope.scalars() if item.dtype is dtype]
    return scope.read(last[0]) if last else constant(scope, dtype)


def integer(scope: Scope, depth: int = 1) -> Expr:
    """Any Int64 that depends on the inputs."""
    source = scope.choices.pick([item for item in scope.policy.types if item.is_integer] or [INT64])
    return convert(weak_operand(scope, source, depth), source, INT64)


def bounded(scope: Scope, count: int) -> Expr:
    """An Int64 from 0 to `count - 1` that depends on the inputs."""
    scope.spend()
    if count & (count - 1) == 0 and scope.allows(feat.op("and", INT64)) and scope.choices.chance(0.7):
        return Binary("&", integer(scope), Literal(count - 1))
    return remainder(scope, integer(scope), Literal(count))


def remainder(scope: Scope, value: Expr, count: Expr) -> Expr:
    """An Int64 from 0 to `count - 1`, by way of UInt64 if signed `%` is being steered round."""
    if scope.allows(feat.op("mod", INT64)):
        return Binary("%", value, count)
    return Cast(INT64, Binary("%", Cast(UINT64, value), Cast(UINT64, count)))


def new_dim(scope: Scope) -> Dim:
    """One of the kernel's dimensions, perhaps a new one."""
    choices, dims, longest = scope.choices, scope.function.dims, scope.policy.longest
    if dims and (len(dims) > scope.policy.rank or not choices.chance(0.25 * scope.policy.rank)):
        return choices.pick(dims)
    shortest = min(choices.pick((0, 0, 0, 1, 1, 2, 3)), longest)
    fixed = shortest > 1 and choices.chance(0.3)
    dims.append(Dim(shortest, shortest if fixed else longest, "nmkpqrst"[len(dims)]))
    return dims[-1]


def new_array_input(
    scope: Scope, dtype: DType, dims: tuple[Dim, ...] | None = None, needed: bool = False
) -> Array | None:
    function, choices = scope.function, scope.choices
    # Arrays may go a little past the room, or a kernel that began with scalars would never get one.
    has_room = function.input_room > (-6 if needed else -2)
    if not (function.takes_new_arrays and has_room and scope.allows(feat.load(dtype))):
        return None
    if dims is None:
        rank = scope.policy.rank if choices.chance(0.6) else choices.between(1, scope.policy.rank)
        dims = tuple(new_dim(scope) for _ in range(rank))
    elif not all(dim.name for dim in dims):
        return None
    array = Array(scope.program.names.new("a"), dtype, dims, function.kind == "plain" and not choices.chance(0.25))
    function.add(array)
    return array


def some_array(scope: Scope, *, writable: bool = False) -> Array | None:
    arrays = [array for array in scope.arrays() if array.writable or not writable]
    if (not arrays or scope.choices.chance(0.25)) and (not writable or scope.function.kind == "plain"):
        new = new_array_input(scope, scope.some_type())
        if new and (new.writable or not writable):
            return new
    return scope.choices.pick(arrays) if arrays else None


def load(scope: Scope, dtype: DType) -> Expr | None:
    choices = scope.choices
    arrays = [array for array in scope.arrays() if array.dtype is dtype and has_element(scope, array)]
    walked = tuple(counter.dim for counter in scope.loops if counter)
    if walked and (not arrays or choices.chance(0.15)):
        dims = tuple(choices.sample(walked, choices.between(1, len(walked))))
        if len(dims) <= scope.policy.rank and (new := new_array_input(scope, dtype, dims)):
            arrays = [new]
    if not arrays or not scope.allows(feat.load(dtype)):
        return None
    scope.spend()
    return element(scope, choices.pick(arrays))


def has_element(scope: Scope, array: Array) -> bool:
    """Whether the array is sure to have an element here."""
    return all(scope.least(dim) for dim in array.dims)


def element(scope: Scope, array: Array) -> Expr:
    """Some element of a reachable array."""
    return subscript(scope, array.node, [index(scope, dim) for dim in array.dims])


def subscript(scope: Scope, array: Expr, indices: list[Expr]) -> Expr:
    """The array indexed by all the indices, spelled at random as `a[i][j]` or `a[i, j]`."""
    while indices:
        together = len(indices) > 1 and scope.allows(feat.Array.TUPLE_INDEX) and scope.choices.chance(0.5)
        count = scope.choices.between(2, len(indices)) if together else 1
        array, indices = Index(array, tuple(indices[:count])), indices[count:]
    return array


def length(scope: Scope, dim: Dim) -> Expr:
    choices = scope.choices
    axes = [(array, axis) for array in scope.arrays() for axis, own in enumerate(array.dims) if own is dim]
    if dim.is_fixed and (not axes or choices.chance(0.5)):
        return Literal(dim.longest)
    array, axis = choices.pick(axes)
    if axis == 0 and not (choices.chance(0.25) and scope.allows(feat.Array.SHAPE)):
        return Builtin("len", (array.node,))
    if axis == 1 and scope.least(array.dims[0]) and choices.chance(0.3):
        return Builtin("len", (Index(array.node, (Literal(0),)),))
    return Extent(array.node, Literal(axis))


def index(scope: Scope, dim: Dim) -> Expr:
    """An index that is in range on an axis known not to be empty."""
    choices, least = scope.choices, scope.least(dim)
    counters = [item for item in scope.loops if item and (item.dim is dim or item.dim.longest <= least)]
    from_end = scope.allows(feat.Array.NEGATIVE_INDEX)
    if counters and not choices.chance(0.15):
        return _counted_index(scope, choices.pick(counters[::-1]), dim, from_end)
    roll = choices.fraction()
    if roll < 0.6 or scope.program.weak_depth > 1:
        position = choices.below(least)
        return Literal(-1 - position if from_end and choices.chance(0.3) else position)
    scope.spend(2)
    scope.program.weak_depth += 1
    if roll < 0.7 and least > 1:
        made = expression(scope, BOOL, 1)
    elif roll < 0.8 and scope.allows(feat.op("min", INT64)) and scope.allows(feat.op("max", INT64)):
        last = Binary("-", length(scope, dim), Literal(1))
        made = Builtin("min", (Builtin("max", (integer(scope, 0), Literal(0))), last))
    else:
        made = remainder(scope, integer(scope), length(scope, dim))
        if roll > 0.93 and from_end:
            made = _retyped(scope, Binary("-", made, length(scope, dim)), SIGNED)
    scope.program.weak_depth -= 1
    return made


def _counted_index(scope: Scope, counter: Counter, dim: Dim, from_end: bool) -> Expr:
    choices = scope.choices
    position: Expr = Name(counter.name)
    if counter.low or counter.slack:
        shift = choices.between(-counter.low, counter.slack)
        position = Binary("+" if shift > 0 else "-", position, Literal(abs(shift))) if shift else position
    if not choices.chance(0.25):
        return position
    scope.spend()
    form = choices.below(6 if from_end else 3)
    if form == 0:
        return Binary("-", Binary("-", length(scope, dim), Literal(1)), position)
    if form == 1:
        return _retyped(scope, position, INTEGERS)
    if form == 2:
        stretched = Binary("+", Binary("*", position, Literal(choices.between(1, 3))), Literal(choices.below(3)))
        return remainder(scope, stretched, length(scope, dim))
    if form == 3:
        return _retyped(scope, Binary("-", Literal(-1), position), SIGNED)
    # `i - 1` is -1 on the first iteration, so its sign changes within the loop.
    return Binary("-", position, Literal(1) if form == 4 else length(scope, dim))


def _retyped(scope: Scope, position: Expr, types: tuple[DType, ...]) -> Expr:
    assert MOST_TRIPS < 128, "an index must fit Int8"
    dtype = scope.choices.pick(types[::-1])
    return convert(position, INT64, dtype) if dtype in scope.policy.partners else position


def widest(scope: Scope) -> DType:
    """Int64, Float64 or a complex type: whichever is wide enough for the kernel's highest type."""
    highest = max(scope.policy.types, key=lambda dtype: (dtype.level, dtype.size))
    return highest if highest.is_complex else FLOAT64 if highest.is_float else INT64
