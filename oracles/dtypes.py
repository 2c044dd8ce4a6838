"""The types of the kernel language."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Literal


class DType(Enum):
    """A scalar type. Its kind is NumPy's letter: b, i, u, f or c."""

    BOOL = ("Bool", "b", 1)
    INT8 = ("Int8", "i", 1)
    INT16 = ("Int16", "i", 2)
    INT32 = ("Int32", "i", 4)
    INT64 = ("Int64", "i", 8)
    UINT8 = ("UInt8", "u", 1)
    UINT16 = ("UInt16", "u", 2)
    UINT32 = ("UInt32", "u", 4)
    UINT64 = ("UInt64", "u", 8)
    FLOAT16 = ("Float16", "f", 2)
    FLOAT32 = ("Float32", "f", 4)
    FLOAT64 = ("Float64", "f", 8)
    COMPLEX64 = ("Complex64", "c", 8)
    COMPLEX128 = ("Complex128", "c", 16)

    # Members are singletons, and Enum's own hash is slow enough to show in a campaign's profile.
    __hash__ = object.__hash__

    def __init__(self, spelling: str, kind: str, size: int) -> None:
        self.spelling = spelling
        self.numpy_name = spelling.lower()
        self.kind = kind
        self.size = size
        self.bits = 8 * size
        self.is_bool = kind == "b"
        self.is_signed = kind == "i"
        self.is_unsigned = kind == "u"
        self.is_integer = kind in "iu"
        self.is_float = kind == "f"
        self.is_complex = kind == "c"
        # The place in the order Bool < integer < float < complex.
        self.level = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}[kind]
        # The limits have a meaning for Bool and the integers only.
        self.min = -(1 << self.bits - 1) if self.is_signed else 0
        self.max = 1 if self.is_bool else self.min + (1 << self.bits) - 1

    @property
    def part(self) -> DType:
        """The type of the real part."""
        return dtype_of("f", self.size // 2) if self.is_complex else self

    def wrap(self, value: int) -> int:
        """The value of this integer type, or of Bool, that has the same low bits."""
        return (value - self.min) % (self.max - self.min + 1) + self.min

    def __str__(self) -> str:
        return self.spelling

    def __repr__(self) -> str:
        return self.name


BOOL, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = DType

SIGNED = (INT8, INT16, INT32, INT64)
UNSIGNED = (UINT8, UINT16, UINT32, UINT64)
INTEGERS = SIGNED + UNSIGNED
FLOATS = (FLOAT16, FLOAT32, FLOAT64)
COMPLEXES = (COMPLEX64, COMPLEX128)
REALS = (BOOL, *INTEGERS, *FLOATS)
DTYPES = REALS + COMPLEXES

SMALLEST_NORMAL = {FLOAT16: 2.0**-14, FLOAT32: 2.0**-126, FLOAT64: 2.0**-1022}
BY_NUMPY_NAME = {dtype.numpy_name: dtype for dtype in DTYPES}
BUILTIN_NAMES = {BOOL: "bool", INT64: "int", FLOAT64: "float", COMPLEX128: "complex"}
SHORT_NAMES = {dtype: f"{dtype.kind}{dtype.bits}" for dtype in DTYPES if dtype is not BOOL}
_BY_KIND_AND_SIZE = {(dtype.kind, dtype.size): dtype for dtype in DTYPES}


def dtype_of(kind: str, size: int) -> DType:
    return _BY_KIND_AND_SIZE[kind, size]


@dataclass(frozen=True, slots=True)
class ArrayType:
    """`Array[dtype]`. `shape` and `layout` are as annotated, where None is an extent or stride left open."""

    dtype: DType
    shape: tuple[int | None, ...] | None = None
    layout: Literal["COrder", "FOrder"] | tuple[int | None, ...] | None = None

    @property
    def rank(self) -> int | None:
        if self.shape is not None:
            return len(self.shape)
        return len(self.layout) if isinstance(self.layout, tuple) else None

    def __str__(self) -> str:
        return f"Array[{self.dtype}]" if self.rank is None else f"Array[{self.dtype}] of rank {self.rank}"


def array_of(dtype: DType, rank: int) -> ArrayType:
    """The type that an array expression has: an element type and a rank, and nothing more."""
    return ArrayType(dtype, (None,) * rank)


Type = DType | ArrayType


def element_type(kind: Type) -> DType:
    """The dtype of an array's elements, or of a scalar."""
    return kind.dtype if isinstance(kind, ArrayType) else kind
