"""Turns failures into findings' folders, and finds and reads those folders."""

from __future__ import annotations

import contextlib
import hashlib
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ...oracles import casefile
from ...oracles.case import Case, Input, Operand, Result
from ...oracles.compare import decimal, describe, hexadecimal
from ...oracles.errors import CaseError, KernelError
from ...oracles.printer import print_program
from ...oracles.reach import prune
from ...oracles.tree import Function, count_statements
from ...reports import markdown
from ...reports.decoding import RecordError
from ...reports.findings import RECORD, Finding, folder_of, read_finding, write_finding
from ...reports.redaction import Redactor, project_secrets
from ...reports.reproducers import asking_by_name
from ..errors import BadInput
from ..judge import Judge
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.tasks import RACE_NOTE, Task
from ..judge.verdicts import Verdict
from ..setup.versions import host_versions
from ..targets import Target, TargetSettings, make_targets
from ..targets.base import BaseTarget
from ..targets.postc import redactor_of
from ..targets.usage import require_used
from ..workers.process import WorkerDied
from .records import Cause, Explanation, Failure
from .stored import stored_task

_VALUES_SHOWN = 12


@dataclass(frozen=True, slots=True)
class FindingBundle:
    """All that goes into a finding's folder."""

    finding: Finding
    files: Mapping[str, str]

    def save(self, out: Path) -> Path:
        folder = folder_of(out, self.finding.id)
        write_finding(folder, self.finding, {**self.files, "report.md": markdown.report(self.finding)})
        return folder


@dataclass(frozen=True, slots=True)
class Discovery:
    """An explained failure: its cause, its finding with the files, and the tests and seconds that reducing it took."""

    cause: Cause
    bundle: FindingBundle
    tests: int = 0
    seconds: float = 0.0


def explained_bundle(judge: Judge, target: Target, explanation: Explanation, origin: str = "") -> FindingBundle:
    cause = explanation.cause
    base = _bundle(replace(explanation.task, source=explanation.source), target, explanation.verdict, origin)
    finding = replace(
        base.finding,
        id=cause.id,
        cause=cause.summary,
        culprit=cause.culprit,
        flaky=explanation.flaky,
        reduced=not explanation.flaky,
        statements=explanation.statements,
        first_difference=explanation.first_difference,
        meaning=explanation.meaning,
        rule=explanation.rule,
        standing=explanation.standing,
        evidence=list(explanation.evidence),
        versions=versions_of(judge, target),
        reproducer=list(explanation.files),
        recognition=cause.to_json(),
        ir_before=explanation.ir[0],
        ir_after=explanation.ir[1],
    )
    return FindingBundle(_redacted(finding, redactor_of(target)), {**base.files, **explanation.files})


def unreduced_bundle(failure: Failure, origin: str) -> FindingBundle:
    """Returns a finding of the failure as it is, for when there is no time left to reduce it."""
    task = failure.task
    if task.case is not None and not isinstance(task.source, str):
        task = replace(task, source=print_program(prune(task.case.program, task.case.entry)))
    return _bundle(task, failure.target, failure.verdict, origin)


def find_folders(reference: str, out: Path) -> list[Path]:
    """The cases that an id, the start of one, a case's folder or file, or a folder of such folders stands for."""
    path = Path(reference)
    if path.is_file():
        path = path.parent if path.name in (RECORD, "case.json", "kernel.py", "report.md") else path
    if reference and path.is_dir():
        found = (file.parent for file in path.rglob("case.json"))
        return sorted(folder for folder in found if not folder.name.startswith(".") or folder == path)
    kept = out / "findings"
    matches = sorted(item for item in kept.glob("[!.]*") if reference and item.name.startswith(reference))
    if len(matches) > 1:
        raise BadInput(f"{reference!r} could be any of {', '.join(item.name for item in matches)}")
    if not matches:
        raise BadInput(f"{reference!r} is neither a folder nor the id of a finding in {kept}")
    return matches


def one_folder(reference: str, out: Path) -> Path:
    folders = find_folders(reference, out)
    if len(folders) != 1:
        raise BadInput(f"{reference} holds {len(folders)} findings, and one is needed")
    return folders[0]


def read_folder(folder: Path, failing_only: bool = False) -> tuple[Finding | None, Task | FunctionTask]:
    """Returns a folder's finding (None for a corpus case) and task, as `stored_task` does if it is a finding's."""
    try:
        source, case = casefile.read_texts(folder)
        task = stored_task(source, case, failing_only)
        if (folder / RECORD).exists():
            return _as_stored(folder), task
        return None, Task.of_stored(casefile.loads(case, source)) if isinstance(task, Task) else task
    except (CaseError, KernelError) as error:
        raise BadInput(f"{folder}: {str(error).removeprefix(f'{folder}: ')}") from None
    except RecordError as error:
        raise BadInput(str(error)) from None


def recorded_targets(finding: Finding, names: Sequence[str], settings: TargetSettings) -> tuple[Target, ...]:
    """The finding's own target, or those named, with its options. Options that are set in `settings` come first."""
    given = {name: value for name, value in settings.to_json().items() if value}
    recorded = settings.updated_from_json(finding.settings | given)
    targets = tuple(
        make_targets([name], recorded if name == finding.target else replace(recorded, math=settings.math))[0]
        for name in dict.fromkeys(names or [finding.target])
    )
    if names:
        require_used(settings, targets)
    return targets


def _as_stored(folder: Path) -> Finding:
    """The folder's record, less any value of a variant's `env` that an earlier samebits left in it."""
    finding, files = read_finding(folder), {}
    for name in ("reproduce.sh", "reproduce.py", "dispatch.json"):
        with contextlib.suppress(OSError):
            files[name] = (folder / name).read_text("utf-8-sig", errors="replace")
    known = project_secrets(Path.cwd(), folder)
    return _redacted(finding, Redactor(frozenset(known | asking_by_name(files, known)[1])))


def _redacted(finding: Finding, redactor: Redactor) -> Finding:
    return Finding(**redactor.record(asdict(finding))) if redactor.secrets else finding


def _bundle(task: Task, target: Target, verdict: Verdict, origin: str) -> FindingBundle:
    source, case = str(task.source), task.case
    finding = Finding(
        id=hashlib.sha256(f"{target.name} {verdict.outcome} {source}".encode()).hexdigest()[:8],
        target=target.name,
        kind=verdict.outcome.value,
        cause=verdict.headline,
        targets=[target.name],
        reduced=False,
        statements=count_statements(case.program) if case else 0,
        origin=origin,
        source=source,
        given=_given(target, task),
        detail=verdict.detail,
        inputs=_input_rows(case.function, case.inputs[verdict.input_index or 0]) if case and case.inputs else [],
        differences=[
            {
                "Element": f"result {item.result}{list(item.index) or ''}",
                "Type": str(item.dtype),
                "Expected": decimal(item.dtype, item.expected),
                "Got": decimal(item.dtype, item.got),
                "Expected bits": hexadecimal(item.dtype, item.expected),
                "Got bits": hexadecimal(item.dtype, item.got),
            }
            for item in verdict.differences
        ],
        settings=target.settings(),
        versions=host_versions(),
    )
    stored = _stored_case(source, case, verdict, target.math, task.refusal)
    if verdict.rival and task.race:
        stored = replace(stored, notes={RACE_NOTE: {"rivals": [verdict.rival], "ratio": task.race.ratio}})
    return FindingBundle(
        _redacted(finding, redactor_of(target)), {"kernel.py": source, "case.json": casefile.dumps(stored)}
    )


def _given(target: Target, task: Task) -> str:
    """Returns the kernel in the idiom of a target that has one, or "" if it has none or cannot print this kernel."""
    if not isinstance(target, BaseTarget) or task.case is None or type(target).translate is BaseTarget.translate:
        return ""
    try:
        return target.kernel(task.case.program, task.case.entry).text
    except Exception:  # That is then the failure.
        return ""


def _stored_case(
    source: str, case: Case | None, verdict: Verdict, math: str, refusal: str | None
) -> casefile.StoredCase:
    if case is None:
        return casefile.StoredCase(source, "kernel", (), (), notes={"refusal": refusal})

    def of_failing_input(results: tuple[Result, ...]) -> tuple[tuple[Result, ...] | None, ...]:
        return tuple(results if results and index == verdict.input_index else None for index in range(len(case.inputs)))

    got = of_failing_input(verdict.got) if verdict.got else ()
    return casefile.StoredCase(source, case.entry, case.inputs, of_failing_input(verdict.expected), math, got)


def _input_rows(function: Function, given: Input) -> list[dict[str, str]]:
    operands = given.arguments + given.outputs
    names = [param.name for param in function.params] + ["(result)"]
    launch = {"Name": "(launch)", "Type": "", "Shape": "", "Layout": "", "Values": f"{function.name}{given.launch}"}
    rows = [launch] if given.launch else []
    for position, (name, operand) in enumerate(zip(names, operands, strict=False)):
        shared = [names[other] for other, item in enumerate(operands) if other != position and _overlap(item, operand)]
        layout = f"strides {operand.strides}" if operand.shape else "scalar"
        layout += ", unaligned" if operand.offset % operand.dtype.part.size else ""
        rows.append(
            {
                "Name": name,
                "Type": str(operand.dtype),
                "Shape": str(operand.shape),
                "Layout": layout + (f", overlaps {' and '.join(shared)}" if shared else ""),
                "Values": _values(operand, given) if position < len(given.arguments) else "(output)",
            }
        )
    return rows


def _overlap(one: Operand, other: Operand) -> bool:
    return one.buffer == other.buffer and max(one.span()[0], other.span()[0]) < min(one.span()[1], other.span()[1])


def _values(operand: Operand, given: Input) -> str:
    buffer, size = given.buffers[operand.buffer], operand.dtype.size
    shown = [describe(operand.dtype, buffer[start : start + size]) for start in operand.offsets()[:_VALUES_SHOWN]]
    return ", ".join(shown + ["…"] * (operand.size > _VALUES_SHOWN))


def versions_of(judge: Judge, target: Target) -> dict[str, str]:
    """Returns the versions of the host and of the target's tools, and the conditions that they ran in."""
    return host_versions() | _tool_versions(judge, target) | _conditions(target)


def _conditions(target: Target) -> dict[str, str]:
    """Returns a finding's flags, variable names and CPU, since a compiler may be wrong on some CPUs only."""
    cpu = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(errors="replace"), re.MULTILINE)
        cpu = model[1] if model else cpu
    flags = target.flags() if isinstance(target, BaseTarget) else ""
    variables = ", ".join(sorted(name for name, _ in redactor_of(target).secrets))
    return {name: text for name, text in {"flags": flags, "env": variables, "cpu": cpu}.items() if text}


def _tool_versions(judge: Judge, target: Target) -> dict[str, str]:
    try:
        return judge.call(target.versions, worker=target.worker)
    except WorkerDied:
        return {}
