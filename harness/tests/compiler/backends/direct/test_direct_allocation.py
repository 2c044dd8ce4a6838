"""Parallel moves, live intervals and linear scan."""

import platform
import random
from dataclasses import replace

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.backends.direct import backend
from samebits.compiler.backends.direct.codegen import generate
from samebits.compiler.backends.direct.mir import GENERAL, Move, Stack, Virtual
from samebits.compiler.backends.direct.moves import sequence_moves
from samebits.compiler.backends.direct.x86.machine import x86_machine
from samebits.compiler.backends.direct.x86.rows import R8, R9, RAX, RCX, RDI, RDX, RSI, XMM0
from samebits.compiler.options import Options
from samebits.corpus import ROOT

X86 = x86_machine(has_avx2=True)
CROWDED = """
    def spin(a: i64, b: i64, x: f64, n: i64) -> i64:
        c = a + 1; d = a * 3; e = b ^ 5; f = b - a; g = a | b; h = a & 77
        y = x * 2.0; z = x + 1.0; w = x - 3.0; v = x * x
        for i in range(n):
            a, b, c, d, e, f, g, h = b + i, c, d, e, f // (i + 1), g << (i & 7), h, a
            x, y, z, w, v = y, z, w, v, x
            if (a + i) % 3 == 0:
                y = math.sin(y) + z
        return a + b * 2 + c * 3 + d * 4 + e * 5 + f * 6 + g * 7 + h * 8 + int((x + y * 2 + z * 3 + w * 4 + v) * 1e6)
"""


@pytest.fixture
def allocations(analyzed):
    def allocate(text, machine=X86):
        options, found = Options("direct", math="libm", architecture="amd64", check_allocation=True), {}
        lowered = driver.lower(analyzed(text), options)
        generate(lowered, machine, options, lambda *both: found.update({both[1].procedure.name: both}))
        return next(both for name, both in found.items() if "public" not in name)

    return allocate


def stack_moves(allocation, depth):
    steps = [step for each in allocation.blocks if each.block.depth == depth for step in each.steps]
    return [step for step in steps if isinstance(step, Move) and Stack in (type(step.to), type(step.source))]


def test_sequenced_moves_have_the_effect_of_a_parallel_move():
    chooser, spare = random.Random(0), Stack("spill", 99)
    places = [*range(5), *(Stack("spill", 8 * each) for each in range(4))]
    for _ in range(2000):
        goals = chooser.sample(places, chooser.randint(1, len(places)))
        sources = chooser.sample(goals, len(goals)) if chooser.random() < 0.5 else chooser.choices(places, k=len(goals))
        held = {place: place for place in places}
        copies = [(to, source, Virtual(GENERAL)) for to, source in zip(goals, sources, strict=True)]
        for move in sequence_moves(copies, (10, 11), lambda: spare):
            assert int in (type(move.to), type(move.source))
            held[move.to] = held[move.source]
        assert [held[place] for place in places] == [dict(zip(goals, sources, strict=True)).get(p, p) for p in places]


def test_a_value_that_a_loop_uses_lives_to_its_end(allocations):
    text = "def f(a: i64, n: i64) -> i64:\n    while n > 0:\n        n = (n ^ a) >> 1\n    return n"
    intervals, allocation = allocations(text)
    (loop,), (a, n) = intervals.loops.values(), allocation.procedure.blocks[0].ops[0].defs
    assert intervals.positions[n][-1] < loop.start < intervals.positions[a][1] < intervals.positions[a][-1] == loop.end
    assert loop.weights == {a: 1}


def test_values_that_wait_for_a_loop_are_spilled_outside_it(allocations):
    names = [f"v{each}" for each in range(30)]
    _, allocation = allocations(
        "def f(a: Array[i64], n: i64) -> i64:\n"
        + "".join(f"    {name} = a[{index}]\n" for index, name in enumerate(names))
        + f"    while n > v0:\n        n = (n >> 1) ^ v1\n    return n + {' + '.join(names)}"
    )
    assert stack_moves(allocation, depth=0)
    assert not stack_moves(allocation, depth=1)


def test_hints_leave_a_plain_loop_with_no_move(allocations):
    text = "def f(a: Array[f64]) -> f64:\n    s = 0.0\n    for x in a:\n        s += x\n    return s"
    _, allocation = allocations(text)
    steps = [step for each in allocation.blocks if each.block.loop_end or each.block.depth for step in each.steps]
    assert steps
    assert not any(isinstance(step, Move) and step.to != XMM0 for step in steps[:-1])


def test_a_value_that_crosses_a_call_takes_a_saved_register(allocations):
    text = "def f(x: f64, n: i64) -> f64:\n    for i in range(n):\n        x = math.sin(x)\n    return x"
    _, allocation = allocations(text)
    assert len(allocation.saved) == 2
    assert allocation.spill_bytes == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")
def test_results_are_the_same_with_few_registers(compiled, analyzed, monkeypatch):
    matmul = driver.analyze(ROOT / "bench" / "matmul.py", False)
    options = Options("direct", check_allocation=True)
    a, b = np.random.default_rng(0).random((2, 9, 9))
    expected = (
        [compiled(CROWDED).spin(12345, -77, 0.3, n) for n in range(12)],
        driver.load_module(matmul, options).matmul(a, b),
    )

    few = X86.registers._replace(allocatable=((RSI, RDI, R8, R9, RAX, RDX, RCX), (XMM0, XMM0 + 1, XMM0 + 2)))
    monkeypatch.setattr(backend, "machine_for", lambda _: X86._replace(registers=few))
    spin = driver.load_module(analyzed(CROWDED), replace(options, verify=True)).spin
    assert [spin(12345, -77, 0.3, n) for n in range(12)] == expected[0]
    assert driver.load_module(matmul, options).matmul(a, b).tobytes() == expected[1].tobytes()
