"""The record of a finding, and its folder."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from .decoding import RecordError, decode, read_json

FORMAT = 1
RECORD = "finding.json"
_SIGNED_ZERO = re.compile(r"[-+]0\.0(?![\de])")


class Language(StrEnum):
    POST = "post"
    NUMPY = "numpy"  # ordinary Python, which is executed


@dataclass(frozen=True, slots=True)
class Finding:
    """One root cause. `hits` counts the kernels that ran into it, and `targets` lists all that it was seen on.

    `inputs` and `differences` are tables of text. `recognition` is what the harness needs to know the cause again.
    `given` is the text that the compiler was given, unless that is `source` itself. If a pass is blamed,
    `ir_before` and `ir_after` are the functions that it changed.
    `rule` is the rule of the language that is broken, and `standing` says who pins it, or that it is open.

    For ordinary Python, `ulps` is the size of a difference in rounding, `documented` the address at which the
    compiler's makers own to the departure, and `line` the user's "FILE:LINE" at which the two sides first part. It is
    `private` unless none of its texts and files can hold a value from the user's arguments.
    """

    id: str
    target: str
    kind: str
    cause: str
    hits: int = 1
    targets: list[str] = field(default_factory=list)
    culprit: str = "undetermined"
    flaky: bool = False
    reduced: bool = True
    statements: int = 0
    origin: str = ""
    source: str = ""
    detail: str = ""
    inputs: list[dict[str, str]] = field(default_factory=list)
    differences: list[dict[str, str]] = field(default_factory=list)
    first_difference: str = ""
    meaning: str = ""
    rule: str = ""
    standing: str = ""
    evidence: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, Any] = field(default_factory=dict)  # as a user's target gave them
    reproducer: list[str] = field(default_factory=list)
    recognition: dict[str, Any] = field(default_factory=dict)
    language: Language = Language.POST
    ulps: int | None = None
    documented: str | None = None
    line: str | None = None
    private: bool = False
    given: str = ""
    ir_before: str = ""
    ir_after: str = ""

    def is_milder_than(self, other: Finding) -> bool:
        """Whether this shows only a wrong sign of zero, and the other something worse."""
        return self._shows_only_zero_signs and not other._shows_only_zero_signs

    @property
    def _shows_only_zero_signs(self) -> bool:
        unsigned = [[_SIGNED_ZERO.sub("0.0", row[side]) for side in ("Expected", "Got")] for row in self.differences]
        return self.kind == "wrong-value" and bool(unsigned) and all(right == got for right, got in unsigned)


def folder_of(out: Path, finding_id: str) -> Path:
    return out / "findings" / finding_id


def read_finding(folder: Path) -> Finding:
    return decode(read_json(folder / RECORD), Finding, folder / RECORD, FORMAT)


def write_finding(folder: Path, finding: Finding, files: Mapping[str, str]) -> None:
    """Puts the record and `files` in place together. An older finding's files go, and a user's own are kept."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    new, old = (folder.with_name(f".{folder.name}.{os.getpid()}.{age}") for age in ("new", "old"))
    try:
        if folder.is_dir():
            shutil.copytree(folder, new, symlinks=True, ignore=lambda *_: _reproducer_of(folder))
        new.mkdir(exist_ok=True)
        record = json.dumps({"format": FORMAT, **asdict(finding)}, indent=2) + "\n"
        for name, text in {**files, RECORD: record}.items():
            (new / name).write_text(text, encoding="utf-8")
            if text.startswith("#!"):
                (new / name).chmod(0o755)
        if folder.is_dir():
            folder.rename(old)
        new.rename(folder)
    finally:
        shutil.rmtree(new, ignore_errors=True)
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(old, ignore_errors=True)


def _reproducer_of(folder: Path) -> list[str]:
    try:
        return read_finding(folder).reproducer
    except RecordError:
        return []
