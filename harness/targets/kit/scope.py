"""The names and constant values of one printed module."""

from __future__ import annotations

import itertools
import typing

from ....oracles import tree as t
from ....oracles.checker import Checked, Instance, check
from ....oracles.cpython.emitter import Emitter
from ....oracles.cpython.mathmodes import LibmMath
from ....oracles.cpython.operations import Number
from ....oracles.cpython.program import ProgramTranslator
from ....oracles.dtypes import DType
from .idiom import Idiom

# What printed code and the lines round it use. A kernel's own name gives way.
_RESERVED = frozenset(("np", "math", "bool", "int", "complex", "run", "kernel"))
_BINDERS = (t.Name, t.Walrus, t.Declare, t.ForRange, t.ForEach, t.Param, t.Function, t.Constant)


class Scope:
    """A module's names. `pending` has the functions that have been referred to and not yet written."""

    def __init__(self, checked: Checked, entry: str, idiom: Idiom) -> None:
        self.checked = checked
        self.idiom = idiom
        self.entry = checked.entries[entry]
        self.pending: list[Instance] = []
        self._reserved = _RESERVED.union(idiom.reserved)
        self._taken = {node.name for node in t.walk(checked.program) if isinstance(node, _BINDERS)} | self._reserved
        self._names: dict[str, str] = {}
        self._functions: dict[Instance, str] = {}

    def name(self, name: str) -> str:
        if name in self._reserved and name not in self._names:
            self._names[name] = self.fresh(f"{name}_")
        return self._names.get(name, name)

    def fresh(self, stem: str) -> str:
        name = next(name for n in itertools.count(1) if (name := f"{stem}{n}") not in self._taken)
        self._taken.add(name)
        return name

    def refer(self, callee: Instance) -> str:
        """Returns a callee's name, and queues it. Each choice of ranks has its own copy, as the casts may differ."""
        if callee not in self._functions:
            name = self.name(typing.cast(t.Function, callee.function).name)
            self._functions[callee] = self.fresh(f"{name}_") if name in self._functions.values() else name
            self.pending.append(callee)
        return self._functions[callee]

    def defaults(self, instance: Instance) -> dict[str, t.Expr]:
        """Returns the defaults that can stay once no parameter is keyword-only. A call spells out the others."""
        kept = {}
        for param in reversed(typing.cast(t.Function, instance.function).params):
            value = param.default and self.default(param)
            if value is None or not (self.idiom.computed_defaults or isinstance(value, t.Literal)):
                break
            kept[param.name] = value
        return kept

    def default(self, param: t.Param) -> t.Expr:
        return self.constant(typing.cast(t.Expr, param.default), typing.cast(DType, param.type))

    def constant(self, expr: t.Expr, dtype: DType) -> t.Expr:
        """Evaluates a constant to a literal. Otherwise CPython and NumPy would compute it, not the compiler."""
        return self.idiom.number(self.evaluate(expr, dtype), dtype)

    def evaluate(self, expr: t.Expr, dtype: DType) -> Number:
        name = self.fresh("value")
        emit = Emitter(LibmMath())
        program = t.Program((), (*self.checked.program.constants, t.Constant(name, expr, dtype)))
        ProgramTranslator(check(program), emit, metered=False)
        return emit.names[f"c_{name}"]
