"""Prints a kernel tree as source text."""

from __future__ import annotations

import cmath
import json
from collections.abc import Iterable, Iterator

from . import tree as t
from .dtypes import BUILTIN_NAMES, SHORT_NAMES, ArrayType, DType, Type
from .gpunames import GPU_MODULE
from .nesting import deep_recursion

# Python's levels of precedence, loosest first.
_WALRUS, _CONDITIONAL, _OR, _AND, _NOT, _COMPARE, _BIT_OR, _XOR, _BIT_AND, _SHIFT, _SUM, _TERM = range(12)
_SIGN, _POWER, _NUMBER, _ATOM = range(12, 16)
_LEVELS = {
    **{"or": _OR, "and": _AND, "|": _BIT_OR, "^": _XOR, "&": _BIT_AND, "<<": _SHIFT, ">>": _SHIFT},
    **{"+": _SUM, "-": _SUM, "*": _TERM, "/": _TERM, "//": _TERM, "%": _TERM, "**": _POWER},
}
_INDENT = "    "


@deep_recursion()
def print_program(program: t.Program) -> str:
    printer = _Printer(program.style, _bound_names(program))
    constants = "\n".join(printer.constant(constant) for constant in program.constants)
    functions = [printer.function(function) for function in program.functions]
    head = "\n\n".join(part for part in (printer.imports(), constants) if part)
    return "\n\n\n".join(part for part in (head, *functions) if part) + "\n"


@deep_recursion()
def print_expression(expr: t.Expr) -> str:
    return _Printer(t.Style(), set()).expr(expr)


@deep_recursion()
def print_body(block: t.Block) -> list[str]:
    """Returns the indented lines of a function's body."""
    return _Printer(t.Style(), set()).block(block, _INDENT)


def _bound_names(program: t.Program) -> set[str]:
    binders = (t.Name, t.Walrus, t.Declare, t.ForRange, t.ForEach, t.Param, t.Function, t.Constant)
    return {node.name for node in t.walk(program) if isinstance(node, binders)}


class _Printer:
    """Prints nodes as text. It notes the imports that they need, and keeps those names clear of the program's own."""

    def __init__(self, style: t.Style, taken: set[str]) -> None:
        self.style = style
        self.taken = taken
        self.imported: dict[str, str] = {}
        self.modules: dict[str, str] = {}

    def imports(self) -> str:
        lines = [
            f"import {module}" if spelling == module else f"import {module} as {spelling}"
            for module, spelling in sorted(self.modules.items())
        ]
        for module in sorted(set(self.imported.values())):
            names = sorted(name for name, source in self.imported.items() if source == module)
            lines.append(f"from {module} import {', '.join(names)}")
        return "\n".join(lines)

    def need(self, module: str, name: str, qualified: bool = False) -> str:
        if not qualified and name not in self.taken and self.imported.setdefault(name, module) == module:
            return name
        if module not in self.modules:
            spelling = module
            while spelling.partition(".")[0] in self.taken:
                spelling = spelling.replace(".", "_") + "_"
            self.modules[module] = spelling
        return f"{self.modules[module]}.{name}"

    def gpu(self, name: str) -> str:
        package, _, module = GPU_MODULE.rpartition(".")
        if module in self.taken:
            return self.need(GPU_MODULE, name, qualified=True)
        return f"{self.need(package, module)}.{name}"

    def dtype(self, dtype: DType) -> str:
        if self.style.dtypes == "builtin" and dtype in BUILTIN_NAMES and BUILTIN_NAMES[dtype] not in self.taken:
            return BUILTIN_NAMES[dtype]
        return self.postyp_dtype(dtype)

    def postyp_dtype(self, dtype: DType) -> str:
        short = SHORT_NAMES.get(dtype) if self.style.dtypes == "short" else None
        return self.need("postyp", short if short and short not in self.taken else dtype.spelling)

    def annotation(self, annotated: Type | None) -> str:
        if not isinstance(annotated, ArrayType):
            return "None" if annotated is None else self.dtype(annotated)
        # postyp refuses `Array[int]`: an element type must be one of its own.
        parts = [self.postyp_dtype(annotated.dtype)]
        for name, detail in (("Shape", annotated.shape), ("Strides", annotated.layout)):
            if isinstance(detail, str):
                parts.append(self.need("postyp", detail))
            elif detail is not None:
                parts.append(f"{self.need('postyp', name)}[{', '.join(map(str, detail)) or '()'}]")
        return f"{self.need('postyp', 'Array')}[{', '.join(parts)}]"

    def constant(self, constant: t.Constant) -> str:
        annotation = f": {self.annotation(constant.type)}" if constant.type else ""
        return f"{constant.name}{annotation} = {self.expr(constant.value)}"

    def function(self, function: t.Function) -> str:
        lines = []
        if function.kind == "vectorize":
            lines.append(f"@{self.need('postpyc', 'vectorize')}{'()' if self.style.decorator_call else ''}")
        elif function.kind == "guvectorize":
            signatures = "" if self.style.decorator_call else "[], "
            lines.append(f'@{self.need("postpyc", "guvectorize")}({signatures}"{function.layout}")')
        elif function.kind == "workgroup":
            lines.append(f"@{self.gpu('kernel')}")
        lines.append(f"def {function.name}({self.params(function.params)}) -> {self.annotation(function.returns)}:")
        return "\n".join([*lines, *self.block(function.body, _INDENT)])

    def params(self, params: tuple[t.Param, ...]) -> str:
        groups: dict[str, list[str]] = {"positional": [], "either": [], "keyword": []}
        for param in params:
            default = f" = {self.expr(param.default)}" if param.default else ""
            groups[param.kind].append(f"{param.name}: {self.annotation(param.type)}{default}")
        positional, either, keyword = groups.values()
        return ", ".join((positional and [*positional, "/"]) + either + (keyword and ["*", *keyword]))

    def block(self, block: t.Block, indent: str) -> list[str]:
        return [line for statement in block or (t.Pass(),) for line in self.statement(statement, indent)]

    def statement(self, statement: t.Stmt, indent: str) -> Iterator[str]:
        if not isinstance(statement, t.If | t.While | t.ForRange | t.ForEach):
            yield indent + self.simple(statement)
            return
        yield f"{indent}{self.header(statement)}:"
        yield from self.block(statement.body, indent + _INDENT)
        rest = statement.orelse
        while isinstance(statement, t.If) and len(rest) == 1 and isinstance(rest[0], t.If):
            yield f"{indent}el{self.header(rest[0])}:"
            yield from self.block(rest[0].body, indent + _INDENT)
            rest = rest[0].orelse
        if rest:
            yield f"{indent}else:"
            yield from self.block(rest, indent + _INDENT)

    def header(self, statement: t.If | t.While | t.ForRange | t.ForEach) -> str:
        match statement:
            case t.If(test):
                return f"if {self.expr(test, _WALRUS)}"
            case t.While(test):
                return f"while {self.expr(test, _WALRUS)}"
            case t.ForRange(name, args):
                return f"for {name} in range({self.listed(args)})"
            case t.ForEach(name, array):
                return f"for {name} in {self.expr(array)}"

    def simple(self, statement: t.Stmt) -> str:
        match statement:
            case t.Assign(targets, value):
                return " = ".join(self.bare(side) for side in (*targets, value))
            case t.Declare(name, annotated, value):
                return f"{name}: {self.annotation(annotated)}" + (f" = {self.expr(value)}" if value else "")
            case t.AugAssign(target, op, value):
                return f"{self.expr(target)} {op}= {self.expr(value)}"
            case t.Return(value):
                return f"return {self.expr(value)}" if value else "return"
            case t.Assert(test, message):
                return f"assert {self.expr(test)}" + ("" if message is None else f", {_quoted(message)}")
            case t.Evaluate(value):
                return self.expr(value)
            case t.Print(args, sep, end):
                texts = [_quoted(arg.value) if isinstance(arg, t.Text) else self.expr(arg) for arg in args]
                texts += [f"sep={_quoted(sep)}"] * (sep != " ") + [f"end={_quoted(end)}"] * (end != "\n")
                return f"print({', '.join(texts)})"
            case t.Break() | t.Continue() | t.Pass():
                return type(statement).__name__.lower()
        raise TypeError(f"not a statement: {statement!r}")

    def bare(self, side: t.Expr) -> str:
        return self.listed(side.elements) if isinstance(side, t.TupleOf) and side.elements[1:] else self.expr(side)

    def listed(self, exprs: Iterable[t.Expr]) -> str:
        return ", ".join([self.expr(expr) for expr in exprs])

    def expr(self, expr: t.Expr, least: int = _CONDITIONAL) -> str:
        """The expression's text, in parentheses if it binds more loosely than `least`."""
        text, level = self.operator(expr)
        return text if level >= least else f"({text})"

    def operator(self, expr: t.Expr) -> tuple[str, int]:
        match expr:
            case t.Name(name):
                return name, _ATOM
            case t.Literal(value):
                return self.literal(value)
            case t.Binary("**", left, right):
                return f"{self.expr(left, _NUMBER)} ** {self.expr(right, _SIGN)}", _POWER
            case t.Binary(op, left, right):
                level = _LEVELS[op]
                return f"{self.expr(left, level)} {op} {self.expr(right, level + 1)}", level
            case t.Unary("not", operand):
                return f"not {self.expr(operand, _NOT)}", _NOT
            case t.Unary(op, operand):
                return f"{op}{self.expr(operand, _SIGN)}", _SIGN
            case t.Logical(op, operands):
                return f" {op} ".join([self.expr(operand, _LEVELS[op] + 1) for operand in operands]), _LEVELS[op]
            case t.Compare(ops, operands):
                first, *rest = [self.expr(operand, _BIT_OR) for operand in operands]
                return first + "".join(f" {op} {text}" for op, text in zip(ops, rest, strict=True)), _COMPARE
            case t.Conditional(test, then, otherwise):
                return f"{self.expr(then, _OR)} if {self.expr(test, _OR)} else {self.expr(otherwise)}", _CONDITIONAL
            case t.Walrus(name, value):
                return f"{name} := {self.expr(value)}", _WALRUS
            case t.ArrayRepeat(element, count, True):
                return f"{self.expr(count, _TERM)} * [{self.expr(element)}]", _TERM
            case t.ArrayRepeat(element, count):
                return f"[{self.expr(element)}] * {self.expr(count, _SIGN)}", _TERM
        return self.atom(expr), _ATOM

    def atom(self, expr: t.Expr) -> str:
        match expr:
            case t.Cast(dtype, value):
                return f"{self.dtype(dtype)}({self.expr(value)})"
            case t.Index(array, indices):
                return f"{self.expr(array, _ATOM)}[{self.listed(indices)}]"
            case t.Slice(array, indices):
                return f"{self.expr(array, _ATOM)}[{', '.join([self.axis(index) for index in indices])}]"
            case t.Builtin(name, args):
                return f"{name}({self.listed(args)})"
            case t.MathCall(name, args, module):
                return f"{self.need(module, name, self.style.qualified_math)}({self.listed(args)})"
            case t.MathConstant(name, module):
                return self.need(module, name, self.style.qualified_math)
            case t.Call(function, args, keywords):
                named = [f"{keyword.name}={self.expr(keyword.value)}" for keyword in keywords]
                return f"{function}({', '.join([self.expr(arg) for arg in args] + named)})"
            case t.MakeComplex(dtype, real, imag):
                return f"{self.dtype(dtype)}({self.listed((real, imag))})"
            case t.Extent(array, axis):
                return f"{self.expr(array, _ATOM)}.shape[{self.expr(axis)}]"
            case t.Attribute(value, name):
                return f"{self.expr(value, _ATOM)}.{name}{'()' if name == 'conjugate' else ''}"
            case t.ArrayDisplay(elements):
                return f"[{self.listed(elements)}]"
            case t.TupleOf(elements):
                return f"({self.listed(elements)}{',' if len(elements) == 1 else ''})"
            case t.GpuCall(name, args):
                return f"{self.gpu(name)}({self.listed(args)})"
            case t.Atomic(op, array, indices, args):
                return f"{self.gpu(f'atomic_{op}')}({self.listed((array, _one_or_tuple(indices), *args))})"
            case t.Shared(dtype, shape):
                return f"{self.gpu('shared')}({self.postyp_dtype(dtype)}, {self.expr(_one_or_tuple(shape))})"
        raise TypeError(f"not an expression: {expr!r}")

    def axis(self, index: t.Expr | t.Span) -> str:
        if isinstance(index, t.Expr):
            return self.expr(index)
        parts = (index.start, index.stop, index.step) if index.step else (index.start, index.stop)
        return ":".join([self.expr(part, _OR) if part else "" for part in parts])

    def literal(self, value: bool | int | float | complex) -> tuple[str, int]:
        if isinstance(value, complex):
            return f"{value.imag!r}j".replace("inf", "1e999"), _NUMBER
        if isinstance(value, float) and not cmath.isfinite(value):
            if "float" not in self.taken:
                return f'float("{value}")', _ATOM
            return ("-" if value < 0 else "") + self.need("math", str(abs(value)), qualified=True), _SIGN
        text = repr(value)
        return text, _SIGN if text.startswith("-") else _NUMBER


def _one_or_tuple(exprs: tuple[t.Expr, ...]) -> t.Expr:
    return exprs[0] if len(exprs) == 1 else t.TupleOf(exprs)


def _quoted(message: str) -> str:
    return json.dumps(message, ensure_ascii=False) if message.isprintable() else ascii(message)
