"""The table from which a kernel is printed for one compiler."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from string import Formatter

from ....oracles import tree as t
from ....oracles.cpython.operations import Number
from ....oracles.dtypes import BOOL, BY_NUMPY_NAME, INT32, INT64, ArrayType, DType, Type
from ....oracles.gpunames import ATOMICS, GPU_FUNCTIONS
from ....oracles.mathnames import FUNCTIONS
from ....oracles.printer import print_expression
from ...errors import BadInput
from ...setup.tomlfiles import closest
from ..base import Unsupported

_BUILTINS = ("abs", "min", "max", "round", "len", "complex")
_GPU_NAMES = (*GPU_FUNCTIONS, *(f"atomic_{name}" for name in ATOMICS), "shared")
_KINDS = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex"}
# An idiom's own rows are laid over these. If it has a row "*", that stands for all of these.
_DEFAULT_ROWS = {
    "types": {"*": "{name}"},
    "arrays": {"*": "{type}[{axes}]"},
    "casts": {"*": "np.{name}({value})", "bool": "bool({value})", "int64 from float": "np.int64(int({value}))"},
    "functions": {"*": "math.{name}", "floor to float": "np.floor", "ceil to float": "np.ceil"},
    "entries": {"*": "{definition}"},
}
_ROWS = {
    "types": (*BY_NUMPY_NAME, "void"),
    "arrays": tuple(BY_NUMPY_NAME),
    "casts": (*BY_NUMPY_NAME, *(f"{name} from {kind}" for name in BY_NUMPY_NAME for kind in _KINDS.values())),
    "functions": (*FUNCTIONS["math"], *_BUILTINS, "floor to float", "ceil to float"),
    "gpu": tuple(f"{name}{of}" for name in _GPU_NAMES for of in ("", *(f" of {each}" for each in BY_NUMPY_NAME))),
    "entries": ("plain", "vectorize", "guvectorize", "workgroup"),
}
_PLACEHOLDERS = {
    "types": "name",
    "arrays": "type axes rank",
    "casts": "name type value",
    "functions": "name args",
    "gpu": "name args",
    "entries": "definition types returns layout outer_params outer_call",
    "helper": "definition",
    "header": "name params returns",
    "param": "name type",
    "local": "name type",
    "constant": "name type value",
}


@dataclass(frozen=True)
class Idiom:
    """How one compiler spells a kernel. By default, as Python with NumPy's scalar types and no declarations.

    The texts are templates for `str.format`. A table has a template for each exception, and "*" for the rest. Types go
    by their names in NumPy.
    """

    imports: str = ""
    types: Mapping[str, str] = field(default_factory=dict)
    arrays: Mapping[str, str] = field(default_factory=dict)
    casts: Mapping[str, str] = field(default_factory=dict)
    functions: Mapping[str, str] = field(default_factory=dict)
    header: str = "def {name}({params}):"
    param: str = "{name}"
    local: str = ""
    constant: str = "{name} = {value}"
    helper: str = "{definition}"
    entries: Mapping[str, str] = field(default_factory=dict)
    # Whether an operator, builtin or function, on operands of this type, yields the type that a kernel means.
    keeps_type: Callable[[str, DType], bool] = lambda name, dtype: False
    # The types whose literals need no cast.
    literals: tuple[str, ...] = ()
    # The type of `len`, of an extent and of the arguments of `range`.
    counts: str = "int64"
    # Whether to spell out what C would do in another way than Python, such as a comparison of two integer types.
    explicit: bool = False
    # Whether an integer literal may be above the largest Int64.
    unsigned_literals: bool = True
    # Whether a parameter's default may be anything but a bare literal.
    computed_defaults: bool = True
    # Whether it infers a function's type from its body, and so needs a recursion to have a base case there.
    infers_types: bool = False
    # Further names that the written code uses. A kernel's own name gives way.
    reserved: tuple[str, ...] = ()
    # Its calls for the functions of `gpu`, by rows such as "barrier" and "atomic_add of int32". It lacks the rest.
    gpu: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, allowed in _PLACEHOLDERS.items():
            given = getattr(self, name)
            if isinstance(given, Mapping) != (name in _ROWS):
                raise BadInput(f"an Idiom's {name!r} must be {'a dict of texts' if name in _ROWS else 'a text'}")
            for row in given if name in _ROWS else ():
                _require(row, ("*", *_ROWS[name]), name, "row")
            for template in given.values() if name in _ROWS else [given]:
                for placeholder in _placeholders(template, name):
                    _require(placeholder, tuple(allowed.split()), name, "placeholder")
        for name in self.literals:
            _require(name, tuple(BY_NUMPY_NAME), "literals", "type")
        _require(self.counts, ("int32", "int64"), "counts", "type")

    @property
    def count_type(self) -> DType:
        return BY_NUMPY_NAME[self.counts]

    def row(self, table: str, *keys: str) -> str:
        """Returns the template that a table has for the first of `keys`, or else its default."""
        own = getattr(self, table)
        rows = own if "*" in own else {**_DEFAULT_ROWS[table], **own}
        return next(rows[key] for key in (*keys, "*") if key in rows)

    def declared(self, kind: Type | None) -> str:
        """Returns a type as a declaration spells it."""
        if isinstance(kind, ArrayType):
            rank = kind.rank or 1
            template = self.row("arrays", kind.dtype.numpy_name)
            return template.format(type=self.declared(kind.dtype), axes=", ".join(":" * rank), rank=rank)
        name = kind.numpy_name if kind else "void"
        return self.row("types", name).format(name=name)

    def cast(self, dtype: DType, value: t.Expr, source: DType | None = None) -> t.Expr:
        name = dtype.numpy_name
        template = self.row("casts", f"{name} from {source and _KINDS[source.kind]}", name)
        return t.Name(template.format(name=name, type=self.declared(dtype), value=print_expression(value)))

    def function(self, name: str, *args: t.Expr, result: DType | None = None) -> t.Expr:
        """Returns a call of a builtin or a math function."""
        if name in _BUILTINS:
            template = self.functions.get(name, name)
        else:
            template = self.row("functions", f"{name} to {result and _KINDS[result.kind]}", name)
        if "{args}" in template:
            return t.Name(template.format(name=name, args=", ".join(map(print_expression, args))))
        return call(template.format(name=name), *args)

    def gpu_call(self, name: str, *args: t.Expr, of: DType | None = None) -> t.Expr:
        """Returns a call of a function of `gpu`, on values of the type `of`."""
        keys = [f"{name} of {of.numpy_name}"] if of else []
        if (template := next((self.gpu[key] for key in (*keys, name, "*") if key in self.gpu), None)) is None:
            raise Unsupported(f"gpu.{name} of {of}" if of else f"gpu.{name}")
        return t.Name(template.format(name=name, args=", ".join(map(print_expression, args))))

    def number(self, value: Number, dtype: DType) -> t.Expr:
        """Returns a literal of that type."""
        is_bare = dtype.numpy_name in self.literals
        if dtype.is_complex:
            plain = self.function("complex", self._real(value.real), self._real(value.imag))
        elif dtype is BOOL:
            plain = t.Literal(bool(value))
        elif dtype.is_float:
            plain = self._real(value.real)
        elif (whole := int(value.real)) > INT64.max and not self.unsigned_literals:
            return t.Unary("~", self.cast(dtype, t.Literal(dtype.max - whole)))
        elif whole == INT64.min and not self.unsigned_literals:
            plain = t.Binary("-", t.Literal(whole + 1), t.Literal(1))
        else:
            plain = t.Literal(whole)
            is_bare &= not self.explicit or abs(whole) <= INT32.max
        return plain if is_bare else self.cast(dtype, plain)

    def _real(self, value: float) -> t.Expr:
        if math.isfinite(value):
            return t.Literal(float(value))
        name = t.Name(f"np.{abs(value)}")
        return t.Unary("-", name) if value < 0 else name


def _placeholders(template: str, field: str) -> list[str]:
    try:
        return [name for _, name, _, _ in Formatter().parse(template) if name is not None]
    except (TypeError, ValueError) as error:
        raise BadInput(f"an Idiom's {field!r} is not a template: {error}") from None


def _require(word: str, allowed: tuple[str, ...], field: str, what: str) -> None:
    if word not in allowed:
        choices = closest(word, allowed) or f": choose from {', '.join(dict.fromkeys(allowed))}"
        raise BadInput(f"an Idiom's {field!r} has no {what} {word!r}{choices}")


def type_name(dtype: DType) -> str:
    return "np.bool_" if dtype is BOOL else f"np.{dtype.numpy_name}"


def call(function: str, *args: t.Expr) -> t.Expr:
    return t.Call(function, args)
