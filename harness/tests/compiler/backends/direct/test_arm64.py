"""What AArch64's selection folds, and that the code gives C's bits under an emulator."""

import re
from functools import cache

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.backends import get_backend
from samebits.compiler.options import Options
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.hosting.library import load_anywhere

HEAD = "from postyp import *\nfrom postpyc import vectorize\nimport math\n"
# An expression of a, b and c; their type; and instructions that the scalar code must have.
FOLDED = [
    ("a + b * c", "i64", r"madd x"),
    ("a - b * c", "i32", r"msub w"),
    ("a + b * 8", "i64", r"add x\d+, x\d+, x\d+, lsl #3"),
    ("a ^ (b >> u32(7))", "u32", r"eor w\d+, w\d+, w\d+, lsr #7"),
    ("a - (b >> 63)", "i64", r"sub x\d+, x\d+, x\d+, asr #63"),
    ("(a >> 5) + (a >> 5) + (b * c + b * c)", "i64", r"asr x"),
    ("(a + 4095) ^ (b - 4096) ^ (c + 4097)", "i64", r"add .*#4095\n(.*\n)* +sub .*#4096\n(.*\n)* +movz .*#0x1001"),
    ("a if b < -4095 else c", "i64", r"cmn x\d+, #4095\n(.*\n)* +csel"),
    ("a if b & 0xFF00 else c", "i64", r"tst x\d+, #0xff00"),
    ("a & 0x5555555555555555", "i64", r"and x\d+, x\d+, #0x5555555555555555"),
    ("a % u64(1000003)", "u64", r"umulh"),
    ("a * b + c * 1.5", "f64", r"fmov d\d+, #1.5\n(.*\n)* +fadd"),
    ("a if b <= c else f32(0.1)", "f32", r"fcsel s\d+, s\d+, s\d+, ls"),
]
# The same, for the vector version of a ufunc's loop.
VECTORS = [
    ("a * b + c", "f64", r"fmul v\d+\.2d"),
    ("math.sqrt(a) if b < c else -b", "f32", r"bsl"),
    ("a * b - c", "i64", r"umlal"),
    ("(a >> b) + (c << i32(3))", "i32", r"sshl v\d+\.4s"),
    ("a * b + c", "i8", r"sxtl v\d+\.8h"),
    ("max(a, b) - c", "u16", r"xtn v\d+\.4h"),
    ("u32(f64(a) * 0.5 + f64(b < c))", "u32", r"fcvtzu v\d+\.2d"),
]
CASES = FOLDED + VECTORS


def source(number):
    expression, dtype, _ = CASES[number]
    return (
        f"@vectorize\ndef k{number}(a: {dtype}, b: {dtype}, c: {dtype}) -> {dtype}:\n    return {dtype}({expression})\n"
    )


@pytest.mark.parametrize("number", range(len(CASES)), ids=[" ".join(case[:2]) for case in CASES])
def test_the_instruction_is_selected_and_no_floats_are_fused(number):
    options = Options("direct", architecture="arm64", check_allocation=True)
    text = get_backend("direct").dump(
        "assembly", driver.lower(driver.analyze_text(HEAD + source(number)), options), options
    )
    assert re.search(CASES[number][2], text), text
    assert not re.search(r"\bf(n?m(add|sub)|ml[as])\b", text)


@cache
def operands(dtype):
    rng, dtype = np.random.default_rng(0), np.dtype({"i": "int", "u": "uint", "f": "float"}[dtype[0]] + dtype[1:])
    bits = rng.integers(0, 256, (3, 150 * dtype.itemsize), np.uint8).view(dtype)
    small = rng.integers(-9, 40, (3, 150)).astype(dtype)
    return list(np.where(rng.random((3, 150)) < 0.5, bits, small))


def test_the_bits_are_those_of_c():
    module = driver.analyze_text(HEAD + "".join(map(source, range(len(CASES)))))
    (target,) = make_targets(["direct:arm64"], TargetSettings())
    with load_anywhere(module, target.options) as ours, driver.load_module(module, Options(cflags=("-O0",))) as theirs:
        for number, (expression, dtype, _) in enumerate(CASES):
            for args in (operands(dtype), [each[::3] for each in operands(dtype)]):
                got, expected = (np.where(np.isnan(r := each[f"k{number}"](*args)), 1, r) for each in (ours, theirs))
                assert got.tobytes() == expected.tobytes(), expression
