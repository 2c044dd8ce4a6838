"""What the source of a reduced kernel says of its cause: what to steer round, and a key where there is no better."""

from __future__ import annotations

from ....generators import Steering, case_features
from ....generators.features.vocabulary import Family, Feature, Typed, parse
from ....oracles.case import Case
from ....oracles.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64, DType

# Nearly any fault can need these to show, so they name one only if nothing rarer is left. Rarest first.
_COMMON = (
    *("call:view", "array:local", "flow:for-each", "flow:while", "flow:for-range", "call:helper"),
    *("flow:conditional", "flow:if", "flow:early-return", "flow:augmented", "array:shape"),
)
UFUNC = "ufunc"  # a sign that is no feature of the generator's
_STRUCTURE = (Family.FLOW, Family.CALL, Family.ARRAY)
_OF_WORKGROUPS = (Family.SUBGROUP, Family.ATOMIC, Family.PRINT, Family.GPU, Family.SHARED, Family.LAUNCH)
_FAMILIES = (
    *_OF_WORKGROUPS,
    *_STRUCTURE,
    Family.LAYOUT,
    Family.CAST,
    Family.MATH,
    Family.OP,
    Family.LOAD,
    Family.STORE,
)
_ACCESSES = (Family.LOAD, Family.STORE)
# Operators that a compiler nearly always handles in one place.
_SIBLINGS = {
    name: group for group in ("lt/le/gt/ge", "eq/ne", "floordiv/mod", "shl/shr", "min/max") for name in group.split("/")
}
# The reducer moves types towards these, so one of them stands for its whole kind.
_WIDEST = {INT64: "*Int*", UINT64: "UInt*", FLOAT64: "Float*", COMPLEX128: "Complex*"}


def _telling_features(case: Case) -> list[Feature]:
    """The case's features but for its types, its kind and its casts of Bools, which are nearly always incidental."""
    found = [each for each in map(parse, case_features(case)) if each and each.family not in (Family.TYPE, Family.KIND)]
    return [each for each in found if not (isinstance(each, Typed) and each.source is BOOL)]


def essential_features(case: Case) -> frozenset[str]:
    """The features of a reduced case, as patterns that also match the same case at other widths."""
    return frozenset(
        each.pattern(_WIDEST) if isinstance(each, Typed) else each.text for each in _telling_features(case)
    )


def steering(case: Case) -> Steering:
    """Returns the features to avoid after a reduced case: none for bare loads and stores, or nothing would be left."""
    found = _telling_features(case)
    is_bare = all(isinstance(each, Typed) and each.family in _ACCESSES and each.dtype in _WIDEST for each in found)
    return frozenset() if is_bare else frozenset([essential_features(case)])


def untyped(feature: Feature) -> str:
    """Returns a feature without its types: `op:add:Int8` is `op:add`, and `cast:Int8:Float32` is `cast:to-float`."""
    if not isinstance(feature, Typed):
        return feature.text
    if feature.family is Family.CAST and isinstance(feature.dtype, DType):
        return "cast:to-" + ("bool", "int", "float", "complex")[feature.dtype.level]
    name = _SIBLINGS.get(feature.name, feature.name)
    return f"{feature.family}:{name}" if name else feature.family.value


def untyped_features(case: Case) -> frozenset[str]:
    return frozenset(untyped(each) for each in _telling_features(case) if each.family is not Family.CONST)


def rarest_feature(case: Case) -> str:
    """The one feature of a reduced case that best names its fault."""

    def rank(feature: Feature) -> tuple[int, int, str]:
        text = untyped(feature)
        commonness = _COMMON.index(text) if text in _COMMON else -1
        family = _STRUCTURE[0] if feature.family in _STRUCTURE else feature.family
        return _FAMILIES.index(family), commonness, text

    ranks = [rank(each) for each in _telling_features(case) if each.family is not Family.CONST]
    return min(ranks)[-1] if ranks else ""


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
