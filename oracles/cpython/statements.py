"""Translates functions to Python. Control flow is left as it is, for CPython to give it its meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import cast

from .. import tree as t
from ..checker import Checked, Instance
from ..checker.statements import element_for, stores, unpack
from ..dtypes import INT64, ArrayType, DType, Type
from ..nesting import deep_recursion
from .emitter import Code, Emitter
from .expressions import ExpressionTranslator
from .operations import Compute, Operation

_STEP = ("fuel -= 1", "if fuel < 0: spend(0)")
_PROLOGUE = ("global fuel", *_STEP, "if depth > deepest: descend(depth)")
_WRONG_SHAPE = "an array does not fit its Shape"
_ENDS_A_REGION = (t.If, t.While, t.ForRange, t.ForEach, t.Break, t.Continue, t.Return)


class ProgramTranslator:
    """Translates functions when they are first asked for. A metered one takes the depth of its call first."""

    @deep_recursion()
    def __init__(self, checked: Checked, emit: Emitter, metered: bool) -> None:
        self.checked = checked
        self.emit = emit
        self._names: dict[Instance, str] = {}
        self._pending: list[Instance] = []
        self._top_level = ExpressionTranslator(checked, checked.top_level, emit, self._refer)
        for constant in checked.program.constants:
            emit.names[f"c_{constant.name}"] = self._evaluate(constant.value, checked.constant_types[constant.name])
        self._defaults = {
            (function.name, param.name): emit.bind(self._evaluate(param.default, param.type))
            for function in checked.program.functions
            for param in function.params
            if param.default
        }
        emit.metered = metered

    @deep_recursion()
    def function(self, name: str) -> Compute:
        wanted = self._refer(self.checked.entries[name])
        lines: list[str] = []
        while self._pending:
            lines += self._definition(self._pending.pop())
        self.emit.execute(lines)
        return self.emit.names[wanted]

    def _evaluate(self, expr: t.Expr, target: Type) -> object:
        code = self._top_level.converted(expr, target)
        if code.constant is not None:
            return code.constant
        self.emit.execute([f"evaluated = {code.text}"])
        return self.emit.names["evaluated"]

    def _refer(self, instance: Instance) -> str:
        if instance not in self._names:
            self._names[instance] = f"f{len(self._names)}"
            self._pending.append(instance)
        return self._names[instance]

    def _definition(self, instance: Instance) -> list[str]:
        function = cast(t.Function, instance.function)
        self.emit.function = function.name
        params = ["depth"] if self.emit.metered else []
        # Calls have been checked already, so None can stand for the default of a parameter that has none.
        params += [f"v_{param.name}={self._defaults.get((function.name, param.name))}" for param in function.params]
        body = _FunctionTranslator(self.checked, instance, self.emit, self._refer)
        body.block(function.body, " ", (*(_PROLOGUE if self.emit.metered else ()), *_shape_checks(function)))
        return [f"def {self._names[instance]}({', '.join(params)}):", *body.lines]


def _shape_checks(function: t.Function) -> Iterator[str]:
    """Yields code that checks each parameter's `Shape` on every call. A core of `()` promises nothing, so has none."""
    cores = function.layout.cores if function.layout else None
    for position, param in enumerate(function.params):
        if isinstance(param.type, ArrayType) and (cores is None or cores[position]):
            for axis, size in enumerate(param.type.shape or ()):
                if size is not None:
                    yield f"if extent(v_{param.name}, {axis}) != {size}: raise Invalid({_WRONG_SHAPE!a})"


class _FunctionTranslator(ExpressionTranslator):
    def __init__(self, checked: Checked, instance: Instance, emit: Emitter, refer: Callable[[Instance], str]) -> None:
        super().__init__(checked, instance, emit, refer)
        self.returns = cast(t.Function, instance.function).returns
        self.lines: list[str] = []

    def block(self, block: t.Block, indent: str, opening: tuple[str, ...] = ()) -> None:
        self.lines += [indent + line for line in opening or ("pass",)]
        fresh = True
        for statement in block:
            if fresh and (flag := self.emit.new_region()):
                self.lines.append(indent + flag)
            if isinstance(statement, t.If | t.While | t.ForRange | t.ForEach):
                self._compound(statement, indent)
            else:
                self.lines += [indent + line for line in self._simple(statement)]
            fresh = isinstance(statement, _ENDS_A_REGION)

    def _compound(self, statement: t.If | t.While | t.ForRange | t.ForEach, indent: str) -> None:
        opening = _STEP if self.emit.metered and not isinstance(statement, t.If) else ()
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
        rest = statement.orelse
        while isinstance(statement, t.If) and len(rest) == 1 and isinstance(rest[0], t.If):
            self.lines.append(f"{indent}elif {self.emit.lazy(self.truth, rest[0].test)}:")
            self.block(rest[0].body, indent + " ")
            rest = rest[0].orelse
        if rest:
            self.lines.append(f"{indent}else:")
            self.block(rest, indent + " ")

    def _element_conversion(self, name: str, element: DType) -> tuple[str, ...]:
        flag = self.emit.new_region()
        self.emit.note(Operation("load", (), element))
        return flag, self._store(t.Name(name), Code(f"v_{name}"), element)

    def _simple(self, statement: t.Stmt) -> list[str]:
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
            lines, place = [f"{row}, {index} = {', '.join(self._place(target))}"], f"{row}[{index}]"
            self.emit.note(Operation("load", (), dtype))
        old = Code(place) if place else self.expr(target)
        result = self.instance.operator_types[id(statement)]
        new = self.binary(statement, statement.op, old, dtype, statement.value, result)
        return [*lines, self._store(target, new, result, place)]

    def _place(self, target: t.Index) -> tuple[str, str]:
        """The row that holds the element, and the index in it."""
        array = self.expr(target.array).text
        *outer, last = [self.expr(index).text for index in target.indices]
        return array + "".join(f"[{index}]" for index in outer), last

    def _store(self, target: t.Expr, code: Code, source: Type, place: str | None = None) -> str:
        if isinstance(target, t.Name):
            return f"v_{target.name} = {self.convert(code, source, self.instance.locals[target.name]).text}"
        dtype = self.dtype(target)
        stored = self.emit.apply(Operation("store", (dtype,), dtype), self.convert(code, source, dtype))
        return f"{place or '{}[{}]'.format(*self._place(cast(t.Index, target)))} = {stored.text}"
