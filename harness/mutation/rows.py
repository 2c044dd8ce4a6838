"""Derived mutants: each row of each selection table, replaced by its neighbour."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from ...compiler import driver
from ...compiler.backends import BACKEND_NAMES
from ...compiler.backends.selection import Key
from ...compiler.ir.operations import COMPARISONS, OPERATIONS
from ...compiler.ir.types import BOOL, FLOATS, I64, INTEGERS, PTR, TYPES, Type
from ..targets.backends import adapter_for

Signature = tuple[tuple[Type | str, ...], Type | None]


@dataclass(frozen=True, slots=True)
class RowMutant:
    """A mutant that gives `key` the selection row of `neighbour`. It holds no row, since one may not be picklable."""

    target: str
    key: Key
    neighbour: Key

    @property
    def group(self) -> str:
        return f"{self.target.replace(':', '-')}{'-vector' * is_vector(self.key)}-table"

    @property
    def name(self) -> str:
        return f"{self.group}/{self.key[0]}:{self.key[1]}"

    @property
    def description(self) -> str:
        return f"`{self.key[0]}` on {self.key[1]} is given the row of `{self.neighbour[0]}` on {self.neighbour[1]}"

    @property
    def stage(self) -> str:
        adapter = adapter_for(self.target.partition(":")[0])
        return f"{adapter.name} {adapter.selecting_part}"

    def apply(self) -> None:
        table_reader(self.target).SELECTION[self.key] = clean_table(self.target)[self.neighbour]

    def revert(self) -> None:
        table_reader(self.target).SELECTION[self.key] = clean_table(self.target)[self.key]


def derived_mutants() -> list[RowMutant]:
    tables = {target: clean_table(target) for target in _readers()}
    return [RowMutant(target, key, neighbour(table, key)) for target, table in tables.items() for key in table]


@cache
def clean_table(target: str) -> Mapping[Key, Any]:
    """A copy of the target's table. A mutant asks for it before it changes a row."""
    return dict(table_reader(target).SELECTION)


def neighbour(table: Mapping[Key, Any], key: Key) -> Key:
    """Returns the key of the most similar row that differs, the next one on a tie: a likelier mix-up hides better."""
    keys = [each for each in table if is_vector(each) == is_vector(key)]
    position = keys.index(key)
    operands, result = signature(key)

    def likeness(other: Key) -> tuple[bool, bool, bool]:
        theirs = signature(other)
        return theirs == (operands, result), _opcode(other) == _opcode(key), len(theirs[0]) == len(operands)

    return max((other for other in keys[position:] + keys[:position] if table[other] != table[key]), key=likeness)


def is_vector(key: Key) -> bool:
    """Whether a row is for vectors, whose types a backend makes up."""
    return key[1] not in TYPES


def signature(key: Key) -> Signature:
    """The types of the operands and of the result. A bitcast counts as keeping its type."""
    name, type_ = key
    match _opcode(key):
        case "convert":
            return (name.partition(".")[2] if is_vector(key) else second_type(key),), type_
        case "load":
            return (PTR,), type_
        case "store":
            return (PTR, type_), None
        case "offset":
            return (PTR, I64), PTR
        case "select":
            return (BOOL, type_, type_), type_
        case opcode if _is_unary(opcode):
            return (type_,), type_
    return (type_, type_), BOOL if name in COMPARISONS else type_


def second_type(key: Key) -> Type:
    return next(type_ for type_ in (BOOL, PTR, *INTEGERS, *FLOATS) if type_.name == key[0].partition(".")[2])


def table_reader(target: str) -> ModuleType:
    """Returns the module in which a target looks rows up in its `SELECTION`. Most variants have their backend's."""
    backend, readers = target.partition(":")[0], _readers()
    return import_module(f".backends.{backend}.{readers.get(target) or readers[backend]}", driver.__package__)


def _readers() -> dict[str, str]:
    pairs = (adapter_for(name).selection_readers or [(name, "emitter")] for name in BACKEND_NAMES)
    return {target: module for each in pairs for target, module in each}


def _is_unary(opcode: str) -> bool:
    """Whether the table of operations gives it one operand. An operation that a backend has made up is not there."""
    signatures = OPERATIONS[opcode].signatures if opcode in OPERATIONS else None
    return signatures is not None and all(len(each) == 2 for each in signatures)


def _opcode(key: Key) -> str:
    return key[0].partition(".")[0]
