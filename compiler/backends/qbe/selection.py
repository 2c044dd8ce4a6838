"""The QBE instructions for each operation and type. `{r}` is the result, and `{r}.t` a scratch temporary."""

from ...ir.types import BOOL, F32, F64, FLOATS, I8, I16, I32, I64, PTR, U8, U16, U32, U64, WIDE_INTEGERS, Type
from ...passes.widen import WIDER
from ..selection import Key

CLASSES = {BOOL: "w", I32: "w", U32: "w", I64: "l", U64: "l", PTR: "l", F32: "s", F64: "d"}
_NARROW_SUFFIXES = {I8: "sb", U8: "ub", I16: "sh", U16: "uh"}


def _instruction(type_: Type, mnemonic: str, arity: int) -> str:
    return f"{{r}} ={CLASSES[type_]} {mnemonic} {', '.join(f'{{{index}}}' for index in range(arity))}"


def _conversion(source: Type, result: Type) -> str:
    sign = "s" if (result if source.is_float else source).signed else "u"
    if source.is_float and result.is_float:
        return "exts" if result is F64 else "truncd"
    if source.is_float:
        return f"{CLASSES[source]}to{sign}i"
    if result.is_float:
        return f"{sign}{CLASSES[source]}tof"
    return f"ext{sign}w" if source.bits < 64 == result.bits else "copy"


def _rows() -> dict[Key, str]:
    rows: dict[Key, str] = {}
    for type_ in (*WIDE_INTEGERS, *FLOATS):
        class_ = CLASSES[type_]
        if type_.is_float:
            binary, order = {"div": "div"}, ""
        else:
            order = "s" if type_.signed else "u"
            binary = {"quot": "div", "rem": "rem", "shr": "sar"} if type_.signed else {"quot": "udiv", "shr": "shr"}
            binary |= {name: name for name in ("and", "or", "xor", "shl")}
        for name, mnemonic in {"add": "add", "sub": "sub", "mul": "mul", **binary}.items():
            rows[name, type_] = _instruction(type_, mnemonic, 2)
        for name, prefix in {"eq": "", "ne": "", "lt": order, "le": order}.items():
            rows[name, type_] = _instruction(BOOL, f"c{prefix}{name}{class_}", 2)
        for source in (*WIDE_INTEGERS, *FLOATS, *(() if type_.is_float else (BOOL,))):
            if source is not type_:
                rows[f"convert.{source}", type_] = _instruction(type_, _conversion(source, type_), 1)
    for name in ("and", "or", "xor"):
        rows[name, BOOL] = _instruction(BOOL, name, 2)
    for type_, function in ((F32, "sqrtf"), (F64, "sqrt")):
        rows["neg", type_] = _instruction(type_, "neg", 1)
        rows["sqrt", type_] = f"{{r}} ={CLASSES[type_]} call ${function}({CLASSES[type_]} {{0}})"
    for source, type_ in ((F32, U32), (U32, F32), (F64, U64), (U64, F64)):
        rows[f"bitcast.{source}", type_] = _instruction(type_, "cast", 1)
    for type_ in (*WIDE_INTEGERS, *FLOATS, PTR):
        rows[f"load.{type_}", type_] = _instruction(type_, f"load{CLASSES[type_]}", 1)
        rows[f"store.{type_}", type_] = f"store{CLASSES[type_]} {{1}}, {{0}}"
    for narrow, suffix in _NARROW_SUFFIXES.items():
        rows[f"load.{narrow}", WIDER[narrow]] = _instruction(WIDER[narrow], f"load{suffix}", 1)
        rows[f"store.{narrow}", WIDER[narrow]] = f"store{suffix[1]} {{1}}, {{0}}"
        rows[f"narrow.{narrow}", WIDER[narrow]] = _instruction(WIDER[narrow], f"ext{suffix}", 1)
    for type_ in CLASSES:
        rows["opaque", type_] = _instruction(type_, "copy", 1)
    return rows | {
        ("eq", BOOL): _instruction(BOOL, "ceqw", 2),
        ("ne", BOOL): _instruction(BOOL, "cnew", 2),
        ("eq", PTR): _instruction(BOOL, "ceql", 2),
        ("offset", PTR): _instruction(PTR, "add", 2),
        ("distance", I64): _instruction(I64, "sub", 2),
        ("load.bool", BOOL): "{r}.t =w loadub {0}\n\t{r} =w cnew {r}.t, 0",
        ("store.bool", BOOL): "storeb {1}, {0}",
    }


SELECTION = _rows()
