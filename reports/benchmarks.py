"""The record of a benchmark run. It holds measurements only: every ratio and interval is derived from them."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from .decoding import RecordError, decode, read_json

FORMAT = 1
BASELINE, CONTROL = "baseline", "baseline-again"
# An arm is one of our backends, another's compiler or interpreter, or the baseline or its copy.
ROLES = OURS, OTHER, FIXED = "ours", "other", "fixed"
STATUSES = TIMED, DIFFERS, FAILED, UNSUPPORTED = "timed", "differs", "failed", "unsupported"
# The bounds keep out NaN and the infinities.
Seconds = Annotated[float, Meta(gt=-1e300, lt=1e300)]


@dataclass(frozen=True)
class ArmRecord:
    """One timed implementation, alike in two runs if `name` and `identity` are. `absent` says why it could not run."""

    name: str
    role: str
    identity: str = ""
    absent: str = ""
    startup_seconds: Seconds | None = None


@dataclass(frozen=True)
class KernelRecord:
    """One function on one set of data. `digest` covers its source and its data. `skipped` says why no arm ran it.

    `launch` is the `[groups, size]` of a workgroup kernel, and empty for any other.
    """

    name: str
    kind: str = ""
    digest: str = ""
    data: str = ""
    skipped: str = ""
    launch: str = ""


@dataclass(frozen=True)
class Measurement:
    """One arm on one kernel. `seconds` has a call's time in each round, and is empty unless all outputs agreed."""

    kernel: str
    arm: str
    status: str
    seconds: list[Seconds] = field(default_factory=list)
    compile_seconds: Seconds | None = None
    checksum: str = ""
    detail: str = ""


@dataclass(frozen=True)
class BenchRun:
    id: str
    started: str  # ISO 8601, in UTC
    machine: dict[str, str]
    arms: list[ArmRecord]
    kernels: list[KernelRecord]
    measurements: list[Measurement]
    commit: str = ""  # empty outside a checkout
    dirty: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: Seconds = 0.0
    rivals: dict[str, list[str]] = field(default_factory=dict)  # by arm, those to measure it against
    interpreters: list[str] = field(default_factory=list)  # the arms that have no compile time to show

    @property
    def time(self) -> float:
        return datetime.fromisoformat(self.started).timestamp()

    def measurement(self, kernel: str, arm: str) -> Measurement | None:
        return self._index.get((kernel, arm))

    def times(self, kernel: str, arm: str) -> list[float]:
        found = self.measurement(kernel, arm)
        return found.seconds if found and found.status == TIMED else []

    def parts(self) -> dict[str, BenchRun]:
        """The run as if it had only its ufuncs, and as if it had only its workgroup kernels."""
        return {
            "ufuncs": replace(self, kernels=[each for each in self.kernels if not each.launch]),
            "workgroups": replace(self, kernels=[each for each in self.kernels if each.launch]),
        }

    def findings(self) -> list[Measurement]:
        """The measurements in which an arm computed something else, or crashed."""
        return [each for each in self.measurements if each.status in (DIFFERS, FAILED)]

    def our_findings(self) -> list[Measurement]:
        """The findings of our backends, and of the baseline, which disagrees if our front end is wrong."""
        ours = {arm.name for arm in self.arms if arm.role != OTHER}
        return [each for each in self.findings() if each.arm in ours]

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, record: Any, where: str = "the benchmark run") -> BenchRun:
        run = decode(record, cls, where, FORMAT)
        try:
            datetime.fromisoformat(run.started)
        except ValueError:
            raise RecordError(f"{where} lacks a valid 'started'") from None
        timed = [each.seconds for each in run.measurements if each.status == TIMED]
        if len({len(seconds) for seconds in timed}) > 1 or not all(seconds and min(seconds) > 0 for seconds in timed):
            raise RecordError(f"{where} lacks a positive time for each round")
        return run if "rivals" in record else _migrated(run)

    @cached_property
    def _index(self) -> dict[tuple[str, str], Measurement]:
        return {(each.kernel, each.arm): each for each in self.measurements}


def _migrated(run: BenchRun) -> BenchRun:
    """Adds to a run that 0.1.0 stored what that version knew by the arms' names. A new backend needs nothing here."""
    known, rivals = {"c": ["cpython", "numba"], "qbe": ["cpython"], "vulkan": ["numba-vulkan"]}, {}
    for name in (arm.name for arm in run.arms if arm.role == OURS):
        whole, _, passes = name.partition("/")
        rivals[name] = [whole] if passes else known.get(whole.partition(":")[0], [])
    return replace(run, rivals=rivals, interpreters=["cpython"])


def read_run(path: Path) -> BenchRun:
    """Reads a record, or the output of `samebits bench --json`, which holds one."""
    record = read_json(path)
    return BenchRun.from_json(record.get("run", record) if isinstance(record, dict) else record, str(path))
