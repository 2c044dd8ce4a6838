"""Literals and module constants."""

import math

from postpyc import vectorize
from postpyc.math import E, EULER, INF, LOG2, LOG_PI, PI, SQRT2, SQRT_PI, sqrt
from postyp import Float64, Int64

COUNT = 3
TWICE = COUNT * 2 - 1
WHOLE_AS_FLOAT: Float64 = 7
ROOT = sqrt(TWICE) / 3
CHOSEN = max(COUNT, 4) if ROOT < 1 else -1
ENABLED = COUNT > 2


@vectorize
def constants_build_on_constants(n: Int64) -> Float64:
    return n * TWICE + WHOLE_AS_FLOAT / 2 + ROOT + CHOSEN + ENABLED


@vectorize
def local_hides_a_constant(n: Int64) -> Int64:
    COUNT = n + 1
    return COUNT * TWICE


@vectorize
def constant_sizes_an_array(n: Int64) -> Int64:
    cells = [n] * TWICE
    more = (COUNT + 1) * [2]
    return len(cells) * 100 + len(more) * 10 + cells[-1]


@vectorize
def math_constants(n: Int64) -> Float64:
    known = [PI, E, LOG2, LOG_PI, SQRT2, SQRT_PI, EULER, INF, math.pi, math.e, math.tau, -math.inf, math.nan]
    return known[n + 4]


@vectorize
def float_literals(n: Int64) -> Float64:
    known = [0.1, -0.0, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 1e23, 0.30000000000000004]
    special = [float("inf"), float("-inf"), float("nan")]
    return known[n] if 0 <= n < 7 else special[n % 3]


@vectorize
def integer_literals(n: Int64) -> Int64:
    known = [-9223372036854775808, 9223372036854775807, 2147483648, -2147483649, 4294967295, 4294967296, -1]
    return known[n % 7]
