"""The suite is whole, and a sample of it passes on every backend."""

import itertools

import pytest
from samebits.generators.conformance import RULES
from samebits.harness.conformance.suite import all_checks, matching
from samebits.harness.targets import DEFAULT_NAMES
from samebits.harness.targets.outcomes import Outcome
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.dtypes import DTYPES, INTEGERS, REALS
from samebits.oracles.gpunames import ATOMICS, FOLDS, SHUFFLES
from samebits.oracles.mathnames import EXACT, INEXACT
from samebits.oracles.promotion import casts
from samebits.oracles.tree import ARITHMETIC, BINARY_OPERATORS, COMPARISONS

CHECKS = all_checks()
# The corpus has a test of its own, and the 8-bit pairs take seconds each.
QUICK = [check for check in CHECKS if "/corpus/" not in check.name and check.rule != "8-bit-pairs"]
# These are slow to compile, so the sample has fewer of them.
LAUNCHED = [
    check for check in QUICK if check.rule.startswith(("grid", "shared", "barrier", "atomic", "subgr", "print"))
]


def test_every_rule_has_checks_and_every_check_a_name_of_its_own():
    assert {check.rule for check in CHECKS} | {"regressions"} == set(RULES)
    assert len({check.name for check in CHECKS}) == len(CHECKS)


def test_the_8_bit_checks_have_every_pair():
    (given,) = matching(CHECKS, "8-bit-pairs/order/Int8,UInt8")[0].make().inputs
    a, b = (operand.view(given.buffers).tolist() for operand in given.arguments)
    assert set(zip(a, b, strict=True)) == set(itertools.product(range(-128, 128), range(256)))


def test_every_operator_cast_and_function_is_really_run():
    math, executed = LibmMath(), set()
    for check in QUICK:
        if check.rule in ("subset", "diagnostics", "promotion"):
            continue
        case = check.make().case()
        oracle = Oracle(case.program, case.entry, math, coverage=True)
        # The oracle runs a launch under several schedules, so the smallest must do.
        inputs = (
            [min(case.inputs, key=lambda each: each.launch.invocations or 999)]
            if case.inputs[0].launch
            else case.inputs
        )
        assert all(oracle.run(given).judged for given in inputs), check.name
        executed |= oracle.executed()
    floats = [dtype for dtype in REALS if dtype.is_float]
    wanted = {
        *itertools.product(set(BINARY_OPERATORS) - {"/"}, INTEGERS),
        *itertools.product(ARITHMETIC + EXACT + INEXACT, floats),
        *itertools.product((*COMPARISONS, "min", "max"), REALS),
        *itertools.product(("load", "store"), DTYPES),
        *((f"cast {a}", b) for a, b in itertools.permutations(DTYPES, 2) if casts(a, b)),
        *itertools.product((f"atomic_{op}" for op in ATOMICS), INTEGERS),
        *itertools.product(FOLDS, (*INTEGERS, *floats[1:])),
        *itertools.product(SHUFFLES, DTYPES),
    }
    assert {(name, str(dtype)) for name, dtype in wanted} - executed == set()


@pytest.mark.parametrize("name", DEFAULT_NAMES)
def test_a_sample_passes(marks_of, name):
    turn = DEFAULT_NAMES.index(name)
    sample = [check for check in QUICK if check not in LAUNCHED][turn::16] + LAUNCHED[13 * turn :: 55]
    marks = marks_of(sample, name)
    allowed = (Outcome.AGREED, Outcome.UNSUPPORTED) if name == "qbe" else (Outcome.AGREED,)
    assert [(mark.check, mark.detail) for mark in marks if mark.outcome not in allowed and not mark.known] == []
    assert sum(mark.outcome is Outcome.AGREED for mark in marks) > len(sample) / 2
