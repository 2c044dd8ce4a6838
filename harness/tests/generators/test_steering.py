import pytest
from samebits.generators import case_features, features, generate
from samebits.generators.features import vocabulary as feat
from samebits.generators.features.steering import runs_into
from samebits.oracles.dtypes import FLOAT64, INT8
from samebits.oracles.reader import read_text

HEADER = "from postpyc import vectorize\nfrom postpyc.math import exp\nfrom postyp import *\n"


def features_of(text):
    return features(read_text(HEADER + text).program)


def steered(*faults, count=60):
    trials = [generate(3, index, frozenset(map(frozenset, faults))) for index in range(count)]
    return [case_features(trial.case) for trial in trials if trial.case]


def test_the_features_of_a_reduced_finding_are_few_and_narrow():
    assert features_of("@vectorize\ndef kernel(x: f32) -> f32:\n    return x + f32(0.0)\n") == {
        "kind:vectorize",
        "type:Float32",
        "op:add:Float32",
        "const:add:Float32:right:zero",
    }


@pytest.mark.parametrize(
    ("statement", "feature"),
    [
        ("y = -0.0 * x", "const:mul:Float64:left:negzero"),
        ("y = x / 5e-324", "const:div:Float64:right:subnormal"),
        ("y = n // i8(-128)", "const:floordiv:Int8:right:limit"),
        ("y = n + x", "cast:Int8:Float64"),
        ("y = n < u64(n)", "op:lt:mixed"),
        ("y = exp(f32(x))", "math:exp:Float32"),
        ("a[0] += n", "store:Int16"),
        ("a[0] += n", "op:add:Int16"),
        ("y = a[-1]", "array:negative-index"),
        ("y = len(a[1:])", "array:slice"),
        ("y = len(a[::n])", "array:slice-step"),
        ("kernel(x, n, a=a)", "call:recursive"),
    ],
)
def test_features(statement, feature):
    assert feature in features_of(f"def kernel(x: f64, n: i8, a: Array[i16]) -> None:\n    {statement}\n")


def test_a_store_is_not_a_load():
    assert "load:Int16" not in features_of("def kernel(a: Array[i16]) -> None:\n    a[0] = 1\n")


@pytest.mark.parametrize(
    "pattern",
    [
        "op:sub:*",
        "type:Float64",
        "flow:for-range",
        "kind:guvectorize",
        "layout:reversed",
        "store:Float64",
        "array:slice",
        "array:slice-step",
    ],
)
def test_a_banned_feature_stays_out(fresh_features, pattern):
    avoid = frozenset({frozenset({pattern})})
    assert any(runs_into(found, avoid) for found in fresh_features)
    assert not any(runs_into(found, avoid) for found in steered([pattern], count=40))


def test_a_combination_is_avoided_but_not_its_parts():
    fault = {"op:mul:Float64", "op:add:Float64"}
    found = steered(fault)
    assert not any(fault <= each for each in found)
    assert all(any(feature in each for each in found) for feature in fault)


def test_a_fault_that_cannot_be_avoided_still_leaves_kernels():
    assert steered(["type:*"], count=2)


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("rule:awkward-name:function", feat.Rule.AWKWARD_NAME_FUNCTION),
        ("op:lt:mixed", feat.binary("<", None)),
        ("op:not:None", feat.op("not", None)),
        ("cast:Float64:Int8", feat.cast(FLOAT64, INT8)),
        ("const:add:Float64:right:zero", feat.const("+", FLOAT64, "right", "zero")),
        ("op:add:*", None),
        ("op:add:Int7", None),
    ],
)
def test_stored_text_is_parsed_to_its_feature(text, feature):
    assert feat.parse(text) == feature


def test_a_pattern_widens_each_dtype_of_a_feature():
    assert feat.cast(FLOAT64, INT8).pattern({FLOAT64: "Float*"}) == "cast:Float*:Int8"
