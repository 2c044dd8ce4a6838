"""Random control flow round collectives: a launch gives the oracle's bits, or diverges just where the oracle does."""

import random
from collections import Counter

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.errors import Divergence
from samebits.compiler.ir.nodes import walk
from samebits.compiler.lowering.workgroups.lockstep import lockstep
from samebits.compiler.options import Options
from samebits.harness.triage.interpreting.stages import BACKEND, Question, interpret_stages
from samebits.oracles.case import Launch, contiguous_input
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.reader import read_text

IMPORTS = "from postyp import *\nfrom samebits.compiler import gpu\n"
SOURCE = """
def swap(tile: Array[i64], me: i64, x: i64) -> i64:
    tile[me] = x
    gpu.barrier()
    x = tile[(me + 1) % 6]
    gpu.barrier()
    return x

def helper(tile: Array[i64], given: Array[i64], n: i64, me: i64, x: i64) -> i64:
    own = [me, 2]
    u = n
{helper}
    return x + own[0] + u

@gpu.kernel
def f(given: Array[i64], n: i64, out: Array[i64]) -> None:
    tile = gpu.shared(i64, 6)
    me = gpu.local_id(0) + gpu.local_size(0) * gpu.local_id(1)
    cell = gpu.group_id(0) * 6 + me
    own = [me, 1]
    x = me
    u = n
{kernel}
    out[cell] = x + own[0] + u
"""
# Provably uniform; the same for all, though that cannot be proved; the same in a subgroup of 4; and varying.
NUMBERS = ["n", "u", "gpu.group_id(0)", "given[0]", "given[1]", "me // 6 + u", "me // 4", "me", "x"]


def block(rng, depth, in_loop, leave, calls):
    lines = []
    for _ in range(rng.randint(1, 3)):
        number, kind = rng.choice(NUMBERS), rng.randrange(12 if depth else 7)
        inner = block(rng, depth - 1, in_loop or kind > 9, leave, calls) if kind > 6 else []
        inner = [f"    {line}" for line in inner]
        if kind < 2:
            lines += [rng.choice([f"x = x * 3 + {number}", "u += 1", "own[0] += x", "x, u = x + u, u * 2 - n"])]
        elif kind < 4:
            lines += [rng.choice(["x += swap(tile, me, x)", "gpu.barrier()", *calls])]
        elif kind == 4:
            lines += [rng.choice(["x += gpu.subgroup_inclusive_sum(x)", "x += gpu.subgroup_shuffle(x, 1 - me % 2)"])]
        elif kind < 7:
            lines += [f"if ({number}) % 3 == 1:", f"    {rng.choice([leave, *['break', 'continue'] * in_loop * 2])}"]
        elif kind < 10:
            lines += [f"if ({number}) % 2:", *inner]
            if kind == 9:
                lines += ["else:", *(f"    {line}" for line in block(rng, depth - 1, in_loop, leave, calls))]
        elif kind == 10:
            lines += [f"for i{depth} in range(({number}) % 2, 3):", f"    x += i{depth}", *inner]
        else:
            lines += [f"w{depth} = ({number}) % 3", f"while w{depth} < 3:", f"    w{depth} += 1", *inner]
    return lines


def program(seed):
    rng = random.Random(seed)
    helper = block(rng, 2, False, "return x", [])
    kernel = block(rng, 3, False, "out[cell] = x; return", ["x = helper(tile, given, n, me, x)"])
    return IMPORTS + SOURCE.format(helper="    " + "\n    ".join(helper), kernel="    " + "\n    ".join(kernel))


def outcomes(seed, backend, interpret=False, **options):
    source, options = program(seed), Options(backend, verify=True, **options)
    kernel = driver.load_module(driver.analyze_text(source), options).f
    oracle = Oracle(read_text(source).program, "f", LibmMath())
    for n, size in ((0, (6, 1, 1)), (1, (3, 2, 1)), (5, (2, 3, 1))):
        args = np.array([n + 1, 2 * n]), np.int64(n), np.zeros(12, np.int64)
        given = contiguous_input(args, launch=Launch((2, 1, 1), size, 4))
        verdict = oracle.run(given)
        if verdict.status == "judged":
            kernel[given.launch.subscript](*args)
            assert args[2].tolist() == verdict.results[1].array().tolist(), source
            if interpret:
                (found,) = interpret_stages([Question(source, "f", options, given, verdict.results)])
                assert (found.stage, found.emitted_is_right) == (BACKEND, backend == "qbe"), (found.symptom, source)
            yield "judged"
        elif verdict.hazard.kind == "divergence":
            with pytest.raises(Divergence):
                kernel[given.launch.subscript](*args)
            yield "divergence"


def test_a_launch_agrees_with_the_oracle_or_diverges_where_it_does():
    seen = Counter(each for seed in range(5, 13) for each in outcomes(seed, "direct", passes_off=frozenset({"all"})))
    assert seen["judged"] > 15
    assert seen["divergence"] > 4


def is_predicated(body):
    header = "@gpu.kernel\ndef f(a: Array[i64], n: i64) -> None:\n    me = gpu.local_id(0)\n"
    helper = "def twice(n: i64) -> i64:\n    return 2 * n\n"
    module = driver.analyze_text(IMPORTS + helper + header + "".join(f"    {line}\n" for line in body.split("\n")))
    return "vote" in lockstep(module).functions[module.exports[-1].core].operation_names


@pytest.mark.parametrize(
    "body",
    [
        "if n > gpu.group_id(0): return\ngpu.barrier()",
        "gpu.barrier()\nif me > n: return\na[me] = 1",
        "for i in range(twice(len(a))):\n    gpu.barrier()\n    if me > i: continue\n    a[me] = 1",
        "d = gpu.local_size(0)\nwhile d > 1:\n    if me < d: a[me] = 1\n    d //= 2\n    gpu.barrier()",
    ],
)
def test_what_is_provably_uniform_costs_no_check(body):
    assert not is_predicated(body)


@pytest.mark.parametrize(
    "body",
    [
        "if a[0]: gpu.barrier()",
        "if me > n: return\ngpu.barrier()",
        "for i in range(n):\n    gpu.barrier()\n    if me > i: break",
        "p = q = 0\nfor i in range(n):\n    if p: gpu.barrier()\n    p, q = q, me",
        "k = 0\nwhile k < me: k += 1\nif k: gpu.barrier()",
    ],
)
def test_what_may_diverge_is_checked(body):
    assert is_predicated(body)


def test_every_stage_gives_the_oracles_answer():
    assert "judged" in set(outcomes(9, "qbe", interpret=True))


def test_no_pass_copies_or_drops_a_collective_or_shares_a_load_across_one():
    source = f"""{IMPORTS}
@gpu.kernel
def f(a: Array[i64], n: i64) -> None:
    tile = gpu.shared(i64, 1)
    for _ in range(4):
        before = tile[0]
        gpu.barrier()
        gpu.subgroup_sum(n)
        gpu.subgroup_sum(n)
        a[0] = before + tile[0]
"""
    module = driver.analyze_text(source)
    for step in driver.pipeline(Options("direct")):
        if step.optional:
            module = step.run(module)
            names = Counter(op.name for function in module.functions.values() for op in walk(function.body))
            assert (names["barrier"], names["subgroup"], names["load"]) == (1, 2, 2), step.name
