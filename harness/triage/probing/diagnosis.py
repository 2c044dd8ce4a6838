"""From the features of a reduced kernel to its root cause: a key, a rule, and what to steer round."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from ....generators import Steering
from ....generators.features.vocabulary import Family, Kind, NoDType, Rule, Typed, parse_typed
from ....oracles.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, INTEGERS, UINT64, DType
from .constructs import (
    ADDITIVE,
    ASSIGNMENTS,
    AT_RUN_TIME,
    COMMON_OPERATIONS,
    LAYOUTS,
    LOOPS,
    PARTICULAR,
    RARE_OPERATIONS,
    RARE_STRUCTURES,
    STRUCTURES,
    Construct,
    any_of,
)

# The reducer moves types towards the widest, so that one stands for its kind, and a narrow one for the narrow ones.
_ALIKE = {dtype: "Int[138]*" if dtype.is_signed else "UInt[138]*" for dtype in INTEGERS}
_ALIKE |= {INT64: "Int*", UINT64: "UInt*", FLOAT64: "Float*", COMPLEX128: "Complex*"}
_KINDS = ("Bool", "integers", "floats", "complex numbers")  # by a dtype's level
_ARITHMETIC = {"floats": "float-arithmetic", "complex numbers": "complex"}
_QUALIFIERS = {"flow:augmented": "in an augmented assignment", "rule:mixed-operands": "of two types"}


class Diagnosis(NamedTuple):
    """A named root cause. `signs` are `avoid` with the kinds of value needed. `is_particular` if it names no operation.

    `operation` is the feature of the one that is named, and `siblings` are those that a compiler may handle with it.
    """

    key: str
    rule: str
    words: str
    avoid: Steering
    signs: Steering
    is_particular: bool = False
    operation: Typed | None = None
    siblings: tuple[str, ...] = ()


def naming_construct(features: frozenset[str], at_run_time: bool) -> Construct | None:
    """Returns the first construct among `features` that is rare enough to name a fault by itself, or None."""
    if at_run_time:
        return _first(PARTICULAR, features)
    return _first(PARTICULAR + RARE_STRUCTURES, features - AT_RUN_TIME)


def diagnose(features: frozenset[str], at_run_time: bool, failing: frozenset[str] = frozenset()) -> Diagnosis:
    """Names a root cause from a reduced kernel's features. `failing` are typed operations that fail in its place."""
    if construct := naming_construct(features, at_run_time):
        avoid = any_of(construct.features)
        return Diagnosis(construct.features[0], construct.rule, construct.words, avoid, avoid, True)
    structures = [item for item in STRUCTURES if features.intersection(item.features)]
    if not at_run_time:
        # Where an `and` or `or` stops a compiler, a loop or a call may be only one of the places in which it does.
        structures.sort(key=lambda item: item.features != ("flow:short-circuit",))
    if layout := _first(LAYOUTS, features):
        # It takes some loop or other to show a wrong address, but a call is a place of its own to go wrong.
        call = [item for item in structures if item.features == ("call:view",)]
        avoid = _also(any_of(layout.features), _kind_of_entry(features))
        # There the array is walked by a loop of the compiler's own, and elsewhere by the kernel's.
        place = ", in the loop of a ufunc" * ("kind:vectorize" in features)
        found = Diagnosis(layout.features[0] + place, layout.rule, layout.words + place, avoid, avoid, True)
        return _within(found, call)
    if rare := _operation(RARE_OPERATIONS, features, failing):
        return _within(rare, structures)
    if structures:
        essential = _essential(features) | {item.features[0] for item in structures}
        first = structures[0]
        is_carried = first.features[0] in ASSIGNMENTS and features.intersection(LOOPS)
        avoid = _also(any_of(LOOPS), first.features) if is_carried else _all_of(essential)
        return Diagnosis(first.features[0], first.rule, first.words, avoid, avoid, True)
    return _operation(COMMON_OPERATIONS, features, failing) or _cast(features) or _bare(features)


def _first(table: Sequence[Construct], features: frozenset[str]) -> Construct | None:
    return next((item for item in table if features.intersection(item.features)), None)


def _all_of(features: Iterable[str]) -> Steering:
    return frozenset(filter(None, [frozenset(features)]))


def _also(faults: Steering, features: Iterable[str]) -> Steering:
    return frozenset(fault.union(features) for fault in faults)


def _kind(dtype: DType | NoDType) -> str:
    return _KINDS[dtype.level] if isinstance(dtype, DType) else "integers" if dtype is NoDType.MIXED else dtype


def _essential(features: frozenset[str]) -> set[str]:
    typed = parse_typed(features, Family.OP, Family.CONST, Family.CAST, Family.LOAD, Family.STORE)
    return {feature.pattern(_ALIKE) for feature in typed} | (features & {Rule.NESTED_BLOCKS.text})


def _within(diagnosis: Diagnosis, structures: Sequence[Construct]) -> Diagnosis:
    if not structures:
        return diagnosis
    needed = [item.features[0] for item in structures]
    return diagnosis._replace(
        key=f"{diagnosis.key} {needed[0]}",
        words=f"{diagnosis.words}, in {structures[0].words}",
        avoid=_also(diagnosis.avoid, needed),
        signs=_also(diagnosis.signs, needed),
    )


def _operation(table: Sequence[Construct], features: frozenset[str], failing: frozenset[str]) -> Diagnosis | None:
    operations = sorted(parse_typed(features, Family.OP, Family.MATH), key=lambda each: each.stem)
    for construct in table:
        for operation in operations:
            if any(fnmatchcase(operation.stem, pattern) for pattern in construct.features):
                alone = construct._replace(features=(operation.stem,), words=f"`{operation.name}`")
                return _of_operation(construct if construct.words else alone, operation, features, failing)
    return None


def _of_operation(
    construct: Construct, operation: Typed, features: frozenset[str], failing: frozenset[str]
) -> Diagnosis:
    dtype, kind = operation.dtype, _kind(operation.dtype)
    rule = construct.rule or _ARITHMETIC.get(kind, "integer-arithmetic")
    rule = "float-floor-division" if (rule, kind) == ("floor-division", "floats") else rule
    qualifiers = {feature: words for feature, words in _QUALIFIERS.items() if feature in features}
    if any((each.name, each.dtype) == (operation.name, dtype) for each in parse_typed(features, Family.CONST)):
        qualifiers["const:{}:*"] = "with a constant"
        construct = ADDITIVE if operation.stem in ADDITIVE.features else construct
    typed = parse_typed(failing or [f"{sibling}:{dtype}" for sibling in construct.features], Family.OP, Family.MATH)
    values = [item.removesuffix(operation.text) for item in features if fnmatchcase(item, f"on:*:{operation.text}")]
    if operation.family is Family.MATH:
        # One routine serves a math function, whatever is converted for it.
        kind, typed = "numbers", [replace(item, dtype=NoDType.ANY) for item in typed]
    elif len({_kind(item.dtype) for item in typed}) > 1:
        kind, values = "numbers of several kinds", []

    def faults(*prefixes: str) -> Steering:
        return frozenset(
            frozenset(qualifier.format(item.name) for qualifier in qualifiers).union(
                prefix + item.pattern(_ALIKE) for prefix in prefixes
            )
            for item in typed
        )

    key = " ".join([construct.features[0], kind, *qualifiers.values()])
    words = " ".join([construct.words if kind == "numbers" else f"{construct.words} on {kind}", *qualifiers.values()])
    return Diagnosis(key, rule, words, faults(""), faults("", *values), False, operation, construct.features)


def _cast(features: frozenset[str]) -> Diagnosis | None:
    # A Bool is often cast only so that it can be returned.
    casts = sorted(parse_typed(features, Family.CAST), key=lambda item: item.source is BOOL)
    if not casts or not casts[0].source:
        return None
    source, target = _kind(casts[0].source), _kind(casts[0].dtype)
    avoid = _all_of(cast.pattern(_ALIKE) for cast in casts)
    return Diagnosis(f"cast {source} {target}", "casts", f"a conversion of {source} to {target}", avoid, avoid)


def _kind_of_entry(features: frozenset[str]) -> list[str]:
    return [kind.text for kind in Kind if kind.text in features]


def _bare(features: frozenset[str]) -> Diagnosis:
    """Diagnoses a kernel that only copies a value. Only an unusual type is avoided, or nothing would be left."""
    handled = parse_typed(features, Family.LOAD, Family.STORE)
    both = {feature.family for feature in handled} == {Family.LOAD, Family.STORE}
    place = "an array" if handled else "a parameter"
    handled = handled or parse_typed(features, Family.PARAM)
    unusual = [feature for feature in handled if feature.dtype not in (INT64, FLOAT64)]
    needed = [feature.text for feature in unusual or handled] + ([] if unusual else _kind_of_entry(features))
    kind = _kind(unusual[0].dtype) if unusual else "values"
    return Diagnosis(
        f"bare {kind} {place}",
        "aliasing" if both else "arrays" if place == "an array" else "arguments",
        f"a kernel that only {'loads and stores' if both else 'hands on'} {kind} of {place}",
        _all_of(needed if unusual else ()),
        _all_of(needed),
    )
