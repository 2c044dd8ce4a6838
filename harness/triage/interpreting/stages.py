"""Finds the first stage of postc whose output gives the wrong answer, by interpreting each stage's output.

This runs in a worker, where a mutant is in force and a device may be opened. No native code is run.
"""

from __future__ import annotations

import contextlib
import math
import signal
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np

from ....compiler import driver
from ....compiler.backends.protocol import Pass
from ....compiler.errors import InvalidIR
from ....compiler.ir.nodes import Function, Module
from ....compiler.ir.printer import format_function
from ....compiler.ir.verifier import ANYTHING, Legal, verify
from ....compiler.limits import deep_recursion
from ....compiler.options import Options
from ....oracles.case import Input, Result
from ...interpreters.machine import Fault, NotUnderstood, OutOfSteps, Replay
from ...interpreters.replaying import replay_ir
from ...interpreters.staging import Staged, stage
from ...targets.backends import adapter_for
from ...targets.backends.adapter import EMITTER
from ...targets.pass_counts import changed_functions
from ..running import math_named
from .instances import Rows, WrongOp, record
from .passes import wrong_ops_of_pass

FRONT_END, BACKEND = "front end", "backend"
WRONG_ANSWER = "gives the wrong answer"
FEWEST_STEPS = 1_000_000
# A stage that takes this many times the steps of the front end's output is taken not to end. Soft floats are slow.
_GROWTH, _SLACK = 300, 30_000
_MOST_LINES = 300  # of IR in a finding
_SECONDS_A_STAGE = 12

T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    """A request for the first wrong stage; with no input, the one that fails to compile. `emitted` runs emitted code.

    `got` is what the target gave. `steps` bounds each interpretation. `thorough` asks for every operand that an
    operation had, and for every operation that a pass gets wrong.
    """

    source: str
    export: str
    options: Options
    given: Input | None = None
    expected: tuple[Result, ...] = ()
    emitted: bool = True
    got: tuple[Result, ...] = ()
    steps: int = FEWEST_STEPS
    thorough: bool = False


@dataclass(frozen=True)
class WrongStage:
    """The first wrong stage. `stage` is BACKEND if nothing wrong was found, and "" if nothing can be said.

    `symptom` is what that stage's output does. `rows` are the operations that the last IR ran, `files` the emitted
    code, and `emitted_is_right` whether that was interpreted and gave the right answer. `families` are the operations
    that a wrong pass gets wrong. `goes_wrong_again` says that the target gives another answer than that stage does.
    """

    stage: str
    symptom: str = ""
    wrong_op: WrongOp | None = None
    rows: Rows = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    staged: Staged | None = None
    emitted_is_right: bool = False
    families: tuple[str, ...] = ()
    goes_wrong_again: bool = False
    part: str = EMITTER  # of an emitter that raised
    ir: tuple[str, str] = ("", "")  # what a wrong pass was given, and what it made of that


def interpret_stages(questions: Sequence[Question]) -> list[WrongStage]:
    """Returns each question's first wrong stage. They differ only in their input, so the passes run once."""
    locations, modules = [], []
    with deep_recursion(), np.errstate(all="ignore"):
        for question in questions:
            try:
                modules = modules or _modules(question)
                locations.append(_StageInterpreter(question, modules).find())
            except _Stopped as stop:
                locations.append(stop.located)
            except NotUnderstood as error:
                locations.append(WrongStage("", f"the interpreter does not know {error}"))
    return locations


class _Stopped(Exception):
    def __init__(self, located: WrongStage) -> None:
        self.located = located


def _changes(before: Module | None, after: Module | None) -> tuple[str, str]:
    """The text of the functions that a pass changed, before and after. If it never finished, that of all before."""
    if before is None or after is None:
        return _text(before.functions.values()) if before else "", ""
    changed = list(changed_functions(before.functions, after))
    return _text(before.functions[each.name] for each in changed if each.name in before.functions), _text(changed)


def _text(functions: Iterable[Function]) -> str:
    try:
        lines = "\n".join(map(format_function, functions)).splitlines()
    except Exception:  # malformed IR may hold anything
        return ""
    rest = len(lines) - _MOST_LINES
    return "\n".join(
        lines[:_MOST_LINES] + [f"... and {rest:,} lines, which `postc build --dump-after` shows"] * (rest > 0)
    )


def _in_time(step: Callable[[], T]) -> T:
    """Raises TimeoutError for a stage that does not end, before the worker would be killed with no stage named."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"it has run for {_SECONDS_A_STAGE} CPU-seconds")

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS_A_STAGE)
    try:
        return step()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def _attempt(
    stage_name: str,
    step: Callable[[], Module],
    before: Module | None = None,
    legal: Legal = ANYTHING,
    passes: Sequence[Pass] = (),
) -> Module:
    module = None
    try:
        module = _in_time(step)
        verify(module, stage_name, legal)
    except InvalidIR as error:
        raise _Stopped(WrongStage(stage_name, f"is malformed: {error.problem}", ir=_changes(before, module))) from None
    except Exception as error:
        symptom = f"is never finished: {traceback.format_exception_only(error)[0].strip()}"
        culprit = _pass_that_raised(error, passes) or stage_name
        raise _Stopped(WrongStage(culprit, symptom, ir=_changes(before, module))) from None
    return module


def _pass_that_raised(error: Exception, passes: Sequence[Pass]) -> str:
    """Names a pass that raised on sound IR when another called it, as `vectorize` calls later ones on a version."""
    names = {getattr(each.run, "func", each.run).__code__: f"pass {each.name}" for each in reversed(passes)}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code in names]
    for frame in frames[1:][-1:]:
        with contextlib.suppress(Exception):  # malformed IR may hold anything
            verify(frame.f_locals[frame.f_code.co_varnames[0]], "")
            return names[frame.f_code]
    return ""


def _modules(question: Question) -> list[Module]:
    """The IR after the front end, and after each pass."""
    first = _attempt(FRONT_END, lambda: driver.analyze_text(question.source, debug=question.options.debug))
    modules = [replace(first, exports=tuple(each for each in first.exports if each.name == question.export))]
    if not modules[0].exports:
        raise _Stopped(WrongStage(FRONT_END, f"does not export {question.export}"))
    legal, passes = ANYTHING, driver.pipeline(question.options)
    for step in passes:
        legal = driver.legal_after(step.name, legal, question.options)
        modules.append(_attempt(f"pass {step.name}", partial(step.run, modules[-1]), modules[-1], legal, passes))
    return modules


class _StageInterpreter:
    def __init__(self, question: Question, modules: Sequence[Module]) -> None:
        self._question = question
        self._math = math_named(driver.math_mode(question.options))
        self._steps = question.steps
        self._record = partial(record, most=math.inf) if question.thorough else record
        self._memory, self._printed = b"", ""  # what the last interpretation left, if it ended
        self._passes = driver.pipeline(question.options)
        self._modules = modules
        self._staged = question.given and stage(modules[0].exports[0], question.given)

    def find(self) -> WrongStage:
        rows: Rows = {}
        if self._staged:
            if symptom := self._symptom(partial(replay_ir, self._modules[0]), calibrate=True):
                return WrongStage(FRONT_END, symptom, goes_wrong_again=self._differs_from_the_target())
            if self._symptom(partial(replay_ir, self._modules[-1], watcher=partial(self._record, rows))):
                return self._first_wrong_pass()
        located = WrongStage(BACKEND, rows=rows, staged=self._staged)
        return self._emit(located) if self._question.emitted else located

    def _symptom(self, replay: Callable[..., Replay], calibrate: bool = False) -> str:
        """Interprets one stage's code. Returns what is wrong with its answer, or "" if that is right."""
        assert self._staged is not None
        self._memory = b""
        try:
            self._memory, steps, self._printed = replay(self._staged, self._math, self._steps)
        except Fault as fault:
            return f"is invalid: {fault}"
        except OutOfSteps:
            if self._steps == self._question.steps:
                raise _Stopped(
                    WrongStage("", f"the interpreter gave up after {self._question.steps:,} steps")
                ) from None
            return "does not end"
        if calibrate:
            self._steps = min(self._question.steps, _GROWTH * steps + _SLACK)
        return "" if self._staged.is_right(self._memory, self._question.expected, self._printed) else WRONG_ANSWER

    def _differs_from_the_target(self) -> bool:
        """Whether the stage interpreted last gave another answer than the target. Never for invalid code."""
        question = self._question
        got = tuple(
            replace(each, written=right.written) for each, right in zip(question.got, question.expected, strict=False)
        )
        staged = self._staged
        return bool(self._memory and got and staged and not staged.is_right(self._memory, got, self._printed))

    def _first_wrong_pass(self) -> WrongStage:
        for step, before, after in zip(self._passes, self._modules, self._modules[1:], strict=False):
            if after is not before and (symptom := self._symptom(partial(replay_ir, after))):
                again = self._differs_from_the_target()
                rows: Rows = {}
                self._symptom(partial(replay_ir, before, watcher=partial(self._record, rows)))
                wrong = list(islice(wrong_ops_of_pass(step, rows, self._math), None if self._question.thorough else 1))
                stage_name, wrong_op = wrong[0] if wrong else (f"pass {step.name}", None)
                families = tuple(each.family for _, each in wrong)
                ir = _changes(before, after)
                return WrongStage(stage_name, symptom, wrong_op, families=families, goes_wrong_again=again, ir=ir)
        raise AssertionError("the last module was wrong")

    def _emit(self, located: WrongStage) -> WrongStage:
        lowered, options = self._modules[-1], self._question.options
        adapter = adapter_for(options.backend)
        try:
            located = replace(located, files=_in_time(partial(driver.emit, lowered, options)))
        except Exception as error:
            symptom = f"is never finished: {type(error).__name__}: {error}"
            return replace(located, stage=EMITTER, symptom=symptom, part=adapter.part_that_raised(error))
        if not self._staged:
            return located
        if flaw := adapter.flaw_in(located.files, lowered, options):
            return replace(located, stage=EMITTER, symptom=flaw)
        self._steps = min(self._question.steps, 10 * self._steps)
        try:
            symptom = self._symptom(partial(adapter.interpret, located.files, lowered))
        except (NotUnderstood, _Stopped, LookupError, ValueError, TypeError):  # malformed code can raise anything
            return located
        return replace(located, stage=EMITTER, symptom=symptom) if symptom else replace(located, emitted_is_right=True)
