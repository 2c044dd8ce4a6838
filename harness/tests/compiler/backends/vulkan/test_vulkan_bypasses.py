"""The workaround for SwiftShader keeps a kernel's results, and keeps that driver's search of each loop short."""

import re
import subprocess
from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.backends.vulkan.backend import BACKEND
from samebits.compiler.backends.vulkan.workarounds import WORKAROUNDS
from samebits.compiler.options import Options

NAME = "swiftshader-branches-in-loop"
MOST_VISITS = 50_000
STEP = "if x % Int32({n}) == Int32(1):\n    cell[0] += x\n    y = y * Int32(3) + x\n"


def steps(count, indent, step=STEP):
    return re.sub("(?m)^(?=.)", "    " * indent, "".join(step.format(n=n + 2) for n in range(count)))


def kernel(body, helper=""):
    head = "from postpyc import vectorize\nfrom postyp import Array, Int32\n"
    start = "@vectorize\ndef kernel(x: Int32) -> Int32:\n    cell = [Int32(0)]\n    y = Int32(1)\n"
    loop = f"    while x > Int32(0):\n        x -= Int32(1)\n{body}"
    return f"{head}{helper}{start}{loop}    return cell[0] ^ y\n"


HELPER = f"def _f(cell: Array[Int32], x: Int32, y: Int32) -> Int32:\n{steps(4, 1)}    return y\n"
EXITS = "if y == Int32({n}):\n    break\nif cell[0] == Int32({n}):\n    continue\nif y == -x:\n    return y\n"
KERNELS = {
    "in a row": kernel(steps(24, 2)),
    "in calls": kernel("        y = _f(cell, x, y)\n" * 6, HELPER),
    "among exits": kernel(steps(20, 2, STEP + EXITS)),
    "nested": kernel("".join(steps(5, 2 + n) + f"{'    ' * (2 + n)}if x > y % 7:\n" for n in range(4)) + steps(5, 6)),
    "in inner loops": kernel(
        f"        while True:\n{steps(4, 3)}            if x < Int32(99):\n                break\n" * 6
    ),
}


def visits(path):
    """The most blocks that SwiftShader's search would take from its queue for one loop, up to the limit."""
    passes = ["--eliminate-dead-branches", "--merge-return", "--inline-entry-points-exhaustive", "--merge-blocks"]
    inlined = subprocess.check_output(["spirv-opt", *passes, path, "-o", "-"])
    text = subprocess.check_output(["spirv-dis", "--raw-id"], input=inlined).decode()
    blocks = dict(re.findall(r"(%\d+) = OpLabel\n(.*?)(?=%\d+ = OpLabel|OpFunctionEnd)", text, re.DOTALL))
    outs = {
        label: [each for each in body.strip().split("\n")[-1].split() if each in blocks]
        for label, body in blocks.items()
    }
    counts = []
    for header, merge in (
        (label, found[1]) for label in blocks if (found := re.search(r"LoopMerge (%\d+)", blocks[label]))
    ):
        seen, queue, count = {merge}, deque([header]), 0
        while queue and count < MOST_VISITS:
            block, count = queue.popleft(), count + 1
            queue += [each for each in outs[block] if each not in seen]
            seen.add(block)
        counts.append(count)
    return max(counts)


@pytest.mark.parametrize("source", KERNELS.values(), ids=KERNELS)
def test_the_search_is_short_and_the_results_are_the_same(source, tmp_path, monkeypatch):
    (workaround,) = (each._replace(only_for="") for each in WORKAROUNDS if each.name == NAME)
    monkeypatch.setattr(BACKEND, "workarounds", (workaround,))
    module, options = driver.analyze_text(source), Options("vulkan", verify=True)
    for is_on in (False, True):
        chosen = options if is_on else replace(options, workarounds_off=frozenset([NAME]))
        (tmp_path / "kernel.spv").write_bytes(driver.emit(driver.lower(module, chosen), chosen)["kernel.spv"])
        assert (visits(tmp_path / "kernel.spv") < MOST_VISITS) == is_on
    monkeypatch.setattr(BACKEND, "workarounds", (*(each for each in WORKAROUNDS if each.name != NAME), workaround))
    x = np.arange(40, dtype=np.int32)
    results = [driver.load_module(module, each).kernel(x).tolist() for each in (options, Options("direct"))]
    assert results[0] == results[1]


def test_no_other_driver_pays_for_it():
    is_on = any(each.name == NAME for each in driver.active_workarounds(Options("vulkan")))
    assert is_on == ("SwiftShader" in BACKEND.identity(Options("vulkan")))
