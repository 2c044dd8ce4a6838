"""Which operation a faulty pass gets wrong, and whether the fault is really in a routine that it links in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ....compiler.backends.protocol import Pass
from ....compiler.ir.nodes import Function, Module, callees
from ....compiler.runtime import library_sources
from ....oracles.cpython import MathMode, PortableMath
from ...interpreters.arithmetic import bits_of, extend, number
from ...interpreters.ir import IrInterpreter
from ...interpreters.machine import Fault, Machine, OutOfSteps
from .instances import Instance, Rows, WrongOp, are_same, show

# A routine's source is wrong; or it is right, and is compiled wrongly.
LIBRARY, LIBRARY_BUILD = "runtime library", "runtime library's build"
_ALONE = "alone"
_STEPS = 30_000


def wrong_ops_of_pass(step: Pass, rows: Rows, math: MathMode) -> Iterator[tuple[str, WrongOp]]:
    """Each of the operations in `rows` that goes wrong in a function of its own, with the stage at fault."""
    for instance, seen in rows.items():
        stage = f"pass {step.name}"
        try:
            module = step.run(Module({_ALONE: instance.function(_ALONE)}))
        except Exception:  # a pass that needs a whole module says nothing here
            continue
        for row, wanted in seen.items():
            wrong_result = partial(_wrong_result, module, math, instance, row, wanted)
            if got := wrong_result(from_source=False):
                if len(module.functions) > 1:
                    is_just_a_call = len(module.functions[_ALONE].body.ops) == 2
                    stage = (
                        LIBRARY_BUILD if not wrong_result(from_source=True) else LIBRARY if is_just_a_call else stage
                    )
                yield stage, WrongOp(instance.family, f"{instance.describe(row)} {got}")
                break


def _wrong_result(
    module: Module, math: MathMode, instance: Instance, row: Sequence[int], wanted: int, from_source: bool
) -> str:
    """Describes how the result is wrong, or returns "". With `from_source`, the oracle runs library routines."""
    function = module.functions[_ALONE]
    args = [extend(old, new.type, bits) for old, new, bits in zip(instance.params, function.params, row, strict=True)]
    interpreter = IrInterpreter(module, Machine(b"", math, _STEPS))
    if from_source:
        interpreter.stand_ins = {name: partial(_under_oracle, module.functions[name]) for name in callees(function)}
    try:
        (got,) = interpreter.call(_ALONE, args)
    except Fault as fault:
        return f"is undefined: {fault}"
    except OutOfSteps:
        return "does not end"
    (type_,) = function.results
    wanted = extend(instance.result, type_, wanted)
    return "" if are_same(type_, got, wanted) else f"gives {show(type_, got)}, not {show(type_, wanted)}"


def _under_oracle(routine: Function, args: Sequence[int]) -> list[int]:
    module, _, qualified = routine.name.partition(":")
    compute = PortableMath(library_sources(), f"postc.{module}")[qualified.rpartition(".")[2]]
    values = [number(param.type, bits) for param, bits in zip(routine.params, args, strict=True)]
    return [bits_of(routine.results[0], compute(*(x if isinstance(x, int) else float(x) for x in values)))]
