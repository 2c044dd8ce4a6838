"""The IR as text, for dumps and error messages."""

from collections.abc import Iterable

from .nodes import Failure, Feature, Function, Module, Op, Region, Table
from .types import BOOL, Const, Operand, Value


class Names:
    """Numbers values in the order in which they are first printed."""

    def __init__(self) -> None:
        self._numbers: dict[Value, int] = {}

    def use(self, operand: Operand) -> str:
        if isinstance(operand, Const):
            return str(bool(operand.bits)).lower() if operand.type is BOOL else f"{operand.value!r}:{operand.type}"
        return f"%{self._numbers.setdefault(operand, len(self._numbers))}"

    def define(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self.use(value)}:{value.type}" for value in values)


def format_op(op: Op, names: Names) -> str:
    """One line, without the operation's regions."""
    attr = op.attr
    if isinstance(attr, (Table, Feature)):
        attr = attr.name
    elif isinstance(attr, Failure):
        attr = repr(attr.message)
    arguments = ", ".join(names.use(arg) for arg in op.args)
    text = f"{op.name}{'' if attr is None else f'[{attr}]'} {arguments}".rstrip()
    return f"{names.define(op.results)} = {text}" if op.results else text


def format_function(function: Function, names: Names | None = None) -> str:
    names = names or Names()
    results = ", ".join(map(str, function.results))
    keyword = "export function" if function.exported else "function"
    lines = [f"{keyword} {function.name}({names.define(function.params)}) -> ({results}) {{"]

    def add(region: Region, indent: str) -> None:
        for op in region.ops:
            line = indent + format_op(op, names)
            for inner in op.regions:
                lines.append(f"{line} {{" + (f" ({names.define(inner.params)})" if inner.params else ""))
                add(inner, indent + "  ")
                line = indent + "} else"
            lines.append(indent + "}" if op.regions else line)

    add(function.body, "  ")
    return "\n".join([*lines, "}\n"])


def format_module(module: Module) -> str:
    return "\n".join(format_function(function) for function in module.functions.values())
