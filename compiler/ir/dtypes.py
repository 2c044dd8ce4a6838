"""The dtypes of the kernel language, and how each is held in the IR."""

from dataclasses import dataclass
from enum import IntEnum

from . import types
from .types import Type


class Order(IntEnum):
    """A value converts up this order without a cast, but not down."""

    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


@dataclass(frozen=True, eq=False, repr=False)
class Dtype:
    """One of the singletons below. A Float16 is held as the f32 of the same value, and a complex as two floats."""

    name: str
    order: Order
    size: int  # bytes in memory
    parts: tuple[Type, ...]

    @property
    def numpy_name(self) -> str:
        return self.name.lower()

    @property
    def type(self) -> Type:
        return self.parts[0]

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()


BOOL = Dtype("Bool", Order.BOOL, 1, (types.BOOL,))
INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64 = (
    Dtype(f"{'Int' if type_.signed else 'UInt'}{type_.bits}", Order.INTEGER, type_.size, (type_,))
    for type_ in types.INTEGERS
)
FLOAT16 = Dtype("Float16", Order.FLOAT, 2, (types.F32,))
FLOAT32 = Dtype("Float32", Order.FLOAT, 4, (types.F32,))
FLOAT64 = Dtype("Float64", Order.FLOAT, 8, (types.F64,))
COMPLEX64 = Dtype("Complex64", Order.COMPLEX, 8, (types.F32, types.F32))
COMPLEX128 = Dtype("Complex128", Order.COMPLEX, 16, (types.F64, types.F64))

SIGNED = (INT8, INT16, INT32, INT64)
DTYPES = (BOOL, *SIGNED, UINT8, UINT16, UINT32, UINT64, FLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128)
PART_OF_COMPLEX = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}
