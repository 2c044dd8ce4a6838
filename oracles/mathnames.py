"""What `math` and `postpyc.math` offer to a kernel."""

from __future__ import annotations

import math

from .dtypes import FLOAT32, FLOAT64, UINT32, UINT64

PREDICATES = ("isfinite", "isinf", "isnan")
# Those whose result does not depend on the math mode.
EXACT = (*PREDICATES, "sqrt", "floor", "ceil", "trunc", "fabs", "copysign", "fmod")
INEXACT = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "pow", "hypot"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
SYNONYMS = {"sincos_sin": "sin", "sincos_cos": "cos"}
# From `math`, these give an Int64.
TO_INTEGER = ("floor", "ceil", "trunc")

_ARITIES = {name: 2 if name in ("pow", "hypot", "atan2", "copysign", "fmod") else 1 for name in INEXACT + EXACT}

FUNCTIONS = {
    "math": _ARITIES,
    "postpyc.math": {name: arity for name, arity in _ARITIES.items() if name != "trunc"} | dict.fromkeys(SYNONYMS, 1),
}

# The logarithms are written out, so that they depend on no platform's libm.
CONSTANTS = {
    "math": {"pi": math.pi, "e": math.e, "tau": math.tau, "inf": math.inf, "nan": math.nan},
    "postpyc.math": {
        "PI": math.pi,
        "E": math.e,
        "INF": math.inf,
        "NAN": math.nan,
        "LOG2": 0.6931471805599453,
        "LOG_PI": 1.1447298858494002,
        "SQRT2": math.sqrt(2.0),
        "SQRT_PI": math.sqrt(math.pi),
        "EULER": 0.5772156649015329,
    },
}

# Bit casts, which only the runtime library may import: the type of the argument, and of the result.
INTRINSICS_MODULE = "postc.intrinsics"
INTRINSICS = {
    "f64_bits": (FLOAT64, UINT64),
    "f64_from_bits": (UINT64, FLOAT64),
    "f32_bits": (FLOAT32, UINT32),
    "f32_from_bits": (UINT32, FLOAT32),
}
