"""The verifier, and what the driver and the emitters do with malformed IR."""

from dataclasses import replace

import pytest
from samebits.compiler import driver
from samebits.compiler.backends.c.selection import SELECTION
from samebits.compiler.backends.selection import select
from samebits.compiler.errors import InvalidIR
from samebits.compiler.ir.nodes import Function, Module, Op, Region
from samebits.compiler.ir.operations import MACHINE
from samebits.compiler.ir.printer import Names, format_function
from samebits.compiler.ir.rewrite import map_functions, with_body
from samebits.compiler.ir.types import F64, I8, I64, TRUE, Value, const
from samebits.compiler.ir.verifier import Legal, verify
from samebits.compiler.options import Options

X, Y, Z = Value(I64), Value(I64), Value(F64)
RETURN = Op("return", (X,))
YIELD = Region((), (Op("yield"),))


@pytest.mark.parametrize(
    ("problem", "ops"),
    [
        ("defined twice", [Op("add", (X, X), (X,)), RETURN]),
        ("not defined", [Op("add", (Y, X), (Y,)), RETURN]),
        (
            "not defined",
            [
                Op("if", (TRUE,), regions=(Region((), (Op("add", (X, X), (Y,)), Op("yield"))), YIELD)),
                Op("return", (Y,)),
            ],
        ),
        ("types do not fit", [Op("add", (X, const(F64, 1.0)), (Y,)), RETURN]),
        ("types do not fit", [Op("add", (X, X), (Z,)), RETURN]),
        ("types do not fit", [Op("if", (TRUE,), (Y,), None, (YIELD, YIELD)), RETURN]),
        ("types do not fit", [Op("loop", (X,), regions=(Region((Y,), (Op("continue"),)),)), RETURN]),
        ("types do not fit", [Op("break")]),
        ("types do not fit", [Op("return")]),
        ("not in the module", [Op("call", attr="absent"), RETURN]),
        ("no terminator", [Op("add", (X, X), (Y,))]),
        ("not last", [Op("unreachable"), RETURN]),
        ("floordiv is not legal", [Op("floordiv", (X, X), (Y,)), RETURN]),
    ],
)
def test_the_verifier_rejects(problem, ops):
    module = Module({"f": Function("f", Region((X,), tuple(ops)), (I64,))})
    with pytest.raises(InvalidIR, match=f"after the-pass: .*{problem}"):
        verify(module, "the-pass", Legal(MACHINE))


def test_malformed_ir_is_never_emitted_and_the_pass_that_spoilt_it_is_named(analyzed, monkeypatch):
    def forget_definitions(module):
        return map_functions(module, lambda each: with_body(each, each.body._replace(ops=each.body.ops[-1:])))

    monkeypatch.setattr(driver, "hoist_invariants", forget_definitions)
    with pytest.raises(InvalidIR, match="after hoist: a value is used where it is not defined"):
        driver.lower(analyzed("def f(a: f64) -> f64:\n    return a * a"), Options(verify=False))


@pytest.mark.parametrize("backend", ["c", "qbe"])
def test_a_build_of_loops_only_drops_a_fused_kernel_and_changes_no_other_function(analyzed, backend):
    module = analyzed(
        "@vectorize\ndef small(a: f64) -> f64:\n    return a * a\n"
        "@vectorize\ndef large(a: f64) -> f64:\n" + "    a = a * a + 1.0\n" * 100 + "    return a\n"
        "def plain(a: f64) -> f64:\n    return a + a"
    )
    whole, lean = (
        {name: format_function(each, Names()) for name, each in driver.lower(it, Options(backend)).functions.items()}
        for it in (module, replace(module, loops_only=True))
    )
    assert whole.keys() - lean.keys() == {module.exports[0].core}
    assert lean.items() <= whole.items()


def test_selection_raises_on_a_missing_row_and_a_wrong_arity():
    with pytest.raises(NotImplementedError, match="add on i8"):
        select(SELECTION, Op("add", (), (Value(I8),)), ["a", "b"])
    with pytest.raises(NotImplementedError, match="3 operands"):
        select(SELECTION, Op("add", (), (X,)), ["a", "b", "c"])
