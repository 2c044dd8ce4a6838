"""The elements of a ufunc run side by side only where that changes no bit."""

from itertools import product

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.options import ALL, Options
from samebits.harness.targets.pass_counts import PassCounter

HEAD = "from postyp import *\nfrom postpyc import vectorize, guvectorize\nfrom postpyc.math import exp\n"
SUM = "s = 0.0\nfor x in a:\n    s = s * 0.5 + x\n"
TAKEN = {
    "scan": "out[0] = a[0]\nfor i in range(1, len(a)):\n    out[i] = 0.9 * out[i - 1] + a[i]",
    "scaled": f"{SUM}for i in range(len(a)):\n    out[i] = a[i] / s",
    "backward": "s = 1.0\nfor i in range(len(a) - 1, -1, -1):\n    s = s * 0.5 + a[i]\n    out[i] = s",
    "early": f"out[0] = 1.0\nif len(a) < 3:\n    return\n{SUM}out[0] = s",
    "triangle": "for i in range(len(a)):\n    s = a[i]\n    for j in range(i):\n        s -= a[j] * out[j]\n"
    "    out[i] = s",
}
LEFT = {
    "waits_for_nothing": "for i in range(len(a)):\n    out[i] = a[i] * 2.0",
    "calls_in_a_loop": f"{SUM}for i in range(len(a)):\n    out[i] = exp(a[i] - s)",
    "bound_from_data": "s = 0.0\nfor i in range(int(a[0]) % len(a)):\n    s = s * 0.5 + a[i]\n    out[i] = s",
    "local_array": f"cell: Array[f64] = [a[0]]\n{SUM}out[0] = cell[0] + s",
}
# It is too large for `jam`, which needs the kernel to be fused.
MIX = """
@vectorize
def mix(a: f64, b: f64) -> f64:
    s = a * b - (a + 1.0) * (b - 2.0) + (a - 3.0) * (b + 4.0) - (a + 5.0) * (b - 6.0) + (a - 7.0) * (b + 8.0)
    for k in range(40):
        s = (s * 0.5 + b) * 0.25 - a
    return (s + 1.0) * 0.5 + (s - 2.0) * 0.25 - (s + 3.0) * 0.125 + (s - 4.0) * 0.0625
"""


def source(name):
    lines = "".join(f"    {line}\n" for line in (TAKEN | LEFT)[name].splitlines())
    return f"@guvectorize([], '(n)->(n)')\ndef {name}(a: Array[f64], out: Array[f64]) -> None:\n{lines}"


def is_interleaved(text, debug=False):
    batch = driver.merge({"k0": driver.analyze_text(HEAD + text, debug=debug)})
    driver.lower(batch, Options("qbe", verify=True, debug=debug), counter := PassCounter(batch, instruments=False))
    return counter.activity(0).changed["interleave"]


@pytest.fixture(scope="module")
def built():
    module = driver.analyze_text(HEAD + MIX + "".join(map(source, TAKEN)))
    settings = [Options("qbe", passes_off=frozenset([ALL])), *map(Options, ("c", "qbe", "direct"))]
    return [driver.load_module(module, options) for options in settings]


def test_it_takes_the_kernels_that_wait_and_no_others():
    assert [name for name in TAKEN | LEFT if is_interleaved(source(name))] == list(TAKEN)
    assert is_interleaved(MIX)


def test_it_leaves_a_ufunc_whose_loop_is_gone_or_whose_operands_are_many():
    head = "@guvectorize([], '(n)->{}')\ndef f(a: Array[f64], out: Array[f64]{}) -> None:\n"
    scan = "    for i in range(1, len(out)):\n        out[i] = out[i - 1] * 0.5\n"
    more = "".join(f", o{number}: Array[f64]" for number in range(8))
    assert is_interleaved(head.format("(n)", "") + scan)
    assert not is_interleaved(head.format("()", "") + scan)
    assert not is_interleaved(head.format("(n)" + ",()" * 8, more) + scan)


def test_a_debug_build_fails_in_the_order_of_the_elements():
    assert not is_interleaved(source("scan"), debug=True)


@pytest.mark.parametrize("name", TAKEN)
def test_every_count_and_layout_gives_the_unoptimized_bits(built, name):
    values = np.random.default_rng(2).uniform(-1, 1, (11, 40))
    layouts = (np.asarray, np.asfortranarray, lambda rows: rows[::-1, ::-1])
    for rows, length, given, wanted in product((3, 4, 11), (1, 2, 9, 19), layouts, layouts):
        a = given(values[:rows, :length])
        assert len({each[name](a, out=wanted(np.zeros(a.shape))).tobytes() for each in built}) == 1, (rows, length)


def test_elements_that_depend_on_one_another_stay_in_order(built):
    values = np.random.default_rng(3).uniform(-0.1, 0.1, 21)
    for method in ("reduce", "accumulate"):
        assert len({getattr(each["mix"], method)(values).tobytes() for each in built}) == 1
