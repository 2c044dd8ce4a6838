"""How values lie in memory, and the call of a core function on operands in memory. Every entry point uses these."""

from collections.abc import Sequence
from typing import NamedTuple

from .ir.builder import Builder
from .ir.dtypes import FLOAT16, Dtype
from .ir.exports import Export
from .ir.types import F32, F64, I64, PTR, U16, Operand, const


class Place(NamedTuple):
    """Where one operand is: its first element, and its core's extents and byte strides."""

    address: Operand
    shape: tuple[Operand, ...] = ()
    strides: tuple[Operand, ...] = ()


def half_bits(builder: Builder, value: Operand) -> Operand:
    """The bits of a float, rounded to Float16."""
    return builder.op("to_half", U16, value if value.type is F64 else builder.op("cast", F64, value))


def _part_addresses(builder: Builder, dtype: Dtype, address: Operand) -> list[Operand]:
    if len(dtype.parts) == 1:
        return [address]
    return [address, builder.offset(address, const(I64, dtype.type.size))]


def load_element(builder: Builder, dtype: Dtype, address: Operand) -> tuple[Operand, ...]:
    if dtype is FLOAT16:
        return (builder.op("from_half", F32, builder.load(U16, address)),)
    return tuple([builder.load(dtype.type, each) for each in _part_addresses(builder, dtype, address)])


def store_element(builder: Builder, dtype: Dtype, address: Operand, parts: Sequence[Operand]) -> None:
    if dtype is FLOAT16:
        parts = [half_bits(builder, parts[0])]
    for each, part in zip(_part_addresses(builder, dtype, address), parts, strict=True):
        builder.store(each, part)


def allocate_input_copies(builder: Builder, export: Export) -> dict[int, Operand]:
    """Room for each `Array` input whose core is `()`; call this in the entry point's outermost region.

    NumPy passes such an input uncopied even when it is also an output, and the kernel may write before it reads.
    """
    cores = export.layout.inputs if export.layout else ()
    return {
        index: builder.op("alloc", PTR, attr=export.parameters[index].dtype.size)
        for index, core in enumerate(cores)
        if not core and export.parameters[index].shape is not None
    }


def call_core(builder: Builder, export: Export, places: Sequence[Place], copies: dict[int, Operand]) -> None:
    """Run the core function once. There is a place for each of `export.operand_dtypes`."""
    args: list[Operand] = []
    for index, (parameter, place) in enumerate(zip(export.parameters, places, strict=False)):
        dtype, address = parameter.dtype, place.address
        if parameter.shape is None:
            args += load_element(builder, dtype, address)
        elif place.shape:
            args += (address, *place.shape, *place.strides)
        else:
            if index in copies:
                store_element(builder, dtype, copies[index], load_element(builder, dtype, address))
            args += (copies.get(index, address), const(I64, 1), const(I64, 0))
    results = builder.call(export.core, args, export.result.parts if export.result else ())
    if export.result:
        store_element(builder, export.result, places[-1].address, results)
