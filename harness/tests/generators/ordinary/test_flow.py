import ast

import pytest
from samebits.generators.ordinary.reduction.flow import exposed, sliced
from samebits.generators.ordinary.reduction.programs import Program, without_unused_globals
from samebits.oracles.ordinary.calls import Call


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x = a\ny = x + b", ["a", "b"]),
        ("if c:\n x = 1\nprint(x)", ["c", "print", "x"]),
        ("if c:\n x = 1\nelse:\n raise\nx", ["c"]),
        ("for i in r:\n x = i\nx += i", ["r", "x", "i"]),
        ("[k for k in ks]", ["ks"]),
    ],
)
def test_what_is_read_before_it_is_surely_set(text, names):
    assert exposed(ast.parse(text).body) == names


def test_a_slice_keeps_what_a_later_iteration_reads():
    text = (
        "def f(a, b, n):\n x = y = 0\n z = 1\n while n:\n  x = y\n  y = 2\n  z = z + 1\n  b[0] = 3\n  n -= 1\n a[0] = x"
    )
    (function,) = ast.parse(text).body
    kept = ast.unparse(sliced(function))
    assert "z" not in kept
    assert all(line in kept for line in ("y = 2", "b[0] = 3", "n -= 1"))
    assert ast.unparse(sliced(function, ["a"])) == kept.replace("        b[0] = 3\n", "")


@pytest.mark.parametrize(("result", "kept"), [("stub(x)", ["kernel", "chooser", "stub"]), ("x", ["kernel"])])
def test_an_overload_stays_while_anything_is_called(result, kept):
    helpers = "def stub(x): pass\n@numba.extending.overload(stub)\ndef chooser(x): pass\n"
    program = Program(ast.parse(f"{helpers}def kernel(x): return {result}"), Call(()))
    assert list(without_unused_globals(program).functions) == kept
