"""Addresses of rows and elements, and the storage of local arrays."""

from collections.abc import Sequence

from ..abi import load_element, store_element
from ..ir import dtypes
from ..ir.builder import Builder
from ..ir.dtypes import Dtype, Order
from ..ir.nodes import Failure
from ..ir.types import I64, U64, Const, Operand, const, zero
from .conversions import cast_operand
from .refusal import Refusal
from .values import Scalar, View

_LONGEST_UNROLLED_FILL = 8


def position_of(builder: Builder, view: View, index: Scalar, failure: Failure | None) -> Operand:
    """`index` counted from the front of the first axis. With a `failure`, it is checked."""
    if index.dtype.order > Order.INTEGER:
        raise Refusal("PP100", f"an index must be an integer, not {index.dtype}")
    extent = view.shape[0]
    position = cast_operand(builder, index.operand, I64)
    if index.dtype in dtypes.SIGNED and not (isinstance(position, Const) and position.value >= 0):
        from_end = builder.binary("add", position, extent)
        position = builder.select(builder.binary("lt", position, 0), from_end, position)
    if failure:
        outside = builder.binary("le", cast_operand(builder, extent, U64), cast_operand(builder, position, U64))
        builder.exit_if(outside, "fail", attr=failure)
    return position


def row(builder: Builder, view: View, position: Operand) -> View:
    """One step down the first axis. A view of rank 0 is the place of an element."""
    address = builder.offset(view.address, builder.binary("mul", position, view.strides[0]))
    return View(view.dtype, (address, *view.shape[1:], *view.strides[1:]))


def read(builder: Builder, view: View) -> Scalar | View:
    return view if view.rank else Scalar(view.dtype, load_element(builder, view.dtype, view.address))


def fill(builder: Builder, address: Operand, dtype: Dtype, elements: Sequence[Scalar], repeats: int) -> View:
    """Store `elements * repeats` at `address`."""
    length = len(elements) * repeats
    view = View(dtype, (address, const(I64, length), const(I64, dtype.size)))

    def store(position: Operand, element: Scalar) -> None:
        store_element(builder, dtype, row(builder, view, position).address, element.parts)

    if repeats > _LONGEST_UNROLLED_FILL:
        builder.for_(zero(I64), view.shape[0], (), lambda position: store(position, elements[0]))
    else:
        for position, element in enumerate(list(elements) * repeats):
            store(const(I64, position), element)
    return view


def free_slot(builder: Builder, slots: Sequence[Operand], held: Sequence[Operand]) -> Operand:
    """One of `slots` that is not among the addresses `held`, of which there are fewer."""
    chosen = slots[-1]
    for slot in slots[:-1]:
        taken = builder.binary("eq", slot, held[0])
        for address in held[1:]:
            taken = builder.binary("or", taken, builder.binary("eq", slot, address))
        chosen = builder.select(taken, chosen, slot)
    return chosen
