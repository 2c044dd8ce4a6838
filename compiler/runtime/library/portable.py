"""Portable math: Float64 functions within 1 ULP, with the same bits on every machine.

They use only integers and + - * of floats, and give one result whether or not the hardware flushes subnormals.
Each works out its general case on any input, and then selects its special cases.
"""

from postc.arcs import acos, asin, atan, atan2
from postc.exponential import exp, exp2, expm1
from postc.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from postc.logarithm import log, log1p, log2, log10
from postc.powers import cbrt, hypot, pow
from postc.trigonometric import cos, sin, tan

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "exp",
    "exp2",
    "expm1",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "pow",
    "sin",
    "sinh",
    "tan",
    "tanh",
]
