"""A slice is NumPy's, on every backend and in the oracle. The expected values come from NumPy itself."""

import itertools

import numpy as np
import pytest
from samebits.oracles.case import contiguous_input
from samebits.oracles.checker import check
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.dtypes import INT64
from samebits.oracles.reader import read_text

BACKENDS = ["c", "qbe", "vulkan"]
IMPORTS = "from postyp import *\nfrom postpyc import guvectorize\n"
BOUNDS = [-(2**63), -(2**32), -5, -4, -3, -1, 0, 1, 3, 4, 2**32 + 1, 2**63 - 1]
STEPS = [-(2**63), -(2**32), -3, -2, -1, 1, 2, 2**61, 2**63 - 1]
SPANS = [":".join(parts) for parts in itertools.product(("", "i"), ("", "j"), ("", "k"))]

DIGEST = """
def _digest(a: Array[i64]) -> i64:
    digest = len(a)
    for x in a:
        digest = digest * 10 + x
    return digest
"""
EVERY_SPAN = f"""{DIGEST}
@guvectorize("(n),(),(),()->(m)")
def f(a: Array[i64], i: i64, j: i64, k: i64, out: Array[i64]) -> None:
""" + "".join(f"    out[{n}] = _digest(a[{span}])\n" for n, span in enumerate(SPANS))


@pytest.fixture(scope="module")
def every_span():
    """Calls of EVERY_SPAN, each with its right result."""
    rows, calls = list(itertools.product(BOUNDS, BOUNDS, STEPS)), []
    for a in (np.arange(1, 1), np.arange(1, 2), np.arange(1, 9)[::-2]):
        views = [
            a[start:stop:step]
            for i, j, k in rows
            for start, stop, step in itertools.product((None, i), (None, j), (None, k))
        ]
        digests = [int("".join(map(str, [len(view), *view.tolist()]))) for view in views]
        calls.append(([a, *np.array(rows).T], np.reshape(digests, (len(rows), len(SPANS)))))
    return calls


@pytest.mark.parametrize(("backend", "debug"), [("c", False), ("c", True), ("qbe", False), ("vulkan", False)])
def test_every_bound_and_step(compiled, every_span, backend, debug):
    kernel = compiled(EVERY_SPAN, backend, debug=debug).f
    for arguments, expected in every_span:
        assert np.array_equal(kernel(*arguments, np.zeros_like(expected)), expected)


def test_every_bound_and_step_in_the_oracle(every_span):
    oracle = Oracle(read_text(IMPORTS + EVERY_SPAN).program, "f", LibmMath())
    for arguments, expected in every_span:
        (result,) = oracle.run(contiguous_input(arguments, [(INT64, expected.shape)])).results
        assert np.array_equal(result.array(), expected)


# Each is both a kernel's body and Python on NumPy arrays. The loops are those that the loop passes rewrite.
OVERLAPS = {
    "elementwise": "for i in range(min(len(u), len(v))):\n        u[i] = v[i] * 0.5 + 1.0",
    "carried": "for i in range(1, min(len(u), len(v))):\n        u[i] = u[i - 1] * 0.5 + v[i]",
    "invariant": "for i in range(min(len(u), len(v))):\n        u[i] = v[0] + 1.0",
    "total": "for i in range(min(len(u), len(v))):\n        u[0] += v[i]",
    "window": "for i in range(min(len(u), len(v)) - 3):\n        w = 0.0\n        for x in v[i : i + 3]:\n"
    "            w += x\n        u[i] = w / 4.0",
}
OVERLAPPING = "".join(
    f"def {name}(a: Array[f64], p: i64, s: i64, q: i64, t: i64) -> None:\n    u, v = a[p::s], a[q::t]\n    {body}\n"
    for name, body in OVERLAPS.items()
)


@pytest.mark.parametrize("backend", BACKENDS)
def test_stores_through_overlapping_slices_take_effect_in_order(compiled, backend):
    kernels, python = compiled(OVERLAPPING, backend), {"Array": list, "f64": float, "i64": int}
    exec(OVERLAPPING, python)
    spans = [(0, 1), (1, 1), (9, 1), (50, 1), (1, 2), (-1, -1)]
    for name, first, second in itertools.product(OVERLAPS, spans, spans):
        got, expected = np.arange(100.0), np.arange(100.0)
        getattr(kernels, name)(got, *first, *second)
        python[name](expected, *first, *second)
        assert np.array_equal(got, expected), (name, first, second)


BLOCKS = """
def f(a: Array[i64], i: i64, j: i64) -> i64:
    block = a[i:, j, ::-2][::-1]
    for row in block[:, 1:]:
        row[0] += 1000
    column = a[:, :, i][1:][:, j]
    column[-1] = -1
    return block.shape[0] * 100 + block.shape[1] * 10 + len(column)
"""


def blocks_in_numpy():
    python, a = {"Array": list, "i64": int}, np.arange(60).reshape(3, 4, 5)
    exec(BLOCKS, python)
    return python["f"](a, -2, 1), a.tolist()


@pytest.mark.parametrize("backend", BACKENDS)
def test_several_axes_with_the_rank_that_the_body_needs(compiled, backend):
    a = np.asfortranarray(np.arange(60).reshape(3, 4, 5))
    assert (compiled(BLOCKS, backend).f(a, -2, 1), a.tolist()) == blocks_in_numpy()


def test_several_axes_in_the_oracle():
    given = contiguous_input([np.arange(60).reshape(3, 4, 5), np.array(-2), np.array(1)], [])
    results = Oracle(read_text(IMPORTS + BLOCKS).program, "f", LibmMath()).run(given).results
    assert tuple(result.array().tolist() for result in results) == blocks_in_numpy()


@pytest.mark.parametrize(
    ("value", "rank"), [("len(a[1:])", 1), ("a[1:][::2][0]", 1), ("len(a[:, :])", 2), ("a[:, 0][0, 0]", 3)]
)
def test_a_slice_takes_no_axis_away(analyzed, value, rank):
    source = f"def f(a: Array[i64]) -> i64:\n    return {value}\n"
    assert len(analyzed(source).exports[0].parameters[0].shape) == rank
    assert check(read_text(IMPORTS + source).program).entries["f"].params[0].rank == rank


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_debug_build_checks_the_view_and_not_the_whole_array(compiled, backend):
    source = """
    def _pair(a: Array[i64, Shape[2]]) -> i64:
        return a[1]

    def f(a: Array[i64, Shape[None, None]], step: i64, column: i64, at: i64) -> i64:
        view = a[1:3:step, column]
        return view[at] + _pair(view)
    """
    kernel, a = compiled(source, backend, debug=True).f, np.arange(12).reshape(4, 3)
    assert kernel(a, 1, -1, -2) == 5 + 8
    for error, words, arguments in [
        (ValueError, "the step of a slice is 0", (0, 0, 0)),
        (IndexError, "index out of range", (1, 3, 0)),
        (IndexError, "index out of range", (1, 0, 2)),
        (IndexError, "index out of range", (1, 0, -3)),
        (IndexError, "index out of range", (-1, 0, 0)),
        (ValueError, "_pair", (2, 0, 0)),
    ]:
        with pytest.raises(error, match=words):
            kernel(a, *arguments)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("a[1:] = a[:-1]", "assignment to a slice"),
        ("a[:] = 0", "assignment to a slice"),
        ("a[::2] += 1", "assignment to a slice"),
        ("x, a[:1] = 1, 2", "assignment to a slice"),
        ("x = a[1:] + a[:-1]", "a whole array"),
        ("x = a[..., 0]", "`...` as an index"),
        ("x = a[:, None]", "`None` as an index"),
        ("x = a.shape[1:]", "a slice of anything but an array"),
    ],
)
def test_what_needs_array_expressions_is_refused_by_name(analyzed, refusal, statement, words):
    (diagnostic,) = refusal(analyzed, f"def f(a: Array[i64]) -> None:\n    {statement}\n")
    assert diagnostic.code == "PP900" and words in diagnostic.message
