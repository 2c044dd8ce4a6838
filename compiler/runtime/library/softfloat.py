"""The exact routines that stand in for a device's own float operations. Their own operations stay in hardware."""

from postc.softfloat32 import add32, ceil32, div32, eq32, floor32, le32, lt32, mul32, narrow, sqrt32, widen
from postc.softfloat64 import add64, ceil64, div64, eq64, floor64, le64, lt64, mul64, sqrt64

__all__ = [
    "add32",
    "add64",
    "ceil32",
    "ceil64",
    "div32",
    "div64",
    "eq32",
    "eq64",
    "floor32",
    "floor64",
    "le32",
    "le64",
    "lt32",
    "lt64",
    "mul32",
    "mul64",
    "narrow",
    "sqrt32",
    "sqrt64",
    "widen",
]
