"""The entries of a known-faults file, and reading them."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ....generators import Steering
from ....generators.features.vocabulary import misspelling
from ....oracles.errors import CaseError, KernelError
from ....reports.decoding import RecordError, decode
from ....reports.findings import Language
from ....reports.redaction import Redactor
from ...errors import BadInput
from ...judge.ordinary.verdicts import FunctionTask
from ...judge.tasks import Task
from ...languages import language_of_case
from ...setup.project import find_project
from ...setup.tomlfiles import Table, parse, read_text, refuse_near_miss
from ...targets import TargetSettings
from ..interpreting.shapes import signs
from ..probing.signs import with_symptoms
from ..records import UNDETERMINED, Cause
from ..stored import stored_task

FORMAT = 1
# In the order in which they are written.
KEYS = (
    *("id", "targets", "reason", "link", "cause", "kind", "seen", "versions", "flaky"),
    *("checks", "symptoms", "avoid", "settings", "kernel", "case", "recognition"),
)


@dataclass(frozen=True)
class KnownFault:
    """One entry. `targets` and `checks` are patterns. `kernel` and `case` are the reproducer, as in a finding's folder.

    `recognition` is the cause as JSON, less what steers round it: users may edit that, as `avoid`. `symptoms` has
    the ways in which a check failed when it was listed.
    """

    id: str
    reason: str
    targets: tuple[str, ...] = ("*",)
    link: str = ""
    cause: str = ""
    kind: str = ""
    seen: str = ""
    versions: str = ""
    flaky: bool = False
    checks: tuple[str, ...] = ()
    avoid: Steering = frozenset()
    settings: Mapping[str, Any] = field(default_factory=dict)
    kernel: str = ""
    case: str = ""
    recognition: str = ""
    symptoms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def concerns(self, target: str) -> bool:
        return any(target == pattern or fnmatchcase(target, pattern) for pattern in self.targets)

    def covers(self, check: str) -> bool:
        """Whether a pattern in `checks` matches the check's name or its leading parts, as in `conform --only`."""
        return any(check == item or fnmatchcase(check, item) or fnmatchcase(check, f"{item}/*") for item in self.checks)

    def expects(self, check: str, symptoms: Collection[str]) -> bool:
        """Whether it lists a check that fails in these ways. One that was listed by hand may fail in any way."""
        return self.covers(check) and set(symptoms) <= set(self.symptoms.get(check, symptoms))

    @property
    def named_targets(self) -> list[str]:
        return [name for name in self.targets if not set(name) & set("*?[")]

    @property
    def language(self) -> Language:
        return language_of_case(self.case)

    @property
    def is_only_about_checks(self) -> bool:
        return bool(self.checks) and not (self.kernel or self.avoid or self.recognition)

    def task(self) -> Task | FunctionTask | None:
        """Returns the reproducer, if any, as a task. Like a finding, it is judged by today's oracle."""
        return stored_task(self.kernel, self.case) if self.kernel else None

    def as_cause(self) -> Cause:
        if not self.recognition:
            return Cause(
                self.id, self.cause or self.reason, UNDETERMINED, self.avoid, listed=True, language=self.language
            )
        record = {"id": self.id, "summary": self.cause, "avoid": []} | json.loads(self.recognition)
        cause = replace(Cause.from_json(record), avoid=self.avoid, listed=True)
        task = self.task()
        if isinstance(task, FunctionTask):
            return cause
        if cause.black_box:
            return with_symptoms(cause, task and task.case, self.kind, self.seen)
        if not cause.signs and task and task.case:
            return replace(cause, signs=signs(task.case))
        return cause


@dataclass(frozen=True)
class KnownFaults:
    """A known-faults file's entries. `path` is where it is or would be made, or None if none is to be used."""

    path: Path | None = None
    faults: tuple[KnownFault, ...] = ()

    def on(self, target: str) -> list[KnownFault]:
        return [fault for fault in self.faults if fault.concerns(target)]


def load_known(path: Path | None = None, folder: Path | None = None, may_be_new: bool = False) -> KnownFaults:
    """Reads the file at `path`, or else that of `folder`'s project. A named one must exist, unless `may_be_new`."""
    is_named = path is not None
    if path is None:
        project = find_project(folder or Path.cwd())
        path, is_named = project.known, project.names_known
    if path.exists():
        redactor = Redactor.of_project(path.parent)
        return KnownFaults(path, tuple(_redacted(fault, redactor) for fault in faults_in(read_text(path), path)))
    for place in () if is_named else (path.parent, folder or Path.cwd()):
        refuse_near_miss(place / path.name, "knownfaults?to?ml")
    if is_named and not may_be_new:
        raise BadInput(f"the known-faults file {path} does not exist. `samebits known add` makes one")
    return KnownFaults(path)


def _redacted(fault: KnownFault, redactor: Redactor) -> KnownFault:
    """Returns the entry with `[NAME]` for each value of a variant's `env`, which an old entry may quote."""
    if not redactor.secrets:
        return fault
    recognition = fault.recognition and json.dumps(redactor.record(json.loads(fault.recognition)))
    texts = {name: redactor.text(getattr(fault, name)) for name in ("cause", "versions")}
    return replace(fault, recognition=recognition, **texts)


def faults_in(text: str, path: Path) -> tuple[KnownFault, ...]:
    document = parse(text, path)
    version = document.get("format", None if document else FORMAT)
    if version is None:
        raise BadInput(f"{path} must start with `format = {FORMAT}`")
    if type(version) is not int or version != FORMAT:
        raise BadInput(f"{path} has format {version!r}, and this version of samebits reads format {FORMAT}")
    entries = Table(document, ("format", "fault"), str(path)).values.get("fault", [])
    if not isinstance(entries, list):
        raise BadInput(f"{path}: each fault must be headed [[fault]], with two brackets")
    faults: dict[str, KnownFault] = {}
    for number, entry in enumerate(entries, 1):
        name = entry.get("id") if isinstance(entry, dict) else None
        fault = _fault(Table(entry, KEYS, f"{path}: fault {name if isinstance(name, str) and name else number}"))
        if faults.setdefault(fault.id, fault) is not fault:
            raise BadInput(f"{path} lists the fault {fault.id} twice")
    return tuple(faults.values())


def _fault(table: Table) -> KnownFault:
    avoid = table.values.get("avoid", [])
    if not isinstance(avoid, list) or not all(isinstance(group, list) for group in avoid):
        raise BadInput(f"{table.where}: 'avoid' must be a list of lists of features, such as [[\"op:min:*\"]]")
    required = {key: table.text(key, required=True) for key in ("id", "reason")}
    patterns = {"targets": table.texts("targets") or ("*",), "checks": table.texts("checks")}
    try:
        fault = decode({**table.values, **required, **patterns}, KnownFault, table.where)
    except RecordError as error:
        raise BadInput(str(error)) from None
    for complaint in filter(None, (misspelling(feature) for group in avoid for feature in group)):
        raise BadInput(f"{table.where}: in 'avoid', {complaint}")
    if bool(fault.kernel) != bool(fault.case):
        raise BadInput(f"{table.where} needs both 'kernel' and 'case', or neither")
    try:
        fault.task()
        TargetSettings().updated_from_json(fault.settings)
    except (CaseError, KernelError, BadInput) as error:
        raise BadInput(f"{table.where} has a reproducer that cannot be read: {error}") from None
    try:
        fault.as_cause()
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"{table.where} has a 'recognition' that cannot be read ({error}): add it again") from None
    return fault


def reason_of(fault: KnownFault) -> str:
    return f"{fault.reason} {fault.link}".strip()
