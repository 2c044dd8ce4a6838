import pytest
from samebits.compiler import driver, load

PACKAGE = {
    "pkg/__init__.py": """
        from importlib import import_module
        from pkg._impl import twice, alias
        from pkg.gamma import gamma
        __all__ = ["twice", "alias", "gamma", "dynamic"]
        __native__ = None
        def dynamic(*args):
            global twice
        raise SystemExit("never run")
    """,
    "pkg/_impl.py": """
        from __future__ import annotations
        from postpyc import vectorize
        FACTOR: float = 1.0 + 1.0
        def _helper(x: float) -> float:
            return x * FACTOR
        @vectorize
        def twice(x: "float") -> float:
            return _helper(x)
        def unlisted() -> None:
            pass
        alias = twice
    """,
    "pkg/gamma.py": """
        from pkg import _impl
        def _helper() -> int:
            return 1
        def gamma(x: float) -> float:
            return _impl.twice(x) + _helper()
    """,
}


def test_a_manifest_is_read_and_never_run(written):
    kernels = load(written(PACKAGE).parent)
    assert list(kernels) == ["twice", "alias", "gamma"]
    assert (kernels.twice(2.0), kernels.alias(3.0), kernels.gamma(4.0)) == (4.0, 6.0, 9.0)


def test_a_module_inside_a_package_builds_alone(written):
    assert load(written(PACKAGE).with_name("gamma.py")).gamma(1.0) == 3.0


def test_the_post_entry_comes_before_the_manifest(written):
    entry = written({"pkg/__post__.py": "from pkg._impl import twice as double", **PACKAGE})
    assert list(load(entry.parent)) == ["double"]


@pytest.mark.parametrize(
    ("statement", "callee"),
    [
        ("import pkg", "pkg.twice"),
        ("import pkg as p", "p.alias"),
        ("import pkg._impl", "pkg._impl.twice"),
        ("import pkg._impl as impl", "impl.twice"),
        ("from pkg import _impl as impl", "impl.twice"),
        ("from pkg import twice as t", "t"),
        ("from pkg import *", "twice"),
        ("from pkg._impl import *", "twice"),
    ],
)
def test_every_spelling_of_an_import(written, statement, callee):
    entry = written({"main.py": f"{statement}\ndef run(x: float) -> float:\n    return {callee}(x)", **PACKAGE})
    assert load(entry).run(5.0) == 10.0


def test_an_installed_package_counts_only_if_it_is_post_python(written, tmp_path, monkeypatch, refusal):
    monkeypatch.syspath_prepend(tmp_path / "site")
    files = {f"site/{name}": text for name, text in PACKAGE.items()}
    entry = written({"app/main.py": "from pkg import twice\nimport plain", "site/plain.py": "def f(x): pass", **files})
    assert list(load(entry)) == ["twice"]
    entry.write_text("import plain\ndef g() -> None:\n    plain.f(1)")
    assert [each.code for each in refusal(load, entry)] == ["PP502"]


@pytest.mark.parametrize(
    ("code", "main", "other"),
    [
        ("PP500", "import other", "import main"),
        ("PP500", "from other import f\ndef g() -> None: f()", "from main import g\ndef f() -> None: g()"),
        ("PP501", "import other\ndef f() -> None: pass", "def f() -> None: pass"),
        ("PP502", "from other import g", "def f() -> None: pass"),
        ("PP502", "import other\ndef g() -> None: other.h()", "def f() -> None: pass"),
        ("PP503", "from other import _f\ndef g() -> None: _f()", "def _f() -> None: pass"),
        ("PP503", "import other\ndef g() -> None: other._f()", "def _f() -> None: pass"),
        ("PP000", "from other import f\ndef g() -> None: f()", "def f(:"),
    ],
)
def test_linking_errors(written, refusal, code, main, other):
    entry = written({"main.py": main, "other.py": other})
    assert [each.code for each in refusal(driver.analyze, entry)] == [code]


def test_constants_and_defaults_mean_what_they_would_in_a_kernel(compiled):
    kernels = compiled(
        """
        Small = i8
        WRAPPED: Small = 200
        COUNT = WRAPPED // -28
        LN2 = math.log(2.0)
        def scaled(x: f64, by: f64 = LN2 / LN2, *, plus: i64 = COUNT) -> f64:
            return x * by + plus
        def run(x: f64) -> f64:
            t = [x] * COUNT
            return scaled(t[1]) + scaled(plus=len(t), by=10.0, x=1.0)
        """
    )
    assert kernels.run(5.0) == 7.0 + 12.0
    assert kernels.scaled(1.0, by=3.0) == 5.0
