"""What a NumPy program contains, as enums and records.

As in `features/vocabulary.py`, whose flows and layouts these join, a feature's `text` is its stored form.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import partial
from itertools import zip_longest
from types import MethodDescriptorType
from typing import Any, NamedTuple

import numpy as np

from ....oracles.ordinary.families import ufunc_named
from ....oracles.ordinary.operations import IN_PLACE, INDEX, STORE
from ...features.vocabulary import Untyped


class Form(Enum):
    """A kind of statement that POST Python lacks."""

    PRANGE = "prange"
    REBIND = "rebind"  # a variable is assigned again
    REBIND_IN_BLOCK = "rebind-in-block"
    FLAT = "flat"  # an array's `.flat`
    RETYPE_IN_BLOCK = "retype-in-block"  # a scalar's type depends on the path taken

    def __init__(self, word: str) -> None:
        self.text = f"form:{word}"


class Trait(StrEnum):
    """Something true of an operand, or of an operation as a whole."""

    BOOL = "bool"
    INT = "int"
    UINT = "uint"
    UINT64 = "uint64"  # no integer holds both it and a signed one
    FLOAT = "float"
    COMPLEX = "complex"
    SCALAR = "scalar"
    VECTOR = "1d"
    MATRIX = "2d"
    TENSOR = "3d"  # or more
    TUPLE = "tuple"
    FORTRAN = "fortran"
    STRIDED = "strided"
    MIXED = "mixed"  # its arrays have different dtypes
    BROADCAST = "broadcast"  # it stretches an axis of length 1
    UNARY = "unary"  # `np.where` with only a condition
    METHOD = "method"
    FUNCTION = "function"  # `np.sum(a)`, and not `a.sum()`
    BUILTIN = "builtin"  # `abs(a)`, and not `np.abs(a)`
    NEW_AXIS = "newaxis"
    NEW_AXIS_FIRST = "newaxis-first"
    ELLIPSIS = "ellipsis"
    MASKS = "masks"  # a subscript has several
    STEP = "step"
    NEGATIVE_STEP = "negative-step"
    # Where an array came from. To a compiler that is lazy, each is a type of its own.
    VIEW = "view"
    TRANSPOSED = "transposed"
    SELECTED = "selected"
    COMPUTED = "computed"


@dataclass(frozen=True, slots=True)
class Use:
    """An operation, or one fact about it: `op:sum`, `op:sum:axis=`, `op:dot:mixed`, `op:dot:1:strided`."""

    name: str
    operand: int | None = None
    trait: Trait | None = None
    keyword: str = ""

    @property
    def text(self) -> str:
        parts = self.name.replace(" ", "-"), self.operand, self.trait, self.keyword and f"{self.keyword}="
        return ":".join(["op", *(str(part) for part in parts if part not in (None, ""))])


@dataclass(frozen=True, slots=True)
class Parameter:
    """An argument of some dtype or rank: `param:int8`, `param:2d`."""

    kind: str

    @property
    def text(self) -> str:
        return f"param:{self.kind}"


class Origin(NamedTuple):
    """Where an array came from. These are looked up by `id`, so the array is kept alive."""

    trait: Trait
    array: np.ndarray


Feature = Untyped | Form | Use | Parameter

_KINDS = {"b": Trait.BOOL, "i": Trait.INT, "u": Trait.UINT, "f": Trait.FLOAT, "c": Trait.COMPLEX}
_RANKS = (Trait.SCALAR, Trait.VECTOR, Trait.MATRIX, Trait.TENSOR)


def texts(features: Iterable[Feature]) -> frozenset[str]:
    return frozenset(feature.text for feature in features)


def uses_of(
    name: str, operands: Sequence[Any], function: Callable[..., Any], origins: Mapping[int, Origin]
) -> Iterator[Use]:
    """Yields the features of one operation. A subscript with arrays is another operation, whose operand 1 they are."""
    called, keywords = (function.func, function.keywords) if isinstance(function, partial) else (None, {})
    whole = []
    if isinstance(called, MethodDescriptorType):
        whole.append(Trait.METHOD)
    elif called is abs and isinstance(operands[0], np.ndarray):
        whole.append(Trait.BUILTIN)
    elif called is getattr(np, name, ...) and hasattr(np.ndarray, name):
        whole.append(Trait.FUNCTION)
    numbered, arrays = list(enumerate(operands)), _arrays(operands)
    if name in (INDEX, STORE):
        arrays = _arrays(parts := _parts(operands[1]))
        if arrays:
            name += " by mask" if arrays[0].dtype == bool else " by array" + "s" * (len(arrays) > 1)
        numbered[1:2] = [(1, array) for array in arrays]
        whole += _index_traits(parts)
    else:
        whole += [Trait.MIXED] * (len({each.dtype for each in arrays}) > 1)
        whole += [Trait.UNARY] * (name == "where" and len(operands) == 1)
        whole += [Trait.TUPLE] * any(type(each) is tuple for each in keywords.values())
        whole += [Trait.BROADCAST] * (is_ufunc(name) and _stretches(arrays))
    yield Use(name)
    yield from (Use(name, trait=trait) for trait in whole)
    yield from (Use(name, keyword=keyword) for keyword in keywords)
    yield from (Use(name, number, trait) for number, operand in numbered for trait in _traits(operand))
    yield from (Use(name, number, origins[id(x)].trait) for number, x in numbered if id(x) in origins)


def origin_of(name: str, operands: Sequence[Any], result: np.ndarray) -> Origin | None:
    if name == INDEX:
        return Origin(Trait.SELECTED if _arrays(_parts(operands[1])) else Trait.VIEW, result)
    if name in ("T", "transpose"):
        return Origin(Trait.TRANSPOSED, result)
    return Origin(Trait.COMPUTED, result) if is_ufunc(name) else None


def is_ufunc(name: str) -> bool:
    """Whether an operation works element by element, in place or not."""
    return ufunc_named(name.removesuffix(IN_PLACE)) is not None


def _arrays(values: Iterable[Any]) -> list[np.ndarray]:
    return [each for each in values if isinstance(each, np.ndarray)]


def _parts(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def _stretches(arrays: Sequence[np.ndarray]) -> bool:
    return any(len(set(sides) - {None}) > 1 for sides in zip_longest(*(each.shape[::-1] for each in arrays)))


def _index_traits(parts: Sequence[Any]) -> list[Trait]:
    found = {
        Trait.TUPLE: len(parts) > 1,
        Trait.NEW_AXIS: any(part is None for part in parts),
        Trait.NEW_AXIS_FIRST: any(part is None for part in parts[:1]),
        Trait.MASKS: sum(part.dtype == bool for part in _arrays(parts)) > 1,
        Trait.ELLIPSIS: any(part is ... for part in parts),
        Trait.STEP: any(isinstance(part, slice) and part.step is not None for part in parts),
        Trait.NEGATIVE_STEP: any(isinstance(part, slice) and (part.step or 1) < 0 for part in parts),
    }
    return [trait for trait, is_there in found.items() if is_there]


def _traits(value: Any) -> Iterator[Trait]:
    if type(value) is tuple:
        yield Trait.TUPLE
        yield from (trait for item in value if isinstance(item, np.ndarray) for trait in _traits(item))
    elif isinstance(value, np.ndarray | np.number | np.bool | int | float | complex):
        array = np.asarray(value)
        yield Trait.UINT64 if array.dtype == np.uint64 else _KINDS.get(array.dtype.kind, Trait.INT)
        yield _RANKS[min(array.ndim, 3)]
        if not array.flags.c_contiguous:
            yield Trait.FORTRAN if array.flags.f_contiguous else Trait.STRIDED
