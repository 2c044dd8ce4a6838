"""Instruction selection for the backends that emit text."""

from collections.abc import Mapping

from ..ir.nodes import Op
from ..ir.types import Type

# An opcode and a type. Where a second type matters it follows a dot: ("convert.i32", F64), ("load.u8", U32).
Key = tuple[str, Type]

_BY_OPERAND = frozenset({"eq", "ne", "lt", "le"})
_WITH_SOURCE = frozenset({"convert", "bitcast"})


def key_of(op: Op) -> Key:
    if op.name == "store":
        return f"store.{op.attr}", op.args[1].type
    if op.name in _BY_OPERAND:
        return op.name, op.args[0].type
    if op.name in _WITH_SOURCE:
        return f"{op.name}.{op.args[0].type}", op.results[0].type
    return f"{op.name}.{op.attr}" if op.name in ("load", "narrow") else op.name, op.results[0].type


def select(table: Mapping[Key, str], op: Op, operands: list[str], **fields: str) -> str:
    """Fill in the row for `op`, whose template has `{0}`, `{1}`, … for the operands.

    A missing row or a wrong arity raises: an emitter that cannot fail emits a different program instead.
    """
    key = key_of(op)
    if key not in table:
        raise NotImplementedError(f"no instruction is selected for {key[0]} on {key[1]}")
    template, arity = table[key], len(operands)
    if f"{{{arity - 1}}}" not in template or f"{{{arity}}}" in template:
        raise NotImplementedError(f"the row for {key[0]} on {key[1]} does not take {arity} operands")
    return template.format(*operands, **fields)
