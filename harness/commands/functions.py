"""What `check` and `watch` share: judging a user's functions, triaging and storing their failures, and printing."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from ..campaign.checking import FileChunk, FunctionChunk, Verdicts, check_chunks
from ..campaign.session import Session
from ..judge import Judge
from ..judge.ordinary.verdicts import FirstVerdict
from ..replies import Reply
from ..targets.outcomes import Outcome
from ..triage.known import KnownFaults
from .common import Ui
from .output.campaign import show_campaign
from .output.progress import ProgressDisplay
from .output.tables import plain_table, verdict_cell
from .sessions import open_results


def check_functions(
    ui: Ui,
    judge: Judge,
    chunks: Sequence[FileChunk | FunctionChunk],
    options: dict[str, Any],
    known: KnownFaults,
    jobs: int,
    out: Path,
    errors: Sequence[str] = (),
    command: str = "check",
) -> Reply:
    """Judges, triages, stores and prints at least one function. Other arguments are as for `check_chunks`.

    A ready-made task is `FunctionChunk(path, name, TargetSet(targets, ()), task)`, with its own `path` and `name`.
    `judge` does a share of the work if it is all ordinary Python.
    """
    labels = {each.function.subject: f"{each.path}: {each.name}" for each in chunks if isinstance(each, FunctionChunk)}

    def show_first(first: FirstVerdict) -> None:
        if label := labels.get(first.subject):
            line = f"{label} on {first.target}, with its first arguments: ", verdict_cell(first.verdict)
            ui.console.print(Text.assemble(*line))

    total = sum(len(chunk.names) for chunk in chunks)
    with open_results(ui, out) as store, ProgressDisplay(ui.console, out, total) as display:
        session = Session(store, known, ui.console.print, jobs, judge=judge)
        reply, files = check_chunks(session, chunks, options, display, show_first, errors, command)
    for path, functions in files.items():
        if functions:
            asked = [name for name in reply.data["targets"] if any(name in own for own in functions.values())]
            _show_functions(ui.console, path, functions, asked)
    # The clock does not see the workers of ordinary Python.
    show_campaign(ui.console, reply.data | ({"cpu_seconds": {}} if labels else {}), out)
    for name in reply.data["targets"]:
        functions = reply.data["functions"].items()
        if lacking := [origin for origin, own in functions if own.get(name) == Outcome.UNSUPPORTED]:
            ui.console.print(f"Not checked on {name}, which does not support them: {', '.join(lacking)}.")
    return reply


def _show_functions(console: Console, path: Path, functions: Verdicts, asked: list[str]) -> None:
    rows = [
        [function, *(verdict_cell(own[name]) if name in own else "" for name in asked)]
        for function, own in functions.items()
    ]
    console.print(plain_table([str(path), *asked], rows))
    # Most reasons are the oracle's, and so the same for every target.
    targets: dict[tuple[str, int, str], list[str]] = {}
    for (function, own), name in itertools.product(functions.items(), asked):
        for reason, count in Counter(own[name].unjudged if name in own else {}).most_common():
            targets.setdefault((function, count, reason), []).append(name)
    if lines := [[function, count, ", ".join(on), why] for (function, count, why), on in targets.items()]:
        console.print(plain_table(["Function", "Inputs not judged", "On", "Why"], lines))
