"""NumPy's functions, one row each. A row gives the ways to call it, with a hole for each operand.

The first array in a row is its subject, which the later holes are made to fit.

    x, v, m      an array of any rank, a vector, a matrix       y      an array that broadcasts with it, or a scalar
    f, i, z      an array of floats, of integers, of complex    like   an array of the same shape
    square       a square matrix                                mask   booleans of the same shape
    w, t         another vector; what `@` takes on the right    idx    valid indices into its first axis
    s, n, k      a scalar; a small integer; a literal 1 to 3    axis   one of its axes
    dtype        a type, such as `np.int32`                     same   the subject again
    u            an array, or at times a scalar                 flag   `True` or `False`
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from ....oracles.ordinary.families import ufunc_named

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
    # A compiler leaves most such ufuncs to the C library.
    return Row(name, Sort.APPROXIMATE, calls, 0.4 if ufunc_named(name) else 1)


def _method(name: str, *calls: str, sort: Sort = Sort.PLAIN, weight: float = 1) -> Row:
    return Row(name, sort, calls, weight)


_UNARY, _BINARY, _BITS = ("{u}",), ("{u}, {y}",), ("{i}, {y}",)
_REDUCTION = ("{x}", "{x}, axis={axis}")
_AS_DTYPE = ("{x}, dtype={dtype}", "{x}, axis={axis}, dtype={dtype}")
_KEEPING = "{x}, axis={axis}, keepdims=True"
_PAIR = ("({x}, {like})",)

ROWS = (
    # Reductions and scans
    _row("sum", *_REDUCTION * 3, *_AS_DTYPE, _KEEPING, "{x}, axis=(0, -1)", sort=Sort.SUMS, method=True, weight=5),
    _row("mean", *_REDUCTION * 2, _KEEPING, sort=Sort.SUMS, method=True, weight=3),
    _row("prod", *_REDUCTION, sort=Sort.MULTIPLIES, method=True, weight=2),
    _row("max", *_REDUCTION * 2, _KEEPING, sort=Sort.ORDERS, method=True, weight=2),
    _row("min", *_REDUCTION, sort=Sort.ORDERS, method=True, weight=2),
    _row("argmax", *_REDUCTION, method=True, weight=2),
    _row("argmin", *_REDUCTION, method=True, weight=2),
    _row("any", *_REDUCTION, method=True),
    _row("all", *_REDUCTION, method=True),
    _row("cumsum", *_REDUCTION * 2, *_AS_DTYPE, sort=Sort.SUMS, method=True, weight=3),
    _row("cumprod", *_REDUCTION, sort=Sort.MULTIPLIES, method=True, weight=2),
    _row("count_nonzero", *_REDUCTION),
    _row("ptp", "{x}", sort=Sort.ORDERS),
    _row("median", "{x}", *_REDUCTION, sort=Sort.ORDERS, weight=2),
    _row("average", "{x}", sort=Sort.SUMS),
    _row("trace", "{m}", "{m}, {n}", sort=Sort.SUMS),
    _row("trapezoid", "{x}", "{x}, dx=0.5", sort=Sort.SUMS),
    _row("nansum", "{x}", sort=Sort.SUMS),
    _row("nanmean", "{x}", sort=Sort.SUMS),
    _row("nanprod", "{x}", sort=Sort.MULTIPLIES),
    _row("nanmax", "{x}", sort=Sort.ORDERS),
    _row("nanmin", "{x}", sort=Sort.ORDERS),
    _row("nanargmax", *_REDUCTION),
    _row("nanargmin", *_REDUCTION),
    _row("nanmedian", "{x}", sort=Sort.ORDERS),
    _row("nancumsum", "{x}", sort=Sort.SUMS),
    _row("nancumprod", "{x}", sort=Sort.MULTIPLIES),
    _approximate("var", *_REDUCTION),
    _approximate("std", *_REDUCTION),
    _approximate("nanvar", "{x}", "{x}, ddof=1"),
    _approximate("nanstd", "{x}", "{x}, ddof=1"),
    _approximate("average", "{x}, weights=np.abs({like})"),
    _approximate("percentile", "{x}, 25 * {k}", "{x}, np.array([0, 30, 100])"),
    _approximate("nanpercentile", "{x}, 25 * {k}"),
    _approximate("quantile", "{x}, 0.25 * {k}"),
    _approximate("cov", "{m}", "{m}, rowvar=False", "{m}, {like}", "{m}, bias=True"),
    _approximate("corrcoef", "{m}", "{v}, {like}"),
    # Products
    _method("matmul", "({m} @ {t})", "({v} @ {t})", sort=Sort.DOTS, weight=5),
    _row("dot", "{m}, {t}", "{v}, {t}", sort=Sort.DOTS, method=True, weight=3),
    _row("vdot", "{v}, {like}", sort=Sort.DOTS),
    _row("convolve", "{v}, {w}", "{v}, {w}, 'same'", "{v}, {w}, 'valid'", sort=Sort.DOTS),
    _row("correlate", "{v}, {w}", "{v}, {w}, 'same'", "{v}, {w}, 'full'", sort=Sort.DOTS),
    _row("cross", "{v}[:3], {w}[:3]", "{m}[:, :3], {like}[:, :3]", "{m}[:, :3], {w}[:3]", sort=Sort.DOTS),
    _row("outer", "{v}, {w}", "{m}, {w}"),
    _row("kron", "{v}, {w}", "{m}, {like}", "{m}, {w}"),
    _row("vander", "{v}, {k}", "{v}, {k}, True"),
    _approximate("linalg.norm", "{f}", "{f}, 1", "{f}, np.inf", "{f}, -np.inf", "{v}, 0"),
    _approximate("linalg.det", "{square}"),
    _approximate("linalg.inv", "{square}"),
    _approximate("linalg.matrix_power", "{square}, {n}"),
    # Shapes and views
    _method("T", "{x}.T", sort=Sort.VIEW),
    _row("transpose", "{x}", "{m}, (1, 0)", "{x}, (1, 2, 0)", "{x}, (-1, 0, 1)", sort=Sort.VIEW, method=True, weight=2),
    _row("swapaxes", "{x}, 0, {axis}", "{x}, {axis}, -1", sort=Sort.VIEW),
    _row("moveaxis", "{x}, {axis}, 0", "{x}, 0, {axis}", sort=Sort.VIEW),
    _row("expand_dims", "{x}, {axis}", sort=Sort.VIEW),
    _row("flip", "{x}", *_REDUCTION, sort=Sort.VIEW),
    _row("flipud", "{x}", sort=Sort.VIEW),
    _row("fliplr", "{m}", sort=Sort.VIEW),
    _row("rot90", "{x}", "{x}, {n}", "{m}, -{k}", sort=Sort.VIEW),
    _method("view", "{i}.view(np.uint8)", "{i}.view(np.int16)", sort=Sort.VIEW, weight=0.4),
    _row("reshape", "{x}, -1", "{x}, (-1, 1)", "{x}, (-1, len({same}))", "{x}, (2, -1)", method=True, weight=3),
    _row("ravel", "{x}", method=True, weight=2),
    _method("flatten", "{x}.flatten()"),
    _row("atleast_1d", "{x}", weight=0.4),
    _row("atleast_2d", "{x}"),
    _row("atleast_3d", "{x}"),
    _row("broadcast_to", "{v}, ({k}, len({same}))", "{s}, ({k}, {n})"),
    _row("broadcast_arrays", "{x}, {y}|[1]", weight=0.4),
    _row("ascontiguousarray", "{x}"),
    _row("asfortranarray", "{x}"),
    _row("asarray", "{x}", "{x}, dtype={dtype}"),
    _row("copy", "{x}", method=True),
    _method("astype", "{x}.astype({dtype})", weight=3),
    # Joining, splitting and rearranging
    _row("concatenate", *_PAIR, "({x}, {like}), axis={axis}", "({v}, {w})", weight=2),
    _row("stack", *_PAIR, "({x}, {like}), axis={axis}"),
    _row("vstack", *_PAIR),
    _row("hstack", *_PAIR, "({v}, {w})"),
    _row("dstack", *_PAIR),
    _row("column_stack", *_PAIR),
    _row("append", "{x}, {y}", "{x}, {w}", "{x}, {like}, axis={axis}"),
    _row("insert", "{v}, {n}, {s}", "{v}, {n}, {w}", "{v}, {idx}, {s}", "{x}, {n}, {s}, axis={axis}"),
    _row("delete", "{x}, {n}", "{x}, {idx}", "{v}, {mask}"),
    _row("array_split", "{x}, {k}|[0]", "{x}, {n}|[-1]", "{x}, {k}, axis={axis}|[-1]"),
    _row("split", "{x}, [{n}, {k}]|[1]", "{x}, [{n}], axis={axis}|[-1]"),
    _row("hsplit", "{x}, [{n}]|[0]", weight=0.4),
    _row("repeat", "{x}, {n}", "{v}, np.arange(len({same}))", "{x}, {k}, axis={axis}", method=True),
    _row("tile", "{x}, {k}"),
    _row("resize", "{x}, ({k}, {k})", "{x}, ({n}, 5)", "{x}, {n}"),
    _row("roll", "{x}, {n}", "{x}, -{k}", "{x}, {n}, axis={axis}"),
    _row("diag", "{v}", "{m}", "{m}, {n}", "{m}, -{k}", "{v}, -{k}"),
    _row("diagflat", "{v}", "{v}, {n}", "{m}[:2, :2], -{k}"),
    _row("tril", "{m}", "{m}, {n}", "{x}, -{k}"),
    _row("triu", "{m}", "{m}, {n}", "{x}, -{k}"),
    _row("trim_zeros", "{v}", "{v}, 'f'", "{v}, 'b'"),
    _row("diff", "{x}", "{x}, {k}", "{x}, {n}", weight=2),
    _row("ediff1d", "{x}", "{x}, to_end={w}", "{x}, to_begin={like}"),
    # Choosing, searching and sorting
    _row("where", "{x} > {y}, {same}, {y}", "{x} < {s}, {y}, {like}", "{x}, {s}, {s}", "{x} > {s}|[0]", weight=4),
    _row("select", "[{x} > 1, {same} < 0], [{same}, {same} * 2], {s}", weight=0.4),
    _row("clip", "{x}, -{k}, {k}", "{x}, {s}, {s}", "{x}, {like}, {k}", sort=Sort.ORDERS, method=True),
    _row("clip", "{x}, None, {s}", "{x}, {s}, None", "{x}, {like}, {like}", sort=Sort.ORDERS),
    _row("take", "{x}, {idx}", "{x}, {n}", "{x}, {idx}, axis={axis}", "{x}, {n}, axis={axis}", method=True, weight=2),
    _row("take_along_axis", "{x}, ({like} > 0).astype(np.int64), {axis}"),
    _row("extract", "{x} > {s}, {like}", "{x}, {like}"),
    _row("nonzero", "{x}|[0]", "{x}|[-1]", method=True),
    _row("flatnonzero", "{x}"),
    _row("argwhere", "{x}"),
    _row("sort", "{x}", sort=Sort.ORDERS, weight=2),
    _row("argsort", "{x}, kind='mergesort'", "{v}, kind='mergesort'", method=True),
    _row("searchsorted", "np.sort({v}), {y}", "np.sort({v}), {w}, side='right'"),
    _row("digitize", "{x}, np.sort({w})", "{x}, np.sort({w})[::-1], {flag}", "{x}, np.arange(-1.0, 3.0), {flag}"),
    _row("histogram", "{x}, 4, (-2.0, 2.0)|[0]", "{x}, np.arange(-2, 4)|[0]", "{x}, {k} // 2 + 1|[0]"),
    _row("bincount", "np.abs({i}.ravel())", "np.abs({i}.ravel()), minlength={n}"),
    _row("unique", "{x}", sort=Sort.ORDERS),
    _row("intersect1d", "{v}, {w}", sort=Sort.ORDERS),
    _row("union1d", "{v}, {w}", sort=Sort.ORDERS),
    _row("setdiff1d", "{v}, {w}", sort=Sort.ORDERS),
    _row("setxor1d", "{v}, {w}", sort=Sort.ORDERS),
    _row("isin", "{x}, {w}", "{x}, {like}, invert=True"),
    _row("array_equal", "{x}, {y}", "{x}, {same}"),
    _row("isclose", *_BINARY, "{x}, {y}, atol=0.5", "{x}, {y}, equal_nan=True"),
    _row("allclose", *_BINARY, "{x}, {same}", "{x}, {y}, atol=8.0"),
    _approximate("interp", "{v}, np.arange(len({same})), {like}", "{x}, np.array([-1.0, 0.5, 2.0]), {w}[:3]"),
    _approximate("unwrap", "{x}", "{x}, period=4"),
    # Allocation
    _row("zeros", "{x}.shape", "{x}.shape, dtype={dtype}", "({n}, {k})"),
    _row("ones", "{x}.shape", "{x}.shape, dtype={dtype}"),
    _row("full", "{x}.shape, {s}", "{k}, {s}, dtype={dtype}"),
    _row("zeros_like", "{x}", "{x}, dtype={dtype}"),
    _row("ones_like", "{x}"),
    _row("full_like", "{x}, {s}", "{x}, {s}, dtype={dtype}"),
    _row("arange", "len({x})", "{n}, {x}.size, {k}", "len({x}), {n}, -{k}", "{n}, {k}, 0.25", "{n}, dtype={dtype}"),
    _row("arange", "{n}, -{k}, -0.5", "{n}, {n}", "0.5, {n}", "{n}, 9, {n}"),
    _row("eye", "len({x})", "{k}, {n}, {n}", "{n}, k=-{k}", "{k}, dtype={dtype}"),
    _row("identity", "len({x})", weight=0.4),
    _row("tri", "len({x})", "{k}, {n}, {n}"),
    _row("tril_indices", "{n}, {n}|[0]", "{k}, -1, {n}|[1]", weight=0.4),
    _row("triu_indices", "{n}, {n}|[1]", "{k}, 1, {n}|[0]", weight=0.4),
    _row("indices", "({n}, {k})", weight=0.4),
    _method("array", "np.array([{s}, {s}, {s}])", "np.array([[{s}, {s}], [{s}, {s}]], dtype={dtype})"),
    _approximate("linspace", "{s}, {s}, len({x})", "{s}, {s}, {n}"),
    _approximate("logspace", "{s}, 1, {n}"),
    _approximate("geomspace", "{s}, {s}, {n}"),
    # Element by element
    *(_row(name, *_BINARY) for name in ("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "fmod")),
    _row("divmod", "{x}, {y}|[0]", "{x}, {y}|[1]"),
    _row("power", "{u}, {k}", "{u}, {n}", "{u}, {y}"),
    _row("maximum", *_BINARY, sort=Sort.ORDERS, weight=2),
    _row("minimum", *_BINARY, sort=Sort.ORDERS, weight=2),
    _row("fmax", *_BINARY, sort=Sort.ORDERS),
    _row("fmin", *_BINARY, sort=Sort.ORDERS),
    _row("copysign", "{f}, {y}"),
    _row("nextafter", "{f}, {y}"),
    _row("spacing", "{f}"),
    _row("ldexp", "{f}, {n}"),
    *(_row(name, *_BITS) for name in ("gcd", "lcm", "bitwise_and", "bitwise_or", "bitwise_xor")),
    _row("left_shift", "{i}, {n}"),
    _row("right_shift", "{i}, {n}"),
    _row("invert", "{i}"),
    *(_row(name, *_BINARY) for name in ("logical_and", "logical_or", "logical_xor")),
    _row("logical_not", *_UNARY),
    _method("absolute", "np.abs({u})", weight=2),
    *(_row(name, *_UNARY) for name in ("fabs", "negative", "positive", "sign", "signbit", "square")),
    _row("sqrt", "np.abs({u})", "{f}"),
    _row("reciprocal", "{f}"),
    *(_row(name, *_UNARY) for name in ("floor", "ceil", "trunc", "rint")),
    _row("round", "{u}", "{u}, 1", "{u}, -1", weight=2),
    *(_row(name, *_UNARY) for name in ("isnan", "isinf", "isfinite")),
    *(_row(name, *_UNARY, weight=0.4) for name in ("isneginf", "isposinf", "isreal", "iscomplex")),
    _row("nan_to_num", *_UNARY, "{u}, nan=2.0", "{x}, posinf=3.0, neginf=-3.0"),
    _row("conjugate", "{z}", *_UNARY),
    _method("real", "np.real({x})", "{z}.real"),
    _method("imag", "np.imag({x})", "{z}.imag", "{x}.imag"),
    *(_approximate(name, *_UNARY) for name in ("exp", "exp2", "expm1", "cbrt", "sinc", "deg2rad", "angle")),
    *(_approximate(name, "np.abs({u})", "{u}") for name in ("log", "log2", "log10", "log1p")),
    *(_approximate(name, *_UNARY) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "arctan", "arcsinh")),
    *(_approximate(name, "{u} / 8") for name in ("arcsin", "arccos", "arctanh", "rad2deg")),
    *(_approximate(name, *_BINARY) for name in ("arctan2", "hypot", "logaddexp", "logaddexp2", "float_power")),
    # These are correctly rounded only on real numbers, or with whole exponents.
    *(_approximate(name, "{z}") for name in ("absolute", "sign", "sqrt", "reciprocal", "mean")),
    _approximate("divide", "{z}, {y}"),
    _approximate("power", "{z}, {n}", "np.abs({x}), {y}"),
    # Python's own
    _method("builtins.sum", "sum({v})", sort=Sort.SUMS, weight=0.4),
    _method("builtins.max", "max({v})", "max({s}, {s}, {s})", sort=Sort.ORDERS),
    _method("builtins.min", "min({v})", "min({s}, {s}, {s})", sort=Sort.ORDERS),
    # Statements
    _method("fill", "{x}.fill({s})", sort=Sort.WRITES),
    _row("fill_diagonal", "{m}, {s}", "{m}, {w}", "{m}, {s}, True", sort=Sort.WRITES),
    _row("put", "{v}, {idx}, {s}", sort=Sort.WRITES),
    _row("putmask", "{x}, {mask}, {y}", sort=Sort.WRITES),
)
# Of two rows with one name, the first says what holds where the result is not rounded.
SORTS = {row.name: row.sort for row in reversed(ROWS)}
