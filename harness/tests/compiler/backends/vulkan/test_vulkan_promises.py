"""Results are right on any driver that does no more than Vulkan promises, and the probe names what a device lacks."""

from dataclasses import replace

import numpy as np
import pytest
from samebits.compiler.backends.vulkan import backend, exactness, selection, session
from samebits.compiler.ir.types import BOOL, F32, F64, UNSIGNED_OF_WIDTH, const
from samebits.compiler.options import ALL, Options

OPTIONS = Options("vulkan")
ROWS = dict(selection.SELECTION)
FUNCTIONS = {"abs": np.abs, "floor": np.floor, "ceil": np.ceil, "sqrt": np.sqrt}


def literal(writer, type_, value):
    return selection.constant(writer, *const(type_, value))


def size_bits(writer, type_, value):
    integer = UNSIGNED_OF_WIDTH[type_.bits]
    bits = ROWS["bitcast", type_](writer, integer, value)
    return ROWS["and", integer](writer, integer, bits, literal(writer, integer, integer.max >> 1))


def loosened(row):
    """The instruction, but with the other sign for a zero result, and 7 for a NaN or an infinity."""

    def emit(writer, type_, operand):
        value, choose = row(writer, type_, operand), ROWS["select", type_]
        integer, size = UNSIGNED_OF_WIDTH[type_.bits], size_bits(writer, type_, value)
        is_zero = ROWS["eq", integer](writer, BOOL, size, literal(writer, integer, 0))
        is_finite = ROWS["lt", integer](writer, BOOL, size, literal(writer, integer, const(type_, np.inf).bits))
        value = choose(writer, type_, is_zero, ROWS["neg", type_](writer, type_, value), value)
        return choose(writer, type_, is_finite, value, literal(writer, type_, 7.0))

    return emit


def flushing(row, type_):
    """The instruction, but taking a subnormal operand of `type_` for zero."""

    def emit(writer, result, *operands):
        integer = UNSIGNED_OF_WIDTH[type_.bits]
        tiny = literal(writer, integer, const(type_, float(np.finfo(f"f{type_.size}").tiny)).bits)
        flushed = []
        for operand in operands:
            is_tiny = ROWS["lt", integer](writer, BOOL, size_bits(writer, type_, operand), tiny)
            bits = ROWS["bitcast", type_](writer, integer, operand)
            sign = ROWS["and", integer](writer, integer, bits, literal(writer, integer, 1 << type_.bits - 1))
            flushed.append(
                ROWS["select", type_](writer, type_, is_tiny, ROWS["bitcast", integer](writer, type_, sign), operand)
            )
        return row(writer, result, *flushed)

    return emit


def by_reciprocal(writer, type_, a, b):
    return ROWS["mul", type_](writer, type_, a, ROWS["div", type_](writer, type_, literal(writer, type_, 1.0), b))


def canonical(array):
    return np.where(np.isnan(array), np.nan, array).tobytes()


@pytest.mark.parametrize("name", ["Float32", "Float64"])
def test_results_do_not_depend_on_what_glsl_leaves_open(vulkan, monkeypatch, name):
    session.device_exactness(OPTIONS)
    for key, row in ROWS.items():
        if key[0] in (*FUNCTIONS, "rint"):
            monkeypatch.setitem(selection.SELECTION, key, loosened(row))
    source = "".join(f"@vectorize\ndef of_{each}(x: {name}) -> {name}:\n    return {each}(x)\n" for each in FUNCTIONS)
    library = vulkan(f"{source}@vectorize\ndef of_round(x: {name}) -> Int64:\n    return round(x)\n")
    limits = np.finfo(name.lower())
    whole_from = 1 / limits.eps
    edges = [0, limits.smallest_subnormal, 0.3, 0.5, 0.7, 1, 1.5, 2.5, whole_from - 0.5, whole_from, whole_from + 1]
    x = np.array([*edges, limits.max, np.inf, np.nan], limits.dtype)
    x = np.concatenate([x, -x])
    for each, reference in FUNCTIONS.items():
        with np.errstate(invalid="ignore"):
            assert canonical(library[f"of_{each}"](x)) == canonical(reference(x)), each
    rounded = [*(round(float(each)) for each in x[: len(edges)])]
    top = 2**63 - 1
    assert library.of_round(x).tolist() == [*rounded, top, top, 0, *(-each for each in rounded), ~top, ~top, 0]


@pytest.mark.parametrize("off", [ALL, "lavapipe-dropped-abs"])
def test_abs_needs_no_workaround(vulkan, off):
    source = "@vectorize\ndef kernel(x: Float64) -> Float64:\n    return fabs(sqrt(x))\n"
    assert repr(vulkan(source, workarounds_off=frozenset({off})).kernel(-0.0).item()) == "0.0"


@pytest.mark.parametrize("feature", ["shaderSignedZeroInfNanPreserveFloat32", "shaderRoundingModeRTEFloat32"])
def test_floats_are_emulated_without_the_controls_that_make_them_ieee(vulkan, monkeypatch, feature):
    device = session.device_info(OPTIONS)
    monkeypatch.setattr(backend, "device_info", lambda _: replace(device, features=device.features - {feature}))
    double = vulkan("def double(a: Float32) -> Float32:\n    return a + a\n").double
    assert double(1.25) == 2.5
    assert not any("Float32" in name for name in double.shader.layout.features)


@pytest.mark.parametrize(
    ("key", "row", "found"),
    [
        (("div", F32), by_reciprocal, {"inexact": {F32}}),
        (("div", F64), flushing(ROWS["div", F64], F64), {"inexact": {F64}}),
        (("sqrt", F32), flushing(ROWS["sqrt", F32], F32), {"inexact": {F32}}),
        (("sqrt", F32), loosened(ROWS["sqrt", F32]), {}),
        (("mul", F64), flushing(ROWS["mul", F64], F64), {"flushes": {F64}}),
        (("eq", F32), flushing(ROWS["eq", F32], F32), {"flushes": {F32}}),
        (("convert.f32", F64), flushing(ROWS["convert.f32", F64], F32), {"flushes": {F32}}),
        (("add", F64), ROWS["sub", F64], {"unusable": {F64}}),
    ],
    ids=[
        "inexact /",
        "flushing /",
        "flushing sqrt",
        "loose sqrt",
        "flushing *",
        "flushing ==",
        "flushing cast",
        "bad +",
    ],
)
def test_the_probe_finds_one_defect_and_no_other(monkeypatch, key, row, found):
    if any(session.device_exactness(OPTIONS)):
        pytest.skip("this device has defects of its own")
    monkeypatch.setitem(selection.SELECTION, key, row)
    measured = exactness.measure_exactness(session.open_device(OPTIONS))
    assert {name: types for name, types in measured._asdict().items() if types} == found


def test_a_type_that_the_device_lacks_is_not_said_to_be_wrong(monkeypatch):
    device = session.open_device(OPTIONS)
    monkeypatch.setattr(device, "info", replace(device.info, features=device.info.features - {"shaderFloat64"}))
    assert not any(F64 in types for types in exactness.measure_exactness(device))
