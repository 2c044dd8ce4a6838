"""A campaign over the functions of a user's files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..judge.verdicts import Verdict
from ..replies import Exit, Reply
from ..results import record_end
from ..targets.outcomes import Outcome
from .budget import Budget
from .driver import Campaign, Listener
from .plan import file_chunks
from .session import Session
from .work import TargetSet

# One file's verdicts, by function and then by target.
Verdicts = Mapping[str, Mapping[str, Verdict]]


def check_files(
    session: Session,
    exports: Mapping[Path, Sequence[str]],
    targets: TargetSet,
    options: dict[str, Any],
    listener: Listener,
) -> tuple[Reply, dict[Path, Verdicts]]:
    """Checks the functions in `exports`, with the `seed` and `inputs` of `options`, and stores the run.

    A function that was not checked is an error. That gives status 3, unless there are findings to give status 1.
    """
    chunks = file_chunks(exports, options["seed"], options["inputs"], targets.asked)
    campaign, judged = Campaign([chunks], targets, Budget()), {}
    campaign.on_judged = judged.update
    session = replace(session, jobs=min(session.jobs, len(chunks)))
    run, summary = session.run(campaign, lambda: session.store.start_run("check", options), listener)
    files: dict[Path, Verdicts] = {
        path: {name: judged[f"{path}: {name}"] for name in names if f"{path}: {name}" in judged}
        for path, names in exports.items()
    }
    reply = summary.with_errors(line for path, own in files.items() for line in _unchecked(path, own, targets.names))
    reply = reply if summary.status is Exit.OK else replace(reply, status=summary.status)
    record_end(session.store, run, reply)
    functions = {f"{path}: {name}": own for path, verdicts in files.items() for name, own in verdicts.items()}
    return reply.with_data(
        functions={name: {on: own[on].outcome.value for on in own} for name, own in functions.items()},
        function_inputs={name: {on: _inputs_json(own[on]) for on in own} for name, own in functions.items()},
    ), files


def _inputs_json(verdict: Verdict) -> dict[str, Any]:
    reasons = Counter(verdict.unjudged)
    return {
        "judged": verdict.judged,
        "unjudged": reasons.total(),
        "reasons": dict(reasons.most_common()),
        "why": None if verdict.outcome.judged else verdict.headline,
    }


def _unchecked(path: Path, functions: Verdicts, asked: list[str]) -> Iterator[str]:
    """Yields a line for each unchecked function, unless it is unsupported on a target that judges others in its
    file, and another target judges it."""
    checked = [name for name in asked if any(own[name].outcome.judged for own in functions.values())]
    for function, own in functions.items():
        is_checked = any(own[name].outcome.judged for name in asked)
        targets: dict[tuple[Outcome, str], list[str]] = {}
        for name in asked:
            outcome = own[name].outcome
            if not outcome.judged and not (outcome is Outcome.UNSUPPORTED and is_checked and name in checked):
                targets.setdefault((outcome, own[name].headline), []).append(name)
        for (outcome, why), names in targets.items():
            yield f"{path}: {function} is {outcome} on {', '.join(names)}: {why}"
