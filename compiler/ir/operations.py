"""One row an operation: its signatures and its effect. The verifier and the passes are driven by this table.

Control flow is structured, and dominance is lexical scope:

    results = if cond {then} {else}          each region ends in `yield results`, or leaves by another terminator
    results = loop inits {(params) body}     `continue params` repeats the innermost loop; `break results` leaves it
    results = for start, stop, inits {(i, params) body}
                                             a loop over i in [start, stop), whose results have its params' types;
                                             they are the last params when the range runs out
    return results
    unreachable                              follows an `if` or `loop` that control never gets past
"""

from collections.abc import Iterable
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from .types import BOOL, F32, F64, FLOATS, I32, I64, INTEGERS, NARROW, PTR, TYPES, U16, U32, U64, WIDE_INTEGERS, Type


class Effect(IntEnum):
    PURE = 0  # may be moved anywhere
    GUARDED = 1  # has a precondition, so may be shared or dropped, but not run where it would not have run
    READS = 2  # may be dropped if its result is unused, and shared if nothing writes in between
    WRITES = 3  # or does anything else that must stay in order, as an atomic or a barrier does
    CONTROL = 4  # branches, loops or jumps within the function
    EXITS = 5  # leaves the function


class Operation(NamedTuple):
    """Each flag allows the passes something, so a row with the right `effect` and no flag is safe."""

    effect: Effect
    # Each is the argument types followed by the result type. None: the verifier has a rule of its own.
    signatures: frozenset[tuple[Type, ...]] | None
    commutative: bool = False
    plain_access: bool = False  # it only reads or writes the `attr.size` bytes at its first argument
    removable: bool = False  # though it writes, it may be dropped if its result is unused
    stays_in_range: bool = False  # done in 32 bits, it gives an 8- or 16-bit result that needs no wrapping
    # Invocations must reach it together. This flag alone forbids something: a pass may not copy it into two arms.
    collective: bool = False

    @property
    def touches_memory(self) -> bool:
        return self.effect in (Effect.READS, Effect.WRITES)


def _uniform(arity: int, types: Iterable[Type], effect: Effect = Effect.PURE, **flags: bool) -> Operation:
    return _listed(((type_,) * (arity + 1) for type_ in types), effect, **flags)


def _listed(signatures: Iterable[tuple[Type, ...]], effect: Effect = Effect.PURE, **flags: bool) -> Operation:
    return Operation(effect, frozenset(signatures), **flags)


def _comparison(types: Iterable[Type], commutative: bool = False) -> Operation:
    return Operation(Effect.PURE, frozenset((type_, type_, BOOL) for type_ in types), commutative)


_NUMBERS = (*INTEGERS, *FLOATS)
_CONVERSIONS = [(source, result) for source in (BOOL, *_NUMBERS) for result in _NUMBERS if source is not result]

# Operations with the kernel language's meaning. Legalization removes them all.
LANGUAGE = {
    "floordiv": _uniform(2, _NUMBERS),
    "mod": _uniform(2, _NUMBERS),
    "pow": _uniform(2, _NUMBERS),
    "lshift": _listed((type_, count, type_) for type_ in INTEGERS for count in INTEGERS),
    "rshift": _listed((type_, count, type_) for type_ in INTEGERS for count in INTEGERS),
    "cast": _listed(_CONVERSIONS),  # float to integer saturates
    "copysign": _uniform(2, FLOATS),  # a NaN counts as positive
    "fmod": _uniform(2, [F64]),
    "math": _listed([(F64, F64), (F64, F64, F64)]),  # attr: the function's name
    "to_half": _listed([(F64, U16)]),  # round to Float16, and give its bits
    "from_half": _listed([(U16, F32)]),
    "for": Operation(Effect.CONTROL, None),
}

# Operations that a target may have. Legalization expands those that it does not declare.
OPTIONAL = {
    "abs": _uniform(1, FLOATS),
    "floor": _uniform(1, FLOATS),
    "ceil": _uniform(1, FLOATS),
    "trunc": _uniform(1, FLOATS),
    "rint": _uniform(1, FLOATS),  # to nearest, ties to even
    "select": _listed(((BOOL, type_, type_, type_) for type_ in TYPES), stays_in_range=True),
}

# Operations that only the passes for a CPU make. A target that runs those passes declares the ones that it needs.
NATIVE = {
    "distance": _listed([(PTR, PTR, I64)]),  # the first address less the second
    "rem": _uniform(2, (I32, I64), Effect.GUARDED),  # neither is negative, and the divisor is not 0
}

# Operations that every target has.
MACHINE = {
    "add": _uniform(2, _NUMBERS, commutative=True),  # integers wrap
    "sub": _uniform(2, _NUMBERS),
    "mul": _uniform(2, _NUMBERS, commutative=True),
    "div": _uniform(2, FLOATS),
    "neg": _uniform(1, FLOATS),
    "sqrt": _uniform(1, FLOATS),
    # It truncates. The divisor is neither 0 nor, if signed, -1. attr: the most that the dividend can be, or None
    "quot": _uniform(2, INTEGERS, Effect.GUARDED, stays_in_range=True),
    "and": _uniform(2, (BOOL, *INTEGERS), commutative=True, stays_in_range=True),
    "or": _uniform(2, (BOOL, *INTEGERS), commutative=True, stays_in_range=True),
    "xor": _uniform(2, (BOOL, *INTEGERS), commutative=True, stays_in_range=True),
    "shl": _uniform(2, INTEGERS, Effect.GUARDED),  # the count is within the width
    "shr": _uniform(2, INTEGERS, Effect.GUARDED, stays_in_range=True),  # arithmetic if signed
    "eq": _comparison((BOOL, *_NUMBERS, PTR), commutative=True),
    "ne": _comparison((BOOL, *_NUMBERS), commutative=True),  # true for a NaN
    "lt": _comparison(_NUMBERS),
    "le": _comparison(_NUMBERS),
    # Like cast, but a float must fit the integer type once truncated, and a bool converts only to integers.
    "convert": _listed((pair for pair in _CONVERSIONS if not (pair[0] is BOOL and pair[1].is_float)), Effect.GUARDED),
    "bitcast": _listed([(F32, U32), (U32, F32), (F64, U64), (U64, F64)]),
    # Sign- or zero-extend the low bits. attr: the 8- or 16-bit type, which is as signed as the operand.
    "narrow": _listed((type_, type_) for type_ in WIDE_INTEGERS if type_.bits == 32),
    "opaque": _uniform(1, TYPES, stays_in_range=True),  # the identity, which outside tools cannot see through
    "libm": _listed((type_,) * size for type_ in FLOATS for size in (2, 3)),  # attr: the C symbol
    "offset": _listed([(PTR, I64, PTR), (PTR, I32, PTR)]),  # add bytes. Only a shader has an I32 here or in `lookup`
    # attr: a Table. The index is in range.
    "lookup": _listed(product((I32, I64), _NUMBERS), Effect.GUARDED, stays_in_range=True),
    # attr: the type in memory. A narrow type loads into, and stores from, 32 bits once types are widened. A bool is
    # one byte, and loads as true unless 0. The address need not be aligned.
    "load": _listed(((PTR, type_) for type_ in TYPES), Effect.READS, plain_access=True, stays_in_range=True),
    "store": Operation(Effect.WRITES, None, plain_access=True),  # address, value
    # attr: bytes. Memory that lasts until the function returns, aligned to 8. Only in a function's outermost region.
    "alloc": _listed([(PTR,)], Effect.WRITES, removable=True),
    "call": Operation(Effect.WRITES, None, stays_in_range=True),  # attr: the function's name
    "fail": Operation(Effect.EXITS, None),  # a terminator that abandons the whole run. attr: a Failure
    "intrinsic": Operation(Effect.WRITES, None, stays_in_range=True),  # a backend's own, of any signature. attr: which
    "if": Operation(Effect.CONTROL, None, stays_in_range=True),
    "loop": Operation(Effect.CONTROL, None, stays_in_range=True),
    "yield": Operation(Effect.CONTROL, None),
    "continue": Operation(Effect.CONTROL, None),
    "break": Operation(Effect.CONTROL, None),
    "return": Operation(Effect.EXITS, None),
    "unreachable": Operation(Effect.CONTROL, None),
}

_LANES = (*WIDE_INTEGERS, *FLOATS)

# Operations of workgroup kernels, whose attributes are in `workgroups.py`. A GPU's target declares them, and for a CPU
# the pass `serialize` removes them.
WORKGROUP = {
    "invocation": _listed([(I64,)]),  # attr: an Id
    # attr: a Shared. Memory that the group has in common, aligned to 8. Only in a function's outermost region.
    "shared": _listed([(PTR,)], Effect.WRITES, removable=True),
    "barrier": Operation(Effect.WRITES, None, collective=True),  # attr: a Barrier
    # attr: an Atomic. The address, for `compare_exchange` the expected value, and the value. It gives the old one.
    "atomic": _listed(
        ((PTR, *(type_,) * size) for type_ in _NUMBERS for size in (2, 3)), Effect.WRITES, stays_in_range=True
    ),
    # attr: a Subgroup. The second argument of a shuffle is the lane to read.
    "subgroup": _listed(
        [(BOOL, BOOL), (BOOL, U64), *((each, each) for each in _LANES), *((each, U32, each) for each in _LANES)],
        Effect.WRITES,
        collective=True,
    ),
    # Whether the argument is true anywhere in the group. It orders no memory. Only the pass `lockstep` makes it.
    "vote": _listed([(BOOL, BOOL)], Effect.WRITES, collective=True),
    "print": Operation(Effect.WRITES, None),  # attr: a Line. Each argument is a u32
}

OPERATIONS = {**LANGUAGE, **OPTIONAL, **NATIVE, **MACHINE, **WORKGROUP}
COLLECTIVES = frozenset(name for name, row in OPERATIONS.items() if row.collective)
TERMINATORS = frozenset({"yield", "continue", "break", "return", "unreachable", "fail"})
COMPARISONS = frozenset({"eq", "ne", "lt", "le"})
MACHINE_TYPES = frozenset(type_ for type_ in TYPES if type_ not in NARROW)
