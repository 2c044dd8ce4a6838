"""The exports of an entry file, and the rules of §9.1 that keep their symbols apart."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..errors import Diagnostic
from ..ir.exports import Export, Parameter
from ..ir.nodes import Function
from ..ir.stores import stored_addresses
from ..ir.types import BOOL, PTR
from ..ir.workgroups import Workgroup
from .refusal import Refusal
from .signatures import Formal, Signature
from .symbols import ArrayType, Constant, Definition, Unit


def exported_definitions(entry: Unit) -> dict[str, Definition]:
    exported: dict[str, Definition] = {}
    listed = None if entry.all_names is None else set(entry.all_names)
    for name, symbol in entry.symbols.items():
        if not isinstance(symbol, Definition) or name.startswith("_") or (listed is not None and name not in listed):
            continue
        if symbol.name.startswith("_"):
            message = f"`{name}` would export the private function `{symbol.name}`"
            entry.report(Refusal("PP501", message), entry.bound_at[name])
        else:
            exported[name] = symbol
    return exported


def make_export(name: str, definition: Definition, signature: Signature, ranks: Sequence[int], core: str) -> Export:
    return Export(
        name=name,
        core=core,
        parameters=tuple(_parameter(*pair) for pair in zip(signature.formals, ranks, strict=True)),
        result=signature.result,
        layout=signature.layout,
        location=definition.unit.source.locate(definition.node),
        module=definition.unit.name,
        defined_as=definition.name,
        doc=ast.get_docstring(definition.node),
        workgroup=Workgroup() if signature.is_workgroup else None,
    )


def _parameter(formal: Formal, rank: int) -> Parameter:
    if isinstance(formal.type, ArrayType):
        return Parameter(
            formal.name, formal.type.dtype, formal.type.shape or (None,) * rank, None, not formal.by_position
        )
    core = formal.default.function if formal.default and not formal.default.parts else ""
    return Parameter(
        formal.name, formal.type, None, _python_value(formal.default), not formal.by_position, default_core=core
    )


def _python_value(constant: Constant | None) -> bool | int | float | complex | None:
    if not constant or not constant.parts:
        return None
    first, *imaginary = constant.parts
    if imaginary:
        return complex(first.value, imaginary[0].value)
    return bool(first.bits) if first.type is BOOL else first.value


def note_stores(exports: Sequence[Export], functions: Mapping[str, Function]) -> list[Export]:
    """The exports with `is_stored_to` set on each array that may be written. NumPy sees to a ufunc's."""
    if all(export.layout or not any(each.shape for each in export.parameters) for export in exports):
        return list(exports)
    stored = stored_addresses(functions)

    def noted(export: Export) -> Export:
        addresses = (param for param in functions[export.core].params if param.type is PTR)
        parameters = [
            each._replace(is_stored_to=next(addresses) in stored) if each.shape else each for each in export.parameters
        ]
        return replace(export, parameters=tuple(parameters))

    return [noted(export) for export in exports]


def check_public_names(units: Iterable[Unit]) -> None:
    owners: dict[str, Unit] = {}
    for unit in units:
        for definition in unit.definitions:
            owner = owners.setdefault(definition.name, unit)
            if owner is not unit and not definition.name.startswith("_"):
                message = f"module `{owner.name}` also has a public function `{definition.name}`"
                unit.report(Refusal("PP501", message), definition.node)


def symbol_collisions(exports: Sequence[Export]) -> list[Diagnostic]:
    symbols = {export.symbol: export for export in exports}
    return [
        Diagnostic.at(export.location, "PP501", f"`{name}` is the symbol that exports `{symbols[name].name}`")
        for export in exports
        for name in ([export.name, export.loop_symbol] if export.layout else [export.name])
        if name in symbols
    ]
