"""A known fault excuses itself and nothing else, in every command that can exit with 0."""

import json
import os
import random
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.testing import KnownFaultWarning, assert_same_bits
from samebits.harness.triage import Cause, Failure, recognise
from samebits.harness.triage.known import KnownFault, load_known, review
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.reader import read_text


class Fault(NamedTuple):
    """An edit of QBE's input, an expression that shows it, and a conformance check that does."""

    edit: str
    expression: str
    check: str


FAULTS = {
    "sub": Fault("s/=d sub /=d add /", "a - b", "float-arithmetic/Float64,Float64"),
    "narrow sub": Fault("s/=s sub /=s add /", "x - y", "float-arithmetic/Float32,Float32"),
    "div": Fault("s/=d div /=d mul /", "a / b", "float-arithmetic/Float64,Float64"),
    "xor": Fault("s/=w xor /=w or /", "i ^ j", "bitwise/Int32,Int32"),
    "and": Fault("s/=w and /=w or /", "i & j", "bitwise/Int32,Int32"),
    "less": Fault("s/=w clts /=w cgts /", "x < y", "comparisons/Float32,Float32"),
    "bad instruction": Fault("s/=s div /=s vid /", "x / y", "float-arithmetic/Float32,Float32"),
}
HEAD = "from postpyc import vectorize\nfrom postyp import Float32, Float64, Int32\n"
PARAMS = "a: Float64, b: Float64, x: Float32, y: Float32, i: Int32, j: Int32"
QBE = ("--targets", "qbe")
CHECK = ("check", "kernels.py", *QBE, "--jobs", 1, "--inputs", 8)
# `SAMEBITS_TEST_SEEDS=50 pytest` tries more pairs.
SEEDS = range(int(os.environ.get("SAMEBITS_TEST_SEEDS", 1)))
SMALL_KERNELS = 3087  # a seed whose first kernels are quick to reduce


def write_kernel(body, params=PARAMS):
    Path("kernels.py").write_text(f"{HEAD}def f({params}) -> Float64:\n    return {body}\n")


def write_sum(*faults):
    write_kernel(" + ".join(f"Float64({fault.expression})" for fault in faults))


@pytest.fixture
def inject(faulty, monkeypatch):
    return lambda *faults: monkeypatch.setenv("QBE", str(faulty("qbe", "; ".join(each.edit for each in faults))))


@pytest.fixture
def listed(samebits, inject):
    """Injects a fault, finds it and lists it. Gives its id."""

    def run(fault):
        inject(fault)
        write_sum(fault)
        assert samebits(*CHECK)[0] == 1
        (name,) = samebits("known", "add")[1]["added"]
        return name

    return run


@pytest.mark.parametrize("seed", SEEDS)
def test_with_any_fault_listed_and_any_other_injected_every_command_fails(samebits, inject, listed, judge, seed):
    chance = random.Random(seed)
    # A kernel that does not compile can show nothing else.
    known = FAULTS[chance.choice([name for name in FAULTS if name != "bad instruction"])]
    new = chance.choice([fault for fault in FAULTS.values() if fault != known])
    conform = ("conform", *QBE, "--jobs", 1, "--only", known.check, "--only", new.check)
    name = listed(known)
    assert samebits(*conform, "--no-known")[0] == 1
    samebits("known", "add")
    # Every input meets the listed fault, whatever else it meets.
    write_sum(known, new)
    assert [samebits(*command)[0] for command in (CHECK, conform, ("replay", name))] == [0, 0, 0]
    with pytest.warns(KnownFaultWarning):
        assert_same_bits("kernels.py", "qbe", inputs=8, judge=judge)

    inject(known, new)
    status, result = samebits(*CHECK)
    assert status == 1 and name not in [finding["id"] for finding in result["findings"]]
    assert samebits(*conform)[0] == 1
    assert samebits("replay", ".samebits/findings")[0] == 1
    with pytest.raises(AssertionError, match="f on qbe"):
        assert_same_bits("kernels.py", "qbe", inputs=8, judge=judge)
    campaign = (*QBE, "--jobs", 1, "--seed", SMALL_KERNELS + seed)
    assert samebits("fuzz", *campaign, "--kernels", 2000, "--stop-after", 1, "--out", "fuzzed")[0] == 1
    assert samebits("nightly", *campaign, "--engines", "random", "--time", "1s", "--no-bench")[0] == 1


@pytest.mark.slow
def test_a_reduction_does_not_slip_into_a_listed_fault(samebits, inject, listed):
    listed(FAULTS["sub"])
    inject(FAULTS["sub"], FAULTS["div"])
    write_kernel("a / b", "a: Float64, b: Float64")
    status, result = samebits(*CHECK)
    assert status == 1 and ["`div`" in finding["cause"] for finding in result["findings"]] == [True]

    # An entry with nothing but an id is told by reducing, which must not slip either.
    (fault,) = load_known().faults
    Path("known-faults.toml").write_text(f"format = 1\n[[fault]]\nid = '{fault.id}'\nreason = 'by hand'\n")
    assert samebits(*CHECK)[0] == 1
    write_kernel("a - b", "a: Float64, b: Float64")
    assert samebits(*CHECK)[0] == 0


def test_each_input_is_traced_so_that_one_round_of_listing_is_enough(samebits, inject):
    inject(FAULTS["xor"], FAULTS["div"])
    write_kernel("a / b if x < y else Float64(i ^ j)")
    status, result = samebits(*CHECK, "--inputs", 16)
    assert (status, len(result["findings"])) == (1, 2)
    for count, finding in enumerate(result["findings"], 1):
        samebits("known", "add", finding["id"])
        assert samebits(*CHECK, "--inputs", 16)[0] == int(count == 1)


def test_the_same_operation_at_another_type_is_another_fault(samebits, inject, listed):
    name = listed(FAULTS["sub"])
    inject(FAULTS["sub"], FAULTS["narrow sub"])
    write_sum(FAULTS["narrow sub"])
    status, result = samebits(*CHECK)
    assert status == 1 and [finding["id"] != name for finding in result["findings"]] == [True]
    samebits("known", "add")
    assert samebits(*CHECK)[0] == 0


def test_one_error_message_can_stand_for_two_faults(samebits, inject, listed):
    first, second = (Fault(f"s/=w {name} /=w bad /", f"i {sign} j", "") for name, sign in (("xor", "^"), ("or", "|")))
    listed(first)
    inject(first, second)
    assert samebits(*CHECK)[0] == 0
    write_sum(second)
    assert samebits(*CHECK)[0] == 1


def test_a_workarounds_fault_that_is_listed_for_one_toolchain_excuses_no_other(judge):
    given = contiguous_input([np.array(-0.0)])
    task = Task(Case(read_text(f"{HEAD}def f(a: Float64) -> Float64:\n    return a + 0.0\n").program, "f", (given,)))
    (listed,) = make_targets(["qbe"], TargetSettings(no_workarounds=True))
    other = replace(listed, name="qbe:other")
    failures = [Failure(task, each, judge.judge([task], [each])[0].verdicts[each.name]) for each in (listed, other)]
    if not failures[0].verdict.outcome.failed:
        pytest.skip("this qbe no longer drops an addition of zero")
    # The entry was made on the other target, so that its own record names that.
    cause = Cause("id", "", "qbe", stage="qbe:other backend", basis="workaround", key="qbe-float-identity")
    fault = KnownFault("id", "", ("qbe",), recognition=json.dumps(cause.to_json()))
    causes = review(judge, [fault], [listed, other]).causes
    assert [recognise(judge, each, causes) is not None for each in failures] == [True, False]
