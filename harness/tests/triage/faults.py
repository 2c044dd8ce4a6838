"""Faults to plant in the compiler. Workers import them, so they are not in a test file."""

import ast
import sys

from samebits.compiler import driver
from samebits.compiler.backends.c import selection as c
from samebits.compiler.backends.qbe import selection as qbe
from samebits.compiler.backends.vulkan import selection as vulkan
from samebits.compiler.errors import CompileError
from samebits.compiler.frontend import conversions, operators
from samebits.compiler.ir.dtypes import INT64
from samebits.compiler.ir.operations import OPERATIONS
from samebits.compiler.ir.types import I64
from samebits.compiler.lowering import legalize


def greater_is_less():
    operators._COMPARISONS[ast.Gt] = operators._COMPARISONS[ast.Lt]


def negative_is_false():
    truth = conversions.truth

    def is_positive(builder, value):
        return builder.binary("lt", 0, value.operand) if value.dtype is INT64 else truth(builder, value)

    for module in list(sys.modules.values()):
        if module.__name__.startswith("samebits.compiler.frontend") and getattr(module, "truth", None) is truth:
            module.truth = is_positive


def narrow_product_is_not_wrapped():
    OPERATIONS["mul"] = OPERATIONS["mul"]._replace(stays_in_range=True)


def modulo_is_floor_division():
    divide = legalize.EXPANSIONS["floordiv"]
    legalize.EXPANSIONS["mod"] = lambda expander, op: divide(expander, op._replace(name="floordiv"))


def legalize_raises():
    legalize.EXPANSIONS["mod"] = lambda expander, op: op.attr.missing


def emitters_add_for_sub():
    for table in (c.SELECTION, qbe.SELECTION, vulkan.SELECTION):
        table["sub", I64] = table["add", I64]


def modulo_is_refused():
    del operators._BINARY[ast.Mod]


def errors_are_swallowed():
    analyze = driver.analyze_text

    def lenient(text, **options):
        try:
            return analyze(text, **options)
        except CompileError:
            return analyze("", **options)

    driver.analyze_text = lenient


def modulo_and_subtraction_are_wrong():
    modulo_is_floor_division()
    emitters_add_for_sub()


def greater_and_truth_are_wrong():
    greater_is_less()
    negative_is_false()


def modulo_and_shift_are_wrong():
    modulo_is_floor_division()
    shift = legalize.EXPANSIONS["lshift"]
    legalize.EXPANSIONS["rshift"] = lambda expander, op: shift(expander, op._replace(name="lshift"))
