"""The reducer alone. The faulty compiler is the oracle under a wrong meaning, so nothing is compiled."""

import random

import numpy as np
import pytest
from samebits.generators import generate
from samebits.generators.reduction import Budget, count_text_statements, reduce_case, reduce_text, watches
from samebits.generators.reduction.driver import Pass, Space, minimize
from samebits.generators.reduction.lifting import lift_helpers
from samebits.generators.reduction.numbers import cost, simpler
from samebits.generators.reduction.order import simplicity
from samebits.generators.reduction.subject import Subject
from samebits.oracles.case import Case, Input, Operand, contiguous_input
from samebits.oracles.checker import first_error
from samebits.oracles.compare import compare
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.dtypes import INT32, INT64
from samebits.oracles.nesting import deep_recursion
from samebits.oracles.printer import print_expression, print_program
from samebits.oracles.reader import read_text
from samebits.oracles.tree import Span, count_statements, walk

MATH = LibmMath()
IMPORTS = "from postpyc import guvectorize, vectorize\nfrom postyp import *\n"
PATIENT = Budget(seconds=600)


def differs(case, meaning):
    right, wrong = (
        Oracle(case.program, case.entry, MATH, meaning=each, step_limit=5000).run(case.inputs[0])
        for each in (None, meaning)
    )
    return right.judged and wrong.judged and not compare(right.results, wrong.results).agrees


def reduced(case, fails, budget=PATIENT):
    def first_failing(candidates):
        assert all(first_error(each.program) is None for each in candidates)
        assert list(candidates) == sorted(candidates, key=simplicity)
        return next((position for position, each in enumerate(candidates) if fails(each)), None)

    assert fails(case)
    found = reduce_case(case, first_failing, MATH, budget)
    assert fails(found.best)
    return found


def case_of(source, given, entry="kernel"):
    return Case(read_text(IMPORTS + source).program, entry, (given,))


def text_of(case):
    text = print_program(case.program)
    return text[text.index("def ") :]


def failing_cases(meaning, wanted):
    for index in range(400):
        case = generate(5, index).case
        if case and Oracle(case.program, case.entry, MATH, meaning=meaning).affected:
            alone = (Case(case.program, case.entry, (given,)) for given in case.inputs[:6])
            if found := next((each for each in alone if differs(each, meaning)), None):
                yield found
                if not (wanted := wanted - 1):
                    return
    raise AssertionError(f"too few kernels show {meaning}")


@pytest.mark.parametrize("meaning", ["truncating-division", "unwrapped-narrow-integer", "ignored-strides"])
def test_generated_kernels_shrink_to_a_few_statements(meaning):
    for case in failing_cases(meaning, 2):
        found = reduced(case, lambda each: differs(each, meaning))
        assert found.minimal
        assert count_statements(found.best.program) <= 2, text_of(found.best)


@pytest.mark.parametrize("index", range(3))
def test_any_path_through_the_passes_is_sound(index):
    """Accepting candidates by chance takes the passes through kernels that no real fault would keep."""
    case = generate(9, index).case or generate(9, index + 100).case
    case, chance = Case(case.program, case.entry, case.inputs[index : index + 1]), random.Random(index)

    def first_failing(candidates):
        for each in candidates:
            Oracle(each.program, each.entry, MATH, step_limit=100).run(each.inputs[0])
        kept = (each for each in enumerate(candidates) if count_statements(each[1].program) > size // 2)
        return next((position for position, _ in kept if chance.random() < 0.3), None)

    size = count_statements(case.program)
    found = reduce_case(case, first_failing, MATH, Budget(tests=80, seconds=600))
    assert simplicity(found.best) < simplicity(case)


def test_different_kernels_with_one_fault_reduce_to_the_same_text():
    cases = failing_cases("xor-as-or", 3)
    texts = {text_of(reduced(case, lambda each: differs(each, "xor-as-or")).best) for case in cases}
    assert texts <= {
        "def kernel(a: Int64, b: Int64) -> Int64:\n    return a ^ b\n",
        "def kernel(a: Int64) -> Int64:\n    return a ^ a\n",
    }


def test_a_constant_that_the_fault_needs_stays_and_the_rest_go():
    source = """
SHIFT = 0.0
def _scale(value: Float32, by: Float32 = 2.0) -> Float32:
    return value * by + Float32(SHIFT)
@guvectorize([], "(n)->(n),()")
def smooth(data: Array[Float32], result: Array[Float32], seen: Array[Int32]) -> None:
    seen[0] = 0
    for index in range(len(data)):
        result[index] = _scale(data[index])
        seen[0] += 1
"""
    data = np.array([[1.5, -0.0, 7], [3, 4, 5]], np.float32)
    given = contiguous_input(
        [data], [(read_text(IMPORTS + source).program.functions[0].returns, (2, 3)), (INT32, (2,))]
    )
    best = reduced(case_of(source, given, "smooth"), lambda each: differs(each, "dropped-identity")).best
    assert text_of(best) == "def kernel(a: Float64) -> Float64:\n    return a + 0.0\n"
    assert best.function.kind == "vectorize"
    assert best.inputs[0].arrays()[0][0].tobytes() == np.float64(-0.0).tobytes()


def test_a_layout_that_the_fault_needs_stays_and_its_shape_shrinks():
    source = """
def kernel(table: Array[Int32], other: Array[Int32]) -> Int64:
    total = 0
    for row in range(len(table)):
        total += table[row] * other[row]
    return total
"""
    buffers = (np.arange(5, 45, dtype=np.int32).tobytes(),) * 2
    given = Input(buffers, (Operand(INT32, (9,), (12,), 0), Operand(INT32, (9,), (4,), 1)))
    best = reduced(case_of(source, given), lambda each: differs(each, "ignored-strides")).best
    (operand,) = (each for each in best.inputs[0].arguments if each.shape)
    assert (operand.shape, operand.strides) == ((2,), (12,))


def test_a_slice_keeps_only_the_part_that_the_fault_needs():
    source = """
def kernel(table: Array[Int64, Shape[None, None]], n: Int64) -> Int64:
    view = table[1:, n:9:-1][::1]
    return len(view[0, 1:]) + n
"""

    def has_a_falling_step(case):
        return any(
            isinstance(node, Span) and node.step and print_expression(node.step) == "-1" for node in walk(case.program)
        )

    given = contiguous_input([np.arange(12).reshape(3, 4), np.array(2)], [])
    text = text_of(reduced(case_of(source, given), has_a_falling_step).best)
    assert text.count("\n") == 2 and text.partition("\n")[2].count("::-1]") == 1, text
    assert not any(character.isdigit() for character in text.partition("\n")[2].replace("-1", "")), text


def test_names_and_control_flow_that_the_fault_needs_stay():
    source = """
@vectorize
def kernel(x: Int64, y: Int64) -> Int64:
    double = x * y + 3
    while x < 10:
        x += 1
        if x % 2 == 0:
            continue
        double += x
    return double - y
"""
    case = case_of(source, contiguous_input([np.int64(1), np.int64(2)], [(INT64, ())]))
    best = reduced(case, lambda each: "double" in (text := text_of(each)) and "continue" in text).best
    assert count_statements(best.program) == 3, text_of(best)


@deep_recursion()
def test_a_long_sum_takes_few_tests():
    source = "def kernel(x: Int64, y: Int64) -> Int64:\n    return x - y" + " + x" * 400
    found = reduced(
        case_of(source, contiguous_input([np.int64(1), np.int64(2)])), lambda each: differs(each, "sub-as-add")
    )
    assert text_of(found.best).endswith("return a - b\n")
    assert found.tests < 100


def test_the_budget_ends_a_reduction():
    (case,) = failing_cases("sub-as-add", 1)
    found = reduced(case, lambda each: differs(each, "sub-as-add"), Budget(tests=3, seconds=600))
    assert (found.tests, found.minimal) == (3, False)


def test_the_driver_tests_no_candidate_twice_and_none_that_is_not_simpler():
    asked = []

    def first_failing(numbers):
        asked.extend(number for number in numbers if number < 37)
        return next((position for position, number in enumerate(numbers) if number >= 37), None)

    passes = [Pass(lambda number: [number + 1, 0, number // 2, number - 1]), Pass(lambda number: [0, number - 1])]
    found = minimize(1000, Space(passes, int, int, lambda number, _: number), first_failing, PATIENT)
    assert (found.best, found.minimal) == (37, True)
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize("value", [True, -(2**63), 2**64 - 1, 1e308, -5e-324, float("nan"), 0.1 + 3.5j])
def test_following_simpler_numbers_ends_at_zero(value):
    while candidates := simpler(value):
        assert all(type(each) is type(value) and cost(each) < cost(value) for each in candidates)
        value = candidates[-1]
    assert value == 0


def test_text_is_reduced_even_if_it_is_not_python():
    def first_failing(texts):
        return next((position for position, text in enumerate(texts) if "yield" in text), None)

    source = "def f(a, b):\n    c = a + b\n    if c:\n        yield a * (b - c)\n    return c\n"
    assert count_text_statements(reduce_text(source, bool, first_failing, PATIENT).best) <= 1
    assert reduce_text("((\nyield $\n))]\n", bool, first_failing, PATIENT).best == "yield $\n"


def test_watches_return_each_operation_in_the_order_of_running():
    source = "def kernel(a: Int64) -> Int64:\n    b = a * 3\n    return (b - 1) // a\n"
    watched = list(watches(case_of(source, contiguous_input([np.int64(4)])), MATH))
    values = [Oracle(each.case.program, "kernel", MATH).run(each.case.inputs[0]).results[0].array() for each in watched]
    assert [print_expression(each.expression) for each in watched] == ["a * 3", "b - 1", "(b - 1) // a"]
    assert values == [12, 11, 2]


@pytest.mark.parametrize("decorator", ["", "@vectorize\n"])
def test_a_fault_in_passing_an_argument_needs_no_use_of_it(decorator):
    source = f"{decorator}def kernel(a: UInt64, b: int, c: UInt64) -> int:\n t = [a] * 1\n t[b] = c\n return b\n"
    given = contiguous_input(
        [np.array(2**63, "uint64"), np.array(0), np.array(0, "uint64")], [(INT64, ())] * bool(decorator)
    )

    def is_given_a_large_number(case):
        return any((array == 2**63).any() for array in case.inputs[0].arrays()[0] if array.dtype == "uint64")

    found = reduced(case_of(source, given), is_given_a_large_number)
    assert text_of(found.best) == "def kernel(a: UInt64) -> UInt64:\n    return a\n"


def test_a_helper_is_lifted_out_of_a_lifted_helper_of_nearly_its_name():
    source = """
def _scale(x: int, y: int) -> int:
    return x * y
def scale(x: int) -> int:
    return _scale(x, 3)
def kernel(a: int) -> int:
    return scale(a)
"""
    *_, outer = lift_helpers(Subject(case_of(source, contiguous_input([np.array(5)])), MATH))
    (inner,) = lift_helpers(Subject(outer, MATH))
    assert Oracle(inner.program, inner.entry, MATH).run(inner.inputs[0]).results[0].array().tolist() == [15]
    assert len(inner.program.functions) == 1


@pytest.mark.parametrize(
    ("is_wrong_at", "shortest"),
    [(lambda length: length > 1000, 1001), (lambda length: length > 300 and length % 8 == 5, 301)],
)
def test_a_failure_that_needs_a_long_array_ends_at_the_shortest_that_fails(is_wrong_at, shortest):
    source = "def kernel(a: Array[i32], b: Array[i32], n: int) -> None:\n    assert n == len(a) == len(b)\n"
    values = np.arange(4101, dtype=np.int32) % 50
    case = case_of(source, contiguous_input([values, values, np.int64(len(values))]))

    def fails(each):
        if each.program != case.program or not Oracle(each.program, each.entry, MATH).run(each.inputs[0]).judged:
            return False
        return is_wrong_at(each.inputs[0].arguments[0].size)

    assert reduced(case, fails, Budget(tests=300, seconds=600)).best.inputs[0].arguments[0].shape == (shortest,)
