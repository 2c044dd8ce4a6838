"""Computes the distances that are added to pointers in 32 bits, since a shader's pointer keeps no more.

The low word of a sum, a difference or a product depends only on the low words of its operands. So each such operation
whose result leads only to an `offset` is done in 32 bits instead.
"""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, walk
from ...ir.rewrite import map_functions, rewrite
from ...ir.types import I32, I64, U32, U64, Const, Operand
from ...passes.dce import drop_dead_code

_WORDWISE = frozenset({"add", "sub", "mul", "select", "convert"})


def narrow_offsets(module: Module) -> Module:
    narrowed = map_functions(module, _narrow)
    return module if narrowed is module else drop_dead_code(narrowed)


def _narrow(function: Function) -> Function:
    if "offset" not in function.operation_names:
        return function
    whole = _needed_whole(function)
    twins: dict[Operand, Operand] = {}

    def low_word(builder: Builder, operand: Operand) -> Operand:
        if isinstance(operand, Const):
            return Const(I32, operand.bits & U32.max)
        return twins.get(operand) or (operand if operand.type is I32 else builder.op("convert", I32, operand))

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if op.name == "offset":
            address, distance = op.args
            return builder.append(op._replace(args=(address, low_word(builder, distance))))
        if not _has_twin(op) or (op.results[0] in whole and op.name != "convert"):
            return None
        conditions = op.args[: op.name == "select"]
        words = [low_word(builder, each) for each in op.args[len(conditions) :]]
        twins[op.results[0]] = words[0] if op.name == "convert" else builder.op(op.name, I32, *conditions, *words)
        return None

    return rewrite(function, rule, _WORDWISE | {"offset"})


def _needed_whole(function: Function) -> set[Operand]:
    """The values of which more is used than a low word for a distance."""
    whole: set[Operand] = set()
    for op in reversed(list(walk(function.body))):
        if op.name != "offset" and (not _has_twin(op) or op.results[0] in whole):
            whole.update(op.args)
    return whole


def _has_twin(op: Op) -> bool:
    return op.name in _WORDWISE and op.results[0].type in (I64, U64) and op.args[-1].type.is_integer
