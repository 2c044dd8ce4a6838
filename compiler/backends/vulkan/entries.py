"""The passes that give each export an entry point.

One invocation runs a ufunc on one outer element, or an undecorated function whole, or its part of a workgroup kernel.
"""

from collections.abc import Callable
from dataclasses import replace

from ...abi import Place, allocate_input_copies, call_core, store_element
from ...ir.builder import Builder
from ...ir.exports import Export
from ...ir.nodes import Failure, Function, Module
from ...ir.types import BOOL, I32, I64, U32, UNSIGNED_OF_WIDTH, Operand, Type, Value, zero
from . import layout
from .intrinsics import INVOCATIONS, Intrinsic, read_word, report
from .layout import ArrayFields, Field

_SPARSE_SUBGROUPS = Failure(
    "lanes", "the driver does not fill a subgroup before it starts the next, in a group of this size"
)


def element_name(export: Export) -> str:
    return f"{export.name}#element"


def main_name(export: Export) -> str:
    return f"{export.name}#main"


def add_elements(module: Module) -> Module:
    """For each export, a function that finds this invocation's operands and calls the core on them."""
    functions = {name: replace(function, exported=False) for name, function in module.functions.items()}
    for export in module.exports:
        builder = Builder()
        fill = _ufunc_element if export.layout else _function_element
        body = builder.region((), lambda fill=fill, builder=builder, export=export: fill(builder, export), "return")
        functions[element_name(export)] = Function(element_name(export), body, (), exported=True)
    return replace(module, functions=functions)


def _read(builder: Builder, field: Field) -> Value:
    return builder.op("intrinsic", field.type, attr=field)


def _read_varying(builder: Builder, field: Field) -> Value:
    """For what a kernel computes with. Lavapipe 22 takes exponential time to prove that a long computation on push
    constants alone is the same in every invocation, and gives up at once on one that passed through `opaque`."""
    return builder.unary("opaque", _read(builder, field))


def _read_strides(builder: Builder, fields: tuple[Field, ...]) -> tuple[Operand, ...]:
    return tuple([builder.op("convert", I64, _read(builder, field)) for field in fields])


def _ufunc_element(builder: Builder, export: Export) -> None:
    assert export.layout is not None
    fields = layout.ufunc_fields(export)
    copies = allocate_input_copies(builder, export)
    index = builder.op("convert", I32, builder.op("intrinsic", U32, attr=layout.INVOCATION))
    extents = {name: _read_varying(builder, field) for name, field in fields.extents.items()}
    places = []
    for core, start, step, strides in zip(export.layout.cores, *fields[:3], strict=True):
        distance = builder.op("convert", I64, builder.binary("mul", index, _read(builder, step)))
        address = builder.offset(_read(builder, start), distance)
        places.append(Place(address, tuple([extents[name] for name in core]), _read_strides(builder, strides)))
    call_core(builder, export, places, copies)


def _function_element(builder: Builder, export: Export) -> None:
    fields = layout.function_fields(export)
    args: list[Operand] = []
    for parameter, own in zip(export.parameters, fields.parameters, strict=True):
        if isinstance(own, ArrayFields):
            args += [_read(builder, own.address), *(_read_varying(builder, field) for field in own.extents)]
            args += _read_strides(builder, own.strides)
        else:
            args += [_from_bits(builder, _read_varying(builder, field), parameter.dtype.type) for field in own]
    results = builder.call(export.core, args, export.result.parts if export.result else ())
    if export.result:
        store_element(builder, export.result, _read(builder, fields.result), results)


def _from_bits(builder: Builder, bits: Value, type_: Type) -> Value:
    if type_ is BOOL:
        return builder.binary("ne", bits, 0)
    integer = UNSIGNED_OF_WIDTH[type_.bits] if type_.is_float else type_
    value = bits if integer is bits.type else builder.op("cast", integer, bits)
    return builder.op("bitcast", type_, value) if type_.is_float else value


def add_mains(module: Module) -> Module:
    """Wraps each element function, which by now returns a status if it can fail, in the shader's `main`."""
    functions = dict(module.functions)
    for export in module.exports:
        element = functions[element_name(export)] = replace(functions[element_name(export)], exported=False)
        functions[main_name(export)] = main_function(export, element)
    return replace(module, functions=functions)


def main_function(
    export: Export, element: Function, check: Callable[[Builder, Operand], Operand] | None = None
) -> Function:
    """Calls `element` and stores its status. `check` is given that status, and returns the one to store instead."""
    builder = Builder()

    def call() -> Operand | None:
        (status,) = builder.call(element.name, (), element.results) or (None,)
        return check(builder, status or zero(U32)) if check else status

    def run(index: Value) -> None:
        if status := call():
            distance = builder.op("convert", I32, builder.binary("mul", index, 4))
            builder.store(builder.offset(_read(builder, layout.STATUS), distance), status)

    def body() -> None:
        index = builder.op("intrinsic", U32, attr=layout.INVOCATION)
        builder.if_(builder.binary("lt", index, _read(builder, layout.COUNT)), lambda: run(index))

    def group_body() -> None:
        if export.workgroup and export.workgroup.uses_subgroups:
            # The index is made from the subgroup and the lane, so a gap in those pushes some index past the end.
            is_past = builder.binary("le", read_word(builder, INVOCATIONS), read_word(builder, Intrinsic.LOCAL_INDEX))
            builder.if_(is_past, lambda: report(builder, status_of(builder, _SPARSE_SUBGROUPS)))
        if status := call():
            builder.if_(builder.binary("ne", status, 0), lambda: report(builder, status))

    region = builder.region((), group_body if export.workgroup else body, "return")
    return Function(main_name(export), region, (), exported=True)


def status_of(builder: Builder, failure: Failure) -> Value:
    """The number, never 0, that the emitter gives to `failure`."""
    return builder.op("intrinsic", U32, attr=failure)
