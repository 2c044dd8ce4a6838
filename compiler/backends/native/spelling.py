"""Names, types and strings that the kernel unit and the wrapper unit must spell alike."""

import hashlib
import re
from collections.abc import Sequence

from ...errors import FAILURE_EXCEPTIONS
from ...ir.types import BOOL, F32, F64, I32, I64, PTR, U32, U64, Type
from ...passes.widen import WIDER

# The wrapper unit defines it in a debug build: `void (int kind, const char *message)`, which does not return.
FAIL_SYMBOL = "postc_fail"
FAILURE_KINDS = {kind: number for number, kind in enumerate(FAILURE_EXCEPTIONS)}

# An address is an integer, because C leaves it undefined to compute a pointer outside its object, even unused.
C_NAMES = {BOOL: "i32", I32: "i32", U32: "u32", I64: "i64", U64: "u64", F32: "f32", F64: "f64", PTR: "u64"}
TYPEDEFS = """\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef float f32; typedef double f64;
typedef struct { f32 r0, r1; } f32_pair; typedef struct { f64 r0, r1; } f64_pair;
"""
_READABLE_LENGTH = 40  # QBE refuses long names


def mangle(name: str) -> str:
    """A symbol that cannot collide with libc, a keyword, an export or another function's."""
    readable = re.sub(r"\W", "_", name, flags=re.ASCII)[-_READABLE_LENGTH:]
    return f"postc_{readable}_{hashlib.blake2b(name.encode(errors='surrogatepass'), digest_size=6).hexdigest()}"


def c_type(type_: Type) -> str:
    return C_NAMES[WIDER.get(type_, type_)]


def c_result(types: Sequence[Type]) -> str:
    """The C type of a function's results. Two results are the parts of a complex."""
    return "void" if not types else c_type(types[0]) + "_pair" * (len(types) == 2)


def quoted(text: str) -> str:
    """A string literal for C and for the assembler, in which no character of `text` is special."""
    data = text.encode(errors="replace").replace(b"\0", b" ")
    return (
        '"'
        + "".join(chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in data)
        + '"'
    )
