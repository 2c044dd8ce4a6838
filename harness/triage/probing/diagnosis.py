"""From the features of a reduced kernel to its root cause: a key, a rule, and what to steer round."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ....generators import Steering
from .constructs import (
    ADDITIVE,
    AT_RUN_TIME,
    COMMON_OPERATIONS,
    LAYOUTS,
    PARTICULAR,
    RARE_OPERATIONS,
    RARE_STRUCTURES,
    STRUCTURES,
    Construct,
    any_of,
)

# The reducer moves types towards the widest, so that one stands for its kind, and a narrow one for the narrow ones.
_ALIKE = {
    **{"Int64": "Int*", "UInt64": "UInt*", "Float64": "Float*", "Complex128": "Complex*"},
    **{f"{sign}Int{bits}": f"{sign}Int[138]*" for sign in ("", "U") for bits in (8, 16, 32)},
}
_KINDS = {"Int": "integers", "UIn": "integers", "mix": "integers", "Flo": "floats", "Com": "complex numbers"}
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
    operation: str = ""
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
        return Diagnosis(first.features[0], first.rule, first.words, _all_of(essential), _all_of(essential), True)
    return _operation(COMMON_OPERATIONS, features, failing) or _cast(features) or _bare(features)


def _first(table: Sequence[Construct], features: frozenset[str]) -> Construct | None:
    return next((item for item in table if features.intersection(item.features)), None)


def _all_of(features: Iterable[str]) -> Steering:
    return frozenset(filter(None, [frozenset(features)]))


def _also(faults: Steering, features: Iterable[str]) -> Steering:
    return frozenset(fault.union(features) for fault in faults)


def _general(feature: str) -> str:
    return ":".join(_ALIKE.get(part, part) for part in feature.split(":"))


def _kind(dtype: str) -> str:
    return _KINDS.get(dtype[:3], dtype)


def _essential(features: frozenset[str]) -> set[str]:
    families = ("op:", "const:", "cast:", "load:", "store:", "rule:nested-blocks")
    return {_general(feature) for feature in features if feature.startswith(families)}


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
    typed = sorted(feature.rpartition(":")[::2] for feature in features if feature.startswith(("op:", "math:")))
    for construct in table:
        for name, dtype in typed:
            if any(fnmatchcase(name, pattern) for pattern in construct.features):
                alone = construct._replace(features=(name,), words=f"`{name.partition(':')[2]}`")
                return _of_operation(construct if construct.words else alone, name, dtype, features, failing)
    return None


def _of_operation(
    construct: Construct, name: str, dtype: str, features: frozenset[str], failing: frozenset[str]
) -> Diagnosis:
    kind = _kind(dtype)
    rule = construct.rule or _ARITHMETIC.get(kind, "integer-arithmetic")
    rule = "float-floor-division" if (rule, kind) == ("floor-division", "floats") else rule
    qualifiers = {feature: words for feature, words in _QUALIFIERS.items() if feature in features}
    if any(feature.startswith(f"const:{name.partition(':')[2]}:{dtype}:") for feature in features):
        qualifiers["const:{}:*"] = "with a constant"
        construct = ADDITIVE if name in ADDITIVE.features else construct
    typed = failing or {f"{sibling}:{dtype}" for sibling in construct.features}
    values = [f"on:{item.split(':')[1]}:" for item in features if fnmatchcase(item, f"on:*:{name}:{dtype}")]
    if name.startswith("math:"):
        # One routine serves a math function, whatever is converted for it.
        kind, typed = "numbers", {f"{item.rpartition(':')[0]}:*" for item in typed}
    elif len({_kind(item.rpartition(":")[2]) for item in typed}) > 1:
        kind, values = "numbers of several kinds", []

    def faults(*prefixes: str) -> Steering:
        return frozenset(
            frozenset(qualifier.format(item.split(":")[1]) for qualifier in qualifiers).union(
                prefix + _general(item) for prefix in prefixes
            )
            for item in typed
        )

    key = " ".join([construct.features[0], kind, *qualifiers.values()])
    words = " ".join([construct.words if kind == "numbers" else f"{construct.words} on {kind}", *qualifiers.values()])
    return Diagnosis(key, rule, words, faults(""), faults("", *values), False, f"{name}:{dtype}", construct.features)


def _cast(features: frozenset[str]) -> Diagnosis | None:
    # A Bool is often cast only so that it can be returned.
    casts = sorted((item for item in features if item.startswith("cast:")), key=lambda item: ("Bool:" in item, item))
    if not casts:
        return None
    source, target = map(_kind, casts[0].split(":")[1:])
    avoid = _all_of(map(_general, casts))
    return Diagnosis(f"cast {source} {target}", "casts", f"a conversion of {source} to {target}", avoid, avoid)


def _kind_of_entry(features: frozenset[str]) -> list[str]:
    return [feature for feature in features if feature.startswith("kind:")]


def _bare(features: frozenset[str]) -> Diagnosis:
    """Diagnoses a kernel that only copies a value. Only an unusual type is avoided, or nothing would be left."""
    handled = sorted(feature for feature in features if feature.startswith(("load:", "store:")))
    both = {feature.partition(":")[0] for feature in handled} == {"load", "store"}
    place = "an array" if handled else "a parameter"
    handled = handled or sorted(feature for feature in features if feature.startswith("param:"))
    unusual = [feature for feature in handled if not feature.endswith((":Int64", ":Float64"))]
    needed = unusual or [*handled, *_kind_of_entry(features)]
    kind = _kind(unusual[0].partition(":")[2]) if unusual else "values"
    return Diagnosis(
        f"bare {kind} {place}",
        "aliasing" if both else "arrays" if place == "an array" else "arguments",
        f"a kernel that only {'loads and stores' if both else 'hands on'} {kind} of {place}",
        _all_of(needed if unusual else ()),
        _all_of(needed),
    )
