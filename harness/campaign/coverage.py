"""Which operations really ran, on which types and targets, set against all that the language has."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...oracles.dtypes import DTYPES, FLOATS, REALS, SHORT_NAMES, DType
from ...oracles.mathnames import EXACT, INEXACT
from ...oracles.promotion import binary_type, casts, compare_allowed, unary_type
from ...oracles.tree import BINARY_OPERATORS, COMPARISONS
from ...reports.store.runs import Cells
from ...reports.system import replacing
from ..errors import Unavailable
from ..targets import Target
from .tally import Tally

FORMAT = 1
_HOLE = "."
_UNARY = {"neg": "-", "pos": "+", "invert": "~"}

Cell = tuple[str, str]


def operation_types() -> dict[str, list[DType]]:
    """The types at which each operation is done, once its operands are promoted. A cast is listed by its source."""
    rows = {op: [t for t in DTYPES if binary_type(op, t, t) is t] for op in BINARY_OPERATORS}
    rows |= {name: [t for t in DTYPES if unary_type(op, t) is t] for name, op in _UNARY.items()}
    rows |= {op: [t for t in DTYPES if compare_allowed(op, t, t)] for op in COMPARISONS}
    rows |= {"abs": [t for t in DTYPES if not t.is_bool], "min": list(REALS), "max": list(REALS)}
    rows |= {name: list(DTYPES) for name in ("and", "or", "conditional", "load", "store", "slice")}
    rows |= {name: list(FLOATS) for name in ("round", *EXACT, *INEXACT)}
    return rows | {f"cast {a}": [b for b in DTYPES if a is not b and casts(a, b)] for a in DTYPES}


def cells_of(tally: Tally, target: Target) -> dict[Cell, int]:
    """How many judged kernels ran each operation at each type that the target has."""
    ran: Counter[Cell] = Counter()
    for (operation, types), kernels in tally.targets[target.name].coverage.items():
        for name in types.split(","):
            ran[operation, name] += kernels
    return {
        (operation, str(dtype)): ran[operation, str(dtype)]
        for operation, dtypes in operation_types().items()
        for dtype in dtypes
        if target.lacks.isdisjoint((str(dtype), operation.removeprefix("cast ")))
    }


def coverage_table(rows: Cells) -> str:
    cells = {name: {(operation, dtype): count for operation, dtype, count in own} for name, own in rows.items()}
    width = max(len(cells), 4)

    def marks(cell: Cell) -> str:
        return "".join(" " if cell not in own else name[0] if own[cell] else _HOLE for name, own in cells.items())

    def line(label: str, entries: list[str]) -> str:
        return " ".join([label.ljust(16), *(entry.ljust(width) for entry in entries)]).rstrip()

    letters = ", ".join(f"{name[0]}: ran on {name}" for name in cells)
    lines = [f"{letters}. '{_HOLE}': a hole. Blank: not in the language, or not on that target.", ""]
    lines.append(line("", [SHORT_NAMES.get(dtype, "bool") for dtype in DTYPES]))
    lines += [line(operation, [marks((operation, str(dtype))) for dtype in DTYPES]) for operation in operation_types()]
    return "\n".join(lines) + "\n"


def coverage_rows(tally: Tally, targets: Sequence[Target]) -> Cells:
    return {target.name: [[*cell, count] for cell, count in cells_of(tally, target).items()] for target in targets}


def write_coverage(rows: Cells, out: Path) -> dict[str, dict[str, int]]:
    """Writes the table and its counts, and returns each target's totals. The caller keeps other writers out."""
    record = {"format": FORMAT, "columns": ["operation", "type", "kernels"], "targets": rows}
    for name, text in (("coverage.txt", coverage_table(rows)), ("coverage.json", json.dumps(record))):
        write_whole(out / name, text)
    return {name: {"run": sum(bool(count) for *_, count in own), "of": len(own)} for name, own in rows.items()}


def write_whole(path: Path, text: str) -> None:
    """Replaces the file atomically, or raises Unavailable."""
    try:
        with replacing(path) as new:
            new.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from None
