"""Passes that move types towards Int64 and Float64, and strip array annotations."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...oracles.case import Case
from ...oracles.dtypes import (
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT64,
    ArrayType,
    DType,
    array_of,
    element_type,
)
from ...oracles.tree import Cast, Declare, Function, MakeComplex, Node, Param, Program, Shared, transform, walk_paths
from .numbers import converted
from .operands import array_at, with_array
from .order import written_type
from .subject import Subject

_SIMPLER = {
    "b": (INT64,),
    "i": (INT64, INT32),
    "u": (INT64, UINT64),
    "f": (FLOAT64, FLOAT32),
    "c": (FLOAT64, COMPLEX128),
}


def simplify_types(subject: Subject) -> Iterator[Case]:
    """Replaces one type by another everywhere, and then in one place at a time."""
    written = [(path, node, type_) for path, node in walk_paths(subject.program) if (type_ := written_type(node))]
    present = dict.fromkeys(element_type(type_) for _, _, type_ in written)
    for old in present:
        for new in (*_SIMPLER[old.kind], *present):
            yield _fit_input(subject.with_program(with_type(subject.program, old, new)))
    for path, node, type_ in written:
        if isinstance(type_, ArrayType):
            for plain in (ArrayType(type_.dtype), array_of(type_.dtype, type_.rank or 1)):
                yield subject.replacing(path, replace(node, type=plain))
        if not isinstance(node, Function):  # that would only add a conversion
            old = element_type(type_)
            yield _fit_input(subject.replacing(path, _retyped(old, _SIMPLER[old.kind][0], node)))


def with_type(program: Program, old: DType, new: DType) -> Program:
    """The program with the type `old` replaced by `new` everywhere. The result need not be valid."""
    return transform(program, partial(_retyped, old, new))


def _retyped(old: DType, new: DType, node: Node) -> Node:
    match node:
        case Cast(dtype=dtype) | Shared(dtype=dtype) if dtype is old:
            return replace(node, dtype=new)
        case MakeComplex(dtype=dtype) if dtype is old:
            return replace(node, dtype=new) if new.is_complex else Cast(new, node.real)
        case Function(returns=dtype) if dtype is old:
            return replace(node, returns=new)
        case Param(type=type_) | Declare(type=type_) if element_type(type_) is old:
            return replace(node, type=replace(type_, dtype=new, layout=None) if isinstance(type_, ArrayType) else new)
    return node


def _fit_input(case: Case) -> Case:
    """Converts each operand to the type that the kernel now gives it."""
    function, (input_,) = case.function, case.inputs
    wanted = [element_type(param.type) for param in function.params] + [function.returns]
    for position, (operand, dtype) in enumerate(zip(input_.operands, wanted, strict=False)):
        if dtype and dtype is not operand.dtype:
            input_ = with_array(input_, position, converted(array_at(input_, position), dtype))
    return replace(case, inputs=(input_,))
