"""Measures of how much a kernel does, and of how much of that its outputs would give away."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...oracles import tree as t
from ...oracles.case import Case, OracleVerdict
from ...oracles.checker import check
from ...oracles.compare import compare
from ...oracles.dtypes import DType
from ..choices import Choices

_OPERATIONS = (
    t.Binary,
    t.Unary,
    t.Compare,
    t.Builtin,
    t.MathCall,
    t.Index,
    t.Slice,
    t.Call,
    t.AugAssign,
    t.Conditional,
)


def count_operations(program: t.Program) -> int:
    """The number of operations in the program, less casts: most of those are only the spelling of a constant."""
    return sum(isinstance(node, _OPERATIONS) for node in t.walk(program))


def written_outputs(verdicts: Iterable[OracleVerdict]) -> list[np.ndarray]:
    return [
        result.array() if result.written is None else result.array().ravel()[np.frombuffer(result.written, bool)]
        for verdict in verdicts
        for result in verdict.results
    ]


def degenerate_share(outputs: Iterable[np.ndarray]) -> tuple[int, int]:
    """How many elements are NaN, infinite or zero, and how many there are. Bool arrays are left out.

    Such an output says little, because many wrong computations give it too.
    """
    degenerate = total = 0
    for output in outputs:
        if output.dtype.kind != "b":
            with np.errstate(invalid="ignore"):
                degenerate += output.size - int(np.count_nonzero(np.isfinite(output) & (output != 0)))
            total += output.size
    return degenerate, total


def off_by_one(case: Case, choices: Choices) -> Case | None:
    """The case with 1 added to the result of one of its binary operations, if it has any."""
    types = {key: kind for entry in check(case.program).entries.values() for key, kind in entry.types.items()}
    sites = [
        (path, t.Binary("+", node, t.Cast(dtype, t.Literal(1))))
        for path, node in t.walk_paths(case.program)
        if isinstance(node, t.Binary) and isinstance(dtype := types.get(id(node)), DType) and not dtype.is_bool
    ]
    return replace(case, program=t.replace_at(case.program, *choices.pick(sites))) if sites else None


def same_results(first: Sequence[OracleVerdict], second: Sequence[OracleVerdict]) -> bool:
    pairs = zip(first, second, strict=True)
    return all(a.judged and b.judged and compare(a.results, b.results).agrees for a, b in pairs)
