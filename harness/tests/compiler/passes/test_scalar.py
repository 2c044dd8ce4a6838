"""What each pass outside `loops/` does, and must not do."""

from collections import Counter

import pytest
from samebits.compiler import driver
from samebits.compiler.ir.nodes import walk
from samebits.compiler.options import Options


@pytest.fixture
def optimized(analyzed):
    """The body of `f` just before legalization."""

    def body(text):
        seen = {}
        driver.lower(analyzed(text), Options(verify=True), lambda name, module, _: seen.setdefault(name, module))
        return seen["dce"].functions[seen["dce"].exports[-1].core].body

    return body


def counts(region):
    return Counter(op.name for op in walk(region))


def test_a_load_is_shared_only_until_a_store(optimized):
    text = "def f(a: Array[f64], b: Array[f64]) -> f64:\n    x = a[0] * a[0]\n    b[0] = x\n    return a[0] + b[0]"
    assert counts(optimized(text))["load"] == 2


def test_float_identities_and_math_calls_are_left_alone(optimized):
    found = counts(optimized("def f(x: f64, n: i64) -> f64:\n    return (x + 0.0) * 1.0 - math.exp(1.0) / (n * 1 + 0)"))
    assert (found["add"], found["mul"], found["math"]) == (1, 1, 1)


def test_invariants_leave_a_loop_and_unused_values_go(optimized):
    text = """
        def f(x: i64, n: i64) -> i64:
            s, unused = 0, 1
            for i in range(n):
                s += x * x
                unused ^= s
            return s
    """
    (loop,) = [op for op in optimized(text).ops if op.name == "for"]
    assert counts(loop.regions[0]) == {"add": 1, "continue": 1}


def test_a_helper_with_an_early_return_is_inlined_but_recursion_is_not(optimized):
    text = """
        def _sign(x: i64) -> i64:
            if x < 0:
                return -1
            return 1
        def f(x: i64) -> i64:
            return _sign(x) if x < 5 else f(x - 1)
    """
    assert [op.attr for op in walk(optimized(text)) if op.name == "call"] == ["kernel.f"]
