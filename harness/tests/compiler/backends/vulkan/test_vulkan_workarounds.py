"""Each workaround cures its fault, in the probe and in the other forms that fuzzing has shown it in."""

import numpy as np
import pytest
from samebits.compiler.backends.vulkan.session import device_info
from samebits.compiler.backends.vulkan.workarounds import WORKAROUNDS
from samebits.compiler.options import ALL, Options
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.targets.probes import run_probe
from samebits.harness.triage import Failure, explain
from samebits.harness.workers.process import WorkerDied
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.reader import read_text

NAMES = frozenset(workaround.name for workaround in WORKAROUNDS)
OF_SWIFTSHADER = [name for name in NAMES if name.startswith("swiftshader-")]


def probe_is_right(probe, off):
    return run_probe(probe, Options("vulkan", workarounds_off=off, verify=True)) is None


@pytest.mark.parametrize("workaround", WORKAROUNDS, ids=lambda workaround: workaround.name)
def test_a_workaround_cures_its_probe_unaided(workaround):
    assert probe_is_right(workaround.probe, NAMES - {workaround.name})


def test_the_probes_show_the_faults_of_lavapipe():
    def is_shown(probe):
        try:
            return judge.call(run_probe, probe, Options("vulkan", workarounds_off=frozenset({ALL})), worker="vulkan")
        except WorkerDied:  # as lavapipe 25 does
            return True

    with Judge() as judge:
        shown = {each.name for each in WORKAROUNDS if is_shown(each.probe)}
    driver_name = device_info(Options("vulkan")).driver
    if "llvmpipe Mesa 22.3" in driver_name:
        # The same driver rounds wrongly on one CPU and rightly on another.
        assert shown | {"lavapipe-round-even"} == NAMES - {"lavapipe-skipped-rounding", *OF_SWIFTSHADER}
    elif "llvmpipe" in driver_name:
        assert "lavapipe-deep-nesting" in shown


@pytest.mark.parametrize("passes_off", [frozenset(), frozenset({ALL})], ids=["passes", "no passes"])
@pytest.mark.parametrize(
    ("expression", "argument", "expected"),
    [
        ("_times(x, 1.0 - 1.0)", -2.0, -0.0),
        ("Float32(0) - Float32(x)", 0.0, 0.0),
        ("x / Float64(Int8(256))", -1.0, -np.inf),
        ("_either(x > 0, Float64(-1), 0.0)", 0.0, 0.0),
        ("-1.0 if x > 0 else Float64(x < x)", 0.0, 0.0),
        ("Float32(-0.0) if x > 0 else Float32(1)", 1.0, -0.0),
        ("UInt32(0xBF800000) if x > 0 else UInt32(0)", 0.0, 0.0),
        ("copysign(sqrt(x), 1.0)", -0.0, 0.0),
        ("abs(-0.0 if x > 0 else 2.0)", 1.0, 0.0),
        ("[1.0, 2.0, 3.0][Int8(x)]", -2.0, 2.0),
        ("Float32(x)", 0.1, float(np.float32(0.1))),
        ("Float32(Float64(UInt64(x) + 1))", 2.0**62 + 2.0**38, 2.0**62),
        ("Float32(-Float64(Int64(x) + 1))", 2.0**62 + 2.0**38, -(2.0**62)),
        ("Int64(x)", -0.5, 0.0),
        ("round(x)", 16777218.5, 16777218.0),
    ],
)
def test_other_forms_of_the_faults(vulkan, passes_off, expression, argument, expected):
    source = f"""
        def _times(a: Float64, b: Float64) -> Float64:
            return a * b

        def _either(first: Bool, a: Float64, b: Float64) -> Float64:
            if first:
                return a
            return b

        @vectorize
        def kernel(x: Float64) -> Float64:
            return {expression}
    """
    assert repr(vulkan(source, passes_off=passes_off).kernel(argument).item()) == repr(expected)


def chain_of_elifs(count):
    arms = "".join(f"    elif x == {n}:\n        a[0] = {2 * n}\n" for n in range(count))
    return f"def pick(x: Int64) -> Int64:\n    a = [-1]\n    if x < 0:\n        pass\n{arms}    return a[0]\n"


def chain_of_continues(count):
    arms = "".join(f"        if x == {n}:\n            r += {n}\n            continue\n" for n in range(count))
    return f"def pick(x: Int64) -> Int64:\n    r = 0\n    for i in range(2):\n{arms}        r = -1\n    return r\n"


def chain_of_calls(count):
    steps = "".join(
        f"def _from{n}(x: Int64) -> Int64:\n    return {2 * n} if x == {n} else _from{n + 1}(x)\n" for n in range(count)
    )
    last = f"def _from{count}(x: Int64) -> Int64:\n    return -1\n"
    return f"{steps}{last}def pick(x: Int64) -> Int64:\n    return _from0(x)\n"


@pytest.mark.parametrize("chain", [chain_of_elifs, chain_of_continues, chain_of_calls])
def test_deep_nesting(vulkan, chain):
    source = chain(84) + "@vectorize\ndef kernel(x: Int64) -> Int64:\n    return pick(x)\n"
    got = vulkan(source, passes_off=frozenset({"inline"})).kernel(np.arange(86))
    assert got.tolist() == [*range(0, 168, 2), -1, -1]


@pytest.mark.parametrize("ending", ["break", "if _is_positive(3): break"])
def test_many_breaks_in_a_loop_that_runs_once(vulkan, ending):
    arms = "".join(f"        a[0] = {2 * n}\n        if x == {n}:\n            break\n" for n in range(84))
    source = (
        "def _is_positive(n: int) -> bool:\n    return n > 0\n@vectorize\ndef kernel(x: int) -> int:\n    a = [0]\n"
        f"    while True:\n{arms}        a[0] = -1\n        {ending}\n    return a[0]\n"
    )
    got = vulkan(source, passes_off=frozenset({"inline"})).kernel(np.arange(86))
    assert got.tolist() == [*range(0, 168, 2), -1, -1]


def test_a_long_computation_on_scalar_arguments_compiles(vulkan):
    """Lavapipe 22 would follow each of the 2**60 paths from the index back to the argument."""
    steps = "    n = n * n + (n >> 1)\n" * 60
    pick = vulkan(f"def pick(a: Array[Int64], n: UInt32) -> Int64:\n{steps}    return a[n & 3]\n").pick
    n = 5
    for _ in range(60):
        n = (n * n + (n >> 1)) % 2**32
    assert pick(np.arange(4), 5) == n & 3


@pytest.mark.parametrize(
    "loop",
    [
        "t = a[i]; i += 1\n    if t > c: break",
        "t = a[i]; i += 1\n    if t > c: return t",
        "t += a[1]\n    if t > 9.0: break\n    if t > c: break",
        "t += a[1]\n    if t > 9.0: return t\n    if t > c: return t",
        "u = t + a[1]\n    if t > c: break\n    t = u",
        "t, u = t + a[1], t\n    if u > c: return u",
        "while True:\n        t = a[i]; i += 1\n        if t > c: return t\n        if i % 2: break",
    ],
)
def test_elements_may_leave_a_loop_at_different_times(vulkan, loop):
    body = f"i, t = 0, 0.0\nwhile True:\n    {loop}\nreturn t".replace("\n", "\n    ")
    source = (
        f"def _above(a: Array[Float64], c: Float64) -> Float64:\n    {body}\n"
        '@guvectorize("(n),()->()")\n'
        "def kernel(a: Array[Float64], c: Float64, out: Array[Float64]) -> None:\n    out[0] = _above(a, c)\n"
    )
    assert vulkan(source).kernel(np.arange(8.0), [0.5, 3.5, 1.5, 6.5]).tolist() == [1.0, 4.0, 2.0, 7.0]


@pytest.mark.parametrize("passes_off", [frozenset(), frozenset({ALL})], ids=["passes", "no passes"])
@pytest.mark.parametrize(
    "loop",
    [
        "while i > UInt32(9):\n        i += UInt32(2)\n        n += 1",
        "for _ in range(20):\n        if i <= UInt32(9): break\n        i += UInt32(2)\n        n += 1",
        "for k in range(-3, 20):\n        if UInt64(k) <= 9: break\n        n += 1",
    ],
)
def test_a_loop_ends_as_soon_as_its_counter_wraps(vulkan, passes_off, loop):
    source = (
        f"def _passes(i: UInt32) -> Int64:\n    n = 0\n    {loop}\n    return n\n"
        "@vectorize\ndef kernel(x: Int64) -> Int64:\n    return x + _passes(4294967290)\n"
    )
    assert vulkan(source, passes_off=passes_off).kernel(10) == 13


@pytest.mark.slow
def test_a_loop_that_is_cut_short_is_a_finding_against_the_driver():
    if "llvmpipe Mesa 22" not in device_info(Options("vulkan")).driver:
        pytest.skip("only lavapipe 22 is known to cut loops short")
    source = "def kernel(n: int) -> int:\n    i = 0\n    while i < n:\n        i = (i | 1) + 1\n    return i\n"
    task = Task(Case(read_text(source).program, "kernel", (contiguous_input([np.array(131_100)]),)))
    (guarded,), (exposed,) = (make_targets(["vulkan"], TargetSettings(no_workarounds=off)) for off in (False, True))
    with Judge() as judge:
        by_default, verdict = (judge.judge([task], [each])[0].verdicts["vulkan"] for each in (guarded, exposed))
        assert (by_default.outcome, verdict.outcome) == (Outcome.UNJUDGED, Outcome.WRONG_VALUE)
        found = explain(judge, Failure(task, exposed, verdict), seconds=0)
    assert (found.cause.culprit, found.cause.key) == ("Vulkan driver", "lavapipe-loop-limit")
    assert "shader.spvasm" in found.files
