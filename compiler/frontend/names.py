"""Resolves dotted names and annotations."""

import ast
from collections.abc import Callable, Container
from dataclasses import dataclass

from .. import limits
from ..ir.dtypes import Dtype
from ..ir.types import I64
from .refusal import AlreadyReported, Refusal, unsupported
from .symbols import BUILTINS, ArrayType, Broken, Builtin, Definition, Foreign, ModuleRef, Qualifier, Symbol, Unit

_LONGEST_QUOTED_ANNOTATION = 500


@dataclass(frozen=True)
class Scope:
    """The names visible at one place in a unit."""

    unit: Unit
    member: Callable[[str, str], Symbol | None]  # of the module with the given name
    locals: Container[str] = ()

    def lookup(self, node: ast.expr, code: str = "PP105") -> Symbol | None:
        """What a name or `module.name` stands for; None for a local and for any other expression."""
        if isinstance(node, ast.Name) and node.id not in self.locals:
            symbol = self.unit.symbols.get(node.id, BUILTINS.get(node.id))
            if symbol is None:
                raise Refusal(code, f"`{node.id}` is not defined or imported", node)
        elif isinstance(node, ast.Attribute):
            symbol = self._attribute(self.lookup(node.value, code), node, code)
        else:
            return None
        if isinstance(symbol, Broken):
            raise AlreadyReported
        return symbol

    def _attribute(self, owner: Symbol | None, node: ast.Attribute, code: str) -> Symbol | None:
        if isinstance(owner, Foreign):
            return Foreign(f"{owner.name}.{node.attr}", owner.is_standard)
        if not isinstance(owner, ModuleRef):
            return None
        symbol = self.member(owner.name, node.attr)
        if symbol is None:
            raise Refusal(code, f"module `{owner.name}` has no `{node.attr}`", node)
        return symbol

    def callee(self, node: ast.expr) -> Symbol | None:
        symbol = self.lookup(node, "PP502")
        if isinstance(symbol, Foreign):
            raise refuse_foreign(symbol, node)
        if isinstance(symbol, Definition) and symbol.unit is not self.unit and symbol.name.startswith("_"):
            raise Refusal("PP503", f"`{symbol.name}` is private to module `{symbol.unit.name}`", node)
        return symbol


def refuse_foreign(symbol: Foreign, node: ast.AST) -> Refusal:
    if symbol.is_standard:
        return unsupported(node, f"`{symbol.name}`")
    return Refusal("PP502", f"`{symbol.name}` is not from a POST Python module, so a kernel cannot use it", node)


@dataclass(frozen=True)
class Annotations:
    scope: Scope
    integer: Callable[[ast.expr], int]  # evaluates a constant

    def type_of(self, node: ast.expr) -> Dtype | ArrayType:
        resolved = self.resolve(node)
        if not isinstance(resolved, (Dtype, ArrayType)):
            raise Refusal("PP107", "this is not a dtype, or an `Array[…]` of one", node)
        return resolved

    def resolve(self, node: ast.expr) -> Symbol | None:
        if node in self.scope.unit.rejected:
            raise AlreadyReported
        match node:
            case ast.Constant(value=str(text)):
                return self.resolve(_unquote(text, node))
            case ast.BinOp(op=ast.BitOr()):
                raise unsupported(node, "a union type")
            case ast.Call(func=callee):
                self.resolve(callee)
                return None
            case ast.Subscript(value=base, slice=ast.Tuple(elts=items)):
                return self._apply(self.resolve(base), items, node)
            case ast.Subscript(value=base, slice=item):
                return self._apply(self.resolve(base), [item], node)
        symbol = self.scope.lookup(node)
        if isinstance(symbol, Foreign):
            raise unsupported(node, f"the type `{symbol.name}`")
        return symbol

    def _apply(self, constructor: Symbol | None, items: list[ast.expr], node: ast.expr) -> Symbol | None:
        match constructor, items:
            case Builtin("Final"), [item]:
                return self.resolve(item)
            case Builtin("Array"), [element, *qualifiers] if len(qualifiers) <= 2:
                return self._array(element, qualifiers)
            case Builtin("Shape"), [ast.Constant(value=value)] if value is ...:
                return Qualifier(None)
            case Builtin("Shape" | "Strides" as name), [_, *_]:
                if len(items) > limits.RANK:
                    raise Refusal("PP901", f"the rank is past the limit of {limits.RANK}", node)
                sizes = [None if is_none(item) else self.integer(item) for item in items]
                if name == "Shape" and any(size is not None and not 0 <= size <= I64.max for size in sizes):
                    raise Refusal("PP107", "an extent cannot be negative, or past the range of Int64", node)
                return Qualifier(tuple(sizes) if name == "Shape" else (None,) * len(sizes))
        return None

    def _array(self, element: ast.expr, qualifiers: list[ast.expr]) -> ArrayType:
        dtype = self.resolve(element)
        if not isinstance(dtype, Dtype):
            raise Refusal("PP107", "the elements of an array must be of a scalar dtype", element)
        shape = None
        for node in qualifiers:
            qualifier = self.resolve(node)
            if not isinstance(qualifier, Qualifier):
                raise Refusal("PP107", "expected `Shape[…]`, `Strides[…]`, `COrder` or `FOrder`", node)
            if shape and qualifier.shape and len(shape) != len(qualifier.shape):
                raise Refusal("PP300", "the shape and the strides differ in rank", node)
            if shape and qualifier.shape:
                pairs = list(zip(shape, qualifier.shape, strict=True))
                if any(None not in pair and pair[0] != pair[1] for pair in pairs):
                    raise Refusal("PP107", "an array has one `Shape`", node)
                shape = tuple(second if first is None else first for first, second in pairs)
            shape = shape or qualifier.shape
        return ArrayType(dtype, shape)


def is_none(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _unquote(text: str, quoted: ast.expr) -> ast.expr:
    try:
        node = ast.parse(text.strip(), mode="eval").body if len(text) <= _LONGEST_QUOTED_ANNOTATION else None
    except (SyntaxError, ValueError):
        node = None
    if node is None:
        raise Refusal("PP107", "this string is not a type", quoted)
    for inner in ast.walk(node):
        ast.copy_location(inner, quoted)
    return node
