"""One call of one function on one target, and the experiments that triage makes on it."""

from __future__ import annotations

import ast
import functools
import hashlib
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....oracles.ordinary.calls import Call, leaves_of, replace_leaves
from ....oracles.ordinary.compare import Comparison, compare_effects
from ....oracles.ordinary.effects import Effect
from ....oracles.ordinary.emulating import Plan, Symptom, uses_memory_twice
from ....oracles.ordinary.intercepting import Observation
from ....oracles.ordinary.literals import Unwritable
from ....oracles.ordinary.memory import View
from ....oracles.ordinary.operations import BIG_INTEGER
from ....oracles.ordinary.standalone import KERNEL, module_text
from ....oracles.ordinary.subjects import Source, Subject
from ...errors import BadInput
from ...judge.ordinary.runner import Runner
from ...judge.ordinary.verdicts import GIVEN_SECONDS, judge_call, unjudged
from ...judge.verdicts import Verdict
from ...targets.base import BaseTarget
from ...targets.departures import Departure, Facts
from ...targets.outcomes import Outcome, Trouble
from ...workers import emulating, ordinary
from ...workers.emulating import Emulated, Emulation
from ...workers.process import WorkerDied
from . import reducing
from .sites import Sites, views_in

# With hooks, CPython gets this long, and as long as so many plain calls, up to the limit.
_SECONDS, _CALLS, _MOST_SECONDS = 10.0, 200, 300.0
_LARGEST_KEPT = 1 << 16
_DEATHS = (Outcome.CRASH, Outcome.HANG, Outcome.COMPILER_CRASH)


@dataclass(frozen=True)
class Case:
    """What it learns is kept, and the files of large results go with it. CPython gets `seconds` for a plain call."""

    runner: Runner
    target: BaseTarget
    subject: Subject
    call: Call
    seconds: float = GIVEN_SECONDS
    is_standalone: bool = False  # the subject is already a `source`

    def with_text(self, text: str, call: Call | None = None) -> Case:
        source = Source.of_text(text, self.source.roots if self.source else ())
        return replace(self, subject=Subject(source, KERNEL), call=call or self.call, is_standalone=True)

    def with_call(self, call: Call) -> Case:
        """Returns the case on values of our own, on which the Python need not end."""
        return replace(self, call=call, seconds=2 + 4 * (self.expected.seconds if self.expected else 0))

    def rewritten(self, change: Callable[[str], ast.Module]) -> Case:
        """Returns the case with the tree that `change` makes of its text. Export comments stay."""
        assert self.source is not None
        text = self.source.read()
        return self.with_text(module_text(change(text), tuple(x for x in text.splitlines() if x.startswith("#")))[0])

    @functools.cached_property
    def source(self) -> Source | None:
        """The function as a module of its own, in which it is `kernel`, if it can be written so."""
        if self.is_standalone:
            return self.subject.source
        try:
            written = self.runner.in_python(self.subject.source, ordinary.standalone_text, self.subject)
        except (Unwritable, WorkerDied):
            return None
        return Source.of_text(written.text, written.roots)

    @functools.cached_property
    def expected(self) -> Effect | None:
        try:
            self.runner.describe(self.subject)
            effect = self.runner.expected(self.subject, self.call, self.seconds)
        except BadInput:
            return None
        return effect if isinstance(effect, Effect) else None

    @functools.cached_property
    def got(self) -> Effect | Trouble | None:
        """What the target does wrong. None if it is right this time, for then any emulation would seem to fit."""
        if self.expected is None:
            return None
        seconds = 10 * (self.target.run_seconds + self.expected.seconds)
        got = self._cleaning_up(self.runner.compiled(self.target, self.subject, self.call, seconds))
        return None if self.gives(Emulated(self.expected), got) else got

    def having(self, verdict: Verdict) -> Case:
        """Returns the case, which will not be run again only to see the target die as in `verdict`."""
        if symptom_of(verdict) in _DEATHS:
            vars(self)["got"] = Trouble(verdict.outcome, verdict.detail)
        return self

    @functools.cached_property
    def comparison(self) -> Comparison:
        """How the target's results differ. It is empty if there are none."""
        if self.expected is None or not isinstance(self.got, Effect) or self.got.raised:
            return Comparison(0, 0, ())
        return compare_effects(self.expected, self.got, self.call, self.runner.describe(self.subject).typed)

    def judged_once(self) -> Verdict:
        """Returns its verdict, which may be that of an earlier run."""
        if self.call.size > _LARGEST_KEPT:
            return self.judged()
        key = self.target, self.subject, hashlib.sha256(pickle.dumps(self.call)).digest()
        verdict = self.runner.verdicts[key] = self.runner.verdicts.get(key) or self.judged()
        self.having(verdict)
        return verdict

    def fragments(self, sites: Sites) -> list[Case]:
        """Returns some nested operations as a function of their own, on each of the first operands that they get."""
        assert self.source is not None and self.observation is not None
        made: dict[Sites, list[Case]] = vars(self).setdefault("_fragments", {})
        if sites not in made:
            asked = self.source, self.call, Plan(sites, len(sites) > 1, views=views_in(self.observation))
            try:
                recorded = self.runner.in_python(self.source, emulating.fragments, *asked, seconds=self._hooked_seconds)
            except WorkerDied:
                recorded = []
            made[sites] = [self.with_call(call).with_text(text) for text, call in recorded]
        return made[sites]

    def compile_together(self, cases: Sequence[Case]) -> None:
        self.runner.compile_together(self.target, [(each.subject, each.call) for each in cases])

    def judged(self) -> Verdict:
        """Runs it on the target again."""
        if self.expected is None:
            return unjudged("the Python gives no answer")
        return judge_call(self.runner, self.target, self.subject, self.call, self.expected)

    @functools.cached_property
    def observation(self) -> Observation | None:
        if self.source is None or self.expected is None:
            return None
        try:
            return self.runner.in_python(
                self.source, emulating.observation, self.source, self.call, seconds=self._hooked_seconds
            )
        except WorkerDied:
            return None

    @property
    def options(self) -> frozenset[str]:
        return self.runner.reordering(self.target, self.subject)

    @functools.cached_property
    def needs(self) -> frozenset[str]:
        """What is unusual in its operands, but for a zero, which a simpler input may well have.

        A documented departure that changes its result counts too.
        """
        if self.observation is None:
            return frozenset()
        needs = {need for each in self.observation.all for need in (*each.values, *each.layout)} - {"a zero"}
        modelled = [each for each in self.target.departures if each.is_modelled]
        departs = bool(modelled) and not self.gives(self.emulated((), modelled), self.expected)
        return frozenset({*needs, *[BIG_INTEGER] * self.observation.big_integers, *["a departure"] * departs})

    @property
    def has_aliased_arguments(self) -> bool:
        return len(self.call.blocks) < sum(isinstance(leaf, View) for leaf in leaves_of(self.call.arguments))

    @property
    def uses_memory_twice(self) -> bool:
        """Of a fragment, whether it has one array in two places, or two that may overlap."""
        return uses_memory_twice(self.subject.source.read(), self.call.values())

    def in_c_order(self) -> Case:
        """Returns the case on a fresh copy of each array."""
        copies = replace_leaves(self.call.values(), lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf)
        return self.with_call(Call.of(copies))

    def facts(self, verdict: Verdict) -> Facts | None:
        ulps = verdict.rounding.ulps if verdict.rounding else 0
        return self.observation and Facts(symptom_of(verdict), self.observation, self.options, ulps)

    def emulated(self, plans: Sequence[Plan], departures: Sequence[Departure]) -> Emulated | Trouble | None:
        """Runs it in CPython, but for `plans` and `departures`. Trouble is a death in the compiler or in its code."""
        if self.source is None or (plans and not self._is_python_beside_the_compiler):
            return None
        return self._emulated(plans, departures, bool(plans))

    def _emulated(
        self, plans: Sequence[Plan], departures: Sequence[Departure], on_target: bool
    ) -> Emulated | Trouble | None:
        assert self.source is not None
        parameters = self.runner.describe(self.subject).parameters
        asked = Emulation(self.source, self.call, parameters, plans, [each.name for each in departures])
        result = self.runner.emulated(self.target, asked, self._hooked_seconds, on_target)
        if isinstance(result, Emulated):
            self._cleaning_up(result.effect)
        return result

    @functools.cached_property
    def _is_python_beside_the_compiler(self) -> bool:
        """Whether it runs in the target's worker as in CPython's. Typed containers, say, are compiled code there."""
        return self.gives(self._emulated((), (), True), self.expected)

    def gives(self, emulated: Emulated | Trouble | None, other: Effect | Trouble | None) -> bool:
        """Whether two runs of this call did the very same."""
        if not isinstance(emulated, Emulated) or not isinstance(other, Effect):
            return isinstance(emulated, Trouble) and isinstance(other, Trouble) and emulated.outcome is other.outcome
        effect = emulated.effect
        if effect.raised or other.raised:
            return effect.raised.partition(":")[0] == other.raised.partition(":")[0]
        comparison = compare_effects(effect, other, self.call, self.runner.describe(self.subject).typed)
        return effect.stray == other.stray and not comparison.mismatches

    @property
    def _hooked_seconds(self) -> float:
        return min(_MOST_SECONDS, _SECONDS + _CALLS * (self.expected.seconds if self.expected else 0))

    def _cleaning_up(self, result: Effect | Trouble) -> Effect | Trouble:
        if isinstance(result, Effect):
            vars(self).setdefault("_effects", []).append(result)
            if result.stray:
                self.runner.restart(self.target)
        return result

    def __del__(self) -> None:
        for effect in filter(None, [vars(self).get("expected"), *vars(self).get("_effects", ())]):
            effect.discard()


def symptom_of(verdict: Verdict) -> str:
    """Returns a Symptom, or "raises" and an exception's type, or else the outcome."""
    outcome, sort = reducing.symptom(verdict)
    if outcome is Outcome.WRONG_VALUE:
        return Symptom.ZERO_SIGN if sort else Symptom.VALUE
    if outcome is Outcome.CRASH and sort:
        return f"raises {sort}"
    return {Outcome.WRONG_TYPE: Symptom.TYPE, Outcome.ROUNDING: Symptom.ROUNDING}.get(verdict.outcome, verdict.outcome)
