"""The kernel tree: immutable plain data, and traversals that work on every kind of node."""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from operator import is_not
from typing import Any, TypeVar

from .dtypes import DType, Type

ARITHMETIC = ("+", "-", "*", "/", "//", "%", "**")
BITWISE = ("&", "|", "^")
SHIFTS = ("<<", ">>")
BINARY_OPERATORS = ARITHMETIC + BITWISE + SHIFTS
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# The operators as words, for the names of features, operations and wrong meanings.
OPERATION_NAMES = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floordiv", "%": "mod", "**": "pow"},
    **{"&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "shr"},
    **{"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
}
UNARY_NAMES = {"-": "neg", "+": "pos", "~": "invert", "not": "not"}


@dataclass(frozen=True, slots=True)
class Node:
    pass


@dataclass(frozen=True, slots=True)
class Expr(Node):
    pass


@dataclass(frozen=True, slots=True, eq=False)
class Literal(Expr):
    """A number as written, sign included. Infinity and NaN print as `float("inf")`; a complex is imaginary."""

    value: bool | int | float | complex

    # Python holds 1, 1.0 and True equal, and 0.0 and -0.0. As literals they all differ.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))


@dataclass(frozen=True, slots=True)
class Name(Expr):
    """A local, or else a constant of the program."""

    name: str


@dataclass(frozen=True, slots=True)
class Unary(Expr):
    op: str
    operand: Expr


@dataclass(frozen=True, slots=True)
class Binary(Expr):
    op: str
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Logical(Expr):
    """`a and b and c`, or the same with `or`."""

    op: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Compare(Expr):
    """A chain of comparisons, with one operand more than it has operators."""

    ops: tuple[str, ...]
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Conditional(Expr):
    test: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True, slots=True)
class Walrus(Expr):
    name: str
    value: Expr


@dataclass(frozen=True, slots=True)
class Cast(Expr):
    dtype: DType
    value: Expr


@dataclass(frozen=True, slots=True)
class MakeComplex(Expr):
    dtype: DType
    real: Expr
    imag: Expr


@dataclass(frozen=True, slots=True)
class Builtin(Expr):
    """A call of `abs`, `min`, `max`, `round` or `len`."""

    name: str
    args: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class MathCall(Expr):
    """A call of a function of `math` or `postpyc.math`."""

    name: str
    args: tuple[Expr, ...]
    module: str = "postpyc.math"


@dataclass(frozen=True, slots=True)
class MathConstant(Expr):
    name: str
    module: str = "postpyc.math"


@dataclass(frozen=True, slots=True)
class Keyword(Node):
    name: str
    value: Expr


@dataclass(frozen=True, slots=True)
class Call(Expr):
    """A call of one of the program's functions."""

    function: str
    args: tuple[Expr, ...]
    keywords: tuple[Keyword, ...] = ()


@dataclass(frozen=True, slots=True)
class Index(Expr):
    """`a[i, j]`. The form `a[i][j]` is an Index of an Index."""

    array: Expr
    indices: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Span(Node):
    """`start:stop:step`, on one axis of a Slice."""

    start: Expr | None = None
    stop: Expr | None = None
    step: Expr | None = None


@dataclass(frozen=True, slots=True)
class Slice(Expr):
    """`a[1:, j]`: a subscript with at least one Span, so always a view."""

    array: Expr
    indices: tuple[Expr | Span, ...]


@dataclass(frozen=True, slots=True)
class Extent(Expr):
    """`array.shape[axis]`."""

    array: Expr
    axis: Expr


@dataclass(frozen=True, slots=True)
class Attribute(Expr):
    """`.real`, `.imag`, `.ndim`, or the call `.conjugate()`."""

    value: Expr
    name: str


@dataclass(frozen=True, slots=True)
class ArrayDisplay(Expr):
    elements: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class ArrayRepeat(Expr):
    """`[element] * count`, or `count * [element]`."""

    element: Expr
    count: Expr
    count_first: bool = False


@dataclass(frozen=True, slots=True)
class TupleOf(Expr):
    """Either side of a tuple assignment."""

    elements: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class GpuCall(Expr):
    """A call of one of `GPU_FUNCTIONS`: a position, `barrier` or a subgroup function."""

    name: str
    args: tuple[Expr, ...] = ()


@dataclass(frozen=True, slots=True)
class Atomic(Expr):
    """`gpu.atomic_OP(array, indices, *args)`, with `op` one of `ATOMICS`. `compare_exchange` has two `args`."""

    op: str
    array: Expr
    indices: tuple[Expr, ...]
    args: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Shared(Expr):
    """`gpu.shared(dtype, shape)`, the whole value of an assignment in a workgroup kernel's outermost block."""

    dtype: DType
    shape: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Text(Node):
    """A string literal among the arguments of a Print."""

    value: str


@dataclass(frozen=True, slots=True)
class Stmt(Node):
    # Where the reader found it, for messages; 0 in a generated tree.
    line: int = field(default=0, compare=False, repr=False, kw_only=True)


Block = tuple[Stmt, ...]


@dataclass(frozen=True, slots=True)
class Assign(Stmt):
    """`x = y = value`. A target is a Name, an Index or a TupleOf targets."""

    targets: tuple[Expr, ...]
    value: Expr


@dataclass(frozen=True, slots=True)
class Declare(Stmt):
    """`name: type = value`, or the annotation alone."""

    name: str
    type: Type
    value: Expr | None = None


@dataclass(frozen=True, slots=True)
class AugAssign(Stmt):
    target: Expr
    op: str
    value: Expr


@dataclass(frozen=True, slots=True)
class If(Stmt):
    """An `if` statement. An `orelse` that is a single If is an `elif`."""

    test: Expr
    body: Block
    orelse: Block = ()


@dataclass(frozen=True, slots=True)
class While(Stmt):
    test: Expr
    body: Block
    orelse: Block = ()


@dataclass(frozen=True, slots=True)
class ForRange(Stmt):
    name: str
    args: tuple[Expr, ...]
    body: Block
    orelse: Block = ()


@dataclass(frozen=True, slots=True)
class ForEach(Stmt):
    name: str
    array: Expr
    body: Block
    orelse: Block = ()


@dataclass(frozen=True, slots=True)
class Break(Stmt):
    pass


@dataclass(frozen=True, slots=True)
class Continue(Stmt):
    pass


@dataclass(frozen=True, slots=True)
class Pass(Stmt):
    pass


@dataclass(frozen=True, slots=True)
class Return(Stmt):
    value: Expr | None = None


@dataclass(frozen=True, slots=True)
class Assert(Stmt):
    test: Expr
    message: str | None = None


@dataclass(frozen=True, slots=True)
class Evaluate(Stmt):
    """An expression on a line of its own."""

    value: Expr


@dataclass(frozen=True, slots=True)
class Print(Stmt):
    args: tuple[Expr | Text, ...]
    sep: str = " "
    end: str = "\n"


@dataclass(frozen=True, slots=True)
class Param(Node):
    name: str
    type: Type
    default: Expr | None = None
    kind: typing.Literal["either", "positional", "keyword"] = "either"


@dataclass(frozen=True, slots=True)
class Layout:
    """The signature of a gufunc: the names of the core dimensions of each operand."""

    inputs: tuple[tuple[str, ...], ...]
    outputs: tuple[tuple[str, ...], ...]

    @property
    def cores(self) -> tuple[tuple[str, ...], ...]:
        return self.inputs + self.outputs

    def __str__(self) -> str:
        return "->".join(",".join(f"({','.join(core)})" for core in side) for side in (self.inputs, self.outputs))


Kind = typing.Literal["plain", "vectorize", "guvectorize", "workgroup"]


@dataclass(frozen=True, slots=True)
class Function(Node):
    """A function definition. A `guvectorize` kernel has a layout, and its outputs are its last parameters.

    A `workgroup` kernel is one under `@gpu.kernel`.
    """

    name: str
    params: tuple[Param, ...]
    returns: DType | None
    body: Block
    kind: Kind = "plain"
    layout: Layout | None = None
    file: str = field(default="", compare=False, repr=False, kw_only=True)
    line: int = field(default=0, compare=False, repr=False, kw_only=True)

    @property
    def is_ufunc(self) -> bool:
        """Whether NumPy calls it. Otherwise its caller passes each parameter, and it has no outputs."""
        return self.kind in ("vectorize", "guvectorize")

    @property
    def ufunc_layout(self) -> Layout:
        """Its layout, or else that of an element-wise function: scalar inputs, and one scalar output."""
        return self.layout or Layout(((),) * len(self.params), ((),))


@dataclass(frozen=True, slots=True)
class Constant(Node):
    name: str
    value: Expr
    type: Type | None = None
    file: str = field(default="", compare=False, repr=False, kw_only=True)
    line: int = field(default=0, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Style:
    """Choices of spelling, which change no meaning."""

    dtypes: typing.Literal["long", "short", "builtin"] = "long"
    qualified_math: bool = False
    decorator_call: bool = False


@dataclass(frozen=True, slots=True)
class Program(Node):
    functions: tuple[Function, ...]
    constants: tuple[Constant, ...] = ()
    style: Style = field(default=Style(), compare=False)

    def function(self, name: str) -> Function:
        for function in self.functions:
            if function.name == name:
                return function
        raise KeyError(name)

    def with_function(self, function: Function) -> Program:
        """The program with `function` in place of the one of its name."""
        return replace(self, functions=tuple(function if old.name == function.name else old for old in self.functions))


N = TypeVar("N", bound=Node)

# The way from a node to one below it. Each step is a field, and a position if that field holds a tuple.
Path = tuple[tuple[str, int | None], ...]


@cache
def _child_fields(kind: type[Node]) -> tuple[str, ...]:
    """The fields whose declared type is a Node, an optional one, or a tuple of them."""

    def holds_nodes(hint: Any) -> bool:
        return (isinstance(hint, type) and issubclass(hint, Node)) or any(map(holds_nodes, typing.get_args(hint)))

    return tuple(name for name, hint in typing.get_type_hints(kind).items() if holds_nodes(hint))


def child_steps(node: Node) -> Iterator[tuple[str, int | None, Node]]:
    """Each child, after its field and its position in that field."""
    for name in _child_fields(type(node)):
        value = getattr(node, name)
        if isinstance(value, tuple):
            for position, child in enumerate(value):
                yield name, position, child
        elif value is not None:
            yield name, None, value


def children(node: Node) -> list[Node]:
    found: list[Node] = []
    for name in _child_fields(type(node)):
        value = getattr(node, name)
        if isinstance(value, tuple):
            found += value
        elif value is not None:
            found.append(value)
    return found


def walk(root: Node) -> Iterator[Node]:
    """Every node, parents first."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if _child_fields(type(node)):
            pending += children(node)[::-1]


def walk_paths(root: Node) -> Iterator[tuple[Path, Node]]:
    """Every node with the path to it, parents first."""
    pending: list[tuple[Path, Node]] = [((), root)]
    while pending:
        path, node = pending.pop()
        yield path, node
        pending += reversed([((*path, (name, position)), child) for name, position, child in child_steps(node)])


def node_at(root: Node, path: Path) -> Node:
    for name, position in path:
        root = getattr(root, name) if position is None else getattr(root, name)[position]
    return root


def replace_at(root: N, path: Path, new: Node | tuple[Node, ...] | None) -> N:
    """`root` with `new` at `path`. A tuple is spliced in, so `()` deletes a node. None clears an optional field."""
    if not path:
        return typing.cast(N, new)
    (name, position), rest = path[0], path[1:]
    old = getattr(root, name)
    if position is None:
        return replace(root, **{name: replace_at(old, rest, new)})
    spliced = _spliced(replace_at(old[position], rest, new))
    return replace(root, **{name: old[:position] + spliced + old[position + 1 :]})


def map_children(node: N, change: Callable[[Any], Any]) -> N:
    """Replaces each child by `change(child)`, splicing tuples. A node with no changed child is returned itself."""
    changes = {}
    for name in _child_fields(type(node)):
        old = getattr(node, name)
        if isinstance(old, tuple):
            new = [change(child) for child in old]
            if any(map(is_not, new, old)):
                spliced = tuple([item for each in new for item in _spliced(each)])
                if len(spliced) != len(old) or any(map(is_not, spliced, old)):
                    changes[name] = spliced
        elif old is not None and (new := change(old)) is not old:
            changes[name] = new
    return replace(node, **changes) if changes else node


def transform(root: N, change: Callable[[Any], Any]) -> N:
    """Applies `change` to every node, children first."""

    def visit(node: Any) -> Any:
        return change(map_children(node, visit) if _child_fields(type(node)) else node)

    return visit(root)


def contains(root: Node, *kinds: type[Node]) -> bool:
    return any(isinstance(node, kinds) for node in walk(root))


def count_statements(root: Node) -> int:
    return sum(isinstance(node, Stmt) for node in walk(root))


def _spliced(item: Any) -> tuple[Any, ...]:
    return item if isinstance(item, tuple) else (item,)
