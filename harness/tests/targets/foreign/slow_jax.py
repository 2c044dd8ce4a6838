"""The real JAX. pytest takes this file only by name: `tox -e jax`."""

import numpy as np
import pytest
from samebits.harness.judge.ordinary.verdicts import OTHER_MEANING
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.tests.targets.foreign import tracing

ROW = np.arange(1.0, 7.0)
INEXACT = np.random.default_rng(0).random(50)


@pytest.mark.parametrize(
    ("body", "arguments", "outcome", "detail"),
    [
        ("a[n:] += a[:-n]\n    return a.sum()", (ROW, 2), "agreed", ""),
        # JAX's dtype is not NumPy's, with `jit` or without.
        ("return a / n", (np.arange(4, dtype=np.int32), 2), "agreed", ""),
        ("return a * a - a", (INEXACT, 7), "rounding", ""),
        ("return a + n", (np.array([-0.0]), 0), "wrong-value", "expected 0.0, got -0.0"),
        # Eager JAX flushes it, and `jit` leaves the product out.
        ("return a * n", (np.array([5e-324]), 1), "unjudged", OTHER_MEANING),
        ("return a[a > n]", (ROW, 2), "unsupported", "NonConcreteBooleanIndexError"),
        ("a.sort()", (ROW, 2), "unsupported", "cannot be changed"),
        ("for _ in range(n):\n        a = -a\n    return a", (ROW, 5001), "unsupported", "unrolls its loops"),
    ],
)
def test_verdicts(runner, body, arguments, outcome, detail):
    verdict = tracing.verdict_of(runner, "jax", f"def kernel(a, n):\n    {body}", arguments)
    assert verdict.outcome == outcome
    assert detail in verdict.detail and "\n" not in verdict.detail


@pytest.mark.parametrize("side", ["python", "compiled"])
def test_both_sides_have_64_bits_and_store_to_their_arguments(side):
    (target,) = make_targets(["jax"], TargetSettings())
    names, a = {}, np.zeros(3)
    exec(target.function_script("def kernel(a, n, s):\n    a[n:] = s\n    return a[n]\n", "kernel", ()), names)
    assert names[side](a, 1, 0.1) == 0.1
    assert a.tolist() == [0, 0.1, 0.1]


def test_rounding_is_documented_and_its_reproducer_shows_it(tmp_path):
    text = "def kernel(a):\n    return a * a - a\ndef inputs():\n    return (np.array([1.1, 0.9]),)"
    assert "faq.html" in tracing.check_that_a_reproducer_shows_its_fault("jax", tmp_path, text)["documented"]


def test_the_corpus_shows_its_faults(runner):
    tracing.check_that_the_corpus_shows_its_faults(runner, "jax")


def test_a_short_campaign(tmp_path):
    tracing.check_a_short_campaign("jax", tmp_path, programs=4)
