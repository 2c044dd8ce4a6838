import re

import pytest
from samebits.compiler import driver
from samebits.compiler.backends.qbe.workarounds import WORKAROUNDS
from samebits.compiler.options import ALL, Options


@pytest.mark.parametrize("workaround", WORKAROUNDS, ids=lambda each: each.name)
def test_each_probe_gives_its_expected_value_with_workarounds_on(workaround):
    source, arguments, expected, *_ = workaround.probe
    kernel = driver.load_module(driver.analyze_text(source), Options("qbe", verify=True)).kernel
    assert repr(kernel(*arguments).item()) == repr(expected)


@pytest.mark.parametrize("architecture", ["amd64", "arm64", "rv64"])
def test_qbe_accepts_every_probe_for_every_architecture(architecture, tmp_path):
    options = Options("qbe", verify=True, architecture=architecture)
    module = driver.merge({f"k{n}": driver.analyze_text(each.probe.source) for n, each in enumerate(WORKAROUNDS)})
    (tmp_path / "k.ssa").write_bytes(driver.emit(driver.lower(module, options), options)["kernels.ssa"])
    assembly = driver.get_backend("qbe").compile_object("k.ssa", tmp_path, options)
    assert (tmp_path / assembly).read_text().count(".globl") == 2 * len(WORKAROUNDS)


def test_qbe_accepts_more_square_roots_than_rv64_has_registers_to_keep(tmp_path):
    names = [f"v{k}" for k in range(15)]
    roots = "".join(f"    {name} = sqrt(x + {k}.0)\n" for k, name in enumerate(names))
    text = f"from postpyc.math import sqrt\ndef f(x: float) -> float:\n{roots}    return {' + '.join(names)}\n"
    options = Options("qbe", verify=True, architecture="rv64")
    (tmp_path / "k.ssa").write_bytes(
        driver.emit(driver.lower(driver.analyze_text(text), options), options)["kernels.ssa"]
    )
    assembly = driver.get_backend("qbe").compile_object("k.ssa", tmp_path, options)
    assert (tmp_path / assembly).read_text().count("call sqrt") == len(names)


def test_no_float_operation_on_rv64_gets_an_immediate(tmp_path):
    """QBE itself folds the first two operands to constants, after the workarounds have seen them."""
    uses = ["x + n * 2", "x + y * 3.0", *(f"x {sign} 1e-323" for sign in ("+", "-", "*", "/", "<", "<=", "==", "!="))]
    body = "    n = 0\n    y = 5e-324\n    return "
    module = driver.analyze_text("".join(f"def f{k}(x: float) -> float:\n{body}{use}\n" for k, use in enumerate(uses)))
    options = Options("qbe", verify=True, architecture="rv64", passes_off=frozenset({ALL}))
    (tmp_path / "k.ssa").write_bytes(driver.emit(driver.lower(module, options), options)["kernels.ssa"])
    assembly = (tmp_path / driver.get_backend("qbe").compile_object("k.ssa", tmp_path, options)).read_text()
    assert "fsub.d" in assembly and not re.search(r"^\tf\w+\.d .*, -?\d+$", assembly, re.MULTILINE)


def test_many_elements_of_a_local_array_may_change_in_a_loop(compiled):
    size = 80
    steps = "".join(f"        t[{k}] += t[{(k + 1) % size}]\n" for k in range(size))
    elements = ", ".join(f"x + {k}" for k in range(size))
    text = f"def f(x: i64) -> i64:\n    t = [{elements}]\n    for _ in range(x):\n{steps}    return t[0]"
    assert compiled(text, "qbe").f(3) == 36


def test_many_values_may_merge_after_a_branch(compiled):
    names = [f"v{k}" for k in range(100)]
    text = (
        f"def f(x: i64) -> i64:\n    {' = '.join(names)} = x\n    if x > 2:\n"
        + "".join(f"        {name} *= {k}\n" for k, name in enumerate(names))
        + f"    return {' + '.join(names)}"
    )
    function = compiled(text, "qbe").f
    assert (function(1), function(3)) == (100, 3 * sum(range(100)))
