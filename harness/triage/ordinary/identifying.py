"""Finds the cause of a reduced failure: a documented departure, or else the fewest operations that go wrong alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

from ....oracles.ordinary.emulating import Instance, Plan, Symptom
from ....oracles.ordinary.families import ELEMENTWISE, FLOAT_FUNCTION, MEMBERS, families_of
from ....oracles.ordinary.intercepting import Observation, parsed, site_of
from ....oracles.ordinary.operations import ANY_UFUNC, IDLE, IN_PLACE, OVERFLOW, OVERLAP, STORE, Operation
from ...judge.verdicts import Verdict
from ...targets.departures import Departure
from ...workers.emulating import Emulated
from ..records import Cause
from .accounting import account, digest_of, sighting, without_option
from .cases import Case, symptom_of
from .generalising import Plainest, generalised
from .isolating import Fragment
from .patterns import Basis, Pattern, departure_cause, pattern_cause, rebound
from .respelling import with_operation
from .sites import Sites, in_indices, names_at, views_in

# Each costs a compile.
_MOST_GROUPS = 10
# With these, the values say nothing of the cause.
_OF_ANY_VALUE = (Symptom.ROUNDING, Symptom.ZERO_SIGN, Symptom.TYPE)


@dataclass(frozen=True, slots=True)
class Identity:
    """`documented` is the address of the passage that covers it. `blamed` is the operation, in the reduced text.

    `plainest` is the least unusual case that was seen to fail in the same way.
    """

    cause: Cause
    evidence: str
    documented: str | None = None
    blamed: ast.expr | ast.stmt | None = None
    plainest: Case | None = None


def identify(case: Case, verdict: Verdict, known: Sequence[Cause], minimal: bool, is_joint: bool = False) -> Identity:
    """Returns the cause of a failure that `known` does not account for. It is `minimal` if its reduction ended.

    It `is_joint` if its expressions have already been seen to be right alone.
    """
    observation, symptom = case.observation, symptom_of(verdict)
    if observation is None or case.source is None:
        return of_the_function(case, verdict)
    tree = parsed(case.source.read())
    nodes = {site_of(node): node for node in ast.walk(tree) if isinstance(node, ast.expr | ast.stmt)}
    if departure := _departure(case, verdict, known):
        return replace(departure, blamed=nodes.get(observation.race) if "parallel" in case.options else None)
    for sites in list(_groups(tree, observation))[:_MOST_GROUPS] if case.got and not is_joint else ():
        result = case.emulated([Plan(sites, len(sites) > 1, views=views_in(observation))], ())
        if case.gives(result, case.got):
            instances = result.instances.values() if isinstance(result, Emulated) else ()
            pattern, _ = _pattern_of_group(case, symptom, sites, max(instances, key=lambda x: x.error, default=None))
            evidence = "With only this operation done by the compiler, CPython does the very same as the compiled code."
            cause = pattern_cause(case.target, pattern, Basis.OPERATIONS)
            return Identity(cause, evidence, _address(case, verdict), nodes[min(sites)])
    names = names_at(observation, frozenset(observation.operations) - in_indices(tree))
    # A pattern with no operation would fit other faults too.
    if not minimal or not names:
        return of_the_function(case, verdict)
    pattern, _ = _pattern(case, symptom, names - IDLE or names, Basis.CONTEXT)
    pattern = replace(pattern, rebinds=bool(rebound(case.source.read())))
    return Identity(pattern_cause(case.target, pattern, Basis.CONTEXT), "No operation goes wrong so when it is alone.")


def identify_fragment(fragment: Fragment, known: Sequence[Cause]) -> Identity:
    """Returns the cause of a fragment of which no part fails alone."""
    case, verdict = fragment.case, fragment.verdict
    if departure := _departure(case, verdict, known):
        return departure
    pattern, plainest = _pattern(case, symptom_of(verdict), fragment.names)
    evidence = "It goes wrong alone, on the operands that CPython gives it, and no part of it does."
    cause, is_as_bad = pattern_cause(case.target, pattern, Basis.OPERATIONS), pattern.symptom == symptom_of(verdict)
    return Identity(cause, evidence, _address(case, verdict), plainest=plainest if is_as_bad else None)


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


def _groups(tree: ast.Module, observation: Observation) -> Iterator[Sites]:
    """Yields sets of sites that may go wrong alone: single operations, the last first, and then whole expressions."""
    ran = list(observation.operations)[::-1]
    busy = [site for site in ran if names_at(observation, {site}) - IDLE and site not in in_indices(tree)]
    groups = [frozenset({site}) for site in busy]
    for kept in (set(busy), set(ran) - in_indices(tree)):
        nested = [
            frozenset(kept & set(map(site_of, ast.walk(node)))) for node in ast.walk(tree) if site_of(node) in kept
        ]
        groups += sorted(nested, key=len)
    return iter(dict.fromkeys(groups))


def _pattern_of_group(case: Case, symptom: str, sites: Sites, instance: Instance | None) -> tuple[Pattern, Case]:
    assert case.observation is not None
    names = names_at(case.observation, sites)
    # `a[i] += x` also reads `a[i]`.
    names = names - IDLE or names if len(sites) == 1 else names
    if instance and instance.call:
        alone = case.with_text(instance.text, instance.call)
        if (verdict := alone.judged()).outcome.failed and alone.observation:
            # What is only rounding in the operation may be much more after a comparison, say.
            return _pattern(alone, symptom_of(verdict), names)
    return _pattern(case, symptom, names, Basis.CONTEXT)


def _pattern(case: Case, symptom: str, names: Set[str], basis: Basis = Basis.OPERATIONS) -> tuple[Pattern, Case]:
    """Returns what the operations with these names need in order to fail, and the plainest case that shows it.

    For Basis.OPERATIONS, the case is a fragment that does nothing else.
    """
    options, given = set(case.options), case
    for option in sorted(case.options):
        if symptom_of((plain := without_option(case, option)).judged_once()) == symptom:
            case, options = plain, options - {option}
    is_plain_enough = symptom == Symptom.ROUNDING or (symptom == Symptom.TYPE and _has_a_rule_of_its_own(case))
    plainest = Plainest(case, symptom) if is_plain_enough else generalised(case, symptom)
    observation = plainest.case.observation or case.observation
    assert observation is not None
    blamed: dict[int | str, tuple[int, Operation]] = {}
    for site, own in observation.operations.items():
        for each in sorted(own):
            if each.name in names or (basis is Basis.OPERATIONS and each.name not in IDLE):
                blamed.setdefault(site if basis is Basis.OPERATIONS else each.name, (site, each))
    if not blamed:
        # All that is left of a write is its view.
        blamed = {site: (site, min(own)) for site, own in observation.operations.items()}
    seen = [each for _, each in blamed.values()]
    if basis is Basis.OPERATIONS and _is_fused_overflow(seen):
        operations = [Operation(ELEMENTWISE, values=(OVERFLOW,)), Operation(ELEMENTWISE)]
    else:
        operations = [_needs_of(each, plainest) for each in seen]
        if basis is Basis.OPERATIONS and symptom != Symptom.ROUNDING:
            pairs = zip(blamed.values(), operations, strict=True)
            operations = [_with_family(plainest, site, each, len(seen) > 1) for (site, _), each in pairs]
    pattern = Pattern(plainest.symptom, tuple(sorted(operations)), tuple(sorted(options)))
    if basis is Basis.CONTEXT:
        pattern = replace(pattern, aliased=plainest.case.has_aliased_arguments)
    elif len(seen) > 1 and any(each.name.startswith(STORE) or each.name.endswith(IN_PLACE) for each in seen):
        pattern = replace(pattern, aliased=plainest.case.uses_memory_twice)
    return pattern, plainest.case if plainest.case.target == given.target else replace(
        plainest.case, target=given.target
    )


def _has_a_rule_of_its_own(case: Case) -> bool:
    """Whether a wrong type is that of one function, whose id then has nothing that is worth a compile to find."""
    if case.observation is None or len(operations := case.observation.all) > 1:
        return False
    sites = case.observation.operations
    families = [_with_family(Plainest(case, Symptom.TYPE), site, operations[0], False).name for site in sites]
    return ELEMENTWISE not in families and ANY_UFUNC not in families


def _is_fused_overflow(operations: Sequence[Operation]) -> bool:
    """Whether they are nested ufuncs, of which one wraps round. A compiler that fuses them may not let it."""
    are_nested = len(operations) > 1 and all(ELEMENTWISE in each.names for each in operations)
    return are_nested and any(OVERFLOW in each.values for each in operations[:-1])


def _needs_of(operation: Operation, plainest: Plainest) -> Operation:
    pattern = operation.as_pattern()
    if ANY_UFUNC in operation.names and OVERLAP in pattern.layout:
        # It is right without the overlap, so the fault is in the loop that all ufuncs share.
        return Operation(ANY_UFUNC, layout=(OVERLAP,))
    if operation.name == STORE and OVERLAP in pattern.layout:
        # The indices only decide where the two parts lie, so a plainer one that is right has just moved them.
        pattern = replace(pattern, values=())
    if OVERLAP in pattern.layout and "parallel" in plainest.case.options:
        # It is a race, and so any other values that were tried were right by chance.
        return Operation(pattern.name, layout=(OVERLAP,))
    if plainest.symptom in _OF_ANY_VALUE:
        pattern = replace(pattern, values=(), operands=pattern.operands * pattern.is_an_operator)
        pattern = pattern if plainest.symptom == Symptom.TYPE else replace(pattern, layout=())
    return replace(pattern, kinds=()) if plainest.any_dtype else pattern


def _with_family(plainest: Plainest, site: int, pattern: Operation, is_nested: bool) -> Operation:
    """Returns the pattern under the name of its family, if another of that fails in its place."""
    name = pattern.name.removesuffix(IN_PLACE)
    # A fault that needs only certain values is in one operation's own arithmetic.
    is_shared = (
        is_nested or pattern.layout or ANY_UFUNC in pattern.names or not {"float", "integer"} >= {*pattern.kinds}
    )
    for family in families_of(name):
        if family in (ELEMENTWISE, FLOAT_FUNCTION) and not (is_shared or plainest.symptom == Symptom.TYPE):
            continue
        other = with_operation(plainest.case, site, next(each for each in MEMBERS[family] if each != name))
        if other and other.expected and symptom_of(other.judged_once()) == plainest.symptom:
            family = ANY_UFUNC if family == ELEMENTWISE and ANY_UFUNC in pattern.names else family
            is_wide = family in (ELEMENTWISE, FLOAT_FUNCTION, ANY_UFUNC)
            return replace(pattern, name=family, on_arrays=False, operands=0 if is_wide else pattern.operands)
    return pattern
