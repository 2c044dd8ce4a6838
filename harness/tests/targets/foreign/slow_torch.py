"""The real PyTorch. pytest takes this file only by name: `tox -e torch`."""

import numpy as np
import pytest
from samebits.harness.tests.targets.foreign import tracing

ROW = np.arange(1.0, 7.0)
UPDATE = "def kernel(a, n):\n    a[n:] += 1\n    return a.sum()"


@pytest.mark.parametrize(
    ("body", "outcome", "detail"),
    [
        ("a[n:] += 1\n    return a.sum()", "agreed", ""),
        ("v = a[::-1]\n    v[0] = n\n    return a.sum()", "wrong-value", "expected 17.0, got 21.0"),
        ("return np.nansum(a + n)", "unsupported", "nansum"),
        ("b = a + 1\n    print(end='')\n    return b * 2", "unsupported", "print"),
        ("return np.rint(a * 1j)", "unsupported", "not implemented"),
        ("return n + 1", "unjudged", "left all of it to Python"),
    ],
)
def test_verdicts(runner, body, outcome, detail):
    verdict = tracing.verdict_of(runner, "torch", f"def kernel(a, n):\n    {body}", (ROW, 2))
    assert verdict.outcome == outcome
    assert detail in verdict.detail and "\n" not in verdict.detail


def test_the_limit_on_recompiling_is_not_met(runner):
    calls = [(ROW, n) for n in range(10)]
    verdict = tracing.verdict_of(runner, "torch", "def kernel(a, n):\n    return a[n:]", *calls)
    assert (verdict.outcome, verdict.judged) == ("agreed", 10)


@pytest.mark.parametrize("variable", ["TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE"])
def test_nothing_agrees_when_compiling_is_turned_off(runner, monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    runner.close()
    try:
        assert not tracing.verdict_of(runner, "torch", UPDATE, (ROW, 2)).judged
    finally:
        runner.close()


def test_a_function_that_is_already_compiled_is_refused(runner):
    verdict = tracing.verdict_of(runner, "torch", f"import torch\n@torch.compile(backend='eager')\n{UPDATE}", (ROW, 2))
    assert (verdict.outcome, "it is decorated" in verdict.detail) == ("unsupported", True)


def test_a_departure_is_documented_and_its_reproducer_shows_it(tmp_path):
    text = "def kernel(a):\n    v = a[::-1]\n    v[0] = 5\ndef inputs():\n    return (np.array([1, 2]),)"
    assert "faq.html" in tracing.check_that_a_reproducer_shows_its_fault("torch", tmp_path, text)["documented"]


def test_a_reproducer_tells_a_tensor_from_an_array(tmp_path):
    text = "def kernel(a):\n    return abs(a)\ndef inputs():\n    return (np.array([1, 2]),)"
    tracing.check_that_a_reproducer_shows_its_fault("torch", tmp_path, text)


def test_the_corpus_shows_its_faults(runner):
    tracing.check_that_the_corpus_shows_its_faults(runner, "torch")


def test_a_short_campaign(tmp_path):
    tracing.check_a_short_campaign("torch", tmp_path, programs=3)
