import numpy as np
import pytest
from samebits.harness.judge.ordinary.verdicts import judge_function
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.foreign import default_for_function
from samebits.harness.tests.judge.ordinary.editing import Editing
from samebits.harness.userfunctions import varied
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.compare import compare_effects
from samebits.oracles.ordinary.effects import effect_of
from samebits.oracles.ordinary.subjects import Source, Subject

pytest.importorskip("numba")

PLAIN, PARALLEL, FASTMATH = make_targets(["numba", "numba:parallel", "numba:fastmath"], TargetSettings())
A = np.array([0.1, 0.7, 2.5], np.float32)
# CPython gives 0.01 and Numba 0, so each side shows who ran it.
POWER = "10 ** -int(2 + 0 * x)"


def subject_of(text):
    return Subject(Source.of_text(f"import numba\nimport numpy as np\n{text}\n"), "kernel")


def bound_by(target, text, arguments):
    names = {}
    exec(target.function_script(subject_of(text).source.read(), "kernel", arguments), names)
    return names["python"], names["compiled"]


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (f"def helper(x):\n    return {POWER}\ndef kernel(x):\n    return helper(x)", (1.0,)),
        (f"@numba.njit\ndef f(x):\n    return {POWER}\n@numba.njit(nogil=True)\ndef kernel(x):\n    return f(x)", (1,)),
        (f"@numba.njit('float32(float32)')\ndef kernel(x):\n    return x * x + {POWER}", (0.1,)),
        (
            f"@numba.njit(locals=dict(t=numba.float32))\ndef kernel(x):\n    t = x\n    return float(t) + {POWER}",
            (0.1,),
        ),
        (f"@numba.vectorize(['f4(f4)', 'f8(f8)'])\ndef kernel(x):\n    return x * x + {POWER}", (A,)),
        (
            f"@numba.guvectorize(['(f8[:], f8, f8[:])'], '(n),()->()')\n"
            f"def kernel(a, x, out):\n    out[0] = a[1] + {POWER}",
            (np.stack([A, -A]), 1),
        ),
    ],
)
def test_a_script_runs_the_text_as_the_oracle_does_and_on_numba(runner, text, arguments):
    subject, call = subject_of(text), Call.of(arguments)
    expected, names = runner.expected(subject, call, 60), runner.describe(subject).parameters
    python, compiled = (effect_of(function, call, names) for function in bound_by(PLAIN, text, arguments))
    assert (python.raised, compiled.raised) == ("", "")
    assert not compare_effects(expected, python, call).mismatches
    assert compare_effects(expected, compiled, call).differing


@pytest.mark.parametrize("decorator", ["", "@numba.njit('f8(f8)')\n", "@numba.vectorize(['f8(f8)'])\n"])
def test_fastmath_reaches_the_function_and_its_script(decorator):
    text = f"{decorator}def kernel(x):\n    return (x + 1e20) - 1e20"
    python, compiled = bound_by(FASTMATH, text, (1.0,))
    assert (python(1.0), compiled(1.0), FASTMATH.compile_function(subject_of(text), (1.0,))(1.0)) == (0, 1, 1)


@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")
def test_an_option_keeps_the_declared_signature():
    function = PARALLEL.compile_function(subject_of("@numba.njit('f4(f4)')\ndef kernel(x):\n    return x"), (0.1,))
    assert function.targetoptions["parallel"]
    assert function(0.1) == float(np.float32(0.1))


def test_what_cannot_be_parallel_is_unsupported():
    with pytest.raises(Unsupported, match="only if it has signatures"):
        PARALLEL.compile_function(subject_of("@numba.vectorize\ndef kernel(x):\n    return x"), (A,))
    with pytest.raises(Unsupported, match="only ordinary Python"):
        PARALLEL.load(PARALLEL.prepare("def f(x: int) -> int:\n    return x\n", "f", {}))


def test_what_one_target_promises_hides_no_fault_of_another(runner):
    subject = subject_of("def kernel(a, b):\n    b[:] = 0\n    return a + 1")
    edit = {"old": "b[:] = 0", "new": "a = a.copy(); b[:] = 0"}
    targets = [Editing(**edit), Editing("promising", asks=PARALLEL.options, **edit)]
    task = varied(runner, subject, [Call.of((A, -A))], 6, 0, targets)
    verdicts = judge_function(runner, task, targets).verdicts
    assert [verdict.outcome for verdict in verdicts.values()] == ["wrong-value", "agreed"]
    assert [verdict.judged for verdict in verdicts.values()] == [7, 7]


def test_an_exported_function_goes_to_pythran():
    assert (default_for_function(True), default_for_function(False)) == ("pythran", "numba")
