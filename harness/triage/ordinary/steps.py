"""The steps of triage for ordinary Python. `known` has only this language's causes, and a task has its calls.

1. `_confirmed` runs a failure again, in a fresh worker.
2. `reduce_function` makes it small, and keeps it from slipping into a known cause.
3. `identify` blames a departure or some operations, and names the cause.
4. `explained_bundle` writes the finding and its reproducer.

That takes dozens of compiles. A generated program's failure goes first to `isolate`, which takes a few.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from ....oracles.ordinary.calls import Call
from ....oracles.ordinary.standalone import KERNEL
from ....oracles.ordinary.subjects import Source, Subject
from ....reports.findings import Language
from ...judge import Judge
from ...judge.ordinary.verdicts import FunctionTask, allowance
from ...judge.verdicts import Verdict
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome
from ..confirming import RERUNS
from ..findings import Discovery
from ..records import UNDETERMINED, Cause, FunctionFailure, Trace, cause_id
from .accounting import account, departures_among, sighting, suspects
from .cases import Case, symptom_of
from .findings import explained_bundle, unreduced_bundle
from .identifying import Identity, identify, identify_fragment, of_the_function
from .isolating import Fragment, isolate
from .patterns import Basis, compiler_of, pattern_of
from .reducing import Guard, Reduced, reduce_function, reduce_input
from .reproducing import doubt_about

# An input that is larger is cropped before it is varied.
_LARGE_BYTES = 1 << 14


def trace(judge: Judge, failure: FunctionFailure, known: Sequence[Cause]) -> Trace[FunctionFailure]:
    """Returns the known causes of the failing inputs, the given ones first, up to one that they do not account for.

    The rest is the failure on that input and those after it.
    """
    known, met = _of_the_compiler(failure, known), {}
    inputs = sorted(failure.by_input(), key=lambda each: (each.verdict.input_index or 0) >= failure.task.given)
    for position, each in enumerate(inputs):
        causes = _causes_of(judge, each, known) if known and judge.in_time else ()
        if not causes:
            others = tuple(other.verdict for other in inputs[position + 1 :])
            return Trace(list(met), replace(failure, verdict=replace(each.verdict, others=others)))
        met |= dict.fromkeys(causes)
    return Trace(list(met))


def discover(judge: Judge, failure: FunctionFailure, known: Sequence[Cause], seconds: float, origin: str) -> Discovery:
    """Explains the part of a failure that `known` does not account for. `seconds` bounds a reduction.

    The id is that of a listed fault only if that fault accounts for the failure as it was given.
    """
    started, known = time.monotonic(), _of_the_compiler(failure, known)
    rest = trace(judge, failure, known).rest or failure
    case = _case(judge, rest)
    fragment = None if rest.is_in_a_users_file else isolate(case, rest.verdict, known).fragment
    if fragment and (found := _of_a_fragment(judge, rest, fragment, known, origin)):
        return replace(found, seconds=time.monotonic() - started)
    # It is run anew, so nothing that is known of its last run may stay.
    case = replace(case)
    # A generated program's reproducer is run later, which does as well as a fresh worker.
    verdicts = _confirmed(case, rest.verdict) if rest.is_in_a_users_file else _repeated(case, rest.verdict)
    if not verdicts:
        return _flaky(rest, origin, f"It was run {RERUNS} more times, and did not fail.")
    varies = len({(each.outcome, each.detail) for each in (rest.verdict, *verdicts)}) > 1
    reduced, identity = _explained(rest, case, verdicts[0], known, seconds)
    varies |= bool(reduced.unreduced) and "parallel" in case.options
    cause = identity.cause
    if any(each.id == cause.id and not each.basis for each in known):
        # The entry gives only an id, so this reduction is the first to say how its fault is recognised.
        known = [replace(cause, listed=True) if each.id == cause.id else each for each in known]
        if trace(judge, failure, known).rest:
            return discover(judge, failure, known, seconds, origin)
    elif like := next((each for each in known if each.id == cause.id), None):
        identity = _like(like, case, verdicts[0], identity)
    if identity.cause.basis == Basis.FUNCTION:
        identity = replace(identity, cause=_with_sightings(judge, rest, identity.cause, varies))
    bundle = explained_bundle(judge, rest, reduced, identity, varies, origin)
    is_new = all(each.id != identity.cause.id for each in known)
    if is_new and not rest.is_in_a_users_file and (doubt := doubt_about(judge, bundle)):
        return _flaky(rest, origin, f"It was reduced, but the reproducer {doubt}.")
    return Discovery(identity.cause, bundle, seconds=time.monotonic() - started)


def _of_a_fragment(
    judge: Judge, failure: FunctionFailure, fragment: Fragment, known: Sequence[Cause], origin: str
) -> Discovery | None:
    """Returns the discovery of a fragment's cause. None if that is listed, or if no reproducer shows it."""
    if fragment.case.call.size > _LARGE_BYTES:
        short = _with_a_simpler_input(fragment.case)
        fragment = replace(fragment, case=fragment.case.with_call(short.call), verdict=short.verdict)
    identity = identify_fragment(fragment, known)
    cause, like = identity.cause, [each for each in known if each.id == identity.cause.id]
    if any(each.listed for each in like):
        return None
    if cause in like:
        # Or the same fragment would be found again and again.
        whole = of_the_function(_case(judge, failure), failure.verdict).cause
        identity = replace(identity, cause=replace(whole, id=cause.id, summary=cause.summary))
    first = fragment.case.subject, fragment.case.subject.source.read(), fragment.case.call, fragment.verdict
    forms = [Reduced(*first, 1, {}, None, True)]
    if not like:
        forms.insert(0, _with_a_simpler_input(identity.plainest or fragment.case))
    for reduced in forms:
        bundle = explained_bundle(judge, failure, reduced, identity, False, origin)
        if like or not doubt_about(judge, bundle):
            return Discovery(identity.cause, bundle)
    return None


def _with_a_simpler_input(case: Case) -> Reduced:
    """Reduces a fragment's input. Nothing unusual may come in, such as a slice that is now too long."""
    verdict = case.judged_once()

    def guard(_: Source, call: Call, seen: Verdict) -> bool:
        return symptom_of(seen) == symptom_of(verdict) and case.with_call(call).needs <= case.needs

    return reduce_input(case.runner, case.target, case.subject, case.call, verdict, guard)


def _of_the_compiler(failure: FunctionFailure, known: Sequence[Cause]) -> list[Cause]:
    return [cause for cause in known if compiler_of(cause.black_box) == compiler_of(failure.target.name)]


def _case(judge: Judge, failure: FunctionFailure) -> Case:
    assert isinstance(failure.target, BaseTarget)
    return Case(judge.runner, failure.target, failure.task.subject, failure.call).having(failure.verdict)


def _causes_of(judge: Judge, failure: FunctionFailure, known: Sequence[Cause]) -> Sequence[Cause]:
    """Returns the causes that account for a failure on one input, or none."""
    case = _case(judge, failure)
    if (found := account(case, failure.verdict, known)).complete:
        return found.causes
    # A cause that is not listed fails the run anyway, and one generated function is not worth a second reduction.
    unlisted = [] if failure.is_in_a_users_file else [cause for cause in known if not cause.listed]
    if not unlisted:
        return ()
    found = isolate(case, failure.verdict, known)
    if any(cause in unlisted for cause in found.repeats):
        return found.repeats
    return () if found.fragment else suspects(case, failure.verdict, unlisted)[:1]


def _confirmed(case: Case, verdict: Verdict) -> list[Verdict]:
    """As `_repeated`, but in a fresh worker."""
    case.runner.restart(case.target)
    return _repeated(case, verdict)


def _repeated(case: Case, verdict: Verdict) -> list[Verdict]:
    """Returns the verdicts of more runs, from the first that fails, or nothing if none does."""
    for run in range(RERUNS):
        if (again := case.judged()).outcome.failed:
            # One that needed several runs has given another result too.
            return [again, *[replace(verdict, detail="")] * bool(run)]
    return []


def _explained(
    failure: FunctionFailure, case: Case, verdict: Verdict, known: Sequence[Cause], seconds: float
) -> tuple[Reduced, Identity]:
    runner, task = case.runner, failure.task
    least_ulps = task.allow_ulps and task.allow_ulps + 1
    arguments = runner, case.target, case.subject, case.call, verdict
    guard = _away_from(known, task, case, verdict) if known else None
    reduced = reduce_function(*arguments, seconds, least_ulps, guard, is_frugal=not failure.is_in_a_users_file)
    small = Case(runner, case.target, reduced.subject, reduced.call, is_standalone=not reduced.unreduced)
    if failure.is_in_a_users_file and not reduced.unreduced and not _confirmed(small, reduced.verdict):
        reduced = replace(reduce_function(*arguments, 0), unreduced="it fails only now and then")
    if reduced.unreduced:
        if case.source and (text := case.with_text(case.source.read())) and _confirmed(text, verdict):
            reduced = replace(reduced, subject=text.subject, unreduced="it fails only now and then")
        return reduced, identify(case, verdict, known, minimal=False)
    is_joint = not failure.is_in_a_users_file and reduced.statements > 1
    found = identify(small, reduced.verdict, known, reduced.minimal, is_joint)
    if found.cause.basis in (Basis.CONTEXT, Basis.FUNCTION):
        # It may be no more than a known cause with what kept that from being shown.
        if met := account(small, reduced.verdict, known).causes:
            return reduced, replace(found, cause=met[0])
        if found.cause.basis == Basis.FUNCTION:
            return reduced, of_the_function(case, verdict)
    return reduced, found


def _away_from(known: Sequence[Cause], task: FunctionTask, case: Case, verdict: Verdict) -> Guard:
    """Returns a guard that keeps only failures which the known causes do not account for.

    It keeps the symptom too, but for the edit that removes a known cause: what is left may show in another way.
    """

    def guard(source: Source, call: Call, seen: Verdict) -> bool:
        nonlocal case, verdict
        other = Case(case.runner, case.target, Subject(source, KERNEL), call, is_standalone=True)
        if symptom_of(seen) != symptom_of(verdict):
            is_edited = case.source is not None and source.text != case.source.text
            if not is_edited or not _meets(case, verdict, known) or allowance(case.runner, case.target, task, seen):
                return False
        if suspects(other, seen, known) or account(other, seen, known).complete:
            return False
        case, verdict = other, seen
        return True

    return guard


def _meets(case: Case, verdict: Verdict, known: Sequence[Cause]) -> bool:
    """Whether a known cause has any part in a failure."""
    modelled = [departure for _, departure in departures_among(case, known) if departure.is_modelled]
    is_changed = modelled and not case.gives(case.emulated((), modelled), case.expected)
    return bool(is_changed or account(case, verdict, known).causes)


def _like(known: Cause, case: Case, verdict: Verdict, identity: Identity) -> Identity:
    """Returns the identity of a failure that reduces to a known cause, which cannot be shown to be all of it."""
    whole = of_the_function(case, verdict)
    if not known.listed:
        return replace(identity, cause=replace(whole.cause, id=known.id, summary=known.summary))
    evidence = f"It is like the known fault {known.id}, which cannot be shown to account for it. {whole.evidence}"
    return replace(identity, cause=replace(whole.cause, summary=known.summary), evidence=evidence)


def _with_sightings(judge: Judge, failure: FunctionFailure, cause: Cause, varies: bool) -> Cause:
    """Returns the cause of one function with each failing input that has its symptom. Its id stays."""
    pattern = pattern_of(cause)
    assert pattern is not None
    alike = (each for each in failure.by_input() if symptom_of(each.verdict) == pattern.symptom and judge.in_time)
    seen = (*pattern.seen, *(sighting(_case(judge, each), each.verdict, varies) for each in alike))
    return replace(cause, key=replace(pattern, seen=tuple(dict.fromkeys(seen))).key)


def _flaky(failure: FunctionFailure, origin: str, why: str) -> Discovery:
    name, kind = failure.target.name, failure.verdict.outcome.value
    summary = f"a {kind} on {name} that did not happen again"
    cause = Cause(cause_id(name, "flaky", kind), summary, UNDETERMINED, language=Language.NUMPY)
    bundle = unreduced_bundle(failure, origin)
    evidence = [why]
    if failure.verdict.outcome in (Outcome.CRASH, Outcome.COMPILER_CRASH):
        evidence.append("A function that ran earlier in the same process may have damaged its memory.")
    finding = replace(bundle.finding, id=cause.id, cause=summary, flaky=True, evidence=evidence)
    return Discovery(cause, replace(bundle, finding=finding))
