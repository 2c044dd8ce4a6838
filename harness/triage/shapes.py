"""What the source of a reduced kernel says of its cause: what to steer round, and a key where there is no better."""

from __future__ import annotations

import re

from ...generators import Steering, case_features
from ...oracles.case import Case

# Nearly any fault can need these to show, so they name one only if nothing rarer is left. Rarest first.
_COMMON = (
    *("call:view", "array:local", "flow:for-each", "flow:while", "flow:for-range", "call:helper"),
    *("flow:conditional", "flow:if", "flow:early-return", "flow:augmented", "array:shape"),
)
UFUNC = "ufunc"  # a sign that is no feature of the generator's
_STRUCTURE = ("flow", "call", "array")
_FAMILIES = (*_STRUCTURE, "layout", "cast", "math", "op", "load", "store")
_INCIDENTAL = ("type:", "kind:", "cast:Bool:")
# Operators that a compiler nearly always handles in one place.
_SIBLINGS = {
    name: group for group in ("lt/le/gt/ge", "eq/ne", "floordiv/mod", "shl/shr", "min/max") for name in group.split("/")
}
# The reducer moves types towards these, so one of them stands for its whole kind.
_WIDEST = {"Int64": "*Int*", "UInt64": "UInt*", "Float64": "Float*", "Complex128": "Complex*"}


def essential_features(case: Case) -> frozenset[str]:
    """The features of a reduced case, as patterns that also match the same case at other widths."""
    found = {feature for feature in case_features(case) if not feature.startswith(_INCIDENTAL)}
    return frozenset(":".join(_WIDEST.get(part, part) for part in feature.split(":")) for feature in found)


def steering(case: Case) -> Steering:
    """Returns the features to avoid after a reduced case: none for bare loads and stores, or nothing would be left."""
    essential = essential_features(case)
    telling = any(not re.fullmatch(r"(load|store):.*\*", feature) for feature in essential)
    return frozenset([essential]) if telling else frozenset()


def untyped(feature: str) -> str:
    """Returns a feature without its types: `op:add:Int8` is `op:add`, and `cast:Int8:Float32` is `cast:to-float`."""
    family, _, rest = feature.partition(":")
    if family == "cast":
        return "cast:to-" + re.sub(r"^U|\d", "", rest.partition(":")[2]).lower()
    name = rest.partition(":")[0]
    return family if family in ("load", "store") else f"{family}:{_SIBLINGS.get(name, name)}"


def untyped_features(case: Case) -> frozenset[str]:
    return frozenset(
        untyped(feature) for feature in case_features(case) if not feature.startswith((*_INCIDENTAL, "const:"))
    )


def rarest_feature(case: Case) -> str:
    """The one feature of a reduced case that best names its fault."""

    def rank(feature: str) -> tuple[int, int, str]:
        family = feature.partition(":")[0]
        commonness = _COMMON.index(feature) if feature in _COMMON else -1
        return 0 if family in _STRUCTURE else _FAMILIES.index(family), commonness, feature

    return min(untyped_features(case), key=rank, default="")


def signs(reduced: Case, original: Case | None = None) -> Steering:
    """The features, one of which a kernel must have to be taken for a listed fault that only its shape tells apart.

    Reduction may put `+` in place of another operation, and the fault must still account for the `original`.
    """
    rarest = [rarest_feature(reduced)]
    if original and not rarest[0] and original.function.kind == "plain" and reduced.function.kind != "plain":
        # A bare ufunc fails by its loop, which says nothing of other plain functions.
        return frozenset([frozenset([UFUNC]), untyped_features(original)])
    if original and rarest[0] and rarest[0] not in untyped_features(original):
        rarest.append(rarest_feature(original))
    return frozenset(frozenset([feature]) for feature in rarest if feature)
