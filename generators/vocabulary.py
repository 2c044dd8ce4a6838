"""Every feature that there is, so that a misspelt one can be refused."""

from __future__ import annotations

import difflib
from fnmatch import filter as matching
from functools import cache

from ..oracles.dtypes import DTYPES
from ..oracles.mathnames import FUNCTIONS
from .features import OPERATION_NAMES, UNARY_NAMES
from .programs.invalid import CODES

_WORDS = {
    "kind": "plain vectorize guvectorize",
    "flow": """if while for-range for-each break continue assert augmented tuple-assignment conditional short-circuit
        walrus constant chained-assignment early-return expression-statement loop-else range-step chain""",
    "call": "keyword recursive default helper kernel view",
    "array": "shape local row view tuple-index negative-index",
    "layout": "overlap broadcast empty unaligned reversed fortran stepped offset",
    "rule": """for-else while-else loop-variable-after loop-variable-assigned range-read-once range-down range-limit
        range-conversion nested-blocks lazy-arm lazy-link short-circuit operand-order index-once effect-in-assert
        store-conversion logical-value bool-arithmetic integer-math mixed-operands mixed-sign-arithmetic
        mixed-sign-comparison bare-annotation unsigned-literal non-finite-literal non-finite-constant computed-constant
        awkward-name:function awkward-name:variable bound-in-block parameter-kind math-module qualified-math row-view
        array-choice open-rank""",
}
_OTHER_OPERATIONS = ("min", "max", "abs", "complex", "real", "imag", "conjugate")
_CONSTANTS = ("zero", "negzero", "one", "minus-one", "subnormal", "power-of-two", "limit", "inf", "nan", "other")
# The diagnostics of the language page. Invalid programs are generated for only some of them.
_CODES = (*range(34), *range(100, 110), 300, 301, *range(500, 504), *range(900, 903))


@cache
def all_features() -> frozenset[str]:
    """Every feature name. Each operation is listed at each type, whether or not the language has it there."""
    dtypes = [str(dtype) for dtype in DTYPES]
    # An expression of which only the truth is asked has no type.
    operands = [*dtypes, "mixed", "None"]
    operations = [*OPERATION_NAMES.values(), *UNARY_NAMES.values(), *_OTHER_OPERATIONS]
    functions = {"round", *(name for names in FUNCTIONS.values() for name in names)}
    constants = [f"{side}:{kind}" for side in ("left", "right") for kind in _CONSTANTS]
    return frozenset(
        (
            *(f"{family}:{word}" for family, words in _WORDS.items() for word in words.split()),
            *(f"{family}:{dtype}" for family in ("type", "param", "load", "store") for dtype in dtypes),
            *(f"op:{name}:{dtype}" for name in operations for dtype in operands),
            *(f"math:{name}:{dtype}" for name in functions for dtype in operands),
            *(f"cast:{source}:{target}" for source in dtypes for target in dtypes),
            *(
                f"const:{name}:{dtype}:{rest}"
                for name in OPERATION_NAMES.values()
                for dtype in dtypes
                for rest in constants
            ),
            *(f"refusal:{code}" for code in (*CODES, *(f"PP{number:03}" for number in _CODES))),
        )
    )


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
