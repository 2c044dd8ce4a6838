"""Files as people save them, and input past the limits."""

import numpy as np
import pytest
from samebits.compiler import driver, limits, load

CLEAN = "from postpyc import vectorize\n\n@vectorize\ndef größe(é: float) -> float:\n    return é * 2.0  # ×\n"
BACKENDS = ["c", "qbe", "direct", "vulkan"]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("    ", "\t").rstrip().encode(),
        ("#!/usr/bin/env python\n# -*- coding: latin-1 -*-\n" + CLEAN).encode("latin-1"),
        ("\f\n" + CLEAN).encode(),
    ],
)
def test_a_saved_file_builds_like_a_clean_one(tmp_path, data):
    path = tmp_path / "my kernels-1.0 (copy).py"
    path.write_bytes(data)
    assert load(path).größe(4.0) == 8.0


@pytest.mark.parametrize("backend", BACKENDS)
def test_names_that_are_not_ascii_or_are_taken_in_c(compiled, backend):
    kernels = compiled(
        f"""
        def abort(double: f64) -> f64:
            return double + 1.0
        def {"long" * 40}(y0: f64) -> f64:
            return abort(y0)
        @vectorize
        def größe(int: f64) -> f64:
            return {"long" * 40}(int)
        """,
        backend,
    )
    assert kernels.größe(1.0) == 2.0


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ("PP000", bytes(range(256))),
        ("PP000", b"x = 1\0"),
        ("PP000", CLEAN.encode("utf-16")),
        ("PP000", CLEAN.encode("cp1252")),
        ("PP000", b"# coding: nonsense\n"),
        ("PP000", b"# coding: hex\n"),
        ("PP000", b"int main(void) { return 0; }"),
        ("PP901", b"#" * (limits.SOURCE_BYTES + 1)),
        ("PP901", b"X = " + b"(" * 5000 + b"1" + b")" * 5000),
        ("PP901", b"X = " + b"-" * 100_000 + b"1"),
        ("PP901", b"X = 1" + b" + 1" * (limits.EXPRESSION_DEPTH + 1)),
        ("PP901", b"X = 1" + b" + 1" * 200_000),
        ("PP901", b"def f(x: int) -> None:\n    if x: pass\n" + b"    elif x: pass\n" * (limits.STATEMENT_DEPTH + 1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_python_or_is_past_a_limit_gets_a_diagnostic(tmp_path, refusal, code, data):
    (tmp_path / "k.py").write_bytes(data)
    assert [each.code for each in refusal(driver.analyze, tmp_path / "k.py")] == [code]


def test_a_missing_file_and_a_plain_folder_get_diagnostics(tmp_path, refusal):
    assert "No such file" in refusal(load, tmp_path / "absent.py")[0].message
    assert "not a package" in refusal(load, tmp_path)[0].message


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_longest_sum_compiles(compiled, backend):
    terms = limits.EXPRESSION_DEPTH
    kernels = compiled("@vectorize\ndef f(x: i64) -> i64:\n    return x" + " + x" * (terms - 1), backend)
    assert kernels.f(3) == 3 * terms


@pytest.mark.parametrize("backend", ["c", "qbe", "direct"])
def test_the_longest_elif_chain_compiles(compiled, backend):
    arms = "".join(f"    elif x == {k}:\n        y = x * {k}\n" for k in range(1, limits.STATEMENT_DEPTH))
    kernels = compiled(
        f"@vectorize\ndef f(x: i64) -> i64:\n    y = -1\n    if x == 0:\n        y = 0\n{arms}    return y", backend
    )
    assert kernels.f(np.array([0, 7, 499, 500])).tolist() == [0, 49, 499 * 499, -1]
