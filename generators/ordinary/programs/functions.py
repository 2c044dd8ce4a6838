"""NumPy's functions, one row each. A row gives the ways to call it, with a hole for each operand.

The first array in a row is its subject, which the later holes are made to fit.

    x, v, m      an array of any rank, a vector, a matrix       y      an array that broadcasts with it, or a scalar
    f, i, z      an array of floats, of integers, of complex    like   an array of the same shape
    square       a square matrix                                mask   booleans of the same shape
    w, t         another vector; what `@` takes on the right    idx    valid indices into its first axis
    s, n, k      a scalar; a small integer; a literal 1 to 3    axis   one of its axes
    dtype        a type, such as `np.int32`                     same   the subject again
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

# An approximate result is multiplied by this and rounded, which hides the last bits that libraries differ in.
SCALE = 16


class Sort(Enum):
    """What must hold for a function to have one right result. `rules.py` checks it."""

    PLAIN = auto()
    VIEW = auto()  # NumPy promises that it gives a view
    ORDERS = auto()  # it picks among values by their order, in which the two zeros are equal
    SUMS = auto()  # it may add in any order
    DOTS = auto()  # it may add products in any order
    MULTIPLIES = auto()  # it may multiply in any order
    APPROXIMATE = auto()  # it is not correctly rounded
    WRITES = auto()  # it changes its first operand, and is a statement


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    sort: Sort
    calls: tuple[str, ...]
    weight: float = 1


def _row(name: str, *operands: str, sort: Sort = Sort.PLAIN, method: bool = False, weight: float = 1) -> Row:
    """Each of `operands` is one list of arguments. After a `|` comes what follows the call, such as `[0]`."""
    calls = []
    for arguments, _, after in (each.partition("|") for each in operands):
        calls.append(f"np.{name}({arguments}){after}")
        if method:
            subject, _, rest = arguments.partition(", ")
            calls.append(f"{subject}.{name}({rest}){after}")
    return Row(name, sort, tuple(calls), weight)


def _approximate(name: str, *operands: str) -> Row:
    # Adding zero hides the sign of a result that is nearly zero.
    calls = tuple(f"(np.rint(np.{name}({each}) * {SCALE}) + 0)" for each in operands)
    return Row(name, Sort.APPROXIMATE, calls, 0.4)


def _method(name: str, *calls: str, sort: Sort = Sort.PLAIN, weight: float = 1) -> Row:
    return Row(name, sort, calls, weight)


_UNARY, _BINARY, _BITS = ("{x}",), ("{x}, {y}",), ("{i}, {y}",)
_REDUCTION = ("{x}", "{x}, axis={axis}")

ROWS = (
    # Reductions and scans
    _row("sum", *_REDUCTION, "{x}, dtype={dtype}", sort=Sort.SUMS, method=True, weight=8),
    _row("mean", *_REDUCTION, sort=Sort.SUMS, method=True, weight=2),
    _row("prod", *_REDUCTION, sort=Sort.MULTIPLIES, method=True, weight=2),
    _row("max", *_REDUCTION, sort=Sort.ORDERS, method=True, weight=2),
    _row("min", *_REDUCTION, sort=Sort.ORDERS, method=True, weight=2),
    _row("argmax", *_REDUCTION, method=True, weight=2),
    _row("argmin", *_REDUCTION, method=True, weight=2),
    _row("any", *_REDUCTION, method=True),
    _row("all", *_REDUCTION, method=True),
    _row("cumsum", *_REDUCTION, sort=Sort.SUMS, method=True, weight=3),
    _row("cumprod", *_REDUCTION, sort=Sort.MULTIPLIES, method=True, weight=2),
    _row("count_nonzero", *_REDUCTION),
    _row("ptp", "{x}", sort=Sort.ORDERS),
    _row("median", *_REDUCTION, sort=Sort.ORDERS),
    _row("average", "{x}", sort=Sort.SUMS),
    _row("trace", "{m}", "{m}, {n}", sort=Sort.SUMS),
    _row("nansum", "{x}", sort=Sort.SUMS),
    _row("nanmean", "{x}", sort=Sort.SUMS),
    _row("nanprod", "{x}", sort=Sort.MULTIPLIES),
    _row("nanmax", "{x}", sort=Sort.ORDERS),
    _row("nanmin", "{x}", sort=Sort.ORDERS),
    _row("nanmedian", "{x}", sort=Sort.ORDERS),
    _row("nancumsum", "{x}", sort=Sort.SUMS),
    _row("nancumprod", "{x}", sort=Sort.MULTIPLIES),
    _approximate("var", *_REDUCTION),
    _approximate("std", *_REDUCTION),
    _approximate("percentile", "{x}, 25 * {k}"),
    # Products
    _method("matmul", "({m} @ {t})", "({v} @ {t})", sort=Sort.DOTS, weight=6),
    _row("dot", "{m}, {t}", "{v}, {t}", sort=Sort.DOTS, method=True, weight=3),
    _row("vdot", "{v}, {like}", sort=Sort.DOTS),
    _row("convolve", "{v}, {w}", "{v}, {w}, 'same'", "{v}, {w}, 'valid'", sort=Sort.DOTS),
    _row("correlate", "{v}, {w}", "{v}, {w}, 'same'", "{v}, {w}, 'full'", sort=Sort.DOTS),
    _row("cross", "{x}[..., :3], {like}[..., :3]", sort=Sort.DOTS),
    _row("outer", "{v}, {w}"),
    _row("kron", "{v}, {w}", "{m}, {like}"),
    _approximate("linalg.norm", "{f}"),
    _approximate("linalg.det", "{square}"),
    # Shapes and views
    _method("T", "{x}.T", sort=Sort.VIEW, weight=3),
    _row("transpose", "{x}", "{m}, (1, 0)", "{x}, (1, 2, 0)", sort=Sort.VIEW, method=True, weight=2),
    _row("swapaxes", "{x}, 0, {axis}", sort=Sort.VIEW),
    _row("moveaxis", "{x}, {axis}, 0", sort=Sort.VIEW),
    _row("expand_dims", "{x}, {axis}", sort=Sort.VIEW),
    _row("flip", *_REDUCTION, sort=Sort.VIEW),
    _row("flipud", "{x}", sort=Sort.VIEW),
    _row("fliplr", "{m}", sort=Sort.VIEW),
    _row("rot90", "{m}", "{m}, {n}", sort=Sort.VIEW),
    _row("reshape", "{x}, -1", "{x}, (-1, 1)", "{x}, (-1, len({same}))", "{x}, (2, -1)", method=True, weight=5),
    _row("ravel", "{x}", method=True, weight=2),
    _method("flatten", "{x}.flatten()"),
    _row("atleast_2d", "{x}"),
    _row("broadcast_to", "{v}, ({k}, len({same}))"),
    _row("ascontiguousarray", "{x}"),
    _row("asfortranarray", "{x}"),
    _row("copy", "{x}", method=True, weight=2),
    _method("astype", "{x}.astype({dtype})", weight=5),
    # Joining, splitting and rearranging
    _row("concatenate", "({x}, {like})", "({x}, {like}), axis={axis}", "({v}, {w})", weight=2),
    _row("stack", "({x}, {like})", "({x}, {like}), axis={axis}"),
    _row("vstack", "({x}, {like})"),
    _row("hstack", "({x}, {like})"),
    _row("dstack", "({x}, {like})"),
    _row("column_stack", "({x}, {like})"),
    _row("append", "{x}, {y}", "{x}, {like}, axis={axis}"),
    _row("delete", "{v}, {n}", "{v}, {idx}"),
    _row("array_split", "{x}, {k}|[0]", "{x}, {k}, axis={axis}|[-1]"),
    _row("repeat", "{x}, {n}", "{x}, {k}, axis={axis}", method=True),
    _row("tile", "{x}, {k}"),
    _row("resize", "{x}, ({k}, {k})"),
    _row("roll", "{x}, {n}", "{x}, -{k}", "{x}, {n}, axis={axis}"),
    _row("diag", "{v}", "{m}", "{m}, {n}", "{v}, -{k}"),
    _row("diagflat", "{v}", "{v}, {n}"),
    _row("tril", "{m}", "{m}, {n}", "{x}, -{k}"),
    _row("triu", "{m}", "{m}, {n}", "{x}, -{k}"),
    _row("trim_zeros", "{v}"),
    _row("diff", "{x}", "{x}, {k}"),
    _row("ediff1d", "{x}"),
    # Choosing, searching and sorting
    _row("where", "{x} > {y}, {same}, {y}", "{x} < {s}, {y}, {like}", "{x} > {s}|[0]", weight=5),
    _row("clip", "{x}, -{k}, {k}", "{x}, {s}, {s}", "{x}, {y}, {k}", sort=Sort.ORDERS, method=True, weight=2),
    _row("take", "{x}, {idx}", "{x}, {idx}, axis=0", "{x}, {n}, axis={axis}", method=True),
    _row("extract", "{x} > {s}, {like}"),
    _row("nonzero", "{x}|[0]", "{x}|[-1]", method=True),
    _row("flatnonzero", "{x}"),
    _row("argwhere", "{x}"),
    _row("sort", "{x}", sort=Sort.ORDERS, weight=2),
    _row("argsort", "{x}, kind='mergesort'", "{v}, kind='mergesort'", method=True),
    _row("searchsorted", "np.sort({v}), {y}", "np.sort({v}), {w}, side='right'"),
    _row("digitize", "{x}, np.sort({w})"),
    _row("bincount", "np.abs({i}.ravel())"),
    _row("unique", "{x}", sort=Sort.ORDERS),
    _row("intersect1d", "{v}, {w}", sort=Sort.ORDERS),
    _row("union1d", "{v}, {w}", sort=Sort.ORDERS),
    _row("setdiff1d", "{v}, {w}", sort=Sort.ORDERS),
    _row("isin", "{x}, {w}"),
    _row("array_equal", "{x}, {like}"),
    _row("isclose", *_BINARY),
    # Allocation
    _row("zeros", "{x}.shape", "{x}.shape, dtype={dtype}", "({n}, {k})"),
    _row("ones", "{x}.shape", "{x}.shape, dtype={dtype}"),
    _row("full", "{x}.shape, {s}", "{k}, {s}, dtype={dtype}"),
    _row("zeros_like", "{x}", "{x}, dtype={dtype}"),
    _row("ones_like", "{x}"),
    _row("full_like", "{x}, {s}"),
    _row("arange", "len({x})", "{n}, {x}.size, {k}", "len({x}), {n}, -{k}", "0, {k}, 0.25", weight=2),
    _row("eye", "len({x})", "{k}, {k}, {n}"),
    _row("identity", "len({x})"),
    _row("tri", "len({x})", "{k}, {k}, {n}"),
    _method("array", "np.array([{s}, {s}, {s}])"),
    _approximate("linspace", "{s}, {s}, len({x})"),
    # Element by element
    _row("add", *_BINARY),
    _row("subtract", *_BINARY),
    _row("multiply", *_BINARY),
    _row("divide", *_BINARY),
    _row("floor_divide", *_BINARY),
    _row("remainder", *_BINARY),
    _row("fmod", *_BINARY),
    _row("power", "{x}, {k}", "{x}, {n}"),
    _row("maximum", *_BINARY, sort=Sort.ORDERS, weight=2),
    _row("minimum", *_BINARY, sort=Sort.ORDERS, weight=2),
    _row("fmax", *_BINARY, sort=Sort.ORDERS),
    _row("fmin", *_BINARY, sort=Sort.ORDERS),
    _row("copysign", "{f}, {y}"),
    _row("nextafter", "{f}, {y}"),
    _row("gcd", *_BITS),
    _row("lcm", *_BITS),
    _row("bitwise_and", *_BITS),
    _row("bitwise_or", *_BITS),
    _row("bitwise_xor", *_BITS),
    _row("left_shift", "{i}, {n}"),
    _row("right_shift", "{i}, {n}"),
    _row("invert", "{i}"),
    _row("logical_and", *_BINARY),
    _row("logical_or", *_BINARY),
    _row("logical_xor", *_BINARY),
    _row("logical_not", *_UNARY),
    _method("absolute", "np.abs({x})", weight=2),
    _row("fabs", *_UNARY),
    _row("negative", *_UNARY),
    _row("sign", *_UNARY),
    _row("signbit", *_UNARY),
    _row("square", *_UNARY),
    _row("sqrt", "np.abs({x})", "{f}"),
    _row("reciprocal", "{f}"),
    _row("floor", *_UNARY),
    _row("ceil", *_UNARY),
    _row("trunc", *_UNARY),
    _row("rint", *_UNARY),
    _row("round", "{x}", "{x}, 1", "{x}, -1"),
    _row("isnan", *_UNARY),
    _row("isinf", *_UNARY),
    _row("isfinite", *_UNARY),
    _row("nan_to_num", *_UNARY),
    _row("conjugate", "{z}", *_UNARY),
    _method("real", "np.real({x})", "{z}.real"),
    _method("imag", "np.imag({x})", "{z}.imag"),
    _approximate("exp", *_UNARY),
    _approximate("expm1", *_UNARY),
    _approximate("log", "np.abs({x})"),
    _approximate("log2", "np.abs({x})"),
    _approximate("log1p", "np.abs({x})"),
    _approximate("sin", *_UNARY),
    _approximate("cos", *_UNARY),
    _approximate("tanh", *_UNARY),
    _approximate("arctan", *_UNARY),
    _approximate("cbrt", *_UNARY),
    _approximate("arctan2", *_BINARY),
    _approximate("hypot", *_BINARY),
    _approximate("logaddexp", *_BINARY),
    # Statements
    _method("fill", "{x}.fill({s})", sort=Sort.WRITES),
    _row("fill_diagonal", "{m}, {s}", sort=Sort.WRITES),
    _row("put", "{v}, {idx}, {s}", sort=Sort.WRITES),
    _row("putmask", "{x}, {mask}, {y}", sort=Sort.WRITES),
)
SORTS = {row.name: row.sort for row in ROWS}
