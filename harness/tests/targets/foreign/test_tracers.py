"""What JAX and PyTorch are given, and held to. The tests that run them are in slow_jax.py and slow_torch.py."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.foreign import torch, torch_departures, tracers
from samebits.harness.targets.foreign.jax_source import for_jax
from samebits.oracles.ordinary.intercepting import Interceptor, parsed
from samebits.oracles.ordinary.subjects import Source, Subject, function_of


def subject(text):
    return Subject(Source.of_text(text), "kernel")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a[1:] = b[:-1]", "a = a.at[1:].set(b[:-1]); return (None, {0: a})"),
        ("b[0] -= a[1] - 2; return a", "b = b.at[0].set(b[0] - (a[1] - 2)); return (a, {1: b})"),
        ("a[0][1:] = 2", "a = a.at[0].set(a[0].at[1:].set(2)); return (None, {0: a})"),
        ("a += b; return b", "a += b; return (b, {0: a})"),
        ("a = a + 1; a[0] = 2; return a", "a = a + 1; a = a.at[0].set(2); return (a, {})"),
    ],
)
def test_a_store_becomes_an_update_for_jax(body, expected):
    lines = for_jax(f"def kernel(a, b):\n    {body}\n", "kernel").splitlines()
    assert "; ".join(line.strip() for line in lines[1:]) == expected


def test_numpy_becomes_jax_and_only_the_entry_returns_a_pair():
    text = "import numpy as np\nfrom numpy.linalg import det\ndef f(x):\n    return x\ndef kernel(a):\n    return f(a)"
    lines = [line.strip() for line in for_jax(text, "kernel").splitlines() if line and not line.startswith("def")]
    assert lines == ["import jax.numpy as np", "from jax.numpy.linalg import det", "return x", "return (f(a), {})"]


@pytest.mark.parametrize("body", ["a.sort()", "np.add(a, a, a)", "a.T[0] = 1"])
def test_a_write_that_jax_cannot_express_is_refused(body):
    with pytest.raises(Unsupported, match="cannot be changed"):
        for_jax(f"def kernel(a):\n    {body}\n", "kernel")


@dataclass(frozen=True)
class Counting(tracers.Tracer):
    """It traces by running the function."""

    traces: list = field(default_factory=list, compare=False)

    def trace(self, subject, arguments):
        self.traces.append(function_of(subject)(*arguments))
        return function_of(subject)


def test_it_traces_again_for_what_a_trace_builds_in():
    target, a = Counting("counting"), np.ones((2, 2))
    function = target.compile_function(subject("def kernel(a, s):\n    return len(a)\n"), (a, 0.0))
    for arguments in ((a + 1, 0.0), (a, np.float64(1)), (a, np.float64(2))):
        function(*arguments)
    assert len(target.traces) == 2
    for arguments in ((a.T, 0.0), (a[1:], 0.0), (a.astype(int), 0.0), (a, -0.0), (a, 0)):
        function(*arguments)
    assert len(target.traces) == 7


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("import functools\n@functools.cache\ndef kernel(a):\n    return a\n", "it is decorated"),
        ("def kernel(a):\n    return a[0]\n", "TypeError"),
        ("def kernel(a):\n    while a:\n        pass\n", "tracing unrolls its loops"),
    ],
)
def test_what_cannot_be_traced_is_refused(monkeypatch, text, reason):
    monkeypatch.setattr(tracers, "_TRACING_SECONDS", 0.2)
    with pytest.raises(Unsupported, match=reason):
        Counting("refusing").compile_function(subject(text), (1,))


@pytest.mark.parametrize(
    ("name", "body", "expected"),
    [
        ("negative strides", "v = a[::-1]; v[0] = 9; return a[-1]", 3),
        ("negative strides", "v = a[::2]; v[0] = 9; return a[0]", 9),
        ("scalars", "x = a[0]; a[0] = 9; return x", 9),
        ("scalars", "x = y = a.sum(); x += 1; return y", 7),
    ],
)
def test_the_models_of_torchs_departures(name, body, expected):
    (model,) = (each.model for each in torch_departures.DEPARTURES if each.name == name)
    assert Interceptor([model]).load(parsed(f"def kernel(a):\n    {body}\n"))(np.array([1, 2, 3])) == expected


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Fake tensors\n  Explanation: node: call(*(x,), **{}): got ValueError('step')\n", "ValueError('step')"),
        ("Graph break\n  Explanation: No <function f at 0x7f12>.\n  Hint: none", "No <function f>."),
        ("C++ compile error\n\nOutput:\nmain.cpp:3:1: error: no match\nnote: more", "no match"),
        ("one\ntwo", "RuntimeError: one"),
    ],
)
def test_a_refusal_of_torchs_is_one_line(message, reason):
    assert torch.reason(RuntimeError(message)) == reason
