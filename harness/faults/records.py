"""How a hunt went, and the file in which each is kept as soon as it ends."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import BadInput

FORMAT = 1
JOURNAL = "score.jsonl"


@dataclass(frozen=True, slots=True)
class Terms:
    """`seconds` is the CPU time that a hunt may be charged."""

    seed: int
    seconds: float
    reduce: bool = True


@dataclass(frozen=True, slots=True)
class Found:
    """A finding. `seconds` is the CPU time that it took to reduce and explain, and `source` the reduced kernel."""

    id: str
    kind: str
    cause: str
    culprit: str
    statements: int
    seconds: float
    source: str


@dataclass(frozen=True, slots=True)
class Hunt:
    """Up to the catch or the limit, it was charged `seconds` for so many `kernels`.

    Of those, the fault could touch `exposed`, and `spoilt` were left out because they fail without it. `findings` came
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
    findings: tuple[Found, ...] = ()

    @property
    def is_blamed_rightly(self) -> bool:
        """By its first finding. A pass that runs twice is one pass."""
        return bool(self.findings) and self.findings[0].culprit.replace("pass late-", "pass ") == self.stage


def append(out: Path, terms: Terms, hunt: Hunt) -> None:
    line = json.dumps({"format": FORMAT, "terms": asdict(terms), "hunt": asdict(hunt)})
    # The line break comes first, so that a line cut short by a kill cannot swallow the next.
    with (out / JOURNAL).open("a", encoding="utf-8") as journal:
        journal.write(f"\n{line}")


def recall(out: Path) -> dict[tuple[str, Terms], Hunt]:
    """The latest hunt of each fault on each terms. A line that was cut short is passed over."""
    path, hunts = out / JOURNAL, {}
    for line in path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else ():
        try:
            record = json.loads(line)
        except json.JSONDecodeError:
            continue
        try:
            if record["format"] != FORMAT:
                raise BadInput(f"{path} has format {record['format']}, and this version reads {FORMAT}")
            hunt = Hunt(**record["hunt"] | {"findings": tuple(Found(**each) for each in record["hunt"]["findings"])})
            hunts[hunt.name, Terms(**record["terms"])] = hunt
        except (KeyError, TypeError):
            raise BadInput(f"{path} is not a record of `samebits score`") from None
    return hunts
