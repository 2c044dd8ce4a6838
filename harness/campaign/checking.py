"""A campaign over a user's own functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...reports.findings import Language
from ..judge import Judge
from ..judge.ordinary.verdicts import FirstVerdict, FunctionTask
from ..judge.verdicts import Verdict
from ..replies import Exit, Reply
from ..results import record_end
from ..selection import Selection, targets_for
from ..targets import Target, TargetSettings
from ..targets.outcomes import Outcome
from ..targets.usage import chosen_targets, require_used
from ..triage import Cause
from ..userfiles import tasks_for
from ..userfunctions import Choice, Plan
from .budget import Budget
from .driver import Campaign, Listener
from .plan import Item, TargetSet
from .session import Session

# One file's verdicts, by function and then by target.
Verdicts = Mapping[str, Mapping[str, Verdict]]

_FEWEST_CHUNKS, _LARGEST_CHUNK = 8, 8


@dataclass(frozen=True, slots=True)
class FileChunk:
    """Some functions of a file of POST Python."""

    path: Path
    names: tuple[str, ...]
    targets: TargetSet
    plan: Plan
    language = Language.POST

    def prepare(self, judge: Judge, targets: TargetSet) -> list[TargetSet]:
        judge.start(self.targets.all)
        return self.targets.streams()

    def items(self, stream: TargetSet, known: Sequence[Cause], judge: Judge) -> list[Item]:
        tasks = tasks_for(self.path, self.plan.seed, self.plan.inputs, self.names, self.targets.asked, judge)
        return [Item(f"{self.path}: {export}", task) for export, task in tasks.items()]


@dataclass(frozen=True, slots=True)
class FunctionChunk:
    """One function of ordinary Python, which is shown as `name` in `path`.

    The task of a Choice, and the variations of a sample, are made by the judge that judges them. If it fails, its
    large arguments last as long as that judge does.
    """

    path: Path
    name: str
    targets: TargetSet
    function: Choice | FunctionTask
    plan: Plan = field(default_factory=Plan)
    language = Language.NUMPY

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def prepare(self, judge: Judge, targets: TargetSet) -> list[TargetSet]:
        judge.runner.start(self.function.subject.source, self.targets.asked)
        return [self.targets]

    def items(self, stream: TargetSet, known: Sequence[Cause], judge: Judge) -> list[Item]:
        task, scratch = self.function, ()
        if isinstance(task, Choice):
            task = self.plan.task(judge.runner, task, self.targets.asked)
            scratch = task.calls
        elif task.sample:
            task = self.plan.with_variations(judge.runner, task, self.targets.asked)
        return [Item(f"{self.path}: {self.name}", task, scratch=scratch)]


def chunks_of(
    selection: Selection, named: Sequence[Target], settings: TargetSettings, plan: Plan
) -> list[FileChunk | FunctionChunk]:
    """Returns the chunks of a selection, on the targets `named`, or if there are none, on each language's own."""
    chunks: list[FileChunk | FunctionChunk] = []
    if count := sum(map(len, selection.exports.values())):
        targets = TargetSet.of(named or chosen_targets((), settings), settings)
        size = min(_LARGEST_CHUNK, max(1, count // _FEWEST_CHUNKS))
        for path, names in selection.exports.items():
            chunks += [FileChunk(path, tuple(names[n : n + size]), targets, plan) for n in range(0, len(names), size)]
    for path, choices in selection.choices.items():
        for choice in choices:
            targets = TargetSet(targets_for(named, settings, choice.is_exported), ())
            chunks.append(FunctionChunk(path, choice.name, targets, choice, plan))
    require_used(settings, _all_targets(chunks).asked)
    return chunks


def check_chunks(
    session: Session,
    chunks: Sequence[FileChunk | FunctionChunk],
    options: dict[str, Any],
    listener: Listener,
    on_first_verdict: Callable[[FirstVerdict], None],
    errors: Sequence[str] = (),
    command: str = "check",
) -> tuple[Reply, dict[Path, Verdicts]]:
    """Checks the functions, and stores the run of `command` with `options`, which must have a `seed`.

    A function that was not checked is an error, like `errors`. That gives status 3, unless findings give status 1.
    """
    targets = _all_targets(chunks)
    campaign, judged = Campaign([chunks], targets, Budget()), {}
    campaign.on_judged, campaign.on_first_verdict = judged.update, on_first_verdict
    jobs = min(session.jobs, len(chunks))
    languages = frozenset(chunk.language for chunk in chunks)
    is_light = Language.POST not in languages
    if session.judge and not is_light:
        session.judge.runner.workers.stop()
    session = replace(session, jobs=jobs, judge=session.judge if is_light else None, languages=languages)
    options = options | {"targets": targets.names}
    run, summary = session.run(campaign, lambda: session.store.start_run(command, options), listener)
    files: dict[Path, Verdicts] = {chunk.path: {} for chunk in chunks}
    for path, name in ((chunk.path, name) for chunk in chunks for name in chunk.names):
        if own := judged.get(f"{path}: {name}"):
            files[path] = {**files[path], name: own}
    unchecked = (line for path, own in files.items() for line in _unchecked(path, own, targets.names))
    reply = summary.with_errors([*errors, *unchecked])
    reply = reply if summary.status is Exit.OK else replace(reply, status=summary.status)
    record_end(session.store, run, reply)
    functions = {f"{path}: {name}": own for path, verdicts in files.items() for name, own in verdicts.items()}
    return reply.with_data(
        functions={name: {on: own[on].outcome.value for on in own} for name, own in functions.items()},
        function_inputs={name: {on: _inputs_json(own[on]) for on in own} for name, own in functions.items()},
    ), files


def _all_targets(chunks: Sequence[FileChunk | FunctionChunk]) -> TargetSet:
    return TargetSet(
        tuple(dict.fromkeys(target for chunk in chunks for target in chunk.targets.asked)),
        tuple(dict.fromkeys(target for chunk in chunks for target in chunk.targets.oracles)),
    )


def _inputs_json(verdict: Verdict) -> dict[str, Any]:
    reasons = Counter(verdict.unjudged)
    record = {
        "judged": verdict.judged,
        "unjudged": reasons.total(),
        "reasons": dict(reasons.most_common()),
        "why": None if verdict.outcome.judged else verdict.headline,
    }
    if rounding := verdict.rounding:
        record |= {"ulps": rounding.ulps, "nearer": rounding.nearer.value, "allowed": verdict.allowed or None}
    return record


def _unchecked(path: Path, functions: Verdicts, asked: list[str]) -> Iterator[str]:
    """Yields a line for each unchecked function, unless it is unsupported on a target that judges others in its
    file, and another target judges it."""
    checked = {name for own in functions.values() for name in own if own[name].outcome.judged}
    for function, own in functions.items():
        names = [name for name in asked if name in own]
        is_checked = any(own[name].outcome.judged for name in names)
        targets: dict[tuple[Outcome, str], list[str]] = {}
        for name in names:
            outcome = own[name].outcome
            if not outcome.judged and not (outcome is Outcome.UNSUPPORTED and is_checked and name in checked):
                targets.setdefault((outcome, own[name].headline), []).append(name)
        for (outcome, why), names in targets.items():
            quoted = "".join(f"\n    {line}" for line in own[names[0]].quoted)
            yield f"{path}: {function} is {outcome} on {', '.join(names)}: {why}{quoted}"
