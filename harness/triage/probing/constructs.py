"""The constructs after which a root cause is named, each with its rule.

Whatever is left in a reduced kernel is there because the fault needs it. So the most particular construct that is left
names the fault, and these tables run from the most particular to the most common.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ....generators import Steering
from ....oracles.mathnames import PREDICATES, SYNONYMS


class Construct(NamedTuple):
    """A language construct and its rule. A kernel has it if it has any one of `features`."""

    features: tuple[str, ...]
    rule: str
    words: str


def any_of(features: Iterable[str]) -> Steering:
    """Returns the steering that a kernel runs into if it has any one of the features."""
    return frozenset(frozenset([feature]) for feature in features)


def _rows(*rows: tuple[str, str, str]) -> tuple[Construct, ...]:
    return tuple(Construct(tuple(features.split()), rule, words) for features, rule, words in rows)


# Each names a fault by itself, whatever operations it takes to show it.
PARTICULAR = _rows(
    ("rule:awkward-name:function", "names", "a function with an unusual name, or one that C has a use for"),
    ("rule:awkward-name:variable", "names", "a variable with an unusual name, or one that C has a use for"),
    ("rule:non-finite-literal", "constants", 'an infinity or NaN that is written as `float("inf")`'),
    ("rule:non-finite-constant", "constants", "the named constants for infinity and NaN"),
    ("type:Float16", "float16", "Float16"),
    ("rule:for-else", "loop-else", "the `else` of a `for` loop"),
    ("rule:while-else", "loop-else", "the `else` of a `while` loop"),
    ("rule:parameter-kind", "arguments", "a keyword-only or positional-only parameter"),
    ("call:keyword", "arguments", "a keyword argument"),
    ("call:default", "arguments", "a default argument"),
    ("rule:bare-annotation", "annotations", "an annotation without a value"),
    ("rule:effect-in-assert", "evaluation-order", "an `assert` whose test has side effects"),
    ("rule:range-limit", "range", "a `range` whose span, or whose next value, would overflow"),
    ("rule:range-down", "range", "a `range` whose step is negative, or not a constant"),
    ("rule:range-conversion", "range", "a `range` whose arguments are not Int64"),
    ("rule:loop-variable-assigned", "loop-variable", "a loop that assigns to its own variable"),
    ("rule:range-read-once", "range", "a loop that assigns to a bound of its `range`"),
    ("rule:loop-variable-after", "loop-variable", "a loop's variable that is read after the loop"),
    ("rule:lazy-link", "lazy-evaluation", "a chain of comparisons that must stop at a false link"),
    ("rule:short-circuit", "lazy-evaluation", "an `and` or `or` that must not evaluate its right side"),
    ("rule:lazy-arm", "lazy-evaluation", "a conditional expression that must not evaluate its other arm"),
    ("rule:index-once", "evaluation-order", "an augmented assignment whose index has side effects"),
    ("rule:operand-order", "evaluation-order", "a variable that a walrus changes later in the same statement"),
    ("rule:logical-value", "logical-value", "the value of `and` or `or` on numbers"),
    ("rule:slice-conversion", "slices", "a slice whose bounds or step are not Int64"),
    ("array:slice-step", "slices", "a slice with a step"),
    ("array:slice", "slices", "a slice"),
    ("rule:array-choice", "views", "a conditional expression that chooses between arrays"),
    ("rule:row-view", "views", "a row of an array that is passed or assigned"),
    ("array:view", "views", "an array that is assigned to a variable"),
    ("array:negative-index", "negative-index", "a negative index"),
    ("rule:store-conversion", "store-conversion", "a store of a value whose type is not the array's"),
    ("rule:integer-math", "integer-math", "a math function of an integer"),
    ("rule:bool-arithmetic", "bool-arithmetic", "arithmetic on Bool"),
    ("rule:mixed-sign-comparison", "comparisons", "a comparison of a signed with an unsigned integer"),
    ("rule:mixed-sign-arithmetic", "promotion", "an operation on a signed and an unsigned integer"),
    ("rule:bound-in-block", "scope", "a variable that is first assigned inside a branch or loop"),
)
PARTICULAR_FEATURES = frozenset(feature for construct in PARTICULAR for feature in construct.features)
# These are about what happens when, or which value comes out, so they are not why a kernel fails to compile.
AT_RUN_TIME = frozenset(
    f"rule:{name}"
    for name in (
        "lazy-link",
        "short-circuit",
        "lazy-arm",
        "logical-value",
        "index-once",
        "operand-order",
        "range-read-once",
        "range-limit",
    )
)

LAYOUTS = _rows(
    ("layout:overlap", "aliasing", "arrays that share memory"),
    ("layout:stepped layout:reversed layout:fortran layout:broadcast", "strides", "an array that is not contiguous"),
    ("layout:unaligned", "strides", "an unaligned array"),
    ("layout:offset", "strides", "an array that starts inside its buffer"),
)

RARE_STRUCTURES = _rows(
    ("call:recursive", "calls", "recursion"),
    ("call:kernel", "calls", "a call of a decorated kernel"),
    ("flow:tuple-assignment", "assignment", "a tuple assignment"),
    ("flow:chained-assignment", "assignment", "a chained assignment"),
    ("flow:constant", "constants", "a module's constant"),
    ("flow:walrus", "assignment", "a walrus"),
    ("flow:assert", "branches", "an `assert`"),
    ("flow:chain", "comparisons", "a chain of comparisons"),
    ("array:local", "arrays", "a local array"),
    ("array:tuple-index", "arrays", "an index of the form `a[i, j]`"),
)
# A fault of `continue` needs some assignment to show it, but hardly any other fault needs `continue`.
STRUCTURES = _rows(("flow:continue", "loops", "a loop with `continue`")) + RARE_STRUCTURES
STRUCTURES += _rows(
    ("flow:break", "loops", "a loop with `break`"),
    ("flow:range-step", "range", "a `range` with a step"),
    ("flow:for-each", "loops", "a loop over an array"),
    ("call:view", "views", "a call that passes an array"),
    ("flow:while", "loops", "a `while` loop"),
    ("flow:for-range", "loops", "a `range` loop"),
    ("call:helper", "calls", "a call"),
    ("flow:short-circuit", "branches", "`and` or `or`"),
    ("flow:conditional", "branches", "a conditional expression"),
    ("flow:if", "branches", "an `if`"),
    ("array:shape", "arrays", "an array's shape"),
)

# A fault of one of these shows in any kind of loop, through any operation.
JUMPS = frozenset(["flow:break", "flow:continue"])

LOOPS = ("flow:for-range", "flow:while", "flow:for-each")
# One of these that is wrong only in a loop is wrong in what it carries round, whatever drives the loop.
ASSIGNMENTS = ("flow:tuple-assignment", "flow:chained-assignment")

# The features are without their types. An empty rule stands for the arithmetic of the type.
RARE_OPERATIONS = _rows(
    (" ".join(f"math:{name}" for name in SYNONYMS), "math-functions", "`sincos_sin` and `sincos_cos`"),
    (" ".join(f"math:{name}" for name in PREDICATES), "math-functions", "`isnan`, `isinf` and `isfinite`"),
    *((f"math:{name}", "rounding", f"`{name}`") for name in ("round", "trunc", "floor", "ceil")),
    ("math:*", "math-functions", ""),
    ("op:pow", "", "`**`"),
    ("op:mod", "floor-division", "`%`"),
    ("op:floordiv", "floor-division", "`//`"),
    ("op:shl", "bitwise", "`<<`"),
    ("op:shr", "bitwise", "`>>`"),
    ("op:min op:max", "selection", "`min` and `max`"),
    ("op:abs", "", "`abs`"),
    ("op:complex", "complex-parts", "`complex(re, im)`"),
    ("op:real op:imag op:conjugate", "complex-parts", "`.real`, `.imag` and `.conjugate()`"),
    ("op:invert", "bitwise", "`~`"),
)
COMMON_OPERATIONS = _rows(
    ("op:neg", "", "negation"),
    ("op:pos", "", "unary `+`"),
    ("op:div", "", "`/`"),
    ("op:and op:or op:xor", "bitwise", "`&`, `|` and `^`"),
    ("op:mul", "", "`*`"),
    ("op:sub", "", "`-`"),
    ("op:add", "", "`+`"),
    ("op:not", "branches", "`not`"),
    ("op:lt op:le op:gt op:ge op:eq op:ne", "comparisons", "comparisons"),
)
# Rules that fold a constant treat these alike, though each has its own instruction.
ADDITIVE = Construct(("op:add", "op:sub"), "", "`+` and `-`")
# A compiler has little of its own to say about these at any one type, so a fault at two kinds is one fault.
SAME_AT_EVERY_TYPE = frozenset(["op:min", "op:max"]).union(*(item.features for item in COMMON_OPERATIONS))

_KEYWORDS = (
    *("asm", "auto", "case", "char", "const", "default", "do", "double", "goto", "inline", "long", "new", "register"),
    *("restrict", "short", "signed", "sizeof", "static", "struct", "switch", "template", "this", "true", "typedef"),
    *("union", "unsigned", "void", "volatile"),
)


def kind_of_name(name: str) -> str:
    """The feature of an awkward name, by what it clashes with in C or C++."""
    is_macro = name.isupper() or name in ("errno", "linux", "stdin")
    return "name:keyword" if name in _KEYWORDS else "name:macro" if is_macro else "name:other"
