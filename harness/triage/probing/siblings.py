"""How far a fault of one operation reaches: to which of its siblings, and to which kinds of type."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from ....generators import inputs_for
from ....generators.features.vocabulary import Typed
from ....generators.reduction.retyping import with_type
from ....generators.traits import program_features
from ....oracles import tree as t
from ....oracles.cpython import Meaning
from ....oracles.cpython.meanings import MIX_UPS
from ....oracles.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64, DType
from ....oracles.errors import KernelError
from ...judge import Judge
from ...judge.tasks import Task
from ..records import Failure
from ..running import verdicts
from .constructs import SAME_AT_EVERY_TYPE
from .diagnosis import Diagnosis, naming_construct
from .observing import phase_of

_WIDEST = (INT64, UINT64, FLOAT64, COMPLEX128, BOOL)
_SPELLINGS = {f"op:{name}": spelling for spelling, name in t.OPERATION_NAMES.items()} | {
    "op:min": "min",
    "op:max": "max",
}
_CALLS = 24


def failing_alike(judge: Judge, failure: Failure, diagnosis: Diagnosis, meaning: Meaning | None) -> frozenset[str]:
    """Returns the typed operations that fail in place of the reduced kernel's own, or none if that says nothing.

    `%` has a routine for each kind of type, and so it may have a fault for each. `>=` is the same at them all.
    """
    case, operation = failure.task.case, diagnosis.operation
    is_mix_up = meaning and meaning.name in MIX_UPS
    if case is None or operation is None or not (operation.stem in SAME_AT_EVERY_TYPE or is_mix_up):
        return frozenset()
    variants = dict(_variants(case.program, operation, diagnosis.siblings, failure.at_run_time))
    tasks = [Task(inputs_for(program, case.entry, 0, _CALLS)) for program in variants.values()]
    found = (replace(failure, verdict=verdict) for verdict in verdicts(judge, tasks, failure.target))
    failing = frozenset([operation.text]).union(
        feature
        for feature, each in zip(variants, found, strict=True)
        if each.verdict.outcome.failed and phase_of(each) == phase_of(failure)
    )
    # A comparison of an Int64 with a UInt64 has neither type.
    both = (each for each in diagnosis.siblings if {f"{each}:{INT64}", f"{each}:{UINT64}"} <= failing)
    return failing.union(f"{each}:mixed" for each in both if _SPELLINGS.get(each) in t.COMPARISONS)


def _variants(
    program: t.Program, operation: Typed, siblings: tuple[str, ...], at_run_time: bool
) -> Iterator[tuple[str, t.Program]]:
    """Yields the program with each sibling operation, at the kernel's own type and at the widest of each kind."""
    if not isinstance(own := operation.dtype, DType):
        return
    for sibling, dtype in product(siblings, dict.fromkeys((own, *_WIDEST))):
        variant = with_type(
            _with_operator(program, _SPELLINGS.get(operation.stem), _SPELLINGS.get(sibling)), own, dtype
        )
        try:
            features = program_features(variant)
        except KernelError:
            continue
        feature = f"{sibling}:{dtype}"
        if feature in features - {operation.text} and not naming_construct(features, at_run_time):
            yield feature, variant


def _with_operator(program: t.Program, old: str | None, new: str | None) -> t.Program:
    def change(node: t.Node) -> t.Node:
        match node:
            case t.Binary(op=op) | t.AugAssign(op=op) if op == old:
                return replace(node, op=new)
            case t.Compare(ops):
                return replace(node, ops=tuple(new if op == old else op for op in ops))
            case t.Builtin(name) if name == old:
                return replace(node, name=new)
        return node

    return t.transform(program, change)
