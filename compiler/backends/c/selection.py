"""The C expression for each operation and type. None has undefined behaviour, given the operation's precondition."""

from ...ir.types import BOOL, F32, F64, FLOATS, I32, I64, NARROW, PTR, U32, U64, WIDE_INTEGERS
from ...passes.widen import WIDER
from ..native.spelling import C_NAMES
from ..selection import Key

_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*"}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<="}
# The functions of libm that round correctly, by operation.
EXACT_FUNCTIONS = {"abs": "fabs"} | {name: name for name in ("sqrt", "floor", "ceil", "trunc", "rint")}
_NUMBERS = (*WIDE_INTEGERS, *FLOATS)


def _rows() -> dict[Key, str]:
    rows: dict[Key, str] = {}
    for type_ in WIDE_INTEGERS:
        # Signed overflow is undefined, so whatever can overflow is done unsigned.
        for name, symbol in {**_ARITHMETIC, "shl": "<<"}.items():
            unsigned = f"(u{type_.bits})"
            rows[name, type_] = (
                f"({type_})({unsigned}{{0}} {symbol} {unsigned}{{1}})" if type_.signed else f"{{0}} {symbol} {{1}}"
            )
        for name, symbol in {**_BITWISE, "shr": ">>", "quot": "/"}.items():
            rows[name, type_] = f"{{0}} {symbol} {{1}}"
    for name, symbol in {**_BITWISE, "eq": "==", "ne": "!="}.items():
        rows[name, BOOL] = f"{{0}} {symbol} {{1}}"
    for type_ in FLOATS:
        for name, symbol in {**_ARITHMETIC, "div": "/"}.items():
            rows[name, type_] = f"{{0}} {symbol} {{1}}"
        rows["neg", type_] = "-{0}"
        for name, function in EXACT_FUNCTIONS.items():
            rows[name, type_] = f"{function}{'f' * (type_ is F32)}({{0}})"
    for type_ in _NUMBERS:
        for name, symbol in _COMPARISONS.items():
            rows[name, type_] = f"{{0}} {symbol} {{1}}"
        for source in (BOOL, *_NUMBERS):
            if source is not type_ and not (source is BOOL and type_.is_float):
                rows[f"convert.{source}", type_] = f"({type_}){{0}}"
    for source, type_ in ((F32, U32), (U32, F32), (F64, U64), (U64, F64)):
        rows[f"bitcast.{source}", type_] = f"{source}_as_{type_}({{0}})"
    for type_ in C_NAMES:
        rows["select", type_] = "{0} ? {1} : {2}"
    for memory in (*NARROW, *_NUMBERS):
        rows[f"load.{memory}", WIDER.get(memory, memory)] = f"load_{memory}({{0}})"
        rows[f"store.{memory}", WIDER.get(memory, memory)] = f"store_{memory}({{0}}, ({memory}){{1}})"
    for narrow in NARROW:
        rows[f"narrow.{narrow}", WIDER[narrow]] = f"({narrow}){{0}}"
    return rows | {
        ("load.bool", BOOL): "load_u8({0}) != 0",
        ("store.bool", BOOL): "store_u8({0}, (u8){1})",
        ("load.ptr", PTR): "load_u64({0})",
        ("store.ptr", PTR): "store_u64({0}, {1})",
        ("offset", PTR): "{0} + (u64){1}",
        **{("rem", type_): "{0} % {1}" for type_ in (I32, I64)},
        ("distance", I64): "(i64)({0} - {1})",
        ("eq", PTR): "{0} == {1}",
    }


SELECTION = _rows()
