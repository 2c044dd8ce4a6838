"""What tells one cause in ordinary Python from another, its id, and its name in plain words."""

from __future__ import annotations

import ast
from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum

import msgspec
import numpy as np

from ....oracles.ordinary.emulating import Symptom
from ....oracles.ordinary.families import ELEMENTWISE, FLOAT_FUNCTION, REMAINDER, SUM
from ....oracles.ordinary.intercepting import Observation
from ....oracles.ordinary.operations import (
    ANY_UFUNC,
    IN_PLACE,
    INDEX,
    INFINITY,
    NAN,
    NEGATIVE_PARAMETER,
    STORE,
    SYMBOLS,
    Operation,
)
from ....oracles.ordinary.scopes import in_scope
from ....reports.findings import Language
from ...targets import Target
from ...targets.departures import Departure
from ...targets.foreign import FOREIGN_NAMES
from ...targets.outcomes import Outcome
from ..records import Cause, black_box_stage, cause_id

_VERBS = {
    Symptom.VALUE: "gives a wrong value for {}",
    Symptom.TYPE: "gives the wrong dtype or shape for {}",
    Symptom.ZERO_SIGN: "gives a zero the wrong sign in {}",
    Symptom.ROUNDING: "rounds differently from NumPy in {}",
    Outcome.STRAY_WRITE: "writes outside an array in {}",
    Outcome.CRASH: "crashes in {}",
    Outcome.HANG: "never ends in {}",
    Outcome.COMPILER_CRASH: "crashes while compiling {}",
}
# One function has one rule for its result's dtype or a zero's sign, whatever dtypes it is given.
OF_ANY_DTYPE = (Symptom.TYPE, Symptom.ZERO_SIGN)
_FAMILIES = {
    ANY_UFUNC: "an in-place operator, or a ufunc with an output",
    ELEMENTWISE: "an operator or a ufunc",
    FLOAT_FUNCTION: "a ufunc such as `np.sqrt`",
}
_BUILTINS = ("int", "float", "complex", "bool", "range", "len", "enumerate", "zip", "sorted", "hash", "list", "set")


class Basis(StrEnum):
    """The evidence by which a cause is known again."""

    DEPARTURE = "departure"  # what the target's table gives
    OPERATIONS = "operations"  # they go wrong when they are compiled alone
    CONTEXT = "context"  # they go wrong only among other statements
    FUNCTION = "function"  # nothing narrower than one function's text


@dataclass(frozen=True, slots=True)
class Pattern:
    """It `rebinds` if it needs a variable that is assigned twice. It is `aliased` if it needs arrays that share
    memory, which no one of its operations has.

    For Basis.FUNCTION, `function` is a digest of its text, and `seen` has one of each failure, the first of which is
    in the id.
    """

    symptom: str
    operations: tuple[Operation, ...] = ()
    options: tuple[str, ...] = ()
    rebinds: bool = False
    function: str = ""
    seen: tuple[str, ...] = ()
    aliased: bool = False

    @property
    def key(self) -> str:
        return msgspec.json.encode(self).decode()

    def coarse(self, basis: Basis) -> Pattern:
        """Returns it without what is known to vary between the failures of one fault. Its id comes from that."""

        def coarser(each: Operation) -> Operation:
            if basis is Basis.CONTEXT:
                # No operation is wrong alone, so it hardly matters which arithmetic shows the fault.
                return Operation(ELEMENTWISE if ELEMENTWISE in each.names else each.name)
            if self.symptom.startswith("raises") and each.values == (NEGATIVE_PARAMETER,):
                # A library that does not count axes from the end says so in every function.
                return Operation("any function", values=each.values)
            if self.symptom == Symptom.ROUNDING and SUM in each.names:
                # The cause is the order in which it adds.
                return Operation(SUM, kinds=each.kinds)
            if self.symptom == Symptom.ZERO_SIGN and REMAINDER in each.names:
                # A compiler may take one of the two only on arrays, so that the other cannot be tried.
                return Operation(REMAINDER)
            if each.values == (INFINITY,):
                # An infinity is often wrong only by way of the NaN that it leads to.
                return replace(each, values=(NAN,))
            is_one_rule = self.symptom in OF_ANY_DTYPE and each.name not in (
                ELEMENTWISE,
                ANY_UFUNC,
            )
            return Operation(each.name) if is_one_rule else each

        operations = [*map(coarser, self.operations)]
        if basis is Basis.CONTEXT:
            operations = [] if self.aliased else [*set(operations)]
        return replace(self, operations=tuple(sorted(operations)))

    def sites_in(self, observation: Observation) -> frozenset[int]:
        """Returns the sites of operations with its names, or none unless there is one for each name."""
        names = {each.name for each in self.operations}
        seen = {
            site: {name for each in own for name in each.names} & names for site, own in observation.operations.items()
        }
        return frozenset(site for site in seen if seen[site] and names <= set().union(*seen.values()))

    def occurs_in(self, observation: Observation, text: str) -> bool:
        seen = observation.all
        is_there = all(any(map(each.covers, seen)) for each in self.operations)
        return is_there and len(seen) >= len(self.operations) and (not self.rebinds or bool(rebound(text)))


def pattern_of(cause: Cause) -> Pattern | None:
    try:
        return msgspec.json.decode(cause.key, type=Pattern)
    except msgspec.DecodeError:
        return None


def rebound(text: str) -> set[str]:
    """Returns the variables that a function sets in more than one place. An augmented assignment does not count."""
    names = set()
    for function in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)):
        targets = [each for node in in_scope(function) if isinstance(node, ast.Assign) for each in node.targets]
        bound = Counter(each.id for each in targets if isinstance(each, ast.Name))
        bound.update(each.arg for each in function.args.args)
        names |= {name for name, count in bound.items() if count > 1}
    return names


def compiler_of(target_name: str) -> str:
    """Returns the name without an option, as in numba:parallel. A user's MODULE:OBJECT stays whole."""
    return target_name.partition(":")[0] if target_name in FOREIGN_NAMES else target_name


def departure_id(target: Target, departure: Departure) -> str:
    return cause_id(compiler_of(target.name), Basis.DEPARTURE, departure.name)


def departure_cause(target: Target, departure: Departure) -> Cause:
    return _cause(target, departure_id(target, departure), departure.summary, Basis.DEPARTURE, departure.name)


def pattern_cause(target: Target, pattern: Pattern, basis: Basis) -> Cause:
    # Spelt out, so that a field which is added later changes no id.
    parts = [
        f"{each.name} {each.on_arrays} {each.operands} {' '.join((*each.kinds, *each.values, *each.layout))}"
        for each in pattern.coarse(basis).operations
    ]
    parts += [
        *pattern.options,
        "rebinds" * pattern.rebinds,
        "aliased" * pattern.aliased,
        pattern.function,
        *pattern.seen[:1],
    ]
    name = cause_id(compiler_of(target.name), pattern.symptom, *filter(None, parts))
    return _cause(target, name, _in_words(pattern, basis), basis, pattern.key)


def _cause(target: Target, name: str, predicate: str, basis: Basis, key: str) -> Cause:
    compiler, stage = compiler_of(target.name), black_box_stage(target)
    return Cause(name, f"{compiler} {predicate}", compiler, stage=stage, basis=basis, key=key, language=Language.NUMPY)


def _in_words(pattern: Pattern, basis: Basis) -> str:
    operations = pattern.operations
    what = _listed([_spelling(each.name) for each in operations][:4]) or "a function"
    if len(operations) > 1 and len({each.name for each in operations}) == 1:
        what += " within another"
    if kinds := _listed([kind for each in operations for kind in each.kinds]):
        what += f" on {kinds} {'arrays' if all(each.on_arrays for each in operations) else 'values'}"
    if needs := _listed([need for each in operations for need in (*each.values, *each.layout)]):
        what += f", given {needs}"
    what += ", where arrays share memory" * pattern.aliased
    what += ", where a variable is assigned in several places" * pattern.rebinds
    what += ", among other statements" * (basis is Basis.CONTEXT and bool(operations) and not pattern.rebinds)
    what += f", under {_listed([f'`{each}`' for each in pattern.options])}" * bool(pattern.options)
    return _VERBS.get(pattern.symptom, f"{pattern.symptom}, and Python does not, in {{}}").format(what)


def _listed(words: list[str]) -> str:
    *first, last = dict.fromkeys(words) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _spelling(name: str) -> str:
    if name in _FAMILIES:
        return _FAMILIES[name]
    if " or " in name:
        return " or ".join(map(_spelling, name.split(" or ")))
    if (base := name.removesuffix(IN_PLACE)) in SYMBOLS:
        return f"{'unary ' * (base in ('negative', 'positive'))}`{SYMBOLS[base]}{'=' * (base != name)}`"
    if hasattr(np.ndarray, name) and not hasattr(np, name):
        return f"`.{name}`"
    if name.partition(" ")[0] in (STORE, INDEX):
        return name.replace(STORE, "an assignment to a part of an array", 1).replace(INDEX, "indexing", 1)
    is_whole = name in _BUILTINS or ("." in name and not name.startswith("linalg."))
    return f"`{name.removeprefix('builtins.')}`" if is_whole else f"`np.{name}`"
