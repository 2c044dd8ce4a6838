"""A failure, its root cause, and all that is known about it once it has been looked into."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from ...generators import Steering
from ...generators.reduction import count_text_statements
from ...oracles.cpython import Meaning
from ...oracles.ordinary.calls import Call
from ...oracles.printer import print_program
from ...oracles.tree import count_statements
from ...reports.decoding import decode
from ...reports.findings import Language
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.tasks import Task
from ..judge.verdicts import Verdict
from ..targets import Target
from ..targets.base import dialect_of
from ..targets.outcomes import Outcome

FORMAT = 1
UNDETERMINED = "undetermined"
_BLACK_BOX = "target "
_AT_RUN_TIME = (Outcome.WRONG_VALUE, Outcome.STRAY_WRITE, Outcome.CRASH, Outcome.HANG)


@dataclass(frozen=True, slots=True)
class Failure:
    task: Task
    target: Target
    verdict: Verdict

    @property
    def at_run_time(self) -> bool:
        return self.verdict.outcome in _AT_RUN_TIME and self.verdict.input_index is not None

    @property
    def ends_the_run(self) -> bool:
        """Whether it is a crash or a hang, after which nothing is known of the other inputs."""
        return self.at_run_time and self.verdict.outcome in (Outcome.CRASH, Outcome.HANG)

    @property
    def needs_a_call(self) -> bool:
        """Whether a reproducer must do more than compile. A call with no results can still crash, hang or compile."""
        return self.verdict.input_index is not None or bool(self.verdict.expected)

    @property
    def source(self) -> str:
        """The kernel as one file's text."""
        if isinstance(self.task.source, str) or self.task.case is None:
            return str(self.task.source)
        return print_program(self.task.case.program)

    @property
    def export(self) -> str:
        """The function of `source` to call."""
        task = self.task
        return (task.export if isinstance(task.source, str) else None) or (task.case.entry if task.case else "")

    @property
    def is_in_a_users_file(self) -> bool:
        return isinstance(self.task.source, Path)

    @property
    def size(self) -> int:
        """A measure by which the smallest failure is the quickest to reduce."""
        return len(str(self.task.source))

    def on_one_input(self) -> Failure:
        """The same failure with only the input that showed it, or the first if none was needed."""
        task, index = self.task, self.verdict.input_index
        if task.case is None:
            return self
        verdict = replace(self.verdict, input_index=None if index is None else 0, others=())
        return Failure(task.on_inputs([index or 0] if task.case.inputs else []), self.target, verdict)

    def by_input(self) -> list[Failure]:
        """One failure for each input that was seen to fail."""
        verdicts = (self.verdict, *self.verdict.others)
        return [replace(self, verdict=verdict).on_one_input() for verdict in verdicts if verdict.outcome.failed]


@dataclass(frozen=True, slots=True)
class FunctionFailure:
    """A failure of ordinary Python. The `input_index` of its verdict, and of the `others`, is into the task's calls."""

    task: FunctionTask
    target: Target
    verdict: Verdict

    @property
    def call(self) -> Call:
        return self.task.calls[self.verdict.input_index or 0]

    @property
    def is_in_a_users_file(self) -> bool:
        """Whether the user asks about this very function, and so about all its faults."""
        return self.task.private or self.task.subject.source.path is not None

    @property
    def size(self) -> int:
        return self.call.size if self.task.calls else 0

    def by_input(self) -> list[FunctionFailure]:
        """One failure for each input that was seen to fail."""
        return [replace(self, verdict=replace(each, others=())) for each in (self.verdict, *self.verdict.others)]


AnyFailure = Failure | FunctionFailure
F = TypeVar("F", bound=AnyFailure, covariant=True)


def failure_of(task: Task | FunctionTask, target: Target, verdict: Verdict) -> AnyFailure:
    return Failure(task, target, verdict) if isinstance(task, Task) else FunctionFailure(task, target, verdict)


@dataclass(frozen=True, slots=True)
class Cause:
    """One root cause. `stage` is where the answer goes wrong, and `key` tells that stage's faults apart.

    `basis` is the kind of evidence that `key` comes from, and so says how a repeat is recognised. `broken` are the
    basic checks that the backend fails. `signs` are features, of which a repeat has one set. `only_zero_sign` is set
    if its reproducer shows no more than a wrong sign of zero.

    A cause is `listed` if it comes from the known-faults file. It can then turn a failure into a pass, and so takes
    stricter evidence. `failed_basics` are the basic checks, with their types, that failed when it was listed, and
    `new_basics` those that have begun to fail since.
    """

    id: str
    summary: str
    culprit: str
    avoid: Steering = frozenset()
    stage: str = ""
    basis: str = ""
    key: str = ""
    broken: tuple[str, ...] = ()
    signs: Steering = frozenset()
    only_zero_sign: bool = False
    listed: bool = False
    failed_basics: tuple[str, ...] | None = None
    new_basics: tuple[str, ...] = ()
    language: Language = Language.POST

    @property
    def black_box(self) -> str:
        """The name of the black box whose fault it is, or "" for a fault of postc or its tools."""
        return self.stage.removeprefix(_BLACK_BOX) if self.stage.startswith(_BLACK_BOX) else ""

    def steers(self, target: Target) -> bool:
        """Whether this cause applies to `target`. A black box has its own; our backends share a compiler's."""
        return self.black_box == (target.name if dialect_of(target) else "")

    def to_json(self) -> dict[str, Any]:
        sets = {name: sorted(map(sorted, getattr(self, name))) for name in ("avoid", "signs")}
        record = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        return {"format": FORMAT, **record, **sets}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> Cause:
        # These have defaults in memory, but a stored cause that lacks one is damaged.
        required = dict.fromkeys(("avoid", "stage", "basis", "key", "broken"))
        return decode({**required, **data}, Cause, "a cause", FORMAT)


def steering_round(causes: Iterable[Cause], target: Target) -> Steering:
    """Returns what a kernel for `target` must avoid, to meet none of the causes."""
    return frozenset().union(*(cause.avoid for cause in causes if cause.steers(target)))


def black_box_stage(target: Target) -> str:
    return _BLACK_BOX + target.name


def cause_id(*parts: str) -> str:
    """Hashes `parts` into an id. They must hold nothing that varies between seeds, runs or machines."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:8]


class Trace(NamedTuple, Generic[F]):
    """The known causes that a failure met, and a failure that none of them accounts for, if there is one."""

    causes: list[Cause]
    rest: F | None = None


class Attribution(NamedTuple):
    """What the blame step found. The cause's summary lacks its `subject`, which by default is the culprit.

    `meaning` is a wrong meaning that gives the target's bits. `standing` says who pins the `rule` that is broken.
    """

    cause: Cause
    evidence: tuple[str, ...]
    meaning: Meaning | None = None
    subject: str = ""
    ir: tuple[str, str] = ("", "")  # before and after a pass that is blamed
    first_difference: str = ""
    rule: str = ""
    standing: str = ""


@dataclass(frozen=True, slots=True)
class Explanation:
    """An explained failure. `task` and `verdict` are the reduced ones. `files` are the reproducer's, by name.

    It is `minimal` unless the reduction was cut short.
    """

    cause: Cause
    task: Task
    source: str
    verdict: Verdict
    evidence: tuple[str, ...]
    files: Mapping[str, str]
    flaky: bool = False
    first_difference: str = ""
    meaning: str = ""
    rule: str = ""
    standing: str = ""
    tests: int = 0
    seconds: float = 0.0
    minimal: bool = True
    ir: tuple[str, str] = ("", "")

    @property
    def statements(self) -> int:
        return count_statements(self.task.case.program) if self.task.case else count_text_statements(self.source)
