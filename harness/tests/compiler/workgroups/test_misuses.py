"""What the front end says of workgroup kernels that are wrong."""

import pytest
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.errors import KernelError
from samebits.oracles.reader import read_text

GPU = "from samebits.compiler import gpu\n"
KERNEL = f"""{GPU}
@gpu.kernel
def other() -> None:
    pass

@gpu.kernel
def f(i: i64, a: Array[i64, Shape[None]], m: Array[f32, Shape[2, 2]], h: Array[f16], b: Array[Bool]) -> None:
"""
CHAIN = "def h0() -> None:\n    gpu.barrier()\n" + "".join(
    f"def h{n + 1}() -> None:\n    h{n}()\n    h{n}()\n" for n in range(16)
)


@pytest.mark.parametrize(
    ("code", "statement", "words"),
    [
        ("PP302", "if i: t = gpu.shared(i64, 4)", "outside every `if`"),
        ("PP302", "t = gpu.shared(i64, 4)[1:]", "`name = gpu.shared"),
        ("PP302", "other()", "only Python can launch"),
        ("PP302", "other[1, 1]()", "only Python can launch"),
        ("PP109", "t = gpu.shared(i64, i)", "`i` is a local"),
        ("PP109", "t = gpu.shared(i64, gpu.local_size(0))", "only in a launch"),
        ("PP107", "t = gpu.shared(i64, (2, 0))", "at least 1"),
        ("PP107", "t = gpu.shared(4, i64)", "dtype"),
        ("PP901", "t = gpu.shared(i64, (2**40, 2**40))", "shared memory"),
        ("PP100", "t: Array[f32] = gpu.shared(i64, 4)", "expected an array of Float32"),
        ("PP300", "gpu.local_id(3)", "no axis 3"),
        ("PP109", "gpu.local_id(i)", "constant"),
        ("PP108", "gpu.local_id()", "gpu.local_id(axis)"),
        ("PP108", "gpu.atomic_add(a, 0, value=1)", "gpu.atomic_add(array, index, value)"),
        ("PP502", "gpu.syncthreads()", "has no `syncthreads`"),
        ("PP100", "x = gpu.barrier()", "returns None"),
        ("PP100", "gpu.atomic_add(i, 0, 1)", "expected an array"),
        ("PP300", "gpu.atomic_add(m, 0, 1)", "names a row"),
        ("PP101", "gpu.atomic_add(a, 0, 0.5)", "without a cast"),
        ("PP100", "gpu.atomic_or(m, (0, 0), 1)", "of integers, not of Float32"),
        ("PP100", "gpu.atomic_add(h, 0, 1)", "not of Float16"),
        ("PP100", "gpu.atomic_exchange(b, 0, True)", "not of Bool"),
        ("PP100", "gpu.subgroup_sum(1j)", "not of Complex128"),
        ("PP100", "gpu.subgroup_shuffle(i, 0.0)", "lane must be an integer"),
        ("PP900", "print(a)", "whole array"),
        ("PP900", "print(f'{i}')", "f-string"),
        ("PP900", "print(i, flush=True)", "keyword"),
        ("PP900", "print('\\ud800')", "surrogate"),
        ("PP100", "x = print(i)", "returns None"),
        ("PP100", "gpu.atomic_add(a, 0, a)", "expected a scalar"),
        ("PP024", "gpu.atomic_add(*a)", "unpacking"),
        ("PP107", "t = gpu.shared(i64, 4 // 8)", "at least 1"),
        ("PP300", "gpu.local_id(64 // 8)", "no axis 8"),
    ],
)
def test_a_wrong_statement(analyzed, refusal, code, statement, words):
    (diagnostic,) = refusal(analyzed, f"{KERNEL}    {statement}\n")
    assert (diagnostic.code, diagnostic.text.strip()) == (code, statement)
    assert words in diagnostic.message
    with pytest.raises(KernelError, match=code):
        Oracle(read_text(f"from postyp import *\n{KERNEL}    {statement}\n").program, "f", LibmMath())


@pytest.mark.parametrize(
    ("code", "text", "words"),
    [
        ("PP301", "@gpu.kernel\ndef f() -> i64:\n    return 1", "returns None"),
        ("PP301", "@gpu.kernel()\ndef f() -> None:\n    pass", "no parentheses"),
        ("PP302", "def f() -> None:\n    t = gpu.shared(i64, 4)", "itself"),
        (
            "PP302",
            "def h() -> i64:\n    return gpu.local_id(0)\n@vectorize\ndef f(x: i64) -> i64:\n    return h()",
            "ufunc",
        ),
        ("PP900", "def f(n: i64) -> None:\n    gpu.barrier()\n    if n: f(n - 1)", "recursion"),
        ("PP900", "def f() -> None:\n    print(1)", "outside a `@gpu.kernel`"),
        ("PP109", "N = gpu.subgroup_size()", "only in a launch"),
        ("PP502", "from samebits.compiler.gpu import sync", "has no `sync`"),
        pytest.param("PP901", CHAIN, "a copy of each helper", id="chain"),
    ],
)
def test_a_wrong_definition(analyzed, refusal, code, text, words):
    (diagnostic,) = refusal(analyzed, f"{GPU}{text}\n")
    assert diagnostic.code == code
    assert words in diagnostic.message


@pytest.mark.parametrize(
    ("imports", "prefix"),
    [
        ("from samebits.compiler import load, gpu as g", "g."),
        ("import samebits.compiler.gpu\nimport samebits.harness.testing", "samebits.compiler.gpu."),
        ("import samebits.compiler.gpu as g", "g."),
        ("from samebits import compiler", "compiler.gpu."),
        ("from samebits.compiler.gpu import kernel, barrier", ""),
        ("from samebits.compiler.gpu import *", ""),
    ],
)
def test_each_way_to_import_the_module(analyzed, imports, prefix):
    (export,) = analyzed(f"{imports}\n@{prefix}kernel\ndef f() -> None:\n    {prefix}barrier()\n").exports
    assert len(export.workgroup.divergences) == 1
