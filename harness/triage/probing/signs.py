"""A cause's signs: what tells it from another fault of the same construct, and what they mean once it is listed.

Signs are sets of features, of which a repeat has one. Beside the generator's, there are:

    fails:compiler-crash KeyError    how a kernel fails to compile
    name:macro                       what an awkward name clashes with

Two marks, each a set of its own, record what was tried on the reduced kernel:

    alone:wrong-value    its operation fails in this way even in a probe
    no-route             it still fails when it is routed round its construct
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from ....generators import Steering
from ....generators.features.steering import runs_into
from ....generators.features.vocabulary import Family, parse_typed
from ....generators.reduction.names import awkward_names
from ....generators.traits import program_features
from ....oracles.case import Case
from ....oracles.dtypes import FLOATS
from ...targets.foreign import SEVERAL_FAULTS
from ...targets.outcomes import Outcome
from ..records import Cause, cause_id
from .constructs import (
    COMMON_OPERATIONS,
    JUMPS,
    LAYOUTS,
    PARTICULAR_FEATURES,
    RARE_OPERATIONS,
    STRUCTURES,
    kind_of_name,
)

ALONE, NO_ROUTE = "alone:", "no-route"
_NAMES = "rule:awkward-name:variable"
_STRUCTURES = [construct.features[0] for construct in STRUCTURES]
_ROUNDING = tuple(f"math:{name}" for name in ("round", "trunc", "floor", "ceil"))


def symptoms(case: Case | None, outcome: str, detail: str) -> frozenset[str]:
    """The features of a failure to compile. Messages vary too much with the kernel to be among them."""
    raised = re.match(r"\w+(?=: )", detail) if outcome == Outcome.COMPILER_CRASH else None
    names = map(kind_of_name, awkward_names(case.program) if case else ())
    return frozenset([f"fails:{outcome}" + (f" {raised[0]}" if raised else ""), *names])


def with_symptoms(cause: Cause, case: Case | None, outcome: str, detail: str) -> Cause:
    """Narrows a black box's cause to what its reproducer shows. One that is narrowed already stays as it is."""
    extra: set[str] = set()
    if cause.basis == "compiling" and outcome and not _with_prefix(frozenset().union(*cause.signs), "fails:"):
        has_names = cause.key == _NAMES and _is_one_of_several(cause)
        extra = {each for each in symptoms(case, outcome, detail) if has_names or each.startswith("fails:")}
    elif case and (name := cause.key.partition(" ")[0]) in _ROUNDING:
        # Rounding an integer and rounding a float have a name in common, but no code.
        calls = [each for each in parse_typed(program_features(case.program), Family.MATH) if each.stem == name]
        kinds = {"Float*" if each.dtype in FLOATS else "*Int*" for each in calls}
        narrower = {f"{name}:*": f"{name}:{kind}" for kind in kinds if len(kinds) == 1}
        return replace(cause, signs=frozenset(frozenset(narrower.get(f, f) for f in signs) for signs in cause.signs))
    return replace(cause, signs=frozenset(signs | extra for signs in cause.signs))


def with_distinct_id(cause: Cause, features: frozenset[str], known: Sequence[Cause]) -> Cause:
    """Hashes the cause's signs into its id if another fault could share that. `features` are the reduced kernel's."""
    namesakes = [other for other in known if other.id == cause.id and other.signs]
    if _is_one_of_several(cause):
        parts = _with_prefix(frozenset().union(*cause.signs), "fails:", "name:")
    elif namesakes and not any(o.basis == cause.basis and runs_into(features, as_listed(o)) for o in namesakes):
        parts = frozenset().union(*as_listed(cause))
    else:
        return cause
    return replace(cause, id=cause_id(cause.id, cause.basis, *sorted(parts)))


def _is_one_of_several(cause: Cause) -> bool:
    return cause.key in SEVERAL_FAULTS.get(cause.black_box, ())


def marked(cause: Cause, mark: str) -> Cause:
    return replace(cause, signs=cause.signs | {frozenset([mark])})


def marks(cause: Cause, prefix: str) -> set[str]:
    return _with_prefix(frozenset().union(*cause.signs), prefix)


@lru_cache(maxsize=1024)
def as_listed(cause: Cause) -> Steering:
    """The signs without what was only incidental to the reduced kernel.

    For a listed cause they only say what to try, so they can be wide enough for all the kernels that show the fault.
    """
    # Kinds of operand were tried on other inputs only if the operation fails alone.
    incidental = (ALONE, NO_ROUTE) if marks(cause, ALONE) else (NO_ROUTE, "on:")

    def widened(signs: frozenset[str]) -> frozenset[str]:
        named = named_by(cause, signs)
        if _with_prefix(named, "layout:"):
            return frozenset("kind:[pg]*" if each in ("kind:plain", "kind:guvectorize") else each for each in signs)
        if not named or not named.issubset(_STRUCTURES):
            return signs - _with_prefix(signs, *incidental)
        if named.issubset(JUMPS) or (named == {"flow:short-circuit"} and cause.basis == "compiling"):
            return frozenset(named | _with_prefix(signs, "fails:"))
        # The reducer changes types, and with them conversions.
        untyped = (each.rpartition(":")[0] + ":*" for each in _with_prefix(signs, "op:"))
        return signs.intersection(_STRUCTURES).union(untyped, _with_prefix(signs, "fails:"))

    return frozenset(filter(None, map(widened, cause.signs)))


def named_by(cause: Cause, signs: frozenset[str]) -> set[str]:
    """The features of one set of signs that the cause is named after, in the order that `diagnose` goes by."""
    if cause.key in signs.intersection(_STRUCTURES):
        return {cause.key}
    particular = signs & PARTICULAR_FEATURES
    layouts = {each for construct in LAYOUTS if signs.intersection(construct.features) for each in construct.features}
    structure = [feature for feature in _STRUCTURES if feature in signs][:1]
    rare = _with_prefix(signs, "math:", *(f"{each}:" for item in RARE_OPERATIONS for each in item.features))
    common = _with_prefix(signs, *(f"{each}:" for item in COMMON_OPERATIONS for each in item.features))
    # An operation that needed a loop or a branch may be there only to show a fault of that.
    operation = rare and rare.union(structure)
    candidates = (_with_prefix(signs, "name:"), particular, layouts, operation, structure, common)
    named = set(next(filter(None, candidates), _with_prefix(signs, "cast:")))
    # Only the places that have a constant are in doubt.
    return {f"const:{f[3:]}:*" if f.startswith("op:") and _with_prefix(signs, "const:") else f for f in named}


def _with_prefix(features: Iterable[str], *prefixes: str) -> set[str]:
    return {feature for feature in features if feature.startswith(prefixes)}
