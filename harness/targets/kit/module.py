"""Writes a kernel and all that it calls as one module. The entry is always named `kernel`."""

from __future__ import annotations

import re
import typing
from collections.abc import Sequence
from dataclasses import dataclass

from ....oracles import tree as t
from ....oracles.checker import check
from ....oracles.dtypes import ArrayType, DType, Type, array_of, element_type
from ....oracles.nesting import deep_recursion
from ....oracles.printer import print_body
from ....oracles.printer import print_expression as text
from ..base import Unsupported
from .idiom import Idiom
from .recursion import lacks_a_base_case
from .scope import Scope
from .statements import BodyWriter

_IMPORTS = {"math": "import math", "np": "import numpy as np"}


@dataclass(frozen=True, slots=True)
class Module:
    """A kernel's definitions as text, with no decorators. `params` are the entry's types, with each array's rank."""

    idiom: Idiom
    function: t.Function
    params: tuple[Type, ...]
    constants: tuple[str, ...]
    helpers: tuple[str, ...]
    entry: str

    def text(self, types: Sequence[str] = ()) -> str:
        """Returns the whole module. `types` stand for those of the entry's parameters, in its decorator."""
        idiom, function = self.idiom, self.function
        operands = [*self.params, *filter(None, [function.returns])]
        arrays = [array_of(element_type(kind), 1 + _rank(kind)) for kind in operands]
        call = f"kernel({', '.join(f'a{number}[i]' for number in range(len(self.params)))})"
        entry = idiom.row("entries", function.kind).format(
            definition=self.entry,
            types=", ".join(types or map(idiom.declared, self.params)),
            returns=idiom.declared(function.returns),
            layout=function.ufunc_layout,
            outer_params=", ".join(_declaration(idiom, idiom.param, f"a{n}", kind) for n, kind in enumerate(arrays)),
            outer_call=f"a{len(self.params)}[i] = {call}" if function.returns else call,
        )
        definitions = [idiom.helper.format(definition=helper) for helper in self.helpers] + [entry.strip("\n")]
        code = "\n".join([*self.constants, *definitions])
        imports = [line for name, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){name}\.", code)]
        # A compiler may read its directives only from the first lines.
        comments, own = re.findall(r"(?s)\A((?:#[^\n]*\n)*)(.*)", f"{idiom.imports}\n")[0]
        head = comments + "\n".join([*imports, own.strip()]).strip()
        return "\n\n\n".join(["\n\n".join([head, *self.constants]), *definitions]).strip() + "\n"


def print_kernel(program: t.Program, entry: str, idiom: Idiom) -> str:
    """Returns a module in the idiom, in which the function `entry` is named `kernel`."""
    return write_module(program, entry, idiom).text()


@deep_recursion()
def write_module(program: t.Program, entry: str, idiom: Idiom, writer: type[BodyWriter] = BodyWriter) -> Module:
    checked = check(program)
    if idiom.infers_types and lacks_a_base_case(program, entry):
        raise Unsupported("a recursive function with no path that does not recurse")
    scope = Scope(checked, entry, idiom)
    # A ufunc is called as its core function, so an entry that is called is written again among the helpers.
    kernel = _definition(writer(scope, scope.entry), "kernel", {})
    helpers = []
    while scope.pending:
        callee = scope.pending.pop()
        helpers.append(_definition(writer(scope, callee), scope.refer(callee), scope.defaults(callee)))
    constants = [
        _declaration(idiom, idiom.constant, scope.name(name), dtype, text(scope.constant(t.Name(name), dtype)))
        for name, dtype in checked.constant_types.items()
        if isinstance(dtype, DType)
    ]
    function = checked.functions[entry]
    return Module(idiom, function, scope.entry.params, tuple(constants), tuple(reversed(helpers)), kernel)


def _definition(writer: BodyWriter, name: str, defaults: dict[str, t.Expr]) -> str:
    idiom, instance, scope = writer.idiom, writer.instance, writer.scope
    function = typing.cast(t.Function, instance.function)
    params = [
        _declaration(idiom, idiom.param, scope.name(param.name), kind)
        + (f"={text(defaults[param.name])}" if param.name in defaults else "")
        for param, kind in zip(function.params, instance.params, strict=True)
    ]
    body = print_body(writer.block(function.body))
    given = {param.name for param in function.params}
    variables = {scope.name(own): kind for own, kind in instance.locals.items() if own not in given}
    declared = (variables | writer.temporaries).items() if idiom.local else ()
    header = idiom.header.format(name=name, params=", ".join(params), returns=idiom.declared(function.returns))
    return "\n".join([header, *(f"    {_declaration(idiom, idiom.local, *pair)}" for pair in declared), *body])


def _declaration(idiom: Idiom, template: str, name: str, kind: Type, value: str = "") -> str:
    return template.format(name=name, type=idiom.declared(kind), value=value)


def _rank(kind: Type) -> int:
    return kind.rank or 1 if isinstance(kind, ArrayType) else 0
