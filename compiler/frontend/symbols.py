"""What a module-level name can stand for, and the modules that the compiler knows without reading them."""

import ast
import builtins
import math
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import Diagnostic
from ..ir import dtypes
from ..ir.dtypes import Dtype
from ..ir.nodes import Table
from ..ir.types import F64, Const, const
from .refusal import Refusal
from .source import Source

Shape = tuple[int | None, ...]


class ArrayType(NamedTuple):
    dtype: Dtype
    shape: Shape | None = None  # None: any rank


class Qualifier(NamedTuple):
    """`Shape[…]`, `Strides[…]`, `COrder` or `FOrder`: all that matters of them is the rank and the extents."""

    shape: Shape | None


class Builtin(NamedTuple):
    """A function, decorator or type constructor that the compiler itself gives meaning to."""

    name: str


class Constant(NamedTuple):
    """Its parts if they fold, or else the IR function that computes them: libm calls are never folded."""

    dtype: Dtype
    parts: tuple[Const, ...] | None
    function: str = ""


class ModuleRef(NamedTuple):
    name: str


class Foreign(NamedTuple):
    """Something that is harmless until a kernel uses it."""

    name: str
    is_standard: bool = False  # part of Python or POST Python, so valid although we do not compile it


class Broken(NamedTuple):
    """A name whose definition has a diagnostic already."""


@dataclass(frozen=True, eq=False)
class Definition:
    unit: "Unit"
    node: ast.FunctionDef

    @property
    def name(self) -> str:
        return self.node.name


Symbol = Dtype | ArrayType | Qualifier | Builtin | Constant | Table | ModuleRef | Foreign | Broken | Definition


@dataclass(eq=False)
class Unit:
    """One source file and its namespace."""

    name: str
    source: Source
    is_manifest: bool = False
    is_runtime: bool = False  # may use intrinsics and tables
    symbols: dict[str, Symbol] = field(default_factory=dict)
    bound_at: dict[str, ast.stmt] = field(default_factory=dict)
    definitions: list[Definition] = field(default_factory=list)
    all_names: list[str] | None = None  # `__all__`
    rejected: set[ast.AST] = field(default_factory=set)  # nodes that the structural checker has reported
    diagnostics: set[Diagnostic] = field(default_factory=set)

    def report(self, refusal: Refusal, fallback: ast.AST) -> None:
        location = self.source.locate(refusal.node or fallback)
        self.diagnostics.add(Diagnostic.at(location, refusal.code, refusal.message))


# The functions that depend on the math mode, with their arities.
TRANSCENDENTAL = {
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"], 1),
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan"], 1),
    **dict.fromkeys(["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"], 1),
    **dict.fromkeys(["pow", "hypot", "atan2"], 2),
}
_EXACT = ("sqrt", "fabs", "copysign", "fmod", "isfinite", "isinf", "isnan")
_SHARED_MATH: dict[str, Symbol] = {name: Builtin(f"math.{name}") for name in (*TRANSCENDENTAL, *_EXACT)}


def _floats(**values: float) -> dict[str, Symbol]:
    return {name: Constant(dtypes.FLOAT64, (const(F64, value),)) for name, value in values.items()}


def _builtins(*names: str) -> dict[str, Symbol]:
    return {name: Builtin(name) for name in names}


def _short_name(dtype: Dtype) -> str:
    real = "f" if dtype.type.is_float else "i" if dtype.type.signed else "u"
    return f"{'c' if dtype.order is dtypes.Order.COMPLEX else real}{dtype.size * 8}"


_DTYPE_NAMES = {dtype.name: dtype for dtype in dtypes.DTYPES} | {"Int": dtypes.INT64, "Float": dtypes.FLOAT64}
_DECORATORS = _builtins("vectorize", "guvectorize")

GPU_MODULE = "samebits.compiler.gpu"
GPU_KERNEL = Builtin("gpu.kernel")
# The functions of that module, with their parameters.
GPU_FUNCTIONS: dict[str, tuple[str, ...]] = {
    "shared": ("dtype", "shape"),
    **dict.fromkeys(["barrier", "subgroup_size", "subgroup_lane"], ()),
    **dict.fromkeys(["local_id", "local_size", "group_id", "num_groups", "global_id"], ("axis",)),
    **{f"atomic_{kind}": ("array", "index", "value") for kind in ("add", "min", "max", "and", "or", "xor", "exchange")},
    "atomic_compare_exchange": ("array", "index", "expected", "value"),
    **{
        f"subgroup_{scan}{kind}": ("value",)
        for scan in ("", "inclusive_", "exclusive_")
        for kind in ("sum", "product", "min", "max")
    },
    **dict.fromkeys(["subgroup_any", "subgroup_all", "subgroup_ballot"], ("condition",)),
    **dict.fromkeys(["subgroup_broadcast", "subgroup_shuffle"], ("value", "lane")),
}

BUILTINS: dict[str, Symbol] = {
    **{name: Foreign(name, is_standard=True) for name in dir(builtins) if name != "_"},
    **_builtins("abs", "len", "max", "min", "print", "range", "round"),
    "bool": dtypes.BOOL,
    "int": dtypes.INT64,
    "float": dtypes.FLOAT64,
    "complex": dtypes.COMPLEX128,
}

KNOWN_MODULES: dict[str, dict[str, Symbol]] = {
    "postyp": {
        **_DTYPE_NAMES,
        **{_short_name(dtype): dtype for dtype in dtypes.DTYPES if dtype is not dtypes.BOOL},
        **{f"{name}Array": ArrayType(dtype) for name, dtype in _DTYPE_NAMES.items()},
        **_builtins("Array", "Shape", "Strides"),
        **dict.fromkeys(["AnyShape", "COrder", "FOrder"], Qualifier(None)),
        **{
            name: Foreign(name, is_standard=True)
            for name in ("Str", "Bytes", "DataFrame", "LazyFrame", "Series", "Schema", "DType", "ArrayLayout")
        },
        "Complex": dtypes.COMPLEX128,
    },
    "postpyc": {**_DECORATORS, **{name: ModuleRef(f"postpyc.{name}") for name in ("math", "ufunc", "mem")}},
    "postpyc.ufunc": _DECORATORS,
    "postpyc.mem": {name: Foreign(f"postpyc.mem.{name}", is_standard=True) for name in ("alloc", "free", "share")},
    "postpyc.math": {
        **_SHARED_MATH,
        "floor": Builtin("float floor"),
        "ceil": Builtin("float ceil"),
        "sincos_sin": Builtin("math.sin"),
        "sincos_cos": Builtin("math.cos"),
        **_floats(PI=math.pi, E=math.e, INF=math.inf, NAN=math.nan, EULER=0.5772156649015329),
        **_floats(LOG2=0.6931471805599453, LOG_PI=1.1447298858494002),
        **_floats(SQRT2=math.sqrt(2.0), SQRT_PI=math.sqrt(math.pi)),
    },
    "samebits": {"compiler": ModuleRef("samebits.compiler")},
    "samebits.compiler": {"gpu": ModuleRef(GPU_MODULE)},
    GPU_MODULE: {name: Builtin(f"gpu.{name}") for name in ("kernel", *GPU_FUNCTIONS)},
    "math": {
        **{name: Foreign(f"math.{name}", is_standard=True) for name in dir(math) if not name.startswith("_")},
        **_SHARED_MATH,
        **{name: Builtin(f"math.{name}") for name in ("floor", "ceil", "trunc")},
        **_floats(pi=math.pi, e=math.e, tau=math.tau, inf=math.inf, nan=math.nan),
    },
    "typing": {
        **{name: Foreign(name, is_standard=True) for name in ("Optional", "Union", "Tuple", "List")},
        **_builtins("Final", "TypeAlias"),
    },
}
INTRINSICS_MODULE = "postc.intrinsics"
INTRINSICS = _builtins("f32_bits", "f64_bits", "f32_from_bits", "f64_from_bits")
