"""The record of a benchmark run. It holds measurements only: every ratio and interval is derived from them."""

from __future__ import annotations

import json
import types
import typing
from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, field, fields, is_dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from .findings import RecordError

FORMAT = 1
BASELINE, CONTROL = "baseline", "baseline-again"
# An arm is one of our backends, another's compiler or interpreter, or the baseline or its copy.
ROLES = OURS, OTHER, FIXED = "ours", "other", "fixed"
STATUSES = TIMED, DIFFERS, FAILED, UNSUPPORTED = "timed", "differs", "failed", "unsupported"
_TIMES = list[float]
_LARGEST_FILE = 64 << 20


@dataclass(frozen=True)
class ArmRecord:
    """Arms of two runs are alike if their `name` and `identity` are. `absent` says why it could not run at all."""

    name: str
    role: str
    identity: str = ""
    absent: str = ""
    startup_seconds: float | None = None


@dataclass(frozen=True)
class KernelRecord:
    """One function on one set of data. `digest` covers its source and its data. `skipped` says why no arm ran it."""

    name: str
    kind: str = ""
    digest: str = ""
    data: str = ""
    skipped: str = ""


@dataclass(frozen=True)
class Measurement:
    """`seconds` is the time of one call in each round, and is empty unless the outputs agreed in every round."""

    kernel: str
    arm: str
    status: str
    seconds: list[float] = field(default_factory=list)
    compile_seconds: float | None = None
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
    seconds: float = 0.0

    @property
    def time(self) -> float:
        return datetime.fromisoformat(self.started).timestamp()

    def measurement(self, kernel: str, arm: str) -> Measurement | None:
        return self._index.get((kernel, arm))

    def times(self, kernel: str, arm: str) -> list[float]:
        found = self.measurement(kernel, arm)
        return found.seconds if found and found.status == TIMED else []

    def findings(self) -> list[Measurement]:
        """Where an arm computed something else, or crashed."""
        return [each for each in self.measurements if each.status in (DIFFERS, FAILED)]

    def our_findings(self) -> list[Measurement]:
        """Those of our backends, and of the baseline, which disagrees if our front end is wrong."""
        ours = {arm.name for arm in self.arms if arm.role != OTHER}
        return [each for each in self.findings() if each.arm in ours]

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, record: object, where: str = "the benchmark run") -> BenchRun:
        if not isinstance(record, Mapping) or record.get("format") != FORMAT:
            raise RecordError(
                f"{where} is not a benchmark run of format {FORMAT}; a newer samebits may have written it"
            )
        run: BenchRun = _decoded(cls, record, where, "record")
        try:
            datetime.fromisoformat(run.started)
        except ValueError:
            raise RecordError(f"{where} lacks a valid 'started'") from None
        timed = [each.seconds for each in run.measurements if each.status == TIMED]
        if len({len(seconds) for seconds in timed}) > 1 or not all(seconds and min(seconds) > 0 for seconds in timed):
            raise RecordError(f"{where} lacks a positive time for each round")
        return run

    @cached_property
    def _index(self) -> dict[tuple[str, str], Measurement]:
        return {(each.kernel, each.arm): each for each in self.measurements}


def read_run(path: Path) -> BenchRun:
    """Reads a record, or the output of `samebits bench --json`, which holds one."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE >> 20} MiB")
        record = json.loads(content)
    except (OSError, ValueError, RecursionError) as error:
        raise RecordError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    return BenchRun.from_json(record.get("run", record) if isinstance(record, dict) else record, str(path))


def _decoded(kind: Any, value: Any, where: str, name: str) -> Any:
    """`value` as the annotation `kind` describes it."""
    if kind is Any or (kind in (str, bool) and type(value) is kind):
        return value
    if kind is float and type(value) in (int, float) and abs(value) < 1e300:
        return float(value)
    if kind == _TIMES and type(value) is list and all(type(each) is float and abs(each) < 1e300 for each in value):
        return value  # most of a record
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _decoded(parts[0], value, where, name)
    if origin is list and isinstance(value, list):
        return [_decoded(parts[0], item, where, name) for item in value]
    if origin is dict and isinstance(value, Mapping):
        return {key: _decoded(parts[1], item, where, name) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, Mapping):
        wanted = [(key, hint) for key, hint, required in _fields_of(kind) if required or key in value]
        return kind(**{key: _decoded(hint, value.get(key), where, key) for key, hint in wanted})
    raise RecordError(f"{where} lacks a valid {name!r}")


@cache
def _fields_of(kind: type) -> list[tuple[str, Any, bool]]:
    hints = typing.get_type_hints(kind)
    return [(each.name, hints[each.name], each.default is each.default_factory is MISSING) for each in fields(kind)]
