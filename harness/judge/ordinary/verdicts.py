"""The verdict on one call of an ordinary function, and on all its calls."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ....oracles.ordinary.calls import Call, leaves_of
from ....oracles.ordinary.compare import compare_effects
from ....oracles.ordinary.effects import Effect
from ....oracles.ordinary.oracle import MORE_FILLS, NOT_DETERMINISTIC, QUICK_FILLS, Dropped
from ....oracles.ordinary.precision.arguments import is_float
from ....oracles.ordinary.subjects import Subject
from ...errors import BadInput
from ...targets import Target
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome, Trouble
from ..verdicts import Judgement, Verdict
from .rounding import classified
from .runner import Runner

OTHER_MEANING = "it differs from its reference, which differs from NumPy too, so rounding cannot be ruled out"
GIVEN_SECONDS = 600.0
# For a sample: until one of its calls has been judged, and for all of them once one has.
_FIRST_SAMPLED_SECONDS, _ALL_SAMPLED_SECONDS = 60.0, 5.0
_RUNS_A_FAILURE, _RUNS_A_VARIED_FAILURE = 10, 30
_VARIED_SECONDS, _ALL_VARIED_SECONDS = 2.0, 10.0
# A call that takes longer is run again only if the target disagrees.
_QUICK_SECONDS = 1.0
# Each costs a new process, and compiling again.
_MOST_DEATHS = 3
# The temporary file from which a text was imported.
_TEXT_FILE = re.compile(r"/\S*/kernel_[0-9a-f]{16}\.py")
_OF_VALUES = (Outcome.WRONG_VALUE, Outcome.WRONG_TYPE, Outcome.CRASH)
_UNSTEADY_GLOBALS = f"{NOT_DETERMINISTIC}: a global that it reads is not the same after each import of its module"
_WORST_FIRST = (
    *(Outcome.WRONG_VALUE, Outcome.STRAY_WRITE, Outcome.CRASH, Outcome.HANG, Outcome.COMPILER_CRASH),
    *(Outcome.WRONG_TYPE, Outcome.ROUNDING),
)


@dataclass(frozen=True, slots=True)
class FunctionTask:
    """An ordinary function and its inputs. The first `given` are the user's own, or made from its signature.
    The rest are variations.

    `only_for` names, by a variation's index, the targets that get it, where their options promise different things.

    If it lacks the user's inputs, `problem` says why. If the given ones are a `sample` of a program's calls, CPython
    gets less time for each, and those that are left when its time is up are not judged.

    A stored one has no calls until they are made, by its function `maker`. Rounding of up to `allow_ulps` passes. It is
    `private` unless its inputs are known to hold no value of a user's.
    """

    subject: Subject
    calls: tuple[Call, ...]
    given: int
    problem: str = ""
    sample: bool = False
    only_for: Mapping[int, frozenset[str]] = field(default_factory=dict)
    maker: Subject | None = None
    allow_ulps: int = 0
    private: bool = True
    # Once a target has failed on so many inputs, it gets no more variations. A wrong type does not count, and is only
    # reported if nothing worse is seen, since the same fault may give a wrong value on another input.
    most_failures: int | None = None

    def with_calls(self, runner: Runner) -> FunctionTask:
        """Returns the task with the calls that its `maker` gives, if it has one, or with the problem in the way."""
        if self.maker is None:
            return self
        try:
            calls = runner.made_by(self.maker, self.subject)
        except BadInput as error:
            return replace(self, maker=None, problem=f"its `{self.maker.name}()` cannot be run: {error}")
        return replace(self, maker=None, calls=tuple(calls), given=len(calls))


@dataclass(frozen=True, slots=True)
class FirstVerdict:
    """A function's verdict on its given inputs, which is told before the variations are judged."""

    subject: Subject
    target: str
    verdict: Verdict


def judge_function(
    runner: Runner, task: FunctionTask, targets: Sequence[Target], tell: Callable[[FirstVerdict], None] = lambda _: None
) -> Judgement:
    runner.start(task.subject.source, targets)
    task = task.with_calls(runner)
    verdicts: dict[Target, list[Verdict]] = {target: [] for target in targets}
    # CPython's time on the slowest given input that ended, on all the given ones, and on all the variations so far.
    slowest = on_given = spent = 0.0
    for_sample = _FIRST_SAMPLED_SECONDS
    is_import_trusted = task.subject.source.path is None
    for index, call in enumerate(task.calls):
        is_given = index < task.given
        asked = [target for target, own in verdicts.items() if is_given or not _is_hopeless(own, task)]
        seconds = (for_sample if task.sample else GIVEN_SECONDS) if is_given else _VARIED_SECONDS + 4 * slowest
        asked = [target for target in asked if index not in task.only_for or target.name in task.only_for[index]]
        if not asked:
            continue
        if spent > _ALL_VARIED_SECONDS + slowest:
            effect = Dropped("the time for variations ran out")
        elif is_given and task.sample and on_given >= for_sample:
            effect = Dropped("the time for recorded calls ran out")
        else:
            effect = settled(runner, task.subject, call, seconds)
        taken = effect.seconds if isinstance(effect, Effect) else seconds * effect.is_death
        if is_given:
            on_given += taken
            if isinstance(effect, Effect):
                slowest, for_sample = max(slowest, taken), _ALL_SAMPLED_SECONDS
        else:
            spent += taken
        for target in asked:
            if isinstance(effect, Dropped):
                verdicts[target].append(unjudged(effect.reason))
            else:
                verdict = (judge_call if is_given else _judge_variation)(runner, target, task.subject, call, effect)
                if verdict.outcome in _OF_VALUES and not is_import_trusted:
                    if not _repeats_after_import(runner, task.subject, call, effect):
                        effect.discard()
                        return judge_function(runner, replace(task, calls=(), problem=_UNSTEADY_GLOBALS), targets)
                    is_import_trusted = True
                # Telling rounding from a wrong value runs the Python many times more.
                on_given += _RUNS_A_FAILURE * effect.seconds * (is_given and verdict.outcome.failed)
                if not is_given and (verdict.rounding or verdict.outcome is Outcome.WRONG_VALUE):
                    spent += _RUNS_A_VARIED_FAILURE * effect.seconds
                allowed = allowance(runner, target, task, verdict)
                verdicts[target].append(replace(verdict, input_index=index, allowed=allowed))
            if index == task.given - 1:
                tell(FirstVerdict(task.subject, target.name, _summed(verdicts[target], task)))
        if isinstance(effect, Effect):
            effect.discard()
    lost = [unjudged(task.problem)] if task.problem else []
    summed = {
        target.name: _summed([*own, *lost], task) if own else Verdict(Outcome.UNJUDGED, task.problem)
        for target, own in verdicts.items()
    }
    return Judgement(summed, {target.name: target for target in targets})


def _repeats_after_import(runner: Runner, subject: Subject, call: Call, effect: Effect) -> bool:
    """Whether CPython does the same in a new process. Only then can the target's worker have had the same globals."""
    if not runner.describe(subject).reads_data:
        return True
    runner.restart()
    return not runner.doubt(subject, call, effect, QUICK_FILLS[:1])


def allowance(runner: Runner, target: Target, task: FunctionTask, verdict: Verdict) -> str:
    """Returns what allows a verdict of `rounding` to pass, or "" if nothing does."""
    if verdict.outcome is not Outcome.ROUNDING or verdict.rounding is None:
        return ""
    asked = runner.reordering(target, task.subject)
    if asked:
        return " and ".join(sorted(asked))
    return f"--allow-ulps {task.allow_ulps}" if verdict.rounding.ulps <= task.allow_ulps > 0 else ""


def _is_hopeless(verdicts: Sequence[Verdict], task: FunctionTask) -> bool:
    """Whether a target has refused all the given inputs, or has died so often that variations are not worth trying."""
    if task.most_failures is not None and len(_worse_than_types(verdicts)) >= task.most_failures:
        return True
    deaths = sum(each.outcome in (Outcome.HANG, Outcome.COMPILER_CRASH) for each in verdicts)
    return deaths >= _MOST_DEATHS or {each.outcome for each in verdicts[: task.given]} == {Outcome.UNSUPPORTED}


def _worse_than_types(verdicts: Sequence[Verdict]) -> list[Verdict]:
    return [each for each in verdicts if each.fails and each.outcome is not Outcome.WRONG_TYPE]


def settled(runner: Runner, subject: Subject, call: Call, seconds: float) -> Effect | Dropped:
    """Returns what CPython does, unless it raises, or a second run does something else."""
    effect = runner.expected(subject, call, seconds)
    if isinstance(effect, Dropped) or effect.seconds >= _QUICK_SECONDS:
        return effect
    if doubt := runner.doubt(subject, call, effect, QUICK_FILLS[1:]):
        effect.discard()
        return doubt
    return effect


def judge_call(runner: Runner, target: Target, subject: Subject, call: Call, expected: Effect) -> Verdict:
    """Runs a call on a target, and compares it with what CPython did, or with the target's own reference."""
    # Many small parallel regions can be far slower than NumPy, and every thread's time counts.
    patience = 100 if "parallel" in runner.reordering(target, subject) else 10
    got = runner.compiled(target, subject, call, patience * (target.run_seconds + expected.seconds))
    if isinstance(got, Effect) and isinstance(target, BaseTarget) and target.reference:
        verdict = _by_reference(runner, target, subject, call, expected, got)
    else:
        verdict = _judged(runner, target, subject, call, expected, (expected, got))
    if isinstance(got, Effect):
        got.discard()
        if got.stray:
            runner.restart(target)
    return verdict


def _judged(
    runner: Runner, target: Target, subject: Subject, call: Call, python: Effect, sides: tuple[Effect, Effect | Trouble]
) -> Verdict:
    """Compares the right effect with the target's. A failure stands only if `python` is CPython's only answer."""
    right, got = sides
    verdict = _compared(right, got, call, runner.describe(subject).typed)
    if verdict.outcome.failed and verdict.outcome is not Outcome.COMPILER_CRASH:
        fills = MORE_FILLS if python.seconds < _QUICK_SECONDS else (*QUICK_FILLS[1:], *MORE_FILLS[:1])
        if doubt := runner.doubt(subject, call, python, fills):
            return unjudged(doubt.reason)
    if verdict.outcome is Outcome.WRONG_VALUE and isinstance(got, Effect):
        return classified(runner, target, subject, call, (right, got), verdict)
    return verdict


def _by_reference(
    runner: Runner, target: BaseTarget, subject: Subject, call: Call, python: Effect, got: Effect
) -> Verdict:
    """Compares a target with its own reference.

    The evidence on rounding, and on what is left open, comes from CPython. So a difference is judged only where the
    reference computes what CPython does.
    """
    reference = target.reference
    assert reference is not None
    right = runner.compiled(reference, subject, call, 10 * (reference.run_seconds + python.seconds))
    if not isinstance(right, Effect) or right.raised:
        return unjudged(f"its reference fails: {right.raised if isinstance(right, Effect) else right.detail}")
    try:
        if _compared(right, got, call, runner.describe(subject).typed).outcome.failed:
            own = _judged(runner, reference, subject, call, python, (python, right))
            if own.outcome not in (Outcome.AGREED, Outcome.ROUNDING):
                return unjudged(OTHER_MEANING) if own.outcome.failed else own
        return _judged(runner, target, subject, call, python, (right, got))
    finally:
        right.discard()


def _judge_variation(runner: Runner, target: Target, subject: Subject, call: Call, expected: Effect) -> Verdict:
    """As `judge_call`, but for an input of a kind that the user rules out by asking for `fastmath` or `parallel`."""
    asked = runner.reordering(target, subject)
    if "fastmath" in asked and _meets_non_finite(call, expected):
        return unjudged("fastmath assumes that there is no NaN or infinity")
    verdict = judge_call(runner, target, subject, call, expected)
    if "parallel" in asked and verdict.outcome is Outcome.CRASH and runner.broadcasts(subject, call):
        return unjudged("parallel assumes that no axis is broadcast")
    return verdict


def unjudged(reason: str, outcome: Outcome = Outcome.UNJUDGED) -> Verdict:
    return Verdict(outcome, reason, unjudged={reason.partition("\n")[0]: 1})


def _compared(expected: Effect, got: Effect | Trouble, call: Call, typed: bool) -> Verdict:
    def failure(outcome: Outcome, detail: str) -> Verdict:
        return Verdict(outcome, detail, judged=1, failed=1)

    if isinstance(got, Trouble):
        return failure(got.outcome, got.detail) if got.outcome.judged else unjudged(got.detail, got.outcome)
    if got.raised:
        return failure(Outcome.CRASH, f"it raised {_TEXT_FILE.sub('kernel.py', got.raised)}, and the Python did not")
    if got.stray:
        return failure(Outcome.STRAY_WRITE, f"it {got.stray}")
    comparison = compare_effects(expected, got, call, typed)
    if comparison.mismatches:
        outcome = Outcome.WRONG_TYPE if comparison.only_types else Outcome.WRONG_VALUE
        verdict = failure(outcome, str(comparison.mismatches[0]))
        return replace(verdict, mismatches=comparison.mismatches, comparisons=comparison.compared)
    if comparison.opaque:
        return unjudged(f"{comparison.opaque[0]} is of a type that cannot be compared")
    return Verdict(Outcome.AGREED, judged=1, comparisons=comparison.compared)


def _rank(failure: Verdict) -> tuple[int, int]:
    is_rounding = failure.outcome is Outcome.ROUNDING
    return _WORST_FIRST.index(failure.outcome), -failure.rounding.ulps if is_rounding and failure.rounding else 0


def _meets_non_finite(call: Call, effect: Effect) -> bool:
    """Whether the Python was given a NaN or an infinity, or made one."""
    values = [*leaves_of(call.values()), *effect.arrays(call).values()]
    # A scalar that overflows may be an integer.
    is_made = any(re.match("invalid value|divide by zero|overflow(?!.* scalar )", text) for text in effect.warnings)
    return is_made or any(is_float(value) and not np.isfinite(value).all() for value in values)


def _summed(verdicts: Sequence[Verdict], task: FunctionTask) -> Verdict:
    """Returns the worst failure with the counts of all. `agreed` needs an input of the user's own to be judged."""
    failures = sorted((each for each in verdicts if each.fails), key=_rank)
    allowed = sorted((each for each in verdicts if each.allowed), key=_rank)
    telling = verdicts[: task.given] or verdicts
    if failures:
        told = failures if task.most_failures is None else _worse_than_types(failures) or failures[:1]
        first = replace(told[0], others=tuple(told[1:]))
    elif allowed and any(each.passes for each in telling):
        first = allowed[0]
    else:
        order = (Outcome.AGREED, Outcome.UNSUPPORTED, Outcome.UNJUDGED)
        first = min(telling, key=lambda each: order.index(each.outcome), default=unjudged("it has no input"))
    return replace(
        first,
        judged=sum(each.judged for each in verdicts),
        failed=len(failures or allowed) if first.outcome.failed else 0,
        comparisons=sum(each.comparisons for each in verdicts),
        unjudged=sum((Counter(each.unjudged) for each in verdicts), Counter()),
    )
