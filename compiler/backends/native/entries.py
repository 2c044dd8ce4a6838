"""The IR functions that the wrapper unit calls."""

from collections.abc import Sequence
from dataclasses import replace

from ...abi import Place, allocate_input_copies, call_core, half_bits
from ...ir.builder import Builder
from ...ir.dtypes import FLOAT16, Dtype
from ...ir.exports import Export, Layout
from ...ir.nodes import Function, Module
from ...ir.rewrite import with_functions
from ...ir.types import F32, I64, PTR, U16, Operand, Type, const, zero


def loop_entry(export: Export) -> str:
    """The name of the export's ufunc loop, which takes NumPy's `args`, `dimensions` and `steps`."""
    return f"{export.name}.loop"


def call_entry(export: Export) -> str:
    """The name of the function that takes the core's parameters, with each Float16 as its bits."""
    return f"{export.name}.call" if _passes_half(export) else export.core


def abi_parts(dtype: Dtype) -> tuple[Type, ...]:
    return (U16,) if dtype is FLOAT16 else dtype.parts


def add_entries(module: Module) -> Module:
    exports = [export.as_function for export in module.exports]
    entries = [_loop(export, export.layout) for export in exports if export.layout]
    entries += [_call_with_half_bits(export) for export in exports if _passes_half(export)]
    called = {call_entry(export) for export in exports}
    functions = {
        name: function if function.exported == (name in called) else replace(function, exported=name in called)
        for name, function in module.functions.items()
    }
    return with_functions(module, functions | {entry.name: entry for entry in entries})


def _passes_half(export: Export) -> bool:
    return export.result is FLOAT16 or any(each.dtype is FLOAT16 and not each.shape for each in export.parameters)


def read_operands(
    builder: Builder, layout: Layout, args: Operand, dimensions: Operand, steps: Operand
) -> tuple[Operand, list[Place], list[Operand]]:
    """Load the number of elements, and for each operand its first core and its step along the outer loop."""

    def items(type_: Type, array: Operand, count: int) -> list[Operand]:
        return [builder.load(type_, builder.offset(array, const(I64, 8 * index))) for index in range(count)]

    cores = layout.cores
    count, *sizes = items(I64, dimensions, 1 + len(layout.dimensions))
    extents = dict(zip(layout.dimensions, sizes, strict=True))
    # First a step for each operand along the outer loop, then the strides of each one's core in turn.
    all_steps = iter(items(I64, steps, len(cores) + sum(map(len, cores))))
    outer_steps = [next(all_steps) for _ in cores]
    views = [(tuple(extents[name] for name in core), tuple(next(all_steps) for _ in core)) for core in cores]
    return count, [Place(at, *view) for at, view in zip(items(PTR, args, len(cores)), views, strict=True)], outer_steps


def _loop(export: Export, layout: Layout) -> Function:
    builder = Builder()

    def body(*params: Operand) -> None:
        copies = allocate_input_copies(builder, export)
        count, firsts, steps = read_operands(builder, layout, *params)

        def element(_: Operand, *addresses: Operand) -> Sequence[Operand]:
            places = [first._replace(address=at) for first, at in zip(firsts, addresses, strict=True)]
            call_core(builder, export, places, copies)
            return [builder.offset(at, step) for at, step in zip(addresses, steps, strict=True)]

        builder.for_(zero(I64), count, [first.address for first in firsts], element)

    return Function(loop_entry(export), builder.region((PTR, PTR, PTR), body, "return"), (), exported=True)


def _call_with_half_bits(export: Export) -> Function:
    builder = Builder()
    types: list[Type] = []
    halves: set[int] = set()
    for parameter in export.parameters:
        if parameter.dtype is FLOAT16 and not parameter.shape:
            halves.add(len(types))
        types += (PTR, *(I64,) * (2 * len(parameter.shape))) if parameter.shape else abi_parts(parameter.dtype)

    def body(*params: Operand) -> Sequence[Operand]:
        args = [builder.op("from_half", F32, each) if index in halves else each for index, each in enumerate(params)]
        results = builder.call(export.core, args, export.result.parts if export.result else ())
        return [half_bits(builder, results[0])] if export.result is FLOAT16 else results

    result_types = abi_parts(export.result) if export.result else ()
    return Function(call_entry(export), builder.region(types, body, "return"), result_types, exported=True)
