import json
from dataclasses import replace

import pytest
from samebits.compiler.options import Tools
from samebits.harness.cli import main
from samebits.harness.commands.output import score as summary
from samebits.harness.mutation import records
from samebits.harness.mutation.catalogue import SurvivorNote
from samebits.harness.mutation.records import Conditions, FindingSummary, MutantResult

QUICK = {
    "front-end/truth-is-positive": "front end",
    "legalize/division-truncates": "pass legalize",
    "qbe-table/mul:f64": "qbe emitter",
}
FOUND = FindingSummary("0123abcd", "wrong-value", "a cause", "pass late-fold", 2, 1.0, "source")
CAUGHT = MutantResult("passes/a", "", "qbe", "pass fold", True, 1.0, 8, 8, examined=3, findings=(FOUND,))
SURVIVOR = MutantResult("passes/b", "", "qbe", "pass fold", False, 30.0, 500, 40)


@pytest.fixture
def score(tmp_path, capsys):
    def run(*arguments):
        status = main(["score", *arguments, "--jobs", "1", "--out", str(tmp_path), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_a_quick_sample_is_caught_reduced_and_blamed_and_need_not_be_run_twice(score):
    _, data = score(*QUICK, "--time", "2m")
    assert (data["faults"], data["caught"], data["share"], data["survivors"]) == (3, 3, 1.0, {})
    assert {result["name"]: result["findings"][0]["culprit"] for result in data["hunts"]} == QUICK
    assert data["median_statements"] <= 4
    assert data["findings_per_fault"] <= 1.5
    assert all(result["seconds"] > 0 and result["examined"] >= 1 for result in data["hunts"])
    assert score(*QUICK, "--time", "2m", "--resume")[1] == data


def test_a_case_that_fails_without_the_mutant_is_no_catch(score, tmp_path, monkeypatch):
    wrapper = tmp_path / "qbe"
    real = Tools.from_environment().qbe[0]
    wrapper.write_text(f'#!/bin/sh\nfor file; do :; done\nsed -i "/store/d" "$file"\nexec "{real}" "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("QBE", str(wrapper))
    status, data = score("qbe-table/store.f64:f64", "--time", "0.01s")
    assert (status, data["caught"], list(data["survivors"])) == (1, 0, ["qbe-table/store.f64:f64"])
    assert data["hunts"][0]["spoilt"] > 0


def test_an_equivalent_mutant_is_run_and_shown_but_does_not_count(score):
    status, data = score("qbe-table/opaque:i32", "--time", "0.01s")
    assert (status, data["equivalent"], data["share"], data["hunts"][0]["kernels"]) == (0, 1, None, 8)
    assert data["survivors"]["qbe-table/opaque:i32"].startswith("Equivalent. The row is never read")


def test_mutants_are_chosen_by_pattern_and_sample(score):
    _, data = score("--list", "passes/fold-*", "c-emitter", "--sample", "12")
    assert len(data["faults"]) == 12
    assert all(mutant["name"].startswith(("passes/fold-", "c-emitter/")) for mutant in data["faults"])


def test_bad_input_and_missing_tools_have_their_statuses(score, tmp_path, monkeypatch):
    assert score("no-such-fault")[0] == 2
    (tmp_path / records.JOURNAL).write_text('{"format": 99}')
    assert score("qbe-table", "--resume")[0] == 2
    monkeypatch.setenv("QBE", str(tmp_path / "absent"))
    assert score("qbe-table/mul:f64")[0] == 3


def test_the_journal_outlives_a_line_cut_short(tmp_path):
    conditions = Conditions(0, 30.0)
    records.append(tmp_path, conditions, CAUGHT)
    with (tmp_path / records.JOURNAL).open("a") as journal:
        journal.write('\n{"format": 1, "ter')
    records.append(tmp_path, conditions, SURVIVOR)
    assert records.read_results(tmp_path) == {("passes/a", conditions): CAUGHT, ("passes/b", conditions): SURVIVOR}


def test_figures_count_survivors_duplicates_and_blame():
    twice = replace(CAUGHT, name="passes/c", seconds=3.0, findings=(replace(FOUND, culprit="qbe"), FOUND))
    figures = summary.figures([CAUGHT, SURVIVOR, twice], {"passes/b": SurvivorNote("rare", equivalent=False)})
    assert (figures.share, figures.median_seconds) == (2 / 3, 2.0)
    assert (figures.findings_per_fault, figures.right_culprit, figures.reduced) == (1.5, 1, 2)


@pytest.mark.parametrize(
    ("results", "equivalent", "words"),
    [
        ([CAUGHT, SURVIVOR], "passes/b", ""),
        ([CAUGHT, SURVIVOR], "", "under 95%"),
        ([replace(CAUGHT, seconds=3.1)], "", "median catch"),
        ([replace(CAUGHT, findings=(replace(FOUND, statements=5),))], "", "over 4 statements"),
        ([replace(CAUGHT, findings=(FOUND, FOUND))], "", "findings a mutant"),
        ([CAUGHT], "passes/a", "listed as equivalent"),
    ],
)
def test_each_goal_can_be_missed(results, equivalent, words):
    missed = summary.missed_goals(results, {equivalent: SurvivorNote("", equivalent=True)})
    assert len(missed) == bool(words)
    assert words in "".join(missed)
