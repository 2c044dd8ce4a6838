"""Every feature that a kernel or an input can have, as enums and records.

Stored records, known-fault files and dialects hold a feature as its `text`, such as `op:add:Float64`, or as a pattern
of such texts. This module alone spells, parses and checks those.
"""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from fnmatch import filter as matching
from functools import cache, cached_property, partial
from itertools import product, starmap

from ...oracles.dtypes import DTYPES, DType
from ...oracles.gpunames import ATOMICS, SUBGROUP_OPERATIONS
from ...oracles.mathnames import FUNCTIONS
from ...oracles.tree import OPERATION_NAMES, UNARY_NAMES

_OTHER_OPERATIONS = ("min", "max", "abs", "complex", "real", "imag", "conjugate")
_CONSTANTS = ("zero", "negzero", "one", "minus-one", "subnormal", "power-of-two", "limit", "inf", "nan", "other")
# The diagnostics of the language page. Invalid programs are generated for only some of them.
_CODES = (*range(34), *range(100, 110), 300, 301, *range(500, 504), *range(900, 903))


class Family(StrEnum):
    """The first word of a feature. They are in order, from the one whose loss narrows a campaign least."""

    RULE = auto()
    PARAM = auto()
    CONST = auto()
    MATH = auto()
    PRINT = auto()
    SUBGROUP = auto()
    ATOMIC = auto()
    SHARED = auto()
    GPU = auto()
    CAST = auto()
    OP = auto()
    CALL = auto()
    ARRAY = auto()
    FLOW = auto()
    STORE = auto()
    LOAD = auto()
    LAYOUT = auto()
    LAUNCH = auto()
    KIND = auto()
    TYPE = auto()
    REFUSAL = auto()


class Untyped(Enum):
    """A feature that involves no dtype. Each subclass is named for its family."""

    def __init__(self, word: str) -> None:
        self.family = Family[type(self).__name__.upper()]
        self.text = f"{self.family}:{word}"


class Kind(Untyped):
    PLAIN = "plain"
    VECTORIZE = "vectorize"
    GUVECTORIZE = "guvectorize"
    WORKGROUP = "workgroup"


class Flow(Untyped):
    IF = "if"
    WHILE = "while"
    FOR_RANGE = "for-range"
    FOR_EACH = "for-each"
    BREAK = "break"
    CONTINUE = "continue"
    ASSERT = "assert"
    AUGMENTED = "augmented"
    TUPLE_ASSIGNMENT = "tuple-assignment"
    CONDITIONAL = "conditional"
    SHORT_CIRCUIT = "short-circuit"
    WALRUS = "walrus"
    CONSTANT = "constant"  # a module's constant
    CHAINED_ASSIGNMENT = "chained-assignment"
    EARLY_RETURN = "early-return"
    EXPRESSION_STATEMENT = "expression-statement"
    LOOP_ELSE = "loop-else"
    RANGE_STEP = "range-step"
    CHAIN = "chain"  # `a < b < c`


class Call(Untyped):
    KEYWORD = "keyword"
    RECURSIVE = "recursive"
    DEFAULT = "default"
    HELPER = "helper"
    KERNEL = "kernel"  # a call of a ufunc
    VIEW = "view"


class Array(Untyped):
    SHAPE = "shape"
    LOCAL = "local"
    ROW = "row"
    VIEW = "view"
    TUPLE_INDEX = "tuple-index"
    NEGATIVE_INDEX = "negative-index"
    SLICE = "slice"
    SLICE_STEP = "slice-step"


class Layout(Untyped):
    OVERLAP = "overlap"
    BROADCAST = "broadcast"
    EMPTY = "empty"
    UNALIGNED = "unaligned"
    REVERSED = "reversed"
    FORTRAN = "fortran"
    STEPPED = "stepped"
    OFFSET = "offset"


class Gpu(Untyped):
    """What a workgroup kernel does, apart from the typed families `shared`, `atomic`, `subgroup` and `print`."""

    LOCAL_ID = "local-id"
    LOCAL_SIZE = "local-size"
    GROUP_ID = "group-id"
    NUM_GROUPS = "num-groups"
    GLOBAL_ID = "global-id"
    SUBGROUP_SIZE = "subgroup-size"
    SUBGROUP_LANE = "subgroup-lane"
    BARRIER = "barrier"
    BARRIER_IN_BRANCH = "barrier-in-branch"
    BARRIER_IN_LOOP = "barrier-in-loop"
    BARRIER_IN_HELPER = "barrier-in-helper"
    SUBGROUP_IN_BRANCH = "subgroup-in-branch"
    SUBGROUP_IN_LOOP = "subgroup-in-loop"
    SUBGROUP_IN_HELPER = "subgroup-in-helper"
    ATOMIC_RESULT = "atomic-result"  # the old value is used
    SHARED_ATOMIC = "shared-atomic"
    DEVICE_ATOMIC = "device-atomic"
    PRINT = "print"


class Launch(Untyped):
    """How a workgroup kernel is launched. Like a layout, it is a feature of an input."""

    NO_GROUPS = "no-groups"
    SEVERAL_GROUPS = "several-groups"
    SEVERAL_AXES = "several-axes"  # of the grid or of a group
    SEVERAL_SUBGROUPS = "several-subgroups"
    PARTIAL_SUBGROUP = "partial-subgroup"


class Rule(Untyped):
    """A place where a kernel depends on one particular rule of the language. `traits.py` finds them."""

    FOR_ELSE = "for-else"
    WHILE_ELSE = "while-else"
    LOOP_VARIABLE_AFTER = "loop-variable-after"
    LOOP_VARIABLE_ASSIGNED = "loop-variable-assigned"
    RANGE_READ_ONCE = "range-read-once"  # the body assigns to a variable in the range's arguments
    RANGE_DOWN = "range-down"
    RANGE_LIMIT = "range-limit"  # stepping past the end overflows Int64
    RANGE_CONVERSION = "range-conversion"  # an argument is not an Int64
    NESTED_BLOCKS = "nested-blocks"
    LAZY_ARM = "lazy-arm"  # an arm with an effect, which may be skipped
    LAZY_LINK = "lazy-link"  # the same for an operand in a chain of comparisons
    SHORT_CIRCUIT = "short-circuit"
    OPERAND_ORDER = "operand-order"  # a walrus assigns to a name that its statement also uses
    INDEX_ONCE = "index-once"  # `a[f()] += x`
    EFFECT_IN_ASSERT = "effect-in-assert"
    STORE_CONVERSION = "store-conversion"
    LOGICAL_VALUE = "logical-value"  # `and` or `or` gives a number
    BOOL_ARITHMETIC = "bool-arithmetic"
    INTEGER_MATH = "integer-math"  # a math function of integers
    MIXED_OPERANDS = "mixed-operands"
    MIXED_SIGN_ARITHMETIC = "mixed-sign-arithmetic"
    MIXED_SIGN_COMPARISON = "mixed-sign-comparison"
    BARE_ANNOTATION = "bare-annotation"  # `x: int`, with no value
    UNSIGNED_LITERAL = "unsigned-literal"
    NON_FINITE_LITERAL = "non-finite-literal"
    NON_FINITE_CONSTANT = "non-finite-constant"
    COMPUTED_CONSTANT = "computed-constant"
    AWKWARD_NAME_FUNCTION = "awkward-name:function"  # see `generators/names.py`
    AWKWARD_NAME_VARIABLE = "awkward-name:variable"
    BOUND_IN_BLOCK = "bound-in-block"  # first assigned in a branch or loop, and used outside it
    PARAMETER_KIND = "parameter-kind"  # positional-only or keyword-only
    MATH_MODULE = "math-module"  # from `math`, not `postpyc.math`
    QUALIFIED_MATH = "qualified-math"
    ROW_VIEW = "row-view"
    SLICE_CONVERSION = "slice-conversion"  # a bound or a step is not an Int64
    ARRAY_CHOICE = "array-choice"  # `a if test else b`, of arrays
    OPEN_RANK = "open-rank"  # several axes, which no annotation states


class NoDType(StrEnum):
    """What an operation has in place of a dtype."""

    MIXED = "mixed"  # No type holds both operands of a comparison.
    TRUTH = "None"  # Only the truth of its result is asked for.
    ANY = "*"  # It is not chosen yet, so that only a ban at every type applies.


@dataclass(frozen=True)
class Typed:
    """A feature at a dtype. `name` is that of an operation or a math function, and `source` is what a cast converts.

    `side` and `constant` say which operand of an operation is a constant, and of what class.
    """

    family: Family
    dtype: DType | NoDType
    name: str = ""
    source: DType | None = None
    side: str = ""
    constant: str = ""

    @property
    def stem(self) -> str:
        """The text of an operation or a math function without its type: `op:add`."""
        return f"{self.family}:{self.name}"

    @cached_property
    def text(self) -> str:
        return self.pattern({})

    def pattern(self, dtypes: Mapping[DType, str]) -> str:
        """Its text, with the given pattern in place of each dtype that has one."""
        parts = self.family, self.name, self.source, self.dtype, self.side, self.constant
        return ":".join(dtypes.get(part, str(part)) if isinstance(part, DType) else part for part in parts if part)


Feature = Untyped | Typed


@cache
def typed(family: Family, dtype: DType | NoDType | None, name: str = "") -> Typed:
    return Typed(family, dtype or NoDType.TRUTH, name)


def op(name: str, dtype: DType | NoDType | None) -> Typed:
    return typed(Family.OP, dtype, name)


def binary(operator: str, dtype: DType | None) -> Typed:
    """The feature of an operator such as `+` or `<`, on operands that are promoted to `dtype`."""
    return typed(Family.OP, dtype or NoDType.MIXED, OPERATION_NAMES[operator])


def math(name: str, dtype: DType | None) -> Typed:
    return typed(Family.MATH, dtype, name)


@cache
def cast(source: DType, target: DType) -> Typed:
    return Typed(Family.CAST, target, source=source)


@cache
def const(operator: str, dtype: DType, side: str, constant: str) -> Typed:
    return Typed(Family.CONST, dtype, OPERATION_NAMES[operator], None, side, constant)


def atomic(name: str, dtype: DType | None) -> Typed:
    return typed(Family.ATOMIC, dtype, name.replace("_", "-"))


def subgroup(function: str, dtype: DType | None) -> Typed:
    """The feature of a function such as `subgroup_inclusive_sum`, at the type of its first operand."""
    return typed(Family.SUBGROUP, dtype, function.removeprefix("subgroup_").replace("_", "-"))


def gpu(function: str) -> Gpu:
    """The feature of `barrier`, or of a function that tells an invocation where it is."""
    return Gpu(function.replace("_", "-"))


of_type, param, load, store = (partial(typed, each) for each in (Family.TYPE, Family.PARAM, Family.LOAD, Family.STORE))
shared, printed = partial(typed, Family.SHARED), partial(typed, Family.PRINT)


def refusal(code: str) -> str:
    """The text that stands for invalid programs with this diagnostic. It is steered round as a feature is."""
    return f"{Family.REFUSAL}:{code}"


@cache
def _by_text() -> dict[str, Feature]:
    """Every feature. Each operation is listed at each type, whether or not the language has it there."""
    operands = (*DTYPES, NoDType.MIXED, NoDType.TRUTH)
    operations = (*OPERATION_NAMES.values(), *UNARY_NAMES.values(), *_OTHER_OPERATIONS)
    features = (
        *(feature for family in Untyped.__subclasses__() for feature in family),
        *(make(dtype) for make in (of_type, param, load, store, shared, printed) for dtype in DTYPES),
        *starmap(atomic, product(ATOMICS, DTYPES)),
        *starmap(subgroup, product(SUBGROUP_OPERATIONS, operands)),
        *starmap(op, product(operations, operands)),
        *starmap(math, product({"round"}.union(*FUNCTIONS.values()), operands)),
        *starmap(cast, product(DTYPES, DTYPES)),
        *starmap(const, product(OPERATION_NAMES, DTYPES, ("left", "right"), _CONSTANTS)),
    )
    return {feature.text: feature for feature in features}


def parse(text: str) -> Feature | None:
    """The feature with exactly this text, or None."""
    return _by_text().get(text)


def parse_typed(texts: Iterable[str], *families: Family) -> list[Typed]:
    """The features of these families among the texts, in the order of their texts."""
    return [each for each in map(parse, sorted(texts)) if isinstance(each, Typed) and each.family in families]


def family_of(pattern: str) -> Family | None:
    """The family that a feature's text or a pattern starts with; None if it names no single one."""
    return next((family for family in Family if pattern.startswith(f"{family}:")), None)


@cache
def needs_workgroups(pattern: str) -> bool:
    """Whether only a workgroup kernel can have a feature that matches the pattern."""
    families = (Family.GPU, Family.SHARED, Family.ATOMIC, Family.SUBGROUP, Family.PRINT, Family.LAUNCH)
    found = matching(all_features(), pattern)
    return bool(found) and all(text == Kind.WORKGROUP.text or family_of(text) in families for text in found)


@cache
def all_features() -> frozenset[str]:
    """Every text that a pattern may match."""
    return frozenset([*_by_text(), *(refusal(f"PP{number:03}") for number in _CODES)])


@cache
def misspelling(pattern: str) -> str | None:
    """A complaint, with the nearest spelling, if the pattern matches no feature."""
    features = all_features()
    if pattern in features or matching(features, pattern):
        return None
    if matching(features, f"{pattern}:*"):
        near = [f"{pattern}:*"]
    else:
        general = {f"{feature.rpartition(':')[0]}:*" for feature in features}
        near = difflib.get_close_matches(pattern, sorted(general if pattern.endswith(":*") else features), 1)
    return f"{pattern!r} matches no feature" + "".join(f" (did you mean {each!r}?)" for each in near)
