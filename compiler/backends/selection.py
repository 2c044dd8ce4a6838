"""Instruction selection for the backends that emit text."""

from collections.abc import Mapping
from functools import cache

from ..ir.nodes import Op
from ..ir.types import Type

# An opcode and a type. Where a second type matters it follows a dot: ("convert.i32", F64), ("load.u8", U32).
Key = tuple[str, Type]

_BY_OPERAND = frozenset({"eq", "ne", "lt", "le"})
_WITH_SOURCE = frozenset({"convert", "bitcast"})


def key_of(op: Op) -> Key:
    name = op.name
    if name == "store":
        return f"store.{op.attr.name}", op.args[1].type
    if name in _BY_OPERAND:
        return name, op.args[0].type
    if name in _WITH_SOURCE:
        return f"{name}.{op.args[0].type.name}", op.results[0].type
    return f"{name}.{op.attr.name}" if name in ("load", "narrow") else name, op.results[0].type


def select(table: Mapping[Key, str], op: Op, operands: list[str], **fields: str) -> str:
    """Fill in the row for `op`, whose template has `{0}`, `{1}`, … for the operands.

    A missing row or a wrong arity raises: an emitter that cannot fail emits a different program instead.
    """
    key = key_of(op)
    if key not in table:
        raise NotImplementedError(f"no instruction is selected for {key[0]} on {key[1]}")
    template = table[key]
    if not _takes(template, len(operands)):
        raise NotImplementedError(f"the row for {key[0]} on {key[1]} does not take {len(operands)} operands")
    return template.format(*operands, **fields)


@cache
def _takes(template: str, arity: int) -> bool:
    return f"{{{arity - 1}}}" in template and f"{{{arity}}}" not in template
