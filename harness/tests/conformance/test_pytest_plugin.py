"""The plugin, run from a user's project."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from samebits.harness.testing import assert_same_bits

SUITE = ("--pyargs", "samebits.harness.conformance")
MIX = "from postyp import i32\n\n\ndef mix(a: i32, b: i32) -> i32:\n    return a ^ b\n"
HALF = "from postyp import f16\n\n\ndef half(a: f16) -> f16:\n    return -a\n"


def run_pytest(*arguments):
    command = [sys.executable, "-P", "-m", "pytest", "--junitxml=junit.xml", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    cases = ElementTree.parse("junit.xml").iter("testcase") if Path("junit.xml").exists() else ()
    ends = {case.get("name"): [end.get("type", end.tag) for end in case if end.tag != "properties"] for case in cases}
    return done.returncode, ends, done.stdout + done.stderr


def test_a_known_failure_is_expected_and_must_not_outlive_its_fix(samebits, faulty):
    faulty("qbe", "s/=w xor /=w or /", "qbe")
    Path("pyproject.toml").write_text("[tool.samebits.variants.ours]\nbase = 'qbe'\nqbe = './qbe'")
    # The project has a package with the name of one of ours.
    Path("harness").mkdir()
    Path("harness/__init__.py").touch()
    Path("conftest.py").write_text("import harness")
    checks = ("bitwise/Int32,Int32", "bitwise/Int64,Int64", "complex/Complex64")
    only = [f"--samebits-only={name}" for name in checks]
    assert samebits("conform", "--targets", "ours", "--only", checks[0])[0] == 1
    assert samebits("known", "add")[1]["added"] == ["ours/bitwise"]

    status, ends, printed = run_pytest("-n", "1", *SUITE, "--target", "ours", *only)
    wanted = dict(zip(checks, (["pytest.xfail"], [], ["pytest.skip"]), strict=True))
    assert (status, ends) == (0, {f"test_conformance[ours-{name}]": end for name, end in wanted.items()}), printed
    assert "samebits conformance of ours: 1 agreed, 1 unsupported, 1 wrong-value" in printed

    faulty("qbe", "", "qbe")
    status, _, printed = run_pytest(*SUITE, "--target", "ours", only[0])
    assert status == 1 and "XPASS(strict)" in printed
    assert samebits("known", "prune")[1]["removed"] == ["ours/bitwise"]


def test_a_projects_own_target_option_and_its_own_kernels(project):
    Path("kernels.py").write_text(HALF)
    Path("conftest.py").write_text("def pytest_addoption(parser):\n    parser.addoption('--target')")
    Path("test_ours.py").write_text(
        "def test_ours(request, samebits_target, assert_same_bits):\n"
        "    assert request.config.option.target == 'theirs'\n"
        "    assert_same_bits('kernels.py', [samebits_target])\n"
    )
    status, ends, printed = run_pytest("--target", "theirs", "--samebits-target", "c,qbe")
    assert (status, ends) == (1, {"test_ours[c]": [], "test_ours[qbe]": ["failure"]}), printed
    assert "half on qbe: unsupported" in printed


def test_a_disagreement_names_the_function_the_target_and_the_input(faulty, judge):
    faulty("qbe", "s/=w xor /=w or /")
    Path("pyproject.toml").write_text("[tool.samebits.variants.ours]\nbase = 'qbe'\nqbe = './faulty tool'")
    Path("kernels.py").write_text(MIX)
    assert assert_same_bits("kernels.py", "c,qbe", judge=judge) == []
    with pytest.raises(AssertionError, match=r"mix on ours: wrong-value: .*\n +a \(Int32\) = "):
        assert_same_bits("kernels.py", "ours", functions="mix", judge=judge)


def test_a_known_fault_hides_no_later_assertion_and_no_other_options_turn_it_red(samebits):
    Path("zero.py").write_text("from postyp import f64\n\n\ndef f(a: f64) -> f64:\n    return a + 0.0\n")
    exposed, check = ("--targets", "qbe", "--no-workarounds", "--jobs", 1), "*/corpus/negate_signed_zero"
    if samebits("check", "zero.py", *exposed)[0] == 0:
        pytest.skip("this qbe is right about x + 0.0")
    assert samebits("conform", *exposed, "--only", check)[0] == 1
    samebits("known", "add")
    Path("test_ours.py").write_text(
        "def test_known(assert_same_bits):\n    assert_same_bits('zero.py')\n"
        "def test_later(assert_same_bits):\n    assert_same_bits('zero.py')\n    assert False\n"
    )
    _, ends, printed = run_pytest("--target", "qbe", "--samebits-no-workarounds")
    assert ends == {"test_known": ["pytest.xfail"], "test_later": ["failure"]}, printed
    status, _, printed = run_pytest(*SUITE, "--target", "qbe", f"--samebits-only={check}")
    assert status == 0, printed
