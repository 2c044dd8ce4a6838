"""Decides whether known causes account for all of a failure on one input.

A mistake here passes a broken compiler, so it is not enough that a cause is there. CPython runs the function with each
known departure modelled, and with the operations of each known fault done by the compiler, and must then give the
compiled function's very bits. A fault that needs other statements is rewritten away, and the rest must agree.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ....oracles.ordinary.effects import Effect
from ....oracles.ordinary.emulating import Plan, Symptom
from ....oracles.ordinary.intercepting import parsed, site_of
from ....oracles.ordinary.operations import IDLE
from ....oracles.ordinary.scopes import rewritten
from ...judge.verdicts import Verdict
from ...targets.departures import Departure
from ...targets.outcomes import Outcome
from ...workers.emulating import Emulated
from ..records import Cause, cause_id
from .cases import Case, symptom_of
from .patterns import OF_ANY_DTYPE, Basis, Pattern, departure_id, pattern_of, rebound
from .sites import views_in

# Which of these an access outside an array ends in is chance.
_WILD = (Symptom.VALUE, Symptom.STRAY_WRITE, Outcome.CRASH)


@dataclass(frozen=True, slots=True)
class Account:
    """The `causes` that a failure met. It is `complete` if they are all that is wrong."""

    causes: tuple[Cause, ...] = ()
    complete: bool = False


def account(case: Case, verdict: Verdict, known: Sequence[Cause]) -> Account:
    """Returns what the known causes of this compiler explain of a failing case."""
    for cause, pattern in _patterns(case, known, Basis.FUNCTION):
        is_alike = pattern.symptom == symptom_of(verdict) and pattern.function == digest_of(case)
        # One that is not listed fails the run anyway.
        if is_alike and (not cause.listed or _was_seen(case, verdict, pattern)):
            return Account((cause,), True)
    if not known or case.observation is None:
        return Account()
    emulated = _by_emulating(case, verdict, known)
    if emulated.complete:
        return emulated
    met = list(emulated.causes)
    for cause, avoiding in _by_avoiding(case, verdict, known):
        met.append(cause)
        if avoiding is None:
            continue
        if avoiding is case or (again := avoiding.judged()).outcome is Outcome.AGREED:
            return Account((cause,), True)
        if again.outcome is Outcome.ROUNDING and case.options:
            return Account((cause,), True)
        if again.outcome.failed and (rest := account(avoiding, again, [x for x in known if x != cause])).complete:
            return Account((cause, *rest.causes), True)
    return Account(tuple(met))


def suspects(case: Case, verdict: Verdict, known: Sequence[Cause]) -> list[Cause]:
    """Returns the causes that no emulation can show, and whose signs a failure has. That proves nothing."""
    if not known or case.observation is None or case.source is None:
        return []
    return [cause for cause, _ in _departures_with_signs(case, verdict, known)] + [
        cause
        for cause, pattern in _patterns(case, known, Basis.CONTEXT)
        if _is_like(case, verdict, pattern if cause.listed else pattern.coarse(Basis.CONTEXT), cause.listed)
        and (case.has_aliased_arguments or not pattern.aliased)
    ]


def alike(case: Case, verdict: Verdict, known: Sequence[Cause]) -> list[Cause]:
    """Returns the causes, of those that are not listed, whose operations and symptom a failure has.

    Of a case that does nothing else, that is enough to spare it a reduction. It excuses nothing.
    """
    return [
        cause
        for cause, pattern in _patterns(case, [each for each in known if not each.listed], Basis.OPERATIONS)
        if any(_is_like(case, verdict, each) for each in (pattern, pattern.coarse(Basis.OPERATIONS)))
        and (case.uses_memory_twice or not pattern.aliased)
    ]


def _is_like(case: Case, verdict: Verdict, pattern: Pattern, exactly: bool = False) -> bool:
    """Whether a failure has a pattern's operations, and its symptom or one that the same fault may show."""
    assert case.observation is not None and case.source is not None
    symptoms = {symptom := symptom_of(verdict)}
    if not exactly:
        symptoms |= {*_WILD * (symptom in _WILD), *[Symptom.TYPE] * bool(case.comparison.types)}
    return pattern.symptom in symptoms and pattern.occurs_in(case.observation, case.source.read())


def digest_of(case: Case) -> str:
    """Returns what stays the same for as long as the function is not edited."""
    return cause_id(case.source.read() if case.source else case.subject.source.read() + case.subject.name)


def sighting(case: Case, verdict: Verdict, varies: bool = False) -> str:
    """Returns a digest of a failure's input and its right bits, and of its wrong ones unless those vary."""
    has_bits = not varies and bool(verdict.mismatches) and verdict.outcome is not Outcome.STRAY_WRITE
    effects = [each for each in (case.expected, has_bits and case.got) if isinstance(each, Effect)]
    return cause_id(repr(case.call.arguments), str(has_bits), *(each.digest(case.call) for each in effects))


def departures_among(case: Case, known: Sequence[Cause]) -> list[tuple[Cause, Departure]]:
    by_id = {cause.id: cause for cause in reversed(known) if cause.basis in (Basis.DEPARTURE, "")}
    pairs = ((by_id.get(departure_id(case.target, each)), each) for each in case.target.departures)
    return [(cause, departure) for cause, departure in pairs if cause]


def _plans_for(case: Case, known: Sequence[Cause]) -> list[tuple[Cause, Plan]]:
    """Returns a plan for each fault of operations that the function has, those of several operations first."""
    observation = case.observation
    assert observation is not None
    views = views_in(observation)
    # What is listed is an id, which for these symptoms stands for all dtypes.
    patterns = (
        (cause, each.coarse(Basis.OPERATIONS) if cause.listed and each.symptom in OF_ANY_DTYPE else each)
        for cause, each in _patterns(case, known, Basis.OPERATIONS)
    )
    plans = [
        (cause, Plan(sites, len(each.operations) > 1, each.operations, each.symptom, views, each.aliased))
        for cause, each in patterns
        if (sites := each.sites_in(observation))
    ]
    return sorted(plans, key=lambda pair: -len(pair[1].operations))


def without_option(case: Case, option: str) -> Case:
    """Returns the case with "fastmath" or "parallel" turned off, in the function and in the target."""

    def change(node: ast.AST) -> list[ast.AST] | None:
        return [] if isinstance(node, ast.keyword) and node.arg == option else None

    plain = case.rewritten(lambda text: rewritten(ast.parse(text), change))
    return replace(plain, target=case.target.unoptimized()) if option in case.target.reordering else plain


def _patterns(case: Case, known: Sequence[Cause], basis: Basis) -> Iterator[tuple[Cause, Pattern]]:
    for cause in known:
        if cause.basis == basis and (pattern := pattern_of(cause)) and case.options.issuperset(pattern.options):
            yield cause, pattern


def _was_seen(case: Case, verdict: Verdict, pattern: Pattern) -> bool:
    return any(sighting(case, verdict, varies) in pattern.seen for varies in (True, False))


def _by_emulating(case: Case, verdict: Verdict, known: Sequence[Cause]) -> Account:
    planned = _plans_for(case, known)
    plans = [plan for _, plan in planned]
    modelled = [pair for pair in departures_among(case, known) if pair[1].is_modelled]
    met: list[Cause] = []
    # A model is a rule in words, which the compiler need not follow everywhere. So fewer of them are tried too.
    subsets = [modelled, *([each] for each in modelled if len(modelled) > 1), *([[]] if modelled else [])]
    for chosen in (each for each in subsets if each or plans):
        result = case.emulated(plans, [departure for _, departure in chosen])
        instances = result.instances if isinstance(result, Emulated) else {}
        met = list(dict.fromkeys(planned[number][0] for number, _ in instances))
        if not case.gives(result, case.got):
            continue
        if not isinstance(result, Emulated) or result.effect.stray:
            # It happened in the compiler's code, which ran only for the plans.
            deadly = [cause for cause, plan in planned if plan.symptom == symptom_of(verdict)]
            return Account(tuple(dict.fromkeys([*deadly[:1], *met])), bool(deadly))
        for pair in list(chosen):
            others = [each for each in chosen if each is not pair]
            if case.gives(case.emulated(plans, [each for _, each in others]), case.got):
                chosen = others
        causes = (*met, *(cause for cause, _ in chosen))
        return Account(causes, bool(causes) and _is_no_worse(case, verdict, plans, result))
    return Account(tuple(met))


def _is_no_worse(case: Case, verdict: Verdict, plans: Sequence[Plan], result: Emulated) -> bool:
    """Whether what was taken for rounding, or for a wrong type, is no wrong value when it is judged alone."""
    for (number, _), instance in result.instances.items():
        planned = plans[number].symptom
        if planned in (Symptom.ROUNDING, Symptom.TYPE) and planned != symptom_of(verdict):
            alone = instance.call and case.with_text(instance.text, instance.call).judged()
            if not alone or symptom_of(alone) != planned:
                return False
    return True


def _by_avoiding(case: Case, verdict: Verdict, known: Sequence[Cause]) -> Iterator[tuple[Cause, Case | None]]:
    """Yields each cause whose signs the case has, with the case rewritten round it, if there is a way.

    Failing that, it is the case itself, if that does nothing but what the fault needs.
    """
    assert case.observation is not None
    for cause, departure in _departures_with_signs(case, verdict, known):
        yield cause, without_option(case, departure.option) if departure.option else None
    seen = {each.name for each in case.observation.all}
    for cause, pattern in _patterns(case, known, Basis.CONTEXT):
        if _is_like(case, verdict, pattern, exactly=True) and (case.has_aliased_arguments or not pattern.aliased):
            is_bare = seen - IDLE <= {each.name for each in pattern.operations}
            if is_bare or pattern.operations:
                yield cause, _with_copies(case, pattern) or (case if is_bare else None)


def _departures_with_signs(case: Case, verdict: Verdict, known: Sequence[Cause]) -> Iterator[tuple[Cause, Departure]]:
    facts = case.facts(verdict)
    for cause, departure in departures_among(case, known):
        if facts and departure.sign and departure.sign(facts) and departure.option in ("", *facts.options):
            yield cause, departure


def _with_copies(case: Case, pattern: Pattern) -> Case | None:
    """Returns the case with a copy of each array that the fault's operations give to a variable.

    None if there is no such array, or the Python then does something else.
    """
    assert case.observation is not None and case.source is not None
    sites, names = pattern.sites_in(case.observation) & case.observation.arrays, rebound(case.source.read())
    changed = []

    def change(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Assign([ast.Name(name) as target], value) if site_of(value) in sites:
                if name in names or not pattern.rebinds:
                    changed.append(node)
                    return ast.Assign([target], ast.Call(ast.Attribute(value, "copy"), [], []))
        return None

    copying = case.rewritten(lambda text: rewritten(parsed(text), change))
    return copying if changed and copying.expected and case.gives(Emulated(copying.expected), case.expected) else None
