"""For a project's own tests: asserts that its functions give the same bits on every target."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ..oracles.nesting import deep_recursion
from ..oracles.ordinary.calls import Call, Unrecordable
from .errors import BadInput
from .judge import Judge
from .judge.ordinary.verdicts import FunctionTask
from .judge.tasks import Task
from .languages import DEFAULT_INPUTS
from .selection import Selection, installed, select, select_function, targets_for
from .targets import Target, TargetSettings, make_targets
from .targets.outcomes import Outcome
from .targets.registry import default_names
from .targets.usage import require_used
from .triage.known import KnownFault, KnownFaults, load_known, review
from .triage.known.records import reason_of
from .triage.records import failure_of
from .triage.steps import judge_tasks, trace_to_listed
from .userfiles import describe_input, tasks_for
from .userfunctions import Arguments, Plan, describe_call, parse_arguments
from .watch.running import new_recording, watching_this_process
from .watch.tasks import DEFAULT_VARIATIONS, tasks_of, unwatched, why_empty

__all__ = ["KnownFaultWarning", "assert_same_bits", "watching"]

Source = str | os.PathLike[str] | ModuleType | Callable[..., Any]


class KnownFaultWarning(UserWarning):
    """A function disagreed, and a known fault accounts for it."""


class _Group(NamedTuple):
    """Tasks by name, which go to the same targets."""

    tasks: Mapping[str, Task | FunctionTask]
    targets: Sequence[Target]


def assert_same_bits(
    source: Source,
    targets: str | Iterable[str | Target] = (),
    *,
    functions: str | Iterable[str] = (),
    args: Any = None,
    only_given: bool = False,
    allow_ulps: int = 0,
    seed: int = 0,
    inputs: int = DEFAULT_INPUTS,
    allow_unsupported: bool = False,
    settings: TargetSettings | None = None,
    known: KnownFaults | None = None,
    judge: Judge | None = None,
) -> list[KnownFault]:
    """Checks a function, or those of a file, package or module, as `samebits check` does.

    For ordinary Python, `args` is a tuple or a dict of arguments, a list of those, a function that returns either, or
    what `--args` takes. Raises AssertionError unless each function agrees with the oracle on each target, or differs by
    rounding that is allowed. Returns the known faults that it met.
    """
    __tracebackhide__ = True
    _require_sensible(inputs, allow_ulps)
    settings = settings or TargetSettings()
    known = known or load_known(folder=settings.folder)
    given = _listed(targets)
    named = [make_targets([each], settings)[0] if isinstance(each, str) else each for each in given]
    # The runner is closed, since the next assertion must see the files as they are then.
    with (
        deep_recursion(),
        contextlib.nullcontext(judge) if judge else Judge() as judge,
        contextlib.closing(judge.runner),
    ):
        selection = _selection(judge, source, _listed(functions), _arguments(judge, args))
        selection.require_ordinary({"args": args is not None, "only_given": only_given, "allow_ulps": allow_ulps})
        plan = Plan(seed, inputs, only_given, allow_ulps, may_misfit=selection.count > 1)
        groups = list(_groups(judge, selection, named, settings, plan))
        if all(isinstance(each, str) for each in given):
            require_used(settings, (target for group in groups for target in group.targets))
        results = [_problems(judge, *group, known.faults, allow_unsupported) for group in groups]
    if problems := [f"  {error}" for error in selection.errors] + [line for lines, _ in results for line in lines]:
        raise AssertionError("\n".join([f"{_shown(source)}:", *problems]))
    met = list({fault.id: fault for _, faults in results for fault in faults}.values())
    _warn_of(met, stacklevel=3)
    return met


@contextlib.contextmanager
def watching(
    targets: str | Iterable[str | Target] = (),
    *,
    only_given: bool = False,
    allow_ulps: int = 0,
    seed: int = 0,
    inputs: int = DEFAULT_VARIATIONS,
    known: KnownFaults | None = None,
) -> Iterator[None]:
    """Records the calls to Numba's functions that a block makes, and then checks them as `samebits watch` does.

    Raises AssertionError as `assert_same_bits` does, and if there was no call. A block that raises is not checked.
    """
    __tracebackhide__ = True
    _require_sensible(inputs, allow_ulps)
    settings = TargetSettings()
    faults = (known or load_known(folder=settings.folder)).faults
    named = [make_targets([each], settings)[0] if isinstance(each, str) else each for each in _listed(targets)]
    chosen, plan = targets_for(named, settings), Plan(seed, inputs, only_given, allow_ulps)
    with new_recording() as recording:
        with watching_this_process(recording):
            yield
        with Judge() as judge:
            samples = tasks_of(recording).items()
            tasks = {
                f"{path}: {name}": plan.with_variations(judge.runner, each, chosen) for (path, name), each in samples
            }
            problems, met = _problems(judge, tasks, chosen, faults, lenient=False)
        if problems := problems + (unwatched(recording) or [why_empty(recording)] * (not tasks)):
            raise AssertionError("\n".join(["the calls that were watched:", *problems]))
    _warn_of(met, stacklevel=4)


def _require_sensible(inputs: int, allow_ulps: int) -> None:
    if inputs < 1 or allow_ulps < 0:
        raise BadInput("inputs must be at least 1" if inputs < 1 else "allow_ulps must not be negative")


def _warn_of(met: Iterable[KnownFault], stacklevel: int) -> None:
    for fault in met:
        warnings.warn(f"met the known fault {fault.id}: {reason_of(fault)}", KnownFaultWarning, stacklevel=stacklevel)


def _listed(items: str | Iterable[str | Target]) -> list:
    return [item.strip() for item in items.split(",") if item.strip()] if isinstance(items, str) else list(items)


def _shown(source: Source) -> object:
    if callable(source):
        return getattr(source, "__name__", source)
    return source if isinstance(source, str) else _path_of(source)


def _path_of(source: str | os.PathLike[str] | ModuleType) -> Path:
    if not isinstance(source, ModuleType):
        return installed(Path(source))
    if not source.__file__:
        raise BadInput(f"the module {source.__name__} has no file")
    return Path(source.__file__).parent if hasattr(source, "__path__") else Path(source.__file__)


def _arguments(judge: Judge, args: Any) -> Arguments | None:
    if args is None or isinstance(args, str | os.PathLike):
        return None if args is None else parse_arguments(os.fspath(args))
    made = args() if callable(args) else args
    try:
        return Call.of([list(made) if isinstance(made, Iterator) else made], judge.runner.folder)
    except Unrecordable as error:
        raise BadInput(f"cannot take arguments from `args`: {error}") from None


def _selection(judge: Judge, source: Source, names: list[str], arguments: Arguments | None) -> Selection:
    if callable(source):
        if names:
            raise BadInput("`functions` is for a file or a module, and this is one function")
        return select_function(judge.runner, source, arguments)
    if isinstance(source, str) and "::" in source:
        source, _, name = source.partition("::")
        names = [name, *names]
    # Workers need not be in the folder that the test is in.
    return select(judge.runner, {_path_of(source).absolute(): names}, arguments)


def _groups(
    judge: Judge, selection: Selection, named: Sequence[Target], settings: TargetSettings, plan: Plan
) -> Iterator[_Group]:
    for path, exports in selection.exports.items():
        targets = named or make_targets(default_names(settings), settings)
        yield _Group(tasks_for(path, plan.seed, plan.inputs, exports, targets, judge), targets)
    by_targets: dict[tuple[Target, ...], dict[str, FunctionTask]] = {}
    for path, choices in selection.choices.items():
        for choice in choices:
            targets = targets_for(named, settings, choice.is_exported)
            name = choice.name if len(selection.choices) == 1 else f"{path}: {choice.name}"
            by_targets.setdefault(targets, {})[name] = plan.task(judge.runner, choice, targets)
    yield from (_Group(tasks, targets) for targets, tasks in by_targets.items())


def _problems(
    judge: Judge,
    tasks: Mapping[str, Task | FunctionTask],
    targets: Sequence[Target],
    faults: Sequence[KnownFault],
    lenient: bool,
) -> tuple[list[str], list[KnownFault]]:
    """Returns a line for each function that did not agree on a target, and the known faults that excuse others."""
    judgements = judge_tasks(judge, tasks, targets).values()
    checked = review(judge, faults if any(each.failures for each in judgements) else (), targets)
    by_id = {fault.id: fault for fault in checked.in_force}
    problems, met = [], {}
    for target in targets:
        verdicts = [judgement.verdicts[target.name] for judgement in judgements]
        may_lack = lenient and any(verdict.outcome.judged for verdict in verdicts)
        for (name, task), verdict in zip(tasks.items(), verdicts, strict=True):
            if verdict.passes or (may_lack and verdict.outcome is Outcome.UNSUPPORTED):
                continue
            failure = failure_of(task, target, verdict)
            causes, rest = trace_to_listed(judge, failure, checked.causes) if verdict.fails else ([], failure)
            met |= {cause.id: by_id[cause.id] for cause in causes}
            if rest:
                problems.append(f"  {name} on {target.name}: {rest.verdict.outcome}: {rest.verdict.headline}")
                lines = [*rest.verdict.quoted, *_input_lines(judge, rest.task, rest.verdict.input_index)]
                problems += [f"      {line}" for line in lines]
    return problems, list(met.values())


def _input_lines(judge: Judge, task: Task | FunctionTask, index: int | None) -> list[str]:
    return describe_input(task, index) if isinstance(task, Task) else describe_call(judge.runner, task, index)
