"""Resolves dotted names, aliases and annotations in one module."""

from __future__ import annotations

import ast
import operator
from dataclasses import dataclass, replace

from ..dtypes import ArrayType, DType, Type
from ..errors import KernelError, located
from ..mathnames import CONSTANTS
from .modules import Definition, Entity, Member, Module, Modules, Qualifier
from .sources import parse
from .subset import excerpt

_UNCOMPILED_TYPES = ("str", "bytes", "Str", "Bytes", "DataFrame", "LazyFrame", "Series", "list", "tuple", "dict")
_SIZE_ARITHMETIC = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.FloorDiv: lambda a, b: a // b if b else 0, ast.Mod: lambda a, b: a % b if b else 0},
    **{ast.Pow: lambda a, b: a**b if 0 <= b < 64 else None, ast.LShift: lambda a, b: a << b if 0 <= b < 64 else 0},
}


@dataclass(frozen=True)
class Scope:
    modules: Modules
    module: Module
    local_names: frozenset[str] = frozenset()
    _following: tuple[Definition, ...] = ()

    def entity(self, node: ast.expr) -> Entity | None:
        """What a name or a dotted name stands for. None for a local, and for any other expression."""
        if isinstance(node, ast.Name) and node.id not in self.local_names:
            return self._unaliased(self.modules.lookup(self.module, node.id))
        if isinstance(node, ast.Attribute):
            owner = self.entity(node.value)
            if isinstance(owner, Member) and not owner.name:
                return self._unaliased(self.modules.attribute(owner, node.attr))
        return None

    def annotation(self, node: ast.expr) -> Type:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            match parse(node.value.strip(), self.module.source.file).syntax.body:
                case [ast.Expr(quoted)]:
                    return self.annotation(quoted)
        # Python does not look among a function's locals for an annotation's names.
        scope = replace(self, local_names=frozenset())
        found = scope.entity(node.value if isinstance(node, ast.Subscript) else node)
        if isinstance(node, ast.Subscript) and found == Member("postyp", "Array"):
            return scope._array(_items(node.slice))
        if isinstance(node, ast.Subscript) and found == Member("typing", "Final"):
            return scope.annotation(node.slice)
        if isinstance(found, DType | ArrayType) and not isinstance(node, ast.Subscript):
            return found
        uncompiled = isinstance(found, Member) and found.name in _UNCOMPILED_TYPES
        raise KernelError("PP900" if uncompiled else "PP107", f"{excerpt(node)} is not a type of the kernel language")

    def _unaliased(self, found: Entity) -> Entity:
        if not isinstance(found, Definition) or isinstance(found.node, ast.FunctionDef):
            return found
        if found in self._following:
            raise KernelError("PP105", f"{found.name} is defined in terms of itself")
        scope = Scope(self.modules, found.module, _following=(*self._following, found))
        value = found.node.value
        with located(found.module.source.file, found.node.lineno):
            if isinstance(value, ast.Subscript) and scope.entity(value.value) == Member("postyp", "Array"):
                return scope.annotation(value)
            target = scope._qualifier(value) if value else None
        return found if target is None or _is_number(target) else target

    def _array(self, items: list[ast.expr]) -> ArrayType:
        dtype = self.annotation(items[0]) if items else None
        if not isinstance(dtype, DType):
            raise KernelError("PP107", "the first argument of Array is a dtype")
        array = ArrayType(dtype)
        for item in items[1:]:
            match self._qualifier(item):
                case Qualifier("Shape", None) | Member("postyp", "AnyShape"):
                    pass
                case Qualifier("Shape", sizes):
                    array = replace(array, shape=sizes)
                case Qualifier("Strides", tuple(sizes)):
                    array = replace(array, layout=sizes)
                case Member("postyp", "COrder" | "FOrder" as order):
                    array = replace(array, layout=order)
                case _:
                    raise KernelError("PP107", f"{excerpt(item)} is neither a shape nor a layout")
        return array

    def _qualifier(self, node: ast.expr) -> Entity | None:
        """The qualifier that `node` spells out, or else what it names."""
        if not isinstance(node, ast.Subscript):
            return self.entity(node)
        match self.entity(node.value), node.slice:
            case Member("postyp", "Shape"), ast.Constant(value) if value is ...:
                return Qualifier("Shape", None)
            case Member("postyp", "Shape" | "Strides" as name), sizes:
                return Qualifier(name, tuple(map(self._size, _items(sizes))))
        return None

    def _size(self, node: ast.expr) -> int | None:
        """The value of a size in `Shape` or `Strides`; None (open) if it takes more than plain integer arithmetic."""
        match node:
            case ast.Constant(None | int() as size):
                return size
            case ast.UnaryOp(ast.USub(), operand):
                return (size := self._size(operand)) and -size
            case ast.BinOp(left, op, right) if type(op) in _SIZE_ARITHMETIC:
                sizes = self._size(left), self._size(right)
                size = None if None in sizes else _SIZE_ARITHMETIC[type(op)](*sizes)
                return size if size is not None and abs(size) < 1 << 63 else None
            case ast.UnaryOp() | ast.BinOp() | ast.Call() | ast.IfExp():
                return None
        found = self.entity(node)
        if isinstance(found, Definition) and not isinstance(found.node, ast.FunctionDef) and found.node.value:
            return Scope(self.modules, found.module, _following=(*self._following, found))._size(found.node.value)
        raise KernelError("PP107", f"{excerpt(node)} is neither an integer nor None")


def _is_number(entity: Entity) -> bool:
    """Whether the entity is a constant. A second name for one is a constant of its own, and not an alias."""
    if isinstance(entity, Definition):
        return not isinstance(entity.node, ast.FunctionDef)
    return isinstance(entity, Member) and entity.name in CONSTANTS.get(entity.module, ())


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]
