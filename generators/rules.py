"""The rules of the language: those that the conformance suite scores, and those that a finding can name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """A finding can name a rule that `says` something. The suite scores one whose checks `covers` describes.

    It is `pinned` if Python, IEEE 754 or the specification fixes its results, and open if we chose any of them.
    """

    name: str
    says: str
    covers: str
    pinned: bool

    @property
    def is_pinned_by_python(self) -> bool:
        """Whether what it `says` is Python's own meaning. The checks of promotion go beyond what it says."""
        return self.pinned or self.name == "promotion"


_SAYS = {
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
    "complex": "complex arithmetic goes by the formulas of the language page",
    "complex-parts": "a complex number has the two parts that it was made from",
    "constants": "a literal or a constant has the value written, be it an infinity or NaN",
    "evaluation-order": "operands are evaluated from left to right, each of them once",
    "float-arithmetic": "a float operation gives IEEE 754's result at its width",
    "float-floor-division": "on floats, `%` has the sign of the divisor, and `//` is the quotient that goes with it",
    "float16": "a Float16 is an IEEE 754 binary16 number",
    "floor-division": "on integers, `//` rounds down, and `%` has the sign of the divisor",
    "integer-arithmetic": "an integer operation whose result fits its type is exact",
    "integer-division-edges": "an integer divided by zero gives 0",
    "integer-math": "a math function takes an integer as the float of that value",
    "integer-power": "an integer to a negative power gives 0, but for the bases 1 and -1",
    "integer-wrapping": "an integer result wraps at the width of its type",
    "lazy-evaluation": "`and`, `or`, a chain and `if … else` evaluate no operand that cannot change their result",
    "logical-value": "`and` and `or` give one of their operands",
    "loop-else": "the `else` of a loop runs unless `break` ended the loop",
    "loop-variable": "a `for` loop assigns its variable before each iteration, and at no other time",
    "loops": "a loop runs its body once for each value, or for as long as its test holds",
    "math-functions": "a math function gives its own result, at its own type",
    "names": "a function or variable may have any name that Python allows",
    "nan-sign": "the sign of a NaN does not show",
    "negative-index": "a negative index counts from the end",
    "promotion": "an operation on a signed and an unsigned integer works on their values",
    "range": "`range` reads its arguments once, and goes from its start by its step, up or down, until its stop",
    "refusal": "an invalid program is refused",
    "rounding": "`round` takes a half to the even side, and it and `floor`, `ceil` and `trunc` give an integer",
    "saturation": "a float that an integer type cannot hold is converted to the nearest limit, and NaN to 0",
    "scope": "a local belongs to its whole function, wherever it is first assigned",
    "selection": "`min` and `max` keep the first of their arguments unless a later one is smaller or greater",
    "shifts": "a shift by a count out of range moves every bit out",
    "slices": "a slice is a view of every `step`-th element from its start until its stop, both clamped to the axis",
    "store-conversion": "a store converts its value to the array's type, and changes that one element",
    "strides": "an array is read and written through its strides",
    "views": "assigning or passing an array, or a row of one, gives a view of it",
}
# In the order in which the suite runs and shows them.
_COVERS = {
    "integer-arithmetic": "+ - * // % / on one type, with every result in range",
    "bitwise": "& | ^ ~ on one type, and >> by a count in range",
    "float-arithmetic": "+ - * /, signs and abs, with zeros, subnormals, infinities and NaN",
    "float-floor-division": "// and % on floats",
    "float-constants": "a float operator with a constant operand",
    "comparisons": "every pair of integer types, and each float type",
    "selection": "min, max, and, or, not and the conditional expression on one type",
    "casts": "every cast whose result is in range, or wraps",
    "conversions": "stores that convert without a cast",
    "rounding": "round, floor, ceil and trunc to Int64, in range",
    "exact-math": "sqrt, floor, ceil, fabs, copysign, fmod and the predicates",
    "math-library": "the other math functions and float **, in the target's math mode",
    "branches": "if, elif, short circuits, chains and lazy arms",
    "loops": "while, range, break, continue, else and the loop variable",
    "assignment": "chained, tuple, augmented and walrus assignment, and their order of evaluation",
    "calls": "positional, keyword and default arguments, recursion, and kernels that call kernels",
    "constants": "module constants and literals",
    "arrays": "indexing, rows, shapes, iteration and local arrays",
    "slices": "slices with any bounds and step, on several axes, rebound, passed and stored through",
    "aliasing": "arrays of an undecorated function that share memory",
    "layouts": "C, Fortran, reversed, stepped, zero-stride, offset, unaligned and empty arrays",
    "overlap": "a ufunc whose output overlaps an input",
    "subset": "constructs that the specification refuses, with its codes",
    "integer-wrapping": "+ - *, signs and abs past the type's limits",
    "integer-division-edges": "// and % by zero, and of the lowest value by -1",
    "integer-power": "** on integers",
    "integer-constants": "an integer operator with a constant operand",
    "shifts": "every pair of integer types, with counts out of range",
    "promotion": "every operator on every pair of different types, and arithmetic on Bool",
    "8-bit-pairs": "every operator on every pair of 8-bit values",
    "saturation": "floats cast or rounded to an integer type that cannot hold them",
    "nan-sign": "the sign of a NaN does not leak",
    "complex": "all that is done with complex numbers",
    "local-slices": "a slice of a local array is a view, where a list's would be a copy",
    "grids": "the ids and sizes of a launch on one to three axes, and the lanes of its subgroups",
    "shared-memory": "shared arrays of every type, with their rows and slices",
    "barriers": "barriers in loops, in helpers and under tests that are uniform at run time, and what they order",
    "atomics": "every atomic at every type, on shared and device memory, alone and contended",
    "subgroup-folds": "every reduction and scan at every type, in whole and partial subgroups",
    "subgroup-votes": "any, all and ballot, of the truth of every type",
    "subgroup-shuffles": "broadcasts and shuffles of every type",
    "print": "the text of every type, and the order of the lines",
    "diagnostics": "invalid programs, with our own codes",
    "regressions": "faults that were found and fixed",
}
_OPEN = (
    *("integer-wrapping", "integer-division-edges", "integer-power", "integer-constants", "shifts"),
    *("promotion", "8-bit-pairs", "saturation", "nan-sign", "complex", "local-slices"),
    *(
        "grids",
        "shared-memory",
        "barriers",
        "atomics",
        "subgroup-folds",
        "subgroup-votes",
        "subgroup-shuffles",
        "print",
    ),
    *("diagnostics", "regressions", "float16", "refusal"),
)

CATALOGUE = {
    name: Rule(name, _SAYS.get(name, ""), _COVERS.get(name, ""), name not in _OPEN) for name in _COVERS | _SAYS
}
