"""What a compiler does not promise is left unjudged, one outer element at a time."""

import numpy as np
import pytest
from samebits.oracles.case import Input, Operand, contiguous_input
from samebits.oracles.cpython import LibmMath, Oracle, gaps
from samebits.oracles.dtypes import BY_NUMPY_NAME, INT64
from samebits.oracles.elements import one_element, overwritten
from samebits.oracles.reader import read_text

HEAD = "from postpyc import guvectorize, vectorize\nfrom postpyc.math import *\nfrom postyp import *\n"
MIN, MAX = INT64.min, INT64.max


def verdict(expression, dtype, result, rows, *chosen):
    dtype, result = BY_NUMPY_NAME[dtype], BY_NUMPY_NAME[result]
    source = f"{HEAD}@vectorize\ndef f(a: {dtype}, b: {dtype}) -> {result}:\n    return {expression}"
    given = contiguous_input(list(np.array(rows, dtype.numpy_name).T.copy()), [(result, (len(rows),))])
    return Oracle(read_text(source).program, "f", LibmMath(), gaps=chosen).run(given)


@pytest.mark.parametrize(
    ("gap", "expression", "dtype", "result", "promised", "unpromised"),
    [
        (gaps.SIGNED_OVERFLOW, "a + b", "int8", "int8", (126, 1), (127, 1)),
        (gaps.SIGNED_OVERFLOW, "a % b", "int64", "int64", (MIN, 1), (MIN, -1)),
        (gaps.SIGNED_OVERFLOW, "a ** b", "int64", "int64", (-2, 63), (2, MAX)),
        (gaps.SIGNED_OVERFLOW, "abs(a)", "int64", "int64", (MIN + 1, 0), (MIN, 0)),
        (gaps.UNSIGNED_OVERFLOW, "a - b", "uint8", "uint8", (1, 1), (1, 2)),
        (gaps.ZERO_DIVISOR, "a // b", "int64", "int64", (0, 1), (1, 0)),
        (gaps.FLOAT_ZERO_DIVISOR, "a / b", "int64", "float64", (0, 1), (1, 0)),
        (gaps.WIDE_SHIFT, "a >> b", "int32", "int32", (1, 31), (1, 32)),
        (gaps.NEGATIVE_EXPONENT, "a ** b", "int64", "int64", (2, 0), (2, -1)),
        (gaps.FLOAT_OUT_OF_RANGE, "UInt8(a)", "float64", "uint8", (-0.9, 0), (-1.0, 0)),
        (gaps.FLOAT_OUT_OF_RANGE, "round(a)", "float64", "int64", (-(2.0**63), 0), (np.nan, 0)),
        (gaps.INTEGER_OUT_OF_RANGE, "a", "int64", "int8", (-128, 0), (128, 0)),
        (gaps.SIGN_OF_NAN, "copysign(a, b)", "float64", "float64", (np.nan, 1), (1, np.nan)),
        (gaps.SUBNORMAL, "a * b", "float32", "float32", (1e-10, 1e-10), (1e-20, 1e-20)),
        (gaps.NOT_FINITE, "a * b", "float32", "float32", (1e10, 1e10), (1e20, 1e20)),
        (gaps.COMPLEX_NOT_FINITE, "a * b", "complex128", "complex128", (1j, 1j), (1j, np.inf)),
        (gaps.COMPLEX_ZERO, "a + b", "complex128", "complex128", (1, 1j), (1, 1)),
    ],
)
def test_a_gap_takes_out_just_the_element_that_meets_it(gap, expression, dtype, result, promised, unpromised):
    found = verdict(expression, dtype, result, [promised, unpromised, promised], gap)
    assert found.unpromised == ((1, gap.reason),)
    assert found.results[0].written == b"\1\0\1"
    whole = verdict(expression, dtype, result, [promised] * 3)
    assert found.results[0].array()[::2].tobytes() == whole.results[0].array()[::2].tobytes()


@pytest.mark.parametrize(("dtype", "second"), [("Complex128", 1 - 0.9j), ("Complex64", 1 - 3.1415925j)])
@pytest.mark.parametrize(
    ("body", "unjudged"),
    [
        ("return a * b", []),
        ("t = a; return t * b", []),
        ("t = a; u = b; return t * u", [1]),
        ("a, b = b, a; return a * b", [1]),
        ("return times(a, b)", [1]),
    ],
)
def test_a_complex_product_is_judged_where_no_compiler_could_fold_it_to_other_bits(dtype, second, body, unjudged):
    signature = f"(a: {dtype}, b: {dtype}) -> {dtype}:"
    source = f"{HEAD}def times{signature} return a * b\n@vectorize\ndef f{signature} {body}"
    columns = [np.array(column, dtype.lower()) for column in ([2j, 1.5 + 1j], [second, second])]
    given = contiguous_input(columns, [(BY_NUMPY_NAME[dtype.lower()], (2,))])
    oracle = Oracle(read_text(source).program, "f", LibmMath(), gaps=[gaps.COMPLEX_ROUNDING])
    assert [row for row, _ in oracle.run(given).unpromised] == unjudged


def test_a_gap_between_constants_counts_only_where_it_is_reached():
    assert (
        verdict("1 // 0 if a else b", "int64", "int64", [(0, 5), (1, 5)], gaps.ZERO_DIVISOR).results[0].written
        == b"\1\0"
    )


def test_a_call_with_no_promised_element_is_unjudged():
    found = verdict("a // b", "int64", "int64", [(1, 0), (2, 0)], gaps.ZERO_DIVISOR)
    assert (found.status, found.reason, len(found.unpromised)) == ("unjudged", gaps.ZERO_DIVISOR.reason, 2)


def test_overwriting_keeps_a_layout_and_unshares_a_broadcast():
    source = f'{HEAD}@guvectorize("(n),()->()")\ndef f(a: Array[i64], b: i64, out: Array[i64]) -> None:\n    pass'
    function = read_text(source).program.function("f")
    backwards, shared = Operand(INT64, (2, 2, 2), (-32, 8, 16), 0, 32), Operand(INT64, (2,), (8,), 1)
    buffers = (np.arange(8).tobytes(), np.array([0, 7]).tobytes(), bytes(32))
    given = Input(buffers, (backwards, shared), (Operand(INT64, (2, 2), (16, 8), 2),))

    changed = overwritten(function, given, [0, 3])

    (a, b), _ = changed.arrays()
    assert changed.arguments[0] == backwards
    assert a.tolist() == [[[5, 7], [5, 7]], [[0, 2], [5, 7]]]
    assert b.tolist() == [[7, 7], [0, 7]]
    assert [item.tolist() for item in one_element(function, given, (1, 0)).arrays()[0]] == [[0, 2], 0]
