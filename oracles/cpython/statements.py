"""Translates functions to Python. Control flow is left as it is, for CPython to give it its meaning."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from .. import tree as t
from ..checker import Checked, Instance
from ..checker.statements import element_for, stores, unpack
from ..dtypes import INT64, ArrayType, DType, Type
from .emitter import Code, Emitter
from .expressions import ExpressionTranslator
from .operations import Operation

STEP = ("fuel -= 1", "if fuel < 0: spend(0)")
_ENDS_A_REGION = (t.If, t.While, t.ForRange, t.ForEach, t.Break, t.Continue, t.Return)


class FunctionTranslator(ExpressionTranslator):
    """`starts` has the position in `lines` at which each statement starts, with its line in the source."""

    def __init__(self, checked: Checked, instance: Instance, emit: Emitter, refer: Callable[[Instance], str]) -> None:
        super().__init__(checked, instance, emit, refer)
        self.function = cast(t.Function, instance.function)
        self.returns = self.function.returns
        self.lines: list[str] = []
        self.iterations: list[str] = []  # The counters of the enclosing loops, if they have any.
        self.starts = [(0, self.function.line)]

    @property
    def line(self) -> int:
        """The line in the source of the statement that is being translated."""
        return self.starts[-1][1]

    def block(self, block: t.Block, indent: str, opening: tuple[str, ...] = ()) -> None:
        self.lines += [indent + line for line in opening or ("pass",)]
        fresh = True
        for statement in block:
            self.starts.append((len(self.lines), statement.line))
            if fresh and (flag := self.emit.new_region()):
                self.lines.append(indent + flag)
            if isinstance(statement, t.If | t.While | t.ForRange | t.ForEach):
                self._compound(statement, indent)
            else:
                self.lines += [indent + line for line in self.simple(statement)]
            fresh = isinstance(statement, _ENDS_A_REGION)

    def _compound(self, statement: t.If | t.While | t.ForRange | t.ForEach, indent: str) -> None:
        outer = len(self.iterations)
        opening = () if isinstance(statement, t.If) else self.open_loop(indent)
        match statement:
            case t.If(test) | t.While(test):
                header = f"{type(statement).__name__.lower()} {self.truth(test).text}"
            case t.ForRange(name, args):
                bounds = ", ".join([self.converted(arg, INT64).text for arg in args])
                header = f"for v_{name} in {'stepped' if len(args) == 3 else 'range'}({bounds})"
            case t.ForEach(name, array):
                header = f"for v_{name} in {self.expr(array).text}"
                if isinstance(self.instance.locals[name], DType):
                    opening += self._element_conversion(name, cast(ArrayType, self.type(array)).dtype)
        self.lines.append(f"{indent}{header}:")
        self.block(statement.body, indent + " ", opening)
        del self.iterations[outer:]
        rest = statement.orelse
        while isinstance(statement, t.If) and len(rest) == 1 and isinstance(rest[0], t.If):
            self.starts.append((len(self.lines), rest[0].line))
            self.lines.append(f"{indent}elif {self.emit.lazy(self.truth, rest[0].test)}:")
            self.block(rest[0].body, indent + " ")
            rest = rest[0].orelse
        if rest:
            self.lines.append(f"{indent}else:")
            self.block(rest, indent + " ")

    def open_loop(self, indent: str) -> tuple[str, ...]:
        """Is called before a loop is translated. Returns the lines with which each iteration starts."""
        return STEP if self.emit.metered else ()

    def _element_conversion(self, name: str, element: DType) -> tuple[str, ...]:
        flag = self.emit.new_region()
        self.emit.note(Operation("load", (), element))
        return flag, self._store(t.Name(name), Code(f"v_{name}"), element)

    def simple(self, statement: t.Stmt) -> list[str]:
        match statement:
            case t.Assign(targets, value):
                return self._assign(targets, value)
            case t.Declare(name, _, value) if value:
                return [f"v_{name} = {self.converted(value, self.instance.locals[name]).text}"]
            case t.AugAssign():
                return self._update(statement)
            case t.Return(value) if value:
                return [f"return {(self.converted(value, self.returns) if self.returns else self.expr(value)).text}"]
            case t.Assert(test, message):
                reason = "an assert failed" + (f": {message}" if message else "")
                return [f"if not {self.truth(test).text}: raise Invalid({reason!a})"]
            case t.Evaluate(value):
                return [self.expr(value).text]
            case t.Break() | t.Continue() | t.Return():
                return [type(statement).__name__.lower()]
        return []

    def _assign(self, targets: tuple[t.Expr, ...], value: t.Expr) -> list[str]:
        pairs = unpack(targets, value)
        codes = []
        for item, receivers in pairs:
            element = element_for(self.instance, receivers)
            codes.append(self.converted(item, ArrayType(element)) if element else self.expr(item))
        lines = []
        order = stores(pairs)
        if len(order) > 1:
            kept = [Code(self.temporary()) for _ in codes]
            lines = [f"{name.text} = {code.text}" for name, code in zip(kept, codes, strict=True)]
            codes = kept
        return lines + [self._store(target, codes[n], self.type(pairs[n][0])) for n, target in order]

    def _update(self, statement: t.AugAssign) -> list[str]:
        target, dtype = statement.target, self.dtype(statement.target)
        lines, place = [], None
        if isinstance(target, t.Index):
            row, index = self.temporary(), self.temporary()
            lines = [f"{row}, {index} = {', '.join(self.row_and_index(target.array, target.indices))}"]
            place = f"{row}[{index}]"
            self.emit.note(Operation("load", (), dtype))
        old = Code(place) if place else self.expr(target)
        result = self.instance.operator_types[id(statement)]
        new = self.binary(statement, statement.op, old, dtype, statement.value, result)
        return [*lines, self._store(target, new, result, place)]

    def _store(self, target: t.Expr, code: Code, source: Type, place: str | None = None) -> str:
        if isinstance(target, t.Name):
            return f"v_{target.name} = {self.convert(code, source, self.instance.locals[target.name]).text}"
        dtype = self.dtype(target)
        stored = self.emit.apply(Operation("store", (dtype,), dtype), self.convert(code, source, dtype))
        element = cast(t.Index, target)
        return f"{place or '{}[{}]'.format(*self.row_and_index(element.array, element.indices))} = {stored.text}"
