"""The rules of the language that a finding can name, and who pins each."""

from __future__ import annotations

from ...targets.dialect import Dialect

_BY_PYTHON = {
    "accepts-valid-programs": "a valid program compiles, or is refused as not implemented",
    "aliasing": "loads and stores take effect in the order written, whatever memory the arrays share",
    "annotations": "an annotation is about its variable, whether or not a value comes with it",
    "arguments": "an argument goes to its parameter by position or by keyword, and one left out takes its default",
    "arrays": "an index reaches its element, and a length is that of its axis",
    "assignment": "the right side is evaluated first, and then each target is assigned, from left to right",
    "bitwise": "`&`, `|`, `^`, `~` and shifts work on the bits of two's complement",
    "bool-arithmetic": "in arithmetic, True is 1 and False is 0",
    "branches": "a branch is taken if its test is true",
    "calls": "a call runs its function on its arguments, and has the value that it returns",
    "casts": "a conversion keeps a value that fits, truncates a float to an integer, and rounds to the nearest float",
    "comparisons": "a comparison is true of the values themselves, whatever their types, and NaN is unordered",
    "complex-parts": "a complex number has the two parts that it was made from",
    "constants": "a literal or a constant has the value written, be it an infinity or NaN",
    "evaluation-order": "operands are evaluated from left to right, each of them once",
    "float-arithmetic": "a float operation gives IEEE 754's result at its width",
    "float-floor-division": "on floats, `%` has the sign of the divisor, and `//` is the quotient that goes with it",
    "floor-division": "on integers, `//` rounds down, and `%` has the sign of the divisor",
    "integer-arithmetic": "an integer operation whose result fits its type is exact",
    "integer-math": "a math function takes an integer as the float of that value",
    "lazy-evaluation": "`and`, `or`, a chain and `if … else` evaluate no operand that cannot change their result",
    "logical-value": "`and` and `or` give one of their operands",
    "loop-else": "the `else` of a loop runs unless `break` ended the loop",
    "loop-variable": "a `for` loop assigns its variable before each pass, and at no other time",
    "loops": "a loop runs its body once for each value, or for as long as its test holds",
    "math-functions": "a math function gives its own result, at its own type",
    "names": "a function or variable may have any name that Python allows",
    "negative-index": "a negative index counts from the end",
    "promotion": "an operation on a signed and an unsigned integer works on their values",
    "range": "`range` reads its arguments once, and goes from its start by its step, up or down, until its stop",
    "rounding": "`round` takes a half to the even side, and it and `floor`, `ceil` and `trunc` give an integer",
    "scope": "a local belongs to its whole function, wherever it is first assigned",
    "selection": "`min` and `max` keep the first of their arguments unless a later one is smaller or greater",
    "store-conversion": "a store converts its value to the array's type, and changes that one element",
    "strides": "an array is read and written through its strides",
    "views": "assigning or passing an array, or a row of one, gives a view of it",
}
_NOT_BY_PYTHON = {
    "complex": "complex arithmetic goes by the formulas of the language page",
    "float16": "a Float16 is an IEEE 754 binary16 number",
    "integer-division-edges": "an integer divided by zero gives 0",
    "integer-power": "an integer to a negative power gives 0, but for the bases 1 and -1",
    "integer-wrapping": "an integer result wraps at the width of its type",
    "nan-sign": "the sign of a NaN does not show",
    "refusal": "an invalid program is refused",
    "saturation": "a float that an integer type cannot hold is converted to the nearest limit, and NaN to 0",
    "shifts": "a shift by a count out of range moves every bit out",
}
RULES = _BY_PYTHON | _NOT_BY_PYTHON


def standing(rule: str, dialect: Dialect) -> str:
    """Whether Python and the compiler's own specification pin the rule or leave it open."""
    python = "Python pins it." if rule in _BY_PYTHON else "Python leaves it open."
    if rule in dialect.pins:
        return f"{python} The specification pins it: {dialect.pins[rule]}."
    if rule in dialect.leaves_open:
        return f"{python} The specification leaves it open: {dialect.leaves_open[rule]}."
    if rule in _BY_PYTHON:
        return f"{python} The target declares no other meaning."
    return f"{python} It is our choice, and counts because the target declares no gap there."
