"""Ratios, their intervals and the regression test, on made-up times."""

import itertools
import json
import math
import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from samebits.harness.workers.timing import round_time
from samebits.reports.benchmarks import ArmRecord, BenchRun, KernelRecord, Measurement, read_run
from samebits.reports.benchmarks_compare import compare, reference_for
from samebits.reports.benchmarks_ratios import geomean, headline_pairs, kernel_ratio, log_ratios
from samebits.reports.decoding import RecordError
from scipy import stats

KERNELS = [f"k{number}" for number in range(8)]
SEEDS = itertools.count()


def made_up(slow=lambda kernel, arm: 1.0, kernels=KERNELS, rounds=10, seed=None, **fields):
    """qbe takes 1.25 times the baseline's time, and each round has a speed of its own."""
    number = next(SEEDS)
    noise = random.Random(seed if seed is not None else 0).lognormvariate
    speeds = [noise(0, 0.3) for _ in range(rounds)]
    measurements = [
        Measurement(kernel, arm, "timed", [usual * slow(kernel, arm) * speed * noise(0, 0.04) for speed in speeds])
        for kernel in kernels
        for arm, usual in (("baseline", 1.0), ("c", 1.0), ("qbe", 1.25))
    ]
    arms = [ArmRecord("baseline", "fixed"), ArmRecord("c", "ours"), ArmRecord("qbe", "ours")]
    started = datetime.fromtimestamp(number, UTC).isoformat()
    run = BenchRun(f"r{number}", started, {"cpu": "x"}, arms, list(map(KernelRecord, kernels)), measurements)
    return replace(run, **fields)


def flagged(before, after):
    return [(change.arm, change.kernel) for change in compare(before, after).regressions]


def slowed(factor, arm="qbe", kernel=None):
    return lambda each_kernel, each_arm: factor if each_arm == arm and kernel in (None, each_kernel) else 1.0


def test_intervals_are_students_and_cover_the_truth():
    run = made_up()
    logs = log_ratios(run, "qbe", "baseline", ["k0"])
    ratio, theirs = kernel_ratio(run, "k0", "qbe"), stats.ttest_1samp(logs, 0).confidence_interval()
    assert (ratio.low, ratio.high) == pytest.approx((math.exp(theirs.low), math.exp(theirs.high)))
    ratios = [geomean(made_up(seed=seed), "qbe") for seed in range(200)]
    assert 180 <= sum(each.low < 0.8 < each.high for each in ratios) < 200


def test_the_test_is_welchs():
    before, after = made_up(seed=1), made_up(slowed(1.05), rounds=6, seed=2)
    old, new = (log_ratios(run, "qbe", "baseline", KERNELS) for run in (before, after))
    theirs = stats.ttest_ind([each - math.log(1.04) for each in old], new, equal_var=False, alternative="greater")
    ours = next(each for each in compare(before, after).changes if (each.arm, each.kernel) == ("qbe", None))
    assert ours.p_value == pytest.approx(theirs.pvalue)


@pytest.mark.parametrize(
    ("slow", "expected"),
    [
        (slowed(1.0), []),
        (slowed(0.5), []),
        (lambda kernel, arm: 3.0, []),  # a slower machine
        (slowed(1.15), [("qbe", None)]),
        (lambda kernel, arm: slowed(1.5, "c", "k3")(kernel, arm) / slowed(1.5, "c", "k4")(kernel, arm), [("c", "k3")]),
    ],
)
def test_what_is_flagged(slow, expected):
    for seed in range(20):
        assert flagged(made_up(seed=seed), made_up(slow, seed=seed + 100)) == expected


def test_only_like_kernels_are_compared():
    before = made_up(commit="a" * 40)
    after = made_up(lambda kernel, arm: 9.0 if arm == "c" and kernel in ("k0", "new") else 1.0, [*KERNELS, "new"])
    after = replace(after, kernels=[KernelRecord("k0", digest="edited"), *after.kernels[1:]], commit="b" * 40)
    comparison = compare(before, after)
    assert not comparison.regressions
    assert comparison.changes[0].kernels == 7
    assert "c is not compared on k0, new" in comparison.notes[0]
    assert comparison.commit_range == "aaaaaaaaaaaa..bbbbbbbbbbbb"


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"machine": {"cpu": "y"}}, "cpu was x and is y"),
        ({"arms": [ArmRecord("baseline", "fixed", "version 2"), ArmRecord("qbe", "ours")]}, "different baselines"),
        ({"arms": [ArmRecord("baseline", "fixed"), ArmRecord("qbe", "ours", "no-all")]}, "same options"),
        ({"kernels": ["other"]}, "same kernel"),
        ({"rounds": 2}, "at least 3 rounds"),
    ],
)
def test_unlike_runs_are_not_compared(changes, why):
    comparison = compare(made_up(), made_up(slowed(2.0), **changes))
    assert why in comparison.refused
    assert not comparison.changes


def test_a_small_trial_or_another_machine_is_not_the_reference():
    runs = [made_up(), made_up(), made_up(kernels=["k0"]), made_up(machine={"cpu": "y"}), made_up(), made_up()]
    assert reference_for(runs[4], reversed(runs)) is runs[1]
    assert reference_for(runs[0], reversed(runs)) is None


def test_a_round_is_not_moved_by_a_change_of_speed_or_a_lucky_sample():
    visits = [
        {"baseline": [1, 2, 2], "c": [3, 6, 6]},
        {"numba": [8, 8, 1, 80]},
        {"baseline": [2, 2, 2], "c": [6, 3, 60]},
    ]
    assert [round_time(visits, arm, "baseline") for arm in ("baseline", "c", "numba")] == pytest.approx([2, 6, 8])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_record_comes_back_as_it_was(tmp_path, encoding):
    run = made_up()
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "run": run.to_json()}), encoding)
    assert read_run(tmp_path / "run.json") == run


def test_a_run_that_recorded_no_rivals_is_paired_as_it_was():
    roles = {"baseline": "fixed", "c:gcc-O3": "ours", "qbe": "ours", "qbe/no-cse": "ours", "cpython": "other"}
    record = made_up(arms=[ArmRecord(*each) for each in roles.items()]).to_json()
    del record["rivals"], record["interpreters"]
    run = BenchRun.from_json(record)
    assert headline_pairs(run)[4:] == [("c:gcc-O3", "cpython"), ("qbe", "cpython"), ("qbe/no-cse", "qbe")]
    assert run.interpreters == ["cpython"]


@pytest.mark.parametrize(
    "changes",
    [
        {"format": 2},
        {"id": 3},
        {"machine": None},
        {"arms": [{"name": "c"}]},
        *(
            {"measurements": [{"kernel": "k", "arm": "c", "status": "timed", "seconds": [bad]}]}
            for bad in (0, "1", math.nan)
        ),
    ],
)
def test_a_damaged_record_is_refused(changes):
    with pytest.raises(RecordError):
        BenchRun.from_json(made_up().to_json() | changes)
