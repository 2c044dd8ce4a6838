"""The result of testing a mutant, and the file in which each is saved as soon as it is known."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ...reports.decoding import RecordError, decode
from ..errors import BadInput
from .edits import OR

FORMAT = 1
JOURNAL = "score.jsonl"


@dataclass(frozen=True, slots=True)
class Conditions:
    """How a mutant is tested. `seconds` is the CPU time that it may be charged."""

    seed: int
    seconds: float
    reduce: bool = True
    focus: str = ""  # as for `samebits fuzz`


@dataclass(frozen=True, slots=True)
class FindingSummary:
    """A finding. `seconds` is the CPU time that it took to reduce and explain, and `source` the reduced kernel."""

    id: str
    kind: str
    cause: str
    culprit: str
    statements: int
    seconds: float
    source: str


@dataclass(frozen=True, slots=True)
class MutantResult:
    """One mutant's result. Until it was caught or its time ran out, it was charged `seconds` for `kernels` kernels.

    Of those, the mutant could touch `exposed`, and `spoilt` were left out because they fail without it. `findings` came
    of looking into `examined` failing kernels.
    """

    name: str
    description: str
    target: str
    stage: str
    caught: bool = False
    seconds: float = 0.0
    kernels: int = 0
    exposed: int = 0
    spoilt: int = 0
    examined: int = 0
    findings: tuple[FindingSummary, ...] = ()

    @property
    def is_blamed_rightly(self) -> bool:
        """Whether its first finding names the mutated stage. A pass that runs twice is one pass."""
        culprit = self.findings[0].culprit.replace("pass late-", "pass ") if self.findings else None
        return culprit in self.stage.split(OR)


@dataclass(frozen=True, slots=True)
class _Line:
    """A line of the file, under its stored keys."""

    terms: Conditions
    hunt: MutantResult


def append(out: Path, conditions: Conditions, result: MutantResult) -> None:
    line = json.dumps({"format": FORMAT, **asdict(_Line(conditions, result))})
    # The line break comes first, so that a line cut short by a kill cannot swallow the next.
    with (out / JOURNAL).open("a", encoding="utf-8") as journal:
        journal.write(f"\n{line}")


def read_results(out: Path) -> dict[tuple[str, Conditions], MutantResult]:
    """Reads the latest saved result for each mutant and conditions. A line that was cut short is skipped."""
    path, results = out / JOURNAL, {}
    for line in path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else ():
        try:
            record = decode(json.loads(line), _Line, path, FORMAT)
        except json.JSONDecodeError:
            continue
        except RecordError as error:
            raise BadInput(str(error)) from None
        results[record.hunt.name, record.terms] = record.hunt
    return results
