"""Finds the cause of a reduced failure: a documented departure, or else the fewest operations that go wrong alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ....oracles.ordinary.emulating import Instance, Plan, Symptom
from ....oracles.ordinary.intercepting import Observation, parsed, site_of
from ....oracles.ordinary.operations import ANY_UFUNC, IDLE, OVERLAP, Operation
from ...judge.verdicts import Verdict
from ...targets.departures import Departure
from ...workers.emulating import Emulated
from ..records import Cause
from .accounting import account, digest_of, sighting, views_in, without_option
from .cases import Case, symptom_of
from .generalising import generalised
from .patterns import Basis, Pattern, departure_cause, pattern_cause, rebound

# Each costs a compile.
_MOST_GROUPS = 10
# These hang on the last bits of many values, which say nothing of the cause.
_OF_ANY_VALUE = (Symptom.ROUNDING, Symptom.ZERO_SIGN)


@dataclass(frozen=True, slots=True)
class Identity:
    """`documented` is the address of the passage that covers it. `blamed` is the operation, in the reduced text."""

    cause: Cause
    evidence: str
    documented: str | None = None
    blamed: ast.expr | ast.stmt | None = None


def identify(case: Case, verdict: Verdict, known: Sequence[Cause], minimal: bool) -> Identity:
    """Returns the cause of a failure that `known` does not account for. It is `minimal` if its reduction ended."""
    observation, symptom = case.observation, symptom_of(verdict)
    if observation is None or case.source is None:
        return of_the_function(case, verdict)
    tree = parsed(case.source.read())
    nodes = {site_of(node): node for node in ast.walk(tree) if isinstance(node, ast.expr | ast.stmt)}
    if departure := _departure(case, verdict, known):
        return replace(departure, blamed=nodes.get(observation.race) if "parallel" in case.options else None)
    for sites in list(_groups(tree, observation))[:_MOST_GROUPS] if case.got else ():
        result = case.emulated([Plan(sites, len(sites) > 1, views=views_in(observation))], ())
        if case.gives(result, case.got):
            instances = result.instances.values() if isinstance(result, Emulated) else ()
            pattern = _pattern_of_group(case, symptom, sites, max(instances, key=lambda x: x.error, default=None))
            evidence = "With only this operation done by the compiler, CPython does the very same as the compiled code."
            cause = pattern_cause(case.target, pattern, Basis.OPERATIONS)
            return Identity(cause, evidence, _address(case, verdict), nodes[min(sites)])
    names = _names(observation, frozenset(observation.operations) - _in_indices(tree))
    # A pattern with no operation would fit other faults too.
    if not minimal or not names:
        return of_the_function(case, verdict)
    pattern = replace(_pattern(case, symptom, names - IDLE or names), rebinds=bool(rebound(case.source.read())))
    return Identity(pattern_cause(case.target, pattern, Basis.CONTEXT), "No operation goes wrong so when it is alone.")


def of_the_function(case: Case, verdict: Verdict) -> Identity:
    """Returns the cause of last resort, which is one function's failure on one input."""
    pattern = Pattern(symptom_of(verdict), function=digest_of(case), seen=(sighting(case, verdict),))
    cause = pattern_cause(case.target, pattern, Basis.FUNCTION)
    scope = "Listing this id excuses only the failures that this run saw in this function, until that is edited."
    return Identity(cause, f"No narrower cause could be shown. {scope}")


def _departure(case: Case, verdict: Verdict, known: Sequence[Cause]) -> Identity | None:
    """Returns the first departure, not yet known, without which the failure is not accounted for."""
    ids = {cause.id for cause in known}
    every = [(departure_cause(case.target, each), each) for each in case.target.departures if not each.by_operation]
    new = {cause: departure for cause, departure in every if cause.id not in ids}
    facts = case.facts(verdict)
    for tried in [*([cause] for cause in new), [cause for cause in new if new[cause].is_modelled]]:
        found = account(case, verdict, [*known, *tried])
        if found.complete and (cause := next((each for each in found.causes if each in new), None)):
            return Identity(cause, _evidence_of(new[cause]), new[cause].address)
    for cause, departure in every:
        if facts and departure.sign and not departure.option and departure.sign(facts):
            return Identity(cause, "The reduced case does what the passage leaves open.", departure.address)
    return None


def _evidence_of(departure: Departure) -> str:
    if departure.option:
        return f"It does what the passage warns of, and is right without `{departure.option}`."
    return "CPython does the very same as the compiled code once it follows the rule of the passage."


def _address(case: Case, verdict: Verdict) -> str | None:
    facts = case.facts(verdict)
    covering = (
        each for each in case.target.departures if each.by_operation and each.sign and facts and each.sign(facts)
    )
    return next((each.address for each in covering), None)


def _groups(tree: ast.Module, observation: Observation) -> Iterator[frozenset[int]]:
    """Yields sets of sites that may go wrong alone: single operations, the last first, and then whole expressions."""
    ran = list(observation.operations)[::-1]
    busy = [site for site in ran if _names(observation, {site}) - IDLE and site not in _in_indices(tree)]
    groups = [frozenset({site}) for site in busy]
    for kept in (set(busy), set(ran) - _in_indices(tree)):
        nested = [
            frozenset(kept & set(map(site_of, ast.walk(node)))) for node in ast.walk(tree) if site_of(node) in kept
        ]
        groups += sorted(nested, key=len)
    return iter(dict.fromkeys(groups))


def _in_indices(tree: ast.Module) -> set[int]:
    """Returns the sites of the arithmetic that computes an index or a loop's range."""
    parts = [node.slice for node in ast.walk(tree) if isinstance(node, ast.Subscript)]
    parts += [node.iter for node in ast.walk(tree) if isinstance(node, ast.For)]
    inside = (node for part in parts for node in ast.walk(part))
    return {site_of(node) for node in inside if isinstance(getattr(node, "op", None), ast.Add | ast.Sub | ast.USub)}


def _names(observation: Observation, sites: frozenset[int] | set[int]) -> set[str]:
    return {each.name for site in sites for each in observation.operations[site]}


def _pattern_of_group(case: Case, symptom: str, sites: frozenset[int], instance: Instance | None) -> Pattern:
    assert case.observation is not None
    names = _names(case.observation, sites)
    # `a[i] += x` also reads `a[i]`.
    names = names - IDLE or names if len(sites) == 1 else names
    if instance and instance.call:
        alone = case.with_text(instance.text, instance.call)
        if (verdict := alone.judged()).outcome.failed and alone.observation:
            # What is only rounding in the operation may be much more after a comparison, say.
            return _pattern(alone, symptom_of(verdict), names)
    return _pattern(case, symptom, names)


def _pattern(case: Case, symptom: str, names: set[str]) -> Pattern:
    """Returns what the operations with these names need in order to fail."""
    options = set(case.options)
    for option in sorted(case.options):
        if symptom_of((plain := without_option(case, option)).judged()) == symptom:
            case, options = plain, options - {option}
    plainest, of_any_dtype = (case, False) if symptom == Symptom.ROUNDING else generalised(case, symptom)
    observation = plainest.observation or case.observation
    assert observation is not None
    patterns: dict[str, Operation] = {}
    for each in (each for own in observation.operations.values() for each in sorted(own) if each.name in names):
        pattern = each.as_pattern()
        if symptom in _OF_ANY_VALUE:
            pattern = replace(pattern, values=(), layout=(), operands=pattern.operands * pattern.is_an_operator)
        if ANY_UFUNC in each.names and OVERLAP in pattern.layout:
            # It is right without the overlap, so the fault is in the loop that all ufuncs share.
            pattern = Operation(ANY_UFUNC, layout=(OVERLAP,))
        patterns.setdefault(pattern.name, replace(pattern, kinds=()) if of_any_dtype else pattern)
    return Pattern(symptom, tuple(sorted(patterns.values())), tuple(sorted(options)))
