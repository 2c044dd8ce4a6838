"""The printer, the reader and the checker."""

import textwrap
from dataclasses import dataclass, replace

import numpy as np
import pytest
from samebits import corpus
from samebits.generators import generate
from samebits.generators.conformance import refusal_checks
from samebits.oracles import tree as t
from samebits.oracles.case import contiguous_input
from samebits.oracles.checker import check
from samebits.oracles.cpython import Oracle
from samebits.oracles.dtypes import FLOAT64, INT8, INT64, array_of
from samebits.oracles.errors import KernelError
from samebits.oracles.printer import print_expression, print_program
from samebits.oracles.reach import calls_math, prune
from samebits.oracles.reader import read_path, read_text

IDIOMATIC = """\
import postpyc.math
from math import floor, pi
from postpyc import guvectorize
from postyp import Array, FOrder, Float32, Int8, Shape, Strides

K: Int8 = -3


def g(a: Array[Int8, Shape[None, 3], FOrder], /, b: Array[Int8, Strides[-8]], *, c: Float32 = pi) -> None:
    return


@guvectorize([], "(n),()->()")
def f(a: Array[Int8], x: Float32, out: Array[Float32]) -> None:
    y: Float32
    y = z = floor(x) + postpyc.math.floor(x)
    if t := a[0] < K <= 2:
        y, (z, t) = z, (y, t)
    elif not t or t and x:
        assert x, "say \\"no\\""
    else:
        out[0] **= float("-inf")
"""


def test_idiomatic_source_prints_as_it_was_written():
    assert print_program(read_text(IDIOMATIC).program) == IDIOMATIC


@pytest.mark.parametrize(
    "text",
    [
        *("a - (b - c) - a * (b + c)", "(-2) ** -a ** b", "(a ** b) ** c", "-(a * b)", "--5", "-2 ** a", "(not a) + 1"),
        *("(a < b) < c", "(a or b) or c", "(a if b else c) if (a if b else c) else a if b else c", "(a := b) + 1"),
        *("(2.0j).real", "(a + b).conjugate()", "(a if b else c)[0][1, 2]", "[a] * (2 + 1)", "(1 << a) + 2 & b"),
    ],
)
def test_parentheses_are_kept_exactly_where_they_are_needed(program_of, text):
    (statement,) = program_of(f"def f(a: int, b: int, c: int) -> None:\n    {text}").functions[0].body
    assert print_expression(statement.value) == text


def test_generated_programs_survive_the_round_trip(libm):
    for case in filter(None, (generate(3, index).case for index in range(40))):
        source = print_program(case.program)
        again = replace(read_text(source).program, style=case.program.style)
        assert print_program(again) == source
        before, after = (Oracle(program, case.entry, libm) for program in (case.program, again))
        assert all(before.run(given) == after.run(given) for given in case.inputs[:3])


def test_names_of_the_program_do_not_hide_its_imports():
    value = t.MathCall("sqrt", (t.Cast(INT8, t.Name("sqrt")),), "math")
    params = tuple(t.Param(name, INT8) for name in ("sqrt", "math", "Int8", "postyp"))
    program = t.Program((t.Function("f", params, FLOAT64, (t.Return(value),)),))
    assert read_text(print_program(program)).program == program


def test_trees_are_edited_by_path(program_of):
    program = program_of("def f(a: int) -> int:\n    a += 1\n    return a")
    paths = {type(node): path for path, node in t.walk_paths(program)}
    assert t.node_at(program, paths[t.Literal]) == t.Literal(1) != t.Literal(1.0)
    assert t.count_statements(t.replace_at(program, paths[t.AugAssign], ())) == 1
    doubled = t.transform(program, lambda node: (node, node) if isinstance(node, t.AugAssign) else node)
    assert print_program(doubled).count("a += 1") == 2


def test_pruning_keeps_what_the_entry_reaches(program_of):
    source = "A = 1\nB = A\nC = exp(1)\ndef g(x: int = B) -> int:\n    return x\ndef f() -> int:\n    return g()\n"
    program = program_of(source + "def h() -> float:\n    return C")
    pruned = prune(program, "f")
    assert [item.name for item in pruned.constants + pruned.functions] == ["A", "B", "g", "f"]
    assert (calls_math(program), calls_math(pruned)) == (True, False)


@pytest.mark.parametrize(
    "refusal", list(refusal_checks(corpus.ROOT / "refusals.toml")), ids=lambda refusal: refusal.name
)
def test_invalid_programs_get_their_code_and_a_place(refusal):
    stored = refusal.make()
    with pytest.raises(KernelError, match=rf"^kernel\.py:\d+: error: {stored.notes['refusal']} "):
        check(read_text(stored.source).program)


@pytest.mark.parametrize(
    ("body", "ranks"),
    [
        ("return len(a) + len(b)", (1, 1)),
        ("return a[0][1, 2] + b.shape[1]", (3, 2)),
        ("for row in b:\n        return row[0]\n    return a[0]", (1, 2)),
        ("return g(a[0]) + b[0]", (3, 1)),
        ("c = a if len(a) else b\n    return c[0][0]", (2, 2)),
    ],
)
def test_an_open_rank_is_the_lowest_that_the_body_needs(program_of, body, ranks):
    source = f"def f(a: IntArray, b: IntArray) -> int:\n    {body}\ndef g(m: IntArray) -> int:\n    return m[0, 0]"
    found = check(program_of(source)).locals("f")
    assert (found["a"], found["b"]) == tuple(array_of(INT64, rank) for rank in ranks)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


PACKAGE = {
    "lib/__init__.py": """
        import os
        from lib.one import scaled as first, K
        from lib.two import *
        alias = first
        __all__ = ["first", "alias", "second", "helper"]
        def helper(*anything): raise SystemExit
        helper()
    """,
    "lib/one.py": """
        import postyp as p
        Real = p.Float64
        K = 10
        def _own() -> int:
            return 1
        def scaled(x: "Real") -> Real:
            return x * K + _own()
    """,
    "lib/two.py": """
        import lib.one
        from lib import one as uno
        from lib.one import K as TEN
        def _own() -> int:
            return 2
        def second(K: float) -> float:
            scaled = lib.one.scaled(K)
            return scaled + uno.K + TEN + _own()
        def unlisted() -> None:
            pass
    """,
}


def test_a_package_is_flattened_without_being_run(tmp_path, libm):
    write(tmp_path, PACKAGE)
    unit = read_path(tmp_path / "lib", search=())
    program = read_text(print_program(unit.program)).program
    values = {
        name: Oracle(program, entry, libm).run(contiguous_input([np.float64(3)])).results[0].array()
        for name, entry in unit.exports.items()
    }
    assert values == {"first": 31, "alias": 31, "second": 53}


def test_a_local_does_not_hide_what_an_alias_stands_for(oracle_of):
    source = "A = 1\nB = A\ndef g() -> int:\n    return 20\nh = g\ndef f(A: int, g: int) -> int:\n    return B + h()"
    assert oracle_of(source).run(contiguous_input([np.int64(0)] * 2)).results[0].array() == 21


def test_only_post_python_is_taken_from_the_search_path(tmp_path):
    function = "def g() -> int:\n    return 1\n"
    write(tmp_path, {"site/kernels.py": f"import postyp\n{function}", "site/ordinary.py": function})
    write(tmp_path, {"own/main.py": "from kernels import g\nfrom ordinary import g as h"})
    assert list(read_path(tmp_path / "own/main.py", [tmp_path / "site"]).exports) == ["g"]


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"main.py": "import other", "other.py": "\nimport main"}, r"other\.py:2: error: PP500"),
        ({"main.py": "def _g() -> None: pass\nf = _g"}, "PP501"),
        ({"main.py": "K = 1\nK = 2"}, r"main\.py:2: error: PP501"),
        ({"main.py": "import b\ndef f() -> None: b._g()", "b.py": "def _g() -> None: pass"}, "PP503"),
        ({"main.py": "A = B\nB = A"}, "PP105"),
        ({"main.py": "A = A + 1"}, "PP105"),
        ({"main.py": "T: list = [1]"}, "PP900"),
        ({"main.py": "def f(x: int) -> int: return " + "+".join("x" * 1100)}, "PP901"),
        ({"main.py": "\0"}, "PP000"),
        ({}, "cannot read the file"),
    ],
)
def test_bad_modules_get_a_clear_error(tmp_path, files, error):
    write(tmp_path, files)
    with pytest.raises(KernelError, match=error):
        read_path(tmp_path / "main.py", search=())


@pytest.mark.parametrize(
    ("head", "encoding", "newline"), [("", "utf-8-sig", "\r\n"), ("# coding: latin-1\n", "latin-1", "\n")]
)
def test_files_as_people_save_them(tmp_path, head, encoding, newline):
    clean = 'def größe(é: int) -> int:\n\t"""Doc."""\n\treturn é\nif __name__ == "__main__":\n\tprint(lambda: 1)\n'
    (tmp_path / "my kernel-1.py").write_text(head + clean, encoding, newline=newline)
    assert read_path(tmp_path / "my kernel-1.py") == read_text("def größe(é: int) -> int:\n    return é")


@dataclass(frozen=True)
class ExprLabel:
    text: str


@dataclass(frozen=True)
class Labelled(t.Stmt):
    label: ExprLabel
    target: t.Name | None
    rest: tuple[t.Stmt, ...]


def test_the_children_of_a_node_follow_from_the_types_of_its_fields_and_not_their_names():
    assert t.children(Labelled(ExprLabel("a"), t.Name("x"), (t.Pass(),))) == [t.Name("x"), t.Pass()]
    assert t.children(Labelled(ExprLabel("a"), None, ())) == []
