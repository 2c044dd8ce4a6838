"""Whole kernels under the oracle: against plain CPython, at its limits, and on invalid inputs."""

import math
import re
import sys
import types
from dataclasses import replace

import numpy as np
import pytest
from samebits import corpus
from samebits.generators.conformance import program_checks
from samebits.oracles import native
from samebits.oracles.case import Input, Operand, contiguous_input
from samebits.oracles.compare import compare
from samebits.oracles.cpython import judge
from samebits.oracles.dtypes import FLOAT32, INT8, INT32, INT64
from samebits.oracles.errors import CaseError

# CPython cannot launch a workgroup kernel.
RULE_CHECKS = [
    each for each in program_checks(corpus.ROOT / "rules") if each.rule not in ("grids", "barriers", "print")
]


@pytest.fixture
def plain_modules(monkeypatch):
    """Stand-ins under which a kernel is ordinary Python on ordinary numbers."""
    scalars = dict.fromkeys(("Int8", "Int64", "UInt8", "UInt64"), int) | {"Float64": float, "Float32": float}
    members = {
        "postyp": scalars | {"Bool": bool, "Array": list},
        "postpyc": {"vectorize": lambda function: function, "guvectorize": lambda *_: lambda function: function},
        "postpyc.math": {"sqrt": math.sqrt, "PI": math.pi, "E": math.e, "INF": math.inf, "SQRT2": math.sqrt(2)}
        | {"LOG2": math.log(2), "LOG_PI": math.log(math.pi), "SQRT_PI": math.sqrt(math.pi), "EULER": np.euler_gamma},
    }
    for name, contents in members.items():
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(**contents))


def as_ufunc(core, function):
    """The broadcast loop, on copies of the inputs."""

    def loop(*operands):
        cores = function.layout.inputs if function.layout else [()] * len(function.params)
        inputs, outputs = [x.copy() for x in operands[: len(cores)]], operands[len(cores) :]
        for index in np.ndindex(inputs[0].shape[: inputs[0].ndim - len(cores[0])]):
            views = [np.atleast_1d(x[(*index, ...)]) for x in (*inputs, *outputs)]
            typed = zip(function.params, views, strict=False)
            returned = core(*(view if hasattr(param.type, "rank") else view.item() for param, view in typed))
            if function.returns:
                views[-1][0] = returned

    return core if function.kind == "plain" else loop


@pytest.mark.usefixtures("plain_modules")
@pytest.mark.parametrize("check", RULE_CHECKS, ids=lambda check: check.name)
def test_written_kernels_mean_what_they_mean_in_cpython(libm, check):
    stored = check.make()
    case, names = stored.case(), {"array": np.array}
    # A list's slice is a copy, so where a local array is sliced it is NumPy's.
    as_arrays = re.sub(r"= (\[[^]]*\]( \* \d+)?)", r"= array(\1)", stored.source)
    exec(as_arrays if check.rule == "local-slices" else stored.source, names)
    for given, verdict in zip(case.inputs, judge(case, libm), strict=True):
        assert verdict.judged, verdict.reason
        got = native.call(as_ufunc(names[case.entry], case.function), case.function, given)
        assert compare(verdict.results, got).differences == ()


def gufunc_input(values, length=None):
    return contiguous_input([np.array(values, np.int64)], [(INT64, (len(values) if length is None else length,))])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("out[0] = a[3]", "an index is out of range"),
        ("out[-4] = 1", "an index is out of range"),
        ("out[0] = a[UInt64(-1)]", "an index is out of range"),
        ("a[0] = 1", "the kernel stores to an input"),
        ("x = out[0]", "the kernel reads an output before writing it"),
        ("out[0] += 1", "the kernel reads an output before writing it"),
        ("for x in out: pass", "the kernel reads an output before writing it"),
        ("for i in range(0, 3, a[0]): pass", "the step of a range is 0"),
        ("x = len(a[:: a[0]])", "the step of a slice is 0"),
        ("out[0] = a[1:][2]", "an index is out of range"),
        ("out[0] = a[1:][-3]", "an index is out of range"),
        ("a[::-1][0] = 1", "the kernel stores to an input"),
        ("for x in out[1:]: pass", "the kernel reads an output before writing it"),
        ("assert a[0], 'it\\'s \"0\"'", 'an assert failed: it\'s "0"'),
    ],
)
def test_a_kernel_at_fault_makes_its_input_invalid(oracle_of, body, reason):
    oracle = oracle_of(f'@guvectorize("(n)->(n)")\ndef f(a: IntArray, out: IntArray) -> None:\n    {body}')
    verdict = oracle.run(gufunc_input([0, 1, 2]))
    assert (verdict.status, verdict.reason, verdict.results) == ("invalid", reason, ())


EVEN_PLACES = """
    @guvectorize("(n)->(n)")
    def f(a: IntArray, out: IntArray) -> None:
        for i in range(0, len(a), 2):
            out[i] = a[i]
"""


def test_unwritten_elements_are_marked(oracle_of):
    (result,) = oracle_of(EVEN_PLACES).run(gufunc_input([4, 5, 6])).results
    assert (result.written, result.array()[::2].tolist()) == (b"\1\0\1", [4, 6])


@pytest.mark.parametrize("stride", [0, 4])
def test_an_output_that_overlaps_itself_is_invalid(oracle_of, stride):
    given = gufunc_input([4, 5, 6])
    given = replace(given, outputs=(replace(given.outputs[0], strides=(stride,)),))
    assert oracle_of(EVEN_PLACES).run(given).reason == "the outputs overlap"


@pytest.mark.parametrize(
    "given",
    [
        gufunc_input([1, 2], length=3),
        contiguous_input([np.zeros(2, np.int32)], [(INT64, (2,))]),
        contiguous_input([np.zeros((3, 2), np.int64)], [(INT64, (2, 2))]),
        contiguous_input([np.int64(1)], [(INT64, ())]),
        contiguous_input([np.zeros(2, np.int64)]),
    ],
)
def test_an_input_that_does_not_fit_is_an_error(oracle_of, given):
    with pytest.raises(CaseError):
        oracle_of(EVEN_PLACES).run(given)


def test_arguments_broadcast(oracle_of):
    a, b = np.arange(3).reshape(3, 1), np.arange(4)
    oracle = oracle_of("@vectorize\ndef f(a: int, b: int) -> int:\n    return a * 10 + b")
    assert (oracle.run(contiguous_input([a, b], [(INT64, (2, 3, 4))])).results[0].array() == a * 10 + b).all()


def test_arrays_of_different_types_can_share_bytes(oracle_of):
    source = "def f(a: Array[f32], b: Array[i8], x: f32) -> i8:\n    a[0] = x\n    return b[3]"
    operands = (Operand(FLOAT32, (1,), (4,), 0), Operand(INT8, (4,), (1,), 0), Operand(FLOAT32, (), (), 1))
    verdicts = [oracle_of(source).run(Input((bytes(4), np.float32(x).tobytes()), operands)) for x in (1, np.nan)]
    assert [result.array().tolist() for result in verdicts[0].results] == [0x3F, [1.0], [0, 0, -128, 0x3F]]
    assert verdicts[1].status == "unjudged"


def test_limits_leave_an_input_unjudged_and_the_next_unharmed(oracle_of):
    source = """
        def f(n: int) -> int:
            while n < 0:
                pass
            return n and 1 + f(n - 1)
    """
    oracle = oracle_of(source, step_limit=5000, depth_limit=2000)
    endless, deep, fine = (oracle.run(contiguous_input([np.int64(n)])) for n in (-1, 2000, 1999))
    assert [(endless.status, endless.reason), deep.reason] == [("unjudged", "step limit"), "recursion limit"]
    assert (fine.results[0].array(), fine.steps, fine.depth) == (1999, 2000, 2000)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return " + " + ".join(["x"] * 999), 999 * 399),
        ("return " + "-" * 401 + "x", -399),
        ("return max(" + ", ".join(f"x % {n}" for n in range(1, 500)) + ")", 399),
        ("return " + " else ".join(f"{n} if x == {n}" for n in range(400)) + " else -1", 399),
        ("\n    el".join(f"if x == {n}:\n        return {-n}" for n in range(499)) + "\n    return 0", -399),
    ],
    ids=["sum", "signs", "arguments", "conditionals", "elifs"],
)
@pytest.mark.parametrize("options", [{}, {"trace": True, "coverage": True}], ids=["bare", "probed"])
def test_long_code_runs(oracle_of, body, expected, options):
    oracle = oracle_of(f"def f(x: i32) -> i32:\n    {body}", **options)
    (result,) = oracle.run(contiguous_input([np.int32(399)])).results
    assert (result.dtype, result.array()) == (INT32, expected)


@pytest.mark.parametrize(
    ("body", "uses_math"), [("sqrt(x)", False), ("2 ** 3", False), ("x ** 2", True), ("abs(x * 1j)", True)]
)
def test_it_knows_whether_the_math_mode_matters(oracle_of, body, uses_math):
    assert oracle_of(f"def f(x: float) -> float:\n    return {body}").uses_math == uses_math
