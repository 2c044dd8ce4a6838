"""For a project's own tests: asserts that its kernels give the same bits on every target."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType

from ..oracles.nesting import deep_recursion
from .errors import BadInput
from .judge import Judge
from .judge.tasks import Task
from .languages import DEFAULT_INPUTS
from .setup.tomlfiles import closest
from .targets import Target, TargetSettings, make_targets
from .targets.outcomes import Outcome
from .targets.registry import default_names
from .targets.usage import require_used
from .triage import Failure
from .triage.known import KnownFault, KnownFaults, load_known, review
from .triage.known.records import reason_of
from .triage.steps import judge_tasks, trace_to_listed
from .userfiles import describe_input, exports_of, locate, tasks_for

__all__ = ["KnownFaultWarning", "assert_same_bits"]

Source = str | os.PathLike[str] | ModuleType


class KnownFaultWarning(UserWarning):
    """A kernel disagreed, and a known fault accounts for it."""


def assert_same_bits(
    source: Source,
    targets: str | Iterable[str | Target] = (),
    *,
    functions: str | Iterable[str] = (),
    seed: int = 0,
    inputs: int = DEFAULT_INPUTS,
    allow_unsupported: bool = False,
    settings: TargetSettings | None = None,
    known: KnownFaults | None = None,
    judge: Judge | None = None,
) -> list[KnownFault]:
    """Runs the public functions of a file, package or module as `samebits check` does, on generated inputs.

    Raises AssertionError unless each agrees with the oracle on each target. Returns the known faults that it met.
    """
    __tracebackhide__ = True
    settings = settings or TargetSettings()
    known = known or load_known(folder=settings.folder)
    given = _listed(targets) or default_names(settings)
    chosen = [make_targets([each], settings)[0] if isinstance(each, str) else each for each in given]
    if all(isinstance(each, str) for each in given):
        require_used(settings, chosen)
    with deep_recursion(), contextlib.nullcontext(judge) if judge else Judge() as judge:
        tasks = _tasks(source, _listed(functions), seed, inputs, chosen)
        problems, met = _problems(judge, tasks, chosen, known.faults, allow_unsupported)
    if problems:
        raise AssertionError("\n".join([f"{source if isinstance(source, str) else _path_of(source)}:", *problems]))
    for fault in met:
        warnings.warn(f"met the known fault {fault.id}: {reason_of(fault)}", KnownFaultWarning, stacklevel=2)
    return met


def _listed(items: str | Iterable[str | Target]) -> list:
    return [item.strip() for item in items.split(",") if item.strip()] if isinstance(items, str) else list(items)


def _path_of(source: Source) -> Path:
    if not isinstance(source, ModuleType):
        return locate(Path(source))
    if not source.__file__:
        raise BadInput(f"the module {source.__name__} has no file")
    return Path(source.__file__).parent if hasattr(source, "__path__") else Path(source.__file__)


def _tasks(
    source: Source, functions: Sequence[str], seed: int, inputs: int, targets: Sequence[Target]
) -> dict[str, Task]:
    # Workers need not be in the folder that the test is in.
    path = _path_of(source).absolute()
    exports = exports_of(path)
    for name in functions:
        if name not in exports:
            raise BadInput(f"{path} has no public function {name!r}{closest(name, exports)}")
    if not exports or inputs < 1:
        raise BadInput(f"{path} has no public function" if inputs > 0 else "inputs must be at least 1")
    return tasks_for(path, seed, inputs, functions or exports, targets)


def _problems(
    judge: Judge, tasks: dict[str, Task], targets: Sequence[Target], faults: Sequence[KnownFault], lenient: bool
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
            if verdict.outcome is Outcome.AGREED or (may_lack and verdict.outcome is Outcome.UNSUPPORTED):
                continue
            failure = Failure(task, target, verdict)
            causes, rest = trace_to_listed(judge, failure, checked.causes) if verdict.outcome.failed else ([], failure)
            met |= {cause.id: by_id[cause.id] for cause in causes}
            if rest:
                problems.append(f"  {name} on {target.name}: {rest.verdict.outcome}: {rest.verdict.headline}")
                problems += [f"      {line}" for line in describe_input(rest.task, rest.verdict.input_index)]
    return problems, list(met.values())
