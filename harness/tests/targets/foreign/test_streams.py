"""Each dialect gets kernels of its own, which keep to it and are steered round whatever is known."""

import textwrap
from dataclasses import dataclass

import numpy as np
import pytest
from samebits.generators import Constraints, generate
from samebits.generators.features import layout_features
from samebits.generators.features.steering import Bans, runs_into
from samebits.generators.programs.fitting import without
from samebits.generators.rules import CATALOGUE
from samebits.generators.traits import program_features
from samebits.harness.campaign.plan import TargetSet
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.base import BaseTarget
from samebits.harness.targets.foreign import FOREIGN_NAMES
from samebits.harness.triage import Cause, Failure
from samebits.harness.triage.probing import constructs
from samebits.harness.triage.probing.observing import Observer
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.cpython import LibmMath, judge
from samebits.oracles.reader import read_text

HEAD = """\
import math
from postpyc.math import *
from postyp import *
def g(x: i64) -> i64:
    return x
def f(a: i64, b: i64, u: u32, w: u64, p: bool, v: Array[i64], m: Array[i64, Shape[None, None]]) -> f64:
"""
# A body that has the trait, and one much like it that has not.
TRAITS = {
    "for-else": ("for i in range(a):\n pass\nelse:\n b = 1", "for i in range(a):\n b = 1"),
    "while-else": ("while p:\n break\nelse:\n b = 1", "while p:\n break"),
    "loop-variable-after": ("for a in range(b):\n pass\nb = a", "for a in range(a):\n b = a"),
    "loop-variable-assigned": ("for i in range(a):\n i += 1", "for i in range(a):\n b += i"),
    "range-read-once": ("for i in range(a):\n a = 1", "for i in range(a):\n b = 1"),
    "range-down": ("for i in range(a, b, -1):\n pass", "for i in range(a, b, 2):\n pass"),
    "range-limit": ("for i in range(a, b, 4611686018427387904):\n pass", "for i in range(a, b, 2):\n pass"),
    "range-conversion": ("for i in range(u):\n pass", "for i in range(a):\n pass"),
    "bound-in-block": ("if p:\n c = 1\nelse:\n c = 2\nb = c", "if p:\n c = 1\n b = c"),
    "bare-annotation": ("c: i8\nc = a", "c: i8 = a"),
    "lazy-arm": ("b = a // b if b else 0", "b = a // 2 if b else 0"),
    "short-circuit": ("p = p and v[a] > 0", "p = v[a] > 0 and p"),
    "lazy-link": ("p = 0 < a < g(b)", "p = g(a) < a < b"),
    "logical-value": ("b = a or b", "if a or b:\n pass"),
    "operand-order": ("b = a + (a := 1)", "b = (a := a + 1)"),
    "index-once": ("v[g(a)] += 1", "v[a] += g(a)"),
    "effect-in-assert": ("assert g(a)", "assert a"),
    "store-conversion": ("v[0] = u", "v[0] = i64(u)"),
    "bool-arithmetic": ("b = p + p", "b = p + a"),
    "mixed-sign-comparison": ("p = a < u", "p = 5 < u"),
    "mixed-sign-arithmetic": ("b = a + u", "b = a + i64(u)"),
    "unsigned-literal": ("w = w + 1", "w = w + u64(18446744073709551615)"),
    "integer-math": ("c = sqrt(a)", "c = sqrt(f64(a))"),
    "math-module": ("b = math.floor(1.5)", "c = floor(1.5)"),
    "non-finite-literal": ("c = float('inf')", "c = 1e308"),
    "non-finite-constant": ("c = NAN", "c = PI"),
    "array-choice": ("c = v if p else v", "c = v"),
    "awkward-name:variable": ("double = a", "twice = a"),
}


def program_with(body):
    return read_text(HEAD + textwrap.indent(body + "\nreturn g(b)", "    ")).program


@pytest.mark.parametrize("name", TRAITS)
def test_a_trait_is_seen_and_can_be_repaired(name):
    trait = f"rule:{name}"
    having, lacking = map(program_with, TRAITS[name])
    assert trait in program_features(having)
    assert trait not in program_features(lacking)
    repaired, features = without(having, "f", frozenset([frozenset([trait])]), Bans([trait]))
    assert trait not in features == program_features(repaired)


@pytest.mark.parametrize("name", ["floor", "ceil", "trunc"])
def test_rounding_an_integer_to_an_integer_is_not_math_on_its_float(name):
    assert "rule:integer-math" not in program_features(program_with(f"b = math.{name}(a)"))


@pytest.mark.parametrize("use", ["return K", "return Float64(9223372586610589697)"])
def test_postpyc_is_given_a_large_literal_only_as_a_uint64(use):
    head = "from postyp import Float64\nK = 18446744073709551613\n" if "K" in use else "from postyp import Float64\n"
    program = read_text(f"{head}def f(a: int) -> float:\n    {use}\n").program
    (target,) = make_targets(["postpyc"], TargetSettings())
    avoid = target.dialect.steering.faults
    assert runs_into(program_features(program), avoid)
    _, features = without(program, "f", avoid, Bans(["rule:unsigned-literal", "rule:computed-constant"]))
    assert "type:UInt64" in features and not runs_into(features, avoid)


@pytest.mark.parametrize(
    ("bounds", "a", "is_far"),
    [(f"a, {-(2**63)}", 1, True), (f"a, {-(2**63)}", 0, False), ("2, 0, a", -(2**63), True), ("2, 0, a", -1, False)],
)
def test_a_run_shows_whether_the_span_of_a_range_overflows(bounds, a, is_far):
    program = read_text(f"def f(a: int) -> None:\n for i in range({bounds}):\n  pass").program
    given = contiguous_input([np.array(a)])
    observer = Observer(Failure(Task(Case(program, "f", (given,))), *make_targets(["postpyc"], TargetSettings()), None))
    assert ("rule:range-limit" in observer.on(given, only_run=False)) == is_far


def test_kernels_keep_to_a_dialect_and_clear_of_every_particular_construct():
    (target,) = make_targets(["postpyc"], TargetSettings())
    known = {frozenset([feature]) for item in constructs.PARTICULAR for feature in item.features}
    avoid = target.dialect.steering | known | {frozenset(["op:mod:Int*"]), frozenset(["call:view", "layout:stepped"])}
    cases = [case for index in range(60) if (case := generate(3, index, avoid).case)]
    seen = set()
    for case in cases:
        features = program_features(case.program)
        assert not any(runs_into(features | layout_features(call, case.function), avoid.faults) for call in case.inputs)
        seen |= features
    assert seen >= {
        "flow:for-range",
        "flow:while",
        "flow:conditional",
        "call:helper",
        "kind:guvectorize",
        "op:mod:UInt64",
    }
    judged = [any(each.judged for each in judge(case, LibmMath(), gaps=target.dialect.gaps)) for case in cases]
    assert sum(judged) >= 0.8 * len(cases)


def test_a_foreign_target_and_its_causes_steer_no_one_else():
    settings = TargetSettings()
    targets = make_targets(["c", "postpyc", "qbe"], settings)
    ours, theirs = TargetSet.of(targets, settings).streams()
    first, second = (frozenset([frozenset([feature])]) for feature in ("op:sub:*", "op:mul:*"))
    known = [Cause("1", "", "", first, "front end"), Cause("2", "", "", second, "target postpyc")]

    assert [target.name for target in ours.asked] == ["c", "qbe"]
    assert ours.steering(known) == Constraints(first)
    assert theirs.steering(known) == targets[1].dialect.steering | second


def test_every_rule_that_is_named_exists():
    tables = (constructs.PARTICULAR, constructs.LAYOUTS, constructs.STRUCTURES)
    tables += (constructs.RARE_OPERATIONS, constructs.COMMON_OPERATIONS)
    dialects = [target.dialect for target in make_targets(FOREIGN_NAMES, TargetSettings())]
    named = {item.rule for table in tables for item in table if item.rule}
    assert named.union(*(dialect.pins.keys() | dialect.leaves_open.keys() for dialect in dialects)) <= {
        name for name, rule in CATALOGUE.items() if rule.says
    }


def test_a_target_whose_package_is_absent_says_how_to_get_it():
    @dataclass(frozen=True)
    class Absent(BaseTarget):
        packages = ("numpy", "no-such-compiler")

    assert Absent("absent").missing().endswith("pip install no-such-compiler")
