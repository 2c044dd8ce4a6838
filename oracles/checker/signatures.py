"""The rules for a function's parameters and decorator."""

from __future__ import annotations

from ..dtypes import ArrayType, DType, Type, array_of
from ..errors import KernelError
from ..tree import Function, Layout, Param

MAX_RANK = 32
MAX_OPERANDS = 64


def declared_params(function: Function) -> tuple[Type, ...]:
    """The types of the parameters. An array's rank is None if it is left to the caller."""
    _check_order(function.params)
    if function.is_ufunc and len(function.params) + (function.kind == "vectorize") > MAX_OPERANDS:
        raise KernelError("PP901", f"a ufunc has at most {MAX_OPERANDS} operands")
    if function.kind == "guvectorize":
        layout = _checked_layout(function)
        cores = layout.cores
        types = tuple(_with_core(param, len(core)) for param, core in zip(function.params, cores, strict=True))
        _check_extents(function.params, cores)
        return types
    if function.kind == "vectorize":
        scalars = all(isinstance(param.type, DType) for param in function.params)
        if not (scalars and function.params and function.returns):
            raise KernelError("PP301", "a @vectorize kernel takes one or more scalars, and returns a scalar")
    if function.kind == "workgroup" and function.returns:
        raise KernelError("PP301", "a workgroup kernel returns None")
    return tuple(plain_type(param.type) for param in function.params)


def plain_type(annotated: Type) -> Type:
    """The type that an annotation stands for. Of an array's, only the element type and the rank are kept."""
    if isinstance(annotated, DType):
        return annotated
    if annotated.rank is None:
        return ArrayType(annotated.dtype)
    if isinstance(annotated.layout, tuple) and len(annotated.layout) != annotated.rank:
        raise KernelError("PP107", "Shape and Strides give different ranks")
    if not 1 <= annotated.rank <= MAX_RANK:
        raise KernelError("PP901" if annotated.rank else "PP107", f"an array's rank is from 1 to {MAX_RANK}")
    return array_of(annotated.dtype, annotated.rank)


def _check_order(params: tuple[Param, ...]) -> None:
    kinds = [("positional", "either", "keyword").index(param.kind) for param in params]
    defaults = [param.default is not None for param in params if param.kind != "keyword"]
    if kinds != sorted(kinds) or defaults != sorted(defaults):
        raise KernelError("PP000", "the parameters are in an order that Python refuses")
    if len({param.name for param in params}) < len(params):
        raise KernelError("PP000", "two parameters have one name")


def _checked_layout(function: Function) -> Layout:
    layout = function.layout
    if layout is None or not layout.inputs or not layout.outputs:
        raise KernelError("PP301", "a layout signature has at least one input and one output")
    if len(layout.inputs) + len(layout.outputs) != len(function.params):
        raise KernelError("PP301", f'the layout "{layout}" does not fit {len(function.params)} parameters')
    if function.returns or any(isinstance(param.type, DType) for param in function.params[len(layout.inputs) :]):
        raise KernelError("PP301", "a @guvectorize kernel returns None, and its outputs are arrays")
    return layout


def _check_extents(params: tuple[Param, ...], cores: tuple[tuple[str, ...], ...]) -> None:
    """Raises KernelError unless the Shapes agree on each core dimension, and a core of `()` has one element."""
    extents = {"()": 1}
    for param, core in zip(params, cores, strict=True):
        shape = param.type.shape if isinstance(param.type, ArrayType) else None
        for name, extent in zip(core or ("()",), shape or (), strict=False):
            if extent is not None and extents.setdefault(name, extent) != extent:
                raise KernelError("PP301", f"the Shape of {param.name} has {extent} where {name} is {extents[name]}")


def _with_core(param: Param, core_rank: int) -> Type:
    if isinstance(param.type, DType) and core_rank == 0:
        return param.type
    if isinstance(param.type, DType) or param.type.rank not in (None, max(core_rank, 1)):
        raise KernelError("PP301", f"the layout gives {param.name} {core_rank} dimensions, but it is {param.type}")
    return plain_type(array_of(param.type.dtype, max(core_rank, 1)))
