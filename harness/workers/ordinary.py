"""What runs in the workers of ordinary Python: one for CPython, and one for each target."""

from __future__ import annotations

import ast
import contextlib
import resource
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...oracles.ordinary import discovery
from ...oracles.ordinary.allocator import stir_heap
from ...oracles.ordinary.calls import LARGEST_BYTES, Call, Unrecordable, built
from ...oracles.ordinary.descriptions import Description, describe, python_of
from ...oracles.ordinary.effects import Effect, describe_error, effect_of
from ...oracles.ordinary.oracle import QUICK_FILLS, Dropped, Oracle, seed_random
from ...oracles.ordinary.precision.evidence import Evidence, Question, examine
from ...oracles.ordinary.specs import Signature
from ...oracles.ordinary.standalone import Standalone, standalone
from ...oracles.ordinary.subjects import Source, Subject, function_of, import_source, positional
from ..errors import BadInput
from .clock import RUN, Clock
from .forking import in_a_child
from .link import Link
from .process import Allowance, WorkerDied

if TYPE_CHECKING:
    from ..targets.base import BaseTarget
    from ..targets.outcomes import Trouble

# `link.progress[STEP]` tells the owner what a worker that died was doing.
STEP = 0
COMPILING, RUNNING, INTERPRETING = range(3)
_MEMORY_BYTES, _COPIES = 4 << 30, 8


def timed(link: Link, phase: str, function: Callable[..., Any], *args: Any) -> tuple[Any, dict[str, float]]:
    """Returns `function(link, *args)` and its CPU seconds, which are those of `phase` unless it says otherwise.

    If a child in which it ran compiled code has died, the result is the WorkerDied.
    """
    clock = link.kept["clock"] = Clock()
    with clock.timing(phase, children=phase):
        try:
            result = function(link, *args)
        except WorkerDied as death:
            result = death
    return result, clock.take()


def imported(subject: Subject) -> Any:
    """Returns a function. Raises BadInput if its module cannot be imported."""
    try:
        return function_of(subject)
    except BaseException as error:
        raise BadInput(f"cannot import {subject}: {describe_error(error)}") from None


def description(_: Link, subject: Subject) -> Description:
    return describe(imported(subject))


def standalone_text(_: Link, subject: Subject) -> Standalone:
    return standalone(imported(subject))


def observed(_: Link, source: Source, watch: Callable[..., Any], tree: ast.Module, call: Call, *more: Any) -> Any:
    """Runs one of the functions of `tracing`. `source` has the roots that the tree's imports need."""
    import_source(source)
    limit_memory(call.size)
    return watch(tree, call, *more)


@contextlib.contextmanager
def _as_bad_input() -> Iterator[None]:
    """Turns whatever a user's code raises into one line."""
    try:
        yield
    except discovery.Misfit:
        raise
    except Unrecordable as error:
        raise BadInput(str(error)) from None
    except MemoryError as error:
        raise BadInput(f"{describe_error(error)}. The limit on arguments is {LARGEST_BYTES:,} bytes") from None
    except BaseException as error:
        raise BadInput(describe_error(error)) from None


def functions(_: Link, source: Source) -> list[discovery.Found]:
    with _as_bad_input():
        return discovery.functions_in(source)


def signatures(_: Link, subject: Subject) -> list[Signature]:
    with _as_bad_input():
        return discovery.signatures_of(subject)


def given_calls(link: Link, arguments: Path | Subject | Call, subject: Subject) -> list[Call]:
    limit_memory(LARGEST_BYTES)
    # So that a function which draws its arguments gives the same ones in every run.
    seed_random(0)
    with _as_bad_input():
        if isinstance(arguments, Path):
            return [discovery.saved_call(arguments, subject, link.kept["folder"])]
        returned = built(arguments.values())[0] if isinstance(arguments, Call) else function_of(arguments)()
        return discovery.returned_calls(returned, subject, link.kept["folder"])


def oracle_of(link: Link, subject: Subject, call: Call) -> Oracle:
    function = imported(subject)
    limit_memory(call.size)
    return Oracle(positional(function, python_of(function)), describe(function).parameters, link.kept["folder"])


def expected(link: Link, subject: Subject, call: Call, running: Allowance) -> Effect | Dropped:
    oracle = oracle_of(link, subject, call)
    link.send(running)
    return oracle.expected(call)


def doubt(link: Link, subject: Subject, call: Call, effect: Effect, fills: Sequence[int]) -> Dropped | None:
    oracle = oracle_of(link, subject, call)
    # The quick look is at every input. The full one is only at those on which a target disagrees.
    if (dropped := oracle.doubt(call, effect, fills)) or tuple(fills) == QUICK_FILLS[1:]:
        return dropped
    return oracle.left_open(call) or oracle.by_set_order(call, effect, imported(subject))


def evidence(_: Link, subject: Subject, question: Question) -> Evidence:
    function = imported(subject)
    limit_memory(question.call.size)
    return examine(function, describe(function).parameters, question)


def compiled(
    link: Link,
    target: BaseTarget,
    subject: Subject,
    call: Call,
    names: Sequence[str],
    compiling: Allowance,
    running: Allowance,
) -> Effect | Trouble:
    """Has the target compile the function for these arguments, and calls it."""
    link.progress[STEP] = COMPILING
    limit_memory(call.size)
    try:
        function = target.compile_function(subject, built(call.values()))
    except Exception as error:
        return target.refusal(error)
    errors: list[Exception] = []

    def watched(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            errors.append(error)
            raise

    def note(is_compiling: bool) -> None:
        if link.progress[STEP] != (step := COMPILING if is_compiling else RUNNING):
            link.progress[STEP] = step
            link.send(compiling if is_compiling else running)

    def run() -> Effect | Trouble:
        effect = effect_of(watched, call, names, link.kept["folder"])
        stir_heap()
        return target.refusal(errors[0]) if errors and target.is_refusal(errors[0]) else effect

    note(False)
    forks = target.forks_each_call
    with target.noting_compiles(note), link.kept["clock"].timing(RUN, children=RUN if forks else None):
        return in_a_child(run) if forks else run()


def compile_together(link: Link, target: BaseTarget, functions: Sequence[tuple[Subject, Call]]) -> None:
    link.progress[STEP] = COMPILING
    # Each is compiled alone after this, and then says why it is refused.
    with contextlib.suppress(Exception):
        target.compile_together([(subject, built(call.values())) for subject, call in functions])


def limit_memory(argument_bytes: int) -> None:
    with contextlib.suppress(ValueError):
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES + _COPIES * argument_bytes, hard))
