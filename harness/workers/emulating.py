"""What triage of ordinary Python runs in workers: a module's text, with its operations watched or changed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...oracles.ordinary.broadcasting import broadcasts
from ...oracles.ordinary.calls import Call, signature_of
from ...oracles.ordinary.effects import Effect, effect_of
from ...oracles.ordinary.emulating import Emulator, Instance, Plan, Recorder
from ...oracles.ordinary.intercepting import Observation, Watcher, parsed
from ...oracles.ordinary.standalone import KERNEL
from ...oracles.ordinary.subjects import Source, Subject, import_source
from ..targets.base import BaseTarget
from .forking import in_a_child
from .link import Link
from .ordinary import COMPILING, INTERPRETING, RUNNING, STEP, imported, limit_memory
from .process import Allowance


@dataclass(frozen=True, slots=True)
class Emulation:
    """What to run: `plans` for the compiler, and the names of the target's departures that CPython follows."""

    source: Source
    call: Call
    parameters: Sequence[str]
    plans: Sequence[Plan] = ()
    departures: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Emulated:
    effect: Effect
    instances: Mapping[tuple[int, int], Instance] = field(default_factory=dict)


def observation(_: Link, source: Source, call: Call) -> Observation | None:
    """Returns what the `kernel` of a text does in CPython, or None if that raises."""
    import_source(source)
    limit_memory(call.size)
    watcher = Watcher()
    try:
        kernel = watcher.load(parsed(source.read()))
    except Exception:
        return None
    return None if effect_of(_discarding(kernel), call, ()).raised else watcher.observation()


def fragments(_: Link, source: Source, call: Call, plan: Plan) -> list[tuple[str, Call]]:
    """Returns the text of a plan's fragment, with each of the first calls that CPython makes of it."""
    import_source(source)
    limit_memory(call.size)
    recorder = Recorder(plan)
    effect_of(_discarding(recorder.emulating(source.read())), call, ())
    return recorder.recorded


def broadcasting(_: Link, subject: Subject, call: Call) -> bool:
    return broadcasts(imported(subject), call)


def _discarding(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: result if hasattr(result := function(*arguments), "__next__") else None


def emulated(link: Link, target: BaseTarget, asked: Emulation, compiling: Allowance, running: Allowance) -> Emulated:
    link.progress[STEP] = INTERPRETING
    import_source(asked.source)
    limit_memory(asked.call.size)
    departures = [each for each in target.departures if each.name in asked.departures]
    functions: dict[tuple[Any, ...], Callable[..., Any] | None] = {}

    def compiled(text: str, arguments: Sequence[Any]) -> Callable[..., Any] | None:
        if (key := (text, signature_of(tuple(arguments)))) not in functions:
            link.send(compiling)
            link.progress[STEP] = COMPILING
            try:
                function = target.compile_function(Subject(Source.of_text(text, asked.source.roots), KERNEL), arguments)
                functions[key] = functools.partial(_marked, link, function)
            except Exception:
                functions[key] = None
            link.progress[STEP] = INTERPRETING
            link.send(running)
        return functions[key]

    # The first model in a table is the first to see an operation.
    emulator = Emulator(asked.plans, [each.model for each in reversed(departures) if each.model], compiled)

    def run(*arguments: Any) -> Any:
        for change in (each.arguments for each in departures if each.arguments):
            arguments = tuple(change(arguments))
        return emulator.emulating(asked.source.read())(*arguments)

    def result() -> Emulated:
        return Emulated(effect_of(run, asked.call, asked.parameters, link.kept["folder"]), emulator.instances)

    link.send(running)
    return in_a_child(result) if target.forks_each_call and asked.plans else result()


def _marked(link: Link, function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls compiled code, so that the owner can tell whether a death was in it."""
    link.progress[STEP] = RUNNING
    try:
        return function(*arguments)
    finally:
        link.progress[STEP] = INTERPRETING
