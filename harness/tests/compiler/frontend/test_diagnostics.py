from dataclasses import replace

import pytest
from samebits.compiler import driver, load
from samebits.compiler.ir.nodes import reachable
from samebits.compiler.options import Options

SIGNATURE = "def f(i: i64, u: u64, x: f64, z: c128, a: Array[f64, Shape[None]], m: Array[i8, Shape[2, 2]]) -> i64:\n"

IN_A_BODY = [
    ("PP000", "break"),
    ("PP002", "eval('1')"),
    ("PP003", "getattr(a, 'b')"),
    ("PP004", "__import__('os')"),
    ("PP005", "type('T', (), {})"),
    ("PP006", "global g"),
    ("PP007", "nonlocal g"),
    ("PP012", "await x"),
    ("PP013", "async for k in a: pass"),
    ("PP014", "async with a: pass"),
    ("PP024", "max(*a)"),
    ("PP025", "del x"),
    ("PP030", "yield 1"),
    ("PP031", "yield from a"),
    ("PP032", "g = lambda: 1"),
    ("PP033", "try: pass\nexcept* ValueError: pass"),
    ("PP100", "x & 1"),
    ("PP100", "~x"),
    ("PP100", "a[x]"),
    ("PP100", "x[0]"),
    ("PP100", "z < z"),
    ("PP100", "f64(z)"),
    ("PP100", "z ** x"),
    ("PP100", "a = m"),
    ("PP100", "p, q = 1, 2, 3"),
    ("PP101", "s = 0; s += 0.5"),
    ("PP101", "m[0][0] = x"),
    ("PP101", "b = True; b = 1"),
    ("PP101", "for k in range(x): pass"),
    ("PP102", "i + u"),
    ("PP102", "u + -1"),
    ("PP102", "min(u, i)"),
    ("PP102", "i or u"),
    ("PP103", "18446744073709551616"),
    ("PP103", "-9223372036854775809"),
    ("PP104", "if i: t = 1\ni = t"),
    ("PP104", "for k in a: pass\nx = k"),
    ("PP104", "while i: t = 1; break\ni = t"),
    ("PP104", "if i or (t := 1): i = t"),
    ("PP104", "i < 1 < (t := 2)\ni = t"),
    ("PP104", "t: i64\nt += 1"),
    ("PP105", "nowhere"),
    ("PP106", "return"),
    ("PP107", "t: i32 = 1; t: i64 = 2"),
    ("PP107", "x: f32 = 1.0"),
    ("PP107", "for x in range(3): pass"),
    ("PP108", "abs(1, 2)"),
    ("PP108", "f(1)"),
    ("PP108", "f(i, u, x, z, a, m, i=1)"),
    ("PP109", "t = [0] * i"),
    ("PP300", "a[0][0]"),
    ("PP300", "m[0, 0, 0]"),
    ("PP300", "m.shape[2]"),
    ("PP300", "m[0] = 1"),
    ("PP502", "nowhere(1)"),
    ("PP900", "a[1:] = a[:-1]"),
    ("PP900", "a + a"),
    ("PP900", "t = 'text'"),
    ("PP900", "print(1)"),
    ("PP900", "math.erf(x)"),
    ("PP900", "t = [k for k in a]"),
    ("PP900", "try: pass\nfinally: pass"),
    ("PP900", "match i:\n    case 1: pass"),
    ("PP900", "raise ValueError"),
    ("PP900", "i is None"),
    ("PP901", "t = [0.0] * 1000000"),
]

AT_THE_TOP = [
    ("PP000", "def f(:"),
    ("PP000", "def f(x: f64, x: f64) -> None: pass"),
    ("PP000", "def f(x: f64, x: Array[f64]) -> f64: return x[0]"),
    ("PP008", "from . import other"),
    ("PP009", "class A(metaclass=type): pass"),
    ("PP010", "class A(int, float): pass"),
    ("PP011", "async def f() -> None: pass"),
    ("PP020", "def f(x) -> None: pass"),
    ("PP021", "def f(x: f64): pass"),
    ("PP022", "def f(*x: f64) -> None: pass"),
    ("PP023", "def f(**x: f64) -> None: pass"),
    ("PP106", "def f(x: f64) -> f64:\n    while x: return x"),
    ("PP106", "def f(x: f64) -> f64:\n    while True: break"),
    ("PP109", "A = 1\nA = 2"),
    ("PP109", "def f() -> i64: return 1\nA = f()"),
    ("PP301", "@vectorize\ndef f(a: Array[f64]) -> f64: return 1.0"),
    ("PP301", "@guvectorize('(n)->')\ndef f(a: Array[f64]) -> None: pass"),
    ("PP301", "@guvectorize('(n)->()')\ndef f(a: Array[f64], out: f64) -> None: pass"),
    ("PP301", "@guvectorize('(n),(n)->()')\ndef f(a: Array[f64], out: Array[f64]) -> None: pass"),
    ("PP501", "def f() -> None: pass\ndef f() -> None: pass"),
    ("PP501", "def f() -> None: pass\ndef pp_f() -> None: pass"),
    ("PP501", "def _f() -> None: pass\ng = _f"),
    ("PP502", "import numpy\ndef f(x: f64) -> f64: return numpy.sin(x)"),
    ("PP900", "from dataclasses import dataclass\n@dataclass\nclass P:\n    x: f64"),
    ("PP900", "def f(s: Str) -> None: pass"),
    ("PP900", "def f(s: DataFrame) -> None: pass"),
    ("PP900", "def f(a: Array[f64]) -> Array[f64]: return a"),
    ("PP900", "@vectorize(target='cuda')\ndef f(x: f64) -> f64: return x"),
    ("PP900", "print(1)"),
]


def in_function(statements):
    return SIGNATURE + "".join(f"    {line}\n" for line in [*statements.split("\n"), "return 0"])


@pytest.mark.parametrize(("code", "statements"), IN_A_BODY)
def test_a_bad_statement_gets_its_code_and_no_other(analyzed, refusal, code, statements):
    assert {each.code for each in refusal(analyzed, in_function(statements))} == {code}


@pytest.mark.parametrize(("code", "text"), AT_THE_TOP)
def test_a_bad_definition_gets_its_code_and_no_other(analyzed, refusal, code, text):
    assert {each.code for each in refusal(analyzed, text)} == {code}


@pytest.mark.parametrize(
    "statements",
    [
        "if i and (t := 1): i = t",
        "if not (i and (t := 1)): return 0\ni = t",
        "while True:\n    t = 1\n    if i: break\ni = t",
        "for k in a:\n    t = 1\n    break\nelse:\n    t = 2\ni = t",
        "if u and i: pass",
        "t = u + 1 if i < u else 2",
    ],
)
def test_what_only_looks_wrong_is_accepted(analyzed, statements):
    assert [export.name for export in analyzed(in_function(statements)).exports] == ["f"]


def test_one_run_reports_every_error_and_none_that_only_follows_from_another(refusal):
    text = (
        "def f(x: float) -> float:\n    a = missing\n    b = a + 1\n    if x & 1:\n        del x\n    return b\n"
        "def _unused(n) -> int:\n    pass\n"
        "def _uncalled() -> int:\n    return 1\n    return 0.5\n"
    )
    found = [(each.line, each.code) for each in refusal(driver.analyze_text, text)]
    assert found == [(2, "PP105"), (4, "PP100"), (5, "PP025"), (7, "PP020"), (11, "PP101")]


def test_the_caret_counts_characters_and_keeps_tabs(refusal):
    (diagnostic,) = refusal(driver.analyze_text, "def f(größe: int) -> int:\n\treturn größe + nowhere\n")
    assert str(diagnostic).split("\n") == [
        "kernel.py:2:17: error: PP105 `nowhere` is not defined or imported",
        "\treturn größe + nowhere",
        "\t" + " " * 15 + "^",
    ]


def test_a_backend_refuses_only_the_functions_that_use_what_it_lacks(analyzed, refusal):
    module = analyzed("""
        def half(x: f64) -> f64: return f16(x)
        def caller(x: f64) -> f64: return half(x)
        def plain(x: f64, by: f64 = f16(0.5)) -> f64: return x * by
        def again(x: f16) -> f64: return x
    """)

    def narrowed(name):
        return replace(module, functions=reachable(module.functions, [f"kernel.{name}"]))

    driver.check_support(narrowed("plain"), Options("qbe"))
    assert [each.line for each in refusal(driver.check_support, narrowed("caller"), Options("qbe"))] == [5]
    assert [each.line for each in refusal(driver.check_support, module, Options("qbe"))] == [5, 8]


@pytest.mark.parametrize(
    ("head", "code"),
    [
        ("def f(x: f64, n) -> f64:", "PP020"),
        ("def f(x: f64, n: i64):", "PP021"),
        ("def f(x: f64, *n: i64) -> f64:", "PP022"),
        ("def f(x: f64, n: Nothing) -> f64:", "PP105"),
        ("def f(x: f64, n: i64) -> Str:", "PP900"),
        ("@guvectorize('(n)->')\ndef f(x: f64, n: Array[f64]) -> f64:", "PP301"),
    ],
)
def test_a_bad_signature_does_not_hide_the_errors_in_its_body(analyzed, refusal, head, code):
    text = f"{head}\n    t = n\n    y = x & 1\n    if x: return x\n    return nowhere"
    assert [each.code for each in refusal(analyzed, text)] == [code, "PP100", "PP105"]


def test_what_the_backend_lacks_is_reported_with_the_other_errors(written, refusal):
    text = "def f(z: complex) -> complex: return z\ndef g() -> int: return 0.5\ndef h(z: complex) -> int: return 1"
    found = refusal(load, written({"k.py": text}), "qbe")
    assert [(each.line, each.code) for each in found] == [(1, "PP902"), (2, "PP101"), (3, "PP902")]
