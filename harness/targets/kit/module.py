"""Writes a kernel and all that it calls as one module. The entry is always named `kernel`."""

from __future__ import annotations

import re
import typing
from dataclasses import dataclass

from ....oracles import tree as t
from ....oracles.checker import Checked
from ....oracles.dtypes import DType, Type
from ....oracles.nesting import deep_recursion
from ....oracles.printer import print_body
from ....oracles.printer import print_expression as text
from ..base import Unsupported
from .idiom import Idiom
from .recursion import lacks_a_base_case
from .scope import Scope
from .statements import BodyWriter


@dataclass(frozen=True, slots=True)
class Module:
    """A kernel's definitions as text, with no decorators. `params` are the entry's types, with each array's rank."""

    function: t.Function
    params: tuple[Type, ...]
    constants: tuple[str, ...]
    helpers: tuple[str, ...]
    entry: str

    def text(self, imports: str, above_helper: str, above_entry: str) -> str:
        definitions = [above_helper + helper for helper in self.helpers] + [above_entry + self.entry]
        uses_math = any(re.search(r"\bmath\.", definition) for definition in definitions)
        head = "import math\n" * uses_math + "import numpy as np\n" + imports
        return "\n\n\n".join(["\n\n".join([head.strip(), *self.constants]), *definitions]) + "\n"


@deep_recursion()
def write_module(checked: Checked, entry: str, idiom: Idiom, writer: type[BodyWriter] = BodyWriter) -> Module:
    if idiom.infers_types and lacks_a_base_case(checked.program, entry):
        raise Unsupported("a recursive function with no path that does not recurse")
    scope = Scope(checked, entry, idiom)
    # A ufunc is called as its core function, so an entry that is called is written again among the helpers.
    kernel = _definition(writer(scope, scope.entry), "kernel", {})
    helpers = []
    while scope.pending:
        callee = scope.pending.pop()
        helpers.append(_definition(writer(scope, callee), scope.refer(callee), scope.defaults(callee)))
    constants = [
        f"{scope.name(name)} = {text(scope.constant(t.Name(name), dtype))}"
        for name, dtype in checked.constant_types.items()
        if isinstance(dtype, DType)
    ]
    return Module(checked.functions[entry], scope.entry.params, tuple(constants), tuple(reversed(helpers)), kernel)


def _definition(writer: BodyWriter, name: str, defaults: dict[str, t.Expr]) -> str:
    function = typing.cast(t.Function, writer.instance.function)
    params = [
        writer.scope.name(param.name) + (f"={text(defaults[param.name])}" if param.name in defaults else "")
        for param in function.params
    ]
    return "\n".join([f"def {name}({', '.join(params)}):", *print_body(writer.block(function.body))])
